//! Makes a reduction of a flag that can change only once, however its update is written: `ok = a && ok && f(x)`.
//!
//! Each iteration works the update out as if the flag had not changed yet. That runs code which Rust may skip.

use super::edit::{each_block, rename, uses};
use super::planner::Planner;
use crate::analysis::effects::{Effects, tainted};
use crate::ir::Reducer;
use crate::low::{Expr, For, ReductionId, Stmt, VarId};
use crate::types::Scalar;

/// How many conditions in a row constant folding sees through.
const MOST_TERMS: usize = 8;

impl Planner<'_> {
    /// Absent if the loop has no such flag.
    pub(super) fn reduce_flags(&mut self, root: &mut For) -> Option<()> {
        let (is_repeatable, mut found) = (!self.acts(&Effects::of(&root.body)), None);
        for flag in
            self.carried(root).into_iter().filter(|&var| self.ty(var) == Scalar::Bool).collect::<Vec<_>>()
        {
            let mut is_done = false;
            each_block(&mut root.body, &mut |block| {
                is_done = is_done || self.reduce_flag(block, flag, is_repeatable).is_some();
            });
            found = found.or(is_done.then_some(()));
        }
        found
    }

    fn reduce_flag(&mut self, block: &mut Vec<Stmt>, flag: VarId, is_repeatable: bool) -> Option<()> {
        let first =
            block.iter().position(|stmt| matches!(stmt, Stmt::Let(_, value) if *value == Expr::Var(flag)))?;
        let end = 1 + block.iter().rposition(|stmt| uses(std::slice::from_ref(stmt), flag))?;
        let (mut update, effects) = (block[first..end].to_vec(), Effects::of(&block[first..end]));
        let is_quiet =
            effects.assigned.iter().eq([&flag]) && effects.changed.is_empty() && effects.jumps.is_empty();
        let mutable = |var| update.iter().any(|stmt| matches!(stmt, Stmt::Declare(own, _) if *own == var));
        let dependent =
            tainted(&update, |expr| matches!(*expr, Expr::Var(var) if var == flag || mutable(var)));
        let escapes =
            Effects::of(&block[end..]).read.into_iter().any(|var| dependent.contains(&var) || mutable(var));
        (is_quiet && !effects.reduces && !escapes).then_some(())?;

        let own = self.draft.var_like(flag);
        rename(&mut update, flag, own);
        let last = [Expr::FALSE, Expr::TRUE].into_iter().find(|value| self.keeps(&update, own, value))?;
        self.speculate(&mut update, is_repeatable)?;
        update.insert(0, Stmt::Declare(own, !last.clone()));
        let [term, before] = [own, flag].map(|var| self.draft.define(Expr::Var(var), &mut update));
        let reducer = if last == Expr::TRUE { Reducer::Or } else { Reducer::And };
        let after = self.draft.define(before.combine(reducer, term), &mut update);
        update.push(Stmt::Assign(flag, after));
        block.splice(first..end, update);
        Some(())
    }

    /// Whether `update` leaves a variable that starts as `value` so.
    fn keeps(&self, update: &[Stmt], var: VarId, value: &Expr) -> bool {
        let mut draft = self.draft.with_body([&[Stmt::Declare(var, value.clone())], update].concat());
        draft.kernel.body.push(Stmt::Reduce(ReductionId(0), Expr::Var(var)));
        (0..MOST_TERMS).for_each(|_| draft.simplify());
        matches!(draft.kernel.body.last(), Some(Stmt::Reduce(_, result)) if result == value)
    }
}
