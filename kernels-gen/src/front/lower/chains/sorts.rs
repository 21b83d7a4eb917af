//! `sort` and its kin, as a loop that moves each element to the rank of its key, and the search of what is sorted.

use super::comparators;
use super::consumers::Consumption;
use crate::front::lower::Lowerer;
use crate::front::lower::probe::{Callee, signature};
use crate::front::report::Extent;
use crate::front::tokens::{bare, bare_mut, last_name, name, take};
use crate::ir::{BinaryOp, Expr, Op};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Expr as S;

/// The most elements that one iteration of a kernel sorts, and the most of which Rust's unstable sort keeps ties in order.
const LONGEST_INSIDE: usize = 32;
const LONGEST_UNSTABLE: usize = 20;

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
                let (key, keys);
                (key, keys, is_reversed) = self.sorting_key(function);
                let key = self.hold(key, false, &mut items.setup);
                let key =
                    self.hold(Expr::from(key).apply([item.clone().borrowed(false)]), false, items.steps());
                (key.into(), Some(keys))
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
        keys.into_iter().for_each(|keys| self.assume_derived_order(keys));
        let is_stable = !method.contains("unstable") || call.args.is_empty();
        let place = Op::Element.of([array, key.method("rank", [is_stable.into(), is_reversed.into()])]);
        Consumption { items, is_root: true }.run([place.assign(item)], Expr::unit())
    }

    /// A sort within one iteration. A longer one than it assumes leaves the loop round it to the host.
    pub(super) fn small_sort(&mut self, expr: &mut S) -> Expr {
        let mut setup = Vec::new();
        let array = self.elements_of(expr, true, &mut setup);
        let S::MethodCall(call) = expr else { unreachable!("the caller matched a method call") };
        let (method, params) = (name(&call.method), [self.var(""), self.var("")]);
        let is_stable = !method.contains("unstable") || call.args.is_empty();
        let by_key = |[first, second]: [Expr; 2]| {
            first.method("key", []).compare(BinaryOp::Lt, second.method("key", []))
        };
        let is_less = match call.args.first_mut() {
            None => {
                let slot = self.slot_of_place(&mut call.receiver, call.method.span());
                self.assume_derived_order(quote!(#slot.bare().bare().bare().item()));
                by_key(params.map(Expr::from))
            }
            Some(function) if method.ends_with("key") => {
                let (key, keys, is_reversed) = self.sorting_key(function);
                self.assume_derived_order(keys);
                let key = Expr::from(self.hold(key, false, &mut setup));
                let [first, second] = params.map(|item| key.clone().apply([item.into()]));
                by_key(if is_reversed { [second, first] } else { [first, second] })
            }
            Some(compare) => {
                let compare = self.callable(compare, 2);
                Expr::from(self.hold(compare, false, &mut setup))
                    .apply(params.map(Expr::from))
                    .method("is_lt", [])
            }
        };
        self.out.makes_arrays = true;
        let longest = if is_stable { LONGEST_INSIDE } else { LONGEST_UNSTABLE };
        setup
            .push(array.method("insertion_sort", [Op::Closure(params.into()).of([is_less]), longest.into()]));
        Expr::block(setup)
    }

    /// The function that gives a key, and the slot of its type. Says too whether it was wrapped in `Reverse`.
    fn sorting_key(&mut self, function: &mut S) -> (Expr, TokenStream, bool) {
        let mut reverse = None;
        if let S::Closure(closure) = bare_mut(function)
            && let S::Call(call) = bare_mut(&mut closure.body)
            && matches!(bare(&call.func), S::Path(it) if last_name(&it.path) == "Reverse" && call.args.len() == 1)
        {
            reverse = Some(call.func.clone());
            *closure.body = take(&mut call.args[0]);
        }
        let (key, slot) = self.key_function(function);
        if let (Some(reverse), S::Closure(closure)) = (&reverse, bare_mut(function)) {
            let (body, wrapped) = (take(&mut closure.body), self.slot(Extent::of_expr(reverse).0));
            *closure.body = syn::parse_quote!(#wrapped.pin(#reverse(#body)));
            self.assume_named(&wrapped, &["core::cmp::Reverse<"], "Reverse");
        }
        (key, quote!(#slot.bare()), reverse.is_some())
    }

    fn assume_derived_order(&mut self, keys: TokenStream) {
        let order = Callee::new("cmp", keys, signature(&[], None)).answer();
        self.assume(quote!(#order.is_builtin()), "sort by an `Ord` that is not derived".into());
    }

    /// It halves the range as Rust does, a number of times that depends on the length alone.
    pub(in crate::front::lower) fn partition_point(&mut self, expr: &mut S) -> Expr {
        let mut setup = Vec::new();
        let array = self.elements_of(expr, false, &mut setup);
        let S::MethodCall(call) = expr else { unreachable!("the caller matched a method call") };
        let test = self.callable(&mut call.args[0], 1);
        let len = Op::Count { stops_early: false }.of([array.clone()]);
        let [test, len, base] = [(test, false), (len, false), (0.into(), true)]
            .map(|(value, is_mutable)| Expr::from(self.hold(value, is_mutable, &mut setup)));
        let passes = |at| test.clone().apply([Op::Element.of([array.clone(), at]).borrowed(false)]);
        let size = Expr::from(self.hold(len.clone(), true, &mut setup));
        let mut turns =
            self.counted(setup, len.clone().method("halvings", []), |_| size.clone() / Expr::from(2));
        let half = self.held_item(&mut turns);
        let middle = base.clone() + half.clone();
        let step =
            [passes(middle.clone()).then(base.clone().assign(middle)), size.clone().assign(size - half)];
        let point = len.compare(BinaryOp::Ne, 0).and(passes(base.clone())).choose(base.clone() + 1, base);
        Consumption { items: turns, is_root: false }.run(step, point)
    }
}
