//! Runs a linked kernel on this machine's cores, as machine code that is generated at its first launch.
//! Start reading at `executor`.

mod blocks;
mod executable;
mod executor;
mod force;
mod job;
mod memory;
mod programs;
mod scratch;
#[cfg(test)]
mod tests;

pub(crate) use executor::Executor;
pub use force::{Variants, with_cpu_variant};
