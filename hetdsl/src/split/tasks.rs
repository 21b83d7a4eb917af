//! Who has which block of a split launch: assigns blocks to idle devices, and takes in results and failures.

use super::balance::Timing;
use super::job::Job;
use super::schedule::{self, Schedule, Take, Turn};
use crate::blocks::{Block, PrivateCopy, Room};
use crate::device::Backend;
use crate::memory::{Holder, IndexSet};
use crate::opencl::fault::DeviceFault;
use crate::{Device, Error};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub(super) struct Tasks {
    /// Without a schedule, the workers have been given slabs.
    schedule: Option<Arc<dyn Schedule>>,
    /// The iterations that have not been assigned, and how many there were at first.
    rest: Range<u64>,
    total: u64,
    /// By array, what the blocks so far may write.
    claimed: Vec<IndexSet>,
    pub workers: Vec<Worker>,
    /// Blocks to be assigned again, because their devices have failed.
    orphans: Vec<Arc<Block>>,
    pub done: Vec<Done>,
    /// Once this is set, nothing more is assigned.
    pub error: Option<Error>,
    /// Set when the launch is first seen to be over. What a straggler reports after that is ignored.
    pub is_closed: bool,
}

/// One device's part in a launch.
pub(super) struct Worker {
    /// Its index in the group.
    pub member: usize,
    pub backend: Backend,
    pub holder: Holder,
    pub task: Option<Task>,
    /// Why it takes no further part.
    pub failure: Option<Error>,
    pub timing: Timing,
    /// Operations a second, as expected beforehand, and for how many seconds of this launch that counts.
    pub expected: (f64, f64),
    pub done: u64,
}

pub(super) struct Task {
    pub block: Arc<Block>,
    pub stage: Stage,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The device has not begun.
    Waiting,
    /// The device may be using the launch's arrays on the host.
    Running,
    /// The device no longer needs the host's arrays, so the launch can end without it.
    Enqueued,
}

pub(super) struct Done {
    pub worker: usize,
    pub block: Arc<Block>,
    pub outcome: Outcome,
}

/// What running a block gave.
#[derive(Default)]
pub(super) struct Outcome {
    /// The reductions of each of its pieces, with the piece's first iteration.
    pub reductions: Vec<(u64, Vec<u64>)>,
    /// The lowest fault, with its piece's first iteration.
    pub fault: Option<(u64, Arc<DeviceFault>)>,
    /// The time that it took, unless it had to be compiled.
    pub seconds: Option<f64>,
    /// Whether the inputs are still there to run it again.
    pub is_revocable: bool,
    /// Where a device has results that do not count as written yet.
    pub room: Option<Room>,
    /// Of contested elements, each with its array.
    pub copies: Vec<(usize, PrivateCopy)>,
}

/// Why a device did not finish a block.
pub(super) struct Failure {
    pub error: Error,
    /// Whether the device's memory is gone too.
    pub is_lost: bool,
    pub is_revocable: bool,
}

impl Outcome {
    pub fn add_fault(&mut self, first: u64, fault: Arc<DeviceFault>) {
        if self.fault.as_ref().is_none_or(|(lowest, _)| first < *lowest) {
            self.fault = Some((first, fault));
        }
    }
}

impl Worker {
    pub fn new(member: usize, backend: Backend, holder: Holder, expected: (f64, f64)) -> Worker {
        Worker {
            member,
            backend,
            holder,
            expected,
            task: None,
            failure: None,
            timing: Timing::default(),
            done: 0,
        }
    }

    /// Operations a second.
    pub fn speed(&self) -> f64 {
        let ((speed, weight), Timing { work, seconds }) = (self.expected, self.timing);
        if seconds > 0.0 && work > 0.0 { (speed * weight + work) / (weight + seconds) } else { speed }
    }

    fn give(&mut self, block: Arc<Block>) {
        self.task = Some(Task { block, stage: Stage::Waiting, since: Instant::now() });
    }
}

impl Tasks {
    /// One slab, or none, for each worker.
    pub fn of_slabs(mut workers: Vec<Worker>, slabs: Vec<Option<Arc<Block>>>) -> Tasks {
        workers
            .iter_mut()
            .zip(slabs)
            .for_each(|(worker, slab)| slab.into_iter().for_each(|slab| worker.give(slab)));
        let (claimed, orphans, done) = Default::default();
        Tasks {
            schedule: None,
            rest: 0..0,
            total: 0,
            claimed,
            workers,
            orphans,
            done,
            error: None,
            is_closed: false,
        }
    }

