//! Dependence analysis: may two iterations of a loop touch one element, one of them writing?
//!
//! The question is asked twice. [`classify()`] asks it of the untyped IR at compile time, for plausible sizes, to
//! choose the kernels; it is optimistic. The [`Verifier`] asks it of the typed kernel with a launch's real
//! parameters; it is sound. Both reduce the kernel to one `model` of its accesses. With the symbols known, that
//! is `encode`d as linear constraints on a `space` of integers, which the `omega` test refutes or not.

mod classify;
mod decide;
mod encode;
mod form;
mod induction;
mod model;
mod omega;
mod space;
#[cfg(test)]
mod tests;
mod trace;
mod verify;

pub use classify::{Obstacle, Verdict, Why, classify};
pub use verify::Verifier;
