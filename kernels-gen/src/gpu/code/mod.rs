//! The code of one work-item: the form that the back end's passes rewrite and that is printed as OpenCL C.
//!
//! Expressions are those of [`low`], except that there are no `Param`s, that a `Load` may stand anywhere, and
//! that a `Select` evaluates only the side that it picks. Each variable is defined in one place.

pub mod build;
pub mod flow;
pub mod jam;
pub mod tidy;

use crate::ir::{CaptureId, Reducer};
use crate::low::{
    self, ArrayId, Clauses, Expr, FaultId, Label, ParamId, Place, ReductionId, VarId, Variable,
};
use crate::types::{Scalar, Type};

/// The tables that statements point into.
#[derive(Clone, Debug)]
pub struct Code {
    /// The variables, reductions and faults. Its body is empty, and its arrays are superseded by `arrays`.
    pub kernel: low::Kernel,
    pub arrays: Vec<Array>,
    /// The variables that the host sets.
    pub inputs: Vec<(VarId, Input)>,
    /// The variables that hold the work-item's position.
    pub queries: Vec<(VarId, Query, usize)>,
    /// What could not be done as the user asked.
    pub warnings: Vec<String>,
    pub labels: usize,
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
    /// A work-group's share of a global allocation, for what is too large for local memory.
    Spilled(usize),
    /// This many for each work-group, which the others of its team read in later stages.
    Relay(usize),
    /// Where each work-group leaves its reductions.
    Partials,
}

/// A scalar that the host works out for each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Param(ParamId),
    /// An index into `Ranges::head`.
    Head(usize),
    /// The count of a parallel level.
    Extent(usize),
    /// How many work-groups lie along an axis of the schedule.
    Groups(usize),
    /// How many iterations along an axis each work-group takes, under `Walk::Chunked`.
    Chunk(usize),
    /// How often the kernel has already been started for this launch.
    Stage,
    /// Zero, which the driver's compiler cannot know.
    Zero,
    /// The ends of the range of an array that the launch may read.
    ReadStart(ArrayId),
    ReadEnd(ArrayId, CaptureId),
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
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    For(For),
    Loop(Label, Vec<Stmt>),
    Block(Label, Vec<Stmt>),
    /// Leaves a loop or a block. To continue a loop is to leave the block that ends its body.
    Break(Label),
    /// A condition, a fault and its values. Gone after `guard_checks`.
    Check(Expr, FaultId, Vec<Expr>),
    /// Records a fault: the iteration's rank in serial order, the fault's number, and its values' leaves.
    Report(Vec<Expr>),
    /// Contributes to a reduction: a value, and for a key also the iteration's rank and then each payload.
    /// Gone after `combine_reductions`.
    Reduce(Vec<ReductionId>, Vec<Expr>),
    /// Code in which lanes go their own ways and do not depend on each other. All lanes run whatever is in
    /// no phase in step. Gone after `place_barriers`.
    Phase(Vec<Stmt>),
    Barrier {
        global: bool,
    },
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
    /// How many iterations the device's compiler is asked to lay out in a row.
    pub unroll: u64,
}

impl Code {
    pub fn var(&mut self, name: impl Into<String>, ty: Scalar) -> VarId {
        self.kernel.vars.push(Variable { name: name.into(), ty });
        VarId(self.kernel.vars.len() - 1)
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
        For { label, counter, start, end, step, body: Vec::new(), clauses, independent: false, unroll: 1 }
    }
}

macro_rules! parts {
    ($exprs:ident, $indices:ident, $blocks:ident, $($mutable:tt)?) => {
        impl Stmt {
            /// Visits the statement's own expressions, but not its blocks'.
            pub fn $exprs<'a>(&'a $($mutable)? self, visit: &mut dyn FnMut(&'a $($mutable)? Expr)) {
                match self {
                    Stmt::Let(_, value) | Stmt::Declare(_, value) | Stmt::Assign(_, value)
                    | Stmt::If(value, ..) => visit(value),
                    Stmt::Store(place, value) | Stmt::Atomic(_, place, value) => {
                        place.$indices(visit);
                        visit(value);
                    }
                    Stmt::For(For { start, end, step, .. }) => [start, end, step].into_iter().for_each(visit),
                    Stmt::Check(holds, _, values) => std::iter::once(holds).chain(values).for_each(visit),
                    Stmt::Report(values) | Stmt::Reduce(_, values) => values.into_iter().for_each(visit),
                    _ => {}
                }
            }

            pub fn $blocks(& $($mutable)? self) -> impl Iterator<Item = & $($mutable)? Vec<Stmt>> {
                let blocks = match self {
                    Stmt::If(_, then, otherwise) => [Some(then), Some(otherwise)],
                    Stmt::For(For { body, .. }) | Stmt::Loop(_, body) | Stmt::Block(_, body)
                    | Stmt::Phase(body) => [Some(body), None],
                    _ => [None, None],
                };
                blocks.into_iter().flatten()
            }
        }
    };
}

parts!(exprs, indices, blocks,);
parts!(exprs_mut, indices_mut, blocks_mut, mut);

impl Stmt {
    pub fn when(condition: Expr, then: Vec<Stmt>) -> Self {
        Stmt::If(condition, then, Vec::new())
    }

    pub fn alone(&self) -> &[Stmt] {
        std::slice::from_ref(self)
    }

