//! Decides which stretches of each array get an allocation of their own for a block.
//!
//! A slab of an array of planes is a stretch in each plane. The kernel then takes a pointer for each, and each of
//! its loads and stores uses the one whose stretch holds all that it can reach, or else chooses by its index.

use super::{Block, Loop, clamp};
use crate::memory::{IndexSet, Segment};
use crate::opencl::Info;
use kernels_gen::low::{ArrayId, FIRST_PART, Parts};
use std::cmp::Reverse;
use std::ops::Range;

/// The bytes of a kernel's arguments that a pointer takes, and those that are left for what a back end adds.
const POINTER: usize = 16;
const OWN_ARGUMENTS: usize = 192;

pub(super) struct Part {
    /// An index into the loop's arrays.
    pub array: usize,
    /// By which the kernel knows it. An array's first part has the array's own.
    pub capture: u32,
    pub reach: Range<usize>,
}

impl Part {
    pub fn bytes(&self, whole: &Loop) -> usize {
        let array = &whole.arrays[self.array];
        Segment::aligned(&array.section.absolute(self.reach.clone())).len() * array.size
    }
}

/// The most bytes that a part should have, which leaves room for it to grow.
pub(super) fn largest(info: &Info) -> usize {
    info.max_alloc - info.max_alloc / 16
}

/// Each array has at least one. They come in order.
pub(super) fn parts(whole: &Loop, block: &Block, info: &Info) -> Vec<Part> {
    let mut gaps = Vec::new();
    for (n, (array, uses)) in whole.arrays.iter().zip(&block.uses).enumerate() {
        let (hull, used) = (uses.all.hull().len() * array.size, uses.all.count() * array.size);
        // Another form of the kernel has to be compiled, which a little memory is not worth.
        if hull > largest(info) || hull - used > (hull / 8).max(info.memory / 256) {
            gaps.extend(IndexSet::from(uses.all.hull()).without(&uses.all).runs().map(|gap| (n, gap)));
        }
    }
    let taken = OWN_ARGUMENTS + 8 * whole.values.len() + POINTER * whole.arrays.len();
    gaps.sort_by_key(|(n, gap)| Reverse(gap.len() * whole.arrays[*n].size));
    gaps.truncate(info.max_param_bytes.saturating_sub(taken) / POINTER);

    let mut parts = Vec::new();
    for (n, (array, uses)) in whole.arrays.iter().zip(&block.uses).enumerate() {
        let mut stretches = IndexSet::from(uses.all.hull());
        gaps.iter().filter(|(own, _)| *own == n).for_each(|(_, gap)| stretches.remove(gap.clone()));
        // No cut of the loop shortens what a single iteration may reach, as in a look-up.
        let is_long = |stretch: &Range<usize>| stretch.len() * array.size > largest(info);
        let must_cut = stretches.runs().any(|stretch| is_long(&stretch))
            && whole.first_of(block).uses[n].all.runs().any(|stretch| is_long(&stretch));
        let mut stretches = stretches.runs().flat_map(|stretch| {
            let pieces = if must_cut {
                (stretch.len() * array.size).div_ceil(largest(info)).next_power_of_two()
            } else {
                1
            };
            let step = stretch.len().div_ceil(pieces);
            stretch.clone().step_by(step).map(move |start| start..stretch.end.min(start + step))
        });
        parts.push(Part { array: n, capture: array.capture as u32, reach: stretches.next().unwrap_or(0..0) });
        for reach in stretches {
            parts.push(Part { array: n, capture: FIRST_PART + parts.len() as u32, reach });
        }
    }
    parts
}

/// What the kernel must know of `parts`. Absent if no array has several.
pub(super) fn for_kernel(whole: &Loop, block: &Block, parts: &[Part]) -> Option<Parts> {
    (parts.len() > whole.arrays.len()).then(|| {
        let mut of_sites = vec![Vec::new(); whole.windowed.sites];
        for (n, part) in parts.iter().enumerate() {
            let array = &whole.arrays[part.array];
            let footprint = &block.ranges.footprints[array.index];
            for (site, range) in footprint.loads.iter().chain(&footprint.stores) {
                let range = clamp(range, array.section.len);
                if range.start.max(part.reach.start) < range.end.min(part.reach.end)
                    && of_sites[*site].last() != Some(&n)
                {
                    of_sites[*site].push(n);
                }
            }
        }
        Parts { arrays: parts.iter().map(|part| ArrayId(whole.arrays[part.array].index)).collect(), of_sites }
    })
}
