//! Copies one array to another where its elements are, so that the copy crosses no bus and no network.
#![deny(missing_docs)]

use super::{Access, Array, IndexSet, Section, Slice, Writer, bulk};
use crate::Error;
use crate::opencl::fault::{self, PendingFaults};
use std::ops::Range;

impl<T> Slice<T> {
    /// Copies `source`'s elements: on a device if they are there, and otherwise on the host.
    ///
    /// # Panics
    /// If the lengths differ.
    #[track_caller]
    pub fn copy_from_slice(&mut self, source: &(impl Array<T> + ?Sized))
    where
        T: Copy,
    {
        let lent = source.lend();
        let (source, section) = (lent.slice(), self.section());
        if source.len() != section.len || size_of::<T>() == 0 {
            // Rust's own panic, or nothing to do.
            return vec![(); section.len].copy_from_slice(&vec![(); source.len()]);
        }
        if !section.copy_in_place(source.section()).unwrap_or_else(|error| error.raise()) {
            let (from, to) = (source.as_ptr(), section.overwrite().cast::<T>().wrapping_add(section.start));
            // SAFETY: both have these elements, and `self` is borrowed mutably, so they do not overlap.
            unsafe { bulk::copy(from.cast(), to.cast(), section.len * size_of::<T>()) };
        }
    }
}

impl Section {
    /// Copies `source`, which is as long and has the same elements. Gives `false`, having done nothing, if
    /// the host should do it all.
    fn copy_in_place(&self, source: Section) -> Result<bool, Error> {
        let copier = source.state().distribution.as_ref().map(|distribution| distribution.copier());
        if let Some(copy_slabs) = copier {
            return copy_slabs(source, *self).map(|()| true);
        }
        let holder = |section: &Section, alone| section.state().residency.holder(section.all(), alone);
        let shared = || {
            holder(&source, false)
                .filter(|_| holder(self, false).is_some() || !self.is_ready(self.len, Access::Read))
        };
        let Some(gpu) = holder(&source, true).or_else(shared) else { return Ok(false) };
        let (mut inputs, size) = (PendingFaults::new(), self.state().residency.size);
        let from = source.provide(gpu, [0..source.len, 0..0], &mut inputs);
        let Ok((from, to)) = from.and_then(|from| Ok((from, self.provide(gpu, [0..0, 0..0], &mut inputs)?)))
        else {
            self.update(|state| state.mark_common(self.all()));
            return self.copy_piecewise(source, source.all().into()).map(|()| true);
        };
        from.copy(&source.all(), &to, self.start, size)?;
        fault::thread::issued(gpu, None);
        self.wrote(&to, 0..self.len, &inputs);
        gpu.throttle().map(|()| true)
    }

    /// Copies each run of `elements`, which count from the start of `source`'s store, wherever it is. A device
    /// without room for the copy leaves it to the host.
    pub fn copy_piecewise(&self, source: Section, mut elements: IndexSet) -> Result<(), Error> {
        let (mut on_devices, mut inputs) = (Vec::new(), PendingFaults::new());
        let from = source.state();
        inputs.merge(&from.pending);
        for replica in from.residency.working() {
            on_devices.extend(elements.and(&replica.held).runs().map(|run| (replica.segment.clone(), run)));
            elements = elements.without(&replica.held);
        }
        let size = from.residency.size;
        drop(from);

        let in_target = |run: &Range<usize>| self.absolute(run.start - source.start..run.end - source.start);
        self.update(|state| {
            state.pending.merge(&inputs);
            on_devices.into_iter().try_for_each(|(from, run)| {
                let Ok(to) = state.residency.reserve(from.gpu, in_target(&run), 0) else {
                    elements.insert(run);
                    return Ok(());
                };
                from.copy(&run, &to, in_target(&run).start, size)?;
                fault::thread::issued(from.gpu, None);
                state.residency.wrote(Writer::Device(&to), in_target(&run));
                from.gpu.throttle()
            })
        })?;
        elements.runs().try_for_each(|run| {
            let from = source.update(|state| {
                state.residency.fetch(run.clone()).map(|()| state.residency.address(run.start))
            })?;
            self.update(|state| {
                state.residency.claim(in_target(&run))?;
                // SAFETY: the host holds the source's run, and the target's is borrowed mutably.
                unsafe { bulk::copy(from, state.residency.address(in_target(&run).start), run.len() * size) };
                Ok(())
            })
        })
    }
}
