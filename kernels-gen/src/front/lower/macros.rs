//! Lowers the macros that kernels know: the assertions, `panic!` and its kin, `matches!`, `cfg!` and ndarray's `s!`.

use super::Lowerer;
use crate::front::report::Extent;
use crate::front::tokens::*;
use crate::ir::{Expr, Op};
use proc_macro2::Ident;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{Expr as S, Token, parse_quote};

/// A fault carries this many values to the host.
const MAX_VALUES: usize = 4;

/// The runtime's `macros` module has the same.
const KNOWN: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne cfg matches panic todo \
    unimplemented unreachable";
const PRINTING: &str = "dbg eprint eprintln print println write writeln";
const ALLOCATING: &str = "format vec";

/// Whether a macro of this name uses only the variables that it is given, and declares none.
pub fn is_standard_macro(name: &str) -> bool {
    [KNOWN, PRINTING, ALLOCATING, "s"]
        .iter()
        .flat_map(|list| list.split_whitespace())
        .any(|known| known == name)
}

impl Lowerer<'_> {
    pub(super) fn macro_call(&mut self, expr: &mut S, extent: Extent) -> Expr {
        let S::Macro(syn::ExprMacro { mac, .. }) = expr else { unreachable!("the caller matched a macro") };
        if super::chains::azip_parts(mac).is_some() {
            return self.consume(expr, false);
        }
        let (name, path) = (last_name(&mac.path), &mac.path);
        let is_among = |list: &str| {
            list.split_whitespace().any(|known| known == name) && !self.hints.defines_macro(&name)
        };
        let why = match path.get_ident() {
            _ if is_among("s") => {
                return self.cuts(mac).unwrap_or_else(|error| self.refuse(extent, error.to_string()));
            }
            Some(_) if is_among(KNOWN) => {
                // If the name means another macro here, that and the imported one are ambiguous.
                let (runtime, tokens) = (runtime(), &mac.tokens);
                let call = if matches!(&*name, "cfg") { quote!(#path!(#tokens)) } else { sample(path) };
                self.pending.push(parse_quote!(if false { use #runtime::macros::*; #call; }));
                None
            }
            None if is_among(KNOWN) && ["std", "core"].iter().any(|root| path.segments[0].ident == root) => {
                None
            }
            _ if is_among(PRINTING) => Some(", whose iterations have no order"),
            _ if is_among(ALLOCATING) => Some(", which has fixed arrays but no heap"),
            _ => Some(": the compiler cannot see into it; write what it stands for, or a routine"),
        };
        if let Some(why) = why {
            return self.refuse(extent, format!("`{name}!` cannot be used in a kernel{why}"));
        }
        let mac = mac.clone();
        let expanded = match name.as_str() {
            "cfg" => return self.constant(expr, true),
            "panic" => return self.panic(expr, &mac, "explicit panic", false),
            "unreachable" => return self.panic(expr, &mac, "internal error: entered unreachable code", true),
            "todo" => return self.panic(expr, &mac, "not yet implemented", true),
            "unimplemented" => return self.panic(expr, &mac, "not implemented", true),
            "matches" => matches_arguments(&mac).map(|(subject, arm)| {
                let subject = parenthesise(subject);
                parse_quote!((match #subject { #arm => true, _ => false }))
            }),
            _ => match name.strip_prefix("debug_") {
                Some(name) => assertion(name, &mac)
                    .map(|check| parse_quote!(if ::core::cfg!(debug_assertions) { #check })),
                None => assertion(&name, &mac),
            },
        };
        match expanded {
            Ok(expanded) => {
                *expr = expanded;
                let lowered = self.expr(expr);
                Expr { at: Some(self.at(extent)), ..lowered }
            }
            Err(error) => self.refuse(extent, format!("malformed `{name}!`: {error}")),
        }
    }

    /// If the `default` message `leads`, the user's own follows it.
    fn panic(&mut self, expr: &mut S, mac: &syn::Macro, default: &str, leads: bool) -> Expr {
        let (format, mut args) = match macro_arguments(mac).and_then(|args| Message::parse(&args)) {
            Ok(Some(Message { format, args })) => {
                (if leads { format!("{default}: {format}") } else { format }, args)
            }
            Ok(None) => (default.into(), Vec::new()),
            Err(error) => return self.refuse(Extent::of(mac), error.to_string()),
        };
        if args.len() > MAX_VALUES {
            return self.unsupported(Extent::of(mac), &format!("a message with over {MAX_VALUES} values"));
        }
        let lowered = self.list(&mut args);
        *expr = parse_quote!({ #(let _ = &(#args);)* loop {} });
        Op::Panic(format).with(lowered)
    }

    /// `s![..]` as a tuple, which has an index or a range, and a step, for each axis.
    fn cuts(&mut self, mac: &mut syn::Macro) -> syn::Result<Expr> {
        let cut = |input: ParseStream| {
            Ok((
                input.parse::<S>()?,
                input.parse::<Option<Token![;]>>()?.map(|_| input.parse::<S>()).transpose()?,
            ))
        };
        let cuts = mac.parse_body_with(|input: ParseStream| input.parse_terminated(cut, Token![,]))?;
        let (mut lowered, mut written) = (Vec::new(), Vec::new());
        for (mut range, mut step) in cuts {
            lowered.push(Expr::pair(
                self.expr(&mut range),
                step.as_mut().map_or(1.into(), |step| self.expr(step)),
            ));
            let step = step.iter();
            written.push(quote!(#range #(;#step)*));
        }
        mac.tokens = quote!(#(#written),*);
        Ok(Op::Tuple.with(lowered))
    }
}

/// A call that the standard macro of this name accepts.
fn sample(name: &syn::Path) -> proc_macro2::TokenStream {
    match last_name(name).trim_start_matches("debug_") {
        "assert" => quote!(#name!(true)),
        "assert_eq" | "assert_ne" | "matches" => quote!(#name!((), ())),
        _ => quote!(#name!()),
    }
}

/// An assertion as an `if` round a `panic!` with Rust's own message.
fn assertion(name: &str, mac: &syn::Macro) -> syn::Result<S> {
    let args = macro_arguments(mac)?;
    let span = Extent::of(&mac.path).0;
    let panic = |format: String, args: &[S]| quote_spanned!(span=> ::core::panic!(#format, #(#args),*));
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
    let is_named =
        |arg: &&S| matches!(arg, S::Assign(named) if as_ident(&named.left).is_some_and(|n| n == key));
    given.iter().find(is_named).map(value).or_else(|| {
        let mut variable = syn::parse_str::<Ident>(key).ok()?;
        variable.set_span(text.span());
        Some(parse_quote!(#variable))
    })
}
