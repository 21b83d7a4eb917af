//! What a launch of a nest runs: scalar code on the host, and kernels in order.

use crate::analysis::prove::Verifier;
use crate::analysis::range::{Analyser, Claim, Ranges};
use crate::ir::CaptureId;
use crate::low::tidy::Draft;
use crate::low::{self, Expr, Kernel, ReductionId, Stmt, VarId};
use crate::types::Type;
use std::sync::Arc;

#[derive(Clone)]
pub struct Region {
    /// The tables of the host's code. A kernel reads its variables as parameters with `Source::Host`.
    pub host: Kernel,
    /// Changes nothing but variables, so the launch can still be given up after it.
    pub setup: Vec<Stmt>,
    pub steps: Vec<Step>,
    pub finish: Vec<Stmt>,
    /// The nest as it was written. If this is present, the steps are right only where it cannot fault.
    pub faultless: Vec<Arc<Kernel>>,
    /// Loops that are not launched, but whose iterations must be independent for the steps to be right.
    pub proofs: Vec<Arc<(Kernel, Verifier)>>,
    pub traits: Traits,
    /// What was done, for `inspect` and `--explain`.
    pub explanation: String,
}

#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// In this many launches from the first, a fault may be one that Rust would not reach. Nothing has changed by
    /// then, so the user's loop can be run.
    pub speculated: usize,
    /// Its kernels share arrays that are too scattered to be split among devices.
    pub is_sorting: bool,
    /// It holds only for some arguments, beyond the loop being independent as it is written.
    pub is_transformed: bool,
    /// It rests on indices that the macro cannot see.
    pub is_unsure: bool,
    /// Some of its loops have become one, and what was done about each pair of neighbours.
    pub is_fused: bool,
    pub joining: Vec<String>,
    /// Scalars pass between its kernels in the memory of one device.
    pub has_cells: bool,
    /// Each array that needs atomics, and whether iterations hit it at places that the prover cannot follow.
    pub contended: Vec<(String, bool)>,
    /// Each variable and array that terms are combined into, and how.
    pub reduced: Vec<(String, crate::ir::Reducer)>,
}

#[derive(Clone)]
pub enum Step {
    /// Makes an array with unspecified contents. It is scratch, or the new elements of a `Vec` that is pushed to.
    Allocate {
        capture: CaptureId,
        element: Type,
        len: Expr,
    },
    Launch(Launch),
    /// Exchanges two scratch arrays.
    Swap([CaptureId; 2]),
    /// A time loop, which makes no array.
    Repeat {
        count: Expr,
        steps: Vec<Step>,
    },
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    /// Another way to do the same work, if this one suits only a GPU.
    pub for_cores: Option<Box<Launch>>,
    /// For each reduction, the host's variable that gives its start and takes its result.
    pub totals: Vec<VarId>,
    /// A flag after which no later iteration matters, so that a search can run a part of the loop at a time.
    pub until: Option<ReductionId>,
    pub verifier: Arc<Verifier>,
    /// What the range analysis must prove.
    assumptions: Vec<Claim>,
}

impl Launch {
    pub(super) fn new(draft: Draft, totals: Vec<VarId>, verifier: impl FnOnce(&Kernel) -> Verifier) -> Self {
        let kernel = draft.finish();
        let (assumptions, verifier) = (assumptions(&kernel), verifier(&kernel).into());
        Launch { kernel: kernel.into(), for_cores: None, totals, until: None, verifier, assumptions }
    }

    /// Whether the kernel may be launched with these parameters. `ranges` are `analyser`'s for them.
    pub fn holds(&self, params: &[u64], analyser: &Analyser, ranges: &Ranges) -> bool {
        self.assumptions.iter().all(|claim| analyser.knows(&ranges.facts, claim))
            && self.verifier.check(params).is_ok()
    }
}

pub(super) fn assumptions(kernel: &Kernel) -> Vec<Claim> {
    let mut claims = Vec::new();
    low::walk(&kernel.body, &mut |stmt| match stmt {
        Stmt::Check { holds, fault, .. } if kernel.faults[fault.0].is_assumption() => {
            claims.push(Claim::Holds(holds.clone()))
        }
        _ => {}
    });
    claims
}

impl Region {
    /// Whether some of its kernels are launched several times.
    pub fn repeats(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Repeat { .. }))
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        let steps = self.steps.iter().flat_map(|step| {
            if let Step::Repeat { steps, .. } = step { steps } else { std::slice::from_ref(step) }
        });
        steps.filter_map(|step| if let Step::Launch(launch) = step { Some(launch) } else { None })
    }
}
