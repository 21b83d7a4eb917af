//! The arithmetic of reductions: integers wrap, and floats ignore a NaN in a minimum or a maximum.
//!
//! Generated code passes each [`Reducer`] as a constant, so the matches here cost nothing. rustc has checked
//! the user's own operator, so a type never meets one that it lacks.

pub use kernels_gen::ir::Reducer;
use num_complex::Complex;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A type whose values can be combined in any grouping.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot reduce into `{Self}`",
    label = "every iteration changes this",
    note = "reductions are over built-in numbers, `bool` and `Complex`: reduce each field by itself, \
            or mark the loop `#[offload(seq)]`"
)]
pub trait Number: Copy + Send + Sync + 'static {
    /// The scalar that it is made of.
    type Part: Part;

    fn identity(op: Reducer) -> Self;
    fn combine(op: Reducer, left: Self, right: Self) -> Self;
    fn negated(self) -> Self;

    /// Passes each scalar to `visit`, with its position in memory.
    fn parts(self, visit: impl FnMut(usize, Self::Part));
}

/// A scalar that threads can update together.
pub trait Part: Number {
    fn is_identity(self, op: Reducer) -> bool;

    /// # Safety
    /// `place` is valid, and whatever else touches it meanwhile is atomic.
    unsafe fn combine_atomically(op: Reducer, place: *mut Self, value: Self);
}

macro_rules! scalar {
    ($ty:ty, $atomic:ty, |$op:ident, $a:ident, $b:ident| $identity:expr, $combine:expr, $negated:expr,
     $to_bits:expr, $from_bits:expr) => {
        impl Number for $ty {
            type Part = Self;

            #[inline(always)]
            fn identity($op: Reducer) -> Self {
                $identity
            }

            #[inline(always)]
            fn combine($op: Reducer, $a: Self, $b: Self) -> Self {
                $combine
            }

            #[inline(always)]
            fn negated(self) -> Self {
                $negated(self)
            }

            #[inline(always)]
            fn parts(self, mut visit: impl FnMut(usize, Self)) {
                visit(0, self);
            }
        }

        impl Part for $ty {
            #[inline(always)]
            fn is_identity(self, op: Reducer) -> bool {
                $to_bits(self) == $to_bits(Self::identity(op))
            }

            #[inline(always)]
            unsafe fn combine_atomically(op: Reducer, place: *mut Self, value: Self) {
                // SAFETY: the atomic has this type's size and alignment, and the caller vouches for the rest.
                let atomic = unsafe { <$atomic>::from_ptr(place.cast()) };
                let update =
                    |old| Some($to_bits(Self::combine(op, $from_bits(old), value))).filter(|&new| new != old);
                let _ = atomic.fetch_update(Relaxed, Relaxed, update);
            }
        }
    };
}

macro_rules! integers {
    ($($bits:ty, $atomic:ty: $($ty:ty),*;)*) => {$($(
        scalar!($ty, $atomic, |op, a, b| match op {
            Reducer::Add | Reducer::Or | Reducer::Xor => 0,
            Reducer::Mul => 1,
            Reducer::And => !0,
            Reducer::Min => Self::MAX,
            Reducer::Max => Self::MIN,
        }, match op {
            Reducer::Add => a.wrapping_add(b),
            Reducer::Mul => a.wrapping_mul(b),
            Reducer::And => a & b,
            Reducer::Or => a | b,
            Reducer::Xor => a ^ b,
            Reducer::Min => a.min(b),
            Reducer::Max => a.max(b),
        }, Self::wrapping_neg, (|value| value as $bits), (|bits| bits as $ty));
    )*)*};
}

integers! {
    u8, AtomicU8: u8, i8;
    u16, AtomicU16: u16, i16;
    u32, AtomicU32: u32, i32;
    u64, AtomicU64: u64, i64;
    usize, AtomicUsize: usize, isize;
}

macro_rules! floats {
    ($($ty:ty, $atomic:ty;)*) => {$(
        scalar!($ty, $atomic, |op, a, b| match op {
            Reducer::Add => -0.0,
            Reducer::Mul => 1.0,
            _ => Self::NAN,
        }, match op {
            Reducer::Add => a + b,
            Reducer::Mul => a * b,
            Reducer::Min => a.min(b),
            Reducer::Max => a.max(b),
            Reducer::And | Reducer::Or | Reducer::Xor => unreachable!("floats have no bitwise operators"),
        }, std::ops::Neg::neg, Self::to_bits, Self::from_bits);
    )*};
}

floats! {
    f32, AtomicU32;
    f64, AtomicU64;
}

scalar!(
    bool,
    AtomicU8,
    |op, a, b| matches!(op, Reducer::And | Reducer::Min),
    u8::combine(op, a.into(), b.into()) != 0,
    std::convert::identity,
    u8::from,
    (|bits| bits != 0)
);

impl<T: Part> Number for Complex<T> {
    type Part = T;

    #[inline(always)]
    fn identity(op: Reducer) -> Self {
        Complex { re: T::identity(op), im: T::identity(Reducer::Add) }
    }

    #[inline(always)]
    fn combine(op: Reducer, a: Self, b: Self) -> Self {
        let (add, mul) = (|x, y| T::combine(Reducer::Add, x, y), |x, y| T::combine(Reducer::Mul, x, y));
        match op {
            Reducer::Mul => Complex {
                re: add(mul(a.re, b.re), mul(a.im, b.im).negated()),
                im: add(mul(a.re, b.im), mul(a.im, b.re)),
            },
            _ => Complex { re: add(a.re, b.re), im: add(a.im, b.im) },
        }
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Complex { re: self.re.negated(), im: self.im.negated() }
    }

    #[inline(always)]
    fn parts(self, mut visit: impl FnMut(usize, T)) {
        visit(0, self.re);
        visit(1, self.im);
    }
}

/// What can be combined into a `T`: a `T`, a reference to one, or a real number if `T` is complex.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot reduce values of type `{Self}` into `{T}`",
    note = "reductions are over built-in numbers, `bool` and `Complex`"
)]
pub trait Term<T> {
    fn term(self) -> T;
}

macro_rules! terms {
    ($([$bound:ident] $term:ty => $total:ty, |$this:ident| $make:expr;)*) => {$(
        impl<T: $bound> Term<$total> for $term {
            #[inline(always)]
            fn term(self) -> $total {
                let $this = self;
                $make
            }
        }
    )*};
}

terms! {
    [Number] T => T, |value| value;
    [Number] &T => T, |value| *value;
    [Part] T => Complex<T>, |re| Complex { re, im: T::identity(Reducer::Add) };
    [Part] &T => Complex<T>, |re| Complex { re: *re, im: T::identity(Reducer::Add) };
}

/// The identity of `op`, in the type of `_like`.
#[inline(always)]
pub fn identity<T: Number>(op: Reducer, _like: &T) -> T {
    T::identity(op)
}

/// Combines `value` into `total`. With `subtract`, its negation.
#[inline(always)]
pub fn reduce<T: Number>(op: Reducer, subtract: bool, value: impl Term<T>, total: &mut T) {
    let term = value.term();
    *total = T::combine(op, *total, if subtract { term.negated() } else { term });
}

/// `value` or what it refers to, whichever has the type of `_key`.
#[inline(always)]
pub fn candidate<T: Copy>(value: impl std::borrow::Borrow<T>, _key: &T) -> T {
    *value.borrow()
}
