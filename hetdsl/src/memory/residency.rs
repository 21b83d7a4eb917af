//! Where each element of one array is up to date, and the transfers that change that.
//!
//! Every element is held by at least one of: the host, a device's replica, or a fill that has not been carried
//! out. A set is changed only after the transfer that justifies it, so a failure loses nothing.
//!
//! The host's references only ever cover elements that it holds, and transfers only write those that it does
//! not, so neither needs to know of the other.

use super::ranges::Ranges;
use super::scan::Scan;
use super::{Access, bulk};
use crate::opencl::{Allocation, Gpu};
use crate::{Error, profile};
use ocl::core::Mem;
use std::ops::Range;

/// A value that stands for many elements.
pub(super) trait Pattern {
    fn address(&self) -> *const u8;

    /// # Safety
    /// `to` must have room for `count` values of the type, and what is there is not dropped.
    unsafe fn write(&self, to: *mut u8, count: usize);
}

/// A blanket implementation would also cover references to patterns, and be picked for them.
pub(super) struct Repeated<T>(pub T);

impl<T: Clone> Pattern for Repeated<T> {
    fn address(&self) -> *const u8 {
        std::ptr::from_ref(&self.0).cast()
    }

    unsafe fn write(&self, to: *mut u8, count: usize) {
        // SAFETY: by the caller's promise.
        let room = unsafe { std::slice::from_raw_parts_mut(to.cast::<std::mem::MaybeUninit<T>>(), count) };
        room.fill_with(|| std::mem::MaybeUninit::new(self.0.clone()));
    }
}

struct Replica {
    gpu: &'static Gpu,
    /// Has room for the whole array.
    memory: Allocation,
    held: Ranges,
}

