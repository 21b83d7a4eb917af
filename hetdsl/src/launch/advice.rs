//! Warnings about host loops that are right but probably not what their author meant.

use super::site::Instance;
use crate::device::Backend;
use crate::error::warn;
use crate::lock;
use kernels_gen::range::Ranges;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

/// A launch with fewer operations than this costs more than it computes.
const TINY_WORK: u64 = 2000;
/// This many tiny launches, with no other between them, earn the warning.
const MANY: u32 = 1000;
/// A serial loop that ends sooner is not worth a warning.
const SLOW: Duration = Duration::from_millis(10);

thread_local! {
    /// How many kernel loops this thread has come to, wherever they ran.
    static LOOPS: Cell<u64> = const { Cell::new(0) };
    static TINY_IN_A_ROW: Cell<u32> = const { Cell::new(0) };
}

pub(crate) fn note_loop() {
    LOOPS.set(LOOPS.get() + 1);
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

/// Guards a host loop that calls a function, which the macro assumed to launch kernels. Warns if none was.
pub struct Watch {
    position: (&'static str, u32, u32),
    loops: u64,
    start: Instant,
}

impl Watch {
    pub fn new(file: &'static str, line: u32, column: u32) -> Watch {
        Watch { position: (file, line, column), loops: LOOPS.get(), start: Instant::now() }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        static WARNED: Mutex<BTreeSet<(&str, u32, u32)>> = Mutex::new(BTreeSet::new());
        if LOOPS.get() == self.loops
            && self.start.elapsed() > SLOW
            && !matches!(Backend::current(), Ok(Backend::Seq))
            && !std::thread::panicking()
            && lock(&WARNED).insert(self.position)
        {
            let (file, line, column) = self.position;
            warn(format_args!(
                "the loop at {file}:{line}:{column} ran serially on the host, because it calls a function that \
                 launched no kernel; mark that function `#[offload(routine)]`, or the loop `#[offload(seq)]`"
            ));
        }
    }
}
