//! Range analysis: from a [`Kernel`] and one launch's parameters to the size of the launch, the part of each
//! array that it touches, and the facts that let the back end drop checks and use 32-bit indices.
//!
//! The kernel is compiled once to a `graph` of its integer values. Each new set of parameters runs that
//! graph over intervals; parameters that cannot change the answer are left out of the memo's key.

mod affine;
mod cover;
mod graph;
mod interval;
mod planes;
mod run;
mod values;

use crate::low::{Expr, Kernel, Label, ParamId, VarId};
use graph::Graph;
use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, PoisonError};

/// Enough for the passes of an FFT or the levels of a multigrid cycle.
const REMEMBERED: usize = 32;

/// What one launch does.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges {
    /// The count of each parallel level. Where an inner count varies this is an upper bound, which may be
    /// as loose as `u64::MAX`.
    pub extents: Vec<u64>,
    /// One for each of the kernel's arrays. Only those of global arrays are filled in.
    pub footprints: Vec<Footprint>,
    /// A rough count of scalar operations.
    pub work: u64,
    /// The leaves of the variables that the outermost loop's head defines.
    pub head: Vec<(VarId, u64)>,
    /// The likely count of each `for` loop that is reached.
    pub trips: Vec<(Label, u64)>,
    /// The least and the greatest count of each of those loops, in the same order.
    pub counts: Vec<RangeInclusive<u64>>,
    pub facts: Facts,
    /// Whether some check is not known to pass.
    pub may_fault: bool,
}

/// The elements of an array that a launch may touch. An empty range is `0..0`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub read: Range<u64>,
    pub written: Range<u64>,
    /// Whether nothing is read and all of `written` is stored to, unless the launch faults.
    pub overwritten: bool,
    /// From [`Analyser::dissect`], the ranges of each load and of each store that is reached, with its number among
    /// the kernel's [sites](crate::low::sites). They may overlap.
    pub loads: Vec<(usize, Range<u64>)>,
    pub stores: Vec<(usize, Range<u64>)>,
}

/// Something that may be true of every iteration of a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// Every check with this condition passes.
    Holds(Expr),
    /// Every `if` with this condition is taken.
    Taken(Expr),
    /// Wherever this 64-bit integer is computed, an `i32` would hold it.
    Fits(Expr),
    /// An `i32` would hold every value that this 64-bit variable takes.
    Stays(VarId),
    /// This ndarray stride is 1.
    Unit(ParamId),
    /// This parallel level always has the same count, which is not zero.
    Uniform(Label),
}

/// Which of a kernel's claims are true. Launches of many sizes share one value, and so one compiled kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Facts(Vec<bool>);

/// The relevant parameters of a launch, and the answer for them.
type Memo = (Vec<u64>, Option<Arc<Ranges>>);

/// Analyses the launches of one kernel.
#[derive(Debug)]
pub struct Analyser {
    graph: Graph,
    recent: Mutex<VecDeque<Memo>>,
}

impl Analyser {
    pub fn new(kernel: &Kernel) -> Self {
        Self { graph: Graph::new(kernel), recent: Mutex::default() }
    }

    /// Gives `None` if the outermost loop's head faults or reads an array.
    pub fn analyse(&self, params: &[u64]) -> Option<Arc<Ranges>> {
        let key = || self.graph.relevant.iter().map(|param| params[param.0]);
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, ranges)) = recent.iter().find(|(known, _)| known.iter().copied().eq(key())) {
            return ranges.clone();
        }
        let ranges = run::run(&self.graph, params, false).map(Arc::new);
        recent.truncate(REMEMBERED - 1);
        recent.push_front((key().collect(), ranges.clone()));
        ranges
    }

    /// Like [`Analyser::analyse`], with each access's own range too. The answer is not remembered.
    pub fn dissect(&self, params: &[u64]) -> Option<Ranges> {
        run::run(&self.graph, params, true)
    }

    /// Whether `claim` is among `facts`, which must come from this analyser.
    pub fn knows(&self, facts: &Facts, claim: &Claim) -> bool {
        self.graph.claims.get(claim).is_some_and(|&index| facts.0[index])
    }
}
