//! Lets the devices and their compilers finish before the process ends, since drivers crash if it ends under them.
//!
//! A thread waits for its own launches when it ends, but rayon's threads and detached ones never do. The wait here
//! must come before the driver's own exit handlers, and PoCL's LLVM adds those whenever it first needs a table,
//! even at a kernel's first launch. The main thread's locals are dropped before any handler runs, so one of them
//! waits. For an exit from another thread there is a handler, which is renewed to stay the newest and so the first.

use super::queue::Queue;
use crate::{at_exit, lock};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The longest that an exit waits for other threads' builds, and that it holds up new ones.
const PATIENCE: Duration = Duration::from_secs(10);

static OPENED: Mutex<Vec<&'static Queue>> = Mutex::new(Vec::new());
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many threads have `IS_COMPILING` set.
static COMPILING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Set from the start of a build to the end of the launch that follows it.
    static IS_COMPILING: Cell<bool> = const { Cell::new(false) };
    static HAS_BEGUN_EXIT: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn note_opened(queue: &'static Queue) {
    lock(&OPENED).push(queue);
    renew_handler();
}

pub(super) fn begin_compiling() {
    if !IS_COMPILING.replace(true) {
        COMPILING.fetch_add(1, SeqCst);
    }
    if IS_EXITING.load(SeqCst) && !HAS_BEGUN_EXIT.get() {
        IS_COMPILING.set(false);
        COMPILING.fetch_sub(1, SeqCst);
        sleep(PATIENCE);
    }
}

/// Called after each launch, and after a build that has failed.
#[inline]
pub(super) fn end_compiling(queue: &Queue) {
    if IS_COMPILING.take() {
        // Only a CPU's driver compiles at a launch. A failure is reported to whoever next needs the device.
        let _ = if queue.info.is_gpu { Ok(()) } else { queue.finish() };
        renew_handler();
        COMPILING.fetch_sub(1, SeqCst);
    }
}

fn renew_handler() {
    // Windows has killed the driver's threads by the time that a library's handlers run.
    if !cfg!(windows) {
        at_exit(finish_all);
    }
}

extern "C" fn finish_all() {
    if IS_EXITING.swap(true, SeqCst) {
        return;
    }
    HAS_BEGUN_EXIT.set(true);
    let start = Instant::now();
    while COMPILING.load(SeqCst) > usize::from(IS_COMPILING.get()) && start.elapsed() < PATIENCE {
        sleep(Duration::from_millis(1));
    }
    lock(&OPENED).iter().filter(|queue| !queue.is_lost()).for_each(|queue| _ = queue.finish());
}

/// Runs before `main`, which is the one sure chance to give the main thread a local.
#[cfg(all(target_os = "linux", not(miri)))]
#[used]
#[unsafe(link_section = ".init_array")]
static GUARD_MAIN_THREAD: extern "C" fn() = {
    use scopeguard::ScopeGuard;
    thread_local!(static GUARD: ScopeGuard<(), fn(())> = scopeguard::guard((), |()| finish_all()));

    extern "C" fn guard() {
        // SAFETY: neither call has any condition. Another thread gets here if it loads a library with hetdsl in it.
        if unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid().into() } {
            GUARD.with(|_| ());
        }
    }
    guard
};
