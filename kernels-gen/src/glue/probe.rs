//! The code that puts a body's questions to rustc, and hands the answers to the runtime.

use crate::front::lower::Lowered;
use crate::front::lower::probe::{Probe, Question};
use crate::front::tokens::{hidden, runtime};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

/// Silences the lints that generated code would raise in the user's crate.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(
            warnings, unused, unreachable_code, non_snake_case, non_camel_case_types, non_local_definitions, private_bounds,
            private_interfaces, unreachable_pub, unnameable_types, missing_docs, trivial_casts, trivial_numeric_casts,
            unused_qualifications, unused_results, irrefutable_let_patterns, clippy::all, clippy::pedantic, clippy::nursery,
            clippy::restriction
        )]
    }
}

pub fn encoded(lowered: &Lowered) -> Literal {
    Literal::byte_string(&lowered.body.encode())
}

/// Declares the slots, and ties them to their types with `copy`, which never runs. After `loop {}` rustc checks types
/// but not borrows, so the copy can neither conflict with the real code nor be compiled.
pub fn ask_rustc(probe: &Probe, first: &TokenStream, copy: &TokenStream) -> TokenStream {
    let (Probe { slots, before, after, guarded, .. }, runtime, quiet) = (probe, runtime(), quiet());
    let fresh = slots.iter().map(|_| quote!(#runtime::Slot::new()));
    let methods = guarded.iter().map(|(name, arity)| {
        let params = (0..*arity).map(|_| quote!(_: ()));
        quote!(fn #name(&mut self #(, #params)*) -> #runtime::Unopposed { loop {} })
    });
    let guard = (!guarded.is_empty())
        .then(|| quote!(trait __HetdslGuard { #(#methods)* } impl<T: ?Sized> __HetdslGuard for T {}));
    quote! {
        #quiet let (#(#slots,)*) = (#(#fresh,)*);
        #quiet if false {
            loop {}
            #first
            #(#before)*
            #copy
            { #guard #(#after)* }
        }
    }
}

/// A closure that reads the answers off the slots. If they are `demanded`, a missing one is a compile error.
pub fn answers(probe: &Probe, demanded: bool) -> TokenStream {
    let (runtime, describer) = (runtime(), hidden("__describer"));
    let fill = |Question { answer, demand }: &Question| match demand.as_ref().filter(|_| demanded) {
        Some((question, slot)) => {
            let demand = demand_of(question, slot, answer);
            quote!(#describer.push(#demand);)
        }
        None => quote!(#describer.push(#answer);),
    };
    let (fills, (conditions, objections)): (_, (Vec<_>, Vec<_>)) =
        (probe.questions.iter().map(fill), probe.assumptions.iter().cloned().unzip());
    quote! {
        move |#describer: &mut #runtime::Describer| {
            #describer.source(::core::file!(), ::core::cfg!(debug_assertions));
            #(#fills)*
            #(#describer.assume(#conditions, #objections);)*
        }
    }
}

/// Gives `answer`, if that is not missing. rustc's error stands where the slot does.
pub fn demand_of(question: &str, slot: &Ident, answer: &TokenStream) -> TokenStream {
    let span = Span::mixed_site().located_at(slot.span());
    let (found, demand) = (Ident::new("__answer", span), Ident::new(&format!("demand_{question}"), span));
    let call = quote_spanned!(span=> #slot.#demand(#found));
    quote!({ let #found = #answer; #call })
}

/// Has `statements` run before `main`, with the variable `known`, for generic code to find what they add. An item with
/// one type parameter is registered for `f32` and `f64`, where its bounds allow.
pub fn register(generics: &syn::Generics, statements: &TokenStream) -> TokenStream {
    let (runtime, known) = (runtime(), hidden("known"));
    let body = match (Vec::from_iter(generics.type_params()).as_slice(), generics.const_params().count()) {
        ([], 0) if generics.lifetimes().count() == 0 => statements.clone(),
        ([syn::TypeParam { ident, .. }], 0) if generics.lifetimes().count() == 0 => {
            let (params, _, where_clause) = generics.split_for_impl();
            quote! {
                struct __HetdslFor<T: ?Sized>(::core::marker::PhantomData<T>);
                impl #params __HetdslFor<#ident> #where_clause {
                    fn register(self, #known: &mut #runtime::Registry) { #statements }
                }
                use #runtime::Unregistered as _;
                __HetdslFor::<f32>(::core::marker::PhantomData).register(#known);
                __HetdslFor::<f64>(::core::marker::PhantomData).register(#known);
            }
        }
        _ => return quote!(),
    };
    quote!(#runtime::submit! { #runtime::Registration(|#known| { #body }) })
}
