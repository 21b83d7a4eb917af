//! The index shapes that the prover covers run as parallel kernels, and their near misses do not.

mod launches;
mod verdicts;
