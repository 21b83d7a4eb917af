//! What the CPU back end's generated code calls.
//!
//! [`run`] cuts a launch's index space into blocks and spreads them over rayon's threads. A block walks its
//! part of each loop through a [`Head`], writes through [`Shared`] views, and gathers its share of each
//! reduction privately. The caller has proved that iterations are independent, which is what every `unsafe`
//! here rests on.

mod bins;
mod blocks;
mod cells;
mod fault;
mod head;
mod helper_threads;
mod isa;
mod lanes;
mod math;
mod number;
mod pick;
mod reach;
mod schedule;
mod shared;

pub use bins::*;
pub use blocks::*;
pub use cells::*;
pub(crate) use fault::{Fault, is_in_kernel, take_held_fault};
pub use head::*;
pub use lanes::*;
pub use math::*;
pub use number::*;
pub use pick::*;
pub use reach::*;
pub use schedule::*;
pub use shared::*;

/// The traits that generated code calls as methods.
pub mod traits {
    pub use super::{
        Accessible as _, Fallback as _, InOrder as _, Iterable as _, OwnMath as _, Scattered as _,
    };
}

#[cfg(test)]
mod tests;
