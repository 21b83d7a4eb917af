//! Short ways to write core expressions, for the front end's desugaring. Arithmetic here is on offsets.

use super::{BinaryOp, Expr, Label, Op, UnaryOp, Var};

impl Op {
    pub fn of<const N: usize>(self, args: [Expr; N]) -> Expr {
        self.with(args)
    }

    pub fn with(self, args: impl IntoIterator<Item = Expr>) -> Expr {
        Expr { op: self, args: args.into_iter().collect(), at: None }
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Expr {
        Op::Var(var).of([])
    }
}

impl From<usize> for Expr {
    fn from(value: usize) -> Expr {
        Op::Int(value as i128, None).of([])
    }
}

impl From<bool> for Expr {
    fn from(value: bool) -> Expr {
        Op::Bool(value).of([])
    }
}

impl Expr {
    pub fn unit() -> Expr {
        Expr::default()
    }

    pub fn block(items: impl IntoIterator<Item = Expr>) -> Expr {
        Op::Block(None).with(items)
    }

    pub fn pair(first: impl Into<Expr>, second: impl Into<Expr>) -> Expr {
        Op::Tuple.of([first.into(), second.into()])
    }

    pub fn none() -> Expr {
        Op::Option.of([])
    }

    pub fn leave(label: Label, value: Expr) -> Expr {
        Op::Break(label).of([value])
    }

    /// `if self { action; }`
    pub fn then(self, action: Expr) -> Expr {
        Op::If.of([self, action])
    }

    pub fn choose(self, then: Expr, otherwise: Expr) -> Expr {
        Op::If.of([self, then, otherwise])
    }

    /// `self && other`
    pub fn and(self, other: Expr) -> Expr {
        match (&self.op, &other.op) {
            (Op::Bool(true), _) => other,
            (_, Op::Bool(true)) => self,
            _ => self.choose(other, false.into()),
        }
    }

    /// `self || other`
    pub fn or(self, other: Expr) -> Expr {
        self.choose(true.into(), other)
    }

    /// `assert!(self, format, values..)`
    pub fn assert<const N: usize>(self, format: &str, values: [Expr; N]) -> Expr {
        (!self).then(Op::Panic(format.into()).of(values))
    }

    pub fn compare(self, op: BinaryOp, right: impl Into<Expr>) -> Expr {
        Op::Binary(op, None).of([self, right.into()])
    }

    pub fn assign(self, value: impl Into<Expr>) -> Expr {
        Op::Assign.of([self, value.into()])
    }

    pub fn field(self, name: impl ToString) -> Expr {
        Op::Field(name.to_string()).of([self])
    }

    pub fn borrowed(self, mutable: bool) -> Expr {
        Op::Ref { mutable }.of([self])
    }

    pub fn dereferenced(self) -> Expr {
        Op::Deref(None).of([self])
    }

    /// A built-in method.
    pub fn method<const N: usize>(self, name: &str, args: [Expr; N]) -> Expr {
        let call = Op::Call { name: name.into(), is_method: true, callee: None, ty: None };
        call.with([self].into_iter().chain(args))
    }

    pub fn apply<const N: usize>(self, args: [Expr; N]) -> Expr {
        Op::Apply.with([self].into_iter().chain(args))
    }
}

impl std::ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Op::Unary(UnaryOp::Not, None).of([self])
    }
}

macro_rules! offsets {
    ($($method:ident $op:ident),*) => {$(
        impl<R: Into<Expr>> std::ops::$op<R> for Expr {
            type Output = Expr;
            fn $method(self, right: R) -> Expr {
                Op::Offset(BinaryOp::$op).of([self, right.into()])
            }
        }

        impl<R: Into<Expr>> std::ops::$op<R> for Var {
            type Output = Expr;
            fn $method(self, right: R) -> Expr {
                Expr::from(self).$method(right)
            }
        }
    )*};
}

offsets!(add Add, sub Sub, mul Mul, div Div, rem Rem);
