//! Run plain Rust loops on GPUs and SIMD cores with one attribute.

mod cpu;
mod probe;
mod real;

pub use hetdsl_macros::offload;
pub use num_complex::Complex;
pub use real::Real;

/// What generated code calls. It is no part of the contract and may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::probe::*;

    pub mod cpu {
        pub use crate::cpu::*;
    }
}
