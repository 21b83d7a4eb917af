//! Proves at run time that a kernel's iterations are independent.

use crate::low::{Kernel, Label};

pub struct Verifier {}

impl Verifier {
    /// For the whole parallel index space.
    pub fn new(_kernel: &Kernel) -> Self {
        todo!()
    }

    /// For one inner `For`, within any one iteration of the loops around it. Private arrays that are declared
    /// outside it count; variables that it assigns, and jumps out of it, are the caller's to look for.
    pub fn inner(_kernel: &Kernel, _label: Label) -> Self {
        todo!()
    }

    /// Whether `check` passes whatever the parameters are.
    pub fn is_unconditional(&self) -> bool {
        todo!()
    }

    /// The error says which array may be shared.
    pub fn check(&self, _params: &[u64]) -> Result<(), String> {
        todo!()
    }
}
