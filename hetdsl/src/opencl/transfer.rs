//! Moves the elements of arrays between the host and a device, and counts them.
//!
//! Host memory is passed as raw pointers, since elements may have padding and their neighbours may be
//! borrowed. It is finished with when a function returns, unless that only starts a transfer.

use super::{Event, Gpu, staging};
use crate::{Error, profile, stats};
use ocl::core::Mem;
use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

thread_local! {
    static TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has waited in [`Gpu::upload`] and [`Gpu::download`].
pub(crate) fn transfer_time() -> Duration {
    TIME.get()
}

impl Gpu {
    /// A longer download is better staged than started with [`Gpu::start_download`].
    pub const MAX_STARTED_BYTES: usize = staging::CHUNK;

    /// # Safety
    /// `from` must be readable for `bytes.len()` bytes.
    pub unsafe fn upload(&self, from: *const u8, to: &Mem, bytes: Range<usize>) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        stats::count_to_device(bytes.len());
        // SAFETY: by the caller's promise; both ways return only once `from` has been read.
        self.timed("to device", bytes.len(), || unsafe {
            if self.stages(&bytes) {
                return self.staging.upload(from, to, bytes);
            }
            self.write(from, to, bytes, true, null_mut())
        })
    }

    /// # Safety
    /// `to` must be writable for `bytes.len()` bytes, to which nothing else refers.
    pub unsafe fn download(&self, from: &Mem, bytes: Range<usize>, to: *mut u8) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.require_not_lost()?;
        stats::count_to_host(bytes.len());
        // SAFETY: by the caller's promise; both ways return only once `to` has been written.
        self.timed("to host", bytes.len(), || unsafe {
            if self.stages(&bytes) {
                self.staging.download(from, bytes, to)
            } else {
                self.read(from, bytes, to)
            }
        })
    }

    /// [`Gpu::upload`] that waits neither for the transfer nor for the commands before it.
    ///
    /// # Safety
    /// `from` must stay readable for `bytes.len()` bytes until the device has been waited for.
    pub unsafe fn start_upload(&self, from: *const u8, to: &Mem, bytes: Range<usize>) -> Result<(), Error> {
        stats::count_to_device(bytes.len());
        profile::record(&**self, "halo to device", bytes.len(), None, Instant::now());
        // SAFETY: by the caller's promise.
        unsafe { self.write(from, to, bytes, false, null_mut()) }
    }

    /// [`Gpu::download`] that does not wait.
    ///
    /// # Safety
    /// As for that, until the event is dropped.
    pub unsafe fn start_download(
        &self,
        from: &Mem,
        bytes: Range<usize>,
        to: *mut u8,
    ) -> Result<Event, Error> {
        stats::count_to_host(bytes.len());
        profile::record(&**self, "halo to host", bytes.len(), None, Instant::now());
        // SAFETY: by the caller's promise.
        unsafe { self.start_read(from, bytes, to) }
    }

    fn timed(
        &self,
        name: &str,
        bytes: usize,
        transfer: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let start = Instant::now();
        self.profiled(name, bytes, transfer).inspect(|()| TIME.set(TIME.get() + start.elapsed()))
    }

    /// Whether a transfer crosses a bus and is long enough to gain from pinned memory.
    fn stages(&self, bytes: &Range<usize>) -> bool {
        self.info.is_gpu && bytes.len() >= staging::CHUNK
    }
}
