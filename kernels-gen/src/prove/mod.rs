//! Dependence analysis: may two iterations of a loop touch one element, one of them writing?

mod classify;
mod verify;

pub use classify::{Obstacle, Verdict, Why, classify};
pub use verify::Verifier;
