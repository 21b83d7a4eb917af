//! Prints patterns.

use super::Printer;
use crate::ir::{Constant, Pat};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

impl Printer<'_> {
    /// A pattern where it may be followed by its type.
    pub fn parameter(&self, pat: &Pat) -> TokenStream {
        let pattern = self.pattern(pat);
        match pat {
            Pat::Typed(_, ty) => {
                let ty = self.syntax.snippet(*ty);
                quote!(#pattern: #ty)
            }
            _ => pattern,
        }
    }

    pub fn pattern(&self, pat: &Pat) -> TokenStream {
        // The user's span gives the pattern the rules of the user's edition.
        let span = self.span(self.kernel.nest.at);
        let list = |items: &[Pat], rest: Option<usize>| {
            let mut items: Vec<_> = items.iter().map(|item| self.pattern(item)).collect();
            if let Some(position) = rest {
                items.insert(position, quote!(..));
            }
            quote!(#(#items,)*)
        };
        match pat {
            Pat::Wild => quote!(_),
            Pat::Bind { var, mutable, by_ref, sub } => {
                let mode = match by_ref {
                    Some(true) => quote_spanned!(span=> ref mut),
                    Some(false) => quote_spanned!(span=> ref),
                    None if *mutable => quote_spanned!(span=> mut),
                    None => quote!(),
                };
                let (var, sub) = (self.var(*var), sub.iter().map(|sub| self.pattern(sub)));
                quote_spanned!(span=> #mode #var #(@ #sub)*)
            }
            Pat::Typed(inner, _) => self.pattern(inner),
            Pat::Tuple { items, rest } => {
                let items = list(items, *rest);
                quote_spanned!(span=> (#items))
            }
            Pat::Array { items, rest } => {
                let items = list(items, *rest);
                quote_spanned!(span=> [#items])
            }
            Pat::Struct { path, fields } => {
                let path = self.syntax.snippet(*path);
                let names = fields.iter().map(|(name, _)| self.member(name, self.kernel.nest.at));
                let pats = fields.iter().map(|(_, pat)| self.pattern(pat));
                quote_spanned!(span=> #path { #(#names: #pats,)* .. })
            }
            Pat::Some(inner) => {
                let inner = self.pattern(inner);
                quote!(::core::option::Option::Some(#inner))
            }
            Pat::None => quote!(::core::option::Option::None),
            Pat::Ref { mutable, inner } => {
                let (mutable, inner) = (mutable.then(|| quote!(mut)), self.pattern(inner));
                quote_spanned!(span=> &#mutable (#inner))
            }
            Pat::Value(value) => self.constant(value),
            Pat::Range { start, end, inclusive } => {
                let [start, end] = [start, end].map(|bound| bound.as_ref().map(|bound| self.constant(bound)));
                if *inclusive { quote!((#start..=#end)) } else { quote!((#start..#end)) }
            }
            Pat::Or(alternatives) => {
                let alternatives = alternatives.iter().map(|pat| self.pattern(pat));
                quote!((#(#alternatives)|*))
            }
        }
    }

    fn constant(&self, constant: &Constant) -> TokenStream {
        match constant {
            Constant::Bool(value) => quote!(#value),
            Constant::Int(value) => integer(*value),
            Constant::Float(digits) => float(digits),
            Constant::Named { source, .. } => self.syntax.snippet(*source).clone(),
        }
    }
}

pub fn integer(value: i128) -> TokenStream {
    Literal::i128_unsuffixed(value).into_token_stream()
}

pub fn float(digits: &str) -> TokenStream {
    let point = if digits.contains(['.', 'e', 'E']) { "" } else { ".0" };
    format!("{digits}{point}").parse().expect("the digits come from a literal")
}
