//! Symbolic scalars. An operation on terms folds if it can, and otherwise emits a `Let`.
//!
//! These operations are the low form's: they wrap and never fault.

use super::code::Code;
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Intrinsic, Math, ParamId, Stmt, VarId, fold};
use crate::types::Scalar;

/// A scalar that never changes.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    code: &'a Code,
    pub ty: Scalar,
    pub atom: Atom,
    /// The loops, a bit for each depth, that must be unrolled for this to be a constant.
    pub unrolled: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atom {
    Const(u64),
    Var(VarId),
    Param(ParamId),
}

/// A term, or a literal that takes the type of the other operand.
pub trait Operand<'a> {
    fn beside(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Term<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Operand<'a> for i128 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.code.number(other.ty, self)
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.code.constant(other.ty, fold::round(other.ty, self))
    }
}

impl Code {
    pub fn term(&self, ty: Scalar, atom: Atom) -> Term<'_> {
        Term { code: self, ty, atom, unrolled: 0 }
    }

    pub fn constant(&self, ty: Scalar, leaf: u64) -> Term<'_> {
        self.term(ty, Atom::Const(leaf))
    }

    pub fn number(&self, ty: Scalar, value: i128) -> Term<'_> {
        self.constant(ty, if ty.is_float() { fold::round(ty, value as f64) } else { fold::wrap(ty, value) })
    }

    pub fn define(&self, ty: Scalar, value: Expr) -> Term<'_> {
        let var = self.var(ty);
        self.emit(Stmt::Let(var, value));
        self.term(ty, Atom::Var(var))
    }
}

impl<'a> Term<'a> {
    pub fn expr(self) -> Expr {
        match self.atom {
            Atom::Const(leaf) => Expr::Const(self.ty, leaf),
            Atom::Var(var) => Expr::Var(var),
            Atom::Param(param) => Expr::Param(param),
        }
    }

    pub fn leaf(self) -> Option<u64> {
        if let Atom::Const(leaf) = self.atom { Some(leaf) } else { None }
    }

    /// Whether this is that constant. A float zero is the positive one.
    pub fn is(self, value: impl Operand<'a>) -> bool {
        self.atom == value.beside(self).atom
    }

    pub fn like(self, value: impl Operand<'a>) -> Self {
        value.beside(self)
    }

    pub fn bits(self) -> i128 {
        8 * self.ty.bytes() as i128
    }

    pub fn hint(self, name: &str) -> Self {
        if let Atom::Var(var) = self.atom {
            self.code.hint(var, name);
        }
        self
    }

    /// The same, noted as constant only if these `loops` too are unrolled.
    pub fn owing(self, loops: u32) -> Self {
        Term { unrolled: self.unrolled | loops, ..self }
    }

    fn folded(self, ty: Scalar, leaf: u64, operands: &[Self]) -> Self {
        let result = self.code.constant(ty, leaf).owing(self.unrolled);
        operands.iter().fold(result, |result, operand| result.owing(operand.unrolled))
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        match self.leaf() {
            Some(leaf) => self.folded(self.ty, fold::unary(op, self.ty, leaf), &[]),
            None => self.code.define(self.ty, Expr::Unary(op, self.expr().into())),
        }
    }

    pub fn binary(self, op: BinaryOp, right: impl Operand<'a>) -> Self {
        let right = right.beside(self);
        let ty = if op.is_comparison() { Scalar::Bool } else { self.ty };
        if let (Some(a), Some(b)) = (self.leaf(), right.leaf()) {
            return self.folded(ty, fold::binary(op, self.ty, a, b), &[right]);
        }
        let simpler =
            if self.ty.is_float() { self.float_identity(op, right) } else { self.identity(op, right) };
        simpler.unwrap_or_else(|| {
            self.code.define(ty, Expr::Binary(op, self.expr().into(), right.expr().into()))
        })
    }

    fn identity(self, op: BinaryOp, right: Self) -> Option<Self> {
        use BinaryOp::*;
        let (least, greatest) = self.ty.limits();
        let truth = |value: bool| self.code.constant(Scalar::Bool, value.into());
        Some(match op {
            Add | Sub | BitOr | BitXor | Shl | Shr if right.is(0) => self,
            Add | BitOr | BitXor if self.is(0) => right,
            Mul | Div if right.is(1) => self,
            Mul if self.is(1) => right,
            Mul | BitAnd if self.is(0) || right.is(0) => self.like(0),
            BitAnd if right.is(-1) => self,
            BitAnd if self.is(-1) => right,
            BitOr if self.is(-1) || right.is(-1) => self.like(-1),
            Eq if self.ty == Scalar::Bool && right.is(1) => self,
            Eq if self.ty == Scalar::Bool && right.is(0) => !self,
            Sub if self.atom == right.atom => self.like(0),
            _ if op.is_comparison() && self.atom == right.atom => truth(matches!(op, Eq | Le | Ge)),
            Lt | Ge if right.is(least) || self.is(greatest) => truth(op == Ge),
            Gt | Le if self.is(least) || right.is(greatest) => truth(op == Le),
            _ => return None,
        })
    }

