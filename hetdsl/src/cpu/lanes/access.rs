//! Moves a group's elements between an array and a [`Varying`], in one copy where they are adjacent.
//!
//! Generated code gives the indices of the lowest and the highest running lane, having made sure that the index
//! rises by at most one from lane to lane. If those two are as far apart as their lanes, so are all between.
//! Otherwise it goes lane by lane, with Rust's own bounds checks.

use super::{Bits, Groups, LANES, Mask, Varying, traffic};
use crate::cpu::{Contiguous, Shared};
use ndarray::{ArrayRef, Dimension, NdIndex};

/// Adjacent elements, one for each running lane.
pub struct Adjoining<T> {
    /// Where lane 0's element is or would be.
    first: *mut T,
    lanes: Bits,
    /// Whether the elements of the idle lanes exist too.
    whole: bool,
    /// Elements in the array.
    len: usize,
}

impl<T: Copy> Adjoining<T> {
    #[inline(always)]
    fn in_slice(array: *mut T, len: usize, lanes: Bits, [first, last]: [usize; 2]) -> Option<Self> {
        let [low, high] = lanes.ends();
        let start = first.wrapping_sub(low);
        (first <= last && last < len && last - first == high - low).then(|| Self {
            first: array.wrapping_add(start),
            lanes,
            whole: lanes == Bits::ALL || (first >= low && len - start >= LANES),
            len,
        })
    }

    #[inline(always)]
    fn in_ndarray<D: Dimension>(
        array: &ArrayRef<T, D>,
        lanes: Bits,
        [first, last]: [impl NdIndex<D>; 2],
    ) -> Option<Self> {
        let [low, high] = lanes.ends();
        let (first, last) = (array.get_ptr(first)?, array.get_ptr(last)?);
        // Of one axis, the index may have folded back, and a stride could make up for that.
        let adjacent = first.wrapping_add(high - low) == last && (array.ndim() > 1 || array.strides() == [1]);
        adjacent.then(|| Self {
            first: first.wrapping_sub(low).cast_mut(),
            lanes,
            whole: lanes == Bits::ALL,
            len: array.len(),
        })
    }

    /// `constant` says that no thread writes the array, so that idle lanes may read too.
    ///
    /// # Safety
    /// The array is still borrowed, and no other thread writes the running lanes' elements.
    #[inline(always)]
    pub unsafe fn load(self, into: &mut Varying<T>, constant: bool, groups: &Groups) {
        if groups.is_long {
            traffic::prefetch_later_group(self.first);
        }
        if self.lanes == Bits::ALL || (constant && self.whole) {
            // SAFETY: all `LANES` elements exist, and nothing writes them.
            return unsafe { into.load(self.first) };
        }
        for lane in self.lanes {
            // SAFETY: a running lane's element exists.
            into.set(lane, unsafe { *self.first.wrapping_add(lane) });
        }
    }

    /// # Safety
    /// The array is still borrowed mutably, no other thread touches the running lanes' elements, and those
    /// lanes of `values` are set.
    #[inline(always)]
    pub unsafe fn store(self, values: &Varying<T>, journalled: bool, groups: &mut Groups) {
        if self.lanes == Bits::ALL {
            // SAFETY: passed on to the caller. The loop never reads an array that is not journalled, and
            // `in_lanes` ends with a fence.
            unsafe {
                if journalled {
                    groups.journal.save(self.first, LANES);
                } else if groups.is_long {
                    if traffic::stream(values, self.first, self.len) {
                        groups.has_streamed = true;
                        return;
                    }
                    traffic::prefetch_later_group(self.first);
                }
                return values.store(self.first);
            }
        }
        for lane in self.lanes {
            // SAFETY: likewise.
            unsafe { values.store_lane(lane, self.first.wrapping_add(lane), journalled, groups) };
        }
    }
}

impl<T: Copy> Varying<T> {
    /// # Safety
    /// The lane is set, and `place` is valid and this thread's own.
    #[inline(always)]
    pub unsafe fn store_lane(&self, lane: usize, place: *mut T, journalled: bool, groups: &mut Groups) {
        // SAFETY: passed on to the caller.
        unsafe {
            if journalled {
                groups.journal.save(place, 1);
            }
            *place = self.get(lane).assume_init();
        }
    }
}

/// Finds the adjoining elements of any array by method call, which sees through references and containers.
pub trait Accessible<I, T> {
    fn __hetdsl_find(&self, lanes: Bits, ends: [I; 2]) -> Option<Adjoining<T>>;

    #[inline(always)]
    fn __hetdsl_find_mut(&mut self, lanes: Bits, ends: [I; 2]) -> Option<Adjoining<T>> {
        self.__hetdsl_find(lanes, ends)
    }
}

impl<T: Copy> Accessible<usize, T> for [T] {
    #[inline(always)]
    fn __hetdsl_find(&self, lanes: Bits, ends: [usize; 2]) -> Option<Adjoining<T>> {
        Adjoining::in_slice(self.as_ptr().cast_mut(), self.len(), lanes, ends)
    }

    #[inline(always)]
    fn __hetdsl_find_mut(&mut self, lanes: Bits, ends: [usize; 2]) -> Option<Adjoining<T>> {
        Adjoining::in_slice(self.as_mut_ptr(), self.len(), lanes, ends)
    }
}

impl<T: Copy, D: Dimension, I: NdIndex<D>> Accessible<I, T> for ArrayRef<T, D> {
    #[inline(always)]
    fn __hetdsl_find(&self, lanes: Bits, ends: [I; 2]) -> Option<Adjoining<T>> {
        Adjoining::in_ndarray(self, lanes, ends)
    }
}

impl<A: Contiguous<Element: Copy> + ?Sized> Shared<'_, A> {
    #[inline(always)]
    pub fn find(self, lanes: Bits, ends: [usize; 2]) -> Option<Adjoining<A::Element>> {
        Adjoining::in_slice(self.first(), self.size(), lanes, ends)
    }
}

impl<T: Copy, D: Dimension> Shared<'_, ArrayRef<T, D>> {
    #[inline(always)]
    pub fn find(self, lanes: Bits, ends: [impl NdIndex<D>; 2]) -> Option<Adjoining<T>> {
        Adjoining::in_ndarray(self.header(), lanes, ends)
    }
}

impl Varying<usize> {
    /// Whether an index that the compiler could not follow rises by one from lane to lane all the same.
    ///
    /// # Safety
    /// The lanes of `lanes` are set.
    #[inline(always)]
    pub unsafe fn is_consecutive(&self, lanes: Bits) -> bool {
        // SAFETY: passed on to the caller.
        let start = |lane: usize| unsafe { self.get(lane).assume_init() }.wrapping_sub(lane);
        let [first, last] = lanes.ends().map(start);
        first == last
            && (0..LANES).fold(0, |gaps, lane| gaps | if lanes.on(lane) { start(lane) ^ first } else { 0 })
                == 0
    }
}

/// Method calls find this only for the index of an ndarray.
pub trait Scattered {
    #[inline(always)]
    fn is_consecutive(&self, _lanes: Bits) -> bool {
        false
    }
}

impl<I: Copy> Scattered for Varying<I> {}
