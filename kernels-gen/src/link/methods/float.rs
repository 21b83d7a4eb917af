//! The methods of `f32` and `f64`, and those that `num_traits::Float` adds.

use crate::link::term::Term;
use crate::link::value::Value;
use crate::link::{Flow, Linker};
use crate::low::{Intrinsic, Math};
use crate::types::Scalar;

impl<'a> Term<'a> {
    pub(super) fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub(super) fn is_finite(self) -> Self {
        self.math(Math::Abs).lt(f64::INFINITY)
    }

    pub(super) fn is_infinite(self) -> Self {
        self.math(Math::Abs).eq(f64::INFINITY)
    }

    pub(super) fn is_sign_negative(self) -> Self {
        self.with_sign(true).lt(0)
    }

    /// The constant that fits this term's precision.
    fn either(self, single: f32, double: f64) -> Self {
        self.like(if self.ty == Scalar::F32 { single.into() } else { double })
    }
}

impl<'a> Linker<'a> {
    pub(super) fn float_method(&mut self, x: Term<'a>, name: &str, args: &[Term<'a>]) -> Flow<Value<'a>> {
        if let Some(function) = Math::of_method(name) {
            return Ok(x.call(Intrinsic::Math(function), args).into());
        }
        let least_normal = x.either(f32::MIN_POSITIVE, f64::MIN_POSITIVE);
        let result = match (name, args) {
            ("sin_cos", []) => return Ok(Value::pair(x.math(Math::Sin), x.math(Math::Cos))),
            ("fract", []) => x - x.math(Math::Trunc),
            ("recip", []) => x.like(1) / x,
            ("signum", []) => x.is_nan().select(x, x.like(1).math_with(Math::Copysign, x)),
            ("log", [base]) => x.math(Math::Ln) / base.math(Math::Ln),
            ("to_degrees", []) => x * x.either(1f32.to_degrees(), 1f64.to_degrees()),
            ("to_radians", []) => x * x.either(1f32.to_radians(), 1f64.to_radians()),
            ("to_bits", []) => x.with_sign(false),
            ("total_cmp", &[y]) => {
                let [x, y] = [x, y].map(|float| Value::from(total_key(float)));
                return self.ordering(&x, &y).map(|sign| self.as_ordering(sign));
            }
            ("is_nan", []) => x.is_nan(),
            ("is_finite", []) => x.is_finite(),
            ("is_infinite", []) => x.is_infinite(),
            ("is_normal", []) => x.is_finite() & x.math(Math::Abs).ge(least_normal),
            ("is_subnormal", []) => x.ne(0) & x.math(Math::Abs).lt(least_normal),
            ("is_sign_negative", []) => x.is_sign_negative(),
            ("is_sign_positive", []) => !x.is_sign_negative(),
            ("rem_euclid", &[y]) => {
                let rest = x % y;
                rest.lt(0).select(rest + y.math(Math::Abs), rest)
            }
            ("div_euclid", &[y]) => {
                let quotient = (x / y).math(Math::Trunc);
                (x % y).lt(0).select(y.gt(0).select(quotient - 1, quotient + 1), quotient)
            }
            ("midpoint", &[y]) => {
                let half = x.either(f32::MAX, f64::MAX) / 2;
                (x.math(Math::Abs).le(half) & y.math(Math::Abs).le(half)).select((x + y) / 2, x / 2 + y / 2)
            }
            ("clamp", &[min, max]) => {
                self.check(min.le(max), "min > max, or either was NaN. min = {0:?}, max = {1:?}", args)?;
                x.lt(min).select(min, x.gt(max).select(max, x))
            }
            ("powi", &[n]) => {
                let power =
                    self.power([x.like(1).into(), x.into()], n.unsigned_abs(), &mut |this, a, b, _| {
                        Ok((this.scalar(a)? * this.scalar(b)?).into())
                    })?;
                let power = self.scalar(&power)?;
                n.lt(0).select(x.like(1) / power, power)
            }
            _ => return self.unknown(name, "a float"),
        };
        Ok(result.into())
    }
}

/// An integer that is ordered as `total_cmp` orders the float.
pub fn total_key(float: Term) -> Term {
    let bits = float.with_sign(true);
    bits.lt(0).select(bits ^ bits.ty.limits().1, bits)
}
