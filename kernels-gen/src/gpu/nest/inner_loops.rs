//! Asks the prover which inner loops have iterations that are independent in their arrays, so that the lanes of
//! a gang may share them. That can depend on a launch's parameters.

use super::sizes::Effort;
use crate::analysis::prove::Verifier;
use crate::analysis::range::Ranges;
use crate::low::{self, Kernel, Label, Space, Stmt};
use std::sync::OnceLock;

/// The fewest iterations that are worth sharing unasked.
pub const SHORTEST_SHARED: u64 = 64;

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
        all.gather(kernel, &kernel.body, 0, true);
        all
    }

    /// A `collapse` clause covers the next `collapsed` levels of loops.
    fn gather(&mut self, kernel: &Kernel, body: &[Stmt], collapsed: usize, outermost: bool) {
        let stores = |stmt: &Stmt| matches!(stmt, Stmt::Store(place, _) if matches!(kernel.arrays[place.array.0].space, Space::Global(_)));
        for stmt in body {
            let Stmt::For(inner) = stmt else {
                let outermost = outermost && !matches!(stmt, Stmt::Loop(..));
                stmt.blocks().for_each(|block| self.gather(kernel, block, collapsed, outermost));
                continue;
            };
            let asked = inner.clauses.vector || collapsed > 0;
            if !inner.parallel && (asked || outermost && !inner.clauses.seq && low::any(&inner.body, &stores))
            {
                self.loops.push(Question { label: inner.label, asked, verifier: OnceLock::new() });
            }
            let collapsed = collapsed.max(inner.clauses.collapse.unwrap_or(1)).saturating_sub(1);
            self.gather(kernel, &inner.body, collapsed, outermost && inner.parallel);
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
