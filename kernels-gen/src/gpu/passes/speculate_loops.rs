//! Runs a tight `while` loop in blocks of steps with one branch for each block.
//!
//! A loop that only changes variables can run past its end without harm. So a block notes whether any of its
//! steps would have left, and if one would, it is undone and taken again a step at a time.

use crate::gpu::code::build::{and, less, or, sub, uint};
use crate::gpu::code::jam::duplicate;
use crate::gpu::code::{self, Code, For, Stmt};
use crate::ir::BinaryOp;
use crate::low::{Expr, Label, VarId};
use crate::types::Scalar;

/// The most expression nodes in a loop whose branches are a share of its time that is worth saving.
const TIGHT: u64 = 80;

pub fn speculate_loops(code: &mut Code, body: &mut [Stmt], steps: u64) {
    code::rewrite(body, &mut |stmt| match stmt {
        Stmt::Loop(label, inner) if steps > 2 && is_harmless(code, *label, inner) => {
            let step = std::mem::take(inner);
            let hasty = hasty(code, *label, &step, steps);
            // The careful steps come first, which spares a loop that ends at once a whole block.
            *inner = vec![Stmt::For(repeat(code, step, steps)), hasty];
        }
        _ => {}
    });
}

fn exit(stmt: &Stmt, label: Label) -> Option<&Expr> {
    match stmt {
        Stmt::If(condition, then, otherwise) if otherwise.is_empty() => {
            matches!(then[..], [Stmt::Break(target)] if target == label).then_some(condition)
        }
        _ => None,
    }
}

fn is_harmless(code: &Code, label: Label, step: &[Stmt]) -> bool {
    let mut harmless = true;
    code::walk(step, &mut |stmt| stmt.exprs(&mut |expr| harmless &= code.is_harmless(expr)));
    let effect =
        |stmt: &Stmt| !matches!(stmt, Stmt::Let(..) | Stmt::Declare(..) | Stmt::Assign(..) | Stmt::If(..));
    harmless
        && code::size(step) <= TIGHT
        && step.iter().all(|stmt| exit(stmt, label).is_some() || !code::any(stmt.alone(), &effect))
}

fn repeat(code: &mut Code, body: Vec<Stmt>, times: u64) -> For {
    let counter = code.var("step", Scalar::U32);
    For { body, ..code.range(counter, uint(0), uint(times), uint(1)) }
}

/// The loop over whole blocks, which ends just before the block that the original would not finish.
fn hasty(code: &mut Code, label: Label, step: &[Stmt], steps: u64) -> Stmt {
    let assigned = code::assigned_vars(step);
    let (leaves, mut block, mut undo) = (code.var("leaves", Scalar::Bool), Vec::new(), Vec::new());
    for &var in &assigned {
        undo.push(Stmt::Assign(
            var,
            code.define(format!("{}_before", code.name(var)), Expr::Var(var), &mut block),
        ));
    }
    let (mut at_once, mut body) = (Expr::FALSE, Vec::new());
    let first_copy = code.kernel.vars.len();
    for stmt in duplicate(code, step) {
        match exit(&stmt, label) {
            Some(condition) => match counted(condition, step, &assigned, first_copy)
                .filter(|_| matches!(at_once, Expr::Const(..)))
            {
                Some((counter, limit)) => {
                    let room = less(&code.number(steps, limit), &sub(limit, counter));
                    at_once = !and(&less(counter, limit), &room);
                }
                None => body.push(Stmt::Assign(leaves, or(&Expr::Var(leaves), condition))),
            },
            None => body.push(stmt),
        }
    }
    let (done, unrolled) = (code.label(), Stmt::For(For { unroll: steps, ..repeat(code, body, steps) }));
    undo.push(Stmt::Break(done));
    block.insert(0, Stmt::when(at_once, vec![Stmt::Break(done)]));
    block.extend([Stmt::Declare(leaves, Expr::FALSE), unrolled, Stmt::when(Expr::Var(leaves), undo)]);
    Stmt::Loop(done, block)
}

/// The two sides of `counter >= limit`, if each step adds just one to the counter and leaves the limit alone.
/// The variables from `outer` on belong to a step.
fn counted<'a>(
    condition: &'a Expr,
    step: &[Stmt],
    assigned: &[VarId],
    outer: usize,
) -> Option<(&'a Expr, &'a Expr)> {
    let Expr::Binary(BinaryOp::Ge, counter, limit) = condition else { return None };
    let Expr::Var(var) = **counter else { return None };
    let counts = |stmt: &Stmt| match stmt {
        Stmt::Assign(target, Expr::Binary(BinaryOp::Add, from, by)) => {
            *target == var && from == counter && matches!(**by, Expr::Const(ty, 1) if ty.is_integer())
        }
        _ => false,
    };
    let fixed = !limit.any(|part| matches!(part, Expr::Var(var) if assigned.contains(var) || var.0 >= outer));
    let mut assignments = 0;
    code::walk(step, &mut |stmt| {
        assignments += usize::from(matches!(stmt, Stmt::Assign(other, _) if *other == var))
    });
    (fixed && assignments == 1 && assigned.contains(&var) && step.iter().any(counts))
        .then_some((counter, limit))
}
