//! Gives slices and local `Vec`s handles, through which their data can stay on a device, and rewrites host
//! code so that it still compiles and still sees the user's own types. Also puts each kernel's glue in place.
//!
//! A handle indexes and dereferences like what it stands for, so most code needs no change. A variable that
//! is used in a way that no handle allows stays as it is, and its data moves at each launch.

mod calls;
mod declare;
mod hoist;
mod macros;

use super::Placed;
use super::kinds::{Kinds, is_array};
use super::loops::PLACEHOLDER;
use super::walk::Walk;
use crate::front::scope::{Binding, BindingId, Form, Kind, Scope, mentioned_names, name};
use crate::front::{dereference, macro_name, parenthesise, reference, take};
use crate::ir::Role;
use crate::neighbours::Neighbours;
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::{Expr, parse_quote};

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// The names of the variables that are worth a handle.
    pub wanted: &'a HashSet<String>,
    /// The variables that cannot have one.
    pub plain: &'a HashSet<BindingId>,
    pub kernels: &'a [Placed],
    pub neighbours: &'a Neighbours,
}

impl Plan<'_> {
    pub fn with_form(self, binding: Binding) -> Binding {
        let handle =
            is_array(&binding) && self.wanted.contains(&binding.id.name) && !self.plain.contains(&binding.id);
        Binding { form: if handle { Form::Handle } else { Form::Plain }, ..binding }
    }
}

/// The rewritten body, or else more variables that must stay plain.
pub fn rewrite(
    mut body: syn::Block,
    signature: &syn::Signature,
    parameters: &[Binding],
    plan: Plan,
) -> Result<syn::Block, Vec<BindingId>> {
    let kinds = Kinds { neighbours: plan.neighbours, signature };
    let mut rewriter =
        Rewriter { plan, kinds, scope: Scope::default(), demoted: Vec::new(), in_kernel: false };
    parameters.iter().for_each(|parameter| rewriter.scope.bind(parameter.clone()));
    rewriter.block(&mut body);
    if rewriter.demoted.is_empty() { Ok(body) } else { Err(rewriter.demoted) }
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
            Expr::Macro(call) if macro_name(&call.mac) == PLACEHOLDER => *expr = self.launch(&call.mac),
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
        let bindings = mentioned_names(tokens).into_iter().filter_map(|name| self.scope.lookup(&name));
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

    /// The glue for a kernel. Its copies of the user's loop see real slices and `Vec`s, not handles.
    fn launch(&mut self, placeholder: &syn::Macro) -> Expr {
        let number =
            placeholder.parse_body::<syn::LitInt>().and_then(|number| number.base10_parse::<usize>());
        let mut placed = self.plan.kernels[number.expect("a placeholder holds a number")].clone();
        placed.condition.iter_mut().for_each(|condition| self.expr(condition));
        self.scoped(|this| {
            let mut real = quote!();
            for (path, capture) in placed.candidate.paths.iter().zip(&placed.candidate.kernel.captures) {
                let binding =
                    this.scope.lookup(&name(&path.root)).filter(|binding| binding.form == Form::Handle);
                let Some(binding) = binding.cloned() else { continue };
                let (root, mutable) = (&path.root, (capture.role != Role::Read).then(|| quote!(mut)));
                let is_vec = matches!(binding.kind, Kind::Vec { .. });
                real.extend(if is_vec {
                    quote!(let #root = &#mutable *#root;)
                } else {
                    quote!(let #root = &#mutable **#root;)
                });
                this.scope
                    .bind(Binding { form: if is_vec { Form::Borrowed } else { Form::Plain }, ..binding });
            }
            this.in_kernel = true;
            for repeat in [&mut placed.serial, &mut placed.candidate.probe_loop] {
                this.expr(&mut repeat.expr);
                this.loop_body(repeat);
            }
            this.in_kernel = false;
            Expr::Verbatim(crate::glue::launch(&placed, &real))
        })
    }
}

fn as_handle(binding: &Binding) -> Option<Handle> {
    match (binding.form, &binding.kind) {
        (Form::Handle, Kind::Slice { mutable, .. }) => Some(Handle::Slice { mutable: *mutable }),
        (Form::Handle, _) => Some(Handle::Vec),
        (Form::Borrowed, _) => Some(Handle::Borrowed),
        (Form::Plain, _) => None,
    }
}

fn is_comparison(op: &syn::BinOp) -> bool {
    use syn::BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
    matches!(op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_))
}
