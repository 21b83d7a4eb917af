//! Builds expressions for the passes, leaving out what adds nothing: `x + 0`, `x * 1`, `3 * 4`.

use super::Code;
use crate::ir::{BinaryOp, Reducer, UnaryOp};
use crate::low::{ArrayId, Expr, Intrinsic, Place, fold};
use crate::types::Scalar;

pub fn uint(value: u64) -> Expr {
    Expr::Const(Scalar::U32, value)
}

pub fn constant(expr: &Expr) -> Option<u64> {
    match expr {
        Expr::Const(_, leaf) => Some(*leaf),
        _ => None,
    }
}

pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    use BinaryOp::*;
    let integer = |expr: &Expr| match *expr {
        Expr::Const(ty, leaf) if !ty.is_float() => Some((ty, leaf)),
        _ => None,
    };
    match (op, integer(&left), integer(&right)) {
        (_, Some((ty, a)), Some((_, b))) => {
            Expr::Const(if op.is_comparison() { Scalar::Bool } else { ty }, fold::binary(op, ty, a, b))
        }
        (Add | Sub, _, Some((_, 0))) | (Mul | Div, _, Some((_, 1))) | (Mul, Some((_, 0)), _) => left,
        (Add, Some((_, 0)), _) | (Mul, Some((_, 1)), _) | (Mul, _, Some((_, 0))) => right,
        (BitAnd, Some((Scalar::Bool, 1)), _) => right,
        (Mul, Some((Scalar::U32, 0xffff_ffff)), _) => Expr::Unary(UnaryOp::Neg, Box::new(right)),
        (Rem, _, Some((ty, 1))) => Expr::Const(ty, 0),
        _ => match (op, right) {
            (Sub, Expr::Unary(UnaryOp::Neg, right)) => Expr::Binary(Add, Box::new(left), right),
            (_, right) => Expr::Binary(op, Box::new(left), Box::new(right)),
        },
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
    add = Add, sub = Sub, mul = Mul, div = Div, rem = Rem, less = Lt, equal = Eq, unequal = Ne, and = BitAnd,
    or = BitOr,
}

pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().fold(Expr::Const(Scalar::Bool, 1), |all, next| and(&all, &next))
}

pub fn not(condition: Expr) -> Expr {
    match condition {
        Expr::Unary(UnaryOp::Not, inner) => *inner,
        Expr::Binary(BinaryOp::Eq, left, right) => Expr::Binary(BinaryOp::Ne, left, right),
        Expr::Binary(BinaryOp::Ne, left, right) => Expr::Binary(BinaryOp::Eq, left, right),
        _ => Expr::Unary(UnaryOp::Not, Box::new(condition)),
    }
}

pub fn min(left: Expr, right: Expr) -> Expr {
    Expr::Call(Intrinsic::Min, vec![left, right])
}

pub fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    Expr::Select(Box::new([condition, then, otherwise]))
}

pub fn combine(reducer: Reducer, left: Expr, right: Expr) -> Expr {
    match reducer {
        Reducer::Add => binary(BinaryOp::Add, left, right),
        Reducer::Mul => binary(BinaryOp::Mul, left, right),
        Reducer::And => binary(BinaryOp::BitAnd, left, right),
        Reducer::Or => binary(BinaryOp::BitOr, left, right),
        Reducer::Xor => binary(BinaryOp::BitXor, left, right),
        Reducer::Min => min(left, right),
        Reducer::Max => Expr::Call(Intrinsic::Max, vec![left, right]),
    }
}

pub fn identity(reducer: Reducer, ty: Scalar) -> Expr {
    Expr::Const(ty, fold::identity(reducer, ty))
}

/// An element of an array of scalars.
pub fn element(array: ArrayId, index: Expr, ty: Scalar) -> Place {
    Place { array, index, path: Vec::new(), ty }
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

/// Folds what a substitution has made trivial.
pub fn simplify(expr: &mut Expr) {
    expr.rewrite(&mut |part| match part {
        Expr::Binary(op, left, right) => *part = binary(*op, (**left).clone(), (**right).clone()),
        Expr::Cast(to, operand) => {
            if let Expr::Const(from, leaf) = **operand {
                *part = Expr::Const(*to, fold::cast(from, *to, leaf));
            }
        }
        _ => {}
    });
}
