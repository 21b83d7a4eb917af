//! Runs one function on the calling thread and on rayon's at once.
//!
//! Waking a thread takes longer than a small kernel does. So nobody waits for a helper that has not started,
//! and a helper lingers after its work, since a time loop's next launch is usually microseconds away. It gives
//! its thread back as soon as the pool has anything else to do.

use std::cell::{Cell, UnsafeCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a thread polls before it sleeps: a few times what it costs to wake it.
const PATIENCE: Duration = Duration::from_micros(300);
/// A helper stays no longer, since its thread may have taken the job while it waited in a `join`.
const SHIFT: Duration = Duration::from_millis(20);
/// The polls between two offers of the core to other work.
const POLLS: usize = 64;

/// No job is on its way to the seat.
const VACANT: u8 = 0;
/// Its helper is queued or lingering.
const IDLE: u8 = 1;
const OFFERED: u8 = 2;
const WORKING: u8 = 3;
/// Its helper is working, and must wake the caller.
const AWAITED: u8 = 4;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

thread_local! {
    /// A thread always spawns into the same pool, so it keeps its helpers.
    static THREADS: Cell<Option<Arc<HelperThreads>>> = const { Cell::new(None) };
    static IS_HELPING: Cell<bool> = const { Cell::new(false) };
}

/// One helper's state, in a cache line of its own.
#[repr(align(128))]
struct Seat(AtomicU8);

impl Seat {
    fn change(&self, from: u8, to: u8) -> bool {
        self.0.load(Acquire) == from && self.0.compare_exchange(from, to, AcqRel, Acquire).is_ok()
    }
}

struct HelperThreads {
    /// Valid, and not written, while any seat is offered or at work.
    work: UnsafeCell<*const Work<'static>>,
    seats: Box<[Seat]>,
    caller: Thread,
}

// SAFETY: `work` is `Sync`, and the seats order every use of it.
unsafe impl Send for HelperThreads {}
// SAFETY: likewise.
unsafe impl Sync for HelperThreads {}

impl HelperThreads {
    fn new(helpers: usize) -> Arc<Self> {
        let seats = (0..helpers).map(|_| Seat(AtomicU8::new(VACANT))).collect();
        Arc::new(Self { work: UnsafeCell::new(&|_| ()), seats, caller: thread::current() })
    }

    fn help(&self, number: usize) {
        let (seat, is_nested) = (&self.seats[number], IS_HELPING.replace(true));
        let mut may_linger = !is_nested && thread::current().id() != self.caller.id();
        let arrival = Instant::now();
        let mut latest = arrival;
        loop {
            if seat.change(OFFERED, WORKING) {
                // SAFETY: the caller stays in `together` while this seat works. If `work` panics, rayon aborts.
                unsafe { (**self.work.get())(number + 1) };
                if seat.0.swap(IDLE, AcqRel) == AWAITED {
                    self.caller.unpark();
                }
                latest = Instant::now();
            }
            may_linger &= latest - arrival < SHIFT;
            if !may_linger {
                if seat.change(IDLE, VACANT) {
                    return IS_HELPING.set(is_nested);
                }
            } else if !poll(|| seat.0.load(Relaxed) == OFFERED) {
                may_linger =
                    latest.elapsed() < PATIENCE && rayon::yield_now() != Some(rayon::Yield::Executed);
            }
        }
    }
}

/// Whether `is_ready` comes true very soon. If not, another thread is offered the core.
fn poll(is_ready: impl Fn() -> bool) -> bool {
    for _ in 0..POLLS {
        if is_ready() {
            return true;
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    false
}

/// Withdraws the offers that were not taken and waits for the others, even if the caller is unwinding.
struct Dismissal<'a>(&'a [Seat]);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|seat| _ = seat.change(OFFERED, IDLE));
        let start = Instant::now();
        for seat in self.0 {
            while !poll(|| seat.0.load(Acquire) <= IDLE) {
                if start.elapsed() > PATIENCE && seat.change(WORKING, AWAITED) {
                    while seat.0.load(Acquire) == AWAITED {
                        thread::park();
                    }
                }
            }
        }
    }
}

/// Calls `work(0)` here, and `work(k)` on helper k of `helpers` if it starts before that call returns. While
/// launches follow each other closely, a number stays with its thread.
pub(crate) fn together(helpers: usize, work: &Work) {
    let kept = THREADS.try_with(Cell::take).ok().flatten().filter(|threads| threads.seats.len() >= helpers);
    let threads = kept.unwrap_or_else(|| HelperThreads::new(helpers.max(rayon::current_num_threads() - 1)));
    // SAFETY: no seat is offered or at work. Only the lifetime changes, and the dismissal keeps every use
    // within the real one.
    unsafe { *threads.work.get() = std::mem::transmute::<*const Work, *const Work<'static>>(work) };
    let dismissal = Dismissal(&threads.seats[..helpers]);
    for (number, seat) in dismissal.0.iter().enumerate() {
        if seat.0.swap(OFFERED, AcqRel) == VACANT {
            let threads = Arc::clone(&threads);
            rayon::spawn(move || threads.help(number));
        }
    }
    work(0);
    drop(dismissal);
    let _ = THREADS.try_with(|kept| kept.set(Some(threads)));
}
