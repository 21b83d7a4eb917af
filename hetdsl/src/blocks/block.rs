//! Consecutive iterations of a loop, and the elements that they use.

use crate::memory::IndexSet;
use kernels_gen::analysis::range::Ranges;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Block {
    pub iterations: Range<u64>,
    pub ranges: Arc<Ranges>,
    /// One for each of the loop's arrays.
    pub uses: Vec<ArrayUse>,
}

#[derive(Clone)]
pub(crate) struct ArrayUse {
    pub written: IndexSet,
    /// What must be there first: what is read, and what may be written but need not be.
    pub needed: IndexSet,
    /// What is read or written.
    pub all: IndexSet,
}

impl Block {
    pub fn len(&self) -> u64 {
        self.iterations.end - self.iterations.start
    }

    /// Whether the two may write the same elements, as far as intervals can tell.
    pub fn clashes(&self, written: &[IndexSet]) -> bool {
        self.uses.iter().zip(written).any(|(own, other)| !own.written.and(other).is_empty())
    }

    pub fn add_written_to(&self, all: &mut [IndexSet]) {
        all.iter_mut().zip(&self.uses).for_each(|(all, own)| all.extend(own.written.runs()));
    }
}

/// Those of `range` that an array of `len` elements has.
pub(crate) fn clamp(range: &Range<u64>, len: usize) -> Range<usize> {
    len.min(range.start as usize)..len.min(range.end as usize)
}
