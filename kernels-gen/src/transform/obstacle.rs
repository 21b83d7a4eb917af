//! Why a loop cannot run in parallel, in words for its author.

use super::planner::Planner;
use crate::analysis::prove::{Conflict, Why};
use crate::ir::CaptureId;
use crate::low::{Space, VarId};

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: String,
    pub way_out: &'static str,
    /// What the loop changes from outside it, if that is to blame.
    pub capture: Option<CaptureId>,
    pub is_of_variable: bool,
}

/// How a variable ties an iteration to the earlier ones.
#[derive(Clone, Copy)]
pub(super) enum Tie {
    Recurrence,
    MixedUpdates,
    ForgetsNan,
    FeedsItself,
}

impl Obstacle {
    pub(super) fn new(reason: impl Into<String>, way_out: &'static str) -> Self {
        Obstacle { reason: reason.into(), way_out, capture: None, is_of_variable: false }
    }
}

impl Planner<'_> {
    pub(super) fn blame_array(&self, Conflict { array, why }: Conflict) -> Obstacle {
        let (array, dependence) = (&self.draft.kernel.arrays[array.0], "this loop has a dependence");
        let (name, unproved) = (&array.name, "cannot prove this loop's iterations independent");
        let vouch =
            "if no two iterations touch the same element, say so with `#[offload(unsafe(independent))]`";
        let (reason, way_out) = match why {
            Why::Carried => (
                format!(
                    "{dependence}: an element of `{name}` that one iteration writes is read by another iteration"
                ),
                "write the results to a second array",
            ),
            Why::Overlap => (
                format!("{dependence}: another iteration writes the same element of `{name}`"),
                "give each iteration elements of its own",
            ),
            Why::OneElement => (
                format!("{dependence}: every iteration writes the same element of `{name}`"),
                "reduce into a variable and store that after the loop",
            ),
            Why::FromData => (format!("{unproved}: an index into `{name}` depends on data"), vouch),
            Why::Beyond | Why::Unseen => {
                (format!("{unproved}: an index into `{name}` is too intricate"), vouch)
            }
        };
        let capture = if let Space::Global(capture) = array.space { Some(capture) } else { None };
        Obstacle { reason, way_out, capture, is_of_variable: false }
    }

    pub(super) fn blame_variable(&self, var: VarId, tie: Tie) -> Obstacle {
        let name = match self.draft.kernel.vars[var.0].name.as_str() {
            "" => "the running value".into(),
            name => format!("`{name}`"),
        };
        let (reason, way_out) = match tie {
            Tie::Recurrence => (
                format!("{name} depends on what an earlier iteration left in it"),
                "declare it inside the loop, or write the change as a reduction such as `s += x`",
            ),
            Tie::MixedUpdates => (
                format!("{name} is updated in two ways, so it depends on the order of the iterations"),
                "give each reduction a variable of its own",
            ),
            Tie::ForgetsNan => (
                format!("{name} depends on earlier iterations: a NaN would replace it and then be forgotten"),
                "write `m = m.max(x)` or `if x > m { m = x }`, or their like for a minimum",
            ),
            Tie::FeedsItself => (
                format!("what is added to {name} depends on what earlier iterations have done"),
                "compute the terms in a loop of their own",
            ),
        };
        Obstacle {
            reason,
            way_out,
            capture: self.origin(var).map(|param| param.capture),
            is_of_variable: true,
        }
    }
}
