//! Chooses code by a value's real type, which the macro cannot see.
//!
//! A method call prefers an inherent method whose bounds hold, and otherwise finds a trait's. So each choice
//! is an inherent method of [`Pick`] and a fallback of the same name.

use super::{Number, Reducer, Varying};
use crate::probe::DeviceType;
use std::marker::PhantomData;
use std::ops::Deref;

pub struct Pick<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Copy for Pick<T> {}
impl<T: ?Sized> Clone for Pick<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy> Pick<T> {
    /// Makes `T` the type of a lane of `_variable`.
    #[inline(always)]
    pub fn tie(self, _variable: &Varying<T>) {}

    /// Whether a stretch can afford to fetch a whole `T` for each lane.
    #[inline(always)]
    pub fn is_small(self) -> bool {
        size_of::<T>() <= 256
    }
}

impl<T: ?Sized> Pick<T> {
    pub const NEW: Self = Self(PhantomData);

    #[inline(always)]
    pub fn of(_value: &T) -> Self {
        Self(PhantomData)
    }
}

impl<T: Copy, const N: usize> Pick<[T; N]> {
    /// What `for x in capture` runs over, given the capture's view. A fixed array gives values, and anything
    /// else gives references.
    #[inline(always)]
    pub fn iterated(&self, view: &[T; N]) -> [T; N] {
        *view
    }
}

/// A copy that stands in for a reference.
pub struct Nearby<T>(T);

impl<T> Deref for Nearby<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Copy> Pick<T> {
    /// Something that dereferences to `value`. The optimiser knows that no store changes a local copy.
    #[inline(always)]
    pub fn nearby(&self, value: &T) -> Nearby<T> {
        Nearby(*value)
    }
}

impl<T: DeviceType> Pick<T> {
    /// Whether a `T` is sure to hold no reference.
    #[inline(always)]
    pub fn is_data(&self) -> bool {
        true
    }
}

impl<T: Number> Pick<T> {
    /// What each lane's share of a total starts from, if a `T` may be regrouped at all.
    #[inline(always)]
    pub fn identity(&self, op: Reducer) -> Option<T> {
        Some(T::identity(op))
    }

    /// Combines the lanes' shares.
    ///
    /// # Safety
    /// Every lane is set.
    #[inline(always)]
    pub unsafe fn total(&self, op: Reducer, shares: &Varying<T>) -> T {
        // SAFETY: passed on to the caller.
        unsafe { shares.total(op) }
    }

    #[inline(always)]
    pub fn combine(&self, op: Reducer, left: T, right: T) -> T {
        T::combine(op, left, right)
    }
}

pub trait Fallback<T: ?Sized> {
    #[inline(always)]
    fn is_data(&self) -> bool {
        false
    }

    #[inline(always)]
    fn iterated<V>(&self, view: V) -> V {
        view
    }

    #[inline(always)]
    fn nearby<'a>(&self, value: &'a T) -> &'a T {
        value
    }
}

impl<T: ?Sized> Fallback<T> for Pick<T> {}

/// A user's type has its own `+`, which must run in order.
pub trait InOrder<T: Copy> {
    #[inline(always)]
    fn identity(&self, _op: Reducer) -> Option<T> {
        None
    }

    fn total(&self, _op: Reducer, _shares: &Varying<T>) -> T {
        unreachable!("there was no identity to start from")
    }

    fn combine(&self, _op: Reducer, _left: T, _right: T) -> T {
        unreachable!("there was no identity to start from")
    }
}

impl<T: Copy> InOrder<T> for Pick<T> {}
