//! Rewrites `let` and assignment, which make handles and move them.

use super::{Handle, Rewriter, as_handle};
use crate::front::host::site::{Root, launched_by};
use crate::front::host::walk::Walk;
use crate::front::lower::chains::Yield;
use crate::front::scope::Binding;
use crate::front::tokens::{as_variable, bare, bare_mut, hidden, repetition, runtime};
use proc_macro2::TokenStream;
use syn::{Expr, Pat, parse_quote};

impl Rewriter<'_> {
    /// Rewrites `let pat = value`, and returns its variables.
    pub(super) fn declare(&mut self, pat: &mut Pat, value: &mut Expr) -> Vec<Binding> {
        if let (Pat::Tuple(pats), Expr::Tuple(values)) = (&mut *pat, bare_mut(value))
            && pats.elems.len() == values.elems.len()
        {
            return pats
                .elems
                .iter_mut()
                .zip(&mut values.elems)
                .flat_map(|(p, v)| self.declare(p, v))
                .collect();
        }
        if let (Pat::Type(typed), Expr::Tuple(values)) = (&*pat, bare_mut(value))
            && let syn::Type::Tuple(types) = &*typed.ty
        {
            types.elems.iter().zip(&mut values.elems).for_each(|(ty, value)| self.coerced(value, Some(ty)));
            return self.kinds.declared(pat, None, &self.scope);
        }
        let mut bindings = self.kinds.declared(pat, Some(value), &self.scope);
        let Some((variable, ty)) = as_variable(pat).map(|(variable, ty)| (variable.clone(), ty.cloned()))
        else {
            if matches!(pat, Pat::Wild(_) | Pat::Ident(syn::PatIdent { by_ref: Some(_), .. })) {
                self.place(value)
            } else {
                self.expr(value)
            }
            return bindings;
        };
        let (binding, runtime) = (self.plan.with_form(bindings[0].clone()), runtime());
        match (as_handle(&binding), ty) {
            (Some(Handle::Vec), ty) => {
                self.wrap(value, ty.as_ref(), &runtime);
                (*pat, bindings[0]) = (variable.into(), binding);
            }
            (Some(Handle::Slice { .. }), None) if self.pass(value) => bindings[0] = binding,
            (_, ty) => self.coerced(value, ty.as_ref()),
        }
        bindings
    }

    /// Rewrites a value of a written type. That makes a handle coerce, to a shared slice if that is enough.
    fn coerced(&mut self, value: &mut Expr, ty: Option<&syn::Type>) {
        if !matches!((ty, self.handle(value)), (Some(syn::Type::Reference(_)), Some(Handle::Slice { .. }))) {
            self.expr(value);
        }
    }

    /// Makes a handle of an expression that gives a `Vec`.
    fn wrap(&mut self, value: &mut Expr, ty: Option<&syn::Type>, runtime: &TokenStream) {
        if ty.is_none() && self.handle(value) == Some(Handle::Vec) {
            return;
        }
        let collects = launched_by(value).filter(|&site| self.sites[site].root == Root::Chain(Yield::Items));
        self.expr(value);
        if let Some(site) = collects {
            self.sites[site].held_as = Some(ty.cloned().unwrap_or_else(|| parse_quote!(_)));
            return;
        }
        let filled = match bare(value) {
            Expr::Macro(call) if call.mac.path.is_ident("vec") && ty.is_none() => repetition(&call.mac).ok(),
            _ => None,
        };
        let vec = hidden("__vec");
        *value = match (filled, ty) {
            (Some((element, len)), _) => parse_quote!(#runtime::Local::filled(#element, #len)),
            (None, Some(ty)) => parse_quote!(#runtime::Local::new({ let #vec: #ty = #value; #vec })),
            (None, None) => parse_quote!(#runtime::Local::new(#value)),
        };
    }

    pub(super) fn assignment(&mut self, expr: &mut Expr) {
        let Expr::Assign(assign) = expr else { return };
        if let (Expr::Tuple(left), Expr::Tuple(right)) = (bare(&assign.left), bare(&assign.right)) {
            let handles: Vec<_> =
                left.elems.iter().chain(&right.elems).map(|side| self.handle(side)).collect();
            if handles[0].is_some() && handles.iter().all(|handle| *handle == handles[0]) {
                return;
            }
        }
        match (self.handle(&assign.left), bare(&assign.left)) {
            (Some(Handle::Vec), _) => return self.wrap(&mut assign.right, None, &runtime()),
            (Some(_), _) => self.demote(&assign.left),
            (None, Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. })) => {
                let whole: Vec<_> =
                    elems.iter().filter(|part| self.handle(part).is_some()).cloned().collect();
                whole.iter().for_each(|variable| self.demote(variable));
            }
            _ => {}
        }
        self.children(expr);
    }
}
