//! The types for which the linker's own meaning of a method or an operator is Rust's.

use super::types::for_tuples;
use crate::memory::{Buffer, Local, Slice};
use num_complex::Complex;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// One type for each [`Family`](kernels_gen::builtins::Family).
pub mod family {
    use kernels_gen::builtins::Family as Kind;

    pub trait Family {
        const KIND: Kind;
    }

    macro_rules! families {
        ($($name:ident)*) => {$(
            pub struct $name;

            impl Family for $name {
                const KIND: Kind = Kind::$name;
            }
        )*};
    }

    families!(Custom Plain Float Arithmetic Index Clone PartialEq PartialOrd Ord Extreme);
}

use family as f;

/// The family `F` is built in for `Self`, with an `R` on the other side.
pub trait Builtin<F, R: ?Sized> {}

/// A number, a `Complex`, an ndarray or a reference to one.
pub trait Operand {}

/// An ndarray or a reference to one.
pub trait Ndarray {}
impl<S: ndarray::RawData, D> Ndarray for ndarray::ArrayBase<S, D> {}
impl<T, D> Ndarray for ndarray::ArrayRef<T, D> {}
impl<T: Ndarray + ?Sized> Ndarray for &T {}

/// An array whose elements are `Item`s.
pub trait Sequence {
    type Item;
}

macro_rules! plain {
    ($([$($generics:tt)*] $ty:ty),* $(,)?) => {$(
        impl<Other: ?Sized, $($generics)*> Builtin<f::Plain, Other> for $ty {}
        impl<Other: ?Sized, $($generics)*> Builtin<f::Float, Other> for $ty {}
    )*};
}

macro_rules! scalars {
    ($($family:ident)*: $types:tt) => { $(scalars!(@one $family $types);)* };
    (@one $family:ident [$($ty:ty),*]) => { $(impl Builtin<f::$family, $ty> for $ty {})* };
    ($($ty:ty),*) => {
        $(impl Operand for $ty {})*
        plain!($([] $ty),*);
        scalars!(Clone PartialEq PartialOrd Extreme: [$($ty),*]);
    };
}

scalars!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, char, std::cmp::Ordering);
scalars!(Ord: [bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, char, std::cmp::Ordering]);

impl<T: Operand> Operand for Complex<T> {}
impl<S: ndarray::RawData, D> Operand for ndarray::ArrayBase<S, D> {}
impl<T, D> Operand for ndarray::ArrayRef<T, D> {}
impl<T: Operand + ?Sized> Operand for &T {}
impl<T: Operand + ?Sized> Operand for &mut T {}
impl<T: Operand + ?Sized, R: Operand + ?Sized> Builtin<f::Arithmetic, R> for T {}

/// A type that has each family if its parts do.
macro_rules! by_parts {
    ($params:tt $ty:ty) => { by_parts!(@each $params $ty: Clone PartialEq PartialOrd Ord); by_parts!(@one $params $ty: Extreme Ord); };
    (@each $params:tt $ty:ty: $($family:ident)*) => { $(by_parts!(@one $params $ty: $family $family);)* };
    (@one [$($param:ident),* $(; $($more:tt)*)?] $ty:ty: $family:ident $needed:ident) => {
        impl<$($param: Builtin<f::$needed, $param>,)* $($($more)*)?> Builtin<f::$family, Self> for $ty {}
    };
}

macro_rules! tuple {
    ($($field:tt: $ty:ident),*) => {
        by_parts!([$($ty),*] ($($ty,)*));
        plain!([$($ty),*] ($($ty,)*));
    };
}

for_tuples!(tuple);
by_parts!([T] Option<T>);
by_parts!(@each [T] Complex<T>: Clone PartialEq);
by_parts!(@each [T; const N: usize] [T; N]: Clone PartialOrd Ord);
by_parts!(@one [T; const N: usize] [T; N]: Extreme Ord);
by_parts!(@each [T] [T]: PartialOrd Ord);
plain!([T] Option<T>, [T] Complex<T>, [] RangeFull);

macro_rules! references {
    ($($family:ident)*) => {$(
        impl<T: Builtin<f::$family, T> + ?Sized> Builtin<f::$family, Self> for &T {}
    )*};
}

references!(PartialEq PartialOrd Ord Extreme);
impl<T: ?Sized> Builtin<f::Clone, Self> for &T {}

macro_rules! ranges {
    ($($range:ident)*) => {$(
        plain!([T] $range<T>);
        by_parts!(@each [T] $range<T>: Clone PartialEq);
    )*};
}

ranges!(Range RangeInclusive RangeFrom RangeTo RangeToInclusive);

macro_rules! arrays {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        plain!([$($generics)*] $ty);
        impl<I: ?Sized, $($generics)*> Builtin<f::Index, I> for $ty {}
    )*};
}

macro_rules! sequences {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        arrays!([T, $($generics)*] $ty);

        impl<T, $($generics)*> Sequence for $ty {
            type Item = T;
        }

        impl<T: Builtin<f::PartialEq, T>, R: Sequence<Item = T> + ?Sized, $($generics)*> Builtin<f::PartialEq, R> for $ty {}
    )*};
}

sequences!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Buffer<T>, [] Slice<T>, [] Local<T>);
arrays!([S: ndarray::RawData, D] ndarray::ArrayBase<S, D>, [T, D] ndarray::ArrayRef<T, D>);
