//! Dependence analysis: may two iterations of a loop touch one element, one of them writing?
//!
//! A kernel is `trace`d to a `model` of its accesses. With the parameters known, that is `encode`d as linear
//! constraints on a `space` of integers, which the `omega` test refutes or not. A launch asks with its real parameters,
//! and the answer is sound. The macro asks with a `sample` of plausible ones, to choose the kernels.

mod conflict;
mod decide;
mod encode;
mod form;
mod induction;
mod model;
mod omega;
#[cfg(feature = "front")]
mod sample;
mod space;
#[cfg(test)]
mod tests;
mod trace;
mod verify;

pub use conflict::{Conflict, Why};
pub use verify::Verifier;
