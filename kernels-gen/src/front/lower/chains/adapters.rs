//! The methods that make one iterator from another. To add one, list it in [`ADAPTERS`] and give it an arm.

use super::sequence::Sequence;
use crate::front::lower::Lowerer;
use crate::front::tokens::{bare_mut, name};
use crate::ir::{BinaryOp, Expr, Op};
use syn::Expr as S;

/// Each with its number of arguments, and whether only iterators have a method of its name.
const ADAPTERS: [(&str, usize, bool); 25] = [
    ("rev", 0, true),
    ("enumerate", 0, true),
    ("cycle", 0, false),
    ("step_by", 1, true),
    ("skip", 1, false),
    ("take", 1, false),
    ("zip", 1, false),
    ("zip_eq", 1, false),
    ("chain", 1, false),
    ("cartesian_product", 1, true),
    ("copied", 0, false),
    ("cloned", 0, false),
    ("map", 1, false),
    ("inspect", 1, false),
    ("filter", 1, false),
    ("filter_map", 1, true),
    ("take_while", 1, true),
    ("skip_while", 1, true),
    ("map_while", 1, true),
    ("scan", 2, false),
    ("flatten", 0, false),
    ("flat_map", 1, true),
    ("flat_map_iter", 1, true),
    ("with_min_len", 1, true),
    ("with_max_len", 1, true),
];

/// If the call may be of an adapter, says whether it surely is.
pub fn is_adapter(call: &syn::ExprMethodCall) -> Option<bool> {
    let is_copy = (call.method == "clone" && call.args.is_empty()).then_some(false);
    ADAPTERS
        .iter()
        .find(|known| call.method == known.0 && call.args.len() == known.1)
        .map(|known| known.2)
        .or(is_copy)
}

