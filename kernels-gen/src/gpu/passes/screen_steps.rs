//! Runs a loop that seldom acts in blocks of steps with one branch for each block.
//!
//! Where each step works out a condition and does nothing unless it holds, as in a sum over near pairs, a branch
//! at every step keeps the steps from overlapping. So a block first asks whether any of its steps may act, and
//! only then is it run as written.

use crate::gpu::code::build::{add, binary, less, min, or, sub, uint};
use crate::gpu::code::jam::duplicate;
use crate::gpu::code::{Code, For, Stmt};
use crate::gpu::schedule::screens::test;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{Expr, VarId};
use crate::types::Scalar;

const STEPS: u64 = 32;

/// `inner` counts by ones over a tile, in a `uint`. It comes back as it is if it has no [`test`].
pub fn screen_steps(code: &mut Code, inner: For) -> For {
    let Some(test) = test(&inner.body) else { return inner };
    let (block, needed) = (code.var("block", Scalar::U32), code.var("may_act", Scalar::Bool));
    let (first, end) = (Expr::Var(block), inner.end.clone());
    let whole = less(&uint(STEPS - 1), &sub(&end, &first));
    let outer = code.range(block, inner.start.clone(), end.clone(), uint(STEPS));
    let ask = ask(code, test, inner.counter, &first, needed);
    let as_written = For { end: min(add(&first, &uint(STEPS)), end), start: first, unroll: 1, ..inner };
    let body = vec![
        Stmt::Declare(needed, Expr::TRUE),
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
    let Some(Stmt::If(condition, ..)) = body.pop() else { unreachable!("a test ends in its condition") };
    let own: Vec<_> = body.iter().flat_map(Stmt::defined).copied().collect();
    let varies = |expr: &Expr| expr.any(|part| matches!(part, Expr::Var(var) if own.contains(var)));
    let (start, verdict) = match condition {
        // A minimum is one instruction, and passes over a NaN as the comparison does.
        Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), value, bound)
            if code.type_of(&value).is_float() && !varies(&bound) =>
        {
            let ty = code.type_of(&value);
            let least = code.var("least", ty);
            body.push(Stmt::Assign(least, min(Expr::Var(least), *value)));
            (Stmt::Declare(least, Expr::identity(Reducer::Min, ty)), binary(op, Expr::Var(least), *bound))
        }
        _ => {
            let any = code.var("any", Scalar::Bool);
            body.push(Stmt::Assign(any, or(&Expr::Var(any), &condition)));
            (Stmt::Declare(any, Expr::FALSE), Expr::Var(any))
        }
    };
    let steps = For { body, unroll: STEPS, ..code.range(step, uint(0), uint(STEPS), uint(1)) };
    vec![start, Stmt::For(steps), Stmt::Assign(answer, verdict)]
}
