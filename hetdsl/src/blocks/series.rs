//! Runs iterations on one device as a series of blocks, each small enough for it, in serial order.
//!
//! If all the blocks fit together, their data stays on the device. Otherwise it is streamed: while one block runs, a
//! second queue takes the last one's results to the host and brings the next one's inputs.

use super::parts::{self, Part};
use super::{Block, Loop, PrivateCopy, Room, RoomSize};
use crate::memory::{IndexSet, Upload};
use crate::opencl::Gpu;
use crate::opencl::fault::{DeviceFault, PendingFaults};
use crate::{Error, profile};
use std::sync::Arc;
use std::time::Instant;

/// Nothing runs beside a stream's first upload and last download, so they should be short.
const FEWEST_STREAMED: u64 = 16;
/// With more blocks than this, each is nearly all data that the others need too.
const MOST_BLOCKS: usize = 1 << 14;

pub(crate) struct Series {
    gpu: &'static Gpu,
    blocks: Vec<Arc<Block>>,
    is_streamed: bool,
    /// The bytes that should stay free for a kernel's own needs, such as its partial results.
    headroom: usize,
}

/// How far a series has come.
#[derive(Default)]
pub(crate) struct Progress {
    /// Whether it may have changed an array.
    pub has_begun: bool,
    /// Whether a kernel had to be compiled.
    pub has_compiled: bool,
    pub fault: Option<Arc<DeviceFault>>,
    /// Of contested elements, each with its array.
    pub copies: Vec<(usize, PrivateCopy)>,
}

impl Series {
    pub fn plan(whole: &Loop, gpu: &'static Gpu, all: &Arc<Block>) -> Result<Series, Error> {
        let info = gpu.info;
        let refuse =
            |bytes, cause| Error::new(format!("cannot allocate {bytes} bytes on {}: {cause}", info.name));
        let parts_of = |block: &Block| parts::parts(whole, block, info);
        let fits_allocations = |block: &Block| {
            let Some(part) = parts_of(block)
                .into_iter()
                .find(|part| part.bytes(whole) > parts::largest(info) + info.max_alloc / 32)
            else {
                return Ok(());
            };
            Err(refuse(
                part.bytes(whole),
                format!("one allocation there holds at most {} bytes", info.max_alloc),
            ))
        };
        let mut blocks = Vec::new();
        bisect(whole, all.clone(), &fits_allocations, &mut blocks)?;

        let own: usize = whole.arrays.iter().map(|array| array.section.state().residency.bytes_on(gpu)).sum();
        let free = (gpu.pool.free_bytes() + own).min(info.memory);
        let (usable, headroom) = (free - free / 16, free / 64);
        if memory_for(whole, blocks.iter().flat_map(|block| parts_of(block))) <= usable {
            return Ok(Series { gpu, blocks, is_streamed: false, headroom });
        }
        let fits_stream = |block: &Block| {
            // Three blocks are on the device at once, and they share what a single iteration needs too.
            let [bytes, shared] =
                [block, &whole.first_of(block)].map(|block| memory_for(whole, parts_of(block)));
            let (needed, is_short) = (
                bytes + 2 * bytes.saturating_sub(shared),
                block.len() <= all.len().div_ceil(FEWEST_STREAMED),
            );
            if needed <= usable && is_short {
                return Ok(());
            }
            let most = whole
                .arrays
                .iter()
                .zip(&block.uses)
                .max_by_key(|(array, uses)| uses.all.count() * array.size);
            let name = most.map_or("", |(array, _)| &whole.windowed.kernel.arrays[array.index].name);
            let cause = format!(
                "one iteration may use that much, most of it in `{name}`, and {free} of its {} bytes are free",
                info.memory
            );
            Err(refuse(needed, cause))
        };
        let mut streamed = Vec::new();
        blocks.into_iter().try_for_each(|block| bisect(whole, block, &fits_stream, &mut streamed))?;
        Ok(Series { gpu, blocks: streamed, is_streamed: true, headroom })
    }

