//! What all of a split launch's devices know of it, and how it is cut into slabs.

use super::kernel::SplitKernel;
use crate::blocks::{Block, Loop};
use crate::memory::{Holder, IndexSet};
use kernels_gen::gpu::payloads;
use kernels_gen::low::{ReductionKind, fold};
use std::ops::{Deref, Range};
use std::sync::Arc;

/// A loop that does fewer operations than this for each byte of its own data should not have the data follow it.
pub(super) const WORTH_MOVING: u64 = 500;
/// Private copies of this many bytes cost no more than handing out the slabs.
const FREE_COPIES: usize = 64 << 10;

pub(super) struct Job {
    pub kernel: &'static SplitKernel,
    pub launch: Loop,
    /// The reductions' values before the launch.
    pub initial: Vec<u64>,
}

impl Deref for Job {
    type Target = Loop;

    fn deref(&self) -> &Loop {
        &self.launch
    }
}

impl Job {
    pub fn empty_sets(&self) -> Vec<IndexSet> {
        vec![IndexSet::default(); self.arrays.len()]
    }

    /// One block for each weight, or none for a share that is empty. Fails if they may write the same elements, and
    /// private copies of those cannot be merged or would cost too much.
    pub fn slabs(&self, within: Range<u64>, weights: &[f64]) -> Option<Vec<Option<Arc<Block>>>> {
        let (total, len) = (weights.iter().sum::<f64>(), (within.end - within.start) as f64);
        let (mut sum, mut start, mut slabs) = (0.0, within.start, Vec::with_capacity(weights.len()));
        for weight in weights {
            sum += weight;
            let position =
                if sum >= total { within.end } else { within.start + (len * sum / total).round() as u64 };
            let end = if sum == 0.0 { start } else { self.cut_near(position, &within) };
            slabs.push((start < end).then(|| self.block(start..end)));
            start = end;
        }
        let mut copied = 0;
        for (n, contested) in
            self.contested(slabs.iter().flatten()).iter().enumerate().filter(|(_, set)| !set.is_empty())
        {
            self.kernel.merges[self.arrays[n].index]?;
            let copies = slabs.iter().flatten().map(|slab| slab.uses[n].all.and(contested).count());
            copied += copies.sum::<usize>() * self.arrays[n].size;
        }
        let pays = || {
            let all = self.block(within);
            copied <= (self.bytes_of(&all) / 4).max((all.ranges.work / WORTH_MOVING) as usize)
        };
        (copied <= FREE_COPIES || pays()).then_some(slabs)
    }

    /// By array, the elements that more than one of `blocks` may write.
    pub fn contested<'a>(&self, blocks: impl Iterator<Item = &'a Arc<Block>>) -> Vec<IndexSet> {
        let (mut written, mut contested) = (self.empty_sets(), self.empty_sets());
        for block in blocks {
            for (n, uses) in block.uses.iter().enumerate() {
                contested[n].extend(uses.written.and(&written[n]).runs());
            }
            block.add_written_to(&mut written);
        }
        contested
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
        self.windowed.kernel.reductions.iter().zip(&self.initial).map(start).collect()
    }

    /// Combines the reductions of some iterations into those of the ones before.
    pub fn combine(&self, results: &mut [u64], later: &[u64]) {
        let kernel = &self.windowed.kernel;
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
