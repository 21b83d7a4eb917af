//! Drives one OpenCL device through its blocks of a split launch, on a thread that sleeps while the device works.

use super::job::Job;
use super::shared::Shared;
use super::tasks::{Failure, Outcome, Stage};
use crate::blocks::{Block, Progress, Room, RoomSize, Series};
use crate::memory::{Holder, Upload};
use crate::opencl::Gpu;
use crate::opencl::exec::Started;
use crate::opencl::fault::PendingFaults;
use crate::{Error, lock, profile};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;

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
    let refusal = |error| Failure { error, is_lost: false, is_revocable: true };
    if !shared.is_in_slabs {
        let room = Room::reserve(&shared.job, gpu, block, RoomSize::Generous).map_err(refusal)?;
        return run_in(room, shared, worker, gpu, block);
    }
    let series = Series::plan(&shared.job, gpu, block).map_err(refusal)?;
    match series.sole_room(&shared.job) {
        Some(room) => run_in(room, shared, worker, gpu, block),
        None => run_series(&series, shared, gpu, block),
    }
}

/// Runs a slab that is too large to run at once. Its results count as written as they come.
fn run_series(series: &Series, shared: &Shared, gpu: &'static Gpu, slab: &Block) -> Result<Outcome, Failure> {
    let (job, since, first) = (&shared.job, Instant::now(), slab.iterations.start);
    let (mut reductions, mut progress) = (job.identities(), Progress::default());
    let name = &job.windowed.kernel.name;
    if let Err(error) =
        shared.wait_for_incoming().and_then(|()| series.run(job, name, &mut reductions, &mut progress))
    {
        let is_lost = gpu.finish().inspect_err(|_| gpu.mark_lost()).is_err();
        return Err(Failure { error, is_lost, is_revocable: !progress.has_begun });
    }
    Ok(Outcome {
        reductions: vec![(first, reductions)],
        fault: progress.fault.map(|fault| (first, fault)),
        seconds: (!progress.has_compiled).then(|| since.elapsed().as_secs_f64()),
        copies: progress.copies,
        ..Outcome::default()
    })
}

fn run_in(
    room: Room,
    shared: &Shared,
    worker: usize,
    gpu: &'static Gpu,
    block: &Arc<Block>,
) -> Result<Outcome, Failure> {
    let (job, since, mut started) = (&shared.job, Instant::now(), Vec::new());
    let mut is_revocable = true;
    let enqueued = enqueue(shared, gpu, (&room, block), &mut started, &mut is_revocable);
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
    let mut outcome = results(job, gpu, started).map_err(|error| failure(error, true))?;
    room.take_copies(job, &mut outcome.copies).map_err(|error| failure(error, true))?;
    profile::record(&**gpu, &job.windowed.kernel.name, 0, Some(&block.iterations), since);
    Ok(Outcome {
        seconds: is_warm.then(|| since.elapsed().as_secs_f64()),
        is_revocable,
        room: Some(room),
        ..outcome
    })
}

/// Starts each piece of a block, and lists it with its first iteration.
fn enqueue(
    shared: &Shared,
    gpu: &'static Gpu,
    (room, block): (&Room, &Arc<Block>),
    started: &mut Vec<(u64, Started<'static>)>,
    is_revocable: &mut bool,
) -> Result<(), Error> {
    let job = &shared.job;
    let (pieces, early) = shared.pieces(Holder::Device(gpu), block);
    room.lend_copies(job)?;
    for (index, piece) in pieces.iter().enumerate() {
        if index < early {
            room.provide(job, piece, Upload::Waiting)?;
        } else if index == early {
            shared.wait_for_incoming()?;
            // A slab's thread waits for its device, so its halos can be queued behind the interior.
            room.provide(job, block, if early > 0 { Upload::Queued } else { Upload::Waiting })?;
        }
        if index == 0 {
            *is_revocable = job.is_repeatable() || job.is_backed_up(block);
        }
        started.push((piece.iterations.start, room.start(job, piece, &job.identities(), true)?));
    }
    Ok(())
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
