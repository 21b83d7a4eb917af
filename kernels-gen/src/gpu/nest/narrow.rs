//! Rewrites expressions so that 64-bit integers are computed in 32 bits where the range analysis allows it.
//!
//! GPUs have 32-bit integer units. The low half of a sum or a product depends only on the low halves of its
//! operands, so only the result has to fit; a quotient or a comparison needs operands that fit.

use crate::analysis::range::Claim;
use crate::gpu::code::build::binary;
use crate::gpu::code::{Code, Input};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Intrinsic, Kernel, Place, VarId};
use crate::types::Scalar;

pub struct Narrower<'a> {
    /// The kernel that the expressions come from, in which variables have their first types.
    pub kernel: &'a Kernel,
    pub knows: &'a dyn Fn(Claim) -> bool,
    pub code: Code,
}

/// The 32-bit type of the same sign as a 64-bit integer type.
pub fn half(ty: Scalar) -> Option<Scalar> {
    match ty {
        Scalar::U64 => Some(Scalar::U32),
        Scalar::I64 => Some(Scalar::I32),
        _ => None,
    }
}

impl Narrower<'_> {
    /// The 32-bit type that holds a 64-bit expression, if there is one.
    fn fitting(&self, expr: &Expr) -> Option<Scalar> {
        half(self.kernel.type_of(expr)).filter(|_| match *expr {
            Expr::Const(Scalar::U64, leaf) => i32::try_from(leaf).is_ok(),
            Expr::Const(_, leaf) => i32::try_from(leaf as i64).is_ok(),
            Expr::Var(var) if self.is_narrow(var) => true,
            _ => (self.knows)(Claim::Fits(expr.clone())),
        })
    }

    fn is_narrow(&self, var: VarId) -> bool {
        self.code.ty(var) != self.kernel.vars[var.0].ty
    }

    /// The same number, in 32 bits if it fits.
    pub fn shortest(&mut self, expr: &Expr) -> Expr {
        self.convert(expr, self.fitting(expr).unwrap_or(self.kernel.type_of(expr)))
    }

    /// `expr as to`
    pub fn convert(&mut self, expr: &Expr, to: Scalar) -> Expr {
        let from = self.kernel.type_of(expr);
        let value = match self.fitting(expr) {
            Some(short) => {
                let low = self.low_half(expr);
                self.code.cast(short, low)
            }
            None if half(from).is_some() && to.is_integer() && to.bytes() <= 4 => self.low_half(expr),
            None => self.whole(expr),
        };
        self.code.cast(to, value)
    }

    /// The same value in the same type.
    pub fn same(&mut self, expr: &Expr) -> Expr {
        self.convert(expr, self.kernel.type_of(expr))
    }

    pub fn place(&mut self, place: &Place) -> Place {
        let mut place = place.clone();
        place.indices_mut(&mut |index| *index = self.shortest(index));
        place
    }

    /// The low half of a 64-bit expression, as a `U32`.
    fn low_half(&mut self, expr: &Expr) -> Expr {
        use BinaryOp::*;
        let value = match expr {
            Expr::Var(_) => expr.clone(),
            Expr::Param(param) if !(self.knows)(Claim::Unit(*param)) && self.fitting(expr).is_some() => {
                self.code.input(Input::Param(*param), &self.kernel.params[param.0].name, Scalar::U32)
            }
            Expr::Unary(op @ (UnaryOp::Neg | UnaryOp::Not), operand) => {
                Expr::Unary(*op, Box::new(self.low_half(operand)))
            }
            Expr::Binary(op @ (Add | Sub | Mul | BitAnd | BitOr | BitXor), left, right) => {
                binary(*op, self.low_half(left), self.low_half(right))
            }
            Expr::Binary(op @ (Shl | Shr), left, amount)
                if matches!(**amount, Expr::Const(_, 0..32))
                    && (*op == Shl || self.fitting(left).is_some()) =>
            {
                let left = if *op == Shl { self.low_half(left) } else { self.shortest(left) };
                binary(*op, left, self.shortest(amount))
            }
            Expr::Binary(op @ (Div | Rem), left, right) if self.fitting(expr).is_some() => {
                // `i32::MIN % -1` is undefined in C although its result fits.
                let safe = self.kernel.type_of(expr) == Scalar::U64
                    || matches!(**right, Expr::Const(_, 1..0x8000_0000));
                match safe {
                    true => self.comparable(left, right, |left, right| binary(*op, left, right)),
                    false => self.whole(expr),
                }
            }
            Expr::Call(intrinsic @ (Intrinsic::Min | Intrinsic::Max), args) => {
                self.comparable(&args[0], &args[1], |left, right| Expr::Call(*intrinsic, vec![left, right]))
            }
            Expr::Select(parts) => {
                self.same(&parts[0]).select(self.low_half(&parts[1]), self.low_half(&parts[2]))
            }
            Expr::Cast(_, operand) if !self.kernel.type_of(operand).is_float() => {
                self.convert(operand, Scalar::U32)
            }
            _ => self.whole(expr),
        };
        self.code.cast(Scalar::U32, value)
    }

    /// Applies `op` to two operands of one type: the short one if both fit.
    fn comparable(&mut self, left: &Expr, right: &Expr, op: impl FnOnce(Expr, Expr) -> Expr) -> Expr {
        let ty = self.fitting(left).and(self.fitting(right)).unwrap_or(self.kernel.type_of(left));
        op(self.convert(left, ty), self.convert(right, ty))
    }

    /// Keeps the outermost operation in its own type.
    fn whole(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Param(param) => {
                let ty = self.kernel.params[param.0].ty;
                match (self.knows)(Claim::Unit(*param)) {
                    true => Expr::Const(ty, 1),
                    false => self.code.input(Input::Param(*param), &self.kernel.params[param.0].name, ty),
                }
            }
            Expr::Load(place) => Expr::Load(Box::new(self.place(place))),
            Expr::Cast(to, operand) => self.convert(operand, *to),
            Expr::Binary(op, left, right) if op.is_comparison() => {
                self.comparable(left, right, |left, right| binary(*op, left, right))
            }
            Expr::Binary(op, left, right) => binary(*op, self.same(left), self.same(right)),
            _ => {
                let mut expr = expr.clone();
                expr.children_mut(&mut |child| *child = self.same(child));
                expr
            }
        }
    }
}
