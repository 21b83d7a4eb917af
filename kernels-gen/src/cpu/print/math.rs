//! Prints the calls that go to the runtime's own float functions, which vectorise, and the methods that the
//! lane compiler makes up.

use super::Printer;
use crate::ir::{At, Expr};
use proc_macro2::TokenStream;
use quote::quote_spanned;

/// Made-up methods have a space in their names, so that no user's can match.
const MADE_UP: char = ' ';
/// The receiver, as a place whose old contents have been saved in the group's journal.
pub const JOURNALLED: &str = " journalled";
/// Whether an angle is small enough for the functions whose names begin with [`MODERATE`].
pub const IS_MODERATE: &str = " is_moderate";
pub const MODERATE: &str = " moderate_";

/// The number of arguments, besides the receiver, of a function that the runtime has.
fn arity(name: &str) -> Option<usize> {
    match name.trim_start_matches(MODERATE) {
        "exp" | "exp_m1" | "ln" | "tanh" | "atan" | "sin" | "cos" | "sin_cos" => Some(0),
        "powf" | "atan2" => Some(1),
        _ => None,
    }
}

pub fn is_vector_math(name: &str) -> bool {
    arity(name).is_some()
}

impl Printer<'_> {
    pub(super) fn runtime_method(
        &self,
        receiver: &Expr,
        name: &str,
        args: &[Expr],
        at: At,
    ) -> Option<TokenStream> {
        // A scalar loop is better served by the C library.
        let replaced = self.vector_math && arity(name) == Some(args.len());
        if !(replaced || name.starts_with(MADE_UP)) {
            return None;
        }
        let (span, receiver, [cpu, groups]) =
            (self.span(at), self.place(receiver), ["__cpu", "__groups"].map(|name| self.name(name)));
        let (function, own) =
            (self.member(name.trim(), at), self.member(name.trim_start_matches(MODERATE).trim(), at));
        let (values, names): (Vec<_>, Vec<_>) =
            args.iter().map(|arg| (self.expr(arg), self.name("__y"))).unzip();
        Some(match name {
            JOURNALLED => {
                quote_spanned!(span=> (*(match &raw mut #receiver { __place => #groups.journal.saved(__place) })))
            }
            IS_MODERATE => quote_spanned!(span=> #cpu::Pick::of(&#receiver).is_moderate(&#receiver)),
            _ => quote_spanned!(span=> (match (&#receiver, #(#values)*) {
                (__x, #(#names)*) => #cpu::Pick::of(__x).#function(__x, #(#names,)* |#(#names)*| (*__x).#own(#(#names)*)),
            })),
        })
    }
}
