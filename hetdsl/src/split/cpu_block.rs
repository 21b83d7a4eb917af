//! The CPU's blocks of a split launch. Its code is in the user's function, so each piece is handed back as a plan,
//! and the launch is asked again when that has run.

use super::block::Block;
use super::shared::Shared;
use super::tasks::{BlockFault, Failure, Outcome, work_of_one};
use crate::cpu::{self, Plan};
use crate::memory::Holder;
use crate::{Error, profile};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

/// A block that another device may finish first is run in up to this many pieces, so that the CPU can stop.
const MOST_SLICES: u64 = 8;
/// Each is expected to last at least this many seconds.
const SHORTEST_SLICE: f64 = 4e-3;

/// A block that the CPU has begun.
pub(super) struct CpuBlock {
    worker: usize,
    block: Arc<Block>,
    /// The first is running, once a plan has been given.
    pieces: VecDeque<Range<u64>>,
    /// The first piece, if it may run before the incoming elements have arrived.
    early: Option<Arc<Block>>,
    is_provided: bool,
    ran: u64,
    since: Instant,
    /// The seconds spent waiting for others.
    waited: f64,
    outcome: Outcome,
}

impl CpuBlock {
    pub fn new(shared: &Shared, worker: usize, block: Arc<Block>) -> CpuBlock {
        let (job, since) = (&shared.job, Instant::now());
        let (parts, early) = shared.pieces(Holder::Host, &block);
        let mut pieces: VecDeque<_> = parts.iter().map(|part| part.iterations.clone()).collect();
        if !shared.is_in_slabs && job.is_repeatable() {
            let seconds = block.len() as f64 * work_of_one(job) / shared.tasks().workers[worker].speed();
            let step = block.len().div_ceil(((seconds / SHORTEST_SLICE) as u64).clamp(1, MOST_SLICES));
            let Range { start, end } = block.iterations;
            pieces = (start..end).step_by(step as usize).map(|first| first..end.min(first + step)).collect();
        }
        let (early, outcome) = ((early > 0).then(|| parts[0].clone()), Outcome::default());
        CpuBlock { worker, block, pieces, early, is_provided: false, ran: 0, since, waited: 0.0, outcome }
    }

    /// The next piece's plan. Without one, the block has been reported to `tasks`.
    pub fn plan(mut self, shared: &Shared) -> Option<(CpuBlock, Plan)> {
        let job = &shared.job;
        let is_wanted =
            |piece: &Range<u64>| self.outcome.fault.as_ref().is_none_or(|(first, _)| piece.start < *first);
        let pieces = std::mem::take(&mut self.pieces).into_iter().filter(is_wanted).collect();
        self.pieces = pieces;
        // Also after a fault, since all of the block then counts as written, and must hold valid values.
        if let Err(error) = self.provide(shared) {
            let is_revocable = self.ran == 0 || job.is_repeatable();
            shared.update(|tasks| {
                tasks.fail(job, self.worker, Failure { error, is_lost: false, is_revocable })
            });
            return None;
        }
        let next = self.pieces.front().cloned().filter(|_| !shared.tasks().is_done(&self.block));
        let Some(piece) = next else {
            let ran = self.block.iterations.start..self.block.iterations.start + self.ran;
            profile::record("cpu", &job.kernel.windowed.name, 0, Some(&ran), self.since);
            let seconds = Some(self.since.elapsed().as_secs_f64() - self.waited);
            shared.update(|tasks| {
                tasks.complete(job, self.worker, self.ran, Outcome { seconds, ..self.outcome })
            });
            return None;
        };
        let work = (piece.end - piece.start) as f64 / self.block.len() as f64 * self.block.ranges.work as f64;
        let plan = Plan::window(&self.block.ranges.extents, work as u64, piece);
        Some((self, plan))
    }

    fn provide(&mut self, shared: &Shared) -> Result<(), Error> {
        let wanted = match self.early.take() {
            _ if self.is_provided => return Ok(()),
            Some(early) => early,
            None => {
                let since = Instant::now();
                shared.wait_for_incoming()?;
                self.waited += since.elapsed().as_secs_f64();
                self.block.clone()
            }
        };
        self.is_provided = Arc::ptr_eq(&wanted, &self.block);
        shared
            .job
            .arrays
            .iter()
            .zip(&wanted.uses)
            .try_for_each(|(array, uses)| array.section.fetch(&uses.needed))
    }

    /// Notes that the plan has run, and gave these reductions.
    pub fn ran(&mut self, reductions: Vec<u64>) {
        let piece = self.pieces.pop_front().expect("a plan was given for it");
        self.ran += piece.end - piece.start;
        self.outcome.reductions.push((piece.start, reductions));
        if let Some(fault) = cpu::take_held_fault() {
            self.outcome.add_fault(piece.start, BlockFault::Cpu(fault));
        }
    }
}
