//! Builds expressions from borrowed operands, of which the passes use each many times.

use super::Code;
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{ArrayId, Expr, Intrinsic, Place, fold};
use crate::types::Scalar;

pub fn uint(value: u64) -> Expr {
    Expr::Const(Scalar::U32, value)
}

/// [`Expr::binary`], which also tidies what narrowing leaves of a negative factor.
pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    match (op, left, right) {
        (BinaryOp::Mul, Expr::Const(Scalar::U32, 0xffff_ffff), right) if right.leaf().is_none() => {
            Expr::Unary(UnaryOp::Neg, right.into())
        }
        (BinaryOp::Rem, _, Expr::Const(ty, 1)) if ty.is_integer() => Expr::Const(ty, 0),
        (BinaryOp::Sub, left, Expr::Unary(UnaryOp::Neg, right)) => left + *right,
        (_, left, right) => left.binary(op, right),
    }
}

macro_rules! operators {
    ($($name:ident = $op:ident,)*) => {$(
        pub fn $name(left: &Expr, right: &Expr) -> Expr {
            binary(BinaryOp::$op, left.clone(), right.clone())
        }
    )*};
}

operators! {
    add = Add, sub = Sub, mul = Mul, div = Div, rem = Rem, less = Lt, at_most = Le, equal = Eq, unequal = Ne,
    and = BitAnd, or = BitOr,
}

pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().fold(Expr::TRUE, |all, next| all & next)
}

pub fn min(left: Expr, right: Expr) -> Expr {
    Expr::Call(Intrinsic::Min, vec![left, right])
}

pub fn max(left: Expr, right: Expr) -> Expr {
    Expr::Call(Intrinsic::Max, vec![left, right])
}

pub fn load(place: Place) -> Expr {
    Expr::Load(Box::new(place))
}

impl Code {
    pub fn cast(&self, to: Scalar, value: Expr) -> Expr {
        match value {
            _ if self.type_of(&value) == to => value,
            Expr::Const(from, leaf) => Expr::Const(to, fold::cast(from, to, leaf)),
            // An integer cast that loses nothing that the next one keeps.
            Expr::Cast(via, inner)
                if via.is_integer()
                    && to.is_integer()
                    && via.bytes() >= to.bytes()
                    && !self.type_of(&inner).is_float() =>
            {
                self.cast(to, *inner)
            }
            _ => Expr::Cast(to, Box::new(value)),
        }
    }

    /// A number of the same type as `like`.
    pub fn number(&self, value: u64, like: &Expr) -> Expr {
        Expr::Const(self.type_of(like), value)
    }

    /// An element of an array of scalars.
    pub fn element(&self, array: ArrayId, index: Expr) -> Place {
        Place::element(array, index, self.arrays[array.0].element.leaves()[0])
    }

    /// `count` over `by`, rounded up, where adding them might overflow.
    pub fn div_ceil(&self, count: &Expr, by: u64) -> Expr {
        let [zero, by] = [0, by].map(|value| self.number(value, count));
        add(&div(count, &by), &self.cast(self.type_of(count), unequal(&rem(count, &by), &zero)))
    }

    /// The inverse of [`Code::leaf`].
    pub fn value_of(&self, leaf: Expr, ty: Scalar) -> Expr {
        match ty {
            Scalar::F32 => Expr::Call(Intrinsic::Reinterpret(ty), vec![self.cast(Scalar::U32, leaf)]),
            Scalar::F64 => Expr::Call(Intrinsic::Reinterpret(ty), vec![leaf]),
            _ => self.cast(ty, leaf),
        }
    }

    /// A value as the host stores it in a `u64`.
    pub fn leaf(&self, value: Expr) -> Expr {
        let bits = |ty, value| Expr::Call(Intrinsic::Reinterpret(ty), vec![value]);
        match self.type_of(&value) {
            Scalar::F32 => self.cast(Scalar::U64, bits(Scalar::U32, value)),
            Scalar::F64 => bits(Scalar::U64, value),
            _ => self.cast(Scalar::U64, value),
        }
    }
}
