//! Elements that several blocks may write at the same time, as far as their ranges can tell.
//!
//! The host keeps them, and the CPU changes them in place. Any other block works on a private copy, which is merged
//! into the host's afterwards.

use crate::Error;
use crate::memory::{IndexSet, Section, Writer};
use crate::probe::leaves::{read_scalar, write_scalar};
use kernels_gen::ir::Reducer;
use kernels_gen::low::{self, ArrayId, Kernel, Stmt, fold};
use kernels_gen::types::Scalar;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Merge {
    /// No two iterations write one byte. A copy starts from the old values, and whatever it changes is taken.
    Changes,
    /// Iterations only accumulate, as into a histogram. A copy starts from the identity, and is folded in.
    Fold(Reducer, Scalar),
}

impl Merge {
    /// How copies of a kernel's array can be merged, if they can.
    pub fn of(kernel: &Kernel, array: ArrayId) -> Option<Merge> {
        let (element, sites) = (&kernel.arrays[array.0].element, low::sites(kernel));
        let mut ways = sites.iter().filter(|(own, _)| *own == array).map(|(_, stmt)| match stmt {
            Stmt::Atomic(reducer, place, _) => Merge::Fold(*reducer, place.ty),
            _ => Merge::Changes,
        });
        let (way, leaves) = (ways.next()?, element.leaves());
        // Padding has no value to compare.
        let is_dense = leaves.iter().map(|leaf| leaf.bytes()).sum::<usize>() == element.size();
        let suits = |leaf: &Scalar| !matches!(way, Merge::Fold(_, ty) if ty != *leaf);
        (ways.all(|other| other == way) && is_dense && leaves.iter().all(suits)).then_some(way)
    }
}

/// What a block has made of some consecutive elements.
pub(crate) struct PrivateCopy {
    pub run: Range<usize>,
    pub bytes: Vec<u8>,
}

pub(crate) struct Contest {
    pub elements: IndexSet,
    section: Section,
    size: usize,
    merge: Merge,
    /// What copies start from, for each run of the elements.
    starts: Vec<PrivateCopy>,
}

impl Contest {
    /// Makes the host the only holder of `elements`, each of `size` bytes.
    pub fn begin(section: Section, size: usize, elements: IndexSet, merge: Merge) -> Result<Contest, Error> {
        let mut contest = Contest { elements, section, size, merge, starts: Vec::new() };
        contest.collect()?;
        let start = |run: Range<usize>| {
            let bytes = match merge {
                // SAFETY: the host holds the run, which has no padding.
                Merge::Changes => unsafe { &*contest.on_host(&run) }.to_vec(),
                Merge::Fold(reducer, ty) => identities(reducer, ty, run.len() * size),
            };
            PrivateCopy { run, bytes }
        };
        contest.starts = contest.elements.runs().map(start).collect();
        Ok(contest)
    }

    /// Makes the host's own elements a private copy to accumulate into.
    pub fn cede(section: Section, size: usize, elements: &IndexSet, merge: Merge) -> Result<(), Error> {
        let Merge::Fold(reducer, ty) = merge else { return Ok(()) };
        section.claim(elements)?;
        for run in elements.runs() {
            let bytes = identities(reducer, ty, run.len() * size);
            // SAFETY: the launch borrows the elements mutably, and the host may write them.
            unsafe { section.address(size).add(run.start * size).copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// Makes the host the only holder again, if a device may have written the elements as its own.
    pub fn collect(&self) -> Result<(), Error> {
        self.section.fetch(&self.elements).map(|()| self.section.commit(Writer::Host, &self.elements))
    }

    fn on_host(&self, run: &Range<usize>) -> *mut [u8] {
        let first = self.section.address(self.size).wrapping_add(run.start * self.size);
        std::ptr::slice_from_raw_parts_mut(first, run.len() * self.size)
    }

    /// What a copy of `run`, which is among the elements, starts from.
    pub fn start_of(&self, run: &Range<usize>) -> &[u8] {
        let start = &self.starts[self.starts.partition_point(|start| start.run.end <= run.start)];
        &start.bytes[(run.start - start.run.start) * self.size..][..run.len() * self.size]
    }

    /// # Safety
    /// The host alone must hold the elements, and nothing else be using them.
    pub unsafe fn merge(&self, copy: &PrivateCopy) {
        let start = self.start_of(&copy.run);
        // SAFETY: by the caller's promise, and the launch borrows the array mutably.
        let own = unsafe { &mut *self.on_host(&copy.run) };
        let Merge::Fold(reducer, ty) = self.merge else {
            let bytes = own.iter_mut().zip(&copy.bytes).zip(start);
            return bytes.for_each(|((own, new), old)| *own = if new == old { *own } else { *new });
        };
        let (width, identity) = (ty.bytes(), &start[..ty.bytes()]);
        let pairs = own.chunks_exact_mut(width).zip(copy.bytes.chunks_exact(width));
        for (own, part) in pairs.filter(|(_, part)| *part != identity) {
            // SAFETY: each is one scalar.
            unsafe {
                let total =
                    fold::reduce(reducer, ty, read_scalar(ty, own.as_ptr()), read_scalar(ty, part.as_ptr()));
                write_scalar(ty, own.as_mut_ptr(), total);
            }
        }
    }
}

fn identities(reducer: Reducer, ty: Scalar, bytes: usize) -> Vec<u8> {
    fold::identity(reducer, ty).to_le_bytes()[..ty.bytes()].repeat(bytes / ty.bytes())
}
