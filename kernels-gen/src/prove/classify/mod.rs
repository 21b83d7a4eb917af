//! Decides at compile time whether a nest is worth making a kernel.

use crate::ir::{At, CaptureId, Kernel};

#[derive(Clone, Debug)]
pub struct Verdict {
    /// How many loops, from the outermost, form the parallel index space. At least 1.
    pub depth: usize,
    /// At most one for each array. With none, the outermost loop is a kernel.
    pub obstacles: Vec<Obstacle>,
    /// Whether independence rests on values that only a launch knows.
    pub checked_at_launch: bool,
}

/// Two accesses, perhaps the same one, by which different iterations may reach one element.
#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    pub capture: CaptureId,
    pub write: At,
    pub other: At,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// An iteration reads what another writes.
    Carried,
    /// Some iterations write the same element.
    Overlap,
    /// Every iteration writes the same elements.
    OneElement,
    /// An index comes from an array's contents.
    FromData,
    /// An index is not of a form that the prover follows.
    Beyond,
}

pub fn classify(_kernel: &Kernel) -> Verdict {
    todo!()
}
