//! The core's expressions. Evaluation order and automatic dereferencing are Rust's.

use super::{At, CaptureId, Clauses, Hole, Label, Var};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expr {
    pub op: Op,
    /// The operands, as each operation describes them.
    pub args: Vec<Expr>,
    /// What a panic or a refusal is blamed on. Without one, that is the enclosing expression.
    pub at: Option<At>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Op {
    Bool(bool),
    /// Without a hole for its type, a number is a `usize`, or takes the type of what it [matches](Op::Matches).
    Int(i128, Option<Hole>),
    /// Decimal digits without a suffix, to be parsed in the number's own precision.
    Float(String, Option<Hole>),
    /// A constant, a static, a const parameter or a variant without fields, which the host evaluates.
    Const(Hole),
    #[default]
    Tuple,
    Array,
    /// `[value; len]`, whose type is in the hole.
    Repeat(Hole),
    /// A struct or a variant, from these fields and then perhaps a value that has the rest. A tuple's fields are
    /// named `0`, `1`, ..
    Construct {
        ty: Hole,
        variant: String,
        fields: Vec<String>,
    },
    /// `Some(value)`, or `None` if there is no operand.
    Option,
    /// From a start and an end, either of which may be `()`.
    Range {
        inclusive: bool,
    },
    /// Its body is the operand.
    Closure(Vec<Var>),

    Var(Var),
    Capture(CaptureId),
    Field(String),
    /// `base[index]`. The hole holds the routine that it calls, if any.
    Index(Option<Hole>),
    /// The hole says whether that goes through a `Deref` of the user's.
    Deref(Option<Hole>),
    Ref {
        mutable: bool,
    },

    /// Each hole holds a routine, or says that the operation is built in.
    Unary(UnaryOp, Option<Hole>),
    Binary(BinaryOp, Option<Hole>),
    /// `place op= value`.
    Compound(BinaryOp, Option<Hole>),
    /// `place = value`.
    Assign,
    Cast(Hole),
    /// A function, or a method whose receiver is the first operand. The hole `ty` holds the result's type, where a
    /// built-in function needs it.
    Call {
        name: String,
        is_method: bool,
        callee: Option<Hole>,
        ty: Option<Hole>,
    },
    /// Calls the closure that is the first operand.
    Apply,

    /// Binds a variable to the operand, or else declares it. If it is `kept`, generated code shows its name.
    Let {
        var: Var,
        mutable: bool,
        kept: bool,
    },
    /// Makes a variable another name for a place, which is not read.
    Alias(Var),
    /// Evaluates the operands in turn, and gives the last.
    Block(Option<Label>),
    /// Leaves an enclosing block with the operand.
    Break(Label),
    /// A condition, a value, and another unless both are `()`.
    If,
    /// Repeats its second operand while the first holds.
    While,
    /// Evaluates its second operand for each number below the first, which is a `usize`. If that is a tuple of them,
    /// this is a nest of loops, and the counter is a tuple too.
    For(Box<For>),
    /// The format string's arguments are all explicit and positional: `{0}`, `{1:?}`, `{0:.3}`.
    Panic(String),

    /// Compares a value with a literal or a constant from a pattern.
    Matches(BinaryOp),
    /// Whether an enum or an `Option` is this variant. A struct always is.
    Is(String),
    /// The place of that variant's fields.
    Payload(String),
    /// What a plain name in a pattern binds: the first operand's value, or a reference to it if one of the other
    /// operands, which enclose it, is a reference.
    Bind,

    /// `usize` arithmetic that wraps and cannot panic.
    Offset(BinaryOp),
    /// A count over a step, rounded up.
    Steps,
    /// How many items a range, an array or a tuple has. A loop that `stops_early` may be over more than a `usize` can count.
    Count {
        stops_early: bool,
    },
    /// The item that a `for` over the first operand has at a position, which is in bounds.
    Item,
    /// The place of an array's or a tuple's element at a position that is in bounds. An ndarray takes a tuple too.
    Element,
    /// A reference to a part of an array, from a start and a length that are in bounds.
    Subslice,

    /// Gives a variable the storage to hold a value, and says that a reduction into it starts from its first term.
    Seed {
        /// Whether the first iteration gives it the value as it is, as `reduce` does.
        is_first: bool,
    },
    /// Gives the kernel up if the operand holds, so that the host runs the user's own code instead.
    GiveUp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct For {
    pub counter: Var,
    pub clauses: Clauses,
    /// Whether this is the loop that a kernel is made from.
    pub is_root: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Neg,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    /// The spelling that Rust and C share.
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "==", "!=", "<", "<=", ">", ">="][self as usize]
    }

    /// The comparison that holds with the operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            other => other,
        }
    }

    /// The comparison of integers that holds where this one does not.
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            _ => Self::Lt,
        }
    }
}

impl Expr {
    /// Visits this expression and all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    pub fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// Whether it names a place, which is read only if its value is needed.
    pub fn is_place(&self) -> bool {
        use Op::*;
        matches!(self.op, Var(_) | Capture(_) | Field(_) | Index(_) | Deref(_) | Payload(_) | Element)
    }

    /// What a place is a part of.
    pub fn root(&self) -> &Expr {
        self.args.first().filter(|_| self.is_place()).map_or(self, Expr::root)
    }
}
