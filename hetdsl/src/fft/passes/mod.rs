//! The transform as kernels, and the parts from which other kernels can assemble a pass with their own work in it.
//!
//! The length of each axis is split into factors, and each factor is one [`Pass`] over memory: a [`Gang`] takes some
//! lines of that length into a tile in local memory, and transforms them in two or three stages of butterflies held
//! in registers. Prime factors too large for a butterfly go through Bluestein's convolution.
//!
//! Passes work in place and leave the frequencies in the order that [`Plan::frequencies`] gives, since a spectrum
//! that is only multiplied and transformed back may lie in any order. Nothing here is normalised.
//!
//! | Pass | Its lines | Parts |
//! | --- | --- | --- |
//! | [`Plan::first`] | Along the first axis. Of real cells it takes two columns as one. | [`real`] |
//! | [`Plan::middle`] | | [`Middle::run`] |
//! | [`Plan::last`] | Contiguous | [`load()`], [`row_spectrum()`], [`set_row_spectrum()`], [`store()`] |

mod butterfly;
mod chirp;
mod complex;
pub(super) mod filter;
mod middle;
pub(super) mod natural;
mod plan;
pub mod real;
mod stages;
mod tile;

pub use butterfly::{Line, MAX_RADIX, zero, zeros};
pub use chirp::{Chirp, Lines};
pub(super) use complex::transform_into;
pub use complex::{load, store};
pub use middle::{Middle, Step};
pub use plan::{Plan, padding, spectrum_share};
pub use stages::{gather, row_spectrum, scatter, set_row_spectrum};
pub(super) use tile::with_tile;
pub use tile::{FIRST_TILES, Gang, Kind, Pass, Spectrum, Strand, TILES, Tiled, lanes};
