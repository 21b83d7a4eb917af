//! `sort` and its kin, as a loop that moves each element to the rank of its key.

use super::comparators;
use super::consumers::Consumption;
use crate::front::lower::Lowerer;
use crate::front::lower::probe::{Callee, signature};
use crate::front::tokens::name;
use crate::ir::{BinaryOp, Expr, Op};
use quote::quote;
use syn::Expr as S;

pub fn is_sort(call: &syn::ExprMethodCall) -> bool {
    let method = name(&call.method).replace("_unstable", "");
    matches!(
        (method.trim_start_matches("par_"), call.args.len()),
        ("sort", 0) | ("sort_by" | "sort_by_key" | "sort_by_cached_key", 1)
    )
}

impl Lowerer<'_> {
    pub(super) fn sort(&mut self, expr: &mut S) -> Expr {
        let mut setup = Vec::new();
        let array = self.elements_of(expr, true, &mut setup);
        let S::MethodCall(call) = expr else { unreachable!("the caller matched a method call") };
        let (method, span, whole) = (name(&call.method), call.method.span(), array.clone());
        let mut items = self.counted(setup, Op::Count { stops_early: false }.of([array.clone()]), |at| {
            Op::Element.of([whole, at])
        });
        let (item, mut is_reversed) = (self.held_item(&mut items), false);
        let (key, keys) = match call.args.first_mut() {
            None => {
                let slot = self.slot_of_place(&mut call.receiver, span);
                (item.clone(), Some(quote!(#slot.bare().bare().bare().item())))
            }
            Some(function) if method.ends_with("key") => {
                let (key, slot) = self.key_of(function, &mut items);
                (key, Some(quote!(#slot.bare())))
            }
            Some(compare) => {
                let Some(direction) = comparators::direction(compare) else {
                    return self.unsupported(span, "a comparator that does not compare one key of each item");
                };
                let mut compare = self.expr(compare);
                comparators::to_key(&mut compare);
                let key = self.hold(
                    compare.apply([item.clone().borrowed(false), item.clone().borrowed(false)]),
                    false,
                    items.steps(),
                );
                items.steps().push(Op::GiveUp.of([Expr::from(key).compare(BinaryOp::Ne, key)]));
                is_reversed = direction;
                (key.into(), None)
            }
        };
        if let Some(keys) = keys {
            let order = Callee::new("cmp", keys, signature(&[], None)).answer();
            self.assume(quote!(#order.is_builtin()), "sort by an `Ord` that is not derived".into());
        }
        let is_stable = !method.contains("unstable") || call.args.is_empty();
        let place = Op::Element.of([array, key.method("rank", [is_stable.into(), is_reversed.into()])]);
        Consumption { items, is_root: true }.run([place.assign(item)], Expr::unit())
    }
}
