//! A launch's sizes, rounded. They are all that the choice of a schedule may depend on, so launches of about
//! one size share it, and a launch gets the same schedule whatever ran before it.

use crate::low::Label;
use crate::range::Ranges;

/// Below this much work, starting a kernel costs more than running it.
const LIGHT: u64 = 1 << 16;
/// What stands for every extent of a light launch.
const SOME: u64 = 256;

/// How hard to look for a good schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Only what the clauses ask for.
    Least,
    Best,
    /// Every transformation that is legal, whether or not it pays or regroups a float reduction. For tests.
    Everything,
}

/// Each number is rounded up to a power of two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub effort: Effort,
    pub(super) extents: Vec<u64>,
    pub(super) trips: Vec<(Label, u64)>,
    /// By array, the end of what is written.
    pub(super) written: Vec<u64>,
    pub(super) work: u64,
}

impl Effort {
    pub fn for_launch(ranges: &Ranges) -> Self {
        let iterations = ranges.extents.iter().fold(1, |all, extent| extent.saturating_mul(all));
        if ranges.work.max(iterations) < LIGHT { Effort::Least } else { Effort::Best }
    }
}

impl Sizes {
    pub fn new(ranges: &Ranges, effort: Effort) -> Self {
        if effort == Effort::Least {
            let extents = vec![SOME; ranges.extents.len()];
            return Self { effort, extents, trips: Vec::new(), written: Vec::new(), work: 0 };
        }
        let round = |number: u64| number.min(1 << 62).next_power_of_two();
        Self {
            effort,
            extents: ranges.extents.iter().map(|&extent| round(extent)).collect(),
            trips: ranges.trips.iter().map(|&(label, trips)| (label, round(trips))).collect(),
            written: ranges.footprints.iter().map(|footprint| round(footprint.written.end)).collect(),
            work: round(ranges.work),
        }
    }
}
