//! A split launch as the thread that made it sees it: from fetching halos to combining the results.

use super::balance::{Balance, Timing};
use super::halo::Incoming;
use super::job::Job;
use super::rank_slabs::RankSlabs;
use super::shared::Shared;
use super::tasks::Tasks;
use super::{cpu_block, device_thread, ranks};
use crate::blocks::Contest;
use crate::launch::{Arg, Held, Instance};
use crate::memory::{Holder, IndexSet, Writer};
use crate::opencl::fault;
use crate::{Device, Error};
use std::sync::Arc;

/// What is known of a launch before any of it runs.
pub(super) struct Context {
    pub instance: &'static Instance,
    /// Present in a cluster.
    pub rank_slabs: Option<Arc<RankSlabs>>,
    /// The balance that learns from the launch's times, and the bytes that its slabs come to.
    pub learner: Option<(Arc<Balance>, usize)>,
    /// The stores of arrays that had none. They must outlast all work on them.
    pub _held: Held,
}

pub(crate) struct Session {
    shared: Arc<Shared>,
    /// The CPU's worker.
    worker: Option<usize>,
    is_closed: bool,
    /// By array, for the elements that other ranks may write too.
    rank_contests: Vec<Option<Contest>>,
    context: Context,
}

impl Session {
    /// Starts to fetch what the blocks lack, and starts the OpenCL devices.
    pub(super) fn open(mut job: Job, tasks: Tasks, context: Context) -> Result<Session, Error> {
        let (rank_slabs, mut rank_contests) = (context.rank_slabs.as_deref(), Vec::new());
        let mut incoming = start_fetches(&job, &tasks, rank_slabs)?;
        let contested =
            job.contested(tasks.workers.iter().filter_map(|worker| Some(&worker.task.as_ref()?.block)));
        if contested.iter().any(|set| !set.is_empty()) || rank_slabs.is_some_and(RankSlabs::is_contested) {
            incoming.drain(..).try_for_each(Incoming::wait)?;
            rank_contests = rank_slabs.map(|slabs| slabs.begin(&job)).transpose()?.unwrap_or_default();
            for (array, elements) in
                job.launch.arrays.iter_mut().zip(contested).filter(|(_, set)| !set.is_empty())
            {
                let merge =
                    job.kernel.merges[array.index].expect("slabs overlap only where they can be merged");
                array.contest = Some(Contest::begin(array.section, array.size, elements, merge)?);
            }
        }
        let holders: Vec<_> = tasks.workers.iter().map(|worker| worker.holder).collect();
        let shared = Arc::new(Shared::new(job, tasks, incoming));
        let worker = holders.iter().position(|holder| matches!(holder, Holder::Host));
        let session = Session { shared, worker, is_closed: false, rank_contests, context };
        for (worker, holder) in holders.into_iter().enumerate() {
            if let Holder::Device(gpu) = holder {
                device_thread::start(&session.shared, worker, gpu)?;
            }
        }
        Ok(session)
    }

    /// Runs the CPU's blocks, waits for the others, and gives the reductions.
    #[track_caller]
    pub(crate) fn run(mut self, args: &[Arg]) -> Result<Vec<u64>, Error> {
        while let (Some(block), Some(worker)) = (self.shared.claim(self.worker), self.worker) {
            cpu_block::run(&self.shared, worker, &block, args);
        }
        self.conclude()
    }

    /// Raises the lowest fault, or gives the reductions.
    #[track_caller]
    fn conclude(&mut self) -> Result<Vec<u64>, Error> {
        let arrived = self.close();
        let (job, mut tasks) = (&self.shared.job, self.shared.tasks());
        if let Some(error) = tasks.error.clone().or(arrived.err()) {
            return Err(error);
        }
        self.learn(&tasks);
        let (mut pieces, mut faults) = (Vec::new(), Vec::new());
        for done in &mut tasks.done {
            pieces.append(&mut done.outcome.reductions);
            faults.extend(done.outcome.fault.take());
        }
        drop(tasks);
        if let Some((_, fault)) = faults.into_iter().min_by_key(|(first, _)| *first) {
            // The other ranks know nothing of it, so this one must not catch the panic and go on.
            scopeguard::defer!(ranks::abort_if_panicking());
            fault.raise();
        }

        pieces.sort_by_key(|(first, _)| *first);
        let (mut own, mut results) = (job.identities(), job.initial.clone());
        pieces.iter().for_each(|(_, piece)| job.combine(&mut own, piece));
        if let Some(rank_slabs) = &self.context.rank_slabs {
            rank_slabs.end(job, &self.rank_contests)?;
            if !own.is_empty() {
                own = ranks::world()?.all_gather(&own);
            }
        }
        own.chunks(results.len().max(1)).for_each(|share| job.combine(&mut results, share));
        Ok(results)
    }

