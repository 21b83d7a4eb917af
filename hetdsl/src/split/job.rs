//! What all of a split launch's devices know of it, and how it is cut into blocks.

use super::block::{ArrayUse, Block};
use super::kernel::SplitKernel;
use super::ranks;
use crate::launch::offload::clamp;
use crate::lock;
use crate::memory::{Holder, IndexSet, Section};
use kernels_gen::analysis::range::Ranges;
use kernels_gen::gpu::payloads;
use kernels_gen::low::{ReductionKind, fold};
use std::ops::Range;
use std::sync::Arc;

/// The cache of blocks is sized for a few kinds of launch, each of which has a block for every rank.
const CACHED_BLOCKS: usize = 256;
const CACHED_BLOCKS_PER_RANK: usize = 4;
/// A loop of this many iterations is cut at multiples of `GRAIN`, which keeps vectors and warps aligned.
const LONG: u64 = 1 << 18;
const GRAIN: u64 = 256;

pub(super) struct Job {
    pub kernel: &'static SplitKernel,
    /// The launch's parameters, and last the window of all its iterations.
    pub values: Vec<u64>,
    /// The ranges for those parameters.
    pub whole: Arc<Ranges>,
    pub arrays: Vec<JobArray>,
    /// The reductions' values before the launch.
    pub initial: Vec<u64>,
}

pub(super) struct JobArray {
    /// Its index among the kernel's arrays, and among its captures.
    pub index: usize,
    pub capture: usize,
    pub section: Section,
    /// The bytes of an element.
    pub size: usize,
}

impl Job {
    pub fn iterations(&self) -> u64 {
        self.whole.extents[0]
    }

    pub fn empty_sets(&self) -> Vec<IndexSet> {
        vec![IndexSet::default(); self.arrays.len()]
    }

    /// The parameters that run only these iterations.
    pub fn values_for(&self, iterations: &Range<u64>) -> Vec<u64> {
        [&self.values[..self.values.len() - 2], &[iterations.start, iterations.end - iterations.start]]
            .concat()
    }

    /// `iterations` is not empty.
    pub fn block(&self, iterations: Range<u64>) -> Arc<Block> {
        let key = (Arc::as_ptr(&self.whole).addr(), iterations.clone());
        if let Some((_, block)) = lock(&self.kernel.blocks).get(&key) {
            return block.clone();
        }
        let ranges = self.kernel.executor.dissect(&self.values_for(&iterations));
        let ranges = Arc::new(ranges.expect("the head is the same for every window"));
        let of = |array: &JobArray| {
            let footprint = &ranges.footprints[array.index];
            let set =
                |list: &[Range<u64>]| list.iter().map(|range| clamp(range, array.section.len)).collect();
            let (written, mut needed): (IndexSet, IndexSet) = (set(&footprint.stores), set(&footprint.loads));
            let is_read = !self.whole.footprints[array.index].read.is_empty();
            if !footprint.overwritten || is_read || self.whole.may_fault {
                needed.extend(written.runs());
            }
            ArrayUse { written, needed }
        };
        let block = Arc::new(Block { iterations, uses: self.arrays.iter().map(of).collect(), ranges });
        let mut blocks = lock(&self.kernel.blocks);
        if blocks.len() >= CACHED_BLOCKS + CACHED_BLOCKS_PER_RANK * ranks::size() {
            blocks.clear();
        }
        blocks.insert(key, (self.whole.clone(), block.clone()));
        block
    }

    /// A good place near `position` to cut `within`.
    pub fn cut_near(&self, position: u64, within: &Range<u64>) -> u64 {
        let grain = if self.iterations() >= LONG { GRAIN } else { 1 };
        position.checked_next_multiple_of(grain).unwrap_or(u64::MAX).clamp(within.start, within.end)
    }

