//! The types that a kernel can capture, and how each becomes an [`Arg`] or, for the CPU's code, a plain view.

use super::Arg;
use crate::memory::{Buffer, Local, Slice};
use crate::probe::{DeviceType, for_tuples};
use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dimension};
use num_complex::Complex;
use std::cell::{Ref, RefMut};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "kernels use numbers, `bool`, tuples, `Option`, `Complex`, offloaded types, and arrays of those",
    note = "if it is a `Copy` struct or a fieldless enum of yours, put `#[offload]` on it; otherwise take what \
            the loop needs out of it beforehand, or mark the loop `#[offload(seq)]`"
)]
pub trait Capture {
    fn arg(&self) -> Arg<'_>;
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}`",
    label = "kernels write slices, `Vec`s, fixed arrays, `Buffer`s and ndarrays",
    note = "borrow it as one of those before the loop, or mark the loop `#[offload(seq)]`"
)]
pub trait CaptureMut {
    fn arg_mut(&mut self) -> Arg<'_>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used as an array in a kernel",
    label = "kernels index slices, `Vec`s, fixed arrays, `Buffer`s and ndarrays",
    note = "borrow it as one of those before the loop, or mark the loop `#[offload(seq)]`"
)]
pub trait Viewed {
    type View: ?Sized;

    fn view(&self) -> &Self::View;
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}`",
    label = "kernels write slices, `Vec`s, fixed arrays, `Buffer`s and ndarrays",
    note = "borrow it as one of those before the loop, or mark the loop `#[offload(seq)]`"
)]
pub trait ViewedMut: Viewed {
    fn view_mut(&mut self) -> &mut Self::View;
}

#[inline]
pub fn read(capture: &(impl Capture + ?Sized)) -> Arg<'_> {
    capture.arg()
}

#[inline]
pub fn written(capture: &mut (impl CaptureMut + ?Sized)) -> Arg<'_> {
    capture.arg_mut()
}

#[inline]
pub fn reduced<T: DeviceType>(capture: &mut T) -> Arg<'_> {
    Arg::value_at(std::ptr::from_mut(capture)).writable()
}

macro_rules! values {
    ($([$($param:ident),*] $ty:ty),*) => {$(
        impl<$($param: DeviceType),*> Capture for $ty {
            #[inline]
            fn arg(&self) -> Arg<'_> {
                Arg::value(self)
            }
        }
    )*};
    ($($ty:ty),*) => { values!($([] $ty),*); };
}

macro_rules! tuple {
    ($($field:tt: $ty:ident),*) => { values!([$($ty),*] ($($ty,)*)); };
}

values!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
values!([T] Option<T>, [T] Complex<T>);
for_tuples!(tuple);

/// Each line gives a type, its view, and its `Arg` from a shared borrow and from a mutable one.
macro_rules! arrays {
    ($([$($generics:tt)*] $ty:ty => $view:ty, |$this:ident| $shared:expr, $mutable:expr;)*) => {$(
        impl<T: DeviceType, $($generics)*> Capture for $ty {
            #[inline]
            fn arg(&self) -> Arg<'_> {
                let $this = self;
                $shared
            }
        }

        impl<T: DeviceType, $($generics)*> CaptureMut for $ty {
            #[inline]
            fn arg_mut(&mut self) -> Arg<'_> {
                let $this = self;
                $mutable.writable()
            }
        }

        impl<T, $($generics)*> Viewed for $ty {
            type View = $view;

            #[inline]
            fn view(&self) -> &$view {
                self
            }
        }

        impl<T, $($generics)*> ViewedMut for $ty {
            #[inline]
            fn view_mut(&mut self) -> &mut $view {
                self
            }
        }
    )*};
}

arrays! {
    [] [T] => [T], |a| Arg::slice(a.as_ptr(), a.len()), { let len = a.len(); Arg::slice(a.as_mut_ptr(), len) };
    [] Vec<T> => [T], |a| Arg::slice(a.as_ptr(), a.len()), Arg::slice(a.as_mut_ptr(), a.len());
    [const N: usize] [T; N] => [T; N], |a| Arg::fixed::<T, N>(a.as_ptr()), Arg::fixed::<T, N>(a.as_mut_ptr());
    [] Slice<T> => [T], |a| Arg::stored(a), Arg::stored(a);
    [] Buffer<T> => [T], |a| Arg::stored(a.whole()), Arg::stored(a.whole());
    [D: Dimension] ArrayRef<T, D> => ArrayRef<T, D>, |a|
        Arg::strided(a.as_ptr(), a.shape(), a.strides()), Arg::strided(a.as_mut_ptr(), a.shape(), a.strides());
}

/// Implements the traits for a type by way of the one that it leads to.
macro_rules! through {
    ($([$($generics:tt)*] $outer:ty => $inner:ty, $shared:path $(, [$($mut_generics:tt)*] $mutable:path)?;)*) => {$(
        impl<$($generics)*> Capture for $outer
        where
            $inner: Capture,
        {
            #[inline]
            fn arg(&self) -> Arg<'_> {
                <$inner>::arg($shared(self))
            }
        }

        impl<$($generics)*> Viewed for $outer
        where
            $inner: Viewed,
        {
            type View = <$inner as Viewed>::View;

            #[inline]
            fn view(&self) -> &Self::View {
                <$inner as Viewed>::view($shared(self))
            }
        }

        $(impl<$($mut_generics)*> CaptureMut for $outer
        where
            $inner: CaptureMut,
        {
            #[inline]
            fn arg_mut(&mut self) -> Arg<'_> {
                <$inner>::arg_mut($mutable(self))
            }
        }

        impl<$($mut_generics)*> ViewedMut for $outer
        where
            $inner: ViewedMut,
        {
            #[inline]
            fn view_mut(&mut self) -> &mut Self::View {
                <$inner as ViewedMut>::view_mut($mutable(self))
            }
        })?
    )*};
}

macro_rules! pointers {
    (shared: $($shared:ty),*; mutable: $($mutable:ty),*) => {
        through! {
            $([A: ?Sized] $shared => A, Deref::deref;)*
            $([A: ?Sized] $mutable => A, Deref::deref, [A: ?Sized] DerefMut::deref_mut;)*
        }
    };
}

pointers! {
    shared: &A, Rc<A>, Arc<A>, Ref<'_, A>, RwLockReadGuard<'_, A>;
    mutable: &mut A, Box<A>, RefMut<'_, A>, MutexGuard<'_, A>, RwLockWriteGuard<'_, A>
}

through! {
    [T] Local<T> => Slice<T>, Local::whole, [T] Local::whole_mut;
    // Borrowing a shared or copy-on-write ndarray mutably gives it memory of its own.
    [S: Data<Elem = T>, D: Dimension, T] ArrayBase<S, D, T> => ArrayRef<T, D>, Deref::deref,
        [S: DataMut<Elem = T>, D: Dimension, T] DerefMut::deref_mut;
}
