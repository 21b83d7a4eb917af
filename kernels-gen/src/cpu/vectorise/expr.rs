//! Evaluates expressions.

use super::value::{Value, is_long};
use super::{Entry, Vectoriser, math};
use crate::analysis::range::Claim;
use crate::cpu::code::Term;
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Intrinsic};

impl<'a> Vectoriser<'a> {
    /// One value if the expression is the same in all strips, one for each row if it is in each row, and otherwise one
    /// for each strip.
    pub(super) fn evaluate(&self, expr: &Expr) -> Vec<Value<'a>> {
        let mut count = 1;
        expr.each_var(&mut |var| count = count.max(self.vars[var.0].len()));
        match expr {
            Expr::Load(place) => self.load(place, count),
            _ => Entry::all(count).map(|entry| self.value(expr, entry)).collect(),
        }
    }

    pub(super) fn value(&self, expr: &Expr, entry: Entry) -> Value<'a> {
        let value = |expr| self.value(expr, entry);
        let fits = self.fits(expr);
        let result = match expr {
            Expr::Const(ty, leaf) => self.code.constant(*ty, *leaf).into(),
            Expr::Var(var) => self.read(*var, entry),
            Expr::Param(param) => self.input(param.0, self.kernel.params[param.0].ty).into(),
            Expr::Load(_) => unreachable!("a load is the whole value of a `Let`"),
            Expr::Unary(UnaryOp::Not, operand) => (!value(operand).term).into(),
            Expr::Unary(UnaryOp::Neg, operand) => match value(operand) {
                float if float.term.ty.is_float() => (-float.term).into(),
                whole => return Value::from(whole.term.like(0)).binary(BinaryOp::Sub, whole, fits),
            },
            Expr::Binary(op, left, right) => return self.binary(*op, value(left), value(right), fits, entry),
            Expr::Cast(to, operand) => return value(operand).cast(*to, fits),
            Expr::Select(parts) => return value(&parts[0]).select(value(&parts[1]), value(&parts[2]), fits),
            Expr::Call(intrinsic, args) => {
                self.intrinsic(*intrinsic, &args.iter().map(value).collect::<Vec<_>>(), entry)
            }
        };
        if fits { result.fitting() } else { result }
    }

    fn fits(&self, expr: &Expr) -> bool {
        // An expression is met again in each strip, and looking up a claim takes as long as the expression is.
        *self.fitting.borrow_mut().entry(std::ptr::from_ref(expr).addr()).or_insert_with(|| {
            is_long(self.kernel.type_of(expr)) && (self.nest.knows)(&Claim::Fits(expr.clone()))
        })
    }

    pub(super) fn binary(
        &self,
        op: BinaryOp,
        left: Value<'a>,
        mut right: Value<'a>,
        fits: bool,
        entry: Entry,
    ) -> Value<'a> {
        let (a, b) = (left.term, right.term);
        let signed = |term: Term<'a>| if op == BinaryOp::Sub { -term } else { term };
        match (op, left.factors, right.factors) {
            (BinaryOp::Add | BinaryOp::Sub, _, Some((x, y))) if self.kernel.fast_math => {
                return signed(x).mul_add(y, a).into();
            }
            (BinaryOp::Add | BinaryOp::Sub, Some((x, y)), _) if self.kernel.fast_math => {
                return x.mul_add(y, signed(b)).into();
            }
            (BinaryOp::Rem, ..) if a.ty.is_float() => {
                return math::remainder([a, b], self.mask_of(entry)).into();
            }
            (BinaryOp::Div | BinaryOp::Rem, ..) if a.ty.is_integer() && left.divides_singly(right) => {
                let divide = |lane: &[Term<'a>]| vec![lane[0].binary(op, lane[1])];
                return self.code.each_lane(self.mask_of(entry), &[a, b], &[a.ty], true, divide)[0].into();
            }
            // A scalar division traps on the divisor that an iteration was kept from.
            (BinaryOp::Div | BinaryOp::Rem, ..)
                if a.ty.is_integer() && !a.varies && !b.varies && b.leaf().is_none() =>
            {
                right = self.is_active(entry).select(b, 1).into();
            }
            _ => {}
        }
        left.binary(op, right, fits)
    }

    fn intrinsic(&self, intrinsic: Intrinsic, args: &[Value<'a>], entry: Entry) -> Value<'a> {
        let terms: Vec<_> = args.iter().map(|arg| arg.term).collect();
        match intrinsic {
            Intrinsic::Min | Intrinsic::Max => args[0].extreme(intrinsic == Intrinsic::Max, args[1]),
            Intrinsic::Overflows(op) => terms[0].overflows(op, terms[1]).into(),
            Intrinsic::Reinterpret(to) => terms[0].reinterpret(to).into(),
            Intrinsic::Math(function) => math::call(function, &terms, self.mask_of(entry)).into(),
            counting => terms[0].count(counting).into(),
        }
    }
}
