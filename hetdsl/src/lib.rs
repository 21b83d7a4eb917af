//! Run plain Rust loops on GPUs and SIMD cores with one attribute.
//!
//! The loops and chains of an [`offload`] function become kernels. They give what the plain Rust gives, or the
//! function does not compile. `HETDSL_DEVICE` or a [`Device`] chooses where they run, transfers are inferred,
//! and a [`Buffer`] keeps data on a device between calls. The repository's `docs/` folder has the manual.
//!
//! ```
//! #[hetdsl::offload]
//! fn dot(x: &[f64], y: &[f64]) -> f64 {
//!     let mut sum = 0.0;
//!     for i in 0..x.len() {
//!         sum += x[i] * y[i];
//!     }
//!     sum
//! }
//!
//! assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
//! ```

#![deny(missing_docs)]

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("hetdsl needs a 64-bit, little-endian target");

// `#[offload]` names this crate as its users do.
extern crate self as hetdsl;

mod blocks;
mod cache;
// These modules hold what `__private` exports. Their files with promised items deny the lint again.
#[allow(missing_docs)]
mod cpu;
mod device;
#[allow(missing_docs)]
mod dispatch;
mod error;
#[cfg(feature = "fft")]
pub mod fft;
#[cfg(feature = "glam")]
#[allow(dead_code, reason = "the mirrors are only described")]
mod glam;
mod helper_threads;
pub mod interop;
#[allow(missing_docs)]
mod launch;
#[allow(missing_docs)]
mod memory;
#[cfg(feature = "nalgebra")]
#[allow(dead_code, reason = "the mirrors are only described")]
mod nalgebra;
mod opencl;
#[allow(missing_docs)]
mod probe;
mod profile;
pub mod random;
mod real;
mod split;
mod stats;
mod threads;
#[allow(dead_code, reason = "the mirror is only described")]
mod uninit;

pub use device::{Device, devices, wait};
pub use error::Error;
/// | On | Meaning |
/// | --- | --- |
/// | a function or a method | Its `for` nests and iterator chains become kernels. `fast_math` relaxes their float rules. |
/// | a function, with `(routine)` | Kernels may call it. |
/// | a struct or an enum | Kernels and arrays may hold it, or borrow it if it owns arrays. |
/// | a struct, with `(unsafe(foreign = T))` | It has the layout of another crate's `T`, which kernels may then hold. |
/// | a function, with `(foreign = f)` | Kernels run it where they call another crate's `f`. |
/// | an `impl` block of such a type | Its methods and operators are routines. With `(foreign)`, it is only for kernels. |
/// | a loop in such a function | Clauses, such as `seq`, `tile(32, 32)` or `unsafe(independent)`. |
pub use hetdsl_macros::offload;
pub use launch::inspect::{KernelInfo, inspect};
pub use memory::{Buffer, Slice};
pub use num_complex::Complex;
pub use real::Real;
pub use split::{cluster, schedule};
pub use stats::{Stats, stats};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, poisoned or not. A kernel's panic is an ordinary event, and leaves no state half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" {
    #[link_name = "atexit"]
    safe fn at_exit(handler: extern "C" fn()) -> std::ffi::c_int;
}

/// An environment variable. One that is empty counts as unset.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// What generated code calls. It is no part of the contract and may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::__lend as lend;
    pub use crate::cpu::{Variants, with_cpu_variant};
    pub use crate::dispatch::Launch;
    pub use crate::launch::advice::{HostLoop, Watch};
    pub use crate::launch::keep::{Keep, Keeping};
    pub use crate::launch::lend::*;
    pub use crate::launch::site::Site;
    pub use crate::memory::{Array, ArrayMut, Lent, LentMut, Local};
    pub use crate::offload;
    pub use crate::opencl::exec::with_variant;
    pub use crate::opencl::inject_failure;
    pub use crate::probe::*;
}
