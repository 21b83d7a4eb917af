//! Finds the parameters that are worth making constants: those that make an inner loop short, such as a filter's
//! radius or a point's dimension. The nest is then linked again, which unrolls such loops and keeps their arrays in
//! registers.

use super::edit::Definitions;
use super::planner::Nest;
use crate::link::answers::Known;
use crate::low::{self, Expr, Source, Stmt, fold};

const LONGEST: u64 = 128;

impl Nest {
    /// `params` are a launch's, for the nest's own tables.
    pub fn short_counts(&self, params: &[u64]) -> Vec<Known> {
        let (kernel, mut known) = (self.tables(), Vec::new());
        let definitions = Definitions::of(&[&self.setup[..], &self.body].concat());
        let mut counters = Vec::<(low::VarId, Expr)>::new();
        low::walk(&self.body, &mut |stmt| {
            let Stmt::For(inner) = stmt else { return };
            // The length of a row may be written `(i + 1) * d - i * d`.
            let count = definitions
                .expand(&inner.count, &|_| true)
                .filter(|_| !inner.clauses.vector && !inner.parallel && !counters.is_empty());
            let at = |count: &Expr, turn| {
                fold::evaluate(kernel, count, params, &|var| {
                    counters.iter().any(|it| it.0 == var).then_some(turn)
                })
            };
            if let Some(count) = count.filter(|count| {
                at(count, 0)
                    .is_some_and(|first| (2..=LONGEST).contains(&first) && at(count, 1) == Some(first))
            }) {
                count.walk(&mut |part| {
                    let Expr::Param(id) = part else { return };
                    let param = &kernel.params[id.0];
                    let is_small =
                        params[id.0] <= LONGEST && matches!(param.source, Source::Leaf(_) | Source::Len(_));
                    known.extend((is_small && param.ty.is_integer()).then_some((
                        param.capture,
                        param.source,
                        params[id.0],
                    )));
                });
            }
            counters.push((inner.counter, Expr::usize(0)));
        });
        known.dedup();
        known
    }
}
