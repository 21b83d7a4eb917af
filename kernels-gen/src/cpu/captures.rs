//! Hands a kernel's captures to its threads, and its reductions back to the host.
//!
//! What the kernel was seen only to read is copied or behind a shared reference, so rustc refuses a change
//! that the macro could not see. What it reduces is a *state*, which each block starts afresh.

use super::print::Printer;
use crate::ir::{CaptureId, ExprKind, Role};
use crate::syntax::{Usage, runtime};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

pub struct Captures {
    /// Statements that bind each capture's name.
    pub borrow: TokenStream,
    /// A block's first state.
    pub start: TokenStream,
    /// A pattern that binds the parts of a state, and the expression that puts them together again.
    pub state: (TokenStream, TokenStream),
    /// A closure that combines a block's state into the host's variables.
    pub merge: TokenStream,
}

pub fn bind(printer: &Printer) -> Captures {
    let (rt, cpu) = (runtime(), printer.name("__cpu"));
    let span = printer.span(printer.kernel.nest.at);
    let place = |id: CaptureId| &printer.syntax.capture(id).place;
    let mut borrow = Vec::new();
    let mut merge = Vec::new();
    // The name and the first value of each part of the state.
    let mut state = Vec::new();

    for (id, capture) in (0..).map(CaptureId).zip(&printer.kernel.captures) {
        let (name, origin, place) = (printer.capture(id), printer.origin(id), place(id));
        let value = match (capture.role, printer.syntax.capture(id).usage) {
            (Role::Written | Role::Accumulated(_), _) => {
                quote!(#cpu::Shared::new(#rt::ViewedMut::view_mut(&mut #place)))
            }
            (Role::Reduced(op), _) => {
                let op = printer.reducer(op);
                merge.push(quote_spanned!(span=> #cpu::reduce(#op, false, #name, &mut #place);));
                quote_spanned!(span=> #cpu::identity(#op, &#place))
            }
            (Role::Best, _) | (Role::Read, Usage::Operand) => quote!(#place),
            (Role::Read, Usage::Array) => quote!(#rt::Viewed::view(&#place)),
            (Role::Read, Usage::Unknown) => quote!(&#place),
        };
        if printer.is_array(id) {
            borrow.push(quote!(let #origin = #cpu::Pick::of(&#place);));
        }
        borrow.push(quote!(let #name = #value;));
        if matches!(capture.role, Role::Reduced(_) | Role::Best) {
            state.push((name.clone(), quote!(#name)));
        }
    }

    for &(at, target, op) in &printer.accumulations {
        let (bins, array, op) = (printer.bins(at), printer.capture(target), printer.reducer(op));
        let blocks = printer.name("__blocks");
        merge.push(quote!(#cpu::Bins::merge(#bins);));
        state.push((bins, quote!(#cpu::Bins::new(#op, #array, #blocks))));
    }

    let mut keys = Vec::new();
    printer.kernel.nest.walk(&mut |expr| {
        let ExprKind::Best { key, order, payload, .. } = &expr.kind else { return };
        if keys.contains(key) {
            return;
        }
        keys.push(*key);
        let (found, best, order) =
            (printer.found(*key), printer.capture(*key), printer.operator(*order, expr.at));
        let ids = payload.iter().map(|(id, _)| *id).chain([*key]);
        let (places, names): (Vec<_>, Vec<_>) = ids.map(|id| (place(id), printer.capture(id))).unzip();
        let key = place(*key);
        merge.push(quote!(if #found && #best #order #key { #(#places = #names;)* }));
        state.push((found, quote!(false)));
    });

    let (names, starts): (Vec<_>, Vec<_>) = state.into_iter().unzip();
    Captures {
        borrow: quote!(#(#borrow)*),
        start: quote!((#(#starts,)*)),
        state: (quote!((#(mut #names,)*)), quote!((#(#names,)*))),
        merge: quote!(|(#(#names,)*)| { #(#merge)* }),
    }
}
