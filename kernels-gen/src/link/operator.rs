//! Rust's built-in operators, with their panics.

use super::term::Term;
use super::value::{Kind, Value};
use super::{Flow, Linker, Stop};
use crate::ir::{BinaryOp, UnaryOp};
use crate::types::Scalar;

impl<'a> Linker<'a> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: &Value<'a>) -> Flow<Value<'a>> {
        let operand = match self.plain(operand)? {
            Value::Parts(Kind::Complex, parts) => {
                return Ok(Value::parts(
                    Kind::Complex,
                    [self.unary(op, &parts[0])?, self.unary(op, &parts[1])?],
                ));
            }
            array @ Value::Strided { .. } => {
                return self.elementwise(vec![array], move |this, items| {
                    this.number_in_array(&items[0]).and_then(|number| this.unary(op, &number))
                });
            }
            number => self.scalar(&number)?,
        };
        if op == UnaryOp::Neg && operand.ty.is_signed() {
            self.check_overflow("negate", || operand.eq(operand.ty.limits().0))?;
        }
        Ok(operand.unary(op).into())
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: &Value<'a>, right: &Value<'a>) -> Flow<Value<'a>> {
        if op.is_comparison() {
            return self.compare(op, left, right).map(Value::from);
        }
        match (self.plain(left)?, self.plain(right)?) {
            (Value::Scalar(left), Value::Scalar(right)) => self.arithmetic(op, left, right).map(Value::from),
            (Value::Undefined, _) | (_, Value::Undefined) => Err(Stop::Diverged),
            (left @ Value::Strided { .. }, right) | (left, right @ Value::Strided { .. }) => {
                self.elementwise(vec![left, right], move |this, items| this.binary(op, &items[0], &items[1]))
            }
            (left, right) => self.complex_arithmetic(op, &left, &right),
        }
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: Term<'a>, right: Term<'a>) -> Flow<Term<'a>> {
        let too_far = || right.with_sign(false).ge(left.bits());
        match op {
            _ if !left.ty.is_integer() => {}
            BinaryOp::Add => self.check_overflow("add", || left.overflows(op, right))?,
            BinaryOp::Sub => self.check_overflow("subtract", || left.overflows(op, right))?,
            BinaryOp::Mul => self.check_overflow("multiply", || left.overflows(op, right))?,
            BinaryOp::Shl => self.check_overflow("shift left", too_far)?,
            BinaryOp::Shr => self.check_overflow("shift right", too_far)?,
            BinaryOp::Div | BinaryOp::Rem => {
                self.check_divisor(op, right)?;
                let verb = if op == BinaryOp::Div { "divide" } else { "calculate the remainder" };
                self.check(
                    !quotient_overflows(left, right),
                    &format!("attempt to {verb} with overflow"),
                    &[],
                )?;
            }
            _ => {}
        }
        Ok(left.binary(op, right))
    }

    pub(super) fn check_divisor(&mut self, op: BinaryOp, divisor: Term<'a>) -> Flow<()> {
        let message = match op {
            BinaryOp::Div => "attempt to divide by zero",
            _ => "attempt to calculate the remainder with a divisor of zero",
        };
        self.check(divisor.ne(0), message, &[])
    }

    /// Compares as `derive` does: part by part, the first that differs deciding.
    pub(super) fn compare(&mut self, op: BinaryOp, left: &Value<'a>, right: &Value<'a>) -> Flow<Term<'a>> {
        let (left, right) = (&self.peel(left), &self.peel(right));
        let Some(kind) = self.kind(left) else {
            if matches!(left, Value::Undefined) || matches!(right, Value::Undefined) {
                return Ok(self.bool(false));
            }
            return Ok(self.scalar(left)?.binary(op, self.scalar(right)?));
        };
        if op == BinaryOp::Ne {
            return Ok(!self.compare(BinaryOp::Eq, left, right)?);
        }
        if let Kind::Enum(choice) = kind {
            let (a, b) = (self.selector(left)?, self.selector(right)?);
            let mut result = a.binary(op, b);
            for n in 0..choice.variants.len() {
                let (both, left, right) =
                    (a.eq(n as i128) & a.eq(b), self.part(left, 1 + n)?, self.part(right, 1 + n)?);
                result = both.select(self.and(both, |this| this.compare(op, &left, &right))?, result);
            }
            return Ok(result);
        }
        if kind == Kind::Option {
            let (a, b) = (self.is_some(left)?, self.is_some(right)?);
            let (left, right) = (self.part(left, 1)?, self.part(right, 1)?);
            let payloads = self.and(a & b, |this| this.compare(op, &left, &right))?;
            return Ok((a & b).select(payloads, a.binary(op, b)));
        }
        let (a, b) = (self.len(left)?, self.len(right)?);
        if a.leaf().is_none() || a.atom != b.atom {
            return self.compare_slices(op, left, right);
        }
        let mut result = a.binary(op, b);
        for (left, right) in self.split(left)?.iter().zip(&self.split(right)?).rev() {
            let equal = self.compare(BinaryOp::Eq, left, right)?;
            result = if op == BinaryOp::Eq {
                equal & result
            } else {
                equal.select(result, self.compare(op, left, right)?)
            };
        }
        Ok(result)
    }

    fn compare_slices(&mut self, op: BinaryOp, left: &Value<'a>, right: &Value<'a>) -> Flow<Term<'a>> {
        let (a, b) = (self.len(left)?, self.len(right)?);
        let result = self.block(|this, end| {
            this.count(a.min(b), &mut |this, n| {
                let (left, right) = (this.element(left, n)?, this.element(right, n)?);
                let differ = this.compare(BinaryOp::Ne, &left, &right)?;
                this.when(differ, |this| {
                    this.compare(op, &left, &right).and_then(|result| this.leave(end, result.into()))
                })
            })?;
            Ok(a.binary(op, b).into())
        })?;
        self.scalar(&result)
    }

    /// An `Ordering`'s number, which is zero also where the two have no order.
    pub(super) fn ordering(&mut self, left: &Value<'a>, right: &Value<'a>) -> Flow<Term<'a>> {
        let (less, greater) =
            (self.compare(BinaryOp::Lt, left, right)?, self.compare(BinaryOp::Gt, left, right)?);
        Ok(greater.cast(Scalar::I8) - less.cast(Scalar::I8))
    }

    /// The `Ordering` that [`Self::ordering`] gives as a number.
    pub(super) fn as_ordering(&self, sign: Term<'a>) -> Value<'a> {
        Value::parts(Kind::Code(&super::ty::ORDERING), [sign])
    }

    /// `left.min(right)` or `left.max(right)`, by `name`.
    pub(super) fn min_or_max(&mut self, name: &str, left: &Value<'a>, right: &Value<'a>) -> Flow<Value<'a>> {
        match (self.plain(left)?, self.plain(right)?) {
            (Value::Scalar(a), Value::Scalar(b)) if a.ty.is_integer() || a.ty.is_float() => {
                Ok(if name == "min" { a.min(b) } else { a.max(b) }.into())
            }
            (left, right) => {
                let ordered = self.compare(BinaryOp::Le, &left, &right)?;
                self.pick(ordered.eq(self.bool(name == "min")), left, right)
            }
        }
    }
}

/// Whether this is `MIN / -1`.
pub fn quotient_overflows<'a>(left: Term<'a>, right: Term<'a>) -> Term<'a> {
    if left.ty.is_signed() { right.eq(-1) & left.eq(left.ty.limits().0) } else { left.ne(left) }
}
