//! Rewrites calls, passing handles to whatever can take them.

use super::{Handle, Rewriter};
use crate::builtins;
use crate::front::hints::Callee;
use crate::front::host::walk::Walk;
use crate::front::tokens::{as_dereference, as_sliced, bare, bare_mut, is_associated, is_capitalised, name};
use quote::quote;
use syn::{Expr, parse_quote};

/// Methods that would resolve to the handle, or to a reference to it, and not to the array.
const OF_THE_REFERENCE: [&str; 14] = [
    "into",
    "try_into",
    "into_iter",
    "into_par_iter",
    "clone",
    "to_owned",
    "borrow",
    "as_ref",
    "as_mut",
    "eq",
    "ne",
    "cmp",
    "slice",
    "slice_mut",
];

/// Methods of `std` whose arguments are generic, so that nothing would coerce a handle.
const GENERIC_METHODS: [&str; 14] = [
    "zip",
    "chain",
    "extend",
    "push",
    "push_back",
    "insert",
    "send",
    "eq",
    "ne",
    "cmp",
    "partial_cmp",
    "unwrap_or",
    "then_some",
    "replace",
];

impl Rewriter<'_> {
    /// Turns `expr` into a reference to a handle, if it is one to all or part of a handle's array.
    pub(super) fn pass(&mut self, expr: &mut Expr) -> bool {
        let Expr::Reference(borrow) = bare_mut(expr) else {
            return matches!(self.handle(expr), Some(Handle::Slice { .. }));
        };
        let mutable = borrow.mutability.is_some();
        match self.handle(as_dereference(&borrow.expr).unwrap_or(&borrow.expr)) {
            Some(Handle::Slice { .. }) => return as_dereference(&borrow.expr).is_some() || !mutable,
            Some(Handle::Vec) => return as_dereference(&borrow.expr).is_none(),
            _ => {}
        }
        match self.part(&borrow.expr, mutable) {
            Some(part) => *expr = part,
            None => return false,
        }
        true
    }

    /// `array[a..b]` as a handle, if `array` is one.
    fn part(&mut self, expr: &Expr, mutable: bool) -> Option<Expr> {
        let (array, range) = as_sliced(expr)?;
        let whole = match self.handle(array) {
            Some(Handle::Slice { .. } | Handle::Vec) => array.clone(),
            _ => self.part(array, mutable)?,
        };
        let (mut range, method) = (range.clone(), if mutable { quote!(slice_mut) } else { quote!(slice) });
        self.expr(&mut range);
        Some(parse_quote!(#whole.#method(#range)))
    }

    /// Rewrites the arguments of something that takes a handle, or else coerces it to a slice.
    pub(super) fn arguments<'e>(
        &mut self,
        args: impl IntoIterator<Item = &'e mut Expr>,
        takes_handles: bool,
    ) {
        for arg in args {
            if !(takes_handles && self.pass(arg)) {
                self.expr(arg);
            }
        }
    }

    fn takes_handles(&self, callee: &syn::Ident, free: bool) -> bool {
        let name = name(callee);
        match self.plan.hints.callee(&name, free) {
            Some(Callee::Plain { generic, .. }) => !generic,
            Some(_) => true,
            None if free => !is_capitalised(&name) && name != "drop" && !name.ends_with("_of_val"),
            None => {
                !GENERIC_METHODS.contains(&name.as_str())
                    && !is_capitalised(&name)
                    && !name.contains("from")
                    && name != "new"
            }
        }
    }

    pub(super) fn call(&mut self, call: &mut syn::ExprCall) {
        let Expr::Path(path) = bare(&call.func) else {
            self.expr(&mut call.func);
            return self.arguments(&mut call.args, false);
        };
        let (first, last) =
            (&path.path.segments[0].ident, &path.path.segments[path.path.segments.len() - 1].ident);
        let borrowed = |arg: &Expr| match bare(arg) {
            Expr::Reference(borrow) => self.handle(&borrow.expr).filter(|handle| *handle != Handle::Borrowed),
            _ => None,
        };
        let handles: Vec<_> = call.args.iter().map(borrowed).collect();
        let is_standard = ["std", "core", "mem"].iter().any(|root| first == root);
        let is_swap = last == "swap" && (is_standard || self.plan.hints.may_launch("swap").is_none());
        if is_swap && matches!(handles[..], [Some(a), Some(b)] if a == b) {
            return;
        }
        let is_variable = self.scope.variable(&call.func).is_some();
        // A trait's function would take a handle for its `Self`.
        let owner = path.path.segments.iter().rev().nth(1);
        let is_of_trait =
            path.qself.is_none() && owner.is_some_and(|owner| self.plan.hints.is_trait(&name(&owner.ident)));
        let takes_handles = !is_standard
            && !is_of_trait
            && !is_swap
            && !is_variable
            && self.takes_handles(last, !is_associated(path));
        self.arguments(&mut call.args, takes_handles);
    }

    pub(super) fn method(&mut self, call: &mut syn::ExprMethodCall) {
        let method = name(&call.method);
        let on_device = method == "fill" || method == "copy_from_slice";
        let consumes = method.starts_with("into") || method == "try_into" || method == "leak";
        match self.handle(&call.receiver) {
            Some(Handle::Vec | Handle::Borrowed) if consumes => self.expr(&mut call.receiver),
            Some(Handle::Vec) if self.plan.hints.consumes(&method) && !builtins::is_method(&method) => {
                self.demote(&call.receiver)
            }
            // A trait of the user's for `Vec` comes before the slice's method, and so before the handle's.
            Some(Handle::Vec) if self.plan.hints.has_method(&method) && !method.ends_with("len") => {
                self.place(&mut call.receiver)
            }
            Some(_) if OF_THE_REFERENCE.contains(&method.as_str()) => self.place(&mut call.receiver),
            Some(_) => {}
            None => match on_device.then(|| self.part(&call.receiver, true)).flatten() {
                Some(part) => *call.receiver = part,
                None => self.expr(&mut call.receiver),
            },
        }
        let takes_handles = method == "copy_from_slice" || self.takes_handles(&call.method, false);
        self.arguments(&mut call.args, takes_handles);
        if self.handle(&call.receiver) == Some(Handle::Vec) && (on_device || method == "swap") {
            confirm_unopposed(call);
        }
    }
}

/// Has rustc confirm that no trait of the user's gives a `Vec` this method: it and the one here would be ambiguous.
fn confirm_unopposed(call: &mut syn::ExprMethodCall) {
    let (vec, method) = (&call.receiver, &call.method);
    let confirmation = parse_quote! {
        #[allow(unreachable_code, non_local_definitions, clippy::all, clippy::pedantic)]
        if false {
            loop {}
            trait Unopposed { fn #method(&mut self) {} }
            impl<T> Unopposed for ::std::vec::Vec<T> {}
            (*#vec).#method();
        }
    };
    call.args
        .first_mut()
        .into_iter()
        .for_each(|first| crate::front::tokens::preface(first, [syn::Stmt::clone(&confirmation)]));
}
