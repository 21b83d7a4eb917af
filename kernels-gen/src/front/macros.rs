//! Lowers the macros that kernels know: the assertions, `panic!`, `unreachable!`, `matches!` and `cfg!`.

use super::lower::{Lowerer, parenthesise};
use super::scope::bare_mut;
use crate::ir::ExprKind;
use crate::report::Extent;
use crate::syntax::hidden;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr as S, Token, parse_quote};

/// A fault carries this many values to the host.
const MAX_VALUES: usize = 4;

pub fn macro_name(mac: &syn::Macro) -> String {
    mac.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

pub fn macro_arguments(mac: &syn::Macro) -> syn::Result<Vec<S>> {
    mac.parse_body_with(Punctuated::<S, Token![,]>::parse_terminated).map(Vec::from_iter)
}

/// The subject of `matches!`, and the pattern and guard after its comma.
pub fn matches_arguments(mac: &syn::Macro) -> syn::Result<(S, TokenStream)> {
    mac.parse_body_with(|input: ParseStream| {
        let subject = input.parse()?;
        input.parse::<Token![,]>()?;
        let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
        let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<S>()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        let guard = guard.map(|guard| quote!(if #guard));
        Ok((subject, quote!(#pattern #guard)))
    })
}

impl Lowerer<'_> {
    pub fn macro_call(&mut self, expr: &mut S, extent: Extent) -> ExprKind {
        let S::Macro(syn::ExprMacro { mac, .. }) = expr.clone() else {
            unreachable!("the caller matched a macro")
        };
        let name = macro_name(&mac);
        let expanded = match name.as_str() {
            "cfg" => return self.host_value(expr),
            "panic" => return self.panic(expr, &mac, "explicit panic", ""),
            "unreachable" => {
                let prefix = "internal error: entered unreachable code";
                return self.panic(expr, &mac, prefix, &format!("{prefix}: "));
            }
            "matches" => matches_arguments(&mac).map(|(subject, arm)| {
                let subject = parenthesise(subject);
                parse_quote!((match #subject { #arm => true, _ => false }))
            }),
            "assert" | "assert_eq" | "assert_ne" => assertion(&name, &mac),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                assertion(&name["debug_".len()..], &mac)
                    .map(|check| parse_quote!(if ::core::cfg!(debug_assertions) { #check }))
            }
            "print" | "println" | "eprint" | "eprintln" | "dbg" | "write" | "writeln" => {
                return self.refuse(
                    extent,
                    format!("`{name}!` cannot be used in a kernel, whose iterations have no order"),
                );
            }
            "vec" | "format" => {
                return self.refuse(
                    extent,
                    format!("`{name}!` cannot be used in a kernel, which has fixed arrays but no heap"),
                );
            }
            _ => {
                return self.refuse(
                    extent,
                    format!("`{name}!` cannot be used in a kernel: the compiler cannot see into it"),
                );
            }
        };
        match expanded {
            Ok(expanded) => {
                *expr = expanded;
                self.kind(bare_mut(expr), extent)
            }
            Err(error) => self.refuse(extent, format!("malformed `{name}!`: {error}")),
        }
    }

    fn panic(&mut self, expr: &mut S, mac: &syn::Macro, default: &str, prefix: &str) -> ExprKind {
        let (format, mut args) = match macro_arguments(mac).and_then(|args| Message::parse(&args)) {
            Ok(Some(Message { format, args })) => (format!("{prefix}{format}"), args),
            Ok(None) => (default.into(), Vec::new()),
            Err(error) => return self.refuse(Extent::of(mac), error.to_string()),
        };
        if args.len() > MAX_VALUES {
            return self.unsupported(Extent::of(mac), &format!("a message with over {MAX_VALUES} values"));
        }
        let lowered = self.list(&mut args);
        *expr = parse_quote!({ #(let _ = &(#args);)* loop {} });
        ExprKind::Panic { format, args: lowered }
    }
}

/// An assertion as an `if` round a `panic!` with Rust's own message.
fn assertion(name: &str, mac: &syn::Macro) -> syn::Result<S> {
    let args = macro_arguments(mac)?;
    let span = Extent::of(&mac.path).0;
    let panic = |format: String, args: &[S]| quote_spanned!(span=> panic!(#format, #(#args),*));
    match (name, &args[..]) {
        ("assert", [condition, message @ ..]) => {
            let failure = match Message::parse(message)? {
                Some(Message { format, args }) => panic(format, &args),
                None => {
                    let text = source_text(condition).replace('{', "{{").replace('}', "}}");
                    panic(format!("assertion failed: {text}"), &[])
                }
            };
            Ok(parse_quote!(if !(#condition) { #failure }))
        }
        (_, [left, right, message @ ..]) => {
            let op = if name == "assert_eq" { quote!(==) } else { quote!(!=) };
            let Message { format, mut args } = match Message::parse(message)? {
                Some(Message { format, args }) => Message { format: format!(": {format}"), args },
                None => Message::default(),
            };
            let (first, second) = (args.len(), args.len() + 1);
            let format = format!(
                "assertion `left {op} right` failed{format}\n  left: {{{first}:?}}\n right: {{{second}:?}}"
            );
            let (a, b) = (hidden("__left"), hidden("__right"));
            args.extend([parse_quote!(#a), parse_quote!(#b)]);
            let failure = panic(format, &args);
            Ok(parse_quote!({ let #a = #left; let #b = #right; if !(#a #op #b) { #failure } }))
        }
        _ => Err(syn::Error::new(span, "an argument is missing")),
    }
}

/// An expression on one line, as rustc prints it in an assertion's message.
fn source_text(expr: &S) -> String {
    let printed = prettyplease::unparse(&parse_quote!(const X: X = #expr;));
    let text = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    text["const X: X = ".len()..text.len() - 1].to_string()
}

/// A format string whose arguments are all explicit and positional.
#[derive(Default)]
struct Message {
    format: String,
    args: Vec<S>,
}

impl Message {
    fn parse(written: &[S]) -> syn::Result<Option<Message>> {
        let (text, given) = match written {
            [] => return Ok(None),
            [S::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }), given @ ..] => (text, given),
            [other, ..] => {
                return Err(syn::Error::new_spanned(other, "a kernel's message must be a string literal"));
            }
        };
        let (mut message, mut keys, mut next) = (Message::default(), Vec::new(), 0);
        let value = text.value();
        let mut rest = value.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            message.format += before;
            if let Some(after) = after.strip_prefix('{') {
                message.format += "{{";
                rest = after;
                continue;
            }
            let unsupported = || syn::Error::new(text.span(), "this format cannot be used in a kernel");
            let (inside, after) = after
                .split_once('}')
                .filter(|(inside, _)| !inside.contains(['$', '*']))
                .ok_or_else(unsupported)?;
            let (key, spec) = inside.split_at(inside.find(':').unwrap_or(inside.len()));
            next += usize::from(key.is_empty());
            let key = if key.is_empty() { (next - 1).to_string() } else { key.to_string() };
            if !keys.contains(&key) {
                message.args.push(argument(&key, given, text).ok_or_else(unsupported)?);
                keys.push(key.clone());
            }
            let position = keys.iter().position(|known| *known == key).unwrap_or_default();
            message.format += &format!("{{{position}{spec}}}");
            rest = after;
        }
        message.format += rest;
        Ok(Some(message))
    }
}

/// What `{key}` stands for: the argument at that position or of that name, or else a variable.
fn argument(key: &str, given: &[S], text: &syn::LitStr) -> Option<S> {
    let value = |arg: &S| match arg {
        S::Assign(named) => (*named.right).clone(),
        other => other.clone(),
    };
    if let Ok(position) = key.parse::<usize>() {
        return given.get(position).map(value);
    }
    let is_named = |arg: &&S| matches!(arg, S::Assign(named) if super::scope::as_ident(&named.left).is_some_and(|n| n == key));
    given.iter().find(is_named).map(value).or_else(|| {
        let mut variable = syn::parse_str::<Ident>(key).ok()?;
        variable.set_span(text.span());
        Some(parse_quote!(#variable))
    })
}
