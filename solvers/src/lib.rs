//! Physics codes written once as `#[offload]` Rust, each beside a hand-written twin in OpenCL C.
//!
//! Each solver is a module whose `Params` implements [`Solver`]. [`run`] does what the `hetsolve`
//! command does:
//!
//! ```
//! use hetsolve::{Options, cavity};
//!
//! let params = cavity::Params { nx: Some(16), re: 10.0, steps: Some(100), ..Default::default() };
//! let out = tempfile::tempdir()?;
//! let summary = hetsolve::run(&params, &Options::default(), out.path())?;
//! assert_eq!(summary.keys()["steps"], 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Later releases may add fields to `Params` and [`Options`], so end each with `..Default::default()`. What this
//! documentation hides is there for the command and its tests, and may change in any release.

#![deny(missing_docs)]

pub mod acoustic;
pub mod bioheat;
pub mod cavity;
mod common;
#[doc(hidden)]
pub mod compare;
#[doc(hidden)]
pub mod devices;
mod grid;
#[doc(hidden)]
pub mod io;
pub mod mandelbrot;
pub mod potential;
#[cfg(feature = "serve")]
#[doc(hidden)]
pub mod serve;
pub mod water;

pub use common::{Error, Kernels, Options, Precision, Result, Solver, Summary, run};
#[doc(hidden)]
pub use common::{Float, Run, signals};
pub use io::checkpoint::Checkpoints;
