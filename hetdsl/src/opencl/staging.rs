//! Moves large ranges through pinned memory, which the bus reads several times faster than pageable memory.
//!
//! Each of a few threads has a buffer of two chunks, and copies one while the other is in flight.

use super::Event;
use super::queue::{Queue, check};
use crate::threads::{self, Chunks};
use crate::{Error, lock};
use ocl::core::Mem;
use ocl::ffi;
use std::ops::Range;
use std::ptr::{copy_nonoverlapping, null, null_mut};
use std::sync::{Mutex, OnceLock};

pub(super) const CHUNK: usize = 1 << 20;
const MAX_THREADS: usize = 8;
/// Fewer than this do not pay for starting a thread.
const CHUNKS_PER_THREAD: usize = 2;

/// Two chunks of host memory, which are never freed.
struct Halves(*mut u8);

// SAFETY: this is the only way to the memory.
unsafe impl Send for Halves {}

impl Halves {
    fn pinned(gpu: &Queue) -> Result<Halves, Error> {
        let pinned = gpu.create_buffer(ffi::CL_MEM_ALLOC_HOST_PTR, 2 * CHUNK)?;
        let (queue, mem) = (gpu.queue.as_ptr(), pinned.as_ptr());
        let (access, mut status) = (ffi::CL_MAP_READ | ffi::CL_MAP_WRITE, 0);
        // SAFETY: the whole of a live buffer is mapped, and the call blocks.
        let mapped = unsafe {
            ffi::clEnqueueMapBuffer(queue, mem, 1, access, 0, 2 * CHUNK, 0, null(), null_mut(), &mut status)
        };
        check(status, "pinning host memory")?;
        std::mem::forget(pinned);
        Ok(Halves(mapped.cast()))
    }

    fn for_turn(&self, turn: usize) -> *mut u8 {
        self.0.wrapping_add(turn % 2 * CHUNK)
    }
}

/// A device's staging buffers.
pub(super) struct Staging {
    gpu: &'static Queue,
    idle: Mutex<Vec<Halves>>,
}

impl Staging {
    pub fn new(gpu: &'static Queue) -> Staging {
        Staging { gpu, idle: Mutex::default() }
    }

    /// # Safety
    /// `from` must be readable for `bytes.len()` bytes.
    pub unsafe fn upload(&self, from: *const u8, to: &Mem, bytes: Range<usize>) -> Result<(), Error> {
        self.share(bytes.len(), &|halves, chunks| {
            let mut in_flight: [Option<Event>; 2] = [None, None];
            for (turn, chunk) in chunks.enumerate() {
                in_flight[turn % 2].take().map_or(Ok(()), |earlier| earlier.wait())?;
                let (half, target) =
                    (halves.for_turn(turn), bytes.start + chunk.start..bytes.start + chunk.end);
                // SAFETY: the chunk lies within `from`, and this half is idle until the new transfer is waited for.
                in_flight[turn % 2] = Some(unsafe {
                    copy_nonoverlapping(from.add(chunk.start), half, chunk.len());
                    Event::start(self.gpu, |event| self.gpu.write(half, to, target, false, event))
                }?);
            }
            in_flight.iter().flatten().try_for_each(Event::wait)
        })
    }

    /// # Safety
    /// `to` must be writable for `bytes.len()` bytes, to which nothing else refers.
    pub unsafe fn download(&self, from: &Mem, bytes: Range<usize>, to: *mut u8) -> Result<(), Error> {
        let copy_out = |(transfer, half, chunk): (Event, *mut u8, Range<usize>)| {
            // SAFETY: the half has been filled, and the chunk lies within `to` and is this thread's alone.
            transfer.wait().map(|()| unsafe { copy_nonoverlapping(half, to.add(chunk.start), chunk.len()) })
        };
        self.share(bytes.len(), &|halves, chunks| {
            let mut earlier = None;
            for (turn, chunk) in chunks.enumerate() {
                let (half, source) =
                    (halves.for_turn(turn), bytes.start + chunk.start..bytes.start + chunk.end);
                // SAFETY: what this half held was copied out in the turn before.
                let transfer = unsafe { self.gpu.start_read(from, source, half) }?;
                earlier.replace((transfer, half, chunk)).map_or(Ok(()), copy_out)?;
            }
            earlier.map_or(Ok(()), copy_out)
        })
    }

    /// Gives every chunk of `0..len` to `work`, which must touch only the host memory of its own chunks.
    fn share(&self, len: usize, work: &dyn Fn(&Halves, Chunks) -> Result<(), Error>) -> Result<(), Error> {
        let failure = OnceLock::new();
        let run = |chunks: Chunks| {
            let idle = lock(&self.idle).pop();
            // Pageable memory is slower, but results must still come home from a device that is out of memory.
            let pageable = || Halves(vec![0; 2 * CHUNK].leak().as_mut_ptr());
            let halves = idle.or_else(|| Halves::pinned(self.gpu).ok()).unwrap_or_else(pageable);
            let _ = work(&halves, chunks).map_err(|error| failure.set(error));
            lock(&self.idle).push(halves);
        };
        let count = (len / (CHUNK * CHUNKS_PER_THREAD)).min(MAX_THREADS).min(*threads::CORES);
        // SAFETY: each thread has its own chunks and its own halves, and any thread may use an OpenCL queue.
        unsafe { threads::share(len, CHUNK, count, &run) };
        failure.into_inner().map_or(Ok(()), Err)
    }
}