    /// Only those that hold for every float, signed zeros and infinities included.
    fn float_identity(self, op: BinaryOp, right: Self) -> Option<Self> {
        use BinaryOp::*;
        Some(match op {
            Add if right.is(-0.0) => self,
            Add if self.is(-0.0) => right,
            Sub if right.is(0.0) => self,
            Mul | Div if right.is(1.0) => self,
            Mul if self.is(1.0) => right,
            Mul if right.is(-1.0) => -self,
            Mul if self.is(-1.0) => -right,
            _ => return None,
        })
    }

    pub fn cast(self, to: Scalar) -> Self {
        match self.leaf() {
            _ if self.ty == to => self,
            Some(leaf) => self.folded(to, fold::cast(self.ty, to, leaf), &[]),
            None => self.code.define(to, Expr::Cast(to, self.expr().into())),
        }
    }

    /// The integer of the same width and bits, with or without a sign.
    pub fn with_sign(self, signed: bool) -> Self {
        use Scalar::*;
        let widths = if signed { [I8, I16, I32, I64] } else { [U8, U16, U32, U64] };
        let to = widths[self.ty.bytes().ilog2() as usize];
        if self.ty.is_float() { self.call(Intrinsic::Reinterpret(to), &[]) } else { self.cast(to) }
    }

    /// The value as the host stores it in a `u64`.
    pub fn to_leaf(self) -> Self {
        if self.ty.is_float() { self.with_sign(false) } else { self }.cast(Scalar::U64)
    }

    /// The inverse of [`Self::to_leaf`], from an unsigned integer of any sufficient width.
    pub fn of_leaf(self, ty: Scalar) -> Self {
        match ty {
            Scalar::Bool => self.ne(0),
            _ if ty.is_float() => {
                self.cast(super::ty::unsigned(ty.bytes())).call(Intrinsic::Reinterpret(ty), &[])
            }
            _ => self.cast(ty),
        }
    }

    pub fn select(self, then: Self, otherwise: impl Operand<'a>) -> Self {
        let otherwise = otherwise.beside(then);
        match self.leaf() {
            Some(leaf) => if leaf != 0 { then } else { otherwise }.owing(self.unrolled),
            None if then.atom == otherwise.atom => then,
            None => self.code.define(then.ty, Expr::Select([self, then, otherwise].map(Self::expr).into())),
        }
    }

    /// Calls `intrinsic` with this term and `rest`.
    pub fn call(self, intrinsic: Intrinsic, rest: &[Self]) -> Self {
        let ty = match intrinsic {
            Intrinsic::Overflows(_) => Scalar::Bool,
            Intrinsic::CountOnes | Intrinsic::LeadingZeros | Intrinsic::TrailingZeros => Scalar::U32,
            Intrinsic::Reinterpret(to) => to,
            Intrinsic::Rank => Scalar::U64,
            Intrinsic::Min | Intrinsic::Max | Intrinsic::Math(_) => self.ty,
        };
        let args = || std::iter::once(self).chain(rest.iter().copied());
        match args().map(Self::leaf).collect::<Option<Vec<_>>>().filter(|_| intrinsic != Intrinsic::Rank) {
            Some(leaves) => self.folded(ty, fold::call(intrinsic, self.ty, &leaves), rest),
            None => self.code.define(ty, Expr::Call(intrinsic, args().map(Self::expr).collect())),
        }
    }

    pub fn math(self, function: Math) -> Self {
        self.call(Intrinsic::Math(function), &[])
    }

    pub fn math_with(self, function: Math, other: Self) -> Self {
        self.call(Intrinsic::Math(function), &[other])
    }

    pub fn min(self, other: impl Operand<'a>) -> Self {
        let other = other.beside(self);
        if self.atom == other.atom { self } else { self.call(Intrinsic::Min, &[other]) }
    }

    pub fn max(self, other: impl Operand<'a>) -> Self {
        let other = other.beside(self);
        let redundant = self.atom == other.atom || !self.ty.is_float() && other.is(self.ty.limits().0);
        if redundant { self } else { self.call(Intrinsic::Max, &[other]) }
    }

    /// `self - other`, or zero if that is negative.
    pub fn excess(self, other: Self) -> Self {
        self.max(other) - other
    }

    pub fn overflows(self, op: BinaryOp, right: Self) -> Self {
        let neutral = |term: Self| term.is(0) || op == BinaryOp::Mul && term.is(1);
        if neutral(right) || op != BinaryOp::Sub && neutral(self) {
            return self.code.constant(Scalar::Bool, 0);
        }
        self.call(Intrinsic::Overflows(op), &[right])
    }
}

macro_rules! comparisons {
    ($($method:ident $op:ident),*) => {
        impl<'a> Term<'a> {$(
            pub fn $method(self, right: impl Operand<'a>) -> Self {
                self.binary(BinaryOp::$op, right)
            }
        )*}
    };
}

comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

macro_rules! operators {
    ($($method:ident $op:ident),*; $($unary_method:ident $unary:ident),*) => {
        $(impl<'a, R: Operand<'a>> std::ops::$op<R> for Term<'a> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(BinaryOp::$op, right)
            }
        })*
        $(impl std::ops::$unary for Term<'_> {
            type Output = Self;

            fn $unary_method(self) -> Self {
                self.unary(UnaryOp::$unary)
            }
        })*
    };
}

operators! {
    add Add, sub Sub, mul Mul, div Div, rem Rem, bitand BitAnd, bitor BitOr, bitxor BitXor, shl Shl, shr Shr;
    neg Neg, not Not
}
