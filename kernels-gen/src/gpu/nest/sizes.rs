//! A launch's sizes, rounded. They are all that the choice of a schedule may depend on, so launches of about
//! one size share it, and a launch gets the same schedule whatever ran before it.

use crate::analysis::range::{Footprint, Ranges};
use crate::low::Label;

/// Below this much work, starting a kernel costs more than running it.
const LIGHT: u64 = 1 << 16;
/// What stands for every extent of a light launch.
const SOME: u64 = 256;

/// Below this many iterations, it matters little where rows start.
const LARGE: u64 = 1 << 20;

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
    pub extents: Vec<u64>,
    pub trips: Vec<(Label, u64)>,
    /// By array, the end of what is written.
    pub written: Vec<u64>,
    /// By level, whether the rows along it seem to start at odd places in an array that is written.
    pub staggered: Vec<bool>,
    pub work: u64,
}

impl Effort {
    pub fn for_launch(ranges: &Ranges) -> Self {
        // The work takes no account of a long loop whose bounds come from an array.
        let longest = ranges.trips.iter().skip(ranges.extents.len()).map(|&(_, trips)| trips).max();
        if ranges.work.max(iterations(ranges).saturating_mul(longest.unwrap_or(1).max(1))) < LIGHT {
            Effort::Least
        } else {
            Effort::Best
        }
    }
}

impl Sizes {
    pub fn new(ranges: &Ranges, effort: Effort) -> Self {
        if effort == Effort::Least {
            let extents = vec![SOME; ranges.extents.len()];
            let (trips, written, staggered) = Default::default();
            return Self { effort, extents, trips, written, staggered, work: 0 };
        }
        let matters = effort == Effort::Everything || iterations(ranges) >= LARGE;
        let round = |number: u64| number.min(1 << 62).next_power_of_two();
        Self {
            effort,
            extents: ranges.extents.iter().map(|&extent| round(extent)).collect(),
            trips: ranges.trips.iter().map(|&(label, trips)| (label, round(trips))).collect(),
            written: ranges.footprints.iter().map(|footprint| round(footprint.written.end)).collect(),
            staggered: (0..ranges.extents.len())
                .map(|level| matters && is_staggered(ranges, level))
                .collect(),
            work: round(ranges.work),
        }
    }
}

fn iterations(ranges: &Ranges) -> u64 {
    ranges.extents.iter().fold(1, |all, extent| extent.saturating_mul(all))
}

/// A guess from the extent of what is written, which is a row longer than the distance from the first to the last.
fn is_staggered(ranges: &Ranges, level: usize) -> bool {
    let (row, iterations) = (ranges.extents[level], iterations(ranges));
    iterations.checked_div(row) > Some(1)
        && ranges.footprints.iter().any(|Footprint { written, .. }| {
            let (distance, gaps) = ((written.end - written.start).saturating_sub(row), iterations / row - 1);
            let pitch = if distance.is_multiple_of(gaps) { distance / gaps } else { distance };
            !pitch.is_multiple_of(8)
        })
}
