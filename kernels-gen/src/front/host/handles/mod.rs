//! Gives slices and local `Vec`s handles, through which their data can stay on a device, and rewrites host
//! code so that it still compiles and still sees the user's own types.
//!
//! A handle indexes and dereferences like what it stands for, so most code needs no change. A variable that
//! is used in a way that no handle allows stays as it is, and its data moves at each launch.

mod calls;
mod declare;
mod hoist;
mod macros;

use super::kinds::Kinds;
use super::site::{Site, site_number};
use super::walk::Walk;
use crate::front::hints::Hints;
use crate::front::lower::captures::Need;
use crate::front::lower::is_comparison;
use crate::front::scope::{Binding, BindingId, Form, Kind, Scope};
use crate::front::tokens::{dereference, mentioned_names, parenthesise, reference, runtime, take};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::visit::Visit;
use syn::{Expr, parse_quote};

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// The names of the variables that are worth a handle.
    pub wanted: &'a HashSet<String>,
    /// The variables that cannot have one.
    pub plain: &'a HashSet<BindingId>,
    pub hints: &'a Hints,
}

impl Plan<'_> {
    pub fn with_form(self, binding: Binding) -> Binding {
        let handle =
            binding.is_array() && self.wanted.contains(binding.name()) && !self.plain.contains(&binding.id);
        Binding { form: if handle { Form::Handle } else { Form::Plain }, ..binding }
    }
}