    /// Room for all the iterations at once, if that can be had without evicting anything.
    pub fn sole_room(&self, whole: &Loop) -> Option<Room> {
        let [block] = &self.blocks[..] else { return None };
        (!self.is_streamed).then(|| self.try_room(whole, block, RoomSize::Snug))?
    }

    fn try_room(&self, whole: &Loop, block: &Arc<Block>, size: RoomSize) -> Option<Room> {
        Room::reserve(whole, self.gpu, block, size)
            .ok()
            .filter(|_| self.gpu.pool.free_bytes() >= self.headroom)
    }

    /// Takes `reductions` from their starting values to their results. It waits, and stops at the first fault.
    pub fn run(
        &self,
        whole: &Loop,
        name: &str,
        reductions: &mut [u64],
        progress: &mut Progress,
    ) -> Result<(), Error> {
        let gpu = self.gpu;
        let evict = |queue: &Gpu| {
            whole
                .arrays
                .iter()
                .try_for_each(|array| array.section.update(|state| state.residency.evict(queue, |_| true)))
        };
        let reserve = |block| match self.try_room(whole, block, RoomSize::Pressed) {
            Some(room) => Ok(room),
            None => evict(gpu).and_then(|()| Room::reserve(whole, gpu, block, RoomSize::Snug)),
        };
        let second_queue =
            self.is_streamed.then(|| evict(gpu).and_then(|()| gpu.second_queue())).transpose()?;
        let mut next = None;
        for (at, block) in self.blocks.iter().enumerate() {
            let (since, room) = (Instant::now(), next.take().map_or_else(|| reserve(block), Ok)?);
            room.provide(whole, block, Upload::Waiting)?;
            room.lend_copies(whole)?;
            if self.is_streamed {
                next = self.blocks.get(at + 1).map(reserve).transpose()?;
                // The second queue may then touch any memory but this block's.
                gpu.finish()?;
            }
            let started = room.start(whole, block, reductions, false)?;
            (progress.has_begun, progress.has_compiled) = (true, progress.has_compiled || started.is_first);
            room.commit(whole);
            if let Some(queue) = second_queue {
                evict(queue)?;
                next.iter().try_for_each(|next| next.prefetch(whole, queue, &room))?;
                queue.finish()?;
            }
            gpu.finish_without_spinning()?;
            room.take_copies(whole, &mut progress.copies)?;
            let mut pending = PendingFaults::new();
            started.results(reductions)?.inspect(|ticket| pending.add(ticket));
            progress.fault = pending.take()?;
            profile::record(&**gpu, name, 0, Some(&block.iterations), since);
            if progress.fault.is_some() {
                break;
            }
        }
        drop(next);
        if self.is_streamed { evict(gpu) } else { Ok(()) }
    }
}

/// The bytes that some parts come to, if those that overlap share them.
fn memory_for(whole: &Loop, parts: impl IntoIterator<Item = Part>) -> usize {
    let mut reached = vec![IndexSet::default(); whole.arrays.len()];
    parts.into_iter().for_each(|part| reached[part.array].insert(part.reach));
    reached.iter().zip(&whole.arrays).map(|(reached, array)| reached.count() * array.size).sum()
}

/// Halves a block until each piece `fits`. Loops over the same arrays are then cut at the same places.
fn bisect(
    whole: &Loop,
    block: Arc<Block>,
    fits: &dyn Fn(&Block) -> Result<(), Error>,
    pieces: &mut Vec<Arc<Block>>,
) -> Result<(), Error> {
    match fits(&block) {
        Ok(()) => pieces.push(block),
        Err(error) if block.len() == 1 || pieces.len() > MOST_BLOCKS => return Err(error),
        Err(_) => {
            let (all, half) = (&block.iterations, block.iterations.start + block.len() / 2);
            let middle = Some(whole.cut_near(half, all)).filter(|middle| *middle < all.end).unwrap_or(half);
            bisect(whole, whole.block(all.start..middle), fits, pieces)?;
            bisect(whole, whole.block(middle..all.end), fits, pieces)?;
        }
    }
    Ok(())
}
