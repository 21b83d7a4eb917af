//! Moves sets of a section's elements, as a loop that runs in blocks does. They count from its first element.

use super::{Holder, IndexSet, Section, Segment, Upload, Writer};
use crate::Error;
use crate::opencl::Gpu;

impl Section {
    /// The same elements, counted from the store's first.
    pub fn absolute_set(&self, set: &IndexSet) -> IndexSet {
        set.moved(0, self.start)
    }

    /// Those of `wanted` that would have to cross a bus or the network to reach `holder`.
    pub fn lacking(&self, holder: Holder, wanted: &IndexSet) -> IndexSet {
        let device = if let Holder::Device(gpu) = holder { Some(gpu.index) } else { None };
        self.state().residency.lacking(device, &self.absolute_set(wanted)).moved(self.start, 0)
    }

    /// Brings `needed` to the host.
    pub fn fetch(&self, needed: &IndexSet) -> Result<(), Error> {
        self.update(|state| needed.runs().try_for_each(|run| state.residency.fetch(self.absolute(run))))
    }

    /// Lets the host overwrite `elements` unread, and notes that it has.
    pub fn claim(&self, elements: &IndexSet) -> Result<(), Error> {
        self.update(|state| elements.runs().try_for_each(|run| state.residency.claim(self.absolute(run))))
    }

    /// Brings `needed` into a segment.
    pub fn provide_set(&self, segment: &Segment, needed: &IndexSet, how: Upload) -> Result<(), Error> {
        self.update(|state| {
            needed
                .runs()
                .try_for_each(|run| state.residency.provide(segment.gpu, segment, self.absolute(run), how))
        })
    }

    /// Brings a segment those of `needed` that must come from the host, through another queue of its device.
    pub fn prefetch(&self, queue: &Gpu, segment: &Segment, needed: &IndexSet) -> Result<(), Error> {
        self.update(|state| {
            let sent = state.residency.uploadable(queue, &self.absolute_set(needed));
            sent.runs().try_for_each(|run| state.residency.provide(queue, segment, run, Upload::Waiting))
        })
    }

    /// Notes that `writer` is now the only holder of `written`.
    pub fn commit(&self, writer: Writer, written: &IndexSet) {
        if !written.is_empty() {
            self.update(|state| {
                written.runs().for_each(|run| state.residency.wrote(writer, self.absolute(run)))
            });
        }
    }
}
