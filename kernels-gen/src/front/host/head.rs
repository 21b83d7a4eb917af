//! Moves whatever only the host can evaluate out of the head of a loop or a chain, which Rust evaluates once anyway.
//! Arithmetic stays, since the prover needs to see it.

use super::kinds::Kinds;
use crate::front::lower::chains::{
    OTHER_ITERATORS, Source, azip_parts, azip_tokens, is_adapter, is_consumer, is_sort, is_zip, source_of,
};
use crate::front::scope::{Binding, Scope};
use crate::front::tokens::*;
use quote::quote;
use syn::visit::Visit;
use syn::{Expr, parse_quote};

#[derive(Default)]
pub struct Hoisted {
    pub values: Vec<(syn::Ident, Expr)>,
    /// Whether one is iterated by value, and so may be any iterator.
    pub may_be_iterator: bool,
}

impl Hoisted {
    pub fn bind(&self, scope: &mut Scope, kinds: Kinds) {
        for (variable, value) in &self.values {
            let ty = kinds.type_of(value, scope).map(Into::into);
            scope.bind(Binding { ty, ..Binding::new(variable, true) });
        }
    }

    /// A `match` keeps the values' temporaries for as long as the head did.
    pub fn around(self, site: Expr) -> Expr {
        self.values.into_iter().rev().fold(site, |inner, (variable, value)| {
            let value = parenthesise(value);
            parse_quote!(match #value { #[allow(unused_mut)] mut #variable => #inner })
        })
    }
}

/// `first` numbers the new variables.
pub fn hoist(root: &mut Expr, scope: &Scope, kinds: Kinds, first: usize) -> Hoisted {
    struct Indexed(Vec<String>);
    impl Visit<'_> for Indexed {
        fn visit_expr_index(&mut self, index: &syn::ExprIndex) {
            self.0.push(spelling(&index.expr));
            syn::visit::visit_expr_index(self, index);
        }
    }
    let mut indexed = Indexed(Vec::new());
    indexed.visit_expr(root);
    let mut hoister = Hoister { scope, kinds, indexed: indexed.0, hoisted: Hoisted::default(), first };
    match root {
        Expr::ForLoop(repeat) => hoister.iterator(&mut repeat.expr),
        chain => hoister.consumer(chain),
    }
    hoister.hoisted
}

struct Hoister<'a> {
    scope: &'a Scope,
    kinds: Kinds<'a>,
    /// The arrays that the kernel will have anyway.
    indexed: Vec<String>,
    hoisted: Hoisted,
    first: usize,
}

