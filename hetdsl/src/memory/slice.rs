//! A view of part of a store that behaves, lifetimes and all, like `[T]`.
//!
//! A `Slice` has no bytes. A reference to one carries the store's id and the first element's index in its
//! address, and the length as its metadata, so making one allocates nothing and borrows like any reference.
#![deny(missing_docs)]

use super::index::{Pick, checked};
use super::table::{self, ID_BITS};
use super::{Access, Section, StoreOwner};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range, RangeBounds};
use std::ptr::{slice_from_raw_parts_mut, without_provenance_mut};

const START_BITS: u32 = usize::BITS - ID_BITS;
/// A fill of up to this many bytes that only the host holds is cheaper done than noted.
const SMALL_FILL: usize = 1024;

/// Some of a [`Buffer`](crate::Buffer)'s elements, wherever they are. Like `[T]`, it is always behind a
/// reference, and an `#[offload]` function takes that in place of a slice.
///
/// Indexing moves to the host only what is indexed. Any other method of `[T]` fetches the whole view.
///
/// ```
/// let mut buffer = hetdsl::Buffer::filled(1, 6);
/// buffer.slice_mut(2..4).fill(0);
/// assert_eq!(buffer.slice(1..5).iter().sum::<i32>(), 2);
/// ```
#[repr(transparent)]
pub struct Slice<T>(PhantomData<T>, [()]);

impl<T> Slice<T> {
    /// Elements of an owner's store. The pointer may be dereferenced as the elements themselves could be.
    #[inline]
    pub(super) fn of(owner: &StoreOwner, len: usize) -> *mut Slice<T> {
        assert!(
            size_of::<T>() == 0 || len >> START_BITS == 0,
            "hetdsl: an array must be shorter than 2^{START_BITS}"
        );
        Self::at((owner.id() as usize) << START_BITS, len)
    }

    #[inline]
    fn at(address: usize, len: usize) -> *mut Slice<T> {
        slice_from_raw_parts_mut(without_provenance_mut::<()>(address), len) as *mut Slice<T>
    }

    #[inline]
    fn address(&self) -> usize {
        self.1.as_ptr().addr()
    }

    #[inline]
    pub(crate) fn section(&self) -> Section {
        let (id, start) = (self.address() >> START_BITS, self.address() % (1 << START_BITS));
        Section { store: table::store(id as u32), start, len: self.len() }
    }

    #[inline]
    fn narrow(&self, range: Range<usize>) -> *mut Slice<T> {
        // Zero-sized elements are all alike, and there can be more of them than an address can count.
        Self::at(self.address() + if size_of::<T>() == 0 { 0 } else { range.start }, range.len())
    }

    /// The host's copy of `range`, up to date, which may be used as `access` says.
    #[inline]
    #[track_caller]
    fn touch(&self, range: Range<usize>, access: Access) -> *mut [T] {
        let section = self.section();
        let base = section.touch(range.clone(), access).cast::<T>();
        slice_from_raw_parts_mut(base.wrapping_add(section.start + range.start), range.len())
    }

    /// The number of elements. Nothing moves.
    #[inline]
    pub fn len(&self) -> usize {
        self.1.len()
    }

    /// Whether there are no elements. Nothing moves.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.1.is_empty()
    }

    /// A view of some of the elements. Nothing moves.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> &Slice<T> {
        // SAFETY: the elements are among those that `self` borrows.
        unsafe { &*self.narrow(checked(range, self.len())) }
    }

    /// Like [`slice`](Slice::slice), for writing.
    #[inline]
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> &mut Slice<T> {
        // SAFETY: the elements are among those that `self` borrows mutably.
        unsafe { &mut *self.narrow(checked(range, self.len())) }
    }

    /// Swaps two elements, moving only those to the host.
    ///
    /// # Panics
    /// If either is out of bounds.
    #[inline]
    #[track_caller]
    pub fn swap(&mut self, a: usize, b: usize) {
        let (a, b) = (Pick::<T>::range(a, self.len()), Pick::<T>::range(b, self.len()));
        // SAFETY: the host may write both, and touching one takes nothing away from the other.
        unsafe {
            std::ptr::swap(self.touch(a, Access::Write).cast::<T>(), self.touch(b, Access::Write).cast())
        }
    }

    /// Sets every element to `value`, wherever they are next used. Nothing moves.
    #[track_caller]
    pub fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        let (section, bytes) = (self.section(), self.len() * size_of::<T>());
        if std::mem::needs_drop::<T>()
            || bytes == 0
            || (bytes <= SMALL_FILL && section.is_ready(section.len, Access::Write))
        {
            return (**self).fill(value);
        }
        // SAFETY: the elements are `T`s, which need no drop.
        unsafe { section.fill(value) }
    }
}

impl<T, I: Pick<T>> Index<I> for Slice<T> {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        // SAFETY: the host holds these elements, and will until the borrow of `self` ends.
        unsafe { &*I::output(self.touch(index.range(self.len()), Access::Read)) }
    }
}

impl<T, I: Pick<T>> IndexMut<I> for Slice<T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        // SAFETY: the host alone holds these elements, and will until the borrow of `self` ends.
        unsafe { &mut *I::output(self.touch(index.range(self.len()), Access::Write)) }
    }
}

impl<T> Deref for Slice<T> {
    type Target = [T];

    #[inline]
    #[track_caller]
    fn deref(&self) -> &[T] {
        &self[..]
    }
}

impl<T> DerefMut for Slice<T> {
    #[inline]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self[..]
    }
}
