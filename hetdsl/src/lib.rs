//! Run plain Rust loops on GPUs and SIMD cores with one attribute.

mod cache;
mod cpu;
mod device;
mod error;
mod fault;
pub mod interop;
mod launch;
mod memory;
mod opencl;
mod probe;
mod profile;
mod real;
mod stats;

pub use device::{Device, devices, wait};
pub use error::Error;
pub use hetdsl_macros::offload;
pub use launch::{KernelInfo, inspect};
pub use memory::{Buffer, Slice};
pub use num_complex::Complex;
pub use real::Real;
pub use stats::{Stats, stats};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, poisoned or not. A kernel's panic is an ordinary event, and leaves no state half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What generated code calls. It is no part of the contract and may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::launch::{Arg, Capture, CaptureMut, Keep, Launch, Site, Step, Viewed, ViewedMut, Watch};
    pub use crate::launch::{read, reduced, written};
    pub use crate::memory::{Array, ArrayMut, Lent, LentMut, Local};
    pub use crate::opencl::exec::with_variant;
    pub use crate::probe::*;

    pub mod cpu {
        pub use crate::cpu::*;
    }
}