impl Hoister<'_> {
    fn consumer(&mut self, expr: &mut Expr) {
        match bare_mut(expr) {
            Expr::MethodCall(call) if call.method == "extend" => {
                self.array(&mut call.receiver, Some(true));
                self.iterator(&mut call.args[0]);
            }
            Expr::MethodCall(call) => {
                let method = name(&call.method);
                if is_zip(&call.receiver)
                    || is_consumer(call) && self.kinds.is_chain(&call.receiver, self.scope)
                {
                    self.iterator(&mut call.receiver);
                } else {
                    let changes = is_sort(call)
                        || method.ends_with("_inplace")
                        || matches!(&*method, "zip_mut_with" | "scaled_add" | "assign" | "fill");
                    self.array(&mut call.receiver, Some(changes));
                }
                call.args.iter_mut().for_each(|arg| self.value(arg));
            }
            Expr::Call(call) => call.args.iter_mut().for_each(|arg| self.value(arg)),
            Expr::Macro(call) => {
                let Some((mut parts, body)) = azip_parts(&call.mac) else { return };
                parts
                    .iter_mut()
                    .filter_map(|part| part.1.as_mut())
                    .for_each(|producer| self.iterator(producer));
                call.mac.tokens = azip_tokens(&parts, &body);
            }
            _ => {}
        }
    }

    fn iterator(&mut self, expr: &mut Expr) {
        let (source, is_chain, is_zip) =
            (source_of(expr), self.kinds.is_chain(expr, self.scope), is_zip(expr));
        match (source, bare_mut(expr)) {
            (_, Expr::Range(range)) => self.range(range),
            (Some(Source::Borrowing { mutable }), Expr::MethodCall(call)) => {
                self.array(&mut call.receiver, Some(mutable));
                call.args.iter_mut().for_each(|arg| self.value(arg));
            }
            (_, Expr::MethodCall(call)) if is_chain || is_zip => {
                let takes_iterator = is_zip
                    || matches!(&*name(&call.method), "zip" | "zip_eq" | "chain" | "cartesian_product");
                self.iterator(&mut call.receiver);
                call.args
                    .iter_mut()
                    .for_each(|arg| if takes_iterator { self.iterator(arg) } else { self.value(arg) });
            }
            (_, Expr::Call(call)) if is_chain || is_zip => {
                call.args.iter_mut().for_each(|arg| self.iterator(arg))
            }
            (Some(_), Expr::Macro(call)) => {
                let Ok(mut args) = macro_arguments(&call.mac) else { return };
                args.iter_mut().for_each(|arg| self.iterator(arg));
                call.mac.tokens = quote!(#(#args),*);
            }
            (_, Expr::MethodCall(call))
                if OTHER_ITERATORS.iter().any(|known| call.method == known)
                    && !self.kinds.hints.has_method(&name(&call.method))
                    || is_adapter(call).is_none() && self.kinds.is_chain(&call.receiver, self.scope) => {}
            (_, other) => self.array(other, None),
        }
    }

    fn range(&mut self, range: &mut syn::ExprRange) {
        range.start.iter_mut().chain(&mut range.end).for_each(|bound| self.value(bound));
    }

    /// `borrow` says whether it is borrowed mutably, unless it is taken by value.
    fn array(&mut self, expr: &mut Expr, borrow: Option<bool>) {
        let is_view = matches!(bare(expr), Expr::MethodCall(call) if is_view(call) && self.kinds.is_ndarray(&call.receiver, self.scope));
        match bare_mut(expr) {
            place if field_path(place).is_some() || matches!(place, Expr::Path(_)) => {}
            Expr::Reference(inner) => {
                let mutable = inner.mutability.is_some();
                self.array(&mut inner.expr, Some(mutable));
            }
            Expr::Index(index) => {
                self.array(&mut index.expr, borrow.or(Some(false)));
                self.value(&mut index.index);
            }
            Expr::MethodCall(call) if is_view => {
                self.array(&mut call.receiver, Some(name(&call.method).ends_with("_mut")));
                call.args.iter_mut().for_each(|arg| self.value(arg));
            }
            other => {
                self.hoisted.may_be_iterator |= borrow.is_none();
                let value = borrow
                    .iter()
                    .fold(take(other), |value, &mutable| reference(parenthesise(value), mutable));
                let variable = self.hoist(value, "array");
                *other = if borrow.is_some() { dereference(variable) } else { variable };
            }
        }
    }

    fn value(&mut self, expr: &mut Expr) {
        match bare_mut(expr) {
            place if field_path(place).is_some() => {}
            Expr::Lit(_) | Expr::Path(_) | Expr::Closure(_) => {}
            Expr::Range(range) => self.range(range),
            Expr::Binary(binary) if !is_compound(&binary.op) => {
                [&mut binary.left, &mut binary.right].into_iter().for_each(|side| self.value(side))
            }
            Expr::Unary(syn::ExprUnary { expr, .. }) | Expr::Cast(syn::ExprCast { expr, .. }) => {
                self.value(expr)
            }
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                elems.iter_mut().for_each(|part| self.value(part))
            }
            Expr::Call(call) if spelling(&call.func).ends_with("Axis") => {
                call.args.iter_mut().for_each(|number| self.value(number))
            }
            Expr::Macro(call) if call.mac.path.is_ident("s") => {}
            reference @ Expr::Reference(_) => self.array(reference, None),
            Expr::MethodCall(call)
                if call.method == "len"
                    && self.indexed.contains(&spelling(&call.receiver))
                    && self.kinds.is_array(&call.receiver, self.scope) => {}
            Expr::MethodCall(call)
                if ["min", "max", "div_ceil", "saturating_sub"]
                    .iter()
                    .any(|method| call.method == method)
                    && call.args.len() == 1 =>
            {
                [&mut *call.receiver]
                    .into_iter()
                    .chain(&mut call.args)
                    .for_each(|operand| self.value(operand));
            }
            other => {
                let stem = match other {
                    Expr::MethodCall(call) => field_path(&call.receiver).map(|(root, fields)| {
                        format!("{}_{}", fields.last().unwrap_or(&name(root)), name(&call.method))
                    }),
                    _ => None,
                };
                *other = self.hoist(take(other), stem.as_deref().unwrap_or("bound"));
            }
        }
    }

    fn hoist(&mut self, value: Expr, stem: &str) -> Expr {
        let is_taken = |name: &String| {
            self.scope.spelled(name).is_some() || self.hoisted.values.iter().any(|(known, _)| known == name)
        };
        let plain = Some(format!("__{stem}")).filter(|name| !is_taken(name));
        let variable =
            hidden(&plain.unwrap_or_else(|| format!("__{stem}{}_{}", self.first, self.hoisted.values.len())));
        self.hoisted.values.push((variable.clone(), value));
        parse_quote!(#variable)
    }
}

fn is_view(call: &syn::ExprMethodCall) -> bool {
    match name(&call.method).trim_end_matches("_mut") {
        "slice" => matches!(call.args.first(), Some(Expr::Macro(_))),
        method => matches!(method, "view" | "row" | "column" | "t" | "index_axis"),
    }
}
