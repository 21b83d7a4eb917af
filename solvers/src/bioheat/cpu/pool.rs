//! Runs a step's passes on rayon's threads, with as few wake-ups as may be: each takes as long as a pass over
//! a small grid.

use crate::{Error, Result};
use hetdsl::Device;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long the caller polls before it sleeps.
const PATIENCE: Duration = Duration::from_millis(1);
/// No pass over a grid of this many cells is cut into tasks, so the caller can do all of them.
const TINY: usize = 256;

pub struct Pool {
    is_tiny: bool,
    /// On `seq`, a pool of one thread stands in for rayon's own.
    single: Option<ThreadPool>,
    /// Whether the last run took less than [`PATIENCE`].
    was_brief: bool,
}

impl Pool {
    pub fn new(cells: usize) -> Result<Self> {
        let single =
            (Device::default() == "seq".parse()?).then(|| ThreadPoolBuilder::new().num_threads(1).build());
        let single =
            single.transpose().map_err(|cause| Error::Run(format!("cannot start a thread: {cause}")))?;
        Ok(Self { is_tiny: cells <= TINY, single, was_brief: false })
    }

    /// The pool is entered once for all the passes. A caller that slept meanwhile would come back with the next
    /// step only after the pool's threads had gone to sleep too.
    pub fn run(&mut self, work: impl FnOnce() + Send) {
        let (is_done, start) = (&AtomicBool::new(false), Instant::now());
        match &self.single {
            _ if self.is_tiny => work(),
            Some(pool) => pool.install(work),
            None if rayon::current_thread_index().is_some() => work(),
            None => rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    work();
                    is_done.store(true, Relaxed);
                });
                while self.was_brief && !is_done.load(Relaxed) && start.elapsed() < PATIENCE {
                    std::thread::yield_now();
                }
            }),
        }
        self.was_brief = start.elapsed() < PATIENCE;
    }
}
