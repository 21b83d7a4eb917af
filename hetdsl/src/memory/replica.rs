//! One allocation on a device for some consecutive elements of an array, and which of them are up to date there.
//!
//! A device that runs whole loops has one for the whole array. One that runs blocks has one for each stretch that
//! their iterations reach, and those may overlap, as halos do.

use super::IndexSet;
use crate::Error;
use crate::opencl::{Allocation, Gpu};
use ocl::core::Mem;
use std::ops::Range;
use std::sync::Arc;

/// Segments begin at a multiple of this many elements, so that an element's alignment is the same in any.
const ALIGNMENT: usize = 256;

pub(super) struct Replica {
    pub segment: Segment,
    pub held: IndexSet,
}

/// Device memory for consecutive elements. A clone keeps it from being merged or evicted.
#[derive(Clone)]
pub(crate) struct Segment {
    pub gpu: &'static Gpu,
    pub(super) elements: Range<usize>,
    memory: Arc<Allocation>,
}

impl Segment {
    pub(super) fn new(gpu: &'static Gpu, elements: Range<usize>, size: usize) -> Result<Segment, Error> {
        Ok(Segment { gpu, memory: Arc::new(gpu.pool.allocate(elements.len() * size)?), elements })
    }

    /// The elements of the shortest segment that can have `range`.
    pub fn aligned(range: &Range<usize>) -> Range<usize> {
        range.start - range.start % ALIGNMENT..range.end
    }

    pub fn mem(&self) -> &Mem {
        self.memory.mem()
    }

    pub fn is(&self, other: &Segment) -> bool {
        Arc::ptr_eq(&self.memory, &other.memory)
    }

    /// Whether a launch may be using it, or have results in it that do not count as held yet.
    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.memory) > 1
    }

    #[inline]
    pub(super) fn has_room_for(&self, range: &Range<usize>) -> bool {
        range.is_empty() || self.elements.start <= range.start && range.end <= self.elements.end
    }

    /// Whether it and `range` have over half of the shorter in common.
    pub fn is_much_like(&self, range: &Range<usize>) -> bool {
        let common = self.elements.start.max(range.start)..self.elements.end.min(range.end);
        2 * common.len() > self.elements.len().min(range.len())
    }

    /// Where an element of the array would lie in the memory, in elements. It may be outside.
    pub fn offset(&self, element: usize) -> i64 {
        element as i64 - self.elements.start as i64
    }

    /// Where some of its elements, of `size` bytes, lie in the memory.
    pub fn bytes(&self, run: &Range<usize>, size: usize) -> Range<usize> {
        (run.start - self.elements.start) * size..(run.end - self.elements.start) * size
    }

    /// Copies the elements `run`, each of `size` bytes, to those from `first` on of a segment on the same device.
    pub(super) fn copy(
        &self,
        run: &Range<usize>,
        to: &Segment,
        first: usize,
        size: usize,
    ) -> Result<(), Error> {
        let (bytes, at) = (self.bytes(run, size), to.bytes(&(first..first), size).start);
        self.gpu.profiled("copy", bytes.len(), || self.gpu.copy(self.mem(), bytes.clone(), to.mem(), at))
    }
}
