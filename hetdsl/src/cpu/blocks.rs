//! Cuts a launch's index space into blocks.
//!
//! The cut depends on the launch alone, never on the threads, so float reductions repeat exactly. Each block
//! is a run of consecutive iterations, so the order of the blocks is the serial order.

use super::{Head, Items};
use std::ops::Range;

/// The most loops that the compiler asks to have cut.
const LEVELS: usize = 4;
/// Below this many operations, waking a thread costs more than it saves.
const PARALLEL_WORK: u64 = 1 << 17;
const BLOCK_WORK: u64 = 1 << 14;
const MAX_BLOCKS: u64 = 4096;
/// With this many blocks, cutting an inner loop too would only shorten its runs.
const ENOUGH_BLOCKS: usize = 128;
/// The limit where each block holds its own copy of an array.
const MAX_PRIVATE_BLOCKS: u64 = 64;

/// The size of one launch.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    extents: [usize; LEVELS],
    work: u64,
}

impl Plan {
    /// `extents` bounds the length of each parallel loop, and `work` estimates the launch's scalar operations.
    /// They steer the cut only: the last block of each loop runs to its real end.
    pub fn new(extents: &[u64], work: u64) -> Self {
        let extent = |level: usize| extents.get(level).map_or(1, |&extent| extent.max(1) as usize);
        Self { extents: std::array::from_fn(extent), work }
    }
}

/// What the compiler knows of a nest that bears on the cut.
#[derive(Clone, Copy, Debug)]
pub struct Nest {
    /// For each loop that may be cut, from the outermost, the multiple in which it runs best.
    pub grains: &'static [usize],
    /// The rows and columns of the tiles in which a nest of two loops is best walked.
    pub tile: Option<[usize; 2]>,
    pub accumulates: bool,
}

/// A plan's blocks.
#[derive(Debug)]
pub struct Blocks {
    plan: Plan,
    steps: [usize; LEVELS],
    counts: [usize; LEVELS],
    tile: Option<[usize; 2]>,
}

impl Blocks {
    pub(super) fn new(plan: Plan, nest: &Nest) -> Self {
        let [rows, columns, ..] = plan.extents;
        // A bound that exceeds the work is loose, and most of its tiles would be empty.
        let tight = (rows as u64).checked_mul(columns as u64).is_some_and(|cells| cells <= plan.work);
        let tile =
            nest.tile.filter(|&[high, wide]| tight && high > 1 && rows > 1 && (1..columns).contains(&wide));
        let mut blocks = Self { plan, steps: [usize::MAX; LEVELS], counts: [1; LEVELS], tile };
        if plan.work < PARALLEL_WORK {
            return blocks;
        }
        let limit = if nest.accumulates { MAX_PRIVATE_BLOCKS } else { MAX_BLOCKS };
        let wanted = (plan.work / BLOCK_WORK).min(limit) as usize;
        for (level, &grain) in nest.grains.iter().enumerate() {
            let extent = plan.extents[level];
            let grain = match tile {
                Some([high, _]) if level == 0 => high.min(extent.div_ceil(16)),
                _ if extent / 2 >= grain => grain,
                _ => 1,
            };
            let step = extent.div_ceil(grain).div_ceil(wanted / blocks.count()).saturating_mul(grain);
            blocks.steps[level] = step;
            blocks.counts[level] = extent.div_ceil(step);
            if step > 1 || blocks.count() >= ENOUGH_BLOCKS {
                break;
            }
        }
        blocks
    }

    pub(super) fn count(&self) -> usize {
        self.counts.iter().product()
    }

    pub(super) fn work(&self) -> u64 {
        self.plan.work
    }

    pub(super) fn pieces(&self, mut block: usize) -> Pieces {
        let mut whole = Piece([const { 0..usize::MAX }; LEVELS]);
        for level in (0..LEVELS).rev() {
            let (step, count) = (self.steps[level], self.counts[level]);
            let index = block % count;
            block /= count;
            whole.0[level] = index * step..if index + 1 == count { usize::MAX } else { (index + 1) * step };
        }
        let [rows, columns, ..] = &whole.0;
        let [height, width, ..] = self.plan.extents;
        let walk = self.tile.filter(|_| self.counts[1] == 1).map(|size| TileWalk {
            size,
            band: rows.start,
            row: rows.start,
            column: columns.start,
            end: [rows.end.min(height), width],
        });
        Pieces { whole: Some(whole), walk }
    }
}

/// A box of the index space: for each loop, the positions of the iterations to run.
#[derive(Clone, Debug)]
pub struct Piece([Range<usize>; LEVELS]);

impl Piece {
    /// The items of `head`, the loop at `level`, that lie in this piece.
    ///
    /// # Safety
    /// As for [`Items::new`].
    #[inline(always)]
    pub unsafe fn items<H: Head>(&self, level: usize, head: H) -> Items<H> {
        // SAFETY: passed on to the caller.
        unsafe { Items::new(head, self.0[level].clone()) }
    }
}

/// The pieces of one block: itself, or the rows of each of its tiles.
pub(super) struct Pieces {
    whole: Option<Piece>,
    walk: Option<TileWalk>,
}

struct TileWalk {
    size: [usize; 2],
    /// The first row of the current tile.
    band: usize,
    row: usize,
    column: usize,
    end: [usize; 2],
}

impl Pieces {
    #[inline]
    pub fn next(&mut self) -> Option<Piece> {
        let Some(walk) = &mut self.walk else { return self.whole.take() };
        let [high, wide] = walk.size;
        if walk.row >= walk.band.saturating_add(high).min(walk.end[0]) {
            walk.column += wide;
            if walk.column >= walk.end[1] {
                (walk.band, walk.column) = (walk.band.saturating_add(high), 0);
            }
            walk.row = walk.band;
        }
        if walk.row >= walk.end[0] {
            return None;
        }
        let mut piece = Piece([const { 0..usize::MAX }; LEVELS]);
        (piece.0[0], piece.0[1]) = (walk.row..walk.row + 1, walk.column..walk.column + wide);
        walk.row += 1;
        Some(piece)
    }

    /// Drops the pieces that come after the latest one in serial order.
    pub fn keep_earlier(&mut self) {
        if let Some(walk) = &mut self.walk {
            walk.end[0] = walk.row - 1;
        }
    }
}
