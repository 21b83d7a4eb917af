//! Warnings about host loops that are right but probably not what their author meant.

use super::site::Instance;
use crate::device::Backend;
use crate::error::warn;
use crate::lock;
use kernels_gen::analysis::range::Ranges;
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

/// A launch with fewer operations than this costs more than it computes.
pub(crate) const TINY_WORK: u64 = 2000;
/// This many tiny launches, with no other between them, earn the warning.
const MANY: u32 = 1000;
/// A serial loop earns its warning by taking this long once, or ten times as long in runs that are not brief.
const SLOW: Duration = Duration::from_millis(10);
const BRIEF: Duration = Duration::from_micros(100);
/// After this many brief runs in a row, a loop is timed only once in as many.
const SAMPLED: u32 = 64;

thread_local! {
    /// How many launches this thread has made, wherever they ran.
    static LAUNCHES: Cell<u64> = const { Cell::new(0) };
    static TINY_IN_A_ROW: Cell<u32> = const { Cell::new(0) };
}

pub(crate) fn note_launch() {
    LAUNCHES.set(LAUNCHES.get() + 1);
}

pub(crate) fn note_size(instance: &Instance, ranges: &Ranges) {
    static WARNED: Once = Once::new();
    let streak = if ranges.work < TINY_WORK { TINY_IN_A_ROW.get().saturating_add(1) } else { 0 };
    TINY_IN_A_ROW.set(streak);
    if streak == MANY {
        WARNED.call_once(|| {
            warn(format_args!(
                "{MANY} tiny kernels were launched in a row, the last being {instance}; launching them costs more than \
                 their work, so put the long loop outermost, or mark the short one `#[offload(seq)]`"
            ));
        });
    }
}

type Position = (&'static str, u32, u32);

/// A loop or a chain that the macro has left on the host, and why.
pub struct HostLoop {
    position: Position,
    why: &'static str,
    brief_runs: AtomicU32,
}

impl HostLoop {
    pub const fn new(file: &'static str, line: u32, column: u32, why: &'static str) -> HostLoop {
        HostLoop { position: (file, line, column), why, brief_runs: AtomicU32::new(0) }
    }
}

/// Warns if the code that runs while it lives takes real time, and launches nothing.
pub struct Watch(#[expect(dead_code, reason = "it acts when it is dropped")] Option<Watched>);

struct Watched {
    position: Position,
    why: Cow<'static, str>,
    brief_runs: Option<&'static AtomicU32>,
    launches: u64,
    start: Instant,
}

impl Watch {
    #[inline]
    pub fn new(HostLoop { position, why, brief_runs }: &'static HostLoop) -> Watch {
        let runs = brief_runs.load(Relaxed);
        if runs >= SAMPLED && !runs.is_multiple_of(SAMPLED) {
            brief_runs.store(runs.wrapping_add(1), Relaxed);
            return Watch(None);
        }
        Watch::start(*position, Cow::Borrowed(why), Some(brief_runs))
    }

    pub(crate) fn of(instance: &Instance, why: &str) -> Watch {
        Watch::start(instance.position, Cow::Owned(why.into()), None)
    }

    fn start(position: Position, why: Cow<'static, str>, brief_runs: Option<&'static AtomicU32>) -> Watch {
        Watch(Some(Watched { position, why, brief_runs, launches: LAUNCHES.get(), start: Instant::now() }))
    }

    /// Ends the watch once `value` has been worked out.
    #[inline]
    pub fn over<T>(self, value: T) -> T {
        value
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        /// The time that each has taken, which is absent once it has had its warning.
        static TAKEN: Mutex<BTreeMap<Position, Option<Duration>>> = Mutex::new(BTreeMap::new());
        let time = self.start.elapsed();
        self.brief_runs.iter().for_each(|runs| {
            runs.store(if time < BRIEF { runs.load(Relaxed).wrapping_add(1) } else { 0 }, Relaxed)
        });
        if time < BRIEF
            || LAUNCHES.get() != self.launches
            || matches!(Backend::current(), Ok(Backend::Seq))
            || std::thread::panicking()
        {
            return;
        }
        let (mut all, (file, line, column)) = (lock(&TAKEN), self.position);
        let taken = all.entry(self.position).or_insert(Some(Duration::ZERO));
        *taken = taken.map(|before| before + time);
        if taken.take_if(|total| time > SLOW || *total > 10 * SLOW).is_some() {
            warn(format_args!(
                "the loop at {file}:{line}:{column} ran serially on the host: {}; mark it `#[offload(seq)]` if that is meant",
                self.why
            ));
        }
    }
}