    /// One block for each weight, or none for a share that is empty. Fails if they may write the same elements.
    pub fn slabs(&self, within: Range<u64>, weights: &[f64]) -> Option<Vec<Option<Arc<Block>>>> {
        let (total, len) = (weights.iter().sum::<f64>(), (within.end - within.start) as f64);
        let (mut sum, mut start, mut written) = (0.0, within.start, self.empty_sets());
        let mut slabs = Vec::with_capacity(weights.len());
        for weight in weights {
            sum += weight;
            let position =
                if sum >= total { within.end } else { within.start + (len * sum / total).round() as u64 };
            let end = if sum == 0.0 { start } else { self.cut_near(position, &within) };
            let slab = (start < end).then(|| self.block(start..end));
            if let Some(slab) = &slab {
                if slab.clashes(&written) {
                    return None;
                }
                slab.add_written_to(&mut written);
            }
            slabs.push(slab);
            start = end;
        }
        Some(slabs)
    }

    /// The bytes that would have to move if the loop's two halves changed places.
    pub fn local_bytes(&self) -> usize {
        let count = self.iterations();
        let (all, half) = (self.block(0..count), self.block(0..count.div_ceil(2)));
        let beyond = |n: usize| all.uses[n].needed.count().saturating_sub(half.uses[n].needed.count());
        (0..self.arrays.len()).map(|n| 2 * beyond(n) * self.arrays[n].size).sum()
    }

    /// Whether running a block twice gives what running it once does.
    pub fn is_repeatable(&self) -> bool {
        self.whole
            .footprints
            .iter()
            .all(|footprint| footprint.read.is_empty() || footprint.written.is_empty())
    }

    /// Whether the host has everything that a block will change, so that the block could be begun again.
    pub fn is_backed_up(&self, block: &Block) -> bool {
        self.arrays.iter().zip(&block.uses).all(|(array, uses)| {
            array.section.lacking(Holder::Host, &uses.written.and(&uses.needed)).is_empty()
        })
    }

    pub fn has_all(&self, holder: Holder, block: &Block) -> bool {
        self.arrays
            .iter()
            .zip(&block.uses)
            .all(|(array, uses)| array.section.lacking(holder, &uses.needed).is_empty())
    }

    /// Most of a slab, if `holder` can run that much before any halo has come.
    pub fn interior(&self, holder: Holder, slab: &Block) -> Option<Arc<Block>> {
        let Range { start, end } = slab.iterations;
        let margins = std::iter::successors(Some(1), |margin| Some(margin * 4));
        for margin in margins.take_while(|margin| *margin <= slab.len() / 8) {
            // A loop's own ends have no neighbours, unless its indices wrap around.
            let first = if start == 0 { 0 } else { start + margin };
            let last = if end == self.iterations() { end } else { end - margin };
            for iterations in [first..last, start + margin..end - margin] {
                let inner = self.block(iterations);
                // What the slab needs is brought later, and must not overwrite what the interior has written.
                let is_safe = |n: usize| {
                    let (own, all) = (&inner.uses[n], &slab.uses[n]);
                    own.written.without(&own.needed).and(&all.needed).is_empty()
                };
                if self.has_all(holder, &inner) && (0..self.arrays.len()).all(is_safe) {
                    return Some(inner);
                }
            }
        }
        None
    }

    /// What the reductions of a block start from.
    pub fn identities(&self) -> Vec<u64> {
        let start = |(reduction, initial): (&kernels_gen::low::Reduction, &u64)| match reduction.kind {
            ReductionKind::Fold(reducer) => fold::identity(reducer, reduction.ty),
            ReductionKind::Key(_) | ReductionKind::Payload(_) => *initial,
        };
        self.kernel.windowed.reductions.iter().zip(&self.initial).map(start).collect()
    }

    /// Combines the reductions of some iterations into those of the ones before.
    pub fn combine(&self, results: &mut [u64], later: &[u64]) {
        let kernel = &self.kernel.windowed;
        for (index, reduction) in kernel.reductions.iter().enumerate() {
            match reduction.kind {
                ReductionKind::Fold(reducer) => {
                    results[index] = fold::reduce(reducer, reduction.ty, results[index], later[index]);
                }
                ReductionKind::Key(order)
                    if fold::binary(order, reduction.ty, later[index], results[index]) != 0 =>
                {
                    payloads(kernel, index).chain([index]).for_each(|leaf| results[leaf] = later[leaf]);
                }
                ReductionKind::Key(_) | ReductionKind::Payload(_) => {}
            }
        }
    }
}
