//! Builds expressions and statements, leaving out what adds nothing: `x + 0`, `x * 1`, `3 * 4`.

use super::{
    ArrayId, Clauses, Expr, For, Intrinsic, Kernel, Label, Place, Step, Stmt, VarId, Variable, fold, walk,
};
use crate::ir::{BinaryOp, Reducer, UnaryOp};
use crate::types::Scalar;

impl Expr {
    pub const TRUE: Expr = Expr::Const(Scalar::Bool, 1);
    pub const FALSE: Expr = Expr::Const(Scalar::Bool, 0);

    /// A count or an index.
    pub fn usize(value: u64) -> Expr {
        Expr::Const(Scalar::U64, value)
    }

    pub fn identity(reducer: Reducer, ty: Scalar) -> Expr {
        Expr::Const(ty, fold::identity(reducer, ty))
    }

    pub fn leaf(&self) -> Option<u64> {
        if let Expr::Const(_, leaf) = self { Some(*leaf) } else { None }
    }

    pub fn binary(self, op: BinaryOp, right: Expr) -> Expr {
        use BinaryOp::*;
        let is = |expr: &Expr, reducer| matches!(*expr, Expr::Const(ty, leaf) if leaf == fold::identity(reducer, ty));
        let is_zero = |expr: &Expr| matches!(expr, Expr::Const(ty, 0) if !ty.is_float());
        match (op, &self, &right) {
            (_, &Expr::Const(ty, a), &Expr::Const(_, b)) => {
                Expr::Const(if op.is_comparison() { Scalar::Bool } else { ty }, fold::binary(op, ty, a, b))
            }
            (Add, ..) if is(&self, Reducer::Add) => right,
            (Add, ..) if is(&right, Reducer::Add) => self,
            (Mul, ..) if is(&self, Reducer::Mul) || is_zero(&right) => right,
            (Mul, ..) if is_zero(&self) => self,
            (Mul | Div, ..) if is(&right, Reducer::Mul) => self,
            (Sub | BitOr | BitXor | Shl | Shr, ..) if is_zero(&right) => self,
            (BitOr | BitXor, ..) if is_zero(&self) => right,
            (BitOr, ..) if is(&self, Reducer::And) => self,
            (BitOr, ..) if is(&right, Reducer::And) => right,
            (BitAnd, ..) if is(&self, Reducer::And) || is_zero(&right) => right,
            (BitAnd, ..) if is(&right, Reducer::And) || is_zero(&self) => self,
            _ => Expr::Binary(op, self.into(), right.into()),
        }
    }

    pub fn combine(self, reducer: Reducer, right: Expr) -> Expr {
        let is_neutral =
            |expr: &Expr| matches!(*expr, Expr::Const(ty, leaf) if leaf == fold::identity(reducer, ty));
        match reducer {
            Reducer::Add => self + right,
            Reducer::Mul => self * right,
            Reducer::And => self & right,
            Reducer::Or => self | right,
            Reducer::Xor => self.binary(BinaryOp::BitXor, right),
            _ if is_neutral(&self) || self == right => right,
            _ if is_neutral(&right) => self,
            Reducer::Min => Expr::Call(Intrinsic::Min, vec![self, right]),
            Reducer::Max => Expr::Call(Intrinsic::Max, vec![self, right]),
        }
    }

    /// An integer that tells all values of this type apart.
    pub fn bits(self, ty: Scalar) -> Expr {
        match ty {
            Scalar::F32 => Expr::Call(Intrinsic::Reinterpret(Scalar::U32), vec![self]),
            Scalar::F64 => Expr::Call(Intrinsic::Reinterpret(Scalar::U64), vec![self]),
            _ => self,
        }
    }

    /// `if self { then } else { otherwise }`.
    pub fn select(self, then: Expr, otherwise: Expr) -> Expr {
        match self.leaf() {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => Expr::Select([self, then, otherwise].into()),
        }
    }

