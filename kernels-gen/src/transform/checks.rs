//! Lets an inner loop be moved outwards in a nest that may panic, as the loop over a dense row in a sparse product does.
//!
//! If no check in that loop can be the first to fail, each of its iterations meets the others in Rust's order.

use super::edit::Definitions;
use super::planner::Planner;
use crate::analysis::affine::{Forms, Polynomial};
use crate::analysis::effects::Effects;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, For, Label, Stmt};

impl Planner<'_> {
    /// Assumes the checks that must pass, and checks before a loop what it would find of a run of elements. Gives the
    /// loops in which nothing can then fail.
    pub(super) fn check_before_loops(&mut self, root: &mut For) -> Vec<Label> {
        let (doubts, mut safe) = (self.doubts(root), Vec::new());
        let (assumption, mut forms) =
            (self.fault(low::Fault::ASSUMPTION), Forms::exact(&self.draft.kernel, &root.body));
        low::expand(&mut root.body, &mut |stmt, out| match stmt {
            Stmt::Check { holds, fault, .. } if !doubts.contains(&(fault, holds.clone())) => {
                out.push(self.assume(holds))
            }
            Stmt::For(ref inner) => {
                let mut checks = Vec::new();
                low::walk(&inner.body, &mut |stmt| {
                    checks.extend(
                        Some(stmt)
                            .filter(|it| matches!(it, Stmt::Check { fault, .. } if *fault != assumption)),
                    )
                });
                let before = if let [only] = checks[..] { whole_run(inner, only, &mut forms) } else { None };
                safe.extend((checks.is_empty() || before.is_some()).then_some(inner.label));
                out.extend(before.into_iter().chain([stmt]));
            }
            _ => out.push(stmt),
        });
        safe
    }
}

/// For a check of the bounds of `a[start + counter]` in every iteration, one that fails before the loop in the same words.
fn whole_run(inner: &For, check: &Stmt, forms: &mut Forms) -> Option<Stmt> {
    let definitions = Definitions::of(&[Stmt::For(inner.clone())]);
    let Stmt::Check { holds, fault, values } = check else { return None };
    let (Expr::Binary(BinaryOp::Lt, index, bound), [len, shown]) = (definitions.meaning(holds), &values[..])
    else {
        return None;
    };
    let is_always_met =
        inner.body.iter().any(|stmt| std::ptr::eq(stmt, check)) && Effects::of(&inner.body).jumps.is_empty();
    let is_run = forms.stride(index, inner.counter)? == Polynomial::constant(1);
    (is_always_met && is_run && **bound == *len && forms.of(index) == forms.of(shown)).then_some(())?;
    let (start, len) =
        (definitions.lift(index, &[(inner.counter, Expr::usize(0))])?, definitions.lift(len, &[])?);
    let beyond = start.clone().combine(Reducer::Max, len.clone());
    let holds = inner.count.clone().binary(BinaryOp::Le, beyond.clone() - start);
    Some(Stmt::Check { holds, fault: *fault, values: vec![len, beyond] })
}
