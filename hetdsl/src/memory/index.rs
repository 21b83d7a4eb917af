//! Turns what stands between brackets into a range of elements, panicking exactly as a slice would.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// A slice with no memory, whose bounds checks are Rust's own.
#[inline]
fn units(len: usize) -> &'static [()] {
    // SAFETY: any number of zero-sized values may lie at a dangling address.
    unsafe { std::slice::from_raw_parts(std::ptr::dangling(), len) }
}

/// `range` within `0..len`.
#[inline]
#[track_caller]
pub(super) fn checked(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let all = units(len);
    let (start, part) = match (range.start_bound().cloned(), range.end_bound().cloned()) {
        (Bound::Included(start), Bound::Excluded(end)) => (start, &all[start..end]),
        (Bound::Included(start), Bound::Included(end)) => (start, &all[start..=end]),
        (Bound::Included(start), Bound::Unbounded) => (start, &all[start..]),
        bounds @ (Bound::Unbounded, _) => (0, &all[bounds]),
        bounds @ (Bound::Excluded(before), _) => (before.wrapping_add(1), &all[bounds]),
    };
    start..start + part.len()
}

/// `SliceIndex`, which can also tell which elements it picks.
#[diagnostic::on_unimplemented(
    message = "the type `[{T}]` cannot be indexed by `{Self}`",
    label = "slice indices are of type `usize` or ranges of `usize`"
)]
pub trait Pick<T> {
    type Output: ?Sized;

    #[track_caller]
    fn range(self, len: usize) -> Range<usize>;

    fn output(picked: *mut [T]) -> *mut Self::Output;
}

impl<T> Pick<T> for usize {
    type Output = T;

    #[inline]
    fn range(self, len: usize) -> Range<usize> {
        let _checked = &units(len)[self];
        self..self + 1
    }

    #[inline]
    fn output(picked: *mut [T]) -> *mut T {
        picked.cast()
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl<T> Pick<T> for $range {
            type Output = [T];

            #[inline]
            fn range(self, len: usize) -> Range<usize> {
                checked(self, len)
            }

            #[inline]
            fn output(picked: *mut [T]) -> *mut [T] {
                picked
            }
        }
    )*};
}

ranges!(Range<usize>, RangeFrom<usize>, RangeFull, RangeInclusive<usize>, RangeTo<usize>);
ranges!(RangeToInclusive<usize>, (Bound<usize>, Bound<usize>));
