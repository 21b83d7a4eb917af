//! Compares each function with the C library's, which is within an ulp of the truth. The bounds here are
//! tighter than OpenCL's by at least that much.

use super::{Binary, binary::of, exponential, trigonometric};
use std::fmt::Debug;

/// Special values, every binade, and many points of the ranges where the functions do most of their work.
fn samples<F: Binary>(count: usize) -> Vec<F> {
    let mut state = 0x9E37_79B9_7F4A_7C15u64;
    let mut unit = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let least = F::min_positive_value();
    let mut values = vec![F::nan(), F::infinity(), F::max_value(), least, least * F::epsilon()];
    values.extend([0.0, 0.5, 1.0, 2.0, 3.0, 88.72, 103.9, 709.78, 745.1].map(of::<F>));
    let binades = F::max_value().log2().to_f64().unwrap();
    for _ in 0..count {
        let near_quadrant = (unit() * 6e4).floor() * std::f64::consts::FRAC_PI_2;
        let anywhere = ((unit() * 2.1 - 1.1) * binades).exp2();
        values.extend([2.0 * unit(), binades * unit(), near_quadrant, anywhere].map(of::<F>));
    }
    values.iter().flat_map(|&value| [value, -value]).collect()
}

#[track_caller]
fn assert_close<F: Binary + Debug>(name: &str, arguments: &[F], found: F, expected: F, ulps: f64) {
    let ulp = (expected.abs().log2().floor().exp2().max(F::min_positive_value())) * F::epsilon();
    let same_sign = found.is_sign_negative() == expected.is_sign_negative();
    let close = found == expected || ((found - expected).abs() <= ulp * of(ulps) && expected.is_finite());
    let agree = if expected.is_nan() { found.is_nan() } else { same_sign && close };
    assert!(agree, "{name}{arguments:?} is {expected:?}, not {found:?}");
}

fn check<F: Binary + Debug>() {
    for x in samples::<F>(5000) {
        assert_close("exp", &[x], exponential::exp(x), x.exp(), 1.0);
        assert_close("exp_m1", &[x], exponential::exp_m1(x), x.exp_m1(), 2.0);
        assert_close("ln", &[x], exponential::ln(x), x.ln(), 1.0);
        assert_close("tanh", &[x], exponential::tanh(x), x.tanh(), 4.0);
        assert_close("sin", &[x], trigonometric::sin_cos(x).0, x.sin(), 2.0);
        assert_close("cos", &[x], trigonometric::sin_cos(x).1, x.cos(), 2.0);
        // Powers near the ends of the range magnify the logarithm's error most.
        let y = F::max_value().ln() * of(0.99) / x.ln();
        assert_close("powf", &[x, y], exponential::powf(x, y), x.powf(y), 3.0);
    }
    let few = samples::<F>(30);
    for (&x, &y) in few.iter().flat_map(|x| few.iter().map(move |y| (x, y))) {
        assert_close("powf", &[x, y], exponential::powf(x, y), x.powf(y), 3.0);
        assert_close("atan2", &[y, x], trigonometric::atan2(y, x), y.atan2(x), 4.0);
    }
}

#[test]
fn single_precision_is_within_its_ulps() {
    check::<f32>();
}

#[test]
fn double_precision_is_within_its_ulps() {
    check::<f64>();
}

#[test]
fn small_whole_powers_are_exact() {
    for (base, power) in (1..=20).flat_map(|base| (0..=5).map(move |power| (base, power))) {
        let exact = f64::from(base).powi(power);
        assert_eq!(exponential::powf(f64::from(base), f64::from(power)), exact);
        assert_eq!(exponential::powf(base as f32, power as f32), exact as f32);
    }
}
