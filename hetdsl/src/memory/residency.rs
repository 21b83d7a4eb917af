//! Where each element of one array is up to date, and the transfers that change that.
//!
//! Every element is held by at least one of: the host, a device's replica, a fill that has not been carried out,
//! or another rank. A set is changed only after the transfer that justifies it, so a failure loses nothing.
//!
//! The host's references only ever cover elements that it holds, and transfers only write those that it does
//! not, so neither needs to know of the other.

use super::read_ahead::ReadAhead;
use super::replica::{Replica, Segment};
use super::{Access, IndexSet, bulk};
use crate::Error;
use crate::opencl::{Event, Gpu};
use std::ops::Range;

/// A value that stands for many elements.
pub(super) trait Pattern {
    /// Absent if any value will do.
    fn address(&self) -> Option<*const u8>;

    /// # Safety
    /// `to` must have room for `count` values of the type, and what is there is not dropped.
    unsafe fn write(&self, to: *mut u8, count: usize);
}

/// A blanket implementation would also cover references to patterns, and be picked for them.
pub(super) struct Repeated<T>(pub T);

impl<T: Clone> Pattern for Repeated<T> {
    fn address(&self) -> Option<*const u8> {
        Some(std::ptr::from_ref(&self.0).cast())
    }

    unsafe fn write(&self, to: *mut u8, count: usize) {
        // SAFETY: by the caller's promise.
        let slots = unsafe { std::slice::from_raw_parts_mut(to.cast::<std::mem::MaybeUninit<T>>(), count) };
        slots.fill_with(|| std::mem::MaybeUninit::new(self.0.clone()));
    }
}

/// A place where elements can be up to date.
#[derive(Clone, Copy)]
pub(crate) enum Holder {
    Host,
    Device(&'static Gpu),
    /// Other ranks of the cluster.
    Remote,
}

/// Whether host memory is finished with when a transfer to a device returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Upload {
    Waiting,
    /// The caller waits for the device before the array is changed or given back.
    Queued,
}

#[derive(Default)]
pub(crate) struct Residency {
    /// The host's memory: `len` elements of `size` bytes. It is written only if the array was lent mutably.
    pub base: *mut u8,
    pub size: usize,
    len: usize,
    /// Set once a kernel has used the array.
    pub is_device_type: bool,
    host: IndexSet,
    replicas: Vec<Replica>,
    pattern: Option<Box<dyn Pattern>>,
    /// The elements that equal `pattern`.
    filled: IndexSet,
    read_ahead: ReadAhead,
}

// SAFETY: the memory and the pattern are reached only through the array's owner and its `Slice`s, which are
// `Send` and `Sync` only as their elements are.
unsafe impl Send for Residency {}

impl Residency {
    /// Starts afresh, with everything on the host.
    ///
    /// # Safety
    /// The memory must stay valid, and be used only as this type allows, until the next `reset`.
    pub unsafe fn reset(&mut self, base: *mut u8, size: usize, len: usize) {
        (self.base, self.size, self.len, self.pattern, self.read_ahead) =
            (base, size, len, None, ReadAhead::default());
        self.is_device_type = false;
        self.replicas.clear();
        self.filled.clear();
        self.host.clear();
        self.host.insert(0..len);
    }

    pub fn all(&self) -> Range<usize> {
        0..self.len
    }

    pub fn address(&self, element: usize) -> *mut u8 {
        self.base.wrapping_add(element * self.size)
    }

    /// Whether anything but the host's memory stands for some of the elements.
    pub fn is_resident(&self) -> bool {
        !self.replicas.is_empty() || !self.filled.is_empty()
    }

    /// Those of `wanted` that are not on the host, and cannot be made there.
    pub fn away(&self, wanted: &IndexSet) -> IndexSet {
        wanted.without(&self.host).without(&self.filled)
    }

    /// Those of `wanted` that would cross a bus to reach the device with an index, or the host.
    pub fn lacking(&self, device: Option<usize>, wanted: &IndexSet) -> IndexSet {
        match device.map(|device| self.replica(device)) {
            None => self.away(wanted),
            Some(Some(at)) => wanted.without(&self.replicas[at].held).without(&self.filled),
            Some(None) => wanted.without(&self.filled),
        }
    }

