//! The block that stands where a kernel's loop stood.

use super::{answers, ask_rustc, encoded, quiet};
use crate::front::Candidate;
use crate::host::Placed;
use crate::ir::Role;
use crate::syntax::{hidden, runtime};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// `real` rebinds handles to what they stand for, before each copy of the user's loop.
pub fn launch(placed: &Placed, real: &TokenStream) -> TokenStream {
    let Placed {
        candidate: Candidate { kernel, syntax, probe, probe_loop, paths },
        serial,
        condition,
        keepers,
        opencl,
    } = placed;
    let (runtime, quiet) = (runtime(), quiet());
    let [launch, plan, step] = ["__launch", "__plan", "__step"].map(hidden);
    let args = (0..paths.len()).map(|n| {
        // An error about a capture's type should point at its first use.
        let span = Span::mixed_site().located_at(paths[n].root.span());
        let place = &syntax.captures[n].place;
        let (function, place) = match kernel.captures[n].role {
            Role::Read => ("read", quote_spanned!(span=> &#place)),
            Role::Written | Role::Accumulated(_) => ("written", quote_spanned!(span=> &mut #place)),
            Role::Reduced(_) | Role::Best => ("reduced", quote_spanned!(span=> &mut #place)),
        };
        let function = Ident::new(function, span);
        match &keepers[n] {
            Some(keeper) => quote!({
                let #step = #runtime::#function(#place);
                unsafe { #keeper.hold(#step) }
            }),
            None => quote!(#runtime::#function(#place)),
        }
    });
    let (ask, answers, ir) = (ask_rustc(probe, &quote!(#real #probe_loop)), answers(probe), encoded(kernel));
    let condition = condition.as_ref().map_or_else(|| quote!(true), |condition| quote!(#condition));
    let opencl = format!("r##\"\n{opencl}\"##").parse().unwrap_or_else(|_| quote!(#opencl));
    let cpu = crate::cpu::emit(kernel, syntax, &plan);
    quote!({
        #quiet use #runtime::Reborrow as _;
        #quiet const __HETDSL_OPENCL: &str = #opencl;
        static __HETDSL_KERNEL: #runtime::Site = #runtime::Site::new(#ir);
        #ask
        #quiet let mut #launch = #runtime::Launch::new(&__HETDSL_KERNEL, #answers, #condition);
        loop {
            #quiet let #step = #launch.next(&mut [#(#args),*]);
            match #step {
                #quiet #runtime::Step::Cpu(#plan) => #cpu,
                #[allow(clippy::needless_range_loop, clippy::manual_memcpy)]
                #runtime::Step::Serial => {
                    #real
                    #serial
                }
                #runtime::Step::Done => break,
            }
        }
    })
}
