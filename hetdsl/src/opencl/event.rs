//! Waits for one command of a device.

use super::exit;
use super::queue::{Queue, check};
use crate::Error;
use ocl::ffi;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The shortest sleep between two looks at an event.
const NAP: Duration = Duration::from_micros(20);

/// A command under way. Dropping it waits, so a transfer has finished with the host's memory by then.
pub(crate) struct Event(ffi::cl_event);

// SAFETY: any thread may wait for an event and release it.
unsafe impl Send for Event {}

impl Event {
    pub(super) fn start(
        gpu: &Queue,
        enqueue: impl FnOnce(*mut ffi::cl_event) -> Result<(), Error>,
    ) -> Result<Event, Error> {
        let mut event = null_mut();
        enqueue(&raw mut event)?;
        let transfer = Event(event);
        gpu.queue.flush()?;
        Ok(transfer)
    }

    pub fn wait(&self) -> Result<(), Error> {
        // SAFETY: the event is live until drop.
        check(unsafe { ffi::clWaitForEvents(1, &self.0) }, "a transfer")
    }

    /// Whether it has ended, well or badly.
    fn is_over(&self) -> bool {
        let (question, mut stage) = (ffi::CL_EVENT_COMMAND_EXECUTION_STATUS, ffi::CL_COMPLETE);
        // SAFETY: the event is live, and the answer is an `i32`. A failure leaves it as it is.
        unsafe {
            ffi::clGetEventInfo(self.0, question, size_of::<i32>(), (&raw mut stage).cast(), null_mut())
        };
        stage <= ffi::CL_COMPLETE
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // A failure has been reported by an earlier `wait`, or another error is on its way.
        let _ = self.wait();
        // SAFETY: this is the event's one owner.
        unsafe { ffi::clReleaseEvent(self.0) };
    }
}

impl Queue {
    /// [`Queue::finish`] that leaves its core to others, where NVIDIA's driver would spin.
    pub fn finish_without_spinning(&self) -> Result<(), Error> {
        extern "C" fn wake(_: ffi::cl_event, _: i32, sleeper: *mut c_void) {
            // SAFETY: it is the box below, and a callback is called once.
            unsafe { Box::from_raw(sleeper.cast::<Thread>()) }.unpark();
        }

        let (since, queue) = (Instant::now(), self.queue.as_ptr());
        // SAFETY: the queue is live.
        let mark = |event| unsafe { ffi::clEnqueueMarkerWithWaitList(queue, 0, null(), event) };
        let marker = Event::start(self, |event| check(mark(event), "enqueueing a marker"))?;
        let sleeper = Box::into_raw(Box::new(thread::current()));
        // SAFETY: the event is live, and the box is the callback's unless it is refused.
        unsafe {
            if ffi::clSetEventCallback(marker.0, ffi::CL_COMPLETE, Some(wake), sleeper.cast())
                != ffi::CL_SUCCESS
            {
                drop(Box::from_raw(sleeper));
            }
        }
        // OpenCL does not say how soon a callback comes, so a late one is allowed to cost about 1%.
        while !marker.is_over() {
            thread::park_timeout(NAP.max(since.elapsed() / 64));
        }
        exit::end_compiling(self);
        marker.wait().and_then(|()| self.finish())
    }
}
