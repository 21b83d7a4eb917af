//! Copies one array to another where its elements are, so that the copy crosses no bus and no network.
#![deny(missing_docs)]

use super::{Access, Array, Section, Segment, Slice, bulk};
use crate::Error;
use crate::opencl::Gpu;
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
        let mut inputs = PendingFaults::new();
        let from = source.provide(gpu, [0..source.len, 0..0], &mut inputs)?;
        let to = self.provide(gpu, [0..0, 0..0], &mut inputs)?;
        let size = self.state().residency.size;
        gpu.copy_elements((&from, &source.all()), (&to, &self.all()), size)?;
        self.wrote(gpu, 0..self.len, &inputs);
        gpu.throttle().map(|()| true)
    }
}

impl Gpu {
    /// Copies the elements `run` of one segment, each of `size` bytes, to the elements `target` of another.
    pub fn copy_elements(
        &'static self,
        (from, run): (&Segment, &Range<usize>),
        (to, target): (&Segment, &Range<usize>),
        size: usize,
    ) -> Result<(), Error> {
        let (bytes, at) = (from.bytes(run, size), to.bytes(target, size).start);
        self.profiled("copy", bytes.len(), || self.copy(from.mem(), bytes.clone(), to.mem(), at))?;
        fault::thread::issued(self, None);
        Ok(())
    }
}
