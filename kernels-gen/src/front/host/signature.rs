//! Widens `&[T]` parameters to take any array, and rebinds parameters to handles at the top of the body.

use super::kinds::Kinds;
use crate::front::hints::Hints;
use crate::front::scope::{Binding, BindingId, Form, Scope};
use crate::front::tokens::{as_variable, bare_type, hidden, runtime};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::visit::{self, Visit};
use syn::{FnArg, Signature, Type, parse_quote};

pub fn parameters(signature: &Signature, hints: &Hints) -> Vec<Binding> {
    let kinds = Kinds { hints, owner: "" };
    let bindings = |input: &FnArg| match input {
        FnArg::Typed(typed) => kinds.declared(&typed.clone().into(), None, &Scope::default()),
        FnArg::Receiver(this) => {
            let binding =
                Binding::new(&this.self_token.into(), this.reference.is_none() && this.mutability.is_some());
            vec![Binding { ty: Some((*this.ty).clone().into()), ..binding }]
        }
    };
    signature.inputs.iter().flat_map(bindings).collect()
}

/// The parameters that cannot be handles: above all, those that may be borrowed beyond the call.
pub fn escaping(signature: &Signature) -> HashSet<BindingId> {
    let mut result = Lifetimes::default();
    result.visit_return_type(&signature.output);
    let mut others = Lifetimes { named: result.named, elided: false };
    for input in &signature.inputs {
        match slice_parameter(input) {
            Some((_, _, element)) => others.visit_type(element),
            None => others.visit_fn_arg(input),
        }
    }
    others.visit_generics(&syn::Generics { params: Default::default(), ..signature.generics.clone() });
    signature.generics.type_params().for_each(|param| others.visit_type_param(param));
    signature
        .generics
        .lifetimes()
        .flat_map(|param| &param.bounds)
        .for_each(|bound| others.visit_lifetime(bound));

    // A path such as `Iter<f32>` may hide a lifetime, but the compiler warns of that.
    let borrows_elided = result.elided && signature.receiver().is_none();
    let escapes = |reference: &syn::TypeReference| match &reference.lifetime {
        Some(named) if named.ident != "_" => {
            let declared = signature.generics.lifetimes().any(|param| param.lifetime.ident == named.ident);
            !declared || borrows_elided || others.named.contains(&named.ident.to_string())
        }
        _ => borrows_elided,
    };
    let stays_plain = |input: &FnArg| {
        let FnArg::Typed(typed) = input else { return None };
        let is_reference = matches!(bare_type(&typed.ty), Type::Reference(_));
        let plain = slice_parameter(input).map_or(is_reference, |(_, reference, _)| escapes(reference));
        as_variable(&typed.pat).filter(|_| plain).map(|(variable, _)| BindingId::of(&variable.ident))
    };
    signature.inputs.iter().filter_map(stays_plain).collect()
}

pub fn widen(function: &mut syn::ItemFn, bindings: &[Binding], hints: &Hints) {
    let (runtime, as_written) = (runtime(), stays_as_written(function, hints));
    let mut prologue = quote!();
    for (n, input) in function.sig.inputs.iter_mut().enumerate() {
        let slice =
            slice_parameter(input).map(|(_, reference, element)| (reference.clone(), element.clone()));
        let FnArg::Typed(typed) = input else { continue };
        let Some((variable, _)) = as_variable(&typed.pat) else { continue };
        let (variable, ident, guard) =
            (variable.clone(), variable.ident.clone(), hidden(&format!("__loan{n}")));
        let binding = bindings.iter().find(|binding| binding.id == BindingId::of(&ident));
        let is_handle = binding.is_some_and(|binding| binding.form == Form::Handle);
        let mutable = slice.as_ref().map(|(reference, _)| reference.mutability.is_some());
        prologue.extend(match (mutable, is_handle) {
            (None, true) => quote!(let #variable = #runtime::Local::new(#ident);),
            (Some(false), true) => quote! {
                let #guard = #runtime::Array::lend(#ident);
                let #variable = #guard.slice();
            },
            (Some(true), true) => quote! {
                let mut #guard = #runtime::ArrayMut::lend_mut(#ident);
                let #variable = #guard.slice();
            },
            (Some(false), false) if !as_written => quote!(let #variable = #runtime::Array::host(#ident);),
            (Some(true), false) if !as_written => {
                quote!(let #variable = #runtime::ArrayMut::host_mut(#ident);)
            }
            _ => continue,
        });
        *typed.pat = parse_quote!(#ident);
        if let Some((mut reference, element)) = slice.filter(|_| !as_written) {
            let array = if reference.mutability.is_some() { quote!(ArrayMut) } else { quote!(Array) };
            *reference.elem = parse_quote!((impl #runtime::#array<#element> + ?Sized));
            *typed.ty = reference.into();
        }
    }
    let prologue: syn::Block = parse_quote!({ #prologue });
    function.block.stmts.splice(0..0, prologue.stmts);
}

/// A trait fixes its methods' signatures, and a function with a symbol of its own cannot be generic.
fn stays_as_written(function: &syn::ItemFn, hints: &Hints) -> bool {
    let exported = |attr: &syn::Attribute| {
        let text = attr.meta.to_token_stream().to_string();
        text.contains("no_mangle") || text.contains("export_name")
    };
    let signature = function.sig.to_token_stream().to_string();
    if function.sig.abi.is_some() || function.attrs.iter().any(exported) {
        return true;
    }
    match (&function.vis, hints.own(&function.sig)) {
        (syn::Visibility::Inherited, Some(own)) => {
            own.block.as_ref().is_some_and(|block| block.implemented.is_some())
        }
        (syn::Visibility::Inherited, None) => function.sig.receiver().is_some() || signature.contains("Self"),
        _ => false,
    }
}

/// A parameter `name: &[T]` or `name: &mut [T]`: its variable, its type and `T`.
fn slice_parameter(input: &FnArg) -> Option<(&syn::PatIdent, &syn::TypeReference, &Type)> {
    let FnArg::Typed(typed) = input else { return None };
    let Type::Reference(reference) = bare_type(&typed.ty) else { return None };
    let Type::Slice(slice) = bare_type(&reference.elem) else { return None };
    // `impl Array<&str>` would need its lifetime named.
    let mut inside = Lifetimes::default();
    inside.visit_type(&slice.elem);
    (!inside.elided).then_some((as_variable(&typed.pat)?.0, reference, &slice.elem))
}

#[derive(Default)]
struct Lifetimes {
    named: Vec<String>,
    elided: bool,
}

impl Visit<'_> for Lifetimes {
    fn visit_lifetime(&mut self, lifetime: &syn::Lifetime) {
        self.elided |= lifetime.ident == "_";
        self.named.push(lifetime.ident.to_string());
    }

    fn visit_type_reference(&mut self, reference: &syn::TypeReference) {
        self.elided |= reference.lifetime.is_none();
        visit::visit_type_reference(self, reference);
    }

    fn visit_type_impl_trait(&mut self, opaque: &syn::TypeImplTrait) {
        self.elided = true;
        visit::visit_type_impl_trait(self, opaque);
    }
}
