//! Lowers calls of routines, closures, methods and associated functions. Which code a call means is left to rustc.

use super::captures::Need;
use super::probe::{Callee, pointee, signature};
use super::{Lowerer, Meaning};
use crate::builtins::{self, Family};
use crate::front::hints;
use crate::front::report::{Extent, MARK_SEQ};
use crate::front::scope::{Binding, Kind};
use crate::front::tokens::*;
use crate::ir::{Expr, Hole, Op};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Expr as S, parse_quote};

/// Traits through which a built-in function is commonly named, in place of its type.
const TRAITS: [&str; 14] = [
    "Real",
    "Float",
    "Zero",
    "One",
    "From",
    "Into",
    "Ord",
    "Clone",
    "NumCast",
    "FromPrimitive",
    "PartialOrd",
    "PartialEq",
    "Signed",
    "ToPrimitive",
];

/// The methods of `Vec` that change its length, apart from `push`.
pub const RESIZING: [&str; 6] = ["pop", "insert", "remove", "extend", "extend_from_slice", "resize"];

fn call(name: &str, is_method: bool, callee: Hole, ty: Option<Hole>) -> Op {
    Op::Call { name: name.into(), is_method, callee: Some(callee), ty }
}

impl Lowerer<'_> {
    pub(super) fn closure(&mut self, closure: &mut syn::ExprClosure) -> Expr {
        let mut copies = Vec::new();
        let (params, value) = self.scoped(|this| {
            if closure.capture.is_some() {
                this.copy_locals(closure, &mut copies);
            }
            this.function(closure.inputs.iter_mut(), |this| this.expr(&mut closure.body))
        });
        // A closure is a body of its own to the borrow checker, so the probe makes it unreachable too.
        preface(&mut closure.body, [parse_quote!(loop {};)]);
        let closure = Op::Closure(params).of([value]);
        if copies.is_empty() { closure } else { Expr::block(copies.into_iter().chain([closure])) }
    }

    /// Gives a `move` closure its own copy of each of the kernel's variables that it names.
    fn copy_locals(&mut self, closure: &syn::ExprClosure, copies: &mut Vec<Expr>) {
        let names = free_names(&closure.clone().into());
        let named: Vec<_> = self
            .locals
            .iter()
            .filter(|local| names.contains(&local.name.text))
            .map(|it| (it.name.clone(), it.var, it.is_range))
            .collect();
        for (name, original, is_range) in named {
            let var = self.hold(original.into(), true, copies);
            self.locals.push(super::Local { name, var, is_range });
        }
    }

    /// What stands where a closure of `arity` parameters is expected: one, its name, or a function's path.
    pub(super) fn callable(&mut self, expr: &mut S, arity: usize) -> Expr {
        let is_variable =
            as_ident(expr).is_some_and(|ident| !matches!(self.meaning(ident), Meaning::Unknown));
        if matches!(bare(expr), S::Path(_)) && !is_variable {
            let params: Vec<_> = (0..arity).map(|n| hidden(&format!("__arg{n}"))).collect();
            *expr = parse_quote!(|#(#params),*| #expr(#(#params),*));
        }
        self.expr(expr)
    }

    pub(super) fn call(&mut self, expr: &mut S, extent: Extent) -> Expr {
        let S::Call(call) = expr else { unreachable!("the caller matched a call") };
        let callee = match bare(&call.func) {
            S::Path(path)
                if as_ident(&call.func)
                    .is_none_or(|ident| matches!(self.meaning(ident), Meaning::Unknown)) =>
            {
                path.clone()
            }
            _ => {
                let function = self.expr(&mut call.func);
                return Op::Apply.with([function].into_iter().chain(self.arguments(
                    "",
                    true,
                    &mut call.args,
                )));
            }
        };
        let (function, is_associated) = (last_name(&callee.path), is_associated(&callee));
        let is_defined = self.hints.functions(&function, !is_associated).next().is_some();
        let is_value = is_associated
            && (function == "default" || builtins::is_value(&function) && !is_defined)
            || function == "size_of";
        if is_value && call.args.is_empty() {
            self.constant(expr, true)
        } else if is_associated && (is_defined || !is_capitalised(&function)) {
            self.associated(expr, callee, &function)
        } else if is_capitalised(&function)
            && !is_defined
            && (function != "Axis" || self.hints.type_item("Axis").is_some())
        {
            self.tuple_struct(expr, &callee)
        } else {
            self.free_function(expr, callee.path, extent)
        }
    }

    fn tuple_struct(&mut self, expr: &mut S, path: &syn::ExprPath) -> Expr {
        let S::Call(call) = expr else { unreachable!("the caller matched a call") };
        let (values, slot) = (self.list(&mut call.args), self.slot_of(expr));
        // Only a struct or a variant, and no function, makes a pattern.
        self.pending.push(parse_quote!(if let #path(..) = #slot.pin(loop {}) {}));
        let (variant, fields) = (last_name(&path.path), (0..values.len()).map(|n| n.to_string()).collect());
        Op::Construct { ty: self.type_in(&slot, spelling(path), true), variant, fields }.with(values)
    }

    fn free_function(&mut self, expr: &mut S, path: syn::Path, extent: Extent) -> Expr {
        let (S::Call(written), function, span) = (&mut *expr, last_name(&path), Extent::of(&path).1) else {
            unreachable!("the caller matched a call")
        };
        let standard = builtins::FUNCTIONS.iter().find(|known| known.0 == function).map(|known| known.1);
        if standard.is_none() && ["std", "core", "alloc"].iter().any(|root| path.segments[0].ident == root) {
            return self.unsupported(extent, &format!("`{}`", spelling(&path)));
        }
        self.refuse_plain(&function, span, true);
        let args = self.arguments(&function, true, &mut written.args);
        // `use` finds the struct that a routine has beside itself; failing that, the outer name stands.
        let mut imported = path.clone();
        let generics =
            std::mem::take(&mut imported.segments.last_mut().expect("a path is not empty").arguments);
        let (runtime, slot) = (runtime(), self.slot(span));
        let turbofish =
            (!generics.is_none()).then(|| quote!(__hetdsl_tie #generics)).unwrap_or(quote!(__hetdsl_tie));
        let is_plain = standard.is_some()
            && (self.hints.functions(&function, true).next().is_none() && !generics.is_none()
                || function == "Axis");
        if is_plain {
            *written.func = parse_quote!(#runtime::PlainFunction::__hetdsl_tie(#slot, #path));
        } else {
            // Only if the callee passes through no block does rustc still tell closures their parameters' types.
            *written.func = parse_quote!(__HetdslCallee::#turbofish(#slot, #path));
            preface(expr, [parse_quote!(use #imported as __HetdslCallee;)]);
            preface(expr, [parse_quote!(use #runtime::PlainFunction as __HetdslCallee;)]);
            *expr = parenthesise(take(expr));
        }
        let Some(standard) = standard else {
            // Another crate's function may have a description, which only the runtime can find.
            let demand = self.hints.may_launch(&function).map(|_| ("routine", &slot));
            return call(&function, false, self.ask(spelling(&path), quote!(#slot.routine()), demand), None)
                .with(args);
        };
        let result = self.slot_of(expr);
        if function == "min" || function == "max" {
            let compares = Callee::new(&function, pointee(&result), signature(&[], None)).answer();
            self.assume(
                quote!(#slot.routine().is_routine() || #compares.is_builtin()),
                format!("call `{function}` with a type whose comparisons are written by hand"),
            );
        } else if function == "take" {
            self.assume(
                quote!(#slot.routine().is_routine() || #result.is_number()),
                "call `take` with anything but a number; use `replace`".into(),
            );
        }
        let callee = self.ask(spelling(&path), quote!(#slot.routine().or_standard(#slot, #standard)), None);
        call(&format!("::{function}"), false, callee, Some(self.type_in(&result, String::new(), false)))
            .with(args)
    }

    /// Refuses what this file shows to be no routine, more clearly than rustc would.
    fn refuse_plain(&mut self, function: &str, span: proc_macro2::Span, free: bool) {
        let seq = if self.host.is_some() { format!(", or {MARK_SEQ}") } else { String::new() };
        let way_out = match self
            .hints
            .callee(function, free)
            .filter(|_| self.hints.functions(function, free).next().is_some())
        {
            Some(hints::Callee::Plain { .. }) if free => format!("mark it `#[offload(routine)]`{seq}"),
            Some(hints::Callee::Offloaded) if free => {
                "it launches kernels itself; make it a routine to call it from one".into()
            }
            _ => return,
        };
        self.out.report.refuse(
            span,
            format!("`{function}` cannot be called from a kernel, because it is not a routine"),
            way_out,
        );
    }

    fn associated(&mut self, expr: &mut S, callee: syn::ExprPath, function: &str) -> Expr {
        let S::Call(written) = expr else { unreachable!("the caller matched a call") };
        let (runtime, span, mut owner) = (runtime(), Extent::of(&callee).1, callee.path.clone());
        owner.segments.pop();
        owner.segments.pop_punct();
        let named = last_name(&owner);
        let is_trait = callee
            .qself
            .as_ref()
            .map_or(TRAITS.contains(&&*named) || self.hints.is_trait(&named), |qself| qself.position > 0);
        let receiver = self
            .hints
            .receiver(function)
            .map_or(builtins::is_method(function), |receiver| receiver.is_some());
        let args = self.arguments(function, false, &mut written.args);
        let slots: Vec<_> = written.args.iter_mut().map(|arg| self.slot_of_argument(function, arg)).collect();
        let result = self.slot_of(expr);
        let subject = match (&callee.qself, slots.first()) {
            (None, Some(first)) if is_trait && receiver => pointee(first),
            (None, _) if is_trait => quote!(#result.payload()),
            (qself, first) => {
                let (subject, first) = (self.slot(span), first.unwrap_or(&result));
                let ty =
                    qself.as_ref().map(|qself| &qself.ty).map_or_else(|| quote!(#owner), |ty| quote!(<#ty>));
                self.pending
                    .push(parse_quote!({ use #runtime::NamesType as _; #ty::__hetdsl_name(#subject); }));
                self.out.probe.after.push(quote!(#subject.and(#result).and(#first).settle();));
                quote!(#subject)
            }
        };
        let others: Vec<_> = slots.iter().skip(receiver.into()).map(|slot| quote!(#slot)).collect();
        let mut asked = Callee {
            from: is_trait.then_some(&*named),
            ..Callee::new(function, subject, signature(&others, Some(&result)))
        };
        if is_trait && !TRAITS.contains(&&*named) {
            asked.family = Family::Custom;
        }
        let answer = match &slots[..] {
            [source] if function == "from" => converts(asked, source),
            _ => asked.answer(),
        };
        let hole = self.ask(spelling(&callee), answer, Some(("method", &result)));
        call(function, false, hole, Some(self.type_in(&result, String::new(), false))).with(args)
    }

    /// A call that `is_statement` is made for its effect.
    pub(super) fn method(&mut self, expr: &mut S, need: Need, is_statement: bool) -> Expr {
        let S::MethodCall(written) = expr else { unreachable!("the caller matched a method call") };
        let (function, span) = (name(&written.method), written.method.span());
        let is_users = self.hints.has_method(&function);
        if super::chains::is_zip(&written.receiver)
            || !is_users
                && !builtins::is_method(&function)
                && super::chains::root_yield(expr, &|_| false, &|_| true).is_some()
        {
            return self.consume(expr, false);
        }
        let S::MethodCall(written) = expr else { unreachable!("it has not changed") };
        match (&*function, written.args.first().and_then(as_literal)) {
            ("unwrap_or_default", _) if !is_users => {
                (written.method, written.args) =
                    (Ident::new("unwrap_or", span), parse_quote!(::core::default::Default::default()));
                return self.method(expr, need, false);
            }
            ("expect", Some((syn::Lit::Str(text), _))) if !is_users => {
                let panic = Op::Panic(text.value().replace('{', "{{").replace('}', "}}")).of([]);
                return self
                    .place(&mut written.receiver, need)
                    .method("unwrap_or_else", [Op::Closure(Vec::new()).of([panic])]);
            }
            ("unwrap", _) if self.converted(&mut written.receiver).is_some() => {
                return self.checked_conversion(expr);
            }
            ("partition_point", _) if !is_users && written.args.len() == 1 => {
                return self.partition_point(expr);
            }
            _ => {}
        }
        if self.is_chain(&written.receiver)
            && !(builtins::is_method(&function)
                && self.is_range(&written.receiver)
                && !super::chains::is_consumer(written))
        {
            return self.consume(expr, false);
        }
        if self.is_chain(expr) && !is_users && !self.is_range(expr) {
            return self.unsupported(
                span,
                "an iterator that is not used up in the same expression or by the next statements",
            );
        }
        let S::MethodCall(written) = expr else { unreachable!("it has not changed") };
        // Other crates' vectors have an `extend` that gives a longer one.
        if RESIZING.contains(&&*function) && !is_users && (is_statement || function != "extend") {
            let reason =
                format!("`{function}` changes a `Vec`'s length, which depends on every earlier iteration");
            self.out.report.refuse(
                span,
                reason,
                format!("use `push`, or size it first and assign by index, or {MARK_SEQ}"),
            );
            return Expr::unit();
        }
        let is_builtin = builtins::is_method(&function);
        let need = match self.hints.receiver(&function).flatten() {
            _ if function == "push" && self.hints.functions("push", false).next().is_none() => Need::Push,
            Some(false)
                if !builtins::mutates(&function)
                    || self.hints.functions(&function, false).next().is_some() =>
            {
                Need::Shared
            }
            Some(true) if !is_builtin || is_statement => Need::Mutable,
            _ if builtins::mutates(&function) || function.ends_with("_mut") => Need::Mutable,
            _ if is_builtin && !(is_statement && is_users) => {
                if function.starts_with("unwrap") {
                    need
                } else {
                    Need::Shared
                }
            }
            _ if is_statement && self.is_in_mutable_array(&written.receiver) => Need::Mutable,
            _ if is_statement => Need::Given.max(need),
            _ => need,
        };
        let is_of_rows = |it: &Binding| it.ty.as_ref().is_some_and(|ty| spelling(ty).contains("Vec<Vec<"));
        if matches!(as_ident(&written.receiver).map(|vec| self.meaning(vec)), Some(Meaning::Host(it)) if is_of_rows(it))
        {
            written.args.iter().for_each(|row| _ = self.expect_collection(row));
        }
        let may_be_guarded = is_builtin
            && !builtins::is_of_trait(&function)
            && self.may_be_wrapped(&written.receiver, &function);
        let operands = [
            vec![self.place(&mut written.receiver, need)],
            self.arguments(&function, false, &mut written.args),
        ]
        .concat();
        let receiver = self.slot_of_place(&mut written.receiver, span);
        let guard = may_be_guarded.then(|| self.guard(&receiver, &written.method, written.args.len()));
        let slots: Vec<_> = written
            .args
            .iter_mut()
            .filter(|_| !is_builtin)
            .map(|arg| self.slot_of_argument(&function, arg))
            .map(|slot| quote!(#slot))
            .collect();
        let converts_to = matches!(&*function, "into" | "as_");
        let result = (!is_builtin || converts_to).then(|| self.slot_of(expr));
        let mut answer = match &result {
            Some(result) if converts_to => converts(
                Callee::new("from", quote!(#result), signature(&[quote!(#receiver)], Some(result))),
                &receiver,
            ),
            _ => Callee::new(&function, pointee(&receiver), signature(&slots, result.as_ref())).answer(),
        };
        answer.extend(guard.map(|guard| quote!(.unless_opposed(#guard))));
        let callee = self.ask(function.clone(), answer, Some(("method", &receiver)));
        let ty = result.filter(|_| converts_to).map(|result| self.type_in(&result, String::new(), false));
        call(&function, true, callee, ty).with(operands)
    }

    /// The `x` of `x.try_into()` or `T::try_from(x)`.
    fn converted<'e>(&self, conversion: &'e mut S) -> Option<&'e mut S> {
        let is =
            |found: String, wanted| found == wanted && self.hints.functions(wanted, false).next().is_none();
        match bare_mut(conversion) {
            S::MethodCall(call) if is(name(&call.method), "try_into") && call.args.is_empty() => {
                Some(&mut call.receiver)
            }
            S::Call(syn::ExprCall { func, args, .. }) => match bare(func) {
                S::Path(path) if is_associated(path) && is(last_name(&path.path), "try_from") => {
                    args.first_mut()
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// One of those, unwrapped. The linker takes only integers and arrays, whose conversions no other crate can write.
    fn checked_conversion(&mut self, expr: &mut S) -> Expr {
        let S::MethodCall(unwrap) = expr else { unreachable!("the caller matched a method call") };
        let source = self.converted(&mut unwrap.receiver).expect("the caller has found it");
        let (source, outcome) = (self.place(source, Need::Shared), self.slot_of(&mut unwrap.receiver));
        self.assume_named(&outcome, &["core::result::Result<"], "conversion");
        let result = self.slot_of(expr);
        let ty = Some(self.type_in(&result, String::new(), false));
        Op::Call { name: "fitted".into(), is_method: true, callee: None, ty }.of([source])
    }

    /// A closure's type is asked for only if a routine may need it, and the closure still compiles.
    fn slot_of_argument(&mut self, function: &str, arg: &mut S) -> Ident {
        match bare(arg) {
            S::Closure(closure) if needs_signature(closure) || self.hints.may_launch(function).is_none() => {
                let slot = self.slot(closure.or1_token.span);
                self.out.probe.after.push(quote!(#slot.pin(());));
                slot
            }
            _ => self.slot_of(arg),
        }
    }

    /// Whether a receiver may be a reference, a `Vec` or a wrapper, of which a method is looked for first.
    pub(super) fn may_be_wrapped(&self, receiver: &S, method: &str) -> bool {
        match bare(receiver) {
            S::Path(_) => as_ident(receiver).is_none_or(|ident| {
                !matches!(self.meaning(ident), Meaning::Host(it) if it.is_scalar() || matches!(it.kind, Kind::Slice { .. }))
            }),
            S::Field(_) | S::Index(_) | S::Unary(_) | S::MethodCall(_) | S::Call(_) => builtins::family(method) != Family::Float,
            _ => false,
        }
    }

    fn arguments<'e>(
        &mut self,
        function: &str,
        free: bool,
        args: impl IntoIterator<Item = &'e mut S>,
    ) -> Vec<Expr> {
        let (hints, args) = (self.hints, Vec::from_iter(args));
        let (count, is_builtin) = (args.len(), !free && builtins::is_method(function));
        let lower = |(n, arg): (usize, &mut S)| {
            let mut known = hints
                .functions(function, free)
                .filter_map(|it| it.mutates.get((it.mutates.len() + n).checked_sub(count)?))
                .peekable();
            let may_change = known.peek().map_or(!is_builtin, |_| true)
                && (known.peek().is_none() || known.any(|mutates| *mutates));
            let is_function = matches!(bare(arg), S::Path(path) if !is_capitalised(&last_name(&path.path)) || path.path.is_ident("Some"));
            match closure_arity(function, n).filter(|_| is_function && !hints.has_method(function)) {
                Some(arity) => self.callable(arg, arity),
                None => self.place(arg, if may_change { Need::Given } else { Need::Shared }),
            }
        };
        args.into_iter().enumerate().map(lower).collect()
    }
}

/// A conversion is built in only if its source is: to the linker an enum is just an integer.
fn converts(callee: Callee, source: &Ident) -> TokenStream {
    let (answer, source) =
        (callee.answer(), Callee::new("from", pointee(source), signature(&[], None)).answer());
    quote!(#answer.provided(#source.is_builtin()))
}

/// How many parameters a closure has as the `n`-th argument of a built-in function, if it can be one.
fn closure_arity(function: &str, n: usize) -> Option<usize> {
    match (function, n) {
        ("then_with" | "or_else" | "unwrap_or_else" | "map_or_else", 0) => Some(0),
        ("map" | "and_then" | "filter" | "is_some_and" | "is_none_or" | "from_fn", 0)
        | ("map_or" | "map_or_else", 1) => Some(1),
        _ => None,
    }
}
