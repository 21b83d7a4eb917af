//! The questions that a body has for rustc.
//!
//! The probe is a copy of the body that never runs, in which each expression of unknown type passes through a slot.
//! Type inference fixes the slots' types, and the runtime's `probe` module turns those into answers.

use super::Lowerer;
use crate::builtins::{self, Family};
use crate::front::report::Extent;
use crate::front::tokens::{dereference, hidden, pass_through, reference, runtime, spelling, take};
use crate::ir::{Expr, Hole, Op};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse_quote;

#[derive(Clone, Default)]
pub struct Probe {
    pub slots: Vec<Ident>,
    /// One for each hole, in order.
    pub questions: Vec<Question>,
    /// Each is a condition that must hold at run time, and what a kernel cannot do if it does not.
    pub assumptions: Vec<(TokenStream, String)>,
    /// Unreachable statements before the copy and after it, which tie more slots to its types.
    pub before: Vec<syn::Stmt>,
    pub after: Vec<TokenStream>,
    /// The built-in methods, with their numbers of arguments, that a method of the user's might stand in front of.
    pub guarded: Vec<(Ident, usize)>,
}

#[derive(Clone)]
pub struct Question {
    pub answer: TokenStream,
    /// The describer's method that makes a missing answer a compile error, and the slot that this is about.
    pub demand: Option<(&'static str, Ident)>,
}

/// A method, an associated function or an operator.
pub struct Callee<'c> {
    pub name: &'c str,
    pub family: Family,
    /// The trait that it must come from, if the source names one.
    pub from: Option<&'c str>,
    /// The slots of `Self`, of what a built-in meaning compares it with, and of the arguments and the result.
    pub subject: TokenStream,
    pub other: TokenStream,
    pub signature: TokenStream,
}

impl<'c> Callee<'c> {
    pub fn new(name: &'c str, subject: TokenStream, signature: TokenStream) -> Self {
        Callee {
            name,
            family: builtins::family(name),
            from: None,
            other: subject.clone(),
            subject,
            signature,
        }
    }