    /// Each working device, with what it holds.
    pub fn devices(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|replica| !replica.gpu.is_lost())
    }

    /// How many elements, from the first, the host holds, and how many it alone holds.
    pub fn host_prefixes(&self) -> (usize, usize) {
        let others = self.replicas.iter().map(|replica| &replica.held).chain([&self.filled]);
        (self.host.prefix(), others.filter_map(IndexSet::first).fold(self.host.prefix(), usize::min))
    }

    fn replica(&self, device: usize) -> Option<usize> {
        self.replicas.iter().position(|replica| replica.gpu.index == device)
    }

    /// The bytes that would cross a bus to bring `range` to the device with an index, or to the host.
    pub fn distance(&self, to: Option<usize>, mut range: Range<usize>) -> usize {
        let nothing = IndexSet::default();
        let held = to
            .map_or(&self.host, |device| self.replica(device).map_or(&nothing, |at| &self.replicas[at].held));
        let mut missing = 0;
        while let Some(gap) = held.next_gap(range.clone()) {
            range.start = gap.end;
            missing += self.filled.count_missing(gap);
        }
        missing * self.size
    }

    /// A device that holds some of `range`; with `alone`, some that the host does not hold.
    pub fn holder(&self, range: Range<usize>, alone: bool) -> Option<&'static Gpu> {
        let nothing = IndexSet::default();
        let host = if alone { &self.host } else { &nothing };
        let holds = |replica: &&Replica| host.next_wanted(&replica.held, range.clone()).is_some();
        self.devices().find(holds).map(|replica| replica.gpu)
    }

    /// Makes `range` ready for the host to use. More than `range` may be moved.
    pub fn touch(&mut self, mut range: Range<usize>, access: Access) -> Result<(), Error> {
        let is_shared =
            || self.holder(range.clone(), false).is_some() || self.filled.next_held(range.clone()).is_some();
        if self.host.next_gap(range.clone()).is_some() || (access == Access::Write && is_shared()) {
            range = self.read_ahead.widen(range, self.len, self.size);
            self.fetch(range.clone())?;
            if access == Access::Write {
                self.wrote(Holder::Host, range);
            }
        }
        Ok(())
    }

    /// Brings exactly `range` to the host.
    pub fn fetch(&mut self, range: Range<usize>) -> Result<(), Error> {
        while let (Some(pattern), Some(run)) =
            (&self.pattern, self.host.next_wanted(&self.filled, range.clone()))
        {
            // SAFETY: the run is within the array and the host does not hold it, so nothing refers to it.
            let write = |part: Range<usize>| unsafe {
                pattern.write(self.address(run.start + part.start), part.len());
            };
            if self.is_device_type {
                // SAFETY: such elements are `Send` and `Sync`, and each call writes its own.
                unsafe { bulk::share(run.len(), self.size, &write) };
            } else {
                write(0..run.len());
            }
            self.host.insert(run);
        }
        // A device that has failed is asked last, and then refuses.
        for lost in [false, true] {
            for replica in self.replicas.iter().filter(|replica| replica.gpu.is_lost() == lost) {
                while let Some(run) = self.host.next_wanted(&replica.held, range.clone()) {
                    let (segment, run) = replica.locate(run);
                    let (bytes, to) = (segment.bytes(&run, self.size), self.address(run.start));
                    // SAFETY: as above.
                    unsafe { replica.gpu.download(segment.mem(), bytes, to) }?;
                    self.host.insert(run);
                }
            }
        }
        Ok(())
    }

    /// Starts to bring `wanted` from devices to the host. Long runs are fetched at once. The others are in
    /// `events`, and the caller reports them with [`Residency::arrived`].
    ///
    /// # Safety
    /// The array must stay borrowed, and those elements unused on the host, until the events are dropped.
    pub unsafe fn start_fetch(
        &mut self,
        wanted: &IndexSet,
        events: &mut Vec<Event>,
    ) -> Result<IndexSet, Error> {
        let (mut away, mut coming, size) = (self.away(wanted), IndexSet::default(), self.size);
        for run in away.runs().filter(|run| run.len() * size > Gpu::MAX_STARTED_BYTES) {
            self.fetch(run)?;
        }
        away = self.away(&away);
        for replica in self.devices() {
            while let Some(run) = away.and(&replica.held).runs().next() {
                let (segment, run) = replica.locate(run);
                let (bytes, to) = (segment.bytes(&run, self.size), self.address(run.start));
                // SAFETY: by the caller's promise.
                events.push(unsafe { replica.gpu.start_download(segment.mem(), bytes, to) }?);
                away.remove(run.clone());
                coming.insert(run);
            }
        }
        Ok(coming)
    }

    /// Notes that the present values of `elements` have been written to the host's memory.
    pub fn arrived(&mut self, elements: &IndexSet) {
        self.host.extend(elements.runs());
    }

    /// The segment of a device that already has one for all elements and holds `ranges`, as at most launches.
    pub fn resident(&mut self, gpu: &Gpu, ranges: [&Range<usize>; 2]) -> Option<&Segment> {
        self.read_ahead = ReadAhead::default();
        let replica = &self.replicas[self.replica(gpu.index)?];
        replica.segment(&self.all()).filter(|_| ranges.iter().all(|range| replica.held.contains(range)))
    }

    /// Gives `reach` one segment on a device. A new one also has up to `spare` elements at each end.
    pub fn reserve(
        &mut self,
        gpu: &'static Gpu,
        reach: Range<usize>,
        spare: usize,
    ) -> Result<Segment, Error> {
        self.read_ahead = ReadAhead::default();
        let at = self.replica(gpu.index).unwrap_or_else(|| {
            self.replicas.push(Replica::new(gpu));
            self.replicas.len() - 1
        });
        let ample = reach.start.saturating_sub(spare)..self.len.min(reach.end.saturating_add(spare));
        let fits = ample.len() * self.size <= gpu.info.max_alloc;
        self.replicas[at].reserve(&reach, if fits { ample } else { reach.clone() }, self.size)
    }

    /// Brings `range` to a device, into the segment that has just been reserved there.
    pub fn provide(
        &mut self,
        gpu: &Gpu,
        segment: &Segment,
        range: Range<usize>,
        how: Upload,
    ) -> Result<(), Error> {
        let at = self.replica(gpu.index).expect("a device with room has a replica");
        while let Some(gap) = self.replicas[at].held.next_gap(range.clone()) {
            let run = match (&self.pattern, self.filled.next_held(gap.clone())) {
                (Some(pattern), Some(run)) => {
                    let bytes = segment.bytes(&run, self.size);
                    // SAFETY: the pattern is one element.
                    let fill = |value| unsafe { gpu.fill(value, self.size, segment.mem(), bytes.clone()) };
                    pattern
                        .address()
                        .map(|value| gpu.profiled("fill", bytes.len(), || fill(value)))
                        .transpose()?;
                    run
                }
                _ => {
                    self.fetch(gap.clone())?;
                    let (from, bytes) = (self.address(gap.start), segment.bytes(&gap, self.size));
                    // SAFETY: the host now holds the gap, and the caller has borrowed it.
                    match how {
                        Upload::Waiting => unsafe { gpu.upload(from, segment.mem(), bytes) }?,
                        Upload::Queued => unsafe { gpu.start_upload(from, segment.mem(), bytes) }?,
                    }
                    gap
                }
            };
            self.replicas[at].held.insert(run);
        }
        Ok(())
    }

    /// Notes that `writer` is now the only holder of `range`. A device must have room for it.
    pub fn wrote(&mut self, writer: Holder, range: Range<usize>) {
        for Replica { gpu, held, .. } in &mut self.replicas {
            let is_writer = matches!(writer, Holder::Device(device) if device.index == gpu.index);
            if is_writer { held.insert(range.clone()) } else { held.remove(range.clone()) }
        }
        if matches!(writer, Holder::Host) {
            self.host.insert(range.clone())
        } else {
            self.host.remove(range.clone())
        }
        self.filled.remove(range);
    }

    /// Makes `pattern` the value of `range` without writing it anywhere yet.
    pub(super) fn fill(&mut self, range: Range<usize>, pattern: Box<dyn Pattern>) -> Result<(), Error> {
        // There is room for one pattern, so what is left of the last is written out.
        for rest in [0..range.start, range.end..self.len] {
            while let Some(run) = self.filled.next_held(rest.clone()) {
                let device =
                    self.devices().find_map(|replica| Some((replica.gpu, replica.segment(&run)?.clone())));
                match device {
                    Some((gpu, segment)) => self.provide(gpu, &segment, run.clone(), Upload::Waiting)?,
                    None => self.fetch(run.clone())?,
                }
                self.filled.remove(run);
            }
        }
        self.wrote(Holder::Remote, range.clone());
        self.filled.insert(range);
        self.pattern = Some(pattern);
        Ok(())
    }
}
