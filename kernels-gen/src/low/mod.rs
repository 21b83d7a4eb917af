//! The typed, scalar form of a kernel: what the prover checks and the OpenCL back end prints.
//!
//! Routines and closures are inlined, aggregates are split into scalars, references are gone, constants are
//! folded and short constant loops unrolled. Expressions are pure and cannot fault: every way to panic is a
//! [`Stmt::Check`] that stands before the operation that it protects.

mod build;
pub mod fold;
mod math;
mod parts;
mod print;
pub mod run;
pub mod tidy;
mod validate;
mod walk;
mod window;

pub use build::next_label;
pub use math::Math;
pub use parts::{FIRST_PART, Parts, parted, sites};
pub use validate::validate;
pub use walk::{any, expand, rewrite_exprs, walk, walk_mut};
pub use window::windowed;

use crate::ir::{BinaryOp, CaptureId, Reducer, UnaryOp};
use crate::types::{Scalar, Type};

macro_rules! index {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub usize);
    )*};
}

index! {
    /// An index into [`Kernel::vars`].
    VarId;
    /// An index into [`Kernel::params`].
    ParamId;
    /// An index into [`Kernel::arrays`].
    ArrayId;
    /// An index into [`Kernel::faults`].
    FaultId;
    /// An index into [`Kernel::reductions`].
    ReductionId;
    /// An index into [`Kernel::functions`].
    FunctionId;
    /// Names a loop or a block. Unique in a kernel.
    Label;
}

/// The captures of constants that the macro cannot see count from this.
pub const FIRST_UNSEEN: u32 = 1 << 16;

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    pub params: Vec<Param>,
    pub arrays: Vec<Array>,
    pub vars: Vec<Variable>,
    pub reductions: Vec<Reduction>,
    pub faults: Vec<Fault>,
    /// Each comes after those that it calls.
    pub functions: Vec<Function>,
    /// For a back end, some `Let`s that depend only on parameters, and then the outermost loop.
    pub body: Vec<Stmt>,
    /// How many loops form the parallel index space: see [`Kernel::levels`].
    pub depth: usize,
    pub fast_math: bool,
}

/// A routine that is called rather than inlined. It neither faults nor touches a global array.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its name, tables and body. The parameters are its arguments, the body is any statements, and calls in it
    /// name the functions of the kernel itself.
    pub code: Kernel,
    /// Evaluated after the body.
    pub results: Vec<Expr>,
    /// Whether only its signature is known, as in text that is shown before rustc has been asked. Its body is then
    /// empty, and its results only tell their types.
    pub is_external: bool,
}

/// A scalar that is the same for a whole launch. The runtime gives their leaves as a `&[u64]`.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Scalar,
    pub capture: CaptureId,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The n-th leaf of a value.
    Leaf(usize),
    /// A slice's length (axis 0), or an ndarray's along an axis. A `U64`.
    Len(usize),
    /// An ndarray's stride along an axis, in elements. An `I64`.
    Stride(usize),
    /// How far an ndarray's first element is from its lowest address, in elements. An `I64`.
    Origin,
    /// How many elements an array's memory has, from the lowest address. A `U64`.
    Span,
    /// A variable of the scalar code that the host runs before the loop.
    Host(VarId),
    /// The start of a variable that has no value until the first iteration gives it one.
    Seed,
    /// An argument of a [`Function`].
    Argument,
    /// One that [`windowed`] or [`parted`] adds, which comes from no capture.
    Window,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub element: Type,
    pub space: Space,
}

