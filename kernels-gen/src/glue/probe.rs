//! The code that puts a body's questions to rustc, and hands the answers to the runtime.

use crate::front::lower::Lowered;
use crate::front::lower::probe::{Probe, Question};
use crate::front::tokens::{hidden, runtime};
use proc_macro2::{Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use std::collections::{HashMap, HashSet};

/// At each call rustc looks again at every slot whose type it has yet to find, which takes a long body quadratic time.
/// So beyond this many slots, those that the copy meets together share one variable until it does.
const MOST_LOOSE_SLOTS: usize = 600;
const BUNDLE: usize = 12;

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
    let methods = guarded.iter().map(|(name, arity)| {
        let params = (0..*arity).map(|_| quote!(_: ()));
        quote!(fn #name(&mut self #(, #params)*) -> #runtime::Unopposed { loop {} })
    });
    let guard = (!guarded.is_empty())
        .then(|| quote!(trait __HetdslGuard { #(#methods)* } impl<T: ?Sized> __HetdslGuard for T {}));
    let mut copy = quote!(#first #(#before)* #copy { #guard #(#after)* });
    let mut order = Vec::new();
    if slots.len() > MOST_LOOSE_SLOTS {
        let mut waiting: HashSet<_> = slots.iter().map(Ident::to_string).collect();
        replace_idents(copy.clone(), &mut |ident| {
            order.extend(waiting.take(&ident.to_string()));
            None
        });
        order.truncate(order.len() - order.len() % BUNDLE);
    }
    let places: HashMap<_, _> = order.iter().zip(0..).map(|(name, place)| (name.clone(), place)).collect();
    let bundle = |number: usize| hidden(&format!("__bundle{number}"));
    if !places.is_empty() {
        copy = replace_idents(copy, &mut |ident| {
            let place = places.get(&ident.to_string())?;
            let (bundle, index) = (bundle(place / BUNDLE), syn::Index::from(place % BUNDLE));
            Some(quote!(#runtime::unbundle(#bundle).#index))
        });
    }
    let bundles: Vec<_> = (0..order.len() / BUNDLE).map(bundle).collect();
    let contents = order.chunks(BUNDLE).map(|names| Vec::from_iter(names.iter().map(|name| hidden(name))));
    let loose = slots.iter().filter(|slot| !places.contains_key(&slot.to_string()));
    let declared: Vec<_> = loose.chain(&bundles).collect();
    let fresh = declared.iter().map(|_| quote!(#runtime::Slot::new()));
    let opened = contents
        .zip(&bundles)
        .map(|(slots, bundle)| quote!(#quiet let (#(#slots,)*) = #runtime::unbundle(#bundle);));
    quote! {
        #quiet let (#(#declared,)*) = (#(#fresh,)*);
        #quiet if false {
            loop {}
            #copy
        }
        #(#opened)*
    }
}

fn replace_idents(
    tokens: TokenStream,
    replace: &mut dyn FnMut(&Ident) -> Option<TokenStream>,
) -> TokenStream {
    let each = |tree| match &tree {
        TokenTree::Ident(ident) => replace(ident).unwrap_or_else(|| tree.into()),
        TokenTree::Group(old) => {
            let mut group = Group::new(old.delimiter(), replace_idents(old.stream(), replace));
            group.set_span(old.span());
            TokenTree::from(group).into()
        }
        _ => tree.into(),
    };
    tokens.into_iter().map(each).collect()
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
