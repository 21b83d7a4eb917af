//! Rewrites the arguments of the macros that are known to hold expressions.

use super::Rewriter;
use crate::front::scope::{Form, mentioned_names};
use crate::front::{macro_arguments, macro_name, matches_arguments};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Expr, Token};

/// Macros whose arguments are expressions that they only borrow.
const FORMATTING: [&str; 15] = [
    "print",
    "println",
    "eprint",
    "eprintln",
    "format",
    "write",
    "writeln",
    "panic",
    "unreachable",
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
];

impl Rewriter<'_> {
    pub(super) fn macro_call(&mut self, mac: &mut syn::Macro) {
        let has_handle =
            |name: &String| self.scope.lookup(name).is_some_and(|binding| binding.form != Form::Plain);
        if !mentioned_names(&mac.tokens).iter().any(has_handle) {
            return;
        }
        let name = macro_name(mac);
        let rewritten = match (name.as_str(), macro_arguments(mac), repetition(mac), matches_arguments(mac)) {
            ("vec", _, Ok((mut element, mut len)), _) => {
                self.arguments([&mut element, &mut len], false);
                quote!(#element; #len)
            }
            ("vec", Ok(mut elements), ..) => {
                self.arguments(&mut elements, false);
                quote!(#(#elements),*)
            }
            ("matches", _, _, Ok((mut subject, arm))) if !mentioned_names(&arm).iter().any(has_handle) => {
                self.place(&mut subject);
                quote!(#subject, #arm)
            }
            (_, Ok(mut args), ..) if FORMATTING.contains(&name.as_str()) => {
                for arg in &mut args {
                    self.place(if let Expr::Assign(named) = arg { &mut named.right } else { arg });
                }
                quote!(#(#args),*)
            }
            _ => return self.demote(&mac.tokens),
        };
        mac.tokens = rewritten;
    }
}

/// The two parts of `vec![element; len]`.
pub(super) fn repetition(mac: &syn::Macro) -> syn::Result<(Expr, Expr)> {
    mac.parse_body_with(|input: ParseStream| {
        let element = input.parse()?;
        input.parse::<Token![;]>()?;
        Ok((element, input.parse()?))
    })
}