#[derive(Clone, Debug)]
pub enum Space {
    /// A capture. Element 0 is its lowest address.
    Global(CaptureId),
    /// A table of scalars that is indexed by something that is not constant.
    Constant(Vec<u64>),
    /// This many scalars, which exist from a [`Stmt::DeclareArray`] to the end of its block.
    Private(usize),
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// From the user's names; neither unique nor safe in C.
    pub name: String,
    pub ty: Scalar,
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub name: String,
    pub ty: Scalar,
    pub kind: ReductionKind,
    /// A global array whose first element takes the result, if the host is not to be given it.
    pub resident: Option<ArrayId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReductionKind {
    Fold(Reducer),
    /// The key of a [`Stmt::Best`], with its order. Among equal keys the first in serial order wins for `Lt`
    /// and `Gt`, and the last for `Le` and `Ge`.
    Key(BinaryOp),
    /// Set together with this key.
    Payload(ReductionId),
}

/// A way to panic.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Rust's own message, as a format string over the check's values: `{0}`, `{1:?}`, `{0:.3}`.
    pub format: String,
    /// The types of those values. With none, the payload of the panic is a `&str`.
    pub values: Vec<Scalar>,
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
}

impl Fault {
    /// The text of a check that a transformation relies on. A kernel is launched only where all such are proved.
    pub const ASSUMPTION: &str = "a transformation's assumption does not hold";
    /// The text of the fault by which a kernel asks for the user's own code to be run instead.
    pub const GIVES_UP: &str = "the kernel leaves this case to the host";

    /// The texts of checks that never fail, by which the linker tells the planner something. One has a seed, and what
    /// the first iteration sets its variable to. The other says whether ndarray visits elements in the next loop's order.
    pub const FIRST_ITEM: &str = "a note of the first item";
    pub const SAME_ORDER: &str = "a note of the order of elements";

    pub fn is_assumption(&self) -> bool {
        self.format == Self::ASSUMPTION
    }

    pub fn is_overflow(&self) -> bool {
        self.format.starts_with("attempt to") && self.format.ends_with("with overflow")
    }
}

/// The operands of an operator have one type, except that a shift's amount may be any integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A leaf.
    Const(Scalar, u64),
    Var(VarId),
    Param(ParamId),
    /// Only ever the whole value of a `Let`, so that a load has a place in the order of statements.
    Load(Box<Place>),
    Unary(UnaryOp, Box<Expr>),
    /// Integers wrap, and a shift's amount is masked. A `Check` has ruled out a zero divisor and
    /// `MIN / -1`. `BitAnd` and `BitOr` also join `bool`s.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// Rust's `as`.
    Cast(Scalar, Box<Expr>),
    /// Condition, then, otherwise. Both sides are safe to evaluate.
    Select(Box<[Expr; 3]>),
    Call(Intrinsic, Vec<Expr>),
}

/// Each means what Rust's method of that name means, and gives its first operand's type unless noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// Of integers or floats.
    Min,
    Max,
    /// Whether `Add`, `Sub` or `Mul` of two integers overflows: a `Bool`.
    Overflows(BinaryOp),
    /// These three give a `U32`.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    /// `to_bits` and `from_bits`, to this type.
    Reinterpret(Scalar),
    Math(Math),
    /// The iteration's place, a `U64`, when all are in the order of a key. The first operand says whether equal keys
    /// keep their order, and the others are the key's unsigned parts. No back end sees one.
    Rank,
}

