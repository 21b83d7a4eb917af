//! A device's command queue, and whether the device can still be trusted.
//!
//! The queue runs in order, so no command needs an event to wait for an earlier one, and memory can be reused as
//! soon as the last command that uses it is enqueued.

use super::Info;
use crate::{Error, profile};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

pub(crate) struct Queue {
    /// The N of `opencl:N`.
    pub index: usize,
    pub info: &'static Info,
    pub context: ocl::Context,
    pub queue: ocl::Queue,
    /// Launches since the queue was last seen empty.
    in_flight: AtomicUsize,
    is_lost: AtomicBool,
    pub(super) buffers_created: AtomicU64,
    /// For tests: the device fails at the end of this many more blocks of split loops, unless it is 0.
    pub(super) blocks_until_failure: AtomicUsize,
}

impl Queue {
    pub(super) fn new(index: usize, info: &'static Info, queue: ocl::Queue) -> Queue {
        let (context, (in_flight, is_lost, buffers_created, blocks_until_failure)) =
            (queue.context(), Default::default());
        Queue { index, info, context, queue, in_flight, is_lost, buffers_created, blocks_until_failure }
    }

    /// Waits for everything that has been enqueued.
    pub fn finish(&self) -> Result<(), Error> {
        self.in_flight.store(0, Relaxed);
        // SAFETY: the queue is live.
        check(unsafe { ocl::ffi::clFinish(self.queue.as_ptr()) }, "waiting for the device")
    }

    /// Counts a launch, and now and then waits, since a driver's queue would otherwise grow without bound.
    pub fn throttle(&self) -> Result<(), Error> {
        if self.in_flight.fetch_add(1, Relaxed) < 1024 { Ok(()) } else { self.finish() }
    }

    /// Runs `action`, and records in the profile how long it and what it enqueued took.
    pub fn profiled<R>(
        &self,
        name: &str,
        bytes: usize,
        action: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        if !profile::is_on() {
            return action();
        }
        self.finish()?;
        let start = Instant::now();
        let result = action()?;
        // An error that was returned would say that nothing has run.
        self.finish().unwrap_or_else(|error| error.raise());
        profile::record(self, name, bytes, None, start);
        Ok(result)
    }

    /// Notes that the device has failed under a kernel, after which its memory may hold anything.
    pub fn mark_lost(&self) {
        self.is_lost.store(true, Relaxed);
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    pub fn require_not_lost(&self) -> Result<(), Error> {
        if !self.is_lost() {
            return Ok(());
        }
        Err(Error::new(format!("{self} has failed, and the data that only it held is lost")))
    }

    /// Counts a finished block of a split loop, and fails if a test has asked for that.
    pub fn check_injected_failure(&self) -> Result<(), Error> {
        match self.blocks_until_failure.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
            Ok(1) => Err(Error::new("a failure was injected")),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "opencl:{}", self.index)
    }
}

/// Turns an OpenCL status into a result. Unlike `ocl`, it does not panic on a vendor's own codes.
pub(super) fn check(status: i32, doing: &str) -> Result<(), Error> {
    use ocl::ffi::{
        CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, CL_SUCCESS,
    };
    let cause = match status {
        CL_SUCCESS => return Ok(()),
        CL_MEM_OBJECT_ALLOCATION_FAILURE => "the device is out of memory; ",
        CL_OUT_OF_HOST_MEMORY => "the host is out of memory; ",
        CL_OUT_OF_RESOURCES => "the device is out of resources; ",
        _ => "",
    };
    let mut error = Error::new(format!("{doing} failed ({cause}OpenCL status {status})"));
    error.status = Some(status);
    Err(error)
}
