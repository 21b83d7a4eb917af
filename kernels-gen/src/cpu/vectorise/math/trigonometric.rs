//! The sine, the cosine and the arctangent.

use super::format::{bits, by_precision, inverse_factorials, inverse_odds, magic, parts, polynomial};
use crate::cpu::code::{Term, Unary};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

const FRAC_PI_2_PARTS: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// Whether three floats hold enough of π to reduce this angle.
pub fn is_moderate(x: Term) -> Term {
    x.abs().lt(by_precision(x, 1e5, 1e9))
}

/// Of a moderate angle.
pub fn sin_cos(x: Term) -> [Term; 2] {
    let [high, middle, low] = parts(x, FRAC_PI_2_PARTS);
    let quadrant = x.mul_add(FRAC_2_PI, magic(x));
    let k = quadrant - magic(x);
    let r = k.mul_add(-low, k.mul_add(-middle, k.mul_add(-high, x)));
    let z = r * r;
    // The polynomials are (r − sin r) / r³ and (1 − cos r) / r².
    let sin =
        x.equals(0).select(x, (-(z * r)).mul_add(polynomial(z, inverse_factorials(3, 2, -1.0), [4, 8]), r));
    let cos = (-z).mul_add(polynomial(z, inverse_factorials(2, 2, -1.0), [5, 8]), 1);
    let [is_odd, is_opposite] = [1, 2].map(|bit| (bits(quadrant) & bit).differs(0));
    [is_odd.select(cos, sin), is_odd.select(-sin, cos)].map(|value| is_opposite.select(-value, value))
}

/// √(1 − x²)
pub fn other_leg(x: Term) -> Term {
    (-x).mul_add(x, 1).unary(Unary::Sqrt)
}

pub fn atan2<'a>(y: Term<'a>, x: Term<'a>) -> Term<'a> {
    let is_steep = y.abs().gt(x.abs());
    let (short, long) = (is_steep.select(x.abs(), y.abs()), is_steep.select(y.abs(), x.abs()));
    // Past π/8, measure from π/4. The scale keeps the sum finite, and gives subnormal numbers room.
    let scale = long.gt(1).select(x.like(0.5), 1024);
    let (a, b) = (short * scale, long * scale);
    let is_far = a.gt(b * (SQRT_2 - 1.0)) | short.equals(f64::INFINITY);
    // Two zeros, or two infinities, would give a NaN.
    let t = short.equals(long).select(x.like(0), is_far.select(a - b, short) / is_far.select(a + b, long));

    let z = t * t;
    // The polynomial is (t − atan t) / t³.
    let angle = (-(z * t)).mul_add(polynomial(z, inverse_odds(1.0, 3, -1.0), [8, 20]), t);
    let angle = is_far.select(angle + FRAC_PI_4, angle);
    let angle = is_steep.select(x.like(FRAC_PI_2) - angle, angle);
    bits(x).lt(0).select(x.like(PI) - angle, angle).copysign(y)
}
