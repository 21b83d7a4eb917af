//! The parts of each statement, and the questions that passes ask of a body.

use super::{Check, For, Stmt};
pub use crate::analysis::effects::Access;
use crate::low::{ArrayId, Expr, Label, Place, VarId};
use std::collections::HashSet;

macro_rules! parts {
    ($exprs:ident, $indices:ident, $blocks:ident, $defined:ident, $one:ident, $($mutable:tt)?) => {
        impl Stmt {
            /// Visits the statement's own expressions, but not its blocks'.
            pub fn $exprs<'a>(&'a $($mutable)? self, visit: &mut dyn FnMut(&'a $($mutable)? Expr)) {
                match self {
                    Stmt::Let(_, value) | Stmt::Declare(_, value) | Stmt::Assign(_, value)
                    | Stmt::If(value, ..) | Stmt::Scan(_, _, value) | Stmt::Shuffle(_, value, _) => visit(value),
                    Stmt::Store(place, value) | Stmt::Atomic(_, place, value) => {
                        place.$indices(visit);
                        visit(value);
                    }
                    Stmt::For(For { start, end, step, .. }) => [start, end, step].into_iter().for_each(visit),
                    Stmt::Check(Check { holds, values, step, .. }) => {
                        std::iter::once(holds).chain(values).chain(step).for_each(visit);
                    }
                    Stmt::Report(values) | Stmt::Reduce(_, values) | Stmt::Call(_, values, _) | Stmt::Return(values) => {
                        values.into_iter().for_each(visit);
                    }
                    Stmt::Ticket(_, place) | Stmt::LoadRun(_, place) => place.$indices(visit),
                    Stmt::StoreRun(place, values) => {
                        place.$indices(visit);
                        values.into_iter().for_each(visit);
                    }
                    _ => {}
                }
            }

            /// The variables that the statement brings into scope.
            pub fn $defined(& $($mutable)? self) -> & $($mutable)? [VarId] {
                match self {
                    Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::For(For { counter: var, .. }) | Stmt::Scan(var, ..)
                    | Stmt::Shuffle(var, ..) | Stmt::Ticket(var, _) => std::slice::$one(var),
                    Stmt::Call(_, _, vars) | Stmt::LoadRun(vars, _) => vars,
                    _ => & $($mutable)? [],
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

parts!(exprs, indices, blocks, defined, from_ref,);
parts!(exprs_mut, indices_mut, blocks_mut, defined_mut, from_mut, mut);

impl Stmt {
    pub fn when(condition: Expr, then: Vec<Stmt>) -> Self {
        Stmt::If(condition, then, Vec::new())
    }

    pub fn alone(&self) -> &[Stmt] {
        std::slice::from_ref(self)
    }

    pub fn as_for(&self) -> Option<&For> {
        if let Stmt::For(inner) = self { Some(inner) } else { None }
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
                found.push((&**place, Access::Load));
            }
        });
    });
    match stmt {
        Stmt::LoadRun(_, place) => found.push((place, Access::Load)),
        Stmt::Store(place, _) | Stmt::StoreRun(place, _) => found.push((place, Access::Store)),
        Stmt::Atomic(_, place, _) | Stmt::Ticket(_, place) => found.push((place, Access::Atomic)),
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
    if let Stmt::Store(place, _)
    | Stmt::Atomic(_, place, _)
    | Stmt::Ticket(_, place)
    | Stmt::LoadRun(_, place)
    | Stmt::StoreRun(place, _) = stmt
    {
        visit(place);
    }
}

/// The arrays that `body` changes.
pub fn changed_arrays(body: &[Stmt]) -> Vec<ArrayId> {
    let changes = accesses(body).into_iter().filter(|(_, access)| *access != Access::Load);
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

/// Whether `body` holds a statement that lanes must reach together.
pub fn has_barrier(body: &[Stmt]) -> bool {
    any(body, &|stmt| matches!(stmt, Stmt::Barrier { .. } | Stmt::Shuffle(..)))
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

/// The variables that `body` reads.
pub fn read_vars(body: &[Stmt]) -> HashSet<VarId> {
    let mut vars = HashSet::new();
    walk(body, &mut |stmt| stmt.exprs(&mut |expr| expr.each_var(&mut |var| _ = vars.insert(var))));
    vars
}

/// The variables from outside `body` that it assigns, in the order of their first assignments.
pub fn assigned_vars(body: &[Stmt]) -> Vec<VarId> {
    let (mut known, mut assigned) = (HashSet::new(), Vec::new());
    walk(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) => assigned.extend(known.insert(*var).then_some(*var)),
        _ => known.extend(stmt.defined()),
    });
    assigned
}

/// Whether `body` changes an array that it does not declare, or contributes to a reduction.
pub fn has_effects(body: &[Stmt]) -> bool {
    let is_own = |array: &ArrayId| any(body, &|stmt| matches!(stmt, Stmt::DeclareArray(own) if own == array));
    has_reductions(body) || !changed_arrays(body).iter().all(is_own)
}

pub fn has_reductions(body: &[Stmt]) -> bool {
    any(body, &|stmt| matches!(stmt, Stmt::Reduce(..) | Stmt::Scan(..)))
}

pub fn touches(body: &[Stmt], array: ArrayId) -> bool {
    any(body, &|stmt| own_accesses(stmt).iter().any(|(place, _)| place.array == array))
}

/// The `for` loops of `body`, at any depth, outer ones first.
pub fn loops(body: &[Stmt]) -> Vec<&For> {
    let mut loops = Vec::new();
    walk(body, &mut |stmt| loops.extend(stmt.as_for()));
    loops
}
