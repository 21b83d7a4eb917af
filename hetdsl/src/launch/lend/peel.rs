//! Follows a loan's pointers to what a launch takes.

use super::capture::Capture;
use super::loan::{Loan, Terms};
use crate::probe::{Foreign, Pair, Slot, by_tier};
use ndarray::{ArrayRef, ArrayViewMut};
use std::ops::{Deref, DerefMut};

impl<T: Deref + ?Sized> Loan<T> {
    #[inline(always)]
    fn follow(self, pointer: *const T::Target, is_mutable: bool) -> Loan<T::Target> {
        let is_view = !std::mem::needs_drop::<T>();
        let mut terms = Terms { is_mutable, is_pointer: self.terms.is_pointer || is_view, ..self.terms };
        terms.is_borrowed |= is_view;
        if terms.keeping.is_some() && !Slot::<T>::new().is_named(&["&"]) {
            let slot = Slot::<T>::new();
            terms.is_borrowed |=
                !slot.is_named(&["alloc::boxed::", "ndarray::ArrayBase<ndarray::data_repr::OwnedRepr<"]);
            terms.keeping =
                terms.keeping.filter(|_| slot.is_named(&["alloc::", "core::", "std::", "ndarray::"]));
        }
        Loan { pointer: pointer.cast_mut(), terms }
    }

    #[inline(always)]
    fn follow_shared(self) -> Loan<T::Target> {
        // SAFETY: the variable is borrowed.
        self.follow(unsafe { &**self.pointer }, false)
    }
}

by_tier! {
    /// Follows one pointer, unless the loan has reached what a launch takes.
    peel:
    0 [T: Capture + ?Sized] Pair<T, ()> => (loan: Loan<T>) -> Loan<T> { loan }
    1 [T: Foreign<K>, K] Pair<T, K> => (loan: Loan<T>) -> Loan<T> { loan }
    // A view that is given away can be written through, although its variable is not `mut`.
    2 ['a, T, D] Pair<ArrayViewMut<'a, T, D>, ()> => (loan: Loan<ArrayViewMut<'a, T, D>>) -> Loan<ArrayRef<T, D>> {
        loan.follow(loan.follow_shared().pointer, loan.terms.is_mutable || loan.terms.is_given && !loan.terms.is_pointer)
    }
    3 [T: DerefMut + ?Sized] Pair<T, ()> => (loan: Loan<T>) -> Loan<T::Target> {
        // SAFETY: the variable is borrowed as the terms say. This gives a shared ndarray memory of its own.
        if loan.terms.is_mutable { loan.follow(unsafe { T::deref_mut(&mut *loan.pointer) }, true) } else { loan.follow_shared() }
    }
    4 [T: Deref + ?Sized] Pair<T, ()> => (loan: Loan<T>) -> Loan<T::Target> { loan.follow_shared() }
    5 [T: ?Sized] Pair<T, ()> => (loan: Loan<T>) -> Loan<T> { loan }
}
