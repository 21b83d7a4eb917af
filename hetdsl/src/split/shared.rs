//! What the threads of a split launch share. Each sleeps until it is assigned a block.

use super::halo::Incoming;
use super::job::Job;
use super::tasks::{Stage, Tasks};
use crate::blocks::Block;
use crate::memory::Holder;
use crate::{Error, lock};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

pub(super) struct Shared {
    pub job: Job,
    pub is_in_slabs: bool,
    tasks: Mutex<Tasks>,
    changed: Condvar,
    /// What is on its way to the host for the blocks, or why it has not come.
    incoming: Mutex<Result<Vec<Incoming>, Error>>,
}

impl Shared {
    pub fn new(job: Job, tasks: Tasks, incoming: Vec<Incoming>) -> Shared {
        let (is_in_slabs, changed) = (tasks.is_in_slabs(), Condvar::new());
        Shared { job, is_in_slabs, tasks: Mutex::new(tasks), changed, incoming: Mutex::new(Ok(incoming)) }
    }

    pub fn tasks(&self) -> MutexGuard<'_, Tasks> {
        lock(&self.tasks)
    }

    /// Changes the tasks, and wakes those who wait on them.
    pub fn update(&self, change: impl FnOnce(&mut Tasks)) {
        change(&mut self.tasks());
        self.changed.notify_all();
    }

    /// Waits for a block for this worker. Gives nothing once the launch is over.
    pub fn claim(&self, worker: Option<usize>) -> Option<Arc<Block>> {
        let mut tasks = self.tasks();
        loop {
            if let Some(task) = worker.and_then(|worker| tasks.workers[worker].task.as_mut()) {
                task.stage = Stage::Running;
                return Some(task.block.clone());
            }
            tasks.is_closed |= tasks.is_over();
            if tasks.is_closed {
                return None;
            }
            tasks = self.changed.wait(tasks).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Waits until all that is being fetched has arrived. No other transfer may be made before this.
    pub fn wait_for_incoming(&self) -> Result<(), Error> {
        let mut incoming = lock(&self.incoming);
        let coming = std::mem::take(incoming.as_mut().map_err(|error| error.clone())?);
        coming.into_iter().try_for_each(Incoming::wait).inspect_err(|error| *incoming = Err(error.clone()))
    }

    /// The pieces in which a block is best run, and how many of them need nothing that is on its way. A slab's
    /// interior comes first, so that its halos travel meanwhile.
    pub fn pieces(&self, holder: Holder, block: &Arc<Block>) -> (Vec<Arc<Block>>, usize) {
        if self.job.has_all(holder, block) {
            return (vec![block.clone()], 1);
        }
        let Some(interior) = self.is_in_slabs.then(|| self.job.interior(holder, block)).flatten() else {
            return (vec![block.clone()], 0);
        };
        let (all, inner) = (&block.iterations, &interior.iterations);
        let edges = [all.start..inner.start, inner.end..all.end].into_iter().filter(|edge| !edge.is_empty());
        (std::iter::once(interior.clone()).chain(edges.map(|edge| self.job.block(edge))).collect(), 1)
    }
}
