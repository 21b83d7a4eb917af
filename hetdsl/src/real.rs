//! The bound of functions that are generic over precision.

use std::fmt::Debug;
use std::iter::Sum;

/// `f32` or `f64`. The trait is sealed.
///
/// ```
/// use hetdsl::{Real, offload};
///
/// #[offload]
/// fn halve<T: Real>(x: &mut [T]) {
///     for i in 0..x.len() {
///         x[i] *= T::of(0.5);
///     }
/// }
///
/// let mut x = [3.0f32];
/// halve(&mut x);
/// assert_eq!(x, [1.5]);
/// ```
pub trait Real:
    num_traits::Float + num_traits::NumAssign + Sum + Debug + Send + Sync + 'static + sealed::Sealed
{
    /// `value`, rounded to this precision.
    fn of(value: f64) -> Self;
}

mod sealed {
    use crate::launch::lend::Capture;
    use crate::probe::{Builtin, DeviceType, Number, family as f};

    /// Also carries what generated code needs to know of any `T: Real`.
    pub trait Sealed:
        DeviceType
        + Capture<Item = Self>
        + Number
        + Builtin<f::Plain, Self>
        + Builtin<f::Plain, ()>
        + Builtin<f::Float, Self>
        + Builtin<f::Clone, Self>
        + Builtin<f::PartialEq, Self>
        + Builtin<f::PartialOrd, Self>
        + Builtin<f::Extreme, Self>
    {
    }

    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> f32 {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> f64 {
        value
    }
}
