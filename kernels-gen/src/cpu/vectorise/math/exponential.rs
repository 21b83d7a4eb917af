//! The exponential, the logarithm, and what is made from them.

use super::format::{
    by_precision, format, inverse_factorials, inverse_odds, magic, parts, polynomial, power_of_two,
    split_normal,
};
use crate::cpu::code::{Term, Unary};
use std::f64::consts::{LN_2, LOG2_E};

const LN_2_PARTS: [f64; 3] = [LN_2, 2.319_046_813_846_299_6e-17, 0.0];

/// A NaN passes through.
fn limit(x: Term, low: f64, high: f64) -> Term {
    x.like(high).extreme(false, x.like(low).extreme(true, x))
}

/// k and p such that e^(x + tail) = 2^k (1 + p).
fn reduce<'a>(x: Term<'a>, tail: Option<Term<'a>>) -> (Term<'a>, Term<'a>) {
    let [high, low, _] = parts(x, LN_2_PARTS);
    let k = x.mul_add(LOG2_E, magic(x)) - magic(x);
    let r =
        tail.map_or(k.mul_add(-low, k.mul_add(-high, x)), |tail| k.mul_add(-high, x) + k.mul_add(-low, tail));
    // The polynomial is (e^r − 1 − r) / r².
    (k, (r * r).mul_add(polynomial(r, inverse_factorials(2, 1, 1.0), [6, 12]), r))
}

/// e^(x + tail), where `tail` is small or `x` is out of range.
fn exp_of_sum<'a>(x: Term<'a>, tail: Option<Term<'a>>) -> Term<'a> {
    let bound = (format(x).0 + format(x).1 + 2) as f64 * LN_2;
    let (k, p) = reduce(limit(x, -bound, bound), tail.map(|tail| x.abs().lt(bound).select(tail, 0)));
    // Some processors are slow to multiply into an underflow.
    let scaled = x.lt(-bound).select(x.like(0), p + 1);
    // 2^k may be out of range while the result is not.
    let half = k.mul_add(0.5, magic(x));
    scaled * power_of_two(half) * power_of_two(k - (half - magic(x)) + magic(x))
}

pub fn exp(x: Term) -> Term {
    exp_of_sum(x, None)
}

pub fn exp_m1(x: Term) -> Term {
    let (k, p) = reduce(limit(x, -50.0, (format(x).1 as f64 + 1.25) * LN_2), None);
    let half = power_of_two(k - 1 + magic(x));
    k.equals(0).select(p.copysign(x), half.mul_add(p, half - 0.5) * 2)
}

pub fn tanh(x: Term) -> Term {
    let t = exp_m1(limit(x.abs() * 2, 0.0, 50.0));
    (t / (t + 2)).copysign(x)
}

/// m and e such that a positive `x` is m·2^e, with m in [√½, √2).
fn split(x: Term) -> (Term, Term) {
    let is_subnormal = x.lt(by_precision(x, f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let (m, e) = split_normal(x * is_subnormal.select(x.like(1 << 60), 1));
    (m, is_subnormal.select(e - 60, e))
}

/// `ordinary` if `x` is positive and finite, and otherwise the logarithm of `x`.
fn with_special_logarithms<'a>(x: Term<'a>, ordinary: Term<'a>) -> Term<'a> {
    let not_positive = x.equals(0).select(x.like(f64::NEG_INFINITY), f64::NAN);
    x.gt(0).select(x.equals(f64::INFINITY).select(x, ordinary), not_positive)
}

pub fn ln(x: Term) -> Term {
    let ((m, e), [high, low, _]) = (split(x), parts(x, LN_2_PARTS));
    // ln(1 + f) = 2 atanh s, and 2s = f − sf, which leaves the exact f as the leading term.
    let f = m - 1;
    let s = f / (m + 1);
    let z = s * s;
    // The polynomial is (2 atanh s − 2s) / s³.
    let correction = s * z.mul_add(polynomial(z, inverse_odds(2.0, 3, 1.0), [4, 10]), -f);
    with_special_logarithms(x, e.mul_add(high, f + e.mul_add(low, correction)))
}

/// A product, and its rounding error.
fn exact_product<'a>(a: Term<'a>, b: Term<'a>) -> (Term<'a>, Term<'a>) {
    (a * b, a.mul_add(b, -(a * b)))
}

/// A sum, and its rounding error. `large` is zero or the larger in size.
fn exact_sum<'a>(large: Term<'a>, small: Term<'a>) -> (Term<'a>, Term<'a>) {
    let sum = large + small;
    (sum, small - (sum - large))
}

/// ln x as a sum of two floats, since a power multiplies its error by up to the range of exponents.
fn precise_ln(x: Term) -> (Term, Term) {
    let (m, e) = split(x);
    let (f, divisor) = (m - 1, m + 1);
    let inverse = x.like(1) / divisor;
    let s = f * inverse;
    let s_error = s.mul_add(divisor - 1 - m, s.mul_add(-divisor, f)) * inverse;

    let (z, z_error) = exact_product(s, s);
    let (cube, cube_error) = exact_product(z, s);
    let [two_thirds, two_thirds_error, _] = parts(x, [2.0 / 3.0, f64::EPSILON / 6.0, 0.0]);
    let higher = z.mul_add(polynomial(z, inverse_odds(2.0, 5, 1.0), [5, 11]), two_thirds_error);
    let (cubic, cubic_error) = exact_product(cube, x.like(two_thirds));
    let rest = cube.mul_add(higher, z_error.mul_add(s, cube_error).mul_add(two_thirds, cubic_error));
    // The derivative of 2 atanh s is 2(1 + z + z² + ..).
    let rest = (s_error + s_error).mul_add(z.mul_add(z, z) + 1, rest);

    let [high, low, _] = parts(x, LN_2_PARTS);
    let (whole, whole_error) = exact_product(e, x.like(high));
    let (series, series_error) = exact_sum(s + s, cubic);
    let (sum, sum_error) = exact_sum(whole, series);
    let (sum, error) = exact_sum(sum, e.mul_add(low, whole_error) + sum_error + series_error + rest);
    (with_special_logarithms(x, sum), error)
}

pub fn powf<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (logarithm, error) = precise_ln(x.abs());
    let (product, product_error) = exact_product(y, logarithm);
    let size = exp_of_sum(product, Some(y.mul_add(error, product_error)));
    let size = (y.equals(0) | x.abs().equals(1)).select(x.like(1), size);

    let is_whole = |number: Term<'a>| number.unary(Unary::Trunc).equals(number);
    let signed = (is_whole(y) & !is_whole(y * 0.5)).select(size.copysign(x), size);
    (!is_whole(y) & x.lt(0) & x.differs(f64::NEG_INFINITY)).select(x.like(f64::NAN), signed)
}
