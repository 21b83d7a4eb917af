//! Shares a large copy or fill among threads, since one core cannot keep the memory or the bus busy.
//!
//! The threads are not rayon's: the caller holds an array's lock, and a rayon worker that waits may take up a job
//! that wants the same lock.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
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

    let next = AtomicUsize::new(0);
    let run = |Shared(work): &Shared| {
        let starts = std::iter::repeat_with(|| next.fetch_add(chunk, Relaxed));
        work(&mut starts.take_while(|start| *start < len).map(|start| start..len.min(start + chunk)));
    };
    let shared = Shared(work);
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot be started leaves its share to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, || run(&shared));
        }
        run(&shared);
    });
}
