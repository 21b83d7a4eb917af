//! The loop heads that run over arrays: elements, windows and chunks.
//!
//! They hold raw pointers and make a reference to one item at a time, so that several threads can each hold a
//! head over the same array.

use super::head::head;
use super::{Contiguous, Head, Journal, Shared};
use ndarray::{ArrayRef, Dimension};
use std::marker::PhantomData;
use std::ptr;

/// An array's elements in logical order.
pub trait Cells: Copy {
    type Element;

    fn size(self) -> usize;
    fn are_adjacent(self) -> bool;

    /// The address of an element, if `position` is below `size()`.
    fn address(self, position: usize) -> *mut Self::Element;
}

/// The cells of a slice.
pub struct Adjacent<T>(*mut T, usize);
/// The cells of an ndarray, and whether their logical order is their order in memory.
pub struct Strided<'a, T, D>(&'a ArrayRef<T, D>, bool);

impl<T> Copy for Adjacent<T> {}
impl<T> Clone for Adjacent<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D> Copy for Strided<'_, T, D> {}
impl<T, D> Clone for Strided<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Cells for Adjacent<T> {
    type Element = T;

    #[inline(always)]
    fn size(self) -> usize {
        self.1
    }

    #[inline(always)]
    fn are_adjacent(self) -> bool {
        true
    }

    #[inline(always)]
    fn address(self, position: usize) -> *mut T {
        self.0.wrapping_add(position)
    }
}

impl<T, D: Dimension> Cells for Strided<'_, T, D> {
    type Element = T;

    #[inline(always)]
    fn size(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn are_adjacent(self) -> bool {
        self.1
    }

    #[inline(always)]
    fn address(self, mut position: usize) -> *mut T {
        let mut element = self.0.as_ptr().cast_mut();
        if self.1 {
            return element.wrapping_add(position);
        }
        for (&len, &stride) in self.0.shape().iter().zip(self.0.strides()).rev() {
            element = element.wrapping_offset((position % len) as isize * stride);
            position /= len;
        }
        element
    }
}

#[derive(Clone, Copy)]
pub struct Elements<'a, C>(C, PhantomData<&'a ()>);
#[derive(Clone, Copy)]
pub struct ElementsMut<'a, C>(C, PhantomData<&'a ()>);
#[derive(Clone, Copy)]
pub struct Values<T, const N: usize>([T; N]);

// SAFETY: here and below, the position is in bounds, and the caller keeps a mutable item to itself.
head! {
    impl['a, C: Cells<Element: 'a>] Elements<'a, C> => &'a C::Element;
    size(this) = this.0.size();
    item(k) = unsafe { &*this.0.address(k) };
}

head! {
    impl['a, C: Cells<Element: 'a>] ElementsMut<'a, C> => &'a mut C::Element;
    size(this) = this.0.size();
    item(k) = unsafe { &mut *this.0.address(k) };
    save(first, count, journal) = match this.0.are_adjacent() {
        true => unsafe { journal.save(this.0.address(first), count) },
        false => (first..first + count).for_each(|k| unsafe { journal.save(this.0.address(k), 1) }),
    };
}

head! {
    impl[T: Copy, const N: usize] Values<T, N> => T;
    size(this) = this.0.len();
    item(k) = this.0[k];
}

/// `count` sub-slices of `width` elements, or fewer at the end, that start `step` apart.
#[derive(Clone, Copy)]
pub struct Runs<E> {
    elements: E,
    width: usize,
    step: usize,
    count: usize,
}

impl<E: Head> Runs<E> {
    #[inline(always)]
    #[track_caller]
    pub fn windows(elements: E, width: usize) -> Self {
        let count = [(); usize::MAX][..elements.size()].windows(width).len();
        Self { elements, width, step: 1, count }
    }

    #[inline(always)]
    #[track_caller]
    pub fn chunks(elements: E, width: usize, exact: bool) -> Self {
        let phantom = &[(); usize::MAX][..elements.size()];
        let count = if exact { phantom.chunks_exact(width).len() } else { phantom.chunks(width).len() };
        Self { elements, width, step: width, count }
    }

    #[inline(always)]
    fn run<T>(&self, cells: Adjacent<T>, position: usize) -> *mut [T] {
        let start = position * self.step;
        ptr::slice_from_raw_parts_mut(cells.address(start), self.width.min(cells.size() - start))
    }
}