impl Lowerer<'_> {
    pub(super) fn adapter(&mut self, call: &mut syn::ExprMethodCall) -> Sequence {
        let (method, extent) = (name(&call.method), call.method.span().into());
        let mut items = self.sequence(&mut call.receiver);
        if !matches!(&*method, "map" | "filter" | "filter_map" | "copied" | "cloned") {
            items = self.flat(items);
        }
        match (&*method, &mut Vec::from_iter(&mut call.args)[..]) {
            ("clone", []) | ("with_min_len" | "with_max_len", [_]) => {}
            ("copied" | "cloned", []) => {
                items.item = items.item.dereferenced();
                if method == "cloned" {
                    self.assume_cloned_by_copying(&mut call.receiver);
                }
            }
            ("rev", []) if !items.has_state => self.reverse(&mut items),
            ("inspect", [look]) => _ = self.applied(look, &mut items, true),
            ("cycle", []) if items.is_random => {
                let count = items.count();
                self.select(
                    &mut items,
                    count.clone().compare(BinaryOp::Eq, 0).choose(0.into(), usize::MAX.into()),
                    |position| position % count,
                );
            }
            ("enumerate", []) => {
                items.item = Expr::pair(self.ordinal(&mut items), std::mem::take(&mut items.item))
            }
            ("take", [count]) => {
                let count = self.argument(count, &mut items);
                if items.is_dense() && !items.has_state {
                    self.cut(&mut items, count.clone());
                }
                self.limit(&mut items, count);
            }
            ("skip", [count]) => match self.argument(count, &mut items) {
                count if items.is_random => {
                    let left = items.count().method("saturating_sub", [count.clone()]);
                    self.select(&mut items, left, |position| position + count);
                }
                count => {
                    items.skipped = items.skipped.take().or(items.is_dense().then(|| count.clone()));
                    let ordinal = self.ordinal(&mut items);
                    items.skip_if(ordinal.clone().compare(BinaryOp::Lt, count.clone()));
                    items.ordinal = Some(ordinal - count);
                }
            },
            ("step_by", [step]) => {
                let step = self.argument(step, &mut items);
                items
                    .setup
                    .push(step.clone().compare(BinaryOp::Ne, 0).assert("assertion failed: step != 0", []));
                if items.is_random {
                    let count = Op::Steps.of([items.count(), step.clone()]);
                    self.select(&mut items, count, |position| position * step);
                } else {
                    let ordinal = self.ordinal(&mut items);
                    items.skip_if((ordinal.clone() % step.clone()).compare(BinaryOp::Ne, 0));
                    items.ordinal = Some(ordinal / step);
                }
            }
            ("zip" | "zip_eq" | "cartesian_product", [other]) => {
                let other = self.sequence(other);
                let mut other = self.flat(other);
                if method == "zip_eq" {
                    other.setup.push(
                        items
                            .count()
                            .compare(BinaryOp::Eq, other.count())
                            .assert("iterators must have the same length", []),
                    );
                }
                items = self.combine(vec![items, other], method == "cartesian_product", extent);
            }
            ("chain", [other]) if items.is_dense() && !items.has_state => {
                let other = self.sequence(other);
                let other = self.flat(other);
                if !other.is_dense() || other.has_state {
                    self.unsupported(extent, "a `chain` of an iterator that has a `filter`");
                }
                items = self.one_after_another(items, other);
            }
            ("map", [change]) => {
                let changed = self.applied(change, &mut items, false);
                items.item = changed;
            }
            ("filter" | "take_while", [test]) => match !self.applied(test, &mut items, true) {
                fails if method == "filter" => items.skip_if(fails),
                fails => items.stop_if(fails),
            },
            ("skip_while", [test]) => {
                let (test, item) = (self.function_of(test, 1, &mut items), self.held_item(&mut items));
                let skips = Expr::from(self.hold(true.into(), true, &mut items.setup));
                items
                    .steps()
                    .push(skips.clone().assign(skips.clone().and(test.apply([item.borrowed(false)]))));
                items.skip_if(skips);
                items.has_state = true;
            }
            ("filter_map" | "map_while", [change]) => {
                let option = self.applied(change, &mut items, false);
                unwrap_items(&mut items, option, method == "map_while");
            }
            ("scan", [start, step]) => {
                let start = self.expr(start);
                let (state, step) =
                    (self.hold(start, true, &mut items.setup), self.function_of(step, 2, &mut items));
                items.item = step.apply([Expr::from(state).borrowed(true), std::mem::take(&mut items.item)]);
                let option = self.held_item(&mut items);
                unwrap_items(&mut items, option, true);
            }
            ("flatten", []) => {
                self.assume_items_iterable(&mut call.receiver);
                let inner = self.items_of(std::mem::take(&mut items.item));
                items = nest(items, inner);
            }
            ("flat_map" | "flat_map_iter", [function]) => {
                let S::Closure(syn::ExprClosure { inputs, body, .. }) = bare_mut(function) else {
                    self.unsupported(extent, "a `flat_map` of anything but a closure");
                    return items;
                };
                let inner = self.scoped(|this| {
                    let bindings = inputs
                        .first_mut()
                        .map(|param| this.bind(param, std::mem::take(&mut items.item), true));
                    items.steps().extend(bindings.into_iter().flatten());
                    this.sequence(tail(body))
                });
                crate::front::tokens::preface(body, [syn::parse_quote!(loop {};)]);
                items = nest(items, inner);
            }
            _ => _ = self.unsupported(extent, &format!("the iterator `{method}`")),
        }
        items
    }

    /// No step may depend on those before it.
    pub(super) fn reverse(&mut self, items: &mut Sequence) {
        let is_dense = items.is_dense();
        items.setup.append(&mut items.cut_off);
        for level in &mut items.levels {
            let count = level.count.clone();
            let left = items
                .skipped
                .take()
                .into_iter()
                .fold(count.clone(), |all, skipped| all.method("saturating_sub", [skipped]));
            self.reindex(level, left, |position| count - 1 - position);
        }
        items.ordinal = is_dense.then(|| items.position().into());
    }

    /// An argument that is evaluated once.
    pub(super) fn argument(&mut self, expr: &mut S, items: &mut Sequence) -> Expr {
        let value = self.expr(expr);
        self.hold(value, false, &mut items.setup).into()
    }

    pub(super) fn function_of(&mut self, expr: &mut S, arity: usize, items: &mut Sequence) -> Expr {
        let function = self.callable(expr, arity);
        items.is_random = false;
        self.hold(function, false, &mut items.setup).into()
    }

    /// A function's value for each item, or for a reference to it.
    pub(super) fn applied(&mut self, function: &mut S, items: &mut Sequence, by_reference: bool) -> Expr {
        let (function, item) = (self.function_of(function, 1, items), self.held_item(items));
        let value = function.apply([if by_reference { item.borrowed(false) } else { item }]);
        self.hold(value, false, items.steps()).into()
    }

    fn one_after_another(&mut self, mut first: Sequence, mut second: Sequence) -> Sequence {
        let setup =
            std::mem::take(&mut first.setup).into_iter().chain(std::mem::take(&mut second.setup)).collect();
        let cut_off = [&mut second, &mut first].map(|items| std::mem::take(&mut items.cut_off)).concat();
        let (middle, is_random) = (first.count(), first.is_random && second.is_random);
        let at = |mut items: Sequence, position: Expr| {
            let position = Op::Let { var: items.position(), mutable: false, kept: false }.of([position]);
            Expr::block([position].into_iter().chain(std::mem::take(items.steps())).chain([items.item]))
        };
        let mut both = self.counted(setup, first.count() + second.count(), |position| {
            position
                .clone()
                .compare(BinaryOp::Lt, middle.clone())
                .choose(at(first, position.clone()), at(second, position - middle))
        });
        self.held_item(&mut both);
        Sequence { is_random, cut_off, ..both }
    }

    fn assume_cloned_by_copying(&mut self, iterator: &mut S) {
        use crate::front::lower::probe::{Callee, signature};
        let slot = self.slot_of(iterator);
        let clone = Callee::new("clone", quote::quote!(#slot.items().bare()), signature(&[], None)).answer();
        self.assume(
            quote::quote!(#clone.is_builtin()),
            "call `cloned` with a `Clone` that is not derived".into(),
        );
    }

    fn assume_items_iterable(&mut self, iterator: &mut S) {
        let slot = self.slot_of(iterator);
        self.assume(
            quote::quote!(#slot.items().bare().is_iterable()),
            "`flatten` anything but ranges and arrays".into(),
        );
    }
}

/// The only expression of a block.
fn tail(expr: &mut S) -> &mut S {
    let is_block =
        matches!(expr, S::Block(block) if matches!(block.block.stmts[..], [syn::Stmt::Expr(_, None)]));
    match (is_block, expr) {
        (true, S::Block(block)) => match &mut block.block.stmts[0] {
            syn::Stmt::Expr(only, _) => only,
            _ => unreachable!("it has been matched"),
        },
        (_, expr) => expr,
    }
}

/// Makes the items those in `option`. At a `None` the sequence `ends`, or else goes on.
fn unwrap_items(items: &mut Sequence, option: Expr, ends: bool) {
    let is_none = option.clone().method("is_none", []);
    if ends {
        items.stop_if(is_none)
    } else {
        items.skip_if(is_none)
    }
    items.item = Op::Payload("Some".into()).of([option]).field(0);
}

fn nest(mut outer: Sequence, mut inner: Sequence) -> Sequence {
    outer.steps().append(&mut inner.setup);
    outer.levels.append(&mut inner.levels);
    Sequence {
        item: inner.item,
        ordinal: None,
        is_random: false,
        has_state: outer.has_state || inner.has_state,
        is_shaped: false,
        ..outer
    }
}
