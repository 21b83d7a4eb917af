//! Lowers a function as a routine.

use super::hints::Hints;
use super::lower::chains::{inline_chain_variables, is_plain_iterator, passed_on};
use super::lower::{Lowered, Lowerer};
use super::report::Extent;
use super::tokens::name;
use crate::ir::Receiver;
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{FnArg, Type, parse_quote};

pub struct Routine {
    pub lowered: Lowered,
    /// The probe's copy of the parameters, a receiver among them, of the result's type and of the body.
    pub params: Vec<(syn::Pat, Type)>,
    pub output: Type,
    pub body: syn::Block,
}

pub fn lower_routine(signature: &syn::Signature, body: &syn::Block, hints: &Hints) -> Routine {
    let param = |input: &FnArg| match input {
        FnArg::Typed(typed) => ((*typed.pat).clone(), (*typed.ty).clone()),
        FnArg::Receiver(this) => {
            let (mutability, variable) = (
                this.mutability.filter(|_| this.reference.is_none()),
                rename_self(this.self_token.to_token_stream()),
            );
            (parse_quote!(#mutability #variable), (*this.ty).clone())
        }
    };
    let (mut patterns, types): (Vec<_>, Vec<_>) = signature.inputs.iter().map(param).unzip();
    let mut body = signature
        .receiver()
        .and_then(|_| syn::parse2(rename_self(body.to_token_stream())).ok())
        .unwrap_or_else(|| body.clone());
    inline_chain_variables(&mut body);
    let lowerer = Lowerer::new(None, hints, name(&signature.ident), signature.ident.span().into());
    let passes_on = signature.receiver().is_some()
        && is_plain_iterator(&name(&signature.ident), types.len() - 1)
        && passed_on(&mut body).is_some();
    let mut lowered = lowerer.routine(&mut patterns, &types, &mut body, passes_on);
    let output = match &signature.output {
        _ if passes_on => parse_quote!(_),
        syn::ReturnType::Type(_, ty) => (**ty).clone(),
        syn::ReturnType::Default => parse_quote!(()),
    };
    if matches!(output, Type::ImplTrait(_)) {
        lowered.report.refuse(
            Extent::of(&output),
            "a routine cannot give an `impl Trait`",
            "return a slice or a value",
        );
    }
    lowered.body.receiver = signature.receiver().map(|this| match &*this.ty {
        Type::Reference(reference) if reference.mutability.is_some() => Receiver::Mutable,
        Type::Reference(_) => Receiver::Shared,
        _ => Receiver::Value,
    });
    signature
        .asyncness
        .iter()
        .for_each(|token| lowered.report.refuse(token.span, "a routine cannot be `async`", ""));
    Routine { lowered, params: patterns.into_iter().zip(types).collect(), output, body }
}

/// Renames the variable `self`, since the probe of a method is no method.
fn rename_self(tokens: TokenStream) -> TokenStream {
    let (mut tokens, mut renamed) = (tokens.into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        let is_path = matches!(tokens.peek(), Some(TokenTree::Punct(colon)) if colon.as_char() == ':');
        renamed.extend([match token {
            TokenTree::Ident(ident) if ident == "self" && !is_path => {
                Ident::new("self_", ident.span()).into()
            }
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), rename_self(group.stream()));
                inner.set_span(group.span());
                inner.into()
            }
            other => other,
        }]);
    }
    renamed
}
