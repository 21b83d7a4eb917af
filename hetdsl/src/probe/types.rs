//! The types that kernels can hold, each known by its layout.

use super::answer::{Answer, Found, Missing};
use super::slot::{Pair, Slot, by_tier};
use crate::lock;
pub use kernels_gen::link::ty::Ty;
use kernels_gen::link::ty::{ADDRESS, Code, Field, ORDERING, Struct};
use kernels_gen::types::Scalar;
use num_complex::Complex;
use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::mem::{needs_drop, offset_of};
use std::sync::{Arc, Mutex};

/// A type whose layout its bounds show.
///
/// # Safety
/// `ty` must be the true layout, since kernels write arrays of the type byte for byte.
pub unsafe trait DeviceType: Sized {
    fn ty() -> Ty;
}

/// A type whose parts may have to be looked up at run time.
///
/// # Safety
/// As for [`DeviceType`].
pub unsafe trait Composite: Sized {
    fn ty() -> Ty;
}

/// A type of another crate, as the struct `K` describes it.
///
/// # Safety
/// As for [`DeviceType`].
pub unsafe trait Foreign<K>: Sized {
    fn ty() -> Ty;
}

/// The type of a value, or of an array's elements.
#[derive(Clone, Copy)]
pub struct Element {
    pub(crate) describe: fn() -> Ty,
    pub(crate) id: fn() -> TypeId,
    pub(crate) size: usize,
}

impl Element {
    #[inline(always)]
    pub(crate) fn new<T>(describe: fn() -> Ty) -> Element {
        Element { describe, id: typeid::of::<T>, size: size_of::<T>() }
    }

    /// It is described once.
    pub(crate) fn ty(&self) -> &'static Ty {
        static DESCRIBED: Mutex<BTreeMap<usize, &Ty>> = Mutex::new(BTreeMap::new());
        let known = lock(&DESCRIBED).get(&(self.describe as usize)).copied();
        known.unwrap_or_else(|| {
            let ty = (self.describe)();
            *lock(&DESCRIBED).entry(self.describe as usize).or_insert_with(|| Box::leak(ty.into()))
        })
    }
}

impl<V> Answer<V, Element> {
    pub fn get(self) -> Ty {
        (self.0.describe)()
    }
}

by_tier! {
    ty:
    0 [T: DeviceType] Pair<T, ()> => () -> Answer<Found, Element> { Answer::new(Element::new::<T>(T::ty)) }
    1 [T: Foreign<K>, K] Pair<T, K> => () -> Answer<Found, Element> { Answer::new(Element::new::<T>(T::ty)) }
    2 [T: Composite] Pair<T, ()> => () -> Answer<Found, Element> { Answer::new(Element::new::<T>(T::ty)) }
    3 [T: ?Sized] Pair<T, ()> => () -> Answer<Missing, Element> { Slot::<T>::new().registered() }
}

pub(crate) fn opaque<T: ?Sized>() -> Ty {
    Ty::Opaque(type_name::<T>())
}

/// The type of a struct `T` with these fields. One that needs to be dropped is no value, since kernels drop nothing.
pub fn record<T>(name: &str, aliases: &'static [(&str, &str)], fields: Vec<(&str, usize, Ty)>) -> Ty {
    if needs_drop::<T>() {
        return opaque::<T>();
    }
    Ty::Struct(Struct { aliases, ..structure(name, size_of::<T>(), align_of::<T>(), fields) }.into())
}

pub(super) fn structure(name: &str, size: usize, align: usize, fields: Vec<(&str, usize, Ty)>) -> Struct {
    let fields =
        fields.into_iter().map(|(name, offset, ty)| Field { name: name.into(), offset, ty }).collect();
    Struct { name: name.into(), size, align, fields, aliases: &[] }
}

/// The type of an enum `T` without fields.
pub fn code<T>(name: &'static str, variants: &[(&'static str, i128)]) -> Ty {
    use Scalar::*;
    let values = variants.iter().map(|variant| variant.1);
    let valid = (values.clone().min().unwrap_or(0), values.max().unwrap_or(0));
    let scalar =
        if valid.0 < 0 { [I8, I16, I32, I64] } else { [U8, U16, U32, U64] }[size_of::<T>().ilog2() as usize];
    Ty::Code(Arc::new(Code { name, scalar, valid, variants: variants.into() }))
}

