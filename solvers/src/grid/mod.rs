//! What the spectral solvers share: a regular grid of one to three axes, its fields, their way in from a case file
//! and out to files and pictures, the memory for its transform, and that transform's hand-written twin.

mod cells;
mod field;
mod output;
pub mod reader;
mod room;
pub mod twin;

pub use cells::{cell, indices};
pub use field::{Field, checksum, tabulated};
pub use output::Grid;
pub use room::require_memory;
