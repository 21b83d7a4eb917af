//! What a slice parameter of an `#[offload]` function is widened to, and the guards that give the body a
//! [`Slice`] of whatever was passed.

use super::{Buffer, Local, Slice, StoreOwner};
use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

/// What an `#[offload]` function takes for `&[T]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to an `#[offload]` function as a slice of `{T}`",
    label = "expected a slice, a `Vec`, an array or a `Buffer` of `{T}`",
    note = "if it dereferences to such a slice, pass `&value[..]`"
)]
pub trait Array<T> {
    fn lend(&self) -> Lent<'_, T>;

    /// The elements, on the host.
    fn host(&self) -> &[T];
}

/// What an `#[offload]` function takes for `&mut [T]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to an `#[offload]` function as a mutable slice of `{T}`",
    label = "expected a mutable slice, a `Vec`, an array or a `Buffer` of `{T}`",
    note = "if it dereferences to such a slice, pass `&mut value[..]`"
)]
pub trait ArrayMut<T>: Array<T> {
    fn lend_mut(&mut self) -> LentMut<'_, T>;

    /// The elements, on the host.
    fn host_mut(&mut self) -> &mut [T];
}

/// Keeps a store for borrowed memory that had none.
pub struct Lent<'a, T> {
    slice: *const Slice<T>,
    _owner: Option<StoreOwner>,
    _borrow: PhantomData<&'a [T]>,
}

/// Like [`Lent`]. Dropping it writes back what a device changed, so generated code must not forget it.
pub struct LentMut<'a, T> {
    slice: *mut Slice<T>,
    _owner: Option<StoreOwner>,
    _borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the guard is a shared borrow of the elements.
unsafe impl<T: Sync> Send for Lent<'_, T> {}
// SAFETY: the guard is a mutable borrow of the elements.
unsafe impl<T: Send> Send for LentMut<'_, T> {}

/// Without this the borrow checker would let the array die before the owner has written back to it.
impl<T> Drop for LentMut<'_, T> {
    fn drop(&mut self) {}
}

impl<T> Lent<'_, T> {
    #[inline]
    pub fn slice(&self) -> &Slice<T> {
        // SAFETY: the elements and their store last as long as the guard.
        unsafe { &*self.slice }
    }
}

impl<T> LentMut<'_, T> {
    #[inline]
    pub fn slice(&mut self) -> &mut Slice<T> {
        // SAFETY: the elements and their store last as long as the guard, which borrows them mutably.
        unsafe { &mut *self.slice }
    }
}

impl<T> Array<T> for [T] {
    fn lend(&self) -> Lent<'_, T> {
        // SAFETY: the guard borrows the memory, and gives only a shared `Slice`, through which nothing is written.
        let owner =
            unsafe { StoreOwner::new(self.as_ptr().cast_mut().cast(), size_of::<T>(), self.len(), false) };
        Lent { slice: Slice::of(&owner, self.len()), _owner: Some(owner), _borrow: PhantomData }
    }

    fn host(&self) -> &[T] {
        self
    }
}

impl<T> ArrayMut<T> for [T] {
    fn lend_mut(&mut self) -> LentMut<'_, T> {
        let len = self.len();
        // SAFETY: the guard borrows the memory mutably.
        let owner = unsafe { StoreOwner::new(self.as_mut_ptr().cast(), size_of::<T>(), len, true) };
        LentMut { slice: Slice::of(&owner, len), _owner: Some(owner), _borrow: PhantomData }
    }

    fn host_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T> Array<T> for Slice<T> {
    fn lend(&self) -> Lent<'_, T> {
        Lent { slice: self, _owner: None, _borrow: PhantomData }
    }

    fn host(&self) -> &[T] {
        self
    }
}

impl<T> ArrayMut<T> for Slice<T> {
    fn lend_mut(&mut self) -> LentMut<'_, T> {
        LentMut { slice: self, _owner: None, _borrow: PhantomData }
    }

    fn host_mut(&mut self) -> &mut [T] {
        self
    }
}

/// Implements the traits for a type by way of the array that it holds.
macro_rules! through {
    ($([$($generics:tt)*] $outer:ty: |$this:ident| $shared:expr $(, [$($mut_generics:tt)*] $mutable:expr)?;)*) => {$(
        impl<T, $($generics)*> Array<T> for $outer {
            fn lend(&self) -> Lent<'_, T> {
                let $this = self;
                Array::<T>::lend($shared)
            }

            fn host(&self) -> &[T] {
                let $this = self;
                Array::<T>::host($shared)
            }
        }

        $(impl<T, $($mut_generics)*> ArrayMut<T> for $outer {
            fn lend_mut(&mut self) -> LentMut<'_, T> {
                let $this = self;
                ArrayMut::<T>::lend_mut($mutable)
            }

            fn host_mut(&mut self) -> &mut [T] {
                let $this = self;
                ArrayMut::<T>::host_mut($mutable)
            }
        })?
    )*};
}

through! {
    [] Vec<T>: |array| &array[..], [] &mut array[..];
    [const N: usize] [T; N]: |array| &array[..], [const N: usize] &mut array[..];
    [] Buffer<T>: |array| array.whole(), [] array.whole_mut();
    [] Local<T>: |array| array.whole(), [] array.whole_mut();
    [A: Array<T> + ToOwned + ?Sized] Cow<'_, A>: |array| &**array;
}

macro_rules! pointers {
    (shared: $($shared:ty),*; mutable: $($mutable:ty),*) => {
        through! {
            $([A: Array<T> + ?Sized] $shared: |array| &**array;)*
            $([A: Array<T> + ?Sized] $mutable: |array| &**array, [A: ArrayMut<T> + ?Sized] &mut **array;)*
        }
    };
}

pointers! {
    shared: &A, Rc<A>, Arc<A>, Ref<'_, A>, RwLockReadGuard<'_, A>;
    mutable: &mut A, Box<A>, RefMut<'_, A>, MutexGuard<'_, A>, RwLockWriteGuard<'_, A>
}