    /// Assigns the first blocks of `iterations`.
    pub fn of_queue(
        job: &Job,
        workers: Vec<Worker>,
        iterations: Range<u64>,
        schedule: Arc<dyn Schedule>,
    ) -> Tasks {
        let (total, claimed) = (iterations.end - iterations.start, job.empty_sets());
        let empty = Tasks::of_slabs(workers, Vec::new());
        let mut tasks = Tasks { schedule: Some(schedule), rest: iterations, total, claimed, ..empty };
        tasks.assign_idle(job);
        tasks
    }

    pub fn is_in_slabs(&self) -> bool {
        self.schedule.is_none()
    }

    pub fn is_done(&self, block: &Block) -> bool {
        self.done.iter().any(|done| done.block.iterations == block.iterations)
    }

    /// The one worker that has been assigned everything, if there is one.
    pub fn sole_worker(&self, iterations: u64) -> Option<&Worker> {
        self.workers
            .iter()
            .find(|worker| worker.task.as_ref().is_some_and(|task| task.block.len() == iterations))
    }

    /// Whether nothing more will be assigned, and no device needs the launch's arrays.
    pub fn is_over(&self) -> bool {
        let matters = |task: &Task| task.stage != Stage::Enqueued || !self.is_done(&task.block);
        !self.workers.iter().any(|worker| worker.task.as_ref().is_some_and(matters))
    }

    /// Takes back what has been assigned but not begun, and assigns no more.
    pub fn give_up(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.workers
            .iter_mut()
            .for_each(|worker| _ = worker.task.take_if(|task| task.stage == Stage::Waiting));
    }

    /// The worker has run its block, or `ran` iterations of it before it found a fault or that another had
    /// finished it.
    pub fn complete(&mut self, job: &Job, worker: usize, ran: u64, outcome: Outcome) {
        let own = &mut self.workers[worker];
        let Some(Task { block, .. }) = own.task.take().filter(|_| !self.is_closed) else { return };
        own.done += ran;
        if let Some(seconds) = outcome.seconds {
            own.timing.work += ran as f64 * work_of_one(job);
            own.timing.seconds += seconds;
        }
        if !self.is_done(&block) {
            // The other's result may have been lost since this one stopped.
            if ran == block.len() || outcome.fault.is_some() {
                self.done.push(Done { worker, block, outcome });
            } else {
                self.orphans.push(block);
            }
        }
        self.assign_idle(job);
    }

    pub fn fail(&mut self, job: &Job, worker: usize, Failure { error, is_lost, mut is_revocable }: Failure) {
        let mut undone: Vec<_> =
            self.workers[worker].task.take().map(|task| task.block).into_iter().collect();
        if self.is_closed {
            return;
        }
        if is_lost {
            for done in self.done.extract_if(.., |done| done.worker == worker) {
                is_revocable &= done.outcome.is_revocable;
                undone.push(done.block);
            }
        }
        for block in undone {
            let holds = |worker: &Worker| {
                worker.task.as_ref().is_some_and(|task| task.block.iterations == block.iterations)
            };
            if !self.is_done(&block) && !self.workers.iter().any(holds) {
                self.orphans.push(block);
            }
        }
        let device = Device(self.workers[worker].backend);
        if !is_revocable {
            self.give_up(Error::new(format!(
                "{device:?} failed while it was changing data of which it had the only copy: {error}"
            )));
        }
        self.workers[worker].failure = Some(error);
        self.assign_idle(job);
    }

