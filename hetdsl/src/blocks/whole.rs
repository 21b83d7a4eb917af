//! All of a launch, from which blocks are cut.

use super::block::ArrayUse;
use super::{Block, Contest, Windowed, clamp};
use crate::memory::{IndexSet, Section};
use kernels_gen::analysis::range::Ranges;
use std::ops::Range;
use std::sync::Arc;

/// A loop of this many iterations is cut at multiples of `GRAIN`, which keeps vectors and warps aligned.
const LONG: u64 = 1 << 18;
const GRAIN: u64 = 256;

pub(crate) struct Loop {
    pub windowed: &'static Windowed,
    /// The launch's parameters, and last the window of all its iterations.
    pub values: Vec<u64>,
    /// The ranges for those parameters.
    pub whole: Arc<Ranges>,
    pub arrays: Vec<LoopArray>,
}

pub(crate) struct LoopArray {
    /// Its index among the kernel's arrays, and among its captures.
    pub index: usize,
    pub capture: usize,
    pub section: Section,
    /// The bytes of an element.
    pub size: usize,
    /// Present if blocks that run at the same time may write in the same ranges.
    pub contest: Option<Contest>,
}

impl Loop {
    pub fn iterations(&self) -> u64 {
        self.whole.extents[0]
    }

    /// The parameters that run only these iterations.
    pub fn values_for(&self, iterations: &Range<u64>) -> Vec<u64> {
        [&self.values[..self.values.len() - 2], &[iterations.start, iterations.end - iterations.start]]
            .concat()
    }

    /// `iterations` is not empty.
    pub fn block(&self, iterations: Range<u64>) -> Arc<Block> {
        self.windowed.block(&self.whole, iterations.clone(), || {
            let ranges = self.windowed.executor.dissect(&self.values_for(&iterations));
            let ranges = Arc::new(ranges.expect("the head is the same for every window"));
            let of = |array: &LoopArray| {
                let footprint = &ranges.footprints[array.index];
                let [loaded, written]: [IndexSet; 2] = [&footprint.loads, &footprint.stores]
                    .map(|sites| sites.iter().map(|(_, range)| clamp(range, array.section.len)).collect());
                let all: IndexSet = loaded.runs().chain(written.runs()).collect();
                let is_read = !self.whole.footprints[array.index].read.is_empty();
                let is_replaced = footprint.overwritten && !is_read && !self.whole.may_fault;
                ArrayUse { written, needed: if is_replaced { loaded } else { all.clone() }, all }
            };
            Block { iterations, uses: self.arrays.iter().map(of).collect(), ranges }
        })
    }

    /// A block's first iteration alone.
    pub(super) fn first_of(&self, block: &Block) -> Arc<Block> {
        self.block(block.iterations.start..block.iterations.start + 1)
    }

    /// The memory of all that a block reads or writes.
    pub fn bytes_of(&self, block: &Block) -> usize {
        self.arrays.iter().zip(&block.uses).map(|(array, uses)| uses.all.count() * array.size).sum()
    }

    /// A good place near `position` to cut `within`.
    pub fn cut_near(&self, position: u64, within: &Range<u64>) -> u64 {
        let grain = if self.iterations() >= LONG { GRAIN } else { 1 };
        position.checked_next_multiple_of(grain).unwrap_or(u64::MAX).clamp(within.start, within.end)
    }
}
