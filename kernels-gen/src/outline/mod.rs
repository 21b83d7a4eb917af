//! A kernel's outline in OpenCL C.

use crate::front::Candidate;

pub fn outline(candidate: &Candidate, _signature: &syn::Signature) -> String {
    format!("// {}\n", candidate.kernel.explanation)
}
