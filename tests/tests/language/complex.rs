//! `Complex` numbers, against num-complex itself.

use crate::pairs;
use hetdsl::Complex;
use hetdsl_tests::{agree, agree_within};

type C = Complex<f64>;

fn grid(parts: &[f64]) -> Vec<C> {
    pairs(parts).into_iter().map(|(re, im)| C::new(re, im)).collect()
}

#[test]
fn arithmetic_is_exact() {
    let run = pointwise!(|(z, w): (C, C)| -> ([C; 26], [f64; 2], [bool; 3]) {
        let x = w.re;
        let mut changed = z;
        changed *= w;
        changed -= x;
        changed /= w;
        changed.im += 1.0;
        let Complex { re, im } = z;
        let all = [
            z + w,
            z - w,
            z * w,
            z / w,
            -z,
            z + x,
            z - x,
            z * x,
            z / x,
            x + z,
            x - z,
            x * z,
            x / z,
            changed,
            z.conj(),
            z.inv(),
            z.scale(x),
            z.unscale(x),
            z.powu(6),
            z.powi((x * 3.0) as i32),
            z * Complex::i(),
            Complex::new(im, re),
            Complex { re: 1.0, im },
            C::from(x),
            [z, w].iter().sum(),
            C::default() + C::I,
        ];
        (all, [z.norm_sqr(), z.l1_norm()], [z == w, z.inv().is_nan(), z.inv().is_finite()])
    });
    agree(|| run(&pairs(&grid(&[0.0, -0.0, 0.3, -1.7]))));
}

#[test]
fn functions_are_close() {
    let run = pointwise!(|z: C| -> [C; 12] {
        let (radius, angle) = z.to_polar();
        let polar = [Complex::new(z.norm(), z.arg()), Complex::from_polar(radius, angle), Complex::cis(z.re)];
        let rest =
            [z.exp(), z.sqrt(), z.ln(), z.powf(1.5), z.powf(0.0), z.sin(), z.cos(), z.sinh(), z.cosh()];
        std::array::from_fn(|n| if n < 3 { polar[n] } else { rest[n - 3] })
    });
    let inputs = grid(&[0.0, -0.0, 0.3, -1.7, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
    agree_within(1e-13, || run(&inputs).concat().iter().flat_map(|z| [z.re, z.im]).collect());
}
