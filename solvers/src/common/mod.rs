//! What all solvers share, apart from file formats.

mod error;
mod float;
pub(crate) mod memory;
mod options;
mod progress;
mod run;
pub mod signals;
mod summary;
pub(crate) mod target;
pub(crate) mod twin;
mod warnings;
pub(crate) mod watch;

pub use error::{Error, Result};
pub use float::Float;
pub use options::{Kernels, Options, Precision};
pub use run::{Run, Solver, run};
pub use summary::Summary;

pub(crate) use error::require;
pub(crate) use float::in_precision;
pub(crate) use options::flag_defaults;
pub(crate) use progress::Progress;
#[cfg(feature = "serve")]
pub(crate) use run::settle;
pub(crate) use summary::three_digits;
pub(crate) use warnings::warn;
