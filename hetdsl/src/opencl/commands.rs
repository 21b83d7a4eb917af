//! Reads, writes, copies and fills device memory, one OpenCL command at a time.

use super::Event;
use super::queue::{Queue, check};
use crate::Error;
use ocl::core::Mem;
use ocl::ffi;
use std::ops::Range;
use std::ptr::{null, null_mut};

/// How far into a buffer `clEnqueueFillBuffer` may go. Beyond 2³¹, NVIDIA's hangs or writes to other memory.
const FILLED_BYTES: usize = 1 << 30;
/// The longest pattern that `clEnqueueFillBuffer` takes.
const MAX_PATTERN: usize = 128;

impl Queue {
    /// Copies `bytes` to the host, and waits. Neither the statistics nor the profile count it.
    ///
    /// # Safety
    /// `to` must be writable for `bytes.len()` bytes, to which nothing else refers.
    pub(super) unsafe fn read(&self, from: &Mem, bytes: Range<usize>, to: *mut u8) -> Result<(), Error> {
        let (queue, from, len) = (self.queue.as_ptr(), from.as_ptr(), bytes.len());
        // SAFETY: by the caller's promise, and the call blocks.
        let status = unsafe {
            ffi::clEnqueueReadBuffer(queue, from, 1, bytes.start, len, to.cast(), 0, null(), null_mut())
        };
        check(status, "copying to the host")
    }

    /// [`Queue::read`] that does not wait.
    ///
    /// # Safety
    /// As for that, until the event is dropped.
    pub(super) unsafe fn start_read(
        &self,
        from: &Mem,
        bytes: Range<usize>,
        to: *mut u8,
    ) -> Result<Event, Error> {
        let (queue, from, at, len) = (self.queue.as_ptr(), from.as_ptr(), bytes.start, bytes.len());
        // SAFETY: by the caller's promise.
        let read =
            |event| unsafe { ffi::clEnqueueReadBuffer(queue, from, 0, at, len, to.cast(), 0, null(), event) };
        Event::start(self, |event| check(read(event), "copying to the host"))
    }

    /// Copies to `bytes` of the device, and stores the command's event unless `event` is null.
    ///
    /// # Safety
    /// `from` must be readable for `bytes.len()` bytes until the command has ended.
    pub(super) unsafe fn write(
        &self,
        from: *const u8,
        to: &Mem,
        bytes: Range<usize>,
        waits: bool,
        event: *mut ffi::cl_event,
    ) -> Result<(), Error> {
        let (queue, to, at, len) = (self.queue.as_ptr(), to.as_ptr(), bytes.start, bytes.len());
        // SAFETY: by the caller's promise.
        let status = unsafe {
            ffi::clEnqueueWriteBuffer(queue, to, waits.into(), at, len, from.cast(), 0, null(), event)
        };
        check(status, "copying to the device")
    }

    /// Copies `bytes` of `from` to the offset `at` of `to`. The two places must not overlap.
    pub fn copy(&self, from: &Mem, bytes: Range<usize>, to: &Mem, at: usize) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (queue, from, to, len) = (self.queue.as_ptr(), from.as_ptr(), to.as_ptr(), bytes.len());
        // SAFETY: the handles are live, and the driver checks the ranges.
        let status =
            unsafe { ffi::clEnqueueCopyBuffer(queue, from, to, bytes.start, at, len, 0, null(), null_mut()) };
        check(status, "copying on the device")
    }

    pub(super) fn zero(&self, to: &Mem, bytes: Range<usize>) -> Result<(), Error> {
        // SAFETY: the pattern is one byte.
        unsafe { self.fill(&0, 1, to, bytes) }
    }

    /// Repeats an element of `size` bytes over `bytes`, whose ends are multiples of `size`.
    ///
    /// # Safety
    /// `element` must be readable for `size` bytes.
    pub unsafe fn fill(
        &self,
        element: *const u8,
        size: usize,
        to: &Mem,
        bytes: Range<usize>,
    ) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        let piece = (1 << size.trailing_zeros()).min(MAX_PATTERN);
        let repeat = |offset: usize, len: usize| {
            let (queue, to) = (self.queue.as_ptr(), to.as_ptr());
            let (from, at) = (element.wrapping_add(offset).cast(), bytes.start + offset);
            // SAFETY: the piece lies within the element, and the driver copies it before it returns.
            let status =
                unsafe { ffi::clEnqueueFillBuffer(queue, to, from, piece, at, len, 0, null(), null_mut()) };
            check(status, "filling device memory")
        };
        // OpenCL repeats only short powers of two, and not everywhere. So a beginning is filled, and then doubled.
        let room = FILLED_BYTES.saturating_sub(bytes.start) / size * size;
        let mut done = if piece == size { bytes.len().min(room).max(size) } else { size };
        if room == 0 {
            // SAFETY: the element is readable, and the write is waited for.
            unsafe { self.write(element, to, bytes.start..bytes.start + size, true, null_mut()) }?;
        } else if piece == size {
            repeat(0, done)?;
        } else {
            (0..size).step_by(piece).try_for_each(|offset| repeat(offset, piece))?;
        }
        while done < bytes.len() {
            let more = done.min(bytes.len() - done);
            self.copy(to, bytes.start..bytes.start + more, to, bytes.start + done)?;
            done += more;
        }
        Ok(())
    }
}
