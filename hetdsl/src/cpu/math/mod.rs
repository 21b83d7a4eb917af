//! Float functions with no branch and no table, which vectorise where the C library's calls cannot.
//!
//! Each is plain arithmetic with explicit fused multiply-adds, so it gives the same bits at every vector width
//! and in a scalar remainder. All are well within the error that OpenCL allows. The series are Taylor's.

mod binary;
mod exponential;
mod trigonometric;

pub use binary::Binary;

use super::Pick;

/// An `f32` or an `f64`, or a reference to one.
pub trait Argument {
    type Float: Binary;

    fn __hetdsl_float(&self) -> Self::Float;
}

macro_rules! arguments {
    ($($float:ty: $($ty:ty),*;)*) => {$($(
        impl Argument for $ty {
            type Float = $float;

            #[inline(always)]
            fn __hetdsl_float(&self) -> $float {
                *std::borrow::Borrow::<$float>::borrow(self)
            }
        }
    )*)*};
}

arguments! {
    f32: f32, &f32, &mut f32;
    f64: f64, &f64, &mut f64;
}

/// Each function takes the receiver, its other arguments, and a closure that makes the call as the user wrote
/// it. That closure serves every type but a float.
macro_rules! functions {
    ($($name:ident($x:ident $(, $y:ident: $other:ident)?) -> $result:ty = $value:expr;)*) => {
        impl<T: Argument<Float = F>, F: Binary> Pick<T> {$(
            #[inline(always)]
            pub fn $name(&self, x: &T, $($y: F,)? _own: impl FnOnce($(float!($other))?) -> $result) -> $result {
                let $x = x.__hetdsl_float();
                $value
            }
        )*}

        pub trait OwnMath<T: ?Sized> {
            $(
                #[inline(always)]
                fn $name<R, $($other)?>(&self, _x: &T, $($y: $other,)? own: impl FnOnce($($other)?) -> R) -> R {
                    own($($y)?)
                }
            )*

            #[inline(always)]
            fn is_moderate(&self, _x: &T) -> bool {
                true
            }

            #[inline(always)]
            fn fused<U, R>(&self, terms: U, _subtract: bool, own: impl FnOnce(U) -> R) -> R {
                own(terms)
            }
        }
    };
}

macro_rules! float {
    ($any:ident) => {
        F
    };
}

functions! {
    exp(x) -> F = exponential::exp(x);
    exp_m1(x) -> F = exponential::exp_m1(x);
    ln(x) -> F = exponential::ln(x);
    tanh(x) -> F = exponential::tanh(x);
    powf(x, y: Y) -> F = exponential::powf(x, y);
    atan(x) -> F = trigonometric::atan2(x, F::one());
    atan2(y, x: X) -> F = trigonometric::atan2(y, x);
    sin(x) -> F = trigonometric::sin_cos(x).0;
    cos(x) -> F = trigonometric::sin_cos(x).1;
    sin_cos(x) -> (F, F) = trigonometric::sin_cos(x);
    moderate_sin(x) -> F = trigonometric::moderate_sin_cos(x).0;
    moderate_cos(x) -> F = trigonometric::moderate_sin_cos(x).1;
    moderate_sin_cos(x) -> (F, F) = trigonometric::moderate_sin_cos(x);
}

impl<T: ?Sized> OwnMath<T> for Pick<T> {}

impl<T: Argument> Pick<T> {
    /// Whether the `moderate_` functions may be given this angle. Only they have no branch.
    #[inline(always)]
    pub fn is_moderate(&self, x: &T) -> bool {
        trigonometric::is_moderate(x.__hetdsl_float())
    }
}

impl<F: Binary> Pick<(F, F, F)> {
    /// c + a·b, or with `subtract` c − a·b, rounded once.
    #[inline(always)]
    pub fn fused(&self, (a, b, c): (F, F, F), subtract: bool, _own: impl FnOnce((F, F, F)) -> F) -> F {
        if subtract { (-a).mul_add(b, c) } else { a.mul_add(b, c) }
    }
}

// Miri adds noise to the C library's results on purpose.
#[cfg(all(test, not(miri)))]
mod tests;
