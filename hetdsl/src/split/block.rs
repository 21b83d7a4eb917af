//! Consecutive iterations of a split loop, and the elements that they use.

use crate::memory::IndexSet;
use kernels_gen::analysis::range::Ranges;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Block {
    pub iterations: Range<u64>,
    pub ranges: Arc<Ranges>,
    /// One for each of the job's arrays.
    pub uses: Vec<ArrayUse>,
}

#[derive(Clone)]
pub(super) struct ArrayUse {
    pub written: IndexSet,
    /// What must be there first: what is read, and what may be written but need not be.
    pub needed: IndexSet,
}

impl ArrayUse {
    /// From the lowest element that is used to the highest.
    pub fn reach(&self) -> Range<usize> {
        [self.needed.hull(), self.written.hull()].into_iter().collect::<IndexSet>().hull()
    }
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