    fn learn(&self, tasks: &Tasks) {
        let Context { instance, learner, .. } = &self.context;
        for worker in &tasks.workers {
            if let Some(error) = &worker.failure {
                self.shared.job.kernel.exclude(instance, Device(worker.backend), error);
            }
        }
        if let Some((balance, bytes)) = learner {
            let mut timings = vec![Timing::default(); balance.group.members.len()];
            tasks.workers.iter().for_each(|worker| timings[worker.member] = worker.timing);
            if self.shared.is_in_slabs {
                balance.learn_from_slabs(&timings, *bytes)
            } else {
                balance.learn_from_queue(&timings, self.shared.job.whole.work)
            }
        }
    }

    /// Once no device needs the arrays, notes who has written what.
    fn close(&mut self) -> Result<(), Error> {
        self.is_closed = true;
        let arrived = self.shared.wait_for_incoming();
        let (job, tasks) = (&self.shared.job, &mut *self.shared.tasks());
        tasks.done.sort_by_key(|done| done.block.iterations.start);
        for done in &mut tasks.done {
            if matches!(tasks.workers[done.worker].holder, Holder::Host) {
                job.arrays
                    .iter()
                    .zip(&done.block.uses)
                    .for_each(|(array, uses)| array.section.commit(Writer::Host, &uses.written));
            }
            done.outcome.room.take().inspect(|room| room.commit(job));
            for (array, copy) in done.outcome.copies.drain(..) {
                // SAFETY: the host alone has held contested elements since the launch began, and no block is running.
                job.arrays[array].contest.iter().for_each(|contest| unsafe { contest.merge(&copy) });
            }
        }
        for worker in tasks.workers.iter().filter(|worker| worker.task.is_some()) {
            if let Holder::Device(gpu) = worker.holder {
                fault::thread::issued(gpu, None);
            }
        }
        arrived
    }
}

/// Only unwinding ends a launch early. Its devices must still be done with the arrays before those are given back.
impl Drop for Session {
    fn drop(&mut self) {
        if !self.is_closed {
            self.shared.update(|tasks| {
                self.worker.into_iter().for_each(|worker| tasks.workers[worker].task = None);
                tasks.give_up(Error::new("the launch was abandoned"));
            });
            self.shared.claim(None);
            // Whatever is unwinding says what went wrong.
            let _ = self.close();
        }
    }
}

/// Starts to bring to the host what the blocks need of other ranks and devices. That has to be asked of a device
/// before it is busy, or it would wait behind the device's own block.
fn start_fetches(job: &Job, tasks: &Tasks, rank_slabs: Option<&RankSlabs>) -> Result<Vec<Incoming>, Error> {
    let mut incoming = Vec::new();
    let everything = (!tasks.is_in_slabs()).then(|| job.block(0..job.iterations()));
    for (n, array) in job.arrays.iter().enumerate() {
        if let Some(rank_slabs) = rank_slabs {
            // SAFETY: the session waits for the elements before it ends, and no block uses them sooner.
            incoming.push(unsafe { array.section.exchange(&rank_slabs.uses[n].needed) }?);
        }
        let mut wanted = IndexSet::default();
        for worker in &tasks.workers {
            if let Some(block) = everything.as_ref().or(worker.task.as_ref().map(|task| &task.block)) {
                wanted.extend(array.section.lacking(worker.holder, &block.uses[n].needed).runs());
            }
        }
        if !wanted.is_empty() {
            // SAFETY: as above.
            incoming.push(unsafe { array.section.start_fetch(&wanted) }?);
        }
    }
    Ok(incoming)
}