    /// Folds what a substitution has made trivial.
    pub fn simplify(&mut self) {
        self.rewrite(&mut |expr| {
            *expr = match std::mem::replace(expr, Expr::FALSE) {
                Expr::Binary(op, left, right) => left.binary(op, *right),
                Expr::Select(parts) => {
                    let [condition, then, otherwise] = *parts;
                    condition.select(then, otherwise)
                }
                Expr::Unary(op, operand) => match *operand {
                    Expr::Const(ty, leaf) => Expr::Const(ty, fold::unary(op, ty, leaf)),
                    _ => Expr::Unary(op, operand),
                },
                Expr::Cast(to, operand) => match *operand {
                    Expr::Const(from, leaf) => Expr::Const(to, fold::cast(from, to, leaf)),
                    _ => Expr::Cast(to, operand),
                },
                Expr::Call(intrinsic @ (Intrinsic::Min | Intrinsic::Max), args) => {
                    let reducer = if intrinsic == Intrinsic::Min { Reducer::Min } else { Reducer::Max };
                    match (&args[0], &args[1]) {
                        (&Expr::Const(ty, a), &Expr::Const(_, b)) => {
                            Expr::Const(ty, fold::reduce(reducer, ty, a, b))
                        }
                        (left, right) => left.clone().combine(reducer, right.clone()),
                    }
                }
                other => other,
            };
        });
    }
}

macro_rules! operators {
    ($($method:ident $op:ident),*) => {$(
        impl std::ops::$op for Expr {
            type Output = Expr;
            fn $method(self, right: Expr) -> Expr {
                self.binary(BinaryOp::$op, right)
            }
        }
    )*};
}

operators!(add Add, sub Sub, mul Mul, div Div, rem Rem, bitand BitAnd, bitor BitOr, shl Shl, shr Shr);

impl std::ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        match self {
            Expr::Const(ty, leaf) => Expr::Const(ty, fold::unary(UnaryOp::Not, ty, leaf)),
            Expr::Unary(UnaryOp::Not, operand) => *operand,
            Expr::Binary(BinaryOp::Eq, left, right) => Expr::Binary(BinaryOp::Ne, left, right),
            Expr::Binary(BinaryOp::Ne, left, right) => Expr::Binary(BinaryOp::Eq, left, right),
            _ => Expr::Unary(UnaryOp::Not, self.into()),
        }
    }
}

impl Place {
    /// Whether the way from the element down to the scalar is always the same.
    pub fn has_constant_path(&self) -> bool {
        self.path.iter().all(|step| !matches!(step, Step::Element(index) if index.leaf().is_none()))
    }

    pub fn load(&self) -> Expr {
        Expr::Load(self.clone().into())
    }

    /// An element of an array of scalars.
    pub fn element(array: ArrayId, index: Expr, ty: Scalar) -> Place {
        Place { array, index, path: Vec::new(), ty }
    }
}

impl Stmt {
    pub fn when(condition: Expr, then: Vec<Stmt>) -> Stmt {
        Stmt::If { condition, then, otherwise: Vec::new() }
    }
}

impl For {
    /// A sequential loop without clauses.
    pub fn new(label: Label, counter: VarId, count: Expr, body: Vec<Stmt>) -> For {
        For { label, counter, count, body, clauses: Clauses::default(), parallel: false }
    }

    /// The totals of the `Scan`s that stand directly in it.
    pub fn scanned(&self) -> impl Iterator<Item = super::ReductionId> {
        self.body
            .iter()
            .filter_map(|stmt| if let Stmt::Scan { reduction, .. } = stmt { Some(*reduction) } else { None })
    }

    pub fn has_scan(&self) -> bool {
        self.scanned().next().is_some()
    }
}

impl Kernel {
    pub fn is_global(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array.0].space, super::Space::Global(_))
    }

    pub fn var(&mut self, name: impl Into<String>, ty: Scalar) -> VarId {
        self.vars.push(Variable { name: name.into(), ty });
        VarId(self.vars.len() - 1)
    }

    /// Appends a `Let` of a new variable to `block`.
    pub fn define(&mut self, name: impl Into<String>, value: Expr, block: &mut Vec<Stmt>) -> Expr {
        let var = self.var(name, self.type_of(&value));
        block.push(Stmt::Let(var, value));
        Expr::Var(var)
    }

    pub fn cast(&self, to: Scalar, value: Expr) -> Expr {
        match value {
            _ if self.type_of(&value) == to => value,
            Expr::Const(from, leaf) => Expr::Const(to, fold::cast(from, to, leaf)),
            _ => Expr::Cast(to, value.into()),
        }
    }
}

/// The least label above all of those in `body`.
pub fn next_label(body: &[Stmt]) -> Label {
    let mut next = 0;
    walk(body, &mut |stmt| next = stmt.label().map_or(next, |label| next.max(label.0 + 1)));
    Label(next)
}
