//! Acts on what the linker has noted in checks that never fail, and takes those out.

use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::Effects;
use crate::ir::BinaryOp;
use crate::low::{self, Expr, Fault, For, ReductionId, ReductionKind, Stmt};

impl Planner<'_> {
    fn noted<'s>(&self, stmt: &'s Stmt, text: &str) -> Option<&'s [Expr]> {
        let Stmt::Check { fault, values, .. } = stmt else { return None };
        (self.draft.kernel.faults[fault.0].format == text).then_some(values)
    }

    /// A kernel starts a `reduce` from an identity, not from the first item. That is the same only if each item enters
    /// the reduction as it is. Absent if one does not.
    pub(super) fn confirm_first_items(&mut self, root: &mut For) -> Option<()> {
        if !low::any(&root.body, &|stmt| self.noted(stmt, Fault::FIRST_ITEM).is_some()) {
            return Some(());
        }
        let (whole, mut is_same) = (root.body.clone(), true);
        let mut forms = Forms::exact(&self.draft.kernel, &whole);
        super::edit::each_block(&mut root.body, &mut |block| {
            while let Some(at) = block.iter().position(|stmt| self.noted(stmt, Fault::FIRST_ITEM).is_some()) {
                let note = block.remove(at);
                let Some([Expr::Param(seed), item]) = self.noted(&note, Fault::FIRST_ITEM) else {
                    unreachable!("it has two values")
                };
                let is_own = |&var: &low::VarId| {
                    self.origin(var)
                        .is_some_and(|param| std::ptr::eq(param, &self.draft.kernel.params[seed.0]))
                };
                let Some(id) = self.totals.iter().position(is_own).map(ReductionId) else {
                    return is_same = false;
                };
                let mut entries = 0;
                low::walk(&whole, &mut |stmt| entries += usize::from(entry(stmt, id).is_some()));
                let reached = block[at..].iter().take_while(|stmt| Effects::of_one(stmt).jumps.is_empty());
                // A `filter` may have become a choice in each statement.
                let passes = match &note {
                    Stmt::Check { holds: Expr::Binary(BinaryOp::BitOr, skipped, _), .. } => {
                        !(**skipped).clone()
                    }
                    _ => Expr::TRUE,
                };
                let mut entered = reached.filter_map(|stmt| entry_if(stmt, id, &passes));
                is_same &= entries == 1 && entered.any(|value| forms.of(value) == forms.of(item));
                // A NaN that came first would stay, where a later one loses.
                let low::Reduction { kind, ty, .. } = self.draft.kernel.reductions[id.0];
                if matches!(kind, ReductionKind::Key(_)) && ty.is_float() {
                    block.insert(
                        at,
                        self.give_up_unless(!passes | item.clone().binary(BinaryOp::Eq, item.clone())),
                    );
                }
            }
        });
        is_same.then_some(())
    }

    /// Has a loop over an ndarray's elements inside a kernel assume their order, unless all that it carries is reduced.
    pub(super) fn assume_inner_orders(&mut self, root: &mut For) {
        super::edit::each_block(&mut root.body, &mut |block| {
            while let Some(at) = block.iter().position(|stmt| self.noted(stmt, Fault::SAME_ORDER).is_some()) {
                let is_same =
                    self.noted(&block.remove(at), Fault::SAME_ORDER).map(|values| values[0].clone());
                let next =
                    block[at..].iter().find(|stmt| Effects::of_one(stmt).has_loops).map(std::slice::from_ref);
                let is_free = next.is_some_and(|next| {
                    Effects::of(next).assigned.iter().all(|&var| self.only_reduces(next, var))
                });
                block.splice(at..at, is_same.filter(|_| !is_free).map(|holds| self.assume(holds)));
            }
        });
    }

    /// The same for the kernels' own loops, once they are planned.
    pub(super) fn assume_outer_orders(&mut self) {
        self.follows_order |=
            self.draft.kernel.reductions.iter().any(|it| !matches!(it.kind, ReductionKind::Fold(_)));
        let (matters, mut setup) =
            (self.follows_order || self.traits.is_transformed, std::mem::take(&mut self.setup));
        low::expand(&mut setup, &mut |stmt, out| match self.noted(&stmt, Fault::SAME_ORDER) {
            Some(values) => out.extend(matters.then(|| self.assume(values[0].clone()))),
            None => out.push(stmt),
        });
        self.setup = setup;
    }

    fn only_reduces(&mut self, body: &[Stmt], var: low::VarId) -> bool {
        let counter = self.draft.var("once", crate::types::Scalar::U64);
        let mut once = For::new(self.draft.label(), counter, Expr::usize(1), body.to_vec());
        self.expose_updates(&mut once);
        self.fold_of(&once.body, var).is_some()
    }
}

/// What a statement enters into a reduction.
fn entry(stmt: &Stmt, id: ReductionId) -> Option<&Expr> {
    match stmt {
        Stmt::Reduce(own, value) | Stmt::Best { key: own, value, .. } if *own == id => Some(value),
        Stmt::Best { payload, .. } => payload.iter().find(|part| part.0 == id).map(|part| &part.1),
        _ => None,
    }
}

/// The same, for a statement that enters something whenever a test `passes`.
fn entry_if<'s>(stmt: &'s Stmt, id: ReductionId, passes: &Expr) -> Option<&'s Expr> {
    match stmt {
        Stmt::If { condition, then, .. } if condition == passes || *condition == Expr::TRUE => {
            then.iter().find_map(|stmt| entry_if(stmt, id, passes))
        }
        _ => entry(stmt, id).map(|value| match value {
            Expr::Select(parts) if parts[0] == *passes => &parts[1],
            _ => value,
        }),
    }
}
