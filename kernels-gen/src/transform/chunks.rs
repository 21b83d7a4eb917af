//! Gives every chunk of an array its full size where the size divides the length, so that the nest is rectangular.
//! The same goes for the columns that `step_by` takes from it.

use super::edit::{Definitions, substitute};
use super::planner::Planner;
use crate::analysis::prove::Conflict;
use crate::ir::BinaryOp;
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Intrinsic, Stmt, VarId};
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

    /// The macro knows no sizes, but hopes for whole chunks where they let an inner loop become the kernel.
    pub(super) fn interchange_whole_chunks(&mut self, mut root: For, conflicts: &[Conflict]) -> Option<()> {
        (!self.has_sizes() && self.widen_chunks(&mut root, &[])).then_some(())?;
        self.tidy(&mut root, Draft::simplify);
        self.interchange_root(root, conflicts)
    }

    /// Takes each `size.min(len - start)` for `size`, and a count of steps for its first value, unless that
    /// assumption is among the `ragged` ones. Says whether there was any.
    fn widen_chunks(&mut self, root: &mut For, ragged: &[Expr]) -> bool {
        let (definitions, mut is_changed) = (Definitions::of(&[Stmt::For(root.clone())]), false);
        let is_fixed = |expr: &Expr| definitions.lift(expr, &[]).is_some();
        let mut counters = vec![root.counter];
        low::walk(&root.body, &mut |stmt| {
            counters.extend(stmt.defined().iter().filter(|_| matches!(stmt, Stmt::For(_))))
        });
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
            if let Stmt::For(inner) = &mut stmt
                && let Some(first) = first_count(&inner.count, &definitions, &counters)
                && let is_same = inner.count.clone().binary(BinaryOp::Eq, first.clone())
                && !ragged.contains(&is_same)
            {
                out.push(self.assume(is_same));
                (inner.count, is_changed) = (first, true);
            }
            out.push(stmt);
        });
        is_changed
    }
}

/// The first value of a count that divides something that changes with the `counters`, and needs nothing else of the loop.
fn first_count(count: &Expr, definitions: &Definitions, counters: &[VarId]) -> Option<Expr> {
    let count = definitions.expand(count, &|_| true)?;
    let varies = |expr: &Expr| counters.iter().any(|&counter| expr.mentions(counter));
    let divides = |test: &dyn Fn(&Expr, &Expr) -> bool| {
        count.any(|part| matches!(part, Expr::Binary(BinaryOp::Div | BinaryOp::Rem, left, right) if test(left, right)))
    };
    let is_opaque = count.any(|part| {
        matches!(part, Expr::Load(_))
            || matches!(part, Expr::Var(var) if !counters.contains(var) && definitions.is_opaque(*var))
    });
    (divides(&|left, _| varies(left)) && !divides(&|_, right| varies(right)) && !is_opaque).then(|| {
        counters.iter().fold(count.clone(), |count, &counter| substitute(&count, counter, &Expr::usize(0)))
    })
}
