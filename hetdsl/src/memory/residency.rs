//! Where each element of one array is up to date, and the transfers that change that.
//!
//! Every element is held by at least one of: the host, a device's replica, a fill that has not been carried out,
//! or another rank. A set is changed only after the transfer that justifies it, so a failure loses nothing.
//!
//! The host's references only ever cover elements that it holds, and transfers only write those that it does
//! not, so neither needs to know of the other.

use super::read_ahead::ReadAhead;
use super::replica::{Replica, Segment};
use super::reservation::Reservation;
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
}

/// What has given elements new values.
#[derive(Clone, Copy)]
pub(crate) enum Writer<'a> {
    Host,
    Device(&'a Segment),
    /// Another rank of the cluster.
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
    /// Present if the memory has to be asked for before it is written.
    pub(super) reservation: Option<Reservation>,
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
        (self.is_device_type, self.reservation) = (false, None);
        self.replicas.clear();
        self.filled.clear();
        self.host.clear();
        self.host.insert(0..len);
    }

    /// Gets the host's memory for `range` ready to be written.
    pub fn make_writable(&mut self, range: &Range<usize>) -> Result<(), Error> {
        let reservation = self.reservation.as_mut().filter(|_| !range.is_empty());
        reservation.map_or(Ok(()), |own| own.make_writable(range.start * self.size..range.end * self.size))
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
        let Some(device) = device else { return self.away(wanted) };
        self.on(device).fold(wanted.without(&self.filled), |rest, replica| rest.without(&replica.held))
    }

    /// Those of `wanted` that only a transfer from the host can bring to a device.
    pub fn uploadable(&self, gpu: &Gpu, wanted: &IndexSet) -> IndexSet {
        self.lacking(Some(gpu.index), wanted).and(&self.host)
    }

    /// The replicas of working devices.
    pub(super) fn working(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|replica| !replica.segment.gpu.is_lost())
    }

    #[inline]
    fn on(&self, device: usize) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(move |replica| replica.segment.gpu.index == device)
    }

    /// The memory that the array takes on a device.
    pub fn bytes_on(&self, gpu: &Gpu) -> usize {
        self.on(gpu.index).map(|replica| replica.segment.elements.len() * self.size).sum()
    }

    /// How many elements, from the first, the host holds, and how many it alone holds.
    pub fn host_prefixes(&self) -> (usize, usize) {
        let others = self.replicas.iter().map(|replica| &replica.held).chain([&self.filled]);
        (self.host.prefix(), others.filter_map(IndexSet::first).fold(self.host.prefix(), usize::min))
    }

    /// Some neighbours of an element, and itself, that the host holds, and for writing holds alone.
    pub fn host_run(&self, element: usize, access: Access) -> Option<Range<usize>> {
        const REACH: usize = 1 << 16;
        let near =
            IndexSet::from(element.saturating_sub(REACH)..element.saturating_add(REACH)).and(&self.host);
        let others = self.replicas.iter().map(|replica| &replica.held).chain([&self.filled]);
        let own = others.filter(|_| access == Access::Write).fold(near, |own, other| own.without(other));
        own.runs().find(|run| run.contains(&element))
    }

    /// The bytes that would cross a bus to bring `range` to the device with an index, or to the host.
    pub fn distance(&self, to: Option<usize>, range: Range<usize>) -> usize {
        let is_there = match to {
            Some(device) => self.on(device).any(|replica| replica.held.contains(&range)),
            None => self.host.contains(&range),
        };
        if is_there { 0 } else { self.lacking(to, &range.into()).count() * self.size }
    }

    /// A device that holds some of `range`; with `alone`, some that the host does not hold.
    pub fn holder(&self, range: Range<usize>, alone: bool) -> Option<&'static Gpu> {
        let nothing = IndexSet::default();
        let host = if alone { &self.host } else { &nothing };
        let holds = |replica: &&Replica| host.next_wanted(&replica.held, range.clone()).is_some();
        self.working().find(holds).map(|replica| replica.segment.gpu)
    }

    /// Makes `range` ready for the host to use. More than `range` may be moved.
    pub fn touch(&mut self, mut range: Range<usize>, access: Access) -> Result<(), Error> {
        let is_shared =
            || self.holder(range.clone(), false).is_some() || self.filled.next_held(range.clone()).is_some();
        if self.host.next_gap(range.clone()).is_some() || (access == Access::Write && is_shared()) {
            range = self.read_ahead.widen(range, self.len, self.size);
            self.fetch(range.clone())?;
            if access == Access::Write {
                self.wrote(Writer::Host, range);
            }
        }
        Ok(())
    }

    /// Closes the gaps before `end`, once going round them has cost as much.
    pub fn note_detour(&mut self, end: usize) -> Result<(), Error> {
        match self.read_ahead.note_detour() {
            Some(bytes) if IndexSet::from(0..end).without(&self.host).count() * self.size <= bytes => {
                self.fetch(0..end)
            }
            _ => Ok(()),
        }
    }

    /// Brings exactly `range` to the host.
    pub fn fetch(&mut self, range: Range<usize>) -> Result<(), Error> {
        self.make_writable(&range)?;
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
            for at in 0..self.replicas.len() {
                let gpu = self.replicas[at].segment.gpu;
                if gpu.is_lost() == lost {
                    self.download(at, range.clone(), gpu)?;
                }
            }
        }
        Ok(())
    }

    /// Brings the host what it lacks of `range` and one replica holds, through a queue of that one's device.
    fn download(&mut self, at: usize, range: Range<usize>, queue: &Gpu) -> Result<(), Error> {
        while let Some(run) = self.host.next_wanted(&self.replicas[at].held, range.clone()) {
            self.make_writable(&run)?;
            let segment = &self.replicas[at].segment;
            // SAFETY: the run is within the array and the host does not hold it, so nothing refers to it.
            unsafe {
                queue.download(segment.mem(), segment.bytes(&run, self.size), self.address(run.start))
            }?;
            self.host.insert(run);
        }
        Ok(())
    }

    /// Frees the chosen segments that no launch is using on the device of `queue`, and loses nothing.
    pub fn evict(&mut self, queue: &Gpu, is_chosen: impl Fn(&Segment) -> bool) -> Result<(), Error> {
        let is_idle = |Replica { segment, .. }: &Replica| {
            segment.gpu.index == queue.index && !segment.is_in_use() && is_chosen(segment)
        };
        while let Some(at) = self.replicas.iter().position(is_idle) {
            let only_there = self.away(&self.replicas[at].held);
            only_there.runs().try_for_each(|run| self.download(at, run, queue))?;
            self.replicas.remove(at);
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
        away.runs().try_for_each(|run| self.make_writable(&run))?;
        for Replica { segment, held } in self.working() {
            for run in away.and(held).runs() {
                let (bytes, to) = (segment.bytes(&run, self.size), self.address(run.start));
                // SAFETY: by the caller's promise.
                events.push(unsafe { segment.gpu.start_download(segment.mem(), bytes, to) }?);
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

    /// The segment of a device that has one for `reach` which holds `ranges`, as at most launches.
    pub fn resident(
        &mut self,
        gpu: &Gpu,
        reach: &Range<usize>,
        ranges: [&Range<usize>; 2],
    ) -> Option<&Segment> {
        self.read_ahead = ReadAhead::default();
        let replica = self.on(gpu.index).find(|replica| replica.segment.has_room_for(reach))?;
        ranges.iter().all(|range| replica.held.contains(range)).then_some(&replica.segment)
    }

    /// Gives `reach` one segment on a device. A new one also has up to `spare` elements at each end, if it can.
    pub fn reserve(
        &mut self,
        gpu: &'static Gpu,
        reach: Range<usize>,
        spare: usize,
    ) -> Result<Segment, Error> {
        self.read_ahead = ReadAhead::default();
        if let Some(replica) = self.on(gpu.index).find(|replica| replica.segment.has_room_for(&reach)) {
            return Ok(replica.segment.clone());
        }
        let is_idle =
            |Replica { segment, .. }: &Replica| segment.gpu.index == gpu.index && !segment.is_in_use();
        self.replicas.retain(|replica| !(is_idle(replica) && replica.held.is_empty()));
        let ample = reach.start.saturating_sub(spare)..self.len.min(reach.end.saturating_add(spare));
        let mut elements = Segment::aligned(&ample);
        // Data would go back and forth between two segments that are much the same.
        for Replica { segment: old, .. } in self.replicas.iter().filter(|replica| is_idle(replica)) {
            if old.is_much_like(&elements) {
                elements = elements.start.min(old.elements.start)..elements.end.max(old.elements.end);
            }
        }
        let segment = Segment::new(gpu, elements, self.size)
            .or_else(|_| Segment::new(gpu, Segment::aligned(&reach), self.size))?;
        let mut new = Replica { segment: segment.clone(), held: IndexSet::default() };
        let is_outgrown = |old: &Replica| is_idle(old) && segment.has_room_for(&old.segment.elements);
        for old in self.replicas.iter().filter(|old| is_outgrown(old)) {
            old.held.runs().try_for_each(|run| old.segment.copy(&run, &segment, run.start, self.size))?;
            new.held.extend(old.held.runs());
        }
        self.replicas.retain(|old| !is_outgrown(old));
        self.replicas.push(new);
        Ok(segment)
    }

    /// Brings `range` into a segment of this array, through a queue of its device.
    pub fn provide(
        &mut self,
        queue: &Gpu,
        segment: &Segment,
        range: Range<usize>,
        how: Upload,
    ) -> Result<(), Error> {
        let at = self.replicas.iter().position(|replica| replica.segment.is(segment));
        let at = at.expect("a segment stays while it is in use");
        while let Some(gap) = self.replicas[at].held.next_gap(range.clone()) {
            let nearby =
                self.on(queue.index).find_map(|near| Some((near, near.held.next_held(gap.clone())?)));
            let run = match (&self.pattern, self.filled.next_held(gap.clone()), nearby) {
                (Some(pattern), Some(run), _) => {
                    let bytes = segment.bytes(&run, self.size);
                    // SAFETY: the pattern is one element.
                    let fill = |value| unsafe { queue.fill(value, self.size, segment.mem(), bytes.clone()) };
                    pattern
                        .address()
                        .map(|value| queue.profiled("fill", bytes.len(), || fill(value)))
                        .transpose()?;
                    run
                }
                (.., Some((near, run))) => {
                    near.segment.copy(&run, segment, run.start, self.size).map(|()| run)?
                }
                _ => {
                    self.fetch(gap.clone())?;
                    let (from, bytes) = (self.address(gap.start), segment.bytes(&gap, self.size));
                    // SAFETY: the host now holds the gap, and the caller has borrowed it.
                    match how {
                        Upload::Waiting => unsafe { queue.upload(from, segment.mem(), bytes) }?,
                        Upload::Queued => unsafe { queue.start_upload(from, segment.mem(), bytes) }?,
                    }
                    gap
                }
            };
            self.replicas[at].held.insert(run);
        }
        Ok(())
    }

    /// Notes that `writer` is now the only holder of `range`.
    pub fn wrote(&mut self, writer: Writer, range: Range<usize>) {
        for Replica { segment, held } in &mut self.replicas {
            let is_writer = matches!(writer, Writer::Device(own) if own.is(segment));
            if is_writer { held.insert(range.clone()) } else { held.remove(range.clone()) }
        }
        if matches!(writer, Writer::Host) {
            self.host.insert(range.clone())
        } else {
            self.host.remove(range.clone())
        }
        self.filled.remove(range);
    }

    /// Lets the host overwrite `range` unread, and notes that it has.
    pub fn claim(&mut self, range: Range<usize>) -> Result<(), Error> {
        self.make_writable(&range).map(|()| self.wrote(Writer::Host, range))
    }

    /// Makes `pattern` the value of `range` without writing it anywhere yet.
    pub(super) fn fill(&mut self, range: Range<usize>, pattern: Box<dyn Pattern>) -> Result<(), Error> {
        // There is room for one pattern, so what is left of the last is written out.
        for rest in [0..range.start, range.end..self.len] {
            while let Some(run) = self.filled.next_held(rest.clone()) {
                let device = self.working().find(|replica| replica.segment.has_room_for(&run));
                match device.map(|replica| replica.segment.clone()) {
                    Some(segment) => self.provide(segment.gpu, &segment, run.clone(), Upload::Waiting)?,
                    None => self.fetch(run.clone())?,
                }
                self.filled.remove(run);
            }
        }
        self.wrote(Writer::Remote, range.clone());
        self.filled.insert(range);
        self.pattern = Some(pattern);
        Ok(())
    }
}
