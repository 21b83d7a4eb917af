//! A block's memory on a device: brings it what it needs, starts the kernel there, and notes what that wrote.

use super::parts::{self, Part};
use super::{Block, Loop, PrivateCopy};
use crate::Error;
use crate::memory::{IndexSet, Segment, StoreState, Upload, Writer};
use crate::opencl::Gpu;
use crate::opencl::exec::{Executor, Started};
use kernels_gen::ir::CaptureId;
use std::sync::Arc;

/// A part gets this fraction more at each end, so that it can take in halos and grow a little where it is.
const SPARE: usize = 64;

/// Many small allocations cost more than they save of an array up to this size.
const SMALL_ARRAY: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RoomSize {
    /// For all of a small array, since other blocks will follow.
    Generous,
    /// For what the block uses.
    Snug,
    /// Likewise, and a part that cannot grow beside its old self goes by way of the host.
    Pressed,
}

/// Its segments stay on the device while it lasts.
pub(crate) struct Room {
    gpu: &'static Gpu,
    block: Arc<Block>,
    /// Present if an array is in several parts.
    parted: Option<&'static Executor>,
    places: Vec<(Part, Segment)>,
}

impl Room {
    pub fn reserve(
        whole: &Loop,
        gpu: &'static Gpu,
        block: &Arc<Block>,
        size: RoomSize,
    ) -> Result<Room, Error> {
        let parts = parts::parts(whole, block, gpu.info);
        let parted = parts::for_kernel(whole, block, &parts).map(|parts| whole.windowed.parted(parts));
        let place = |part: Part| {
            let (section, element) = (whole.arrays[part.array].section, whole.arrays[part.array].size);
            let is_whole = size == RoomSize::Generous && section.len * element <= SMALL_ARRAY;
            let spare = if is_whole { usize::MAX } else { part.reach.len() / SPARE };
            let reach = section.absolute(part.reach.clone());
            let segment = section.update(|StoreState { residency, .. }| {
                match residency.reserve(gpu, reach.clone(), spare) {
                    Err(_) if size == RoomSize::Pressed => {
                        residency.evict(gpu, |outgrown| outgrown.is_much_like(&reach))?;
                        residency.reserve(gpu, reach, spare)
                    }
                    reserved => reserved,
                }
            });
            Ok((part, segment?))
        };
        let places = parts.into_iter().map(place).collect::<Result<_, Error>>()?;
        Ok(Room { gpu, block: block.clone(), parted, places })
    }

    /// Brings what `piece` needs, which is some or all of the block.
    pub fn provide(&self, whole: &Loop, piece: &Block, how: Upload) -> Result<(), Error> {
        self.places.iter().try_for_each(|(part, segment)| {
            let needed = uncontested(whole, part, &piece.uses[part.array].needed);
            whole.arrays[part.array].section.provide_set(segment, &needed, how)
        })
    }

    /// Brings what the block needs from the host through a second queue, while a kernel runs in `busy`.
    pub(super) fn prefetch(&self, whole: &Loop, queue: &Gpu, busy: &Room) -> Result<(), Error> {
        let is_idle = |segment: &Segment| !busy.places.iter().any(|(_, other)| other.is(segment));
        self.places.iter().filter(|(_, segment)| is_idle(segment)).try_for_each(|(part, segment)| {
            let needed = uncontested(whole, part, &self.block.uses[part.array].needed);
            whole.arrays[part.array].section.prefetch(queue, segment, &needed)
        })
    }

    /// Gives the block its private copies of contested elements.
    pub fn lend_copies(&self, whole: &Loop) -> Result<(), Error> {
        for (part, segment) in &self.places {
            let array = &whole.arrays[part.array];
            let Some(contest) = &array.contest else { continue };
            for run in IndexSet::from(part.reach.clone()).and(&contest.elements).runs() {
                let bytes = segment.bytes(&array.section.absolute(run.clone()), array.size);
                // SAFETY: the start is as long as the run.
                unsafe { self.gpu.upload(contest.start_of(&run).as_ptr(), segment.mem(), bytes) }?;
            }
        }
        Ok(())
    }

    /// Adds to `copies` what the block has made of them, each with its array.
    pub fn take_copies(&self, whole: &Loop, copies: &mut Vec<(usize, PrivateCopy)>) -> Result<(), Error> {
        for (part, segment) in &self.places {
            let (array, written) = (&whole.arrays[part.array], &self.block.uses[part.array].written);
            let Some(contest) = &array.contest else { continue };
            for run in IndexSet::from(part.reach.clone()).and(written).and(&contest.elements).runs() {
                let place = segment.bytes(&array.section.absolute(run.clone()), array.size);
                let mut bytes = vec![0; place.len()];
                // SAFETY: `bytes` is that long.
                unsafe { self.gpu.download(segment.mem(), place, bytes.as_mut_ptr()) }?;
                copies.push((part.array, PrivateCopy { run, bytes }));
            }
        }
        Ok(())
    }

    /// Enqueues `piece`, with reductions that begin at `starts`. If it `is_one_of_many` of any size, it runs the code
    /// that suits the whole loop, so that no more is compiled.
    pub fn start(
        &self,
        whole: &Loop,
        piece: &Block,
        starts: &[u64],
        is_one_of_many: bool,
    ) -> Result<Started<'static>, Error> {
        let memory = |capture: CaptureId| {
            let place = self.places.iter().find(|(part, _)| part.capture == capture.0);
            let (part, segment) = place.expect("every part has room");
            let section = whole.arrays[part.array].section;
            (segment.mem(), segment.offset(section.start), section.len)
        };
        let executor = self.parted.unwrap_or(&whole.windowed.executor);
        let [values, all_values] = [&piece.iterations, &(0..whole.iterations())].map(|iterations| {
            let mut values = whole.values_for(iterations);
            if self.parted.is_some() {
                values.extend(
                    self.places.iter().flat_map(|(part, _)| [part.reach.start as u64, part.reach.end as u64]),
                );
            }
            values
        });
        let ranges_of = |values: &[u64], unparted: &Arc<_>| match self.parted {
            Some(parted) => parted.ranges(values).expect("the head is the same in parts"),
            None => Arc::clone(unparted),
        };
        let own = ranges_of(&values, &piece.ranges);
        // A first iteration may be too large for what the whole loop's code assumes.
        let started = if is_one_of_many && whole.iterations() <= i32::MAX as u64 {
            let all = ranges_of(&all_values, &whole.whole);
            executor.start(self.gpu, &all_values, &all, starts, Some((&values, &own)), &memory)
        } else {
            executor.start(self.gpu, &values, &own, starts, None, &memory)
        }?;
        // A failure now shows again when the device is waited for.
        let _ = self.gpu.queue.flush();
        Ok(started)
    }

    /// Notes that the device is the only holder of what the block writes, unless that is contested.
    pub fn commit(&self, whole: &Loop) {
        for (part, segment) in &self.places {
            let written = uncontested(whole, part, &self.block.uses[part.array].written);
            whole.arrays[part.array].section.commit(Writer::Device(segment), &written);
        }
    }
}

/// Those of `elements` that are in a part, and that no other block may write.
fn uncontested(whole: &Loop, part: &Part, elements: &IndexSet) -> IndexSet {
    let own = IndexSet::from(part.reach.clone()).and(elements);
    whole.arrays[part.array].contest.iter().fold(own, |own, contest| own.without(&contest.elements))
}
