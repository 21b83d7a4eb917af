//! The transform on the CPU, as parts from which a program can assemble a pass with its own work in it.
//!
//! rustfft transforms contiguous lines. [`Rows`] go between real cells and half spectra along the last axis. The other
//! axes are transformed a few [`Columns`] at a time, in a copy that stays in the cache. Nothing here is normalised.

mod columns;
mod rows;
mod threads;

pub use columns::{Columns, transposed};
pub use rows::{Room, Rows};
pub use threads::Threads;
