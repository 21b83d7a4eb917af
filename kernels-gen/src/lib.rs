//! The compiler behind hetdsl.
//!
//! It works in two stages, because a macro sees no types.
//!
//! - **At compile time** (feature `front`) it turns Rust syntax into the untyped `ir`, decides which loops
//!   are kernels, and writes the rayon code and the glue that asks rustc for the types.
//! - **At a kernel's first launch** the runtime hands back the IR with rustc's answers (`types`). Linking
//!   gives the typed, scalar `low` form, which the prover checks and the OpenCL back end prints.
//!
//! The library is an implementation detail of `hetdsl`, and any release may change it. Only the command is
//! stable: see `kernels-gen --help`.

#![deny(missing_docs)]

#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod builtins;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod link;
#[doc(hidden)]
pub mod low;
#[doc(hidden)]
pub use analysis::{prove, range};
#[doc(hidden)]
pub mod types;

mod dump;

#[cfg(feature = "front")]
mod cpu;
#[cfg(feature = "front")]
#[doc(hidden)]
mod expand;
#[cfg(feature = "front")]
mod front;
#[cfg(feature = "front")]
mod glue;
#[cfg(feature = "front")]
mod host;
#[cfg(feature = "front")]
#[doc(hidden)]
mod neighbours;
#[cfg(feature = "front")]
mod outline;
#[cfg(feature = "front")]
mod report;
#[cfg(feature = "front")]
mod syntax;

#[cfg(feature = "front")]
#[doc(hidden)]
pub use {
    expand::{Expansion, compile, compile_file, expand},
    neighbours::Neighbours,
};