/// One scalar in an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub array: ArrayId,
    /// A `U64`, in elements.
    pub index: Expr,
    /// From the element down to the scalar.
    pub path: Vec<Step>,
    pub ty: Scalar,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A record's field, by its position in declaration order.
    Field(usize),
    /// A `U64` index into a fixed array.
    Element(Expr),
}

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Defines a variable that never changes, for the rest of the block.
    Let(VarId, Expr),
    /// Defines a variable that `Assign` may change, for the rest of the block.
    Declare(VarId, Expr),
    Assign(VarId, Expr),
    DeclareArray(ArrayId),
    Store(Place, Expr),
    /// Combines a value into a place that other iterations may also hit.
    Atomic(Reducer, Place, Expr),
    Reduce(ReductionId, Expr),
    /// `if value <order> key { key = value; each payload = its value }`.
    Best {
        key: ReductionId,
        value: Expr,
        payload: Vec<(ReductionId, Expr)>,
    },
    /// Defines `before` as the starting value of a `Fold` combined with the terms of all earlier iterations, and
    /// contributes `term` to it. It stands directly in the body of a kernel of depth 1. What comes before the last
    /// `Scan` changes no global array and reduces nothing, so it may be run twice, and no term depends on a `before`.
    /// The CPU's rewrites also put one in an inner loop, where it starts from the identity and contributes nothing.
    Scan {
        before: VarId,
        reduction: ReductionId,
        term: Expr,
    },
    /// Defines the `results`, as `Let`s would.
    Call {
        function: FunctionId,
        args: Vec<Expr>,
        results: Vec<VarId>,
    },
    /// Panics unless `holds`.
    Check {
        holds: Expr,
        fault: FaultId,
        values: Vec<Expr>,
    },
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    For(For),
    Loop(Label, Vec<Stmt>),
    Block(Label, Vec<Stmt>),
    /// Leaves any enclosing loop or block.
    Break(Label),
    /// Goes on with the next iteration of any enclosing loop.
    Continue(Label),
}

/// `for counter in 0..count`. The user's loop variable is a `Let` computed from the counter.
#[derive(Clone, Debug)]
pub struct For {
    pub label: Label,
    /// A `U64`.
    pub counter: VarId,
    /// A `U64` that uses no variable that the body assigns.
    pub count: Expr,
    pub body: Vec<Stmt>,
    pub clauses: Clauses,
    /// Whether this is one of the kernel's parallel levels. Those are never unrolled.
    pub parallel: bool,
}

/// [`ir::Clauses`](crate::ir::Clauses) with their sizes known.
#[derive(Clone, Debug, Default)]
pub struct Clauses {
    pub seq: bool,
    pub gang: bool,
    pub vector: bool,
    pub independent: bool,
    pub collapse: Option<usize>,
    pub vector_length: Option<usize>,
    pub tile: Vec<usize>,
    pub cache: Vec<ArrayId>,
}

impl Kernel {
    /// The `depth` parallel loops, outermost first. Each is the last statement of the one before, and what
    /// stands before it there stores to no global array and reduces nothing. An inner count may depend on
    /// outer counters.
    pub fn levels(&self) -> Vec<&For> {
        fn last(body: &[Stmt]) -> Option<&For> {
            match body.last() {
                Some(Stmt::For(inner)) if inner.parallel => Some(inner),
                _ => None,
            }
        }
        std::iter::successors(last(&self.body), |level| last(&level.body)).collect()
    }

    pub fn type_of(&self, expr: &Expr) -> Scalar {
        expr.type_by(&|var| self.vars[var.0].ty, &|param| self.params[param.0].ty)
    }
}

impl Expr {
    /// The expression's type, given those of variables and parameters.
    pub fn type_by(&self, var: &dyn Fn(VarId) -> Scalar, param: &dyn Fn(ParamId) -> Scalar) -> Scalar {
        match self {
            Expr::Const(ty, _) | Expr::Cast(ty, _) | Expr::Call(Intrinsic::Reinterpret(ty), _) => *ty,
            Expr::Var(id) => var(*id),
            Expr::Param(id) => param(*id),
            Expr::Load(place) => place.ty,
            Expr::Binary(op, ..) if op.is_comparison() => Scalar::Bool,
            Expr::Unary(_, operand) | Expr::Binary(_, operand, _) => operand.type_by(var, param),
            Expr::Select(parts) => parts[1].type_by(var, param),
            Expr::Call(Intrinsic::Overflows(_), _) => Scalar::Bool,
            Expr::Call(Intrinsic::Rank, _) => Scalar::U64,
            Expr::Call(Intrinsic::CountOnes | Intrinsic::LeadingZeros | Intrinsic::TrailingZeros, _) => {
                Scalar::U32
            }
            Expr::Call(_, args) => args[0].type_by(var, param),
        }
    }
}
