//! Runs a loop that seldom acts in blocks of steps with one branch for each block.
//!
//! Where each step works out a condition and does nothing unless it holds, as in a sum over near pairs, a branch
//! at every step keeps the steps from overlapping. So a block first asks whether any of its steps may act, and
//! only then is it run as written.

use super::build::{add, binary, identity, less, min, or, sub, uint};
use super::code::{self, Code, For, Stmt};
use super::jam::duplicate;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{Expr, VarId};
use crate::types::Scalar;

const STEPS: u64 = 32;
/// The most expression nodes in a test whose branch is a share of its time that is worth saving.
const TIGHT: usize = 120;

/// What decides whether a step acts: its `Let`s, and a condition without which it does not. `None` unless that
/// is the same before the earlier steps have run as after.
pub fn test(step: &[Stmt]) -> Option<Vec<Stmt>> {
    let (Stmt::If(condition, then, otherwise), lets) = step.split_last()? else { return None };
    let mut first = condition;
    while let Expr::Binary(BinaryOp::BitAnd, left, _) = first {
        first = left;
    }
    let test = [lets, &[Stmt::when(first.clone(), Vec::new())]].concat();
    let (written, mut assigned) = (code::changed_arrays(then), Vec::new());
    code::walk(then, &mut |stmt| {
        assigned.extend(if let Stmt::Assign(var, _) = stmt { Some(*var) } else { None })
    });
    let (mut size, mut settled) = (0, true);
    code::walk_exprs(&test, &mut |expr| {
        size += 1;
        settled &= match expr {
            Expr::Var(var) => !assigned.contains(var),
            Expr::Load(place) => !written.contains(&place.array),
            _ => true,
        };
    });
    let only_tests = otherwise.is_empty() && lets.iter().all(|stmt| matches!(stmt, Stmt::Let(..)));
    (only_tests && settled && size <= TIGHT && !code::jumps_out(then)).then_some(test)
}

/// Whether a [`test`] asks for a float to be below a bound.
pub fn is_cutoff(code: &Code, test: &[Stmt]) -> bool {
    matches!(test.last(), Some(Stmt::If(Expr::Binary(BinaryOp::Lt | BinaryOp::Le, value, _), ..)) if code.type_of(value).is_float())
}

/// `inner` counts by ones over a tile, in a `uint`. It comes back as it is if it has no [`test`].
pub fn screen(code: &mut Code, inner: For) -> For {
    let Some(test) = test(&inner.body) else { return inner };
    let (block, needed) = (code.var("block", Scalar::U32), code.var("may_act", Scalar::Bool));
    let (first, end) = (Expr::Var(block), inner.end.clone());
    let whole = less(&uint(STEPS - 1), &sub(&end, &first));
    let outer = code.range(block, inner.start.clone(), end.clone(), uint(STEPS));
    let ask = ask(code, test, inner.counter, &first, needed);
    let as_written = For { end: min(add(&first, &uint(STEPS)), end), start: first, unroll: 1, ..inner };
    let body = vec![
        Stmt::Declare(needed, Expr::Const(Scalar::Bool, 1)),
        Stmt::when(whole, ask),
        Stmt::when(Expr::Var(needed), vec![Stmt::For(as_written)]),
    ];
    For { body, ..outer }
}

/// Sets `answer` to whether `test` holds for any step of the block from `first`.
fn ask(code: &mut Code, mut test: Vec<Stmt>, counter: VarId, first: &Expr, answer: VarId) -> Vec<Stmt> {
    let step = code.var("step", Scalar::U32);
    test.insert(0, Stmt::Let(counter, add(first, &Expr::Var(step))));
    let mut body = duplicate(code, &test);
    let cutoff = is_cutoff(code, &body);
    let Some(Stmt::If(condition, ..)) = body.pop() else { unreachable!("a test ends in its condition") };
    let own: Vec<_> = body.iter().filter_map(Stmt::defined).collect();
    let varies = |expr: &Expr| expr.any(|part| matches!(part, Expr::Var(var) if own.contains(var)));
    let (start, verdict) = match condition {
        // A minimum is one instruction, and passes over a NaN as the comparison does.
        Expr::Binary(op, value, bound) if cutoff && !varies(&bound) => {
            let ty = code.type_of(&value);
            let least = code.var("least", ty);
            body.push(Stmt::Assign(least, min(Expr::Var(least), *value)));
            (Stmt::Declare(least, identity(Reducer::Min, ty)), binary(op, Expr::Var(least), *bound))
        }
        _ => {
            let any = code.var("any", Scalar::Bool);
            body.push(Stmt::Assign(any, or(&Expr::Var(any), &condition)));
            (Stmt::Declare(any, Expr::Const(Scalar::Bool, 0)), Expr::Var(any))
        }
    };
    let steps = For { body, unroll: STEPS, ..code.range(step, uint(0), uint(STEPS), uint(1)) };
    vec![start, Stmt::For(steps), Stmt::Assign(answer, verdict)]
}