    pub fn answer(&self) -> TokenStream {
        let (Callee { subject, other, signature, .. }, runtime) = (self, runtime());
        let (name, family) = (builtins::key(self.name), format_ident!("{}", format!("{:?}", self.family)));
        let from = self
            .from
            .map(builtins::key)
            .map_or_else(|| quote!(#runtime::AnyOwner), |key| quote!(#runtime::Owner::<#key>));
        quote!(#subject.callee(#runtime::Name::<#name>, #runtime::family::#family, #from, #other, #signature).find())
    }
}

/// The slot of what a slot's type points to, through the standard pointers.
pub fn pointee(slot: &Ident) -> TokenStream {
    quote!(#slot.bare().bare().bare())
}

/// The slot of a call's argument types and result type.
pub fn signature(args: &[TokenStream], result: Option<&Ident>) -> TokenStream {
    let runtime = runtime();
    let result = result.map_or_else(|| quote!(#runtime::NOTHING), |slot| quote!(#slot));
    quote!(#runtime::NOTHING #(.and(#args))*.and(#result))
}

/// Passes `expr` through `slot`.
pub fn pin(expr: &mut syn::Expr, slot: &Ident) {
    pass_through(expr, parse_quote!(#slot.pin()));
}

/// Passes the place `expr` through `slot`. Borrows are not checked in unreachable code, so the result can stand
/// wherever the place did.
pub fn pin_place(expr: &mut syn::Expr, slot: &Ident) {
    *expr = reference(take(expr), false);
    pass_through(expr, parse_quote!(#slot.pin_ref()));
    *expr = dereference(take(expr));
}

impl Lowerer<'_> {
    /// A new slot. rustc's errors about it point at `span`.
    pub(super) fn slot(&mut self, span: Span) -> Ident {
        let name = format!("__slot{}", self.out.probe.slots.len());
        self.out.probe.slots.push(hidden(&name));
        Ident::new(&name, Span::mixed_site().located_at(span))
    }

    /// A new slot that `expr` passes through.
    pub(super) fn slot_of(&mut self, expr: &mut syn::Expr) -> Ident {
        let slot = self.slot(Extent::of_expr(expr).0);
        pin(expr, &slot);
        slot
    }

    pub(super) fn slot_of_place(&mut self, expr: &mut syn::Expr, span: Span) -> Ident {
        let slot = self.slot(span);
        pin_place(expr, &slot);
        slot
    }

    pub(super) fn ask(
        &mut self,
        spelling: String,
        answer: TokenStream,
        demand: Option<(&'static str, &Ident)>,
    ) -> Hole {
        self.out
            .probe
            .questions
            .push(Question { answer, demand: demand.map(|(what, slot)| (what, slot.clone())) });
        self.out.body.holes.push(spelling);
        Hole(self.out.body.holes.len() as u32 - 1)
    }

    pub(super) fn assume(&mut self, condition: TokenStream, otherwise: String) {
        self.out.probe.assumptions.push((condition, otherwise));
    }

    /// Assumes that the name of the type in `slot` starts with one of `prefixes`.
    pub(super) fn assume_named(&mut self, slot: &Ident, prefixes: &[&str], what: &str) {
        self.assume(
            quote!(#slot.is_named(&[#(#prefixes),*])),
            format!("use this `{what}`, which is not the usual one"),
        );
    }

    /// A hole for the type of `expr`.
    pub(super) fn type_of(&mut self, expr: &mut syn::Expr, spelling: String) -> Hole {
        let slot = self.slot_of(expr);
        self.type_in(&slot, spelling, true)
    }

    /// If it is not `demanded`, the linker may be able to do without it.
    pub(super) fn type_in(&mut self, slot: &Ident, spelling: String, demanded: bool) -> Hole {
        self.ask(spelling, quote!(#slot.keyed().ty()), demanded.then_some(("ty", slot)))
    }

    /// An expression without variables, which the host evaluates once. The closure that does so is made where the
    /// expression stands, so that its names keep their meaning.
    pub(super) fn constant(&mut self, expr: &mut syn::Expr, demanded: bool) -> Expr {
        let (span, written, sink) = (Extent::of_expr(expr).0, take(expr), hidden("__sink"));
        let (slot, reader) = (self.slot(span), self.slot(span));
        *expr = parse_quote!(#slot.pin_constant(#reader, #written, |#sink| #sink(&(#written))));
        let answer = quote!(#slot.table().0.keyed().ty().constant(#slot.table().1, #reader));
        Op::Const(self.ask(spelling(&written), answer, demanded.then_some(("ty", &slot)))).of([])
    }

    /// The same for one in a pattern or a clause, where no closure can go.
    pub(super) fn constant_beside(&mut self, mut expr: syn::Expr) -> Expr {
        let constant = self.constant(&mut expr, true);
        self.pending.push(parse_quote!(let _ = #expr;));
        constant
    }

    /// The slot of a marker, which has the marker's type only if rustc finds no method of the user's before the
    /// built-in one. The runtime's `probe::guard` says how.
    pub(super) fn guard(&mut self, receiver: &Ident, method: &Ident, arity: usize) -> Ident {
        let (outcome, pointee, name) = (self.slot(method.span()), pointee(receiver), method.to_string());
        let is_inherent = ["len", "is_empty", "push", "map", "as_slice", "as_mut_slice"].contains(&&*name);
        let (witness, args) = (
            format_ident!("{}", if is_inherent { "wrapper" } else { "witness" }),
            (0..arity).map(|_| quote!(loop {})),
        );
        let guarded = &mut self.out.probe.guarded;
        match guarded.iter().find(|known| known.0 == *method) {
            Some(known) if known.1 != arity => return self.guard_nothing(outcome),
            known => guarded.extend(known.is_none().then(|| (method.clone(), arity))),
        }
        // A number's one method that takes `&self` comes first on a reference too.
        let subject = if name == "total_cmp" { pointee } else { quote!(#receiver.number_or(#pointee)) };
        self.out.probe.after.push(quote!(#outcome.pin((*#subject.#witness()).#method(#(#args),*));));
        outcome
    }

    fn guard_nothing(&mut self, outcome: Ident) -> Ident {
        let runtime = runtime();
        self.out.probe.after.push(quote!(#outcome.pin(#runtime::Unopposed);));
        outcome
    }
}