#[derive(Default)]
pub(super) struct Residency {
    /// The host's memory: `len` elements of `size` bytes. It is written only if the array was lent mutably.
    pub base: *mut u8,
    size: usize,
    len: usize,
    /// Set once a kernel has used the array.
    pub is_device_type: bool,
    host: Ranges,
    replicas: Vec<Replica>,
    pattern: Option<Box<dyn Pattern>>,
    /// The elements that equal `pattern`.
    filled: Ranges,
    scan: Scan,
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
        (self.base, self.size, self.len, self.pattern, self.scan) = (base, size, len, None, Scan::default());
        self.is_device_type = false;
        self.replicas.clear();
        self.filled.clear();
        self.host.clear();
        self.host.insert(0..len);
    }

    pub fn all(&self) -> Range<usize> {
        0..self.len
    }

    pub fn bytes(&self, elements: &Range<usize>) -> Range<usize> {
        elements.start * self.size..elements.end * self.size
    }

    /// How many elements, from the first, the host holds, and how many it alone holds.
    pub fn host_prefixes(&self) -> (usize, usize) {
        let others = self.replicas.iter().map(|replica| &replica.held).chain([&self.filled]);
        (self.host.prefix(), others.filter_map(Ranges::first).fold(self.host.prefix(), usize::min))
    }

    fn replica(&self, device: usize) -> Option<usize> {
        self.replicas.iter().position(|replica| replica.gpu.index == device)
    }

    /// The bytes that would cross a bus to bring `range` to the device with an index, or to the host.
    pub fn distance(&self, to: Option<usize>, mut range: Range<usize>) -> usize {
        let nothing = Ranges::default();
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
        let nothing = Ranges::default();
        let host = if alone { &self.host } else { &nothing };
        let holds = |replica: &&Replica| host.next_wanted(&replica.held, range.clone()).is_some();
        self.replicas.iter().find(holds).map(|replica| replica.gpu)
    }

    /// Makes `range` ready for the host to use. More than `range` may be moved.
    pub fn touch(&mut self, mut range: Range<usize>, access: Access) -> Result<(), Error> {
        let is_shared =
            || self.holder(range.clone(), false).is_some() || self.filled.next_held(range.clone()).is_some();
        if self.host.next_gap(range.clone()).is_some() || (access == Access::Write && is_shared()) {
            range = self.scan.widen(range, self.len, self.size);
            self.fetch(range.clone())?;
            if access == Access::Write {
                self.wrote(None, range);
            }
        }
        Ok(())
    }

    /// Brings exactly `range` to the host.
    pub fn fetch(&mut self, range: Range<usize>) -> Result<(), Error> {
        let address = |run: &Range<usize>| self.base.wrapping_add(run.start * self.size);
        while let (Some(pattern), Some(run)) =
            (&self.pattern, self.host.next_wanted(&self.filled, range.clone()))
        {
            // SAFETY: the run is within the array and the host does not hold it, so nothing refers to it.
            let write = |part: Range<usize>| unsafe {
                pattern.write(address(&run).add(part.start * self.size), part.len());
            };
            if self.is_device_type {
                // SAFETY: such elements are `Send` and `Sync`, and each call writes its own.
                unsafe { bulk::share(run.len(), self.size, &write) };
            } else {
                write(0..run.len());
            }
            self.host.insert(run);
        }
        for replica in &self.replicas {
            while let Some(run) = self.host.next_wanted(&replica.held, range.clone()) {
                // SAFETY: as above.
                unsafe { replica.gpu.download(replica.memory.mem(), self.bytes(&run), address(&run)) }?;
                self.host.insert(run);
            }
        }
        Ok(())
    }

    /// [`Residency::provide`] for a device that already holds `ranges`, as at most launches.
    pub fn resident(&mut self, gpu: &Gpu, ranges: [&Range<usize>; 2]) -> Option<&Mem> {
        self.scan = Scan::default();
        let replica = &self.replicas[self.replica(gpu.index)?];
        ranges.iter().all(|range| replica.held.contains(range)).then(|| replica.memory.mem())
    }

    /// Brings `range` to a device, and gives the array's memory there.
    pub fn provide(&mut self, gpu: &'static Gpu, range: Range<usize>) -> Result<&Mem, Error> {
        self.scan = Scan::default();
        let at = match self.replica(gpu.index) {
            Some(at) => at,
            None => {
                let memory = gpu.allocate(self.len * self.size)?;
                self.replicas.push(Replica { gpu, memory, held: Ranges::default() });
                self.replicas.len() - 1
            }
        };
        while let Some(gap) = self.replicas[at].held.next_gap(range.clone()) {
            let run = match (&self.pattern, self.filled.next_held(gap.clone())) {
                (Some(pattern), Some(run)) => {
                    let (to, bytes) = (self.replicas[at].memory.mem(), self.bytes(&run));
                    // SAFETY: the pattern is one element.
                    let fill = || unsafe { gpu.fill(pattern.address(), self.size, to, bytes.clone()) };
                    profile::time(gpu, "fill", bytes.len(), fill)?;
                    run
                }
                _ => {
                    self.fetch(gap.clone())?;
                    let bytes = self.bytes(&gap);
                    // SAFETY: the host now holds the gap, and the caller has borrowed it.
                    unsafe { gpu.upload(self.base.add(bytes.start), self.replicas[at].memory.mem(), bytes) }?;
                    gap
                }
            };
            self.replicas[at].held.insert(run);
        }
        Ok(self.replicas[at].memory.mem())
    }

    /// Notes that a device that has been provided for, or the host, is now the only holder of `range`.
    pub fn wrote(&mut self, writer: Option<&Gpu>, range: Range<usize>) {
        let writer = writer.map(|gpu| gpu.index);
        let replicas = self.replicas.iter_mut().map(|replica| (Some(replica.gpu.index), &mut replica.held));
        for (holder, held) in replicas.chain([(None, &mut self.host)]) {
            if holder == writer { held.insert(range.clone()) } else { held.remove(range.clone()) }
        }
        self.filled.remove(range);
    }

    /// Makes `pattern` the value of `range` without writing it anywhere yet.
    pub fn fill(&mut self, range: Range<usize>, pattern: Box<dyn Pattern>) -> Result<(), Error> {
        // There is room for one pattern, so what is left of the last is written out.
        for rest in [0..range.start, range.end..self.len] {
            while let Some(run) = self.filled.next_held(rest.clone()) {
                match self.replicas.last() {
                    Some(replica) => self.provide(replica.gpu, run.clone()).map(drop)?,
                    None => self.fetch(run.clone())?,
                }
                self.filled.remove(run);
            }
        }
        self.wrote(None, range.clone());
        self.host.remove(range.clone());
        self.filled.insert(range);
        self.pattern = Some(pattern);
        Ok(())
    }
}
