//! Gives slices and local `Vec`s handles, through which their data can stay on a device, and rewrites host
//! code so that it still compiles and still sees the user's own types. Also puts each kernel's glue in place.
//!
//! A handle indexes and dereferences like what it stands for, so most code needs no change. A variable that
//! is used in a way that no handle allows stays as it is, and its data moves at each launch.

use super::Placed;
use super::kinds::{Kinds, dereferenced, is_array, is_dereference, simple, sliced};
use super::loops::PLACEHOLDER;
use super::walk::Walk;
use crate::front::scope::{
    Binding, BindingId, Form, Kind, Scope, bare, bare_mut, is_capitalised, mentioned_names, name, place_root,
};
use crate::front::{
    dereference, is_associated, is_compound, macro_arguments, macro_name, matches_arguments, parenthesise,
    reference, take,
};
use crate::ir::Role;
use crate::neighbours::{Callee, Neighbours};
use crate::syntax::{hidden, runtime};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::parse::ParseStream;
use syn::{Expr, Pat, Token, parse_quote};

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

    /// Rewrites `let pat = value`, and returns its variables.
    fn declare(&mut self, pat: &mut Pat, value: &mut Expr) -> Vec<Binding> {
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
        let Some((variable, ty)) = simple(pat).map(|(variable, ty)| (variable.clone(), ty.cloned())) else {
            if matches!(pat, Pat::Wild(_)) {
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
        self.expr(value);
        let filled = match bare(value) {
            Expr::Macro(call) if macro_name(&call.mac) == "vec" && ty.is_none() => repetition(&call.mac).ok(),
            _ => None,
        };
        let vec = hidden("__vec");
        *value = match (filled, ty) {
            (Some((element, len)), _) => parse_quote!(#runtime::Local::filled(#element, #len)),
            (None, Some(ty)) => parse_quote!(#runtime::Local::new({ let #vec: #ty = #value; #vec })),
            (None, None) => parse_quote!(#runtime::Local::new(#value)),
        };
    }

    /// Turns `expr` into a reference to a handle, if it is one to all or part of a handle's array.
    fn pass(&mut self, expr: &mut Expr) -> bool {
        let Expr::Reference(borrow) = bare_mut(expr) else {
            return matches!(self.handle(expr), Some(Handle::Slice { .. }));
        };
        let mutable = borrow.mutability.is_some();
        match self.handle(dereferenced(&borrow.expr)) {
            Some(Handle::Slice { .. }) => return is_dereference(&borrow.expr) || !mutable,
            Some(Handle::Vec) => return !is_dereference(&borrow.expr),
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
        let (array, range) = sliced(expr)?;
        let whole = match self.handle(array) {
            Some(Handle::Slice { .. } | Handle::Vec) => array.clone(),
            _ => self.part(array, mutable)?,
        };
        let (mut range, method) = (range.clone(), if mutable { quote!(slice_mut) } else { quote!(slice) });
        self.expr(&mut range);
        Some(parse_quote!(#whole.#method(#range)))
    }

    /// Rewrites the arguments of something that takes a handle, or else coerces it to a slice.
    fn arguments<'e>(&mut self, args: impl IntoIterator<Item = &'e mut Expr>, takes_handles: bool) {
        for arg in args {
            if !(takes_handles && self.pass(arg)) {
                self.expr(arg);
            }
        }
    }

    fn takes_handles(&self, callee: &syn::Ident, free: bool) -> bool {
        let name = name(callee);
        match self.plan.neighbours.callee(&name, free) {
            Some(Callee::Plain { generic, .. }) => !generic,
            Some(_) => true,
            None if free => !is_capitalised(&name) && name != "drop",
            None => {
                !GENERIC_METHODS.contains(&name.as_str())
                    && !is_capitalised(&name)
                    && !name.contains("from")
                    && name != "new"
            }
        }
    }

    fn call(&mut self, call: &mut syn::ExprCall) {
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
        let is_swap = last == "swap" && (is_standard || self.plan.neighbours.imports("mem", "swap"));
        if is_swap && matches!(handles[..], [Some(a), Some(b)] if a == b) {
            return;
        }
        let is_variable = self.scope.variable(&call.func).is_some();
        let takes_handles =
            !is_standard && !is_swap && !is_variable && self.takes_handles(last, !is_associated(path));
        self.arguments(&mut call.args, takes_handles);
    }

    fn method(&mut self, call: &mut syn::ExprMethodCall) {
        let method = name(&call.method);
        let on_device = method == "fill" || method == "copy_from_slice";
        let consumes = method.starts_with("into") || method == "try_into" || method == "leak";
        match self.handle(&call.receiver) {
            Some(Handle::Vec | Handle::Borrowed) if consumes => self.expr(&mut call.receiver),
            Some(_) if OF_THE_REFERENCE.contains(&method.as_str()) => self.place(&mut call.receiver),
            Some(_) => {}
            None => match on_device.then(|| self.part(&call.receiver, true)).flatten() {
                Some(part) => *call.receiver = part,
                None => self.expr(&mut call.receiver),
            },
        }
        let takes_handles = method == "copy_from_slice" || self.takes_handles(&call.method, false);
        self.arguments(&mut call.args, takes_handles);
    }

    fn assignment(&mut self, expr: &mut Expr) {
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

    /// A slice may be read while it is borrowed to be changed, as in `a[a.len() - 1] = a[0]`, but a handle
    /// may not. Takes the operands that read it out of `expr`, to be evaluated first under new names.
    fn hoist(&mut self, expr: &mut Expr) -> Vec<(syn::Ident, Expr)> {
        let is_method = matches!(expr, Expr::MethodCall(_));
        let (place, mut operands): (_, Vec<&mut Expr>) = match expr {
            Expr::Assign(assign) => (&mut assign.left, vec![&mut *assign.right]),
            Expr::Binary(binary) if is_compound(&binary.op) => (&mut binary.left, vec![&mut *binary.right]),
            Expr::Reference(borrow) if borrow.mutability.is_some() => (&mut borrow.expr, Vec::new()),
            Expr::MethodCall(call) => (&mut call.receiver, call.args.iter_mut().collect()),
            _ => return Vec::new(),
        };
        let root = place_root(place).and_then(|(root, _)| self.scope.lookup(&name(root)));
        let Some(root) = root
            .filter(|root| matches!(as_handle(root), Some(Handle::Vec | Handle::Slice { mutable: true })))
        else {
            return Vec::new();
        };
        let root = root.id.name.clone();
        let mut indices = Vec::new();
        indices_of(place, &mut indices);
        if is_method {
            indices.append(&mut operands);
            operands = indices;
        } else {
            operands.append(&mut indices);
        }
        let reads = |operand: &Expr| {
            !matches!(bare(operand), Expr::Closure(_)) && mentioned_names(operand).contains(&root)
        };
        let count = operands.iter().rposition(|operand| reads(operand)).map_or(0, |last| last + 1);
        let movable = operands
            .into_iter()
            .take(count)
            .filter(|operand| !matches!(bare(operand), Expr::Closure(_) | Expr::Lit(_)));
        let hoist = |(n, operand): (usize, &mut Expr)| {
            let variable = hidden(&format!("__early{n}"));
            self.expr(operand);
            (variable.clone(), std::mem::replace(operand, parse_quote!(#variable)))
        };
        movable.enumerate().map(hoist).collect()
    }

    fn macro_call(&mut self, mac: &mut syn::Macro) {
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

/// The two parts of `vec![element; len]`.
fn repetition(mac: &syn::Macro) -> syn::Result<(Expr, Expr)> {
    mac.parse_body_with(|input: ParseStream| {
        let element = input.parse()?;
        input.parse::<Token![;]>()?;
        Ok((element, input.parse()?))
    })
}

/// The indices in a place, in evaluation order. A range counts as its two ends.
fn indices_of<'e>(place: &'e mut Expr, found: &mut Vec<&'e mut Expr>) {
    match bare_mut(place) {
        Expr::Index(index) => {
            indices_of(&mut index.expr, found);
            match bare_mut(&mut index.index) {
                Expr::Range(range) => {
                    found.extend(range.start.iter_mut().chain(&mut range.end).map(|end| &mut **end))
                }
                index => found.push(index),
            }
        }
        Expr::Field(field) => indices_of(&mut field.base, found),
        _ => {}
    }
}
