//! Runs one of the CPU's blocks of a split launch, on the thread that made the launch.

use super::shared::Shared;
use super::tasks::{Failure, Outcome, work_of_one};
use crate::blocks::Block;
use crate::launch::Arg;
use crate::launch::on_cpu::CpuLaunch;
use crate::memory::{Holder, IS_IN_SPLIT_BLOCK};
use crate::{Error, profile};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A block that another device may finish first is run in up to this many pieces, so that the CPU can stop.
const MOST_SLICES: u64 = 8;
/// Each is expected to last at least this many seconds.
const SHORTEST_SLICE: f64 = 4e-3;

/// Reports the block to `tasks` at the end.
pub(super) fn run(shared: &Shared, worker: usize, block: &Arc<Block>, args: &[Arg]) {
    let job = &shared.job;
    let (parts, early) = shared.pieces(Holder::Host, block);
    let mut pieces: Vec<_> = parts.iter().map(|part| part.iterations.clone()).collect();
    if !shared.is_in_slabs && job.is_repeatable() {
        let seconds = block.len() as f64 * work_of_one(job) / shared.tasks().workers[worker].speed();
        let step = block.len().div_ceil(((seconds / SHORTEST_SLICE) as u64).clamp(1, MOST_SLICES));
        let Range { start, end } = block.iterations;
        pieces = (start..end).step_by(step as usize).map(|first| first..end.min(first + step)).collect();
    }
    let mut progress = Progress {
        shared,
        block,
        args,
        ran: 0,
        since: Instant::now(),
        idle: Duration::ZERO,
        outcome: Outcome::default(),
    };
    let has_all = early > 0 && Arc::ptr_eq(&parts[0], block);
    let (first, rest) = pieces.split_at(usize::from(early > 0 && !has_all));
    // The whole block is fetched even after a fault, since all of it then counts as written, and must hold valid values.
    let ended = first.iter().try_for_each(|_| progress.run(&parts[0], first)).and_then(|()| {
        let since = Instant::now();
        if !has_all {
            shared.wait_for_incoming()?;
        }
        progress.idle += since.elapsed();
        progress.run(block, rest)
    });
    let Progress { ran, since, idle, outcome, .. } = progress;
    if let Err(error) = ended {
        let failure = Failure { error, is_lost: false, is_revocable: ran == 0 || job.is_repeatable() };
        return shared.update(|tasks| tasks.fail(job, worker, failure));
    }
    profile::record(
        "cpu",
        &job.windowed.kernel.name,
        0,
        Some(&(block.iterations.start..block.iterations.start + ran)),
        since,
    );
    let seconds = Some((since.elapsed() - idle).as_secs_f64());
    shared.update(|tasks| tasks.complete(job, worker, ran, Outcome { seconds, ..outcome }));
}

struct Progress<'a> {
    shared: &'a Shared,
    block: &'a Arc<Block>,
    args: &'a [Arg],
    ran: u64,
    since: Instant,
    /// The time spent compiling, and waiting for others.
    idle: Duration,
    outcome: Outcome,
}

impl Progress<'_> {
    /// Fetches what `part` needs, and runs those of its pieces that are still wanted.
    fn run(&mut self, part: &Block, pieces: &[Range<u64>]) -> Result<(), Error> {
        let job = &self.shared.job;
        for (array, uses) in job.arrays.iter().zip(&part.uses) {
            array.section.fetch(&uses.needed)?;
            // A device that is short of memory must not send back old values over the new ones.
            array.section.claim(&uses.written.without(&uses.needed))?;
        }
        for piece in pieces {
            if self.outcome.fault.as_ref().is_some_and(|(first, _)| *first < piece.start)
                || self.shared.tasks().is_done(self.block)
            {
                continue;
            }
            let (values, mut reductions, asked) = (job.values_for(piece), job.identities(), Instant::now());
            let (kernel, executor, mut start) = (&*job.windowed.kernel, &job.kernel.on_cpu, asked);
            let ranges = executor.ranges(&values).expect("the head is the same for every window");
            let launch = CpuLaunch {
                kernel,
                executor,
                values: &values,
                ranges: &ranges,
                args: self.args,
                is_whole: false,
            };
            let _outside =
                scopeguard::guard(IS_IN_SPLIT_BLOCK.replace(true), |was| IS_IN_SPLIT_BLOCK.set(was));
            // SAFETY: only a launch whose iterations are independent is split.
            let fault = unsafe { launch.run(&mut reductions, Some(&mut start)) }?;
            self.idle += start - asked;
            self.ran += piece.end - piece.start;
            self.outcome.reductions.push((piece.start, reductions));
            fault.into_iter().for_each(|fault| self.outcome.add_fault(piece.start, Arc::new(fault)));
        }
        Ok(())
    }
}
