//! The bound of host code that is generic over precision.

use super::Precision;

/// `f32` or `f64`, with what files and hand-written kernels need beyond [`hetdsl::Real`].
pub trait Float: hetdsl::Real + Into<f64> + bytemuck::Pod {
    /// Which of the two this is.
    const PRECISION: Precision;
    /// Its name in C, which OpenCL and VTK share.
    const C_NAME: &str;
}

impl Float for f32 {
    const PRECISION: Precision = Precision::F32;
    const C_NAME: &str = "float";
}

impl Float for f64 {
    const PRECISION: Precision = Precision::F64;
    const C_NAME: &str = "double";
}

/// Evaluates `$body` with the type `$T` standing for a [`Precision`].
macro_rules! in_precision {
    ($precision:expr, $T:ident => $body:expr) => {
        match $precision {
            $crate::Precision::F32 => {
                type $T = f32;
                $body
            }
            $crate::Precision::F64 => {
                type $T = f64;
                $body
            }
        }
    };
}
pub(crate) use in_precision;
