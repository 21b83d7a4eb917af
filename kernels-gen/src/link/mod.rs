//! Links a kernel's IR with rustc's answers, and gives its typed, scalar form.

use crate::types::Description;
use crate::{ir, low};

/// The error names the construct that cannot run in a kernel, and its place in the source.
pub fn link(_kernel: &ir::Kernel, _description: &Description) -> Result<low::Kernel, String> {
    todo!()
}
