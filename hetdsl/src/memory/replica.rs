//! One device's copy of some of an array, and the memory that it lies in.
//!
//! A device that runs whole loops has one segment for the whole array. One that shares its loops allocates only
//! the elements that its iterations reach.

use super::IndexSet;
use crate::Error;
use crate::opencl::{Allocation, Gpu};
use ocl::core::Mem;
use std::ops::Range;
use std::sync::Arc;

/// Segments begin at a multiple of this many elements, so that an element's alignment is the same in any.
const ALIGNMENT: usize = 256;

pub(crate) struct Replica {
    pub gpu: &'static Gpu,
    /// The elements that are up to date here. Each lies in a segment.
    pub held: IndexSet,
    /// No two overlap.
    segments: Vec<Segment>,
}

/// Device memory for consecutive elements.
#[derive(Clone)]
pub(crate) struct Segment {
    elements: Range<usize>,
    /// Shared, because another thread may outgrow the segment between a launch's providing and its start.
    memory: Arc<Allocation>,
}

impl Segment {
    pub fn mem(&self) -> &Mem {
        self.memory.mem()
    }

    /// Where an element of the array would lie in the memory, in elements. It may be outside.
    pub fn offset(&self, element: usize) -> i64 {
        element as i64 - self.elements.start as i64
    }

    /// Where some of its elements, of `size` bytes, lie in the memory.
    pub fn bytes(&self, run: &Range<usize>, size: usize) -> Range<usize> {
        (run.start - self.elements.start) * size..(run.end - self.elements.start) * size
    }
}

impl Replica {
    pub fn new(gpu: &'static Gpu) -> Replica {
        Replica { gpu, held: IndexSet::default(), segments: Vec::new() }
    }

    /// The one segment that has all of `range`.
    #[inline]
    pub fn segment(&self, range: &Range<usize>) -> Option<&Segment> {
        let has =
            |segment: &&Segment| segment.elements.start <= range.start && range.end <= segment.elements.end;
        if range.is_empty() { self.segments.first() } else { self.segments.iter().find(has) }
    }

    /// The segment of the first element of `run`, which is held, and as much of `run` as lies in it.
    pub fn locate(&self, run: Range<usize>) -> (&Segment, Range<usize>) {
        let segment = self.segment(&(run.start..run.start + 1)).expect("a held element has room");
        (segment, run.start..run.end.min(segment.elements.end))
    }

    /// Gives `range` one segment. If none has it, a new one is made for `ample`, which holds it, and takes the
    /// place of those that it overlaps.
    pub fn reserve(
        &mut self,
        range: &Range<usize>,
        ample: Range<usize>,
        size: usize,
    ) -> Result<Segment, Error> {
        if let Some(segment) = self.segment(range) {
            return Ok(segment.clone());
        }
        let mut elements = ample.start - ample.start % ALIGNMENT..ample.end;
        let overlaps = |segment: &Segment, new: &Range<usize>| {
            segment.elements.start < new.end && new.start < segment.elements.end
        };
        let outgrown: Vec<_> =
            self.segments.iter().filter(|segment| overlaps(segment, &elements)).cloned().collect();
        for segment in &outgrown {
            elements = elements.start.min(segment.elements.start)..elements.end.max(segment.elements.end);
        }
        let new = Segment { memory: Arc::new(self.gpu.pool.allocate(elements.len() * size)?), elements };
        // Not only what is held: a split launch's results count as held only once it ends.
        for old in &outgrown {
            let [bytes, target] = [old, &new].map(|segment| segment.bytes(&old.elements, size));
            self.gpu.copy(old.mem(), bytes, new.mem(), target.start)?;
        }
        self.segments.retain(|segment| !overlaps(segment, &new.elements) && !segment.elements.is_empty());
        self.segments.push(new.clone());
        Ok(new)
    }
}
