//! Panics that happened in a kernel on an OpenCL device, and their way to the host.

mod log;
mod message;
mod pending;
pub(crate) mod thread;

pub(crate) use log::{Decode, FaultLog, Ticket};
pub(crate) use message::format;
pub(crate) use pending::PendingFaults;

use crate::lock;
use kernels_gen::low;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) struct DeviceFault {
    message: String,
    /// Whether Rust's payload would be a `&str`.
    is_literal: bool,
    position: String,
    /// Orders faults as their launches were made.
    launch: (u64, usize),
    /// A fault is reported once, by whichever of the ways to it is taken first.
    reported: AtomicBool,
}

impl DeviceFault {
    /// `values` are the leaves of the failed check's values.
    pub fn new(fault: &low::Fault, values: &[u64]) -> DeviceFault {
        DeviceFault {
            message: format(&fault.format, &fault.values, values),
            is_literal: fault.values.is_empty(),
            position: format!("{}:{}:{}", fault.file, fault.line, fault.column),
            launch: (0, 0),
            reported: AtomicBool::new(false),
        }
    }

    pub fn at_launch(self, launch: (u64, usize)) -> DeviceFault {
        DeviceFault { launch, ..self }
    }

    fn is_reported(&self) -> bool {
        self.reported.load(Relaxed)
    }

    /// Prints the fault, where a panic is not possible.
    fn print(&self) {
        eprintln!("hetdsl: a kernel panicked at {}: {}", self.position, self.message);
    }

    /// Panics as the plain Rust would have. A thread that is already unwinding only prints it.
    #[cold]
    #[track_caller]
    pub fn raise(&self) {
        if std::thread::panicking() {
            return self.print();
        }
        // A panic's own location cannot be chosen.
        eprintln!("hetdsl: a kernel panicked at {}", self.position);
        if self.is_literal {
            std::panic::panic_any(intern(&self.message))
        }
        std::panic::panic_any(self.message.clone())
    }
}

/// Leaks each distinct text once.
fn intern(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut texts = lock(&TEXTS);
    texts.get(text).copied().unwrap_or_else(|| {
        let leaked = &*String::from(text).leak();
        texts.insert(leaked);
        leaked
    })
}
