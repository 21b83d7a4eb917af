//! Lowers iterator chains, rayon's and ndarray's among them, to counted loops.
//!
//! A chain is a [source](sources), any [adapters](adapters) and a [consumer](consumers). Only the source is checked
//! against rustc's types: what follows it is a method of a standard iterator, which no other method can displace.

mod adapters;
mod arrays;
mod comparators;
mod consumers;
mod sequence;
mod sorts;
mod sources;
mod variables;

pub use adapters::is_adapter;
pub use arrays::{azip_parts, azip_tokens, is_zip};
pub use consumers::{SUM, Yield, collected, is_consumer, result, root_yield};
pub use sorts::is_sort;
pub use sources::{OTHER_ITERATORS, Source, is_plain_iterator, passed_on, source_of};
pub use variables::inline_chain_variables;

use super::{Lowerer, Meaning};
use crate::front::hints::Callee;
use crate::front::scope::Kind;
use crate::front::tokens::{as_ident, bare, name};
use syn::Expr as S;

/// Whether `expr` is an iterator of the kinds that kernels know. `is_range` says so of a variable.
pub fn is_chain(expr: &S, is_range: &dyn Fn(&syn::Ident) -> bool) -> bool {
    match bare(expr) {
        _ if source_of(expr).is_some() => true,
        S::MethodCall(call) if consumers::is_partial_fold(call) => is_chain(&call.receiver, is_range),
        S::MethodCall(call) => {
            adapters::is_adapter(call).is_some_and(|is_sure| is_sure || is_chain(&call.receiver, is_range))
        }
        other => as_ident(other).is_some_and(is_range),
    }
}

impl Lowerer<'_> {
    pub(super) fn is_chain(&self, expr: &S) -> bool {
        let is_routine = |call: &syn::ExprMethodCall| {
            let method = name(&call.method);
            self.hints.callee(&method, false) == Some(Callee::Routine)
                && !is_plain_iterator(&method, call.args.len())
                && !self.is_chain(&call.receiver)
        };
        let is_routine = matches!(bare(expr), S::MethodCall(call) if is_routine(call));
        !is_routine && is_chain(expr, &|ident| self.is_range_variable(ident))
    }

    pub(super) fn is_range(&self, expr: &S) -> bool {
        match bare(expr) {
            S::MethodCall(call) if call.method == "clone" => self.is_range(&call.receiver),
            other => {
                matches!(other, S::Range(_))
                    || as_ident(other).is_some_and(|ident| self.is_range_variable(ident))
            }
        }
    }

    fn is_range_variable(&self, ident: &syn::Ident) -> bool {
        match self.meaning(ident) {
            Meaning::Local(_, is_range) => is_range,
            Meaning::Host(binding) => matches!(binding.kind, Kind::Range),
            Meaning::Unknown => false,
        }
    }
}
