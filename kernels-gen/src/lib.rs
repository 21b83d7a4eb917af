//! The compiler behind hetdsl.
//!
//! It works in two stages, because a macro sees no types.
//!
//! - **At compile time** (feature `front`) it turns Rust syntax into the untyped [`ir`], decides which loops
//!   are kernels, and writes the rayon code and the glue that asks rustc for the types.
//! - **At a kernel's first launch** the runtime hands back the IR with rustc's answers ([`types`]). Linking
//!   gives the typed, scalar [`low`] form, which the prover checks and the OpenCL back end prints.
//!
//! This crate is an implementation detail of `hetdsl`; only its command line is stable.

pub mod builtins;
pub mod ir;
pub mod link;
pub mod low;
pub mod opencl;
pub mod prove;
pub mod range;
pub mod types;

#[cfg(feature = "front")]
mod cpu;
#[cfg(feature = "front")]
mod expand;
#[cfg(feature = "front")]
mod front;
#[cfg(feature = "front")]
mod glue;
#[cfg(feature = "front")]
mod host;
#[cfg(feature = "front")]
mod neighbours;
#[cfg(feature = "front")]
mod outline;
#[cfg(feature = "front")]
mod report;
#[cfg(feature = "front")]
mod syntax;

#[cfg(feature = "front")]
pub use {
    expand::{Expansion, compile, compile_file, expand},
    neighbours::Neighbours,
};
