//! Brings the host the elements that other devices and ranks have, and notes what the ranks wrote.
//! Sets count from a section's first element.

use super::distribution::Slabs;
use super::owners::ByRank;
use super::ranks::{self, Message};
use crate::Error;
use crate::memory::{IndexSet, Section, Writer};
use crate::opencl::Event;
use std::sync::Arc;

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

    /// Starts to give each rank the elements that it wants.
    ///
    /// # Safety
    /// The array must stay borrowed, and what this rank lacks unused, until the result is dropped.
    pub(super) unsafe fn exchange(&self, wanted: &Arc<ByRank>) -> Result<Incoming, Error> {
        let mut with_ranks = Vec::new();
        let elements = self.update(|state| {
            let (slabs, residency) = Slabs::of(state);
            // SAFETY: by the caller's promise.
            unsafe { slabs.exchange_halos(residency, wanted, self.start, &mut with_ranks) }
        })?;
        Ok(Incoming { section: *self, elements, from_devices: Vec::new(), with_ranks })
    }

    /// Notes what each rank has written.
    pub(super) fn ranks_wrote(&self, written: &Arc<ByRank>) {
        self.update(|state| {
            let (slabs, residency) = Slabs::of(state);
            slabs.ranks_wrote(residency, written, self.start);
        });
    }

    /// Lets the host change the elements that no other rank owns, and gives them. The others may change theirs.
    #[track_caller]
    pub(super) fn take_own(&self) -> IndexSet {
        self.raise_pending();
        let own = self.update(|state| match Slabs::existing(&mut state.distribution) {
            Some(slabs) => slabs.forget_copies(&mut state.residency, self.all()).moved(self.start, 0),
            None => (0..self.len).into(),
        });
        self.fetch(&own).unwrap_or_else(|error| error.raise());
        self.commit(Writer::Host, &own);
        own
    }

    /// Brings every element to rank 0's host, and there gives the address of the first.
    #[track_caller]
    pub(super) fn gather(&self) -> Option<*const u8> {
        self.raise_pending();
        let wanted =
            (0..ranks::size()).map(|rank| if rank == 0 { self.all() } else { 0..0 }.into()).collect();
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
