//! Where a chain that is a kernel puts its value, or its items.

use super::args::{Args, Form};
use super::loan::Terms;
use crate::launch::layout::Layout;
use crate::memory::{Buffer, Local};
use crate::probe::{Answer, Element, Slot, by_tier};
use ndarray::{Array, Dimension};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};

pub struct Output<R> {
    value: MaybeUninit<R>,
    is_set: bool,
}

/// The lengths of a new ndarray's axes.
type Lens = [usize; Layout::MOST_AXES];

impl Output<Lens> {
    pub fn shape() -> Self {
        Output::new(Slot::new())
    }
}

impl<R> Output<R> {
    pub fn new(_: Slot<R>) -> Self {
        Output { value: MaybeUninit::uninit(), is_set: false }
    }

    pub fn slot(&self) -> Slot<R> {
        Slot::new()
    }

    pub fn set(&mut self, value: R) {
        self.value.write(value);
        self.is_set = true;
    }

    pub fn take(self) -> R {
        assert!(self.is_set, "a chain gives its value, as a kernel or on the host");
        // SAFETY: it has been set.
        unsafe { self.value.assume_init() }
    }
}

impl Args {
    pub fn output<R, V>(&mut self, output: &mut Output<R>, answer: Answer<V, Element>) {
        let (terms, output) = (Terms { is_mutable: true, ..Terms::default() }, std::ptr::from_mut(output));
        // SAFETY: these are fields of what is borrowed.
        let (value, is_set) = unsafe { (&raw mut (*output).value, &raw mut (*output).is_set) };
        self.push(Form::Output(is_set), terms, answer.element(), value.cast(), Layout::Row(1));
    }
}

/// The items of a `collect`. The type that they end up in may be settled only by later code, so it is told at run time.
pub struct Collected<T>(Local<T>);

impl<T> Deref for Collected<T> {
    type Target = Local<T>;

    fn deref(&self) -> &Local<T> {
        &self.0
    }
}

impl<T> DerefMut for Collected<T> {
    fn deref_mut(&mut self) -> &mut Local<T> {
        &mut self.0
    }
}

fn is<A, B>() -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}

/// `value`, whose type is an `R` but for its name.
fn retyped<T, R>(value: T) -> R {
    assert!(is::<T, R>(), "the kernel was linked only for these types");
    // SAFETY: the types are the same. They hold no lifetimes, since kernels can hold their elements.
    unsafe { std::mem::transmute_copy(&ManuallyDrop::new(value)) }
}

impl<T> Collected<T> {
    pub fn new(_: Slot<T>) -> Self {
        Collected(Local::new(Vec::new()))
    }

    pub fn holds(&self, _: Slot<T>) {}

    pub fn into_local<U>(self, _: Slot<Vec<U>>) -> Local<U> {
        retyped(self.0)
    }

    #[track_caller]
    pub fn finish<R>(self) -> R {
        if is::<R, Buffer<T>>() {
            retyped(self.0.into_buffer())
        } else if is::<R, Box<[T]>>() {
            retyped(self.0.into_vec().into_boxed_slice())
        } else if is::<R, ndarray::Array1<T>>() {
            retyped(Array::from_vec(self.0.into_vec()))
        } else {
            retyped(self.0.into_vec())
        }
    }
}

impl<A, B> Collected<(A, B)> {
    #[track_caller]
    pub fn unzip<R: Default + Extend<A>, S: Default + Extend<B>>(self) -> (R, S) {
        self.0.into_iter().unzip()
    }
}

impl<T> Slot<T> {
    pub fn in_vec(self) -> Slot<Vec<T>> {
        Slot::new()
    }

    pub fn collects_into<R>(self, _: Slot<R>) -> bool {
        is::<R, Vec<T>>() || is::<R, Buffer<T>>() || is::<R, Box<[T]>>() || is::<R, ndarray::Array1<T>>()
    }
}

by_tier! {
    elements:
    0 [T, D: Dimension] Array<T, D> => () -> Slot<T> { Slot::new() }
    1 [T] T => () -> Slot<()> { Slot::new() }
}

by_tier! {
    is_array:
    0 [T, D: Dimension] Array<T, D> => () -> bool { D::NDIM.is_some() }
    1 [T] T => () -> bool { false }
}

by_tier! {
    array:
    0 [T, D: Dimension] Array<T, D> => (elements: Collected<T>, lens: Lens) -> Array<T, D> {
        let mut shape = D::zeros(D::NDIM.unwrap_or(0));
        shape.as_array_view_mut().iter_mut().zip(lens).for_each(|(axis, len)| *axis = len);
        Array::from_shape_vec(shape, elements.0.into_vec()).expect("a kernel gives an element for each position")
    }
    1 [T] T => (_: Collected<()>, _: Lens) -> T { unreachable!("only an `Array` is made by a kernel") }
}
