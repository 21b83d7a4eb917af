//! What each thread has launched and not yet waited for. A thread answers for its own faults and no other's.

use super::{DeviceFault, PendingFaults, Ticket};
use crate::Error;
use crate::opencl::exit;
use crate::opencl::queue::Queue;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

struct Issued {
    pending: PendingFaults,
    devices: Vec<&'static Queue>,
    is_main: bool,
}

thread_local! {
    static ISSUED: RefCell<Issued> = const {
        RefCell::new(Issued { pending: PendingFaults::new(), devices: Vec::new(), is_main: false })
    };
}

/// Does nothing while the thread is ending.
fn with<R>(action: impl FnOnce(&mut Issued) -> R) -> Option<R> {
    ISSUED.try_with(|issued| action(&mut issued.borrow_mut())).ok()
}

/// Notes that this thread has enqueued work, which may fault if it has a ticket.
pub(crate) fn issued(gpu: &'static Queue, ticket: Option<&Ticket>) {
    exit::end_compiling(gpu);
    with(|issued| {
        if !issued.devices.iter().any(|used| used.index == gpu.index) {
            issued.devices.push(gpu);
            issued.is_main = std::thread::current().name() == Some("main");
        }
        if let Some(ticket) = ticket {
            issued.pending.add(ticket);
        }
    });
}

/// Waits for this thread's work, and raises its first fault.
#[track_caller]
pub(crate) fn drain() {
    match with(Issued::drain) {
        Some(Ok(Some(fault))) => fault.raise(),
        Some(Err(error)) => error.raise_or_warn(),
        Some(Ok(None)) | None => {}
    }
}

/// The fault to raise in place of `fault` at the end of a call: an earlier one of this thread, if there is one,
/// because arrays are not given back in the order in which they were written.
pub(crate) fn earliest(fault: Arc<DeviceFault>) -> Arc<DeviceFault> {
    match with(|issued| issued.pending.first()) {
        Some(Ok(Some(own))) if own.launch < fault.launch && !own.reported.swap(true, Relaxed) => own,
        _ => fault,
    }
}

impl Issued {
    fn finish(&mut self) -> Result<(), Error> {
        self.devices.drain(..).filter(|gpu| !gpu.is_lost()).try_for_each(Queue::finish)
    }

    fn drain(&mut self) -> Result<Option<Arc<DeviceFault>>, Error> {
        self.finish()?;
        self.pending.take()
    }
}

/// Drivers crash if the process ends under a running kernel, and this runs before their exit handlers do.
impl Drop for Issued {
    fn drop(&mut self) {
        // Windows has by now killed the driver's threads, if the process is ending.
        if cfg!(windows) {
            return;
        }
        // Another thread's buffers may live on, and their faults with them.
        match if self.is_main { self.drain() } else { self.finish().map(|()| None) } {
            Ok(fault) => fault.iter().for_each(|fault| fault.print()),
            Err(error) => crate::error::warn(error),
        }
    }
}
