//! An owned array that stays on the device between calls.
#![deny(missing_docs)]

use super::reservation::{HAS_OTHER_RANKS, Reservation};
use super::{Access, Slice, StoreOwner};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;

/// Vector loads and stores are fastest from the start of a cache line.
const ALIGNMENT: usize = 64;
/// Shorter buffers are not worth aligning.
const MIN_ALIGNED: usize = 1024;

/// An array that stays on the device between calls to `#[offload]` functions, which take it in place of a slice.
///
/// Launches on buffers are asynchronous. When the host looks, it waits and fetches: one element for `buffer[i]`,
/// a range for `buffer[a..b]`, and everything for any other method of `[T]`. If a kernel that wrote the buffer
/// has panicked, that look panics, or else the buffer's drop does.
///
/// ```
/// use hetdsl::{Buffer, offload};
///
/// #[offload]
/// fn bump(x: &mut [u32]) {
///     for i in 0..x.len() {
///         x[i] += 1;
///     }
/// }
///
/// let mut x = Buffer::filled(0, 1000);
/// for _ in 0..10 {
///     bump(&mut x);
/// }
/// bump(x.slice_mut(500..));
/// assert_eq!((x[0], x[999]), (10, 11));
/// ```
pub struct Buffer<T> {
    /// Dropped first, since it uses the memory.
    pub(super) owner: StoreOwner,
    /// Its elements are reached only through the store, and may be uninitialised if `T` needs no drop.
    pub(super) memory: Vec<T>,
    /// How many of `memory`'s first elements are there only to align the rest.
    pub(super) padding: usize,
    /// How many elements lie in the store's own [`Reservation`] instead.
    pub(super) reserved: usize,
}

impl<T> Buffer<T> {
    fn new(mut memory: Vec<T>, padding: usize) -> Buffer<T> {
        let (base, len) = (memory.as_mut_ptr().wrapping_add(padding), memory.len() - padding);
        // SAFETY: the buffer owns the memory, and drops the owner before it.
        let owner = unsafe { StoreOwner::new(base.cast(), size_of::<T>(), len, false) };
        Buffer { owner, memory, padding, reserved: 0 }
    }

    /// `len` copies of `value`. They are written where they are first used, so nothing is transferred, and the
    /// host's pages are left untouched if that is a device.
    ///
    /// ```
    /// assert_eq!(hetdsl::Buffer::filled(0.5, 3), [0.5, 0.5, 0.5]);
    /// ```
    pub fn filled(value: T, len: usize) -> Buffer<T>
    where
        T: Clone,
    {
        let is_plain = !std::mem::needs_drop::<T>() && align_of::<T>() <= ALIGNMENT;
        let bytes = size_of::<T>().checked_mul(len).filter(|_| is_plain && HAS_OTHER_RANKS.load(Relaxed));
        let Some(reservation) = bytes.and_then(Reservation::new) else {
            return Buffer::filled_with_slack(value, len, if len < MIN_ALIGNED { 0 } else { ALIGNMENT });
        };
        // SAFETY: the store keeps the memory, and the fill sees to it that no element is read before it is written.
        unsafe {
            let owner = StoreOwner::new(reservation.first, size_of::<T>(), len, false);
            owner.section(len).state().residency.reservation = Some(reservation);
            owner.section(len).fill(value);
            Buffer { owner, memory: Vec::new(), padding: 0, reserved: len }
        }
    }

    /// Up to `slack` elements may be spent on alignment.
    pub(super) fn filled_with_slack(value: T, len: usize, slack: usize) -> Buffer<T>
    where
        T: Clone,
    {
        if std::mem::needs_drop::<T>() || size_of::<T>() == 0 || len == 0 {
            return Buffer::from(vec![value; len]);
        }
        let mut room = ManuallyDrop::new(Vec::<T>::with_capacity(len.saturating_add(slack)));
        super::bulk::prefer_huge_pages(room.as_mut_ptr().cast(), len * size_of::<T>());
        let padding =
            Some(room.as_ptr().align_offset(ALIGNMENT)).filter(|padding| *padding <= slack).unwrap_or(0);
        // SAFETY: the parts are a vector's. Its elements need no drop, and the fill below sees to it that none is
        // read before it is written.
        let memory = unsafe { Vec::from_raw_parts(room.as_mut_ptr(), padding + len, room.capacity()) };
        let buffer = Buffer::new(memory, padding);
        // SAFETY: the elements are `T`s, which need no drop.
        unsafe { buffer.whole().section().fill(value) };
        buffer
    }

    /// The number of elements. Nothing moves.
    #[inline]
    pub fn len(&self) -> usize {
        self.memory.len() - self.padding + self.reserved
    }

    /// Whether there are no elements. Nothing moves.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn whole(&self) -> &Slice<T> {
        // SAFETY: the buffer owns these elements and is borrowed.
        unsafe { &*Slice::of(&self.owner, self.len()) }
    }

    #[inline]
    pub(crate) fn whole_mut(&mut self) -> &mut Slice<T> {
        // SAFETY: the buffer owns these elements and is borrowed mutably.
        unsafe { &mut *Slice::of(&self.owner, self.len()) }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    /// Takes over the vector's memory. Elements go to a device when a kernel needs them.
    fn from(elements: Vec<T>) -> Buffer<T> {
        Buffer::new(elements, 0)
    }
}

impl<T> From<Buffer<T>> for Vec<T> {
    /// Fetches the elements, and gives up the buffer's host memory.
    #[track_caller]
    fn from(buffer: Buffer<T>) -> Vec<T> {
        let len = buffer.len();
        let first = buffer.whole().section().touch(0..len, Access::Read);
        let Buffer { owner, mut memory, padding, reserved } = buffer;
        if reserved > 0 {
            memory.reserve_exact(len);
            // SAFETY: the elements were just fetched, and the store drops none.
            unsafe {
                first.cast::<T>().copy_to_nonoverlapping(memory.as_mut_ptr(), len);
                memory.set_len(len);
            }
        }
        drop(owner);
        if padding > 0 {
            let start = memory.as_mut_ptr();
            // SAFETY: the `len` elements after the padding were just fetched, and move to the front.
            unsafe {
                start.add(padding).copy_to(start, len);
                memory.set_len(len);
            }
        }
        memory
    }
}

impl<T: Clone> From<&[T]> for Buffer<T> {
    fn from(elements: &[T]) -> Buffer<T> {
        elements.to_vec().into()
    }
}

impl<T, const N: usize> From<[T; N]> for Buffer<T> {
    fn from(elements: [T; N]) -> Buffer<T> {
        Vec::from(elements).into()
    }
}

impl<T> From<Box<[T]>> for Buffer<T> {
    fn from(elements: Box<[T]>) -> Buffer<T> {
        elements.into_vec().into()
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Buffer<T> {
        Vec::from_iter(elements).into()
    }
}

impl<T> IntoIterator for Buffer<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from(self).into_iter()
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Buffer<T> {
        Vec::new().into()
    }
}

impl<T: Clone> Clone for Buffer<T> {
    fn clone(&self) -> Buffer<T> {
        self.to_vec().into()
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    #[track_caller]
    fn deref(&self) -> &[T] {
        self.whole()
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut [T] {
        self.whole_mut()
    }
}
