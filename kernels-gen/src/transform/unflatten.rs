//! Makes a nest of a loop that takes its counter apart, as in `let (row, column) = (p / n, p % n)`.

use super::edit::{Definitions, breaks};
use super::planner::Planner;
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Stmt};
use crate::types::Scalar;

/// Shorter rows fill vectors and warps better as they are.
const SHORTEST: u64 = 32;

impl Planner<'_> {
    /// Plans the loop by rows, if it has whole ones.
    pub(super) fn plan_unflattened(&mut self, root: &For) -> Option<()> {
        let is_free = !(root.clauses.gang || root.clauses.vector || root.clauses.independent);
        (self.has_sizes() && is_free && self.carried(root).is_empty() && !breaks(&root.body, root.label))
            .then_some(())?;
        let (definitions, place) = (Definitions::of(&[Stmt::For(root.clone())]), Expr::Var(root.counter));
        let divisor = |expr: &Expr| match expr {
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, left, right) if **left == place => {
                definitions.lift(right, &[])
            }
            _ => None,
        };
        let mut divisors = Vec::new();
        low::walk(&root.body, &mut |stmt| {
            stmt.exprs(&mut |expr| expr.walk(&mut |part| divisors.extend(divisor(part))))
        });
        let width = divisors.into_iter().min_by_key(|divisor| self.value(divisor))?;

        self.attempt(root, |this, mut columns| {
            let (whole, safe) = (columns.count.clone(), width.clone().combine(Reducer::Max, Expr::usize(1)));
            let is_long = width.clone().binary(BinaryOp::Ge, Expr::usize(SHORTEST));
            this.require(is_long & (whole.clone() % safe.clone()).binary(BinaryOp::Eq, Expr::usize(0)))?;
            let [row, column] = ["row", "column"].map(|name| this.draft.var(name, Scalar::U64));
            low::rewrite_exprs(&mut columns.body, &mut |expr| {
                let Some(divisor) = divisor(expr) else { return };
                let is_quotient = matches!(expr, Expr::Binary(BinaryOp::Div, ..));
                match divisor {
                    _ if divisor == width => *expr = Expr::Var(if is_quotient { row } else { column }),
                    Expr::Binary(BinaryOp::Mul, a, b) if is_quotient && (*a == width || *b == width) => {
                        *expr = Expr::Var(row) / if *a == width { *b } else { *a }
                    }
                    _ => {}
                }
            });
            columns
                .body
                .insert(0, Stmt::Let(columns.counter, Expr::Var(row) * width.clone() + Expr::Var(column)));
            let count = this.draft.define(whole / safe, &mut this.setup);
            let columns = For { counter: column, count: width.clone(), parallel: false, ..columns };
            let mut rows =
                For { parallel: true, ..For::new(this.draft.label(), row, count, vec![Stmt::For(columns)]) };
            this.tidy(&mut rows, Draft::simplify);
            this.plan_loop(&mut rows).ok()
        })
    }
}