/// The rewritten body, or else more variables that must stay plain.
pub fn rewrite(
    mut body: syn::Block,
    sites: Vec<Site>,
    parameters: &[Binding],
    plan: Plan,
) -> Result<(syn::Block, Vec<Site>), Vec<BindingId>> {
    let kinds = Kinds { hints: plan.hints, owner: "" };
    let mut rewriter =
        Rewriter { plan, kinds, sites, scope: Scope::default(), demoted: Vec::new(), in_kernel: false };
    parameters.iter().for_each(|parameter| rewriter.scope.bind(parameter.clone()));
    rewriter.block(&mut body);
    if rewriter.demoted.is_empty() { Ok((body, rewriter.sites)) } else { Err(rewriter.demoted) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Handle {
    Slice {
        mutable: bool,
    },
    Vec,
    /// A `&Vec` or a `&mut Vec` where the user has the `Vec`.
    Borrowed,
}

struct Rewriter<'a> {
    plan: Plan<'a>,
    kinds: Kinds<'a>,
    sites: Vec<Site>,
    scope: Scope,
    demoted: Vec<BindingId>,
    in_kernel: bool,
}

impl Walk for Rewriter<'_> {
    fn scope(&mut self) -> &mut Scope {
        &mut self.scope
    }

    fn local(&mut self, local: &mut syn::Local) {
        let Some(init) = local.init.as_mut().filter(|init| init.diverge.is_none() && !self.in_kernel) else {
            self.initialiser(local);
            return self.scope.bind_pattern(&local.pat);
        };
        let bindings = self.declare(&mut local.pat, &mut init.expr);
        bindings.into_iter().for_each(|binding| self.scope.bind(binding));
    }

    /// Rewrites an expression whose value is used.
    fn expr(&mut self, expr: &mut Expr) {
        if let (Expr::Path(_), Some(handle)) = (&*expr, self.handle(expr)) {
            *expr = match handle {
                Handle::Slice { mutable } => {
                    parenthesise(reference(dereference(dereference(take(expr))), mutable))
                }
                Handle::Vec => parse_quote!(#expr.into_vec()),
                Handle::Borrowed => dereference(take(expr)),
            };
            return;
        }
        let hoisted = self.hoist(expr);
        match expr {
            Expr::Index(index) => {
                self.base(&mut index.expr);
                self.expr(&mut index.index);
            }
            Expr::Unary(unary)
                if matches!(unary.op, syn::UnOp::Deref(_)) && self.handle(&unary.expr).is_some() =>
            {
                *unary.expr = dereference(take(&mut unary.expr));
            }
            Expr::Reference(borrow) => {
                if let (Some(Handle::Slice { .. }), Some(_)) = (self.handle(&borrow.expr), borrow.mutability)
                {
                    self.demote(&borrow.expr);
                }
                self.place(&mut borrow.expr);
            }
            Expr::Binary(binary) if is_comparison(&binary.op) => {
                self.place(&mut binary.left);
                self.place(&mut binary.right);
            }
            Expr::Assign(_) => self.assignment(expr),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method(call),
            Expr::Macro(_) if site_number(expr).is_some() => {
                site_number(expr).into_iter().for_each(|number| self.site(number))
            }
            Expr::Macro(call) => self.macro_call(&mut call.mac),
            _ => self.children(expr),
        }
        if !hoisted.is_empty() {
            let (names, values): (Vec<_>, Vec<_>) = hoisted.into_iter().unzip();
            *expr = parse_quote!((match (#(#values,)*) { (#(#names,)*) => #expr }));
        }
    }
}

impl Rewriter<'_> {
    fn handle(&self, expr: &Expr) -> Option<Handle> {
        as_handle(self.scope.variable(expr)?)
    }

    fn demote(&mut self, tokens: &impl ToTokens) {
        let bindings = mentioned_names(tokens).into_iter().filter_map(|name| self.scope.spelled(&name));
        let handles: Vec<_> =
            bindings.filter(|binding| binding.form == Form::Handle).map(|b| b.id.clone()).collect();
        self.demoted.extend(handles);
    }

    /// Rewrites an expression that is borrowed or compared, and so not moved.
    fn place(&mut self, expr: &mut Expr) {
        match self.handle(expr) {
            Some(Handle::Vec | Handle::Borrowed) => *expr = dereference(take(expr)),
            _ => self.expr(expr),
        }
    }

    /// Rewrites an expression that Rust dereferences by itself.
    fn base(&mut self, expr: &mut Expr) {
        if self.handle(expr).is_none() {
            self.expr(expr);
        }
    }

    /// The probe sees real slices and `Vec`s, not handles. So does a fallback that is one serial loop, for its speed.
    fn site(&mut self, number: usize) {
        let mut site = self.sites[number].clone();
        site.condition.iter_mut().for_each(|condition| self.expr(condition));
        let (named, runtime) = (mentioned_names(&site.candidate.copy), runtime());
        // The fallback's own variables could not pass such a change on.
        for place in rebound(&site.fallback).iter().filter(|_| !site.is_nested) {
            if matches!(self.handle(place), Some(Handle::Slice { .. })) {
                self.demote(place);
            }
        }
        for binding in self
            .scope
            .bindings()
            .filter(|binding| binding.form == Form::Handle && named.iter().any(|name| name == binding.name()))
        {
            let variable = &binding.ident;
            site.real_in_probe.extend(
                self.scope.lookup(variable).filter(|visible| visible.id == binding.id).map(|_| match binding
                    .kind
                {
                    Kind::Slice { mutable: true } => {
                        quote!(let mut #variable = #runtime::Slot::of(&**#variable).never_mut();)
                    }
                    Kind::Slice { .. } => quote!(let mut #variable = &**#variable;),
                    _ => quote!(let mut #variable = #runtime::Slot::of(&*#variable).never();),
                }),
            );
        }
        self.scoped(|this| {
            for path in site.candidate.lowered.paths.iter().filter(|_| !site.is_nested) {
                let Some(binding) =
                    this.scope.lookup(&path.root).filter(|binding| binding.form == Form::Handle).cloned()
                else {
                    continue;
                };
                let (root, mutable) = (
                    &path.root,
                    (path.need > Need::Shared && !matches!(binding.kind, Kind::Slice { mutable: false }))
                        .then(|| quote!(mut)),
                );
                let (real, form) = match binding.kind {
                    Kind::Vec if path.is_given => continue,
                    // A method that the macro cannot see may change what seems only to be read.
                    Kind::Slice { mutable: true }
                        if mutable.is_none() && !site.candidate.unseen.is_empty() =>
                    {
                        continue;
                    }
                    Kind::Vec => (quote!(let #root = &#mutable *#root;), Form::Borrowed),
                    _ => (quote!(let #root = &#mutable **#root;), Form::Plain),
                };
                site.real_in_fallback.extend(quote!(#[allow(unused_variables)] #real));
                this.scope.bind(Binding { form, ..binding });
            }
            let outer = std::mem::replace(&mut this.in_kernel, !site.is_nested);
            this.expr(&mut site.fallback);
            this.in_kernel = outer;
        });
        self.sites[number] = site;
    }
}

/// What some code assigns to or borrows mutably.
fn rebound(code: &Expr) -> Vec<Expr> {
    struct Places(Vec<Expr>);
    impl Visit<'_> for Places {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Assign(assign) => match &*assign.left {
                    Expr::Tuple(places) => self.0.extend(places.elems.iter().cloned()),
                    place => self.0.push(place.clone()),
                },
                Expr::Reference(borrow) if borrow.mutability.is_some() => self.0.push((*borrow.expr).clone()),
                _ => {}
            }
            syn::visit::visit_expr(self, expr);
        }
    }
    let mut places = Places(Vec::new());
    places.visit_expr(code);
    places.0
}

fn as_handle(binding: &Binding) -> Option<Handle> {
    match (binding.form, &binding.kind) {
        (Form::Handle, Kind::Slice { mutable, .. }) => Some(Handle::Slice { mutable: *mutable }),
        (Form::Handle, _) => Some(Handle::Vec),
        (Form::Borrowed, _) => Some(Handle::Borrowed),
        (Form::Plain, _) => None,
    }
}
