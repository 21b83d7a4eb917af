//! Writes the Rust that joins an item's IR to the runtime and to what rustc knows.

mod kernel;
mod routine;
mod types;

pub use kernel::launch;
pub use routine::{Options, free_routine, routines_of_impl};
pub use types::{enumeration, record};

use crate::front::{Probe, describer};
use crate::syntax::runtime;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// Silences the lints that generated code would raise in the user's crate.
fn quiet() -> TokenStream {
    quote! {
        #[allow(
            unused, unreachable_code, non_snake_case, non_camel_case_types, non_local_definitions, private_bounds,
            private_interfaces, unreachable_pub, unnameable_types, missing_docs, trivial_casts,
            trivial_numeric_casts, unused_qualifications, unused_results, irrefutable_let_patterns,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

fn encoded(ir: &impl serde::Serialize) -> Literal {
    Literal::byte_string(&crate::ir::encode(ir))
}

/// Declares the slots, and ties them to their types with `copy`, which never runs. After `loop {}` rustc
/// checks types but not borrows, so the copy can neither conflict with the real code nor be compiled.
fn ask_rustc(probe: &Probe, copy: &TokenStream) -> TokenStream {
    let (Probe { slots, items, ties, .. }, runtime, quiet) = (probe, runtime(), quiet());
    let fresh = slots.iter().map(|_| quote!(#runtime::Slot::NEW));
    quote! {
        #(#quiet #items)*
        #quiet let (#(#slots,)*) = (#(#fresh,)*);
        #quiet if false {
            loop {}
            #copy
            #(#ties)*
        }
    }
}

/// A closure that reads the answers off the slots.
fn answers(probe: &Probe) -> TokenStream {
    let (Probe { fillers, checks, .. }, runtime, describer) = (probe, runtime(), describer());
    quote! {
        move |#describer: &mut #runtime::Describer| {
            #describer.source(::core::file!(), ::core::cfg!(debug_assertions));
            #(#fillers)*
            #(#checks)*
        }
    }
}