macro_rules! layouts {
    ($([$($generics:tt)*] $ty:ty => $layout:expr;)*) => {$(
        // SAFETY: each is the layout that Rust guarantees.
        unsafe impl<$($generics)*> DeviceType for $ty {
            fn ty() -> Ty {
                $layout
            }
        }
    )*};
    ($($ty:ty: $scalar:ident),*) => { layouts! { $([] $ty => Ty::Scalar(Scalar::$scalar);)* } };
}

layouts!(bool: Bool, u8: U8, u16: U16, u32: U32, u64: U64, usize: U64, f32: F32, f64: F64);
layouts!(i8: I8, i16: I16, i32: I32, i64: I64, isize: I64);
layouts! {
    [] char => Ty::Code(Arc::new(Code { name: "char", scalar: Scalar::U32, valid: (0, char::MAX as i128), variants: Vec::new() }));
    [] std::cmp::Ordering => Ty::Code(Arc::new(ORDERING.clone()));
    [] ndarray::Axis => record::<Self>("", &[], vec![("0", 0, usize::ty())]);
    [const N: usize] ndarray::Dim<[usize; N]> => {
        assert_eq!(size_of::<Self>(), size_of::<[usize; N]>(), "it has no other field");
        <[usize; N] as DeviceType>::ty()
    };
    [T] &T => Ty::Code(Arc::new(ADDRESS.clone()));
    [T] &mut T => Ty::Code(Arc::new(ADDRESS.clone()));
}

/// Implements both traits from one layout, in which `$part!(T)` is the type of a parameter.
macro_rules! composites {
    ($part:ident, [$($param:ident),* $(; $($more:tt)*)?] $ty:ty => $layout:expr) => {
        // SAFETY: the offsets are rustc's, and an array's elements are adjacent.
        unsafe impl<$($param: DeviceType,)* $($($more)*)?> DeviceType for $ty {
            fn ty() -> Ty {
                #[allow(unused_macros)]
                macro_rules! $part { ($inner:ident) => { $inner::ty() }; }
                $layout
            }
        }

        // SAFETY: as above.
        unsafe impl<$($param,)* $($($more)*)?> Composite for $ty {
            fn ty() -> Ty {
                #[allow(unused_macros)]
                macro_rules! $part { ($inner:ident) => { Slot::<$inner>::new().registered().get() }; }
                $layout
            }
        }
    };
}

pub(super) use composites;

/// Calls `$each!` with the fields and type parameters of tuples of every supported length.
macro_rules! for_tuples {
    ($each:ident) => {
        $each!();
        $each!(0: A);
        $each!(0: A, 1: B);
        $each!(0: A, 1: B, 2: C);
        $each!(0: A, 1: B, 2: C, 3: D);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H, 8: I);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H, 8: I, 9: J);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H, 8: I, 9: J, 10: K);
        $each!(0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H, 8: I, 9: J, 10: K, 11: L);
    };
}

pub(crate) use for_tuples;

macro_rules! tuple {
    ($($field:tt: $ty:ident),*) => {
        composites!(part, [$($ty),*] ($($ty,)*) => record::<Self>("", &[], vec![$((stringify!($field), offset_of!(Self, $field), part!($ty))),*]));
    };
}

for_tuples!(tuple);
composites!(part, [T; const N: usize] [T; N] => Ty::Array(part!(T).into(), N));
composites!(part, [T] Complex<T> => {
    record::<Self>("num_complex::Complex", &[], vec![("re", offset_of!(Self, re), part!(T)), ("im", offset_of!(Self, im), part!(T))])
});
composites!(part, [T] std::ops::Range<T> => {
    record::<Self>("core::ops::Range", &[], vec![("start", offset_of!(Self, start), part!(T)), ("end", offset_of!(Self, end), part!(T))])
});
