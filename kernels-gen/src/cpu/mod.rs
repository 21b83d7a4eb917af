//! The CPU back end: a kernel's IR in, a block of Rust out.

use crate::ir::Kernel;
use crate::syntax::Syntax;
use proc_macro2::{Ident, TokenStream};

/// The block that runs `kernel` on the CPU. `plan` names the runtime's `cpu::Plan`.
pub fn emit(_kernel: &Kernel, _syntax: &Syntax, _plan: &Ident) -> TokenStream {
    quote::quote!({ todo!() })
}
