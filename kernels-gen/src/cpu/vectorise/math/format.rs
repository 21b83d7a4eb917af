//! What the float functions need to know of a format, the few steps that work on its bits, and Taylor's series.

use crate::cpu::code::Term;
use crate::types::Scalar;
use std::f64::consts::FRAC_1_SQRT_2;

/// `single` if `x` is an `f32`, and `double` if it is an `f64`.
pub fn by_precision<T>(x: Term, single: T, double: T) -> T {
    if x.ty == Scalar::F32 { single } else { double }
}

/// The stored bits of the significand, and the exponent's bias.
pub fn format(x: Term) -> (i128, i128) {
    by_precision(x, (23, 127), (52, 1023))
}

pub fn bits(x: Term) -> Term {
    x.reinterpret(by_precision(x, Scalar::I32, Scalar::I64))
}

/// Adding this to a number of moderate size rounds it to an integer, which is left in the low bits.
pub fn magic(x: Term) -> f64 {
    (3u64 << (format(x).0 - 1)) as f64
}

/// 2^k, for k + [`magic`] within the normal exponents.
pub fn power_of_two(shifted: Term) -> Term {
    ((bits(shifted) << format(shifted).0) + bits(shifted.like(1))).reinterpret(shifted.ty)
}

/// m and e such that a positive normal `x` is m·2^e, with m in [√½, √2).
pub fn split_normal(x: Term) -> (Term, Term) {
    let ((mantissa, bias), least) = (format(x), bits(x.like(FRAC_1_SQRT_2)));
    let moved = (bits(x) + (bits(x.like(1)) - least)).with_sign(false);
    // AVX2 cannot convert a 64-bit integer, so the exponent goes into the low bits of a float.
    let exponent = ((moved >> mantissa) + bits(x.like(magic(x)))).reinterpret(x.ty);
    (((moved & ((1 << mantissa) - 1)) + least).reinterpret(x.ty), exponent - (magic(x) + bias as f64))
}

/// A constant, given as a sum of `f64`s, as a sum of numbers of the type of `x`.
pub fn parts(x: Term, [high, middle, low]: [f64; 3]) -> [f64; 3] {
    let narrow = |value: f64| f64::from(value as f32);
    let (first, second) = (narrow(high), narrow(high - narrow(high) + middle));
    by_precision(x, [first, second, high - first - second + middle], [high, middle, low])
}

/// The polynomial with the first of these coefficients, the constant one first: so many for an `f32` and for an `f64`.
pub fn polynomial<'a>(
    x: Term<'a>,
    coefficients: impl Iterator<Item = f64>,
    [single, double]: [usize; 2],
) -> Term<'a> {
    let coefficients: Vec<_> =
        coefficients.take(by_precision(x, single, double)).map(|each| x.like(each)).collect();
    coefficients.into_iter().rev().reduce(|sum, next| sum.mul_add(x, next)).expect("a polynomial has a term")
}

/// 1/first!, then every `step`-th inverse factorial, each multiplied by `ratio` once more.
pub fn inverse_factorials(first: u32, step: u32, ratio: f64) -> impl Iterator<Item = f64> {
    (0..).map(move |n| ratio.powi(n as i32) / (1..=first + n * step).map(f64::from).product::<f64>())
}

/// numerator/first, numerator/(first + 2), .., each multiplied by `ratio` once more.
pub fn inverse_odds(numerator: f64, first: i32, ratio: f64) -> impl Iterator<Item = f64> {
    (0..).map(move |n| numerator * ratio.powi(n) / f64::from(first + 2 * n))
}
