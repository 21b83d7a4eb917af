//! The compiler behind hetdsl.
//!
//! It works in two stages, because a macro sees no types.
//!
//! - **At compile time** (feature `front`) it lowers Rust syntax to the untyped core, decides which loops are kernels,
//!   and writes the glue that asks rustc for the types.
//! - **At a kernel's first launch** the runtime hands back the core with rustc's answers. Linking gives the typed,
//!   scalar `low` form, the transformations find its parallelism, and a back end generates code for a device.
//!
//! The library is an implementation detail of `hetdsl`, and any release may change it. Only the command is
//! stable: see `kernels-gen --help`.

#![deny(missing_docs)]

#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod builtins;
#[cfg(feature = "cpu")]
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod link;
#[doc(hidden)]
pub mod low;
#[doc(hidden)]
pub mod transform;
#[doc(hidden)]
pub mod types;

mod dump;
#[cfg(feature = "front")]
#[doc(hidden)]
mod expand;
#[cfg(feature = "front")]
#[doc(hidden)]
mod front;
#[cfg(feature = "front")]
mod glue;

#[cfg(feature = "front")]
#[doc(hidden)]
pub use {
    expand::{Expansion, compile_file, expand, translation_unit},
    front::hints::Hints,
};
