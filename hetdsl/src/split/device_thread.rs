//! Drives one OpenCL device through its blocks of a split launch, on a thread that sleeps while the device works.

use super::block::Block;
use super::job::Job;
use super::shared::Shared;
use super::tasks::{Failure, Outcome, Stage};
use crate::memory::{Holder, Segment, Upload};
use crate::opencl::Gpu;
use crate::opencl::exec::Started;
use crate::opencl::fault::PendingFaults;
use crate::{Error, lock, profile};
use kernels_gen::ir::CaptureId;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A device that takes blocks from a queue is given room for all of an array up to this size, since many small
/// allocations cost more than that saves.
const SMALL_ARRAY: usize = 64 << 20;

type Start = (Arc<Shared>, usize, &'static Gpu);

/// The threads that have nothing to drive. Starting one takes as long as a small kernel does.
static IDLE: Mutex<Vec<Sender<Start>>> = Mutex::new(Vec::new());

pub(super) fn start(shared: &Arc<Shared>, worker: usize, gpu: &'static Gpu) -> Result<(), Error> {
    let idle = lock(&IDLE).pop();
    let thread = idle.map_or_else(spawn, Ok)?;
    thread.send((shared.clone(), worker, gpu)).map_err(|_| Error::new("the thread that drives it has ended"))
}

fn spawn() -> Result<Sender<Start>, Error> {
    let (sender, starts) = channel::<Start>();
    let own = sender.clone();
    let serve = move || {
        for (shared, worker, gpu) in starts {
            // A schedule is the user's code, and may panic. The launch must not wait for this thread then.
            if catch_unwind(AssertUnwindSafe(|| drive(&shared, worker, gpu))).is_err() {
                let _ = gpu.finish();
                shared.update(|tasks| {
                    tasks.workers[worker].task = None;
                    tasks
                        .give_up(Error::new(format!("the thread that drives opencl:{} panicked", gpu.index)));
                });
            }
            lock(&IDLE).push(own.clone());
        }
    };
    let spawned = std::thread::Builder::new().name("hetdsl device".into()).stack_size(8 << 20).spawn(serve);
    spawned.map(|_| sender).map_err(|error| Error::new(format!("cannot start a thread: {error}")))
}

fn drive(shared: &Shared, worker: usize, gpu: &'static Gpu) {
    while let Some(block) = shared.claim(Some(worker)) {
        let result = run(shared, worker, gpu, &block);
        shared.update(|tasks| match result {
            Ok(outcome) => tasks.complete(&shared.job, worker, block.len(), outcome),
            Err(failure) => tasks.fail(&shared.job, worker, failure),
        });
    }
}

fn run(shared: &Shared, worker: usize, gpu: &'static Gpu, block: &Arc<Block>) -> Result<Outcome, Failure> {
    let (job, since, mut started) = (&shared.job, Instant::now(), Vec::new());
    let mut is_revocable = true;
    let enqueued = enqueue(shared, gpu, block, &mut started, &mut is_revocable);
    let failure = |error, is_lost| {
        if is_lost {
            gpu.mark_lost();
        }
        Failure { error, is_lost, is_revocable }
    };
    if let Err(error) = enqueued {
        // A device that answers has only refused, unless it is left with a slab half run.
        let is_half_run = !started.is_empty() && !job.is_repeatable();
        let is_lost = gpu.finish().is_err();
        return Err(Failure {
            is_revocable: (started.is_empty() || is_revocable) && !is_half_run,
            ..failure(error, is_lost)
        });
    }
    if !shared.is_in_slabs {
        shared.update(|tasks| {
            tasks.workers[worker].task.iter_mut().for_each(|task| task.stage = Stage::Enqueued)
        });
    }
    let is_warm = started.iter().all(|(_, started)| !started.is_first);
    let outcome = results(job, gpu, started).map_err(|error| failure(error, true))?;
    profile::record(&**gpu, &job.kernel.windowed.name, 0, Some(&block.iterations), since);
    Ok(Outcome { seconds: is_warm.then(|| since.elapsed().as_secs_f64()), is_revocable, ..outcome })
}

/// Starts each piece of a block, and lists it with its first iteration.
fn enqueue(
    shared: &Shared,
    gpu: &'static Gpu,
    block: &Arc<Block>,
    started: &mut Vec<(u64, Started<'static>)>,
    is_revocable: &mut bool,
) -> Result<(), Error> {
    let job = &shared.job;
    let (pieces, early) = shared.pieces(Holder::Device(gpu), block);
    let mut segments = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        if index < early {
            segments = provide(shared, gpu, block, piece, Upload::Waiting)?;
        } else if index == early {
            shared.wait_for_incoming()?;
            // A slab's thread waits for its device, so its halos can be queued behind the interior.
            segments =
                provide(shared, gpu, block, block, if early > 0 { Upload::Queued } else { Upload::Waiting })?;
        }
        if index == 0 {
            *is_revocable = job.is_repeatable() || job.is_backed_up(block);
        }
        let memory = |capture: CaptureId| {
            let at = job.arrays.iter().position(|array| array.capture == capture.index());
            let (section, segment) =
                at.map(|at| (job.arrays[at].section, &segments[at])).expect("every global array has room");
            (segment.mem(), segment.offset(section.start), section.len)
        };
        // All blocks run one compiled kernel, unless its first iteration may be too large for what that assumes.
        let values = job.values_for(&piece.iterations);
        let is_short = job.iterations() <= i32::MAX as u64;
        let (class, ranges) = if is_short { (&job.values, &job.whole) } else { (&values, &piece.ranges) };
        let launch = job.kernel.executor.start(
            gpu,
            class,
            ranges,
            &job.identities(),
            Some((&values, &piece.ranges)),
            &memory,
        )?;
        started.push((piece.iterations.start, launch));
        gpu.queue.flush()?;
    }
    Ok(())
}

/// Makes room for `block`, and brings what its `piece` needs.
fn provide(
    shared: &Shared,
    gpu: &'static Gpu,
    block: &Block,
    piece: &Block,
    how: Upload,
) -> Result<Vec<Segment>, Error> {
    let each = shared.job.arrays.iter().zip(&block.uses).zip(&piece.uses).map(|((array, all), own)| {
        let reach = all.reach();
        let is_small = !shared.is_in_slabs && array.section.len * array.size <= SMALL_ARRAY;
        // Slabs can then grow a little where they are.
        let spare = if is_small {
            usize::MAX
        } else if shared.is_in_slabs {
            reach.len() / 16
        } else {
            0
        };
        array.section.provide_slab(gpu, (reach, spare), &own.needed, how)
    });
    each.collect()
}

fn results(job: &Job, gpu: &'static Gpu, started: Vec<(u64, Started)>) -> Result<Outcome, Error> {
    gpu.finish_without_spinning()?;
    gpu.check_injected_failure()?;
    let mut outcome = Outcome::default();
    for (first, launch) in started {
        let (mut reductions, mut pending) = (job.identities(), PendingFaults::new());
        launch.results(&mut reductions)?.inspect(|ticket| pending.add(ticket));
        pending.take()?.into_iter().for_each(|fault| outcome.add_fault(first, fault));
        outcome.reductions.push((first, reductions));
    }
    Ok(outcome)
}
