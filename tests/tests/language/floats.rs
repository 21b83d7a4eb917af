//! Float operators, literals, casts and methods.

use crate::pairs;
use hetdsl_tests::{agree, agree_within};

macro_rules! floats {
    ($($module:ident: $float:ident, $tolerance:expr;)*) => {$(mod $module {
        use super::*;

        fn edges() -> Vec<($float, $float)> {
            let special = [$float::NAN, $float::INFINITY, $float::NEG_INFINITY, $float::MAX, $float::MIN_POSITIVE / 4.0];
            pairs(&[&special[..], &[0.0, -0.0, 0.1, 0.5, -1.0, 1.5, 2.5, -2.5, -7.3, 255.9, 3e9, -1e19]].concat())
        }

        #[test]
        fn exact_operations() {
            let run = pointwise!(|(x, y): ($float, $float)| -> ([$float; 30], [bool; 12]) {
                let numbers = [
                    x + y, x - y, x * y, x / y, x % y, -x, x * y + 0.1, x.mul_add(y, 0.1), x.sqrt(), x.abs(),
                    x.floor(), x.ceil(), x.round(), x.round_ties_even(), x.trunc(), x.fract(), x.recip(),
                    x.signum(), x.copysign(y.max(-9.0) + 0.2), x.min(y) + 0.0, x.max(y) + 0.0, x.clamp(-1.0, 2.0),
                    x.rem_euclid(y), x.div_euclid(y), x.midpoint(y), x.to_degrees(), x.to_radians(),
                    x.powi(5) - x.powi(-2), x.powi(y.clamp(-9.0, 9.0) as i32), $float::from_bits(x.to_bits() & !1),
                ];
                let less = x < y;
                let flags = [
                    less, !less, x >= y, x == y, x != y, x.is_nan(), x.is_finite(), x.is_infinite(), x.is_normal(),
                    x.is_subnormal(), x.is_sign_negative(), x.is_sign_positive(),
                ];
                (numbers, flags)
            });
            agree(|| run(&edges()));
        }

        #[test]
        fn casts_saturate_and_zeros_keep_their_signs() {
            let run = pointwise!(|(x, _): ($float, $float)| -> (u8, i16, i32, u32, i64, u64, f32, f64, [$float; 6]) {
                let (zero, one) = (0.0, 1.0);
                let kept = [x + zero, x - zero, zero - x, x * zero, x * one, x * -one];
                (x as u8, x as i16, x as i32, x as u32, x as i64, x as u64, x as f32, x as f64, kept)
            });
            agree(|| run(&edges()));
        }

        #[test]
        fn transcendental_functions() {
            let run = pointwise!(|(x, y): ($float, $float)| -> [$float; 26] {
                let (sin, cos) = x.sin_cos();
                [
                    sin, cos, x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(y), x.sinh(),
                    x.cosh(), x.tanh(), x.asinh(), x.acosh(), x.atanh(), x.exp(), x.exp2(), x.exp_m1(), x.ln(),
                    x.ln_1p(), x.log2(), x.log10(), x.log(y), x.powf(y), x.cbrt(), x.hypot(y),
                ]
            });
            agree_within($tolerance, || run(&pairs(&[-3.0, -0.7, 0.0, 1e-3, 0.4, 1.0, 2.0, 9.5])).concat());
        }
    })*};
}

floats! {
    single: f32, 1e-5;
    double: f64, 1e-13;
}

#[test]
fn literals_are_read_in_their_own_precision() {
    let run = pointwise!(|x: f32| -> ([f32; 6], [f64; 5], bool) {
        let (tenth, late) = (0.1, 1e-320);
        let single = [x * tenth, 1e-45, 1., 3f32, std::f32::consts::PI, -0.0];
        (single, [late, 0.1, 1_000.5e-3, f64::MAX, 0.1f32 as f64], x == 0.1)
    });
    agree(|| run(&[0.1, 3.0]));
}
