//! Cuts a launch's index space into blocks, and shares them among threads.
//!
//! The cut depends on the launch alone, never on the threads, so float reductions repeat exactly. Unless rows run
//! together, each block is a run of consecutive iterations, so the order of the blocks is the serial order.

use crossbeam_utils::CachePadded;
use kernels_gen::analysis::range::Ranges;
use kernels_gen::cpu::Choice;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Below this many cycles for it, asking a thread to help costs more than it saves.
const THREAD_CYCLES: f64 = 1e4;
/// The least cycles in a block, while there are fewer than [`ENOUGH_BLOCKS`] and beyond that.
const BLOCK_CYCLES: [f64; 2] = [5e3, 1e5];
const ENOUGH_BLOCKS: f64 = 64.0;
const MOST_BLOCKS: f64 = 1024.0;
/// The blocks of a launch whose variant a test has asked for, however small it is.
const FORCED_BLOCKS: u64 = 5;

pub(super) struct Blocks {
    /// For each level that is cut, the iterations in a block and the number of blocks along it.
    cuts: Vec<(u64, usize)>,
    /// The most threads that are worth asking.
    threads: usize,
}

impl Blocks {
    pub fn new(choice: &Choice, ranges: &Ranges, is_forced: bool) -> Blocks {
        let [small, large] = BLOCK_CYCLES.map(|cycles| choice.cycles / cycles);
        let (mut wanted, threads) = match (choice.cycles / THREAD_CYCLES) as usize {
            _ if is_forced => (FORCED_BLOCKS, 2),
            0 | 1 => (1, 1),
            threads => (small.min(large.max(ENOUGH_BLOCKS)).min(MOST_BLOCKS) as u64, threads),
        };
        let mut cut = |(level, &grain): (usize, &u64)| {
            // Where the bound of a count is loose, its likely value serves. The last block runs to the real end.
            let likely = ranges.trips.get(level).map_or(0, |&(_, trips)| trips);
            let extent = if level == 0 {
                ranges.extents[0]
            } else {
                ranges.extents[level].min(likely.saturating_mul(2))
            }
            .max(1);
            let step = extent.div_ceil(grain).div_ceil(wanted).saturating_mul(grain);
            let count = extent.div_ceil(step);
            wanted = if step > grain { 1 } else { wanted.div_ceil(count) };
            (step, count as usize)
        };
        Blocks { cuts: choice.grains.iter().enumerate().map(&mut cut).collect(), threads }
    }

    pub fn count(&self) -> usize {
        self.cuts.iter().map(|&(_, count)| count).product()
    }

    /// Writes the first iteration and the end of each level that is cut.
    pub fn write_bounds(&self, mut block: usize, words: &mut [u64]) {
        for (level, &(step, count)) in self.cuts.iter().enumerate().rev() {
            let first = (block % count) as u64 * step;
            (words[2 * level], words[2 * level + 1]) =
                (first, if block % count + 1 == count { u64::MAX } else { first + step });
            block /= count;
        }
    }
}

/// The blocks that nobody has taken. Each thread starts on its own share, which is still in its cache from the last
/// launch, and then steals from the others'.
pub(super) struct Shares(Vec<Share>);

/// A range of blocks as two halves of a word.
struct Share(CachePadded<AtomicU64>);

fn pack(blocks: Range<usize>) -> u64 {
    (blocks.end as u64) << 32 | blocks.start as u64
}

impl Shares {
    pub fn new(blocks: &Blocks) -> Shares {
        let threads = rayon::current_num_threads().min(blocks.count()).min(blocks.threads);
        let boundary = |share: usize| share * blocks.count() / threads;
        Shares(
            (0..threads)
                .map(|share| Share(AtomicU64::new(pack(boundary(share)..boundary(share + 1))).into()))
                .collect(),
        )
    }

    pub fn threads(&self) -> usize {
        self.0.len()
    }

    /// Takes blocks for this thread until none is left.
    pub fn blocks(&self, thread: usize) -> impl Iterator<Item = usize> {
        (0..self.threads()).flat_map(move |distance| {
            let share = &self.0[(thread + distance) % self.threads()];
            std::iter::from_fn(move || share.take(distance == 0))
        })
    }
}

impl Share {
    /// Its owner takes from the front and others from the back, so that its owner's blocks stay adjacent.
    fn take(&self, is_owner: bool) -> Option<usize> {
        let mut block = None;
        let shorten = |word: u64| {
            let mut blocks = word as u32 as usize..(word >> 32) as usize;
            block = if is_owner { blocks.next() } else { blocks.next_back() };
            block.map(|_| pack(blocks))
        };
        let _ = self.0.fetch_update(Relaxed, Relaxed, shorten);
        block
    }
}
