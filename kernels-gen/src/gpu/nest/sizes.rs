//! A launch's sizes, rounded. They are all that the choice of a schedule may depend on, so launches of about
//! one size share it, and a launch gets the same schedule whatever ran before it.

use crate::analysis::range::{Footprint, Ranges};
use crate::gpu::code::{Alignment, Input, Trips};
use crate::low::{ArrayId, Kernel, Label, ParamId};

/// Below this much work, starting a kernel costs more than running it.
const LIGHT: u64 = 1 << 16;
/// Below this much, what alignment would allow is not worth compiling more variants for.
const HEAVY: u64 = 1 << 22;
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
    pub trips: Vec<(Label, Trips)>,
    /// By array, the end of what is written.
    pub written: Vec<u64>,
    /// By level, whether the rows along it seem to start at odd places in an array that is written.
    pub staggered: Vec<bool>,
    pub work: u64,
    pub alignment: Alignment,
}

impl Effort {
    pub fn for_launch(ranges: &Ranges) -> Self {
        if work(ranges) < LIGHT { Effort::Least } else { Effort::Best }
    }
}

impl Sizes {
    pub fn new(ranges: &Ranges, effort: Effort, alignment: impl FnOnce() -> Alignment) -> Self {
        if effort == Effort::Least {
            let extents = vec![SOME; ranges.extents.len()];
            let (trips, written, staggered, alignment) = Default::default();
            return Self { effort, extents, trips, written, staggered, work: 0, alignment };
        }
        let matters = effort == Effort::Everything || iterations(ranges) >= LARGE;
        let round = |number: u64| number.min(1 << 62).next_power_of_two();
        Self {
            effort,
            extents: ranges.extents.iter().map(|&extent| round(extent)).collect(),
            trips: ranges
                .trips
                .iter()
                .zip(&ranges.counts)
                .map(|(&(label, likely), counts)| {
                    let most = (*counts.end() < i32::MAX as u64).then(|| round(*counts.end()));
                    (
                        label,
                        Trips {
                            likely: round(likely),
                            most,
                            least: counts.start().checked_ilog2().map_or(0, |power| 1 << power),
                        },
                    )
                })
                .collect(),
            written: ranges.footprints.iter().map(|footprint| round(footprint.written.end)).collect(),
            staggered: (0..ranges.extents.len())
                .map(|level| matters && is_staggered(ranges, level))
                .collect(),
            work: round(work(ranges)),
            alignment: if effort == Effort::Everything || work(ranges) >= HEAVY {
                alignment()
            } else {
                Alignment::default()
            },
        }
    }
}

impl Alignment {
    /// `arrays` are those that start at a multiple of the widest access.
    pub fn new(kernel: &Kernel, params: &[u64], ranges: &Ranges, arrays: Vec<ArrayId>) -> Self {
        let params =
            kernel.params.iter().zip(params).enumerate().filter(|(_, (param, _))| param.ty.is_integer());
        let params = params.map(|(index, (_, leaf))| (Input::Param(ParamId(index)), *leaf));
        let head = ranges
            .head
            .iter()
            .enumerate()
            .filter(|(_, (var, _))| kernel.vars.get(var.0).is_some_and(|var| var.ty.is_integer()));
        let inputs = params.chain(head.map(|(index, (_, leaf))| (Input::Head(index), *leaf)));
        // An input may be given in 32 bits.
        let inputs = inputs
            .filter(|(_, leaf)| *leaf as u32 != 0)
            .map(|(input, leaf)| (input, 1 << leaf.trailing_zeros().min(2)));
        let arrays = arrays.into_iter().filter(|array| kernel.is_global(*array));
        Self { inputs: inputs.collect(), arrays: arrays.collect() }
    }
}

/// `Ranges::work` takes no account of a long loop whose bounds come from an array.
fn work(ranges: &Ranges) -> u64 {
    let longest = ranges.trips.iter().skip(ranges.extents.len()).map(|&(_, trips)| trips).max();
    ranges.work.max(iterations(ranges).saturating_mul(longest.unwrap_or(1).max(1)))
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
