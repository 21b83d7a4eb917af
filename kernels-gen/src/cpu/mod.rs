//! The CPU back end: a kernel's IR in, a block of Rust out.
//!
//! A macro sees no types, so the block is the user's own scalar Rust, rebuilt from the IR, and rustc types it
//! as it typed the original. It calls the runtime's `cpu` module to spread the nest over threads.

mod captures;
mod nest;
mod print;

use crate::ir::Kernel;
use crate::syntax::{Syntax, runtime};
use print::Printer;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

/// The block that runs `kernel` on the CPU. `plan` names the runtime's `cpu::Plan`.
pub fn emit(kernel: &Kernel, syntax: &Syntax, plan: &Ident) -> TokenStream {
    let rt = runtime();
    let levels = nest::cuttable(kernel);
    let printer = Printer::new(kernel, syntax, &levels);
    let captures::Captures { borrow, start, state: (state, new_state), merge } = captures::bind(&printer);
    let grains = levels.iter().map(|_| 1usize);
    let accumulates = !printer.accumulations.is_empty();
    let body = printer.for_loop(&kernel.nest);
    let [cpu, piece, blocks] = ["__cpu", "__piece", "__blocks"].map(|name| printer.name(name));
    let run = quote_spanned!(printer.span(kernel.nest.at)=> #cpu::run);
    quote!({
        use #rt::cpu::{self as #cpu, traits::*};
        #borrow
        // The runtime has verified that the iterations of the loops that it cuts are independent.
        #[allow(dangerous_implicit_autorefs)]
        unsafe {
            #run(
                #plan,
                #cpu::Nest { grains: &[#(#grains),*], tile: None, accumulates: #accumulates },
                move |#blocks| #start,
                #[inline(always)]
                move |#piece, #state| {
                    #body
                    #new_state
                },
                #merge,
            );
        }
    })
}
