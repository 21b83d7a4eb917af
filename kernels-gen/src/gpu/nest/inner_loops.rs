//! Asks the prover which inner loops have iterations that are independent in their arrays, so that the lanes of
//! a gang may share them. That can depend on a launch's parameters.

use super::sizes::Effort;
use crate::analysis::prove::Verifier;
use crate::analysis::range::Ranges;
use crate::low::{self, Kernel, Label, Stmt};
use std::sync::OnceLock;

/// The fewest iterations that are worth sharing unasked.
const SHORTEST_SHARED: u64 = 8;

/// What was found for one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Verdicts {
    /// Loops that no clause speaks of, and that are independent.
    pub independent: Vec<Label>,
    /// Loops that a clause asks to share, with the reason why they have to run in order.
    pub refused: Vec<(Label, String)>,
}

pub struct InnerLoops {
    loops: Vec<Question>,
}

struct Question {
    label: Label,
    /// Whether a clause asks for the loop to be shared.
    asked: bool,
    verifier: OnceLock<Verifier>,
}

impl InnerLoops {
    pub fn new(kernel: &Kernel) -> Self {
        let mut all = Self { loops: Vec::new() };
        let is_vector = |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if inner.clauses.vector);
        all.gather(&kernel.body, 0, !low::any(&kernel.body, &is_vector));
        all
    }

    /// A `collapse` clause covers the next `collapsed` levels of loops. Unless `may_share`, only clauses count.
    fn gather(&mut self, body: &[Stmt], collapsed: usize, may_share: bool) {
        for stmt in body {
            let Stmt::For(inner) = stmt else {
                stmt.blocks().for_each(|block| self.gather(block, collapsed, may_share));
                continue;
            };
            let asked = inner.clauses.vector || collapsed > 0;
            let stores = || low::any(&inner.body, &|stmt| matches!(stmt, Stmt::Store(..)));
            if !inner.parallel && (asked || may_share && !inner.clauses.seq && stores()) {
                self.loops.push(Question { label: inner.label, asked, verifier: OnceLock::new() });
            }
            self.gather(
                &inner.body,
                collapsed.max(inner.clauses.collapse.unwrap_or(1)).saturating_sub(1),
                may_share,
            );
        }
    }

    pub fn prove(&self, kernel: &Kernel, params: &[u64], ranges: &Ranges, effort: Effort) -> Verdicts {
        let mut verdicts = Verdicts::default();
        for Question { label, asked, verifier } in &self.loops {
            let long =
                || ranges.trips.iter().any(|&(other, trips)| other == *label && trips >= SHORTEST_SHARED);
            if *asked || effort == Effort::Everything || effort == Effort::Best && long() {
                match verifier.get_or_init(|| Verifier::inner(kernel, *label)).check(params) {
                    Ok(()) if !asked => verdicts.independent.push(*label),
                    Err(why) if *asked => verdicts.refused.push((*label, why)),
                    _ => {}
                }
            }
        }
        verdicts
    }
}
