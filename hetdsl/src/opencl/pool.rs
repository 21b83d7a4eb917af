//! Device memory, pooled, because drivers take longer to allocate and free it than to run most kernels.

use super::queue::{Queue, check};
use crate::{Error, lock};
use ocl::core::Mem;
use ocl::ffi;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// The most blocks that lie idle. They also fill at most a quarter of the device.
const MAX_IDLE: usize = 64;

pub(crate) struct Pool {
    pub(super) queue: &'static Queue,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// Sizes and blocks, oldest first.
    idle: VecDeque<(usize, Mem)>,
    idle_bytes: usize,
    used_bytes: usize,
}

impl Blocks {
    fn trim(&mut self, max_bytes: usize) {
        while (self.idle_bytes > max_bytes || self.idle.len() > MAX_IDLE)
            && let Some((size, _)) = self.idle.pop_front()
        {
            self.idle_bytes -= size;
        }
    }
}

/// A block of device memory, which goes back to the pool when dropped. Commands that are already enqueued may
/// still use it then.
pub(crate) struct Allocation {
    pool: &'static Pool,
    size: usize,
    /// Taken on drop.
    mem: Option<Mem>,
}

impl Allocation {
    pub fn mem(&self) -> &Mem {
        self.mem.as_ref().expect("an allocation has its block until it is dropped")
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut blocks = lock(&self.pool.blocks);
        blocks.used_bytes -= self.size;
        blocks.idle_bytes += self.size;
        blocks.idle.extend(self.mem.take().map(|mem| (self.size, mem)));
        blocks.trim(self.pool.queue.info.memory / 4);
    }
}

impl Pool {
    pub(super) fn new(queue: &'static Queue) -> Pool {
        Pool { queue, blocks: Mutex::default() }
    }

    /// The bytes that are not in use.
    pub fn free_bytes(&self) -> usize {
        self.queue.info.memory - lock(&self.blocks).used_bytes
    }

    /// At least `bytes` bytes, with any contents.
    pub fn allocate(&'static self, bytes: usize) -> Result<Allocation, Error> {
        let info = self.queue.info;
        let refuse = |cause| Error::new(format!("cannot allocate {bytes} bytes on {}: {cause}", info.name));
        if bytes > info.max_alloc {
            return Err(refuse(format!("one allocation there holds at most {} bytes", info.max_alloc)));
        }
        let size = size_class(bytes, info.memory).min(info.max_alloc);
        let mut blocks = lock(&self.blocks);
        let place = blocks.idle.iter().rposition(|(idle, _)| *idle == size);
        let mem = if let Some((_, mem)) = place.and_then(|place| blocks.idle.remove(place)) {
            blocks.idle_bytes -= size;
            mem
        } else {
            let Some(room) = info.memory.checked_sub(blocks.used_bytes + size) else {
                return Err(refuse(format!("{} of its {} bytes are in use", blocks.used_bytes, info.memory)));
            };
            blocks.trim(room);
            let retry = |_| {
                blocks.trim(0);
                self.queue.finish()?;
                self.commit(size)
            };
            self.commit(size).or_else(retry).map_err(|error| refuse(error.to_string()))?
        };
        blocks.used_bytes += size;
        Ok(Allocation { pool: self, size, mem: Some(mem) })
    }

    /// Drivers allocate at first use. Using the block here makes them fail now, before any data depends on it.
    fn commit(&self, size: usize) -> Result<Mem, Error> {
        let mem = self.queue.create_buffer(ffi::CL_MEM_READ_WRITE, size)?;
        self.queue.zero(&mem, 0..size.min(4))?;
        Ok(mem)
    }
}

impl Queue {
    pub(super) fn buffers_created(&self) -> u64 {
        self.buffers_created.load(Relaxed)
    }

    pub(super) fn create_buffer(&self, flags: ffi::cl_mem_flags, size: usize) -> Result<Mem, Error> {
        self.buffers_created.fetch_add(1, Relaxed);
        let mut status = 0;
        // SAFETY: the context is live and no host memory is given.
        let raw = unsafe { ffi::clCreateBuffer(self.context.as_ptr(), flags, size, null_mut(), &mut status) };
        check(status, "creating a buffer")?;
        // SAFETY: the handle is new, and this is its one owner.
        Ok(unsafe { Mem::from_raw_create_ptr(raw) })
    }
}

/// Rounds up by at most a sixteenth, so that arrays of nearly the same size share blocks. Blocks that are large for
/// their device waste less.
fn size_class(bytes: usize, memory: usize) -> usize {
    let step = (bytes.next_power_of_two() / 32).min(memory.next_power_of_two() / 4096);
    bytes.max(1).next_multiple_of(step.max(256))
}
