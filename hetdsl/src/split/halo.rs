//! Brings a block the elements that it lacks, and notes what it wrote. Sets count from a section's first element.

use super::distribution::Slabs;
use super::ranks::{self, Message};
use crate::Error;
use crate::memory::{Holder, IndexSet, Section, Segment, Upload};
use crate::opencl::{Event, Gpu};
use std::ops::Range;

/// Elements on their way to the host's memory. Dropping it waits for them, but does not count them as there.
pub(super) struct Incoming {
    section: Section,
    /// Counted from the store's first element.
    elements: IndexSet,
    from_devices: Vec<Event>,
    with_ranks: Vec<Message>,
}

impl Incoming {
    pub fn wait(self) -> Result<(), Error> {
        self.from_devices.iter().try_for_each(Event::wait)?;
        drop(self.with_ranks);
        if !self.elements.is_empty() {
            self.section.update(|state| state.residency.arrived(&self.elements));
        }
        Ok(())
    }
}

impl Section {
    fn absolute_set(&self, set: &IndexSet) -> IndexSet {
        set.moved(0, self.start)
    }

    /// Those of `wanted` that would have to cross a bus or the network to reach `holder`.
    pub(super) fn lacking(&self, holder: Holder, wanted: &IndexSet) -> IndexSet {
        let device = match holder {
            Holder::Device(gpu) => Some(gpu.index),
            Holder::Host | Holder::Remote => None,
        };
        self.state().residency.lacking(device, &self.absolute_set(wanted)).moved(self.start, 0)
    }

    /// Starts to bring `wanted` from this rank's devices to the host.
    ///
    /// # Safety
    /// The array must stay borrowed, and those elements unused on the host, until the result is dropped.
    pub(super) unsafe fn start_fetch(&self, wanted: &IndexSet) -> Result<Incoming, Error> {
        let (wanted, mut from_devices) = (self.absolute_set(wanted), Vec::new());
        // SAFETY: by the caller's promise.
        let elements =
            self.update(|state| unsafe { state.residency.start_fetch(&wanted, &mut from_devices) })?;
        Ok(Incoming { section: *self, elements, from_devices, with_ranks: Vec::new() })
    }

    /// Brings `needed` to the host.
    pub(super) fn fetch(&self, needed: &IndexSet) -> Result<(), Error> {
        self.update(|state| needed.runs().try_for_each(|run| state.residency.fetch(self.absolute(run))))
    }

    /// Gives `reach` room on a device, with up to `spare` elements at each end, and brings `needed` there.
    pub(super) fn provide_slab(
        &self,
        gpu: &'static Gpu,
        (reach, spare): (Range<usize>, usize),
        needed: &IndexSet,
        how: Upload,
    ) -> Result<Segment, Error> {
        self.update(|state| {
            let segment = state.residency.reserve(gpu, self.absolute(reach), spare)?;
            needed
                .runs()
                .try_for_each(|run| state.residency.provide(gpu, &segment, self.absolute(run), how))?;
            Ok(segment)
        })
    }

    /// Notes that `writer` is now the only holder of `written`.
    pub(super) fn commit(&self, writer: Holder, written: &IndexSet) {
        if !written.is_empty() {
            self.update(|state| {
                written.runs().for_each(|run| state.residency.wrote(writer, self.absolute(run)))
            });
        }
    }

    /// Starts to give each rank the elements that it wants.
    ///
    /// # Safety
    /// The array must stay borrowed, and what this rank lacks unused, until the result is dropped.
    pub(super) unsafe fn exchange(&self, wanted: impl Iterator<Item = IndexSet>) -> Result<Incoming, Error> {
        let (wanted, mut with_ranks): (Vec<_>, _) =
            (wanted.map(|set| self.absolute_set(&set)).collect(), Vec::new());
        let elements = self.update(|state| {
            let (slabs, residency) = Slabs::of(state);
            slabs.read_ahead = Default::default();
            // SAFETY: by the caller's promise.
            unsafe { slabs.exchange(residency, &wanted, &mut with_ranks) }
        })?;
        Ok(Incoming { section: *self, elements, from_devices: Vec::new(), with_ranks })
    }

    /// Notes what each rank has written.
    pub(super) fn ranks_wrote(&self, written: impl Iterator<Item = IndexSet>) {
        let written: Vec<_> = written.map(|set| self.absolute_set(&set)).collect();
        self.update(|state| {
            let (slabs, residency) = Slabs::of(state);
            slabs.ranks_wrote(residency, &written);
        });
    }

    /// Brings every element to rank 0's host, and there gives the address of the first.
    #[track_caller]
    pub(super) fn gather(&self) -> Option<*const u8> {
        self.raise_pending();
        let mut wanted = vec![IndexSet::default(); ranks::size()];
        wanted[0] = self.all().into();
        let gathered = self.update(|state| {
            if let Some(slabs) = Slabs::existing(&mut state.distribution) {
                slabs.exchange_now(&mut state.residency, &wanted)?;
            }
            if ranks::rank() != 0 {
                return Ok(None);
            }
            state.residency.fetch(self.all())?;
            Ok::<_, Error>(Some(state.residency.address(self.start).cast_const()))
        });
        gathered.unwrap_or_else(|error| error.raise())
    }
}
