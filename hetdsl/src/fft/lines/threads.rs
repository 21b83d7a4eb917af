//! Shares a transform's passes among rayon's threads, with as few wake-ups as may be: each takes as long as a pass
//! over a small grid.

use crate::Device;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long the caller polls before it sleeps.
const PATIENCE: Duration = Duration::from_millis(1);
/// The cells that are worth a thread.
const GRAIN: usize = 1 << 11;
/// Each thread takes its items in about this many batches.
const BATCHES: usize = 6;

/// The threads that work on one grid.
#[derive(Clone, Copy)]
pub struct Threads(usize);

impl Threads {
    /// Calls `work` with the threads for a grid of so many `cells`, which on the device `seq` are this one alone.
    ///
    /// The pool is entered once for all the passes. A caller that slept meanwhile would come back with its next
    /// transform only after the pool's threads had gone to sleep too, so for a small grid it polls.
    pub fn enter(cells: usize, work: impl FnOnce(Threads) + Send) {
        let mut work = Some(work);
        Self::enter_dyn(cells, &mut |threads| work.take().expect("it is called once")(threads));
    }

    fn enter_dyn(cells: usize, work: &mut (dyn FnMut(Threads) + Send)) {
        let is_serial = cells < 2 * GRAIN || Device::default().name() == "seq";
        let threads = Threads(if is_serial { 1 } else { rayon::current_num_threads().min(cells / GRAIN) });
        if threads.0 == 1 || rayon::current_thread_index().is_some() {
            return work(threads);
        }
        let (is_done, start) = (&AtomicBool::new(false), Instant::now());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                work(threads);
                is_done.store(true, Relaxed);
            });
            // A thread gets through about 16 grains in that time.
            while cells / threads.0 < 16 * GRAIN && !is_done.load(Relaxed) && start.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        });
    }

    /// How many there are.
    pub fn count(self) -> usize {
        self.0
    }

    /// Does `work` for each item. Each thread has a `room` of its own to do it in.
    pub fn share<I, R>(
        self,
        items: impl ExactSizeIterator<Item = I> + Send,
        room: impl Fn() -> R + Sync,
        work: impl Fn(&mut R, I) + Sync,
    ) {
        let (threads, batch) = (self.0.min(items.len()), items.len().div_ceil(BATCHES * self.0));
        let items = Mutex::new(items);
        on_each(threads, &|| {
            let (mut own, mut taken) = (None, Vec::with_capacity(batch));
            loop {
                taken.extend(items.lock().expect("an iterator does not panic").by_ref().take(batch));
                if taken.is_empty() {
                    return;
                }
                let own = own.get_or_insert_with(&room);
                taken.drain(..).for_each(|item| work(own, item));
            }
        });
    }
}

/// Behind `dyn`, rayon's machinery is compiled once for all callers.
fn on_each(threads: usize, work: &(dyn Fn() + Sync)) {
    if threads <= 1 {
        return work();
    }
    rayon::join(|| on_each(threads / 2, work), || on_each(threads - threads / 2, work));
}