    /// The variable that the statement brings into scope.
    pub fn defined(&self) -> Option<VarId> {
        match self {
            Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::For(For { counter: var, .. }) => Some(*var),
            _ => None,
        }
    }

    pub fn label(&self) -> Option<Label> {
        match self {
            Stmt::For(For { label, .. }) | Stmt::Loop(label, _) | Stmt::Block(label, _) => Some(*label),
            _ => None,
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Stmt::For(_) | Stmt::Loop(..))
    }
}

/// Visits the statements of `body` and all inside them, in source order.
pub fn walk<'a>(body: &'a [Stmt], visit: &mut dyn FnMut(&'a Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.blocks().for_each(|block| walk(block, visit));
    }
}

/// Like [`walk`], but innermost first, and `visit` may change each statement.
pub fn rewrite(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in body {
        stmt.blocks_mut().for_each(|block| rewrite(block, visit));
        visit(stmt);
    }
}

/// Like [`rewrite`], but `visit` puts any number of statements in the place of each.
pub fn expand(body: &mut Vec<Stmt>, visit: &mut dyn FnMut(Stmt, &mut Vec<Stmt>)) {
    for mut stmt in std::mem::take(body) {
        stmt.blocks_mut().for_each(|block| expand(block, visit));
        visit(stmt, body);
    }
}

pub fn any(body: &[Stmt], test: &dyn Fn(&Stmt) -> bool) -> bool {
    body.iter().any(|stmt| test(stmt) || stmt.blocks().any(|block| any(block, test)))
}

/// Visits every expression in `body`, and every part of one.
pub fn walk_exprs<'a>(body: &'a [Stmt], visit: &mut dyn FnMut(&'a Expr)) {
    walk(body, &mut |stmt| stmt.exprs(&mut |expr| expr.walk(visit)));
}

pub fn rewrite_exprs(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Expr)) {
    rewrite(body, &mut |stmt| stmt.exprs_mut(&mut |expr| expr.rewrite(visit)));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Atomic,
}

/// Every access to an array in `body`, in order.
pub fn accesses(body: &[Stmt]) -> Vec<(&Place, Access)> {
    let mut found = Vec::new();
    walk(body, &mut |stmt| found.extend(own_accesses(stmt)));
    found
}

/// The accesses of a statement, without its blocks'.
pub fn own_accesses(stmt: &Stmt) -> Vec<(&Place, Access)> {
    let mut found = Vec::new();
    stmt.exprs(&mut |expr| {
        expr.walk(&mut |part| {
            if let Expr::Load(place) = part {
                found.push((&**place, Access::Read));
            }
        });
    });
    match stmt {
        Stmt::Store(place, _) => found.push((place, Access::Write)),
        Stmt::Atomic(_, place, _) => found.push((place, Access::Atomic)),
        _ => {}
    }
    found
}

/// Lets `visit` change each place in `body`.
pub fn rewrite_places(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Place)) {
    rewrite(body, &mut |stmt| rewrite_own_places(stmt, visit));
}

/// The same for a statement, without its blocks.
pub fn rewrite_own_places(stmt: &mut Stmt, visit: &mut dyn FnMut(&mut Place)) {
    stmt.exprs_mut(&mut |expr| {
        expr.rewrite(&mut |part| {
            if let Expr::Load(place) = part {
                visit(place);
            }
        });
    });
    if let Stmt::Store(place, _) | Stmt::Atomic(_, place, _) = stmt {
        visit(place);
    }
}

/// The arrays that `body` changes.
pub fn changed_arrays(body: &[Stmt]) -> Vec<ArrayId> {
    let changes = accesses(body).into_iter().filter(|(_, access)| *access != Access::Read);
    let mut arrays: Vec<_> = changes.map(|(place, _)| place.array).collect();
    arrays.sort_unstable();
    arrays.dedup();
    arrays
}

/// Whether control can leave `body` other than at its end.
pub fn jumps_out(body: &[Stmt]) -> bool {
    let (mut inside, mut found) = (Vec::new(), false);
    walk(body, &mut |stmt| match stmt {
        Stmt::Break(label) => found |= !inside.contains(label),
        _ => inside.extend(stmt.label()),
    });
    found
}

/// How many expression nodes `body` has.
pub fn size(body: &[Stmt]) -> u64 {
    let mut size = 0;
    walk_exprs(body, &mut |_| size += 1);
    size
}

pub fn has_barrier(body: &[Stmt]) -> bool {
    any(body, &|stmt| matches!(stmt, Stmt::Barrier { .. }))
}

pub fn has_vector_loop(body: &[Stmt]) -> bool {
    any(body, &|stmt| matches!(stmt, Stmt::For(inner) if inner.clauses.vector))
}

pub fn breaks_to(body: &[Stmt], target: Label) -> bool {
    any(body, &|stmt| matches!(stmt, Stmt::Break(label) if *label == target))
}

pub fn has_checks(body: &[Stmt]) -> bool {
    any(body, &|stmt| matches!(stmt, Stmt::Check(..)))
}

/// Whether dividing by this needs a check: by zero, or the least integer by -1.
pub fn is_risky_divisor(code: &Code, divisor: &Expr) -> bool {
    code.type_of(divisor).is_integer() && matches!(build::constant(divisor), None | Some(0 | u64::MAX))
}
