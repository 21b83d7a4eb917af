//! Rewrites the arguments of the macros that are known to hold expressions.

use super::Rewriter;
use crate::front::host::walk::Walk;
use crate::front::lower::chains::{azip_parts, azip_tokens};
use crate::front::scope::Form;
use crate::front::tokens::{last_name, macro_arguments, matches_arguments, mentioned_names, repetition};
use quote::quote;
use syn::Expr;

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
            |name: &String| self.scope.spelled(name).is_some_and(|binding| binding.form != Form::Plain);
        if !mentioned_names(&mac.tokens).iter().any(has_handle) {
            return;
        }
        let name = last_name(&mac.path);
        if let Some((mut parts, body)) = azip_parts(mac) {
            parts.iter_mut().filter_map(|part| part.1.as_mut()).for_each(|producer| self.expr(producer));
            let patterns = parts.iter().map(|part| &part.0);
            let mut closure = syn::parse_quote!(|#(#patterns),*| #body);
            self.expr(&mut closure);
            let Expr::Closure(closure) = closure else { unreachable!("it stays a closure") };
            return mac.tokens = azip_tokens(&parts, &closure.body);
        }
        let rewritten = match (name.as_str(), macro_arguments(mac), repetition(mac), matches_arguments(mac)) {
            ("vec", _, Ok((mut element, mut len)), _) => {
                self.arguments([&mut element, &mut len], false);
                quote!(#element; #len)
            }
            ("s", ..) if !mac.tokens.to_string().contains('[') => return,
            ("vec" | "izip" | "iproduct", Ok(mut elements), ..) => {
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
