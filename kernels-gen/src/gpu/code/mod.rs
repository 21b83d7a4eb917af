//! The code of one work-item: the form that the back end's passes rewrite and that is printed as OpenCL C.
//!
//! Expressions are those of [`low`], except that there are no `Param`s, that a `Load` may stand anywhere, and
//! that a `Select` evaluates only the side that it picks. Each variable is defined in one place.

pub mod build;
pub mod flow;
pub mod jam;
pub mod rows;
pub mod tidy;
mod walk;

pub use walk::*;

use crate::ir::{BinaryOp, CaptureId, Reducer};
use crate::low::{
    self, ArrayId, Clauses, Expr, FaultId, FunctionId, Intrinsic, Label, ParamId, Place, ReductionId, VarId,
};
use crate::types::{Scalar, Type};

/// The tables that statements point into. The kernels of one program share them.
#[derive(Clone, Debug)]
pub struct Code {
    /// The variables, reductions and faults. Its body is empty, and its arrays and functions are superseded.
    pub kernel: low::Kernel,
    pub arrays: Vec<Array>,
    pub functions: Vec<Function>,
    /// The variables that the host sets.
    pub inputs: Vec<(VarId, Input)>,
    /// The variables that hold the work-item's position.
    pub queries: Vec<(VarId, Query, usize)>,
    pub alignment: Alignment,
    /// What could not be done as the user asked.
    pub warnings: Vec<String>,
    pub labels: usize,
}

/// What every launch that runs the code shares, as far as wide and reordered accesses depend on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Alignment {
    /// Inputs that are not zero, each with the greatest of 1, 2 and 4 that divides it.
    pub inputs: Vec<(Input, u64)>,
    /// The global arrays that start at a multiple of [`WIDEST`] bytes.
    pub arrays: Vec<ArrayId>,
}

/// The widest access of a GPU, in bytes.
pub const WIDEST: usize = 16;

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub params: Vec<VarId>,
    pub results: Vec<Scalar>,
    /// It ends in a `Return`, or is empty if the function is only declared.
    pub body: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub element: Type,
    pub home: Home,
}

/// Where an array lives. Lengths are in elements.
#[derive(Clone, Debug, PartialEq)]
pub enum Home {
    Global(CaptureId),
    Constant(Vec<u64>),
    Private(usize),
    Local(usize),
    /// A work-group's share of a global allocation, for what is too large for private or local memory.
    Spilled(usize),
    /// Global memory that lasts for the launch. The host works its length out from inputs.
    Scratch(Expr, Scratch),
}

/// What a scratch array is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scratch {
    /// One kernel writes it, and later ones read it.
    Relay,
    /// Work-groups of one kernel pass `u64`s through it, so its accesses go round the caches.
    Mailbox,
    /// `u32`s for `Stmt::Ticket`. They are zero at first and last from launch to launch, so the code resets them.
    Counters,
    /// The host reads the reductions' leaves from it.
    Results,
}

/// A scalar that the host works out for each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Param(ParamId),
    /// An index into `Ranges::head`.
    Head(usize),
    /// The count of a parallel level, or the greatest if it varies.
    Extent(usize),
    /// The first iteration of a parallel level, where a launch is run in pieces.
    First(usize),
    /// The value that a reduction starts from.
    Start(ReductionId),
    /// How many work-groups lie along an axis of the kernel's schedule.
    Groups(usize),
    /// How many work-groups the program's n-th kernel has.
    AllGroups(usize),
    /// How many iterations along an axis each work-group takes, under `Walk::Chunked`.
    Chunk(usize),
    /// Zero and one by turns, from each launch of the program to the next.
    Parity,
    /// Whether the work-groups start from the end, as they do in every other large launch on a device.
    Backwards,
    /// Zero, which the driver's compiler cannot know.
    Zero,
    /// The start and the length of the range of an array that the launch may read.
    ReadStart(ArrayId),
    ReadLen(ArrayId),
    WrittenEnd(ArrayId),
}

