//! Finds the loops whose steps do nothing unless a condition holds, so that blocks of steps can be screened.

use crate::gpu::code::{self, Stmt};
use crate::ir::BinaryOp;
use crate::low::Expr;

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
    let (written, assigned) = (code::changed_arrays(then), code::assigned_vars(then));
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
