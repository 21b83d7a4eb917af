//! Prints calls of free routines, and of the versions that stand beside each.

use super::{Printer, lanes_are_built};
use crate::cpu::tree;
use crate::ir::{At, Expr, Snippet, Var};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};

/// The name of a routine's version that calls the runtime's float functions.
pub const SCALAR: &str = "__hetdsl_scalar";
/// The name of the function that takes one lane's arguments for a routine's version for lanes.
pub const PACK: &str = "__hetdsl_pack";
/// A made-up method: the receiver, if that version exists and has set it, and otherwise the argument.
pub const RESULT_OR: &str = " result_or";

impl Printer<'_> {
    /// The path of the function `name` of the struct that stands beside a routine.
    pub fn version(&self, routine: Snippet, name: &str) -> Option<TokenStream> {
        let mut path: syn::ExprPath = syn::parse2(self.syntax.snippet(routine).clone()).ok()?;
        let last = path.path.segments.last_mut()?;
        let segment = syn::PathSegment {
            ident: Ident::new(name, last.ident.span()),
            arguments: std::mem::take(&mut last.arguments),
        };
        path.path.segments.push(segment);
        Some(path.into_token_stream())
    }

    /// The name of the runtime's `Call` whose results go to `result`.
    pub fn version_of(&self, result: Var) -> Ident {
        format_ident!("{}_call", self.var(result))
    }

    pub(super) fn callee(&self, routine: Snippet) -> TokenStream {
        let (path, gate, name) = (self.syntax.snippet(routine), lanes_are_built(), self.name("__callee"));
        match self.version(routine, SCALAR).filter(|_| self.vector_math) {
            Some(scalar) => {
                quote!(({ #[cfg(#gate)] let #name = #scalar; #[cfg(not(#gate))] let #name = #path; #name }))
            }
            None => path.clone(),
        }
    }

    pub(super) fn result_or(&self, result: &Expr, call: &Expr, at: At) -> TokenStream {
        let var = tree::mentions(result)[0];
        let (version, lanes) = (self.version_of(var), format_ident!("{}_lanes", self.var(var)));
        let (result, call) = (self.expr(result), self.expr(call));
        quote_spanned!(self.span(at)=> (if #version.exists(&#lanes) { #result } else { #call }))
    }
}
