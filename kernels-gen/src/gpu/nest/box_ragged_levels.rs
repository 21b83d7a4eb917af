//! Puts a parallel loop whose bounds depend on the outer counters, as a triangle's do, into the box.
//!
//! The level then spans all that any row does, and [`Nest::inside`] says which of its points are iterations.

use super::{Level, Nest};
use crate::gpu::code::build::{add, and, less, sub};
use crate::gpu::code::flow::{Definitions, bounds};
use crate::gpu::code::{self, Code, For, Input, Stmt, has_checks, tidy};
use crate::ir::BinaryOp;
use crate::low::{Expr, VarId};

/// None if there is no such level, or if a check remains.
pub fn box_ragged_levels(nest: &Nest) -> Option<Nest> {
    let mut boxed = nest.clone();
    while !has_checks(&boxed.body) && box_level(&mut boxed).is_some() {}
    (boxed.levels.len() > nest.levels.len()).then_some(boxed)
}

fn box_level(nest: &mut Nest) -> Option<()> {
    let (Stmt::For(inner), between) = nest.body.split_last()? else { return None };
    let (code, definitions, mut inner) = (&mut nest.code, Definitions::new(between), inner.clone());
    let is_plain = between.iter().all(|stmt| matches!(stmt, Stmt::Let(..)))
        && !inner.clauses.vector
        && !inner.clauses.seq;
    let (depth, likely) =
        (inner.level.filter(|_| is_plain && !code::jumps_out(&inner.body))?, inner.trips.most?);
    let count = definitions.close(&inner.end).filter(|count| code.is_harmless(count))?;
    let (name, ty) = (code.name(inner.counter).to_owned(), code.ty(inner.counter));
    let counters: Vec<_> = nest.levels.iter().map(|level| level.counter).collect();
    let mut turn = Expr::Var(inner.counter);
    let mut side = code.input(Input::Extent(depth), format!("{name}_count"), ty);
    // In `for j in i..n`, what rows share is `j` and not the turn.
    if let Some([_, end]) = bounds(&count)
        && !end.any(|part| matches!(part, Expr::Var(var) if !code.is_input(*var)))
        && let Some(start) = count_from_start(code, &mut inner, &definitions, &counters)
    {
        (turn, side) = (sub(&Expr::Var(inner.counter), &start), end);
    }
    nest.inside = and(&nest.inside, &less(&turn, &count));
    nest.levels.push(Level { clauses: inner.clauses, ..Level::new(inner.counter, side, likely) });
    nest.body.pop();
    nest.body.extend(inner.body);
    nest.renumber();
    Some(())
}

/// Makes each inner loop that starts where a counter of the box says count from there, so that neighbouring
/// iterations are at the same element when their counters are equal.
pub fn align_ragged_loops(nest: &mut Nest) {
    let (before, counters): (_, Vec<_>) =
        (nest.body.clone(), nest.levels.iter().map(|level| level.counter).collect());
    let definitions = Definitions::new(&before);
    for stmt in &mut nest.body {
        if let Stmt::For(inner) = stmt
            && let Some(start) = count_from_start(&mut nest.code, inner, &definitions, &counters)
        {
            (inner.end, inner.start) = (add(&start, &inner.end), start);
        }
    }
    tidy::drop_aliases(&mut nest.code, &mut nest.body);
}

/// If a loop's steps use `start + counter`, and that start depends on `counters`, makes this sum the counter, and
/// gives the closed start. The loop's bounds are left for the caller to change.
fn count_from_start(
    code: &mut Code,
    inner: &mut For,
    definitions: &Definitions,
    counters: &[VarId],
) -> Option<Expr> {
    let ([start, _], turn) = (bounds(&definitions.close(&inner.end)?)?, Expr::Var(inner.counter));
    if !counters.iter().any(|counter| start.mentions(*counter)) || !code.is_harmless(&start) {
        return None;
    }
    let name = code.name(inner.counter).trim_end_matches("_turn").to_owned();
    let sum = code.var(name, code.ty(inner.counter));
    code::rewrite_exprs(&mut inner.body, &mut |expr| {
        if matches!(expr, Expr::Binary(BinaryOp::Add, left, right) if **right == turn && definitions.close(left).as_ref() == Some(&start))
        {
            *expr = Expr::Var(sum);
        }
    });
    if code::read_vars(&inner.body).contains(&inner.counter) {
        inner.body.insert(0, Stmt::Let(inner.counter, sub(&Expr::Var(sum), &start)));
    }
    inner.counter = sum;
    Some(start)
}
