//! Zero-sized carriers of inferred types, and the ways to get one type from another.

use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

/// Stands for the type `T`, which inference finds from where the slot is used.
pub struct Slot<T: ?Sized, const TIER: u8 = 0>(PhantomData<fn(&T)>);

/// Two types in one slot.
pub struct Pair<A: ?Sized, B: ?Sized>(PhantomData<A>, PhantomData<B>);

pub const NOTHING: Slot<()> = Slot::new();

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

macro_rules! tiers {
    ($($tier:literal)*) => {$(
        impl<T: ?Sized> Deref for Slot<T, $tier> {
            type Target = Slot<T, { $tier + 1 }>;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                &Slot(PhantomData)
            }
        }
    )*};
}

tiers!(0 1 2 3 4 5 6);

/// Gives a method to several tiers. Each line has the impl's generics, the slot's type, and what follows the method's name.
macro_rules! by_tier {
    ($(#[$doc:meta])* $name:ident: $($tier:literal [$($generics:tt)*] $ty:ty $(where [$($bounds:tt)*])? => ($($params:tt)*) -> $result:ty $body:block)*) => {$(
        impl<$($generics)*> $crate::probe::Slot<$ty, $tier> $(where $($bounds)*)? {
            #[inline(always)]
            pub fn $name(&self, $($params)*) -> $result $body
        }
    )*};
}

pub(crate) use by_tier;

impl<T: ?Sized> Slot<T> {
    #[inline(always)]
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub const fn new() -> Self {
        Slot(PhantomData)
    }

    #[inline(always)]
    pub fn of(_: &T) -> Self {
        Slot::new()
    }

    /// A borrow for code that does not run.
    pub fn never_mut<'a>(self) -> &'a mut T {
        unreachable!("only its type is needed")
    }

    /// `place`, whose type becomes `T`.
    pub fn pin_ref(self, place: &T) -> &T {
        place
    }

    #[inline(always)]
    pub fn and<U: ?Sized>(self, _: Slot<U>) -> Slot<Pair<T, U>> {
        Slot::new()
    }

    #[inline(always)]
    pub fn borrowed<'a>(self) -> Slot<&'a T> {
        Slot::new()
    }

    /// Leaves room for a type that an impl names, by which another crate's type may be known.
    #[inline(always)]
    pub fn keyed<K>(self) -> Slot<Pair<T, K>> {
        Slot::new()
    }

    pub fn is_named(self, prefixes: &[&str]) -> bool {
        starts_with_any(std::any::type_name::<T>(), prefixes)
    }
}

#[inline(never)]
fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

impl<T> Slot<T> {
    /// `value`, whose type becomes `T`.
    #[inline(always)]
    pub fn pin(self, value: T) -> T {
        value
    }

    /// A value for code that does not run.
    pub fn never(self) -> T {
        unreachable!("only its type is needed")
    }

    /// Like [`Self::pin`]. `reader` gets the type of a closure that hands the same value to its argument.
    pub fn pin_constant<F: Fn(&mut dyn FnMut(&T))>(self, _reader: Slot<F>, value: T, _: F) -> T {
        value
    }
}

macro_rules! bundles {
    ($($part:ident)*) => {
        /// The slots that one stands for.
        #[inline(always)]
        pub fn unbundle<$($part: ?Sized),*>(_: Slot<($(Slot<$part>,)*)>) -> ($(Slot<$part>,)*) {
            ($(Slot::<$part>::new(),)*)
        }
    };
}

bundles!(A B C D E F G H I J K L);

/// The standard pointers, which have no methods or public fields of their own.
pub trait Pointer: Deref {}

macro_rules! pointers {
    ($($pointer:ty),*) => { $(impl<A: ?Sized> Pointer for $pointer {})* };
}

pointers!(&A, &mut A, Box<A>, Rc<A>, Arc<A>, Ref<'_, A>, RefMut<'_, A>);
pointers!(MutexGuard<'_, A>, RwLockReadGuard<'_, A>, RwLockWriteGuard<'_, A>);

by_tier! {
    /// What a standard pointer points to, or else the type itself.
    bare:
    0 [P: Pointer] P => () -> Slot<P::Target> { Slot::new() }
    1 [T: ?Sized] T => () -> Slot<T> { Slot::new() }
}

by_tier! {
    /// What an `Option` holds, or else the type itself.
    payload:
    0 [T] Option<T> => () -> Slot<T> { Slot::new() }
    1 [T: ?Sized] T => () -> Slot<T> { Slot::new() }
}

by_tier! {
    items:
    0 [I: Iterator] I => () -> Slot<I::Item> { Slot::new() }
    1 [I: rayon::iter::ParallelIterator] I => () -> Slot<I::Item> { Slot::new() }
    2 [T: ?Sized] T => () -> Slot<()> { Slot::new() }
}

by_tier! {
    is_borrowed_iterator:
    0 [P: Pointer + Iterator] P => () -> bool { true }
    1 [T: ?Sized] T => () -> bool { false }
}

by_tier! {
    has_deref:
    0 [T: Deref + ?Sized] T => () -> bool { true }
    1 [T: ?Sized] T => () -> bool { false }
}

by_tier! {
    is_reference:
    0 ['a, T: ?Sized] &'a T => () -> bool { true }
    1 ['a, T: ?Sized] &'a mut T => () -> bool { true }
    2 [T: ?Sized] T => () -> bool { false }
}

by_tier! {
    /// Gives the type in `Type::function(first, ..)` its generic arguments, from the result or from the first argument.
    settle:
    0 [T, A: ?Sized] Pair<Pair<T, T>, A> => () -> () {}
    1 [T, A: ?Sized] Pair<Pair<T, Option<T>>, A> => () -> () {}
    2 [T, E, A: ?Sized] Pair<Pair<T, Result<T, E>>, A> => () -> () {}
    3 [T, R] Pair<Pair<T, R>, T> => () -> () {}
    4 ['a, T: ?Sized, R] Pair<Pair<T, R>, &'a T> => () -> () {}
    5 ['a, T: ?Sized, R] Pair<Pair<T, R>, &'a mut T> => () -> () {}
    6 [T: ?Sized] T => () -> () {}
}

/// Finds the type that the path of an associated function names.
pub trait NamesType {
    fn __hetdsl_name(_: Slot<Self>) {}
}

impl<T: ?Sized> NamesType for T {}

/// Whether two functions are the same.
pub fn is_same<A, B>(_: &A, _: &B) -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}