    fn assign_idle(&mut self, job: &Job) {
        // Plain Rust would not have got past a fault.
        let faults = self.done.iter().filter_map(|done| done.outcome.fault.as_ref());
        if let Some(lowest) = faults.map(|(first, _)| *first).min() {
            self.rest.end = self.rest.start;
            self.orphans.retain(|block| block.iterations.start < lowest);
        }
        if self.error.is_some() {
            return;
        }
        let working: Vec<_> =
            (0..self.workers.len()).filter(|worker| self.workers[*worker].failure.is_none()).collect();
        for (turn, &worker) in working.iter().enumerate() {
            if self.workers[worker].task.is_none()
                && let Some(block) = self.orphans.pop().or_else(|| self.ask(job, &working, turn))
            {
                self.workers[worker].give(block);
            }
        }
        if !self.is_over() || self.rest.is_empty() && self.orphans.is_empty() {
            return;
        }
        let idle = working.iter().filter(|worker| self.workers[**worker].task.is_none());
        match idle.max_by(|a, b| self.workers[**a].speed().total_cmp(&self.workers[**b].speed())) {
            Some(&fastest) => {
                let block = self.cut(job, u64::MAX);
                self.workers[fastest].give(block);
            }
            // A straggler is waited for after all.
            None if !working.is_empty() => {
                self.workers[working[0]].task.iter_mut().for_each(|task| task.stage = Stage::Running)
            }
            None => {
                let cause =
                    |worker: &Worker| Some(format!("on {}, {}", worker.backend, worker.failure.as_ref()?));
                self.give_up(Error::new(
                    self.workers.iter().filter_map(cause).collect::<Vec<_>>().join("; "),
                ));
            }
        }
    }

    /// What the schedule gives the worker `working[turn]`.
    fn ask(&mut self, job: &Job, working: &[usize], turn: usize) -> Option<Arc<Block>> {
        let schedule = self.schedule.as_ref()?;
        let describe = |worker: &Worker| {
            let rate = worker.speed() / work_of_one(job);
            let left = |task: &Task| {
                // A block that is overdue is not about to end.
                let spent = task.since.elapsed().as_secs_f64();
                (task.block.len() as f64 / rate - spent).max(spent / 4.0)
            };
            let is_timed = worker.expected.1 > 0.0 || worker.timing.seconds > 0.0;
            let busy_for = worker.task.as_ref().map_or(0.0, left);
            schedule::Worker { device: Device(worker.backend), rate, is_timed, done: worker.done, busy_for }
        };
        let views: Vec<_> = working.iter().map(|worker| describe(&self.workers[*worker])).collect();
        let remaining = self.rest.end - self.rest.start;
        let is_even =
            !job.kernel.is_uneven && job.whole.counts.iter().all(|counts| counts.start() == counts.end());
        match schedule.next(&Turn { worker: turn, workers: &views, total: self.total, remaining, is_even }) {
            Take::Iterations(count @ 1..) if remaining > 0 => Some(self.cut(job, count)),
            Take::Straggler if job.is_repeatable() => {
                let in_progress = || {
                    working.iter().zip(&views).filter_map(|(worker, view)| {
                        Some((self.workers[*worker].task.as_ref()?, view.busy_for))
                    })
                };
                let is_single = |block: &Arc<Block>| {
                    in_progress().filter(|(task, _)| Arc::ptr_eq(&task.block, block)).count() == 1
                };
                // A block that has only just been assigned says nothing of its device.
                let open = in_progress().filter(|(task, _)| {
                    task.stage != Stage::Waiting && is_single(&task.block) && !self.is_done(&task.block)
                });
                open.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(task, _)| task.block.clone())
            }
            _ => None,
        }
    }

    /// Takes about `count` iterations off the rest, or all of it if they may write where the others do.
    fn cut(&mut self, job: &Job, count: u64) -> Arc<Block> {
        let end = job.cut_near(self.rest.start.saturating_add(count), &self.rest);
        let mut block = job.block(self.rest.start..end);
        if end < self.rest.end {
            let mut later = job.empty_sets();
            job.block(end..self.rest.end).add_written_to(&mut later);
            if block.clashes(&later) {
                block = job.block(self.rest.clone());
            }
        }
        // The rest was seen not to write there, so only a looser bound on this part of it can say otherwise.
        if block.clashes(&self.claimed) {
            for (own, claimed) in Arc::make_mut(&mut block).uses.iter_mut().zip(&self.claimed) {
                own.written = own.written.without(claimed);
            }
        }
        block.add_written_to(&mut self.claimed);
        self.rest.start = block.iterations.end;
        block
    }
}

/// The operations of an average iteration.
pub(super) fn work_of_one(job: &Job) -> f64 {
    (job.whole.work as f64 / job.iterations() as f64).max(1.0)
}
