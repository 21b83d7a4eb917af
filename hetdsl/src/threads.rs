//! Shares a large copy or fill among threads, since one core cannot keep the memory or the bus busy.

use crate::helper_threads;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

pub(crate) type Chunks<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// Calls `work` on up to `threads` threads, this one included. Between them they are given every chunk of `0..len`.
///
/// # Safety
/// It must be sound to call `work` from several threads at once. It need not be `Sync`, so that it can hold pointers.
pub(crate) unsafe fn share(len: usize, chunk: usize, threads: usize, work: &dyn Fn(Chunks)) {
    struct Shared<'a>(&'a dyn Fn(Chunks));
    // SAFETY: by the caller's promise.
    unsafe impl Sync for Shared<'_> {}

    if threads <= 1 {
        return work(&mut (0..len).step_by(chunk).map(|start| start..len.min(start + chunk)));
    }
    let threads = threads.min(rayon::current_num_threads());
    let taken: Vec<_> = (0..len.div_ceil(chunk)).map(|_| AtomicBool::new(false)).collect();
    let run = |Shared(work): &Shared, thread: usize| {
        // A thread starts where its share of a kernel would, which is likely to be in its cache.
        let own = thread * taken.len() / threads;
        let free = (own..taken.len()).chain(0..own).filter(|&n| !taken[n].swap(true, Relaxed));
        work(&mut free.map(|n| n * chunk..len.min((n + 1) * chunk)));
    };
    let shared = Shared(work);
    // The caller may hold an array's lock, so it must not take up rayon's other jobs while it waits.
    helper_threads::together(threads - 1, &|thread| run(&shared, thread));
}
