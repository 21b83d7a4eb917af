//! Runs one function on the calling thread and on rayon's at once.
//!
//! `rayon::scope` would wait for every helper to wake, even once the work is done, and would put the caller to
//! sleep meanwhile. Either takes longer than a small kernel does. Here a helper that comes late is turned away.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};

/// How many times the caller offers its core to the helpers before it sleeps.
const PATIENCE: usize = 200;
const CLOSED: usize = 1 << (usize::BITS - 1);

type Work<'a> = dyn Fn(usize) + Sync + 'a;

struct Crew {
    /// Valid until the crew is closed and empty.
    work: *const Work<'static>,
    /// The number of helpers that are working, and `CLOSED` once no more may start.
    state: AtomicUsize,
    caller: Thread,
}

// SAFETY: `work` is `Sync`, and is followed only while it is valid.
unsafe impl Send for Crew {}
// SAFETY: likewise.
unsafe impl Sync for Crew {}

impl Crew {
    fn help(&self) {
        let join = |state| (state & CLOSED == 0).then_some(state + 1);
        if self.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, join).is_err() {
            return;
        }
        // SAFETY: this helper is counted, so the caller is still in `together`. If `work` panics, rayon aborts.
        unsafe { (*self.work)(rayon::current_thread_index().unwrap_or(0)) };
        if self.state.fetch_sub(1, Ordering::Release) == CLOSED + 1 {
            self.caller.unpark();
        }
    }
}

/// Closes the crew and waits for its helpers, even if the caller is unwinding.
struct Dismissal(Arc<Crew>);

impl Drop for Dismissal {
    fn drop(&mut self) {
        self.0.state.fetch_or(CLOSED, Ordering::Relaxed);
        let mut waits = 0;
        while self.0.state.load(Ordering::Acquire) != CLOSED {
            if waits < PATIENCE {
                thread::yield_now()
            } else {
                thread::park()
            }
            waits += 1;
        }
    }
}

/// Calls `work` here, and on as many of `helpers` threads as start before that call returns. Each call gets a
/// number that is the same for its thread from one launch to the next.
pub(super) fn together(helpers: usize, work: &Work) {
    // SAFETY: only the lifetime changes, and the dismissal keeps every use within the real one.
    let erased = unsafe { std::mem::transmute::<*const Work, *const Work<'static>>(work) };
    let crew =
        Dismissal(Arc::new(Crew { work: erased, state: AtomicUsize::new(0), caller: thread::current() }));
    for _ in 0..helpers {
        let crew = Arc::clone(&crew.0);
        rayon::spawn(move || crew.help());
    }
    work(rayon::current_thread_index().unwrap_or(0));
}
