//! Gives every chunk of an array its full size where the size divides the length, so that the nest is rectangular.

use super::edit::Definitions;
use super::planner::Planner;
use crate::ir::BinaryOp;
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Intrinsic, Stmt};
use crate::types::Scalar;

impl Planner<'_> {
    pub(super) fn assume_whole_chunks(&mut self, root: &mut For) {
        if !self.has_sizes() {
            return;
        }
        let mut trial = root.clone();
        if self.widen_chunks(&mut trial, &[]) {
            let ragged: Vec<_> = self.doubts(&trial).into_iter().map(|doubt| doubt.1).collect();
            let whole = self.attempt(root, |this, mut root| {
                this.widen_chunks(&mut root, &ragged).then_some(())?;
                this.tidy(&mut root, Draft::simplify);
                this.confirms(&root).map(|()| root)
            });
            whole.into_iter().for_each(|whole| *root = whole);
        }
    }

    /// Takes each `size.min(len - start)` for `size`, unless that assumption is among the `ragged` ones. Says whether
    /// there was any.
    fn widen_chunks(&mut self, root: &mut For, ragged: &[Expr]) -> bool {
        let (definitions, mut is_changed) = (Definitions::of(&[Stmt::For(root.clone())]), false);
        let is_fixed = |expr: &Expr| definitions.lift(expr, &[]).is_some();
        low::expand(&mut root.body, &mut |mut stmt, out| {
            let mut widen = |expr: &mut Expr| {
                let Expr::Call(Intrinsic::Min, args) = expr else { return };
                let [size, left] = [&args[0], &args[1]];
                let is_rest = matches!(definitions.meaning(left), Expr::Binary(BinaryOp::Sub, len, start) if is_fixed(len) && !is_fixed(start));
                let fits = size.clone().binary(BinaryOp::Le, left.clone());
                if is_rest
                    && is_fixed(size)
                    && self.draft.kernel.type_of(size) == Scalar::U64
                    && !ragged.contains(&fits)
                {
                    out.push(self.assume(fits));
                    (*expr, is_changed) = (size.clone(), true);
                }
            };
            stmt.exprs_mut(&mut |expr| expr.rewrite(&mut widen));
            out.push(stmt);
        });
        is_changed
    }
}
