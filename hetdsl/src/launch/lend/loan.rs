//! A borrow of a host variable for one launch.

use crate::launch::keep::Keeping;
use crate::memory::Fresh;
use crate::probe::Slot;

/// It has no lifetime, so that the launch can give the variable back to the user's own loop. Generated code runs
/// nothing else while it is used.
pub struct Loan<T: ?Sized> {
    pub(super) pointer: *mut T,
    pub(crate) terms: Terms,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    pub is_mutable: bool,
    pub is_growing: bool,
    /// Whether the user's loop takes it by value.
    pub is_given: bool,
    /// Whether it is behind a reference, or is a view, so that a loop over it gives references.
    pub is_pointer: bool,
    /// Whether something other than the variable may own it.
    pub is_borrowed: bool,
    pub keeping: Option<Keeping>,
    /// How to open each level of rows that its elements are.
    pub rows: &'static [Row],
}

/// A `Vec` or the like inside an array.
#[derive(Clone, Copy)]
pub struct Row {
    pub(crate) size: usize,
    pub(crate) is_mutable: bool,
    /// Gives the elements of the row at an address. It is borrowed mutably if so asked.
    pub(crate) open: unsafe fn(*mut u8, bool) -> (*mut u8, usize),
    /// How a `Vec` of such rows takes the elements of new ones, and their lengths.
    pub(crate) append: Option<[Append; 2]>,
}

/// Gives the `Vec` at an address the elements that kernels have pushed.
pub(crate) type Append = unsafe fn(*mut (), Fresh);

impl<T: ?Sized> Clone for Loan<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Loan<T> {}

impl<T: ?Sized> Loan<T> {
    #[inline(always)]
    pub fn shared(place: &T) -> Self {
        Loan { pointer: std::ptr::from_ref(place).cast_mut(), terms: Terms::default() }
    }

    #[inline(always)]
    pub fn mutable(place: &mut T) -> Self {
        Loan { pointer: place, terms: Terms { is_mutable: true, ..Terms::default() } }
    }

    #[inline(always)]
    pub fn growing(place: &mut T) -> Self {
        Loan { pointer: place, terms: Terms { is_mutable: true, is_growing: true, ..Terms::default() } }
    }

    /// Notes that the variable is a reference, which a method call has already followed.
    #[inline(always)]
    pub fn behind(mut self, is_reference: bool) -> Self {
        self.terms.is_pointer |= is_reference;
        self.terms.is_borrowed |= is_reference;
        self
    }

    /// Notes one more step of the path that led here. After a `Deref` of the user's, another path may lead here too.
    #[inline(always)]
    pub fn through(mut self, is_pointer: bool, is_plain: bool) -> Self {
        self.terms.is_borrowed |= is_pointer;
        self.terms.keeping = self.terms.keeping.filter(|_| is_plain);
        self
    }

    #[inline(always)]
    pub fn kept(mut self, keeping: Keeping) -> Self {
        self.terms.keeping = Some(keeping);
        self
    }

    #[inline(always)]
    pub fn in_rows(mut self, rows: &'static [Row]) -> Self {
        self.terms.rows = rows;
        self
    }

    #[inline(always)]
    pub fn field<F: ?Sized>(self, pointer: *mut F) -> Loan<F> {
        Loan { pointer, terms: Terms { is_pointer: false, is_growing: false, ..self.terms } }
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut T {
        self.pointer
    }

    #[inline(always)]
    pub fn slot(self) -> Slot<T> {
        Slot::new()
    }

    #[inline(always)]
    pub(super) fn cast<U>(self) -> Loan<U> {
        Loan { pointer: self.pointer.cast(), terms: self.terms }
    }
}

/// Borrows a place mutably, whether a variable holds it or a `&mut` to it.
pub trait Reborrow {
    #[inline(always)]
    fn __hetdsl_reborrow(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Reborrow for T {}

/// A method call takes this one if the variable is a `&mut`, and otherwise that of [`GivenShared`].
pub trait GivenMutably {
    #[inline(always)]
    fn __hetdsl_give(&mut self) -> Loan<Self> {
        Loan::mutable(self)
    }
}

impl<T: ?Sized> GivenMutably for T {}

pub trait GivenShared {
    #[inline(always)]
    fn __hetdsl_give(&self) -> Loan<Self> {
        let mut loan = Loan::shared(self);
        loan.terms.is_given = true;
        loan
    }
}

impl<T: ?Sized> GivenShared for T {}
