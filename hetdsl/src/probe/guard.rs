//! Confirms that a built-in method's name means that method.
//!
//! rustc looks for a method on a receiver's own type before it looks at what that dereferences to. So a user's trait
//! for `Vec`, for `&f32` or for a wrapper comes before the slice's or the number's method. The probe declares a method
//! of the same name for every type, which rustc tries last on each, and calls it on a *witness* of the receiver's
//! type. If that call gives [`Unopposed`], nothing of the user's came first.

use super::builtin::{Builtin, Operand, family};
use super::slot::{Slot, by_tier};
use crate::memory::{Buffer, Local, Slice};
use std::ops::Deref;

pub struct Unopposed;

/// The witness of a type whose own method is the built-in one.
pub struct Inherent;

/// The arrays that have all the built-in methods themselves.
pub trait Complete {}

impl<T> Complete for Buffer<T> {}
impl<T> Complete for Slice<T> {}
impl<T> Complete for Local<T> {}
impl<S: ndarray::RawData, D> Complete for ndarray::ArrayBase<S, D> {}
impl<T, D> Complete for ndarray::ArrayRef<T, D> {}

fn never<'a, T: ?Sized>() -> &'a mut T {
    unreachable!("the probe does not run")
}

/// The numbers that have no methods on references.
pub trait Number: Operand {}

macro_rules! numbers {
    ($($ty:ty),*) => { $(impl Number for $ty {})* };
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

impl<'a, T: Number> Slot<&'a T> {
    /// A reference to a number, or else what the receiver points to.
    pub fn number_or<U: ?Sized>(&self, _: Slot<U>) -> Slot<&'a T> {
        Slot::new()
    }
}

impl<T: ?Sized> Slot<T, 1> {
    pub fn number_or<U: ?Sized>(&self, pointee: Slot<U>) -> Slot<U> {
        pointee
    }
}

by_tier! {
    witness:
    0 [T: Complete + ?Sized] T => () -> &mut Inherent { never() }
    1 [T: Deref + ?Sized] T where [T::Target: Builtin<family::Plain, ()>] => () -> &mut T { never() }
    2 [T, const N: usize] [T; N] => () -> &mut [T; N] { never() }
    3 [T: ?Sized] T => () -> &mut Inherent { never() }
}

by_tier! {
    /// The witness for a method that `Vec`s or fixed arrays have themselves.
    wrapper:
    0 [T: Builtin<family::Plain, ()> + ?Sized] T => () -> &mut Inherent { never() }
    1 [T: Deref + ?Sized] T where [T::Target: Builtin<family::Plain, ()>] => () -> &mut T { never() }
    2 [T: ?Sized] T => () -> &mut Inherent { never() }
}

by_tier! {
    /// Whether the type's `IntoIterator`, if it has one, is the standard library's or ndarray's.
    is_iterable:
    0 [T: Builtin<family::Plain, ()> + ?Sized] T => () -> bool { true }
    1 [T: ?Sized] T => () -> bool { false }
}

by_tier! {
    is_number:
    0 [T: Operand] T => () -> bool { true }
    1 [T: ?Sized] T => () -> bool { super::registry::has(typeid::of::<T>(), kernels_gen::builtins::Family::Arithmetic) }
}