/// A work-item function of OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    Groups,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Let(VarId, Expr),
    Declare(VarId, Expr),
    Assign(VarId, Expr),
    DeclareArray(ArrayId),
    Store(Place, Expr),
    Atomic(Reducer, Place, Expr),
    /// Defines a variable for each result.
    Call(FunctionId, Vec<Expr>, Vec<VarId>),
    Return(Vec<Expr>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    For(For),
    Loop(Label, Vec<Stmt>),
    Block(Label, Vec<Stmt>),
    /// Leaves a loop or a block. To continue a loop is to leave the block that ends its body.
    Break(Label),
    /// Gone after `guard_checks`.
    Check(Check),
    /// Records a fault: the iteration's rank in serial order, the fault's number, and its values' leaves.
    Report(Vec<Expr>),
    /// Contributes to a reduction: a value, and for a key also the iteration's rank and then each payload.
    /// Gone after `combine_reductions`.
    Reduce(Vec<ReductionId>, Vec<Expr>),
    /// As [`low::Stmt::Scan`]. Gone after `scan_blocks`.
    Scan(VarId, ReductionId, Expr),
    /// Code in which lanes go their own ways and do not depend on each other. All lanes run whatever is in
    /// no phase in step. Gone after `place_barriers`.
    Phase(Vec<Stmt>),
    Barrier {
        global: bool,
    },
    /// Defines a variable as the value in the lane whose index differs by these bits. A whole warp takes part.
    Shuffle(VarId, Expr, u64),
    /// Adds one to a counter, and defines a variable as its old value. Whoever takes a later ticket sees what the
    /// work-item has stored in mailboxes before.
    Ticket(VarId, Place),
    /// One access to the consecutive elements from a place, which is aligned to their whole size.
    LoadRun(Vec<VarId>, Place),
    StoreRun(Place, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub struct Check {
    pub holds: Expr,
    pub fault: FaultId,
    pub values: Vec<Expr>,
    /// In a loop that lanes share, the step. The fault of the least one is the iteration's.
    pub step: Option<Expr>,
}

/// `for (counter = start; counter < end; counter += step)`
#[derive(Clone, Debug)]
pub struct For {
    pub label: Label,
    pub counter: VarId,
    pub start: Expr,
    pub end: Expr,
    pub step: Expr,
    pub body: Vec<Stmt>,
    /// `vector` is set only where the iterations are known to be independent in their arrays.
    pub clauses: Clauses,
    /// Whether the iterations are known to be independent in their arrays, though no clause says so.
    pub independent: bool,
    /// Which of the kernel's parallel levels this is, if it is one that the nest's box does not hold.
    pub level: Option<usize>,
    pub trips: Trips,
    /// How many iterations the device's compiler is asked to lay out in a row.
    pub unroll: u64,
    /// Whether it is told that they are independent, and to vectorise them.
    pub vectorised: bool,
}

/// How often a loop repeats. The numbers are rounded to powers of two, unless the count is a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trips {
    pub likely: u64,
    /// None if only the data tell.
    pub most: Option<u64>,
    pub least: u64,
}

impl Trips {
    pub fn exactly(count: u64) -> Self {
        Self { likely: count, most: Some(count), least: count }
    }
}

impl Code {
    pub fn var(&mut self, name: impl Into<String>, ty: Scalar) -> VarId {
        self.kernel.var(name, ty)
    }

    pub fn name(&self, var: VarId) -> &str {
        &self.kernel.vars[var.0].name
    }

    pub fn ty(&self, var: VarId) -> Scalar {
        self.kernel.vars[var.0].ty
    }

    pub fn type_of(&self, expr: &Expr) -> Scalar {
        self.kernel.type_of(expr)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn array(&mut self, name: impl Into<String>, element: Type, home: Home) -> ArrayId {
        self.arrays.push(Array { name: name.into(), element, home });
        ArrayId(self.arrays.len() - 1)
    }

    pub fn home(&self, array: ArrayId) -> &Home {
        &self.arrays[array.0].home
    }

    pub fn input(&mut self, input: Input, name: impl Into<String>, ty: Scalar) -> Expr {
        let known = self.inputs.iter().find(|&&(var, other)| other == input && self.ty(var) == ty);
        Expr::Var(known.map(|(var, _)| *var).unwrap_or_else(|| {
            let var = self.var(name, ty);
            self.inputs.push((var, input));
            var
        }))
    }

    /// The answer to a query, which is worked out where it is used.
    pub fn query(&mut self, query: Query, dimension: usize, ty: Scalar) -> Expr {
        let known = self
            .queries
            .iter()
            .find(|&&(var, other, along)| (self.ty(var), other, along) == (ty, query, dimension));
        Expr::Var(known.map(|(var, ..)| *var).unwrap_or_else(|| {
            let var = self.var("", ty);
            self.queries.push((var, query, dimension));
            var
        }))
    }

    pub fn is_query(&self, var: VarId) -> bool {
        self.queries.iter().any(|(asked, ..)| *asked == var)
    }

    /// Appends a `Let` of a new variable.
    pub fn define(&mut self, name: impl Into<String>, value: Expr, out: &mut Vec<Stmt>) -> Expr {
        let var = self.var(name, self.type_of(&value));
        out.push(Stmt::Let(var, value));
        Expr::Var(var)
    }

    /// A plain loop with an empty body.
    pub fn range(&mut self, counter: VarId, start: Expr, end: Expr, step: Expr) -> For {
        let (label, clauses) = (self.label(), Clauses::default());
        let trips = end.leaf().map(Trips::exactly).unwrap_or_default();
        For {
            label,
            counter,
            start,
            end,
            step,
            body: Vec::new(),
            clauses,
            independent: false,
            level: None,
            trips,
            unroll: 1,
            vectorised: false,
        }
    }

    /// A loop from zero to `count`, over what `body` makes of its counter.
    pub fn repeat(
        &mut self,
        name: &str,
        count: Expr,
        body: impl FnOnce(&mut Self, Expr) -> Vec<Stmt>,
    ) -> For {
        let counter = self.var(name, self.type_of(&count));
        let (body, [start, step]) =
            (body(self, Expr::Var(counter)), [0, 1].map(|value| self.number(value, &count)));
        For { body, ..self.range(counter, start, count, step) }
    }

    /// Declares a call's results in `out`, and gives statements that assign them, which can stand under a condition.
    pub fn declare_results(&mut self, mut call: Stmt, out: &mut Vec<Stmt>) -> Vec<Stmt> {
        let mut assigns = Vec::new();
        for result in call.defined_mut() {
            let outer = std::mem::replace(result, self.var("", self.ty(*result)));
            out.push(Stmt::Declare(outer, Expr::Const(self.ty(outer), 0)));
            assigns.push(Stmt::Assign(outer, Expr::Var(*result)));
        }
        [vec![call], assigns].concat()
    }

    pub fn is_global(&self, array: ArrayId) -> bool {
        matches!(self.home(array), Home::Global(_))
    }

    /// Whether an array is in the device's main memory.
    pub fn is_in_memory(&self, array: ArrayId) -> bool {
        matches!(self.home(array), Home::Global(_) | Home::Scratch(_, Scratch::Relay))
    }

    pub fn scratch(&mut self, name: impl Into<String>, ty: Scalar, len: Expr, purpose: Scratch) -> ArrayId {
        self.array(name, Type::Scalar(ty), Home::Scratch(len, purpose))
    }

    pub fn is_input(&self, var: VarId) -> bool {
        self.inputs.iter().any(|(known, _)| *known == var)
    }

    /// Whether an operation is an integer division that needs a check: by zero, or of the least integer by -1.
    pub fn may_trap(&self, expr: &Expr) -> bool {
        let Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) = expr else { return false };
        let is_raised = matches!(&**divisor, Expr::Call(Intrinsic::Max, args) if args[1].leaf() == Some(1));
        self.type_of(divisor).is_integer()
            && matches!(divisor.leaf(), None | Some(0 | u64::MAX))
            && !(is_raised && self.is_of_inputs(expr))
    }

    fn is_of_inputs(&self, expr: &Expr) -> bool {
        !expr.any(|part| {
            matches!(part, Expr::Load(_)) || matches!(part, Expr::Var(var) if !self.is_input(*var))
        })
    }

    /// Lets an unsigned quotient of inputs, such as a count of chunks, be worked out anywhere.
    pub fn raise_divisor(&self, expr: &mut Expr) {
        if self.may_trap(expr)
            && !self.type_of(expr).is_signed()
            && self.is_of_inputs(expr)
            && let Expr::Binary(_, _, divisor) = expr
        {
            **divisor = build::max((**divisor).clone(), self.number(1, divisor));
        }
    }

    /// Whether an expression can be evaluated whatever its variables hold.
    pub fn is_harmless(&self, expr: &Expr) -> bool {
        !expr.any(|part| matches!(part, Expr::Load(_)) || self.may_trap(part))
    }

    /// Makes an expression harmless where `sound` does not hold: it then loads nothing and divides by one.
    pub fn defuse(&self, expr: &mut Expr, sound: &Expr) {
        expr.rewrite(&mut |part| {
            let traps = self.may_trap(part);
            match part {
                Expr::Load(place) => {
                    let nothing = Expr::Const(place.ty, 0);
                    *part = sound.clone().select(part.clone(), nothing);
                }
                Expr::Binary(_, _, divisor) if traps => {
                    **divisor = sound.clone().select((**divisor).clone(), self.number(1, divisor));
                }
                _ => {}
            }
        });
    }
}