// SAFETY: a run lies within the slice, and the caller keeps a mutable one to itself.
head! {
    impl['a, T: 'a] Runs<Elements<'a, Adjacent<T>>> => &'a [T];
    size(this) = this.count;
    item(k) = unsafe { &*this.run(this.elements.0, k) };
}

head! {
    impl['a, T: 'a] Runs<ElementsMut<'a, Adjacent<T>>> => &'a mut [T];
    size(this) = this.count;
    item(k) = unsafe { &mut *this.run(this.elements.0, k) };
    save(first, count, journal) = for run in (first..first + count).map(|k| this.run(this.elements.0, k)) {
        unsafe { journal.save(run.cast::<T>(), run.len()) }
    };
}

/// Reaches the elements of any array by method call, which sees through references and containers.
pub trait Iterable {
    type Cells<'a>: Cells
    where
        Self: 'a;

    fn __hetdsl_iter(&self) -> Elements<'_, Self::Cells<'_>>;
    fn __hetdsl_iter_mut(&mut self) -> ElementsMut<'_, Self::Cells<'_>>;
}

impl<T> Iterable for [T] {
    type Cells<'a>
        = Adjacent<T>
    where
        T: 'a;

    #[inline(always)]
    fn __hetdsl_iter(&self) -> Elements<'_, Adjacent<T>> {
        Elements(Adjacent(self.as_ptr().cast_mut(), self.len()), PhantomData)
    }

    #[inline(always)]
    fn __hetdsl_iter_mut(&mut self) -> ElementsMut<'_, Adjacent<T>> {
        ElementsMut(Adjacent(self.as_mut_ptr(), self.len()), PhantomData)
    }
}

impl<T, D: Dimension> Iterable for ArrayRef<T, D> {
    type Cells<'a>
        = Strided<'a, T, D>
    where
        Self: 'a;

    #[inline(always)]
    fn __hetdsl_iter(&self) -> Elements<'_, Strided<'_, T, D>> {
        Elements(Strided(self, self.is_standard_layout()), PhantomData)
    }

    #[inline(always)]
    fn __hetdsl_iter_mut(&mut self) -> ElementsMut<'_, Strided<'_, T, D>> {
        ElementsMut(Strided(self, self.is_standard_layout()), PhantomData)
    }
}

impl<'a, A: Contiguous + ?Sized> Shared<'a, A> {
    #[inline(always)]
    pub fn elements(self) -> ElementsMut<'a, Adjacent<A::Element>> {
        ElementsMut(Adjacent(self.first(), self.size()), PhantomData)
    }
}

impl<'a, T, D: Dimension> Shared<'a, ArrayRef<T, D>> {
    #[inline(always)]
    pub fn elements(self) -> ElementsMut<'a, Strided<'a, T, D>> {
        ElementsMut(Strided(self.header(), self.header().is_standard_layout()), PhantomData)
    }
}

impl<'a, C> ElementsMut<'a, C> {
    #[inline(always)]
    pub fn shared(self) -> Elements<'a, C> {
        Elements(self.0, PhantomData)
    }
}

/// What `for x in value` runs over.
#[diagnostic::on_unimplemented(
    message = "a kernel's loop cannot run over `{Self}`",
    note = "borrow the array: `for x in &a`, or `a.iter()`"
)]
pub trait IntoHead {
    type Head: Head;

    fn into_head(self) -> Self::Head;
}

macro_rules! into_head {
    ($([$($generics:tt)*] $value:ty => $head:ty, |$this:ident| $make:expr;)*) => {$(
        impl<$($generics)*> IntoHead for $value {
            type Head = $head;

            #[inline(always)]
            fn into_head(self) -> $head {
                let $this = self;
                $make
            }
        }
    )*};
}

into_head! {
    [T: Copy, const N: usize] [T; N] => Values<T, N>, |array| Values(array);
    ['a, T] &'a [T] => Elements<'a, Adjacent<T>>, |array| array.__hetdsl_iter();
    ['a, T] &'a mut [T] => ElementsMut<'a, Adjacent<T>>, |array| array.__hetdsl_iter_mut();
    ['a, T, const N: usize] &'a [T; N] => Elements<'a, Adjacent<T>>, |array| array.__hetdsl_iter();
    ['a, T, const N: usize] &'a mut [T; N] => ElementsMut<'a, Adjacent<T>>, |array| array.__hetdsl_iter_mut();
    ['a, T, D: Dimension] &'a ArrayRef<T, D> => Elements<'a, Strided<'a, T, D>>, |array| array.__hetdsl_iter();
}
