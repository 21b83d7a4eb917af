//! The ends of chains, each as the loop that it stands for.

use super::sequence::Sequence;
use crate::front::lower::Lowerer;
use crate::front::lower::captures::{HostPath, Need};
use crate::front::lower::expr::comparison;
use crate::front::lower::probe::{Callee, signature};
use crate::front::report::Extent;
use crate::front::tokens::{as_ident, bare, bare_mut, hidden, name, runtime, spelling};
use crate::ir::{BinaryOp, Clauses, Expr, Op, Var};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Expr as S;

/// Each with its numbers of arguments.
const CONSUMERS: [(&str, &[usize]); 30] = [
    ("for_each", &[1]),
    ("sum", &[0]),
    ("product", &[0]),
    ("count", &[0]),
    ("len", &[0]),
    ("fold", &[2]),
    ("reduce", &[1, 2]),
    ("reduce_with", &[1]),
    ("min", &[0]),
    ("max", &[0]),
    ("min_by", &[1]),
    ("max_by", &[1]),
    ("min_by_key", &[1]),
    ("max_by_key", &[1]),
    ("any", &[1]),
    ("all", &[1]),
    ("find", &[1]),
    ("find_first", &[1]),
    ("find_any", &[1]),
    ("find_map", &[1]),
    ("position", &[1]),
    ("position_first", &[1]),
    ("position_any", &[1]),
    ("rposition", &[1]),
    ("rfind", &[1]),
    ("next", &[0]),
    ("nth", &[1]),
    ("last", &[0]),
    ("collect", &[0]),
    ("unzip", &[0]),
];

/// The routine that stands for an `impl Sum`. It is given whether it is to start, the total so far, and an item.
pub const SUM: &str = "__hetdsl_sum";

/// rayon's `fold` takes a closure to start from, and gives an iterator of partial results.
pub(super) fn is_partial_fold(call: &syn::ExprMethodCall) -> bool {
    call.method == "fold" && call.args.len() == 2 && matches!(bare(&call.args[0]), S::Closure(_))
}

pub fn is_consumer(call: &syn::ExprMethodCall) -> bool {
    !is_partial_fold(call)
        && CONSUMERS.iter().any(|(name, arities)| call.method == name && arities.contains(&call.args.len()))
}

/// What a chain that is a kernel gives the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Yield {
    Nothing,
    /// A value of a type that follows from the chain.
    Value,
    /// A number whose type may follow only from later code.
    Total,
    /// Items, in order.
    Items,
    /// Pairs, which the host takes apart.
    Pairs,
    /// The elements of an ndarray, and its shape as the value.
    Array,
}

/// What `expr` would give as a kernel, if it has the form of one.
pub fn root_yield(expr: &S, is_chain: &dyn Fn(&S) -> bool, is_ndarray: &dyn Fn(&S) -> bool) -> Option<Yield> {
    let S::MethodCall(call) = bare(expr) else { return super::arrays::root_yield(expr, is_ndarray) };
    match &*name(&call.method) {
        "extend" if call.args.len() == 1 && is_chain(&call.args[0]) => Some(Yield::Nothing),
        _ if super::is_sort(call) => Some(Yield::Nothing),
        _ if !is_consumer(call) || !is_chain(&call.receiver) => super::arrays::root_yield(expr, is_ndarray),
        "len" | "next" | "nth" => None,
        "for_each" => Some(Yield::Nothing),
        "sum" | "product" => Some(Yield::Total),
        "collect" => Some(Yield::Items),
        "unzip" => Some(Yield::Pairs),
        _ => Some(Yield::Value),
    }
}

/// The host's variables that take a chain's value and its items.
pub fn result() -> Ident {
    hidden("__result")
}

pub fn collected() -> Ident {
    hidden("__collected")
}

/// A chain that is being consumed.
pub(super) struct Consumption {
    pub items: Sequence,
    pub is_root: bool,
}

impl Consumption {
    /// Runs `body` for each item, and then gives `value`.
    pub fn run(self, body: impl IntoIterator<Item = Expr>, value: impl Into<Expr>) -> Expr {
        let mut loops = self.items.run(Expr::block(body), Clauses::default(), self.is_root);
        loops.args.push(value.into());
        loops
    }
}

impl Lowerer<'_> {
    /// `expr` is a method call on a chain, or one of ndarray's calls that [`root_yield`] knows.
    pub(in crate::front::lower) fn consume(&mut self, expr: &mut S, is_root: bool) -> Expr {
        let (value, gives) = self.consumed(expr, is_root);
        if is_root && gives { Expr { at: value.at, ..self.give(value) } } else { value }
    }

    /// Hands a kernel's value to the host.
    pub(in crate::front::lower) fn give(&mut self, value: Expr) -> Expr {
        self.host_variable(result(), Need::Output).assign(value)
    }

    /// Also says whether the chain has a value.
    pub(in crate::front::lower) fn consumed(&mut self, expr: &mut S, is_root: bool) -> (Expr, bool) {
        let (extent, expr) = (Extent::of_expr(expr), bare_mut(expr));
        let (value, gives) = match expr {
            S::MethodCall(call) if is_root && call.method == "extend" => {
                let (vec, items) =
                    (self.place(&mut call.receiver, Need::Push), self.sequence(&mut call.args[0]));
                let push = vec.method("push", [items.item.clone().dereferenced()]);
                (Consumption { items, is_root }.run([push], Expr::unit()), false)
            }
            S::MethodCall(call) if super::is_sort(call) && is_root => (self.sort(expr), false),
            S::MethodCall(call) if super::is_sort(call) => (self.small_sort(expr), false),
            S::MethodCall(call) if self.is_chain(&call.receiver) => {
                let gives = call.method != "for_each" && call.method != "collect" && call.method != "unzip";
                (self.consume_chain(expr, is_root), gives)
            }
            _ => self.consume_array(expr, is_root),
        };
        (self.located(extent, value), gives)
    }

    /// Allows the `collect` that gives the value of `expr`, or of the closure that it is. Gives its number.
    pub(in crate::front::lower) fn expect_collection(&mut self, expr: &S) -> Option<usize> {
        match bare(expr) {
            S::Closure(closure) => self.expect_collection(&closure.body),
            S::Block(block) => match block.block.stmts.last()? {
                syn::Stmt::Expr(last, None) => self.expect_collection(last),
                _ => None,
            },
            S::MethodCall(call) if call.method == "collect" => {
                self.collections.push((call.method.span().start(), None));
                Some(self.collections.len() - 1)
            }
            _ => None,
        }
    }

    pub(super) fn host_variable(&mut self, root: Ident, need: Need) -> Expr {
        self.add_capture(HostPath { root, fields: Vec::new(), need, is_given: false, binding: None })
    }

    fn consume_chain(&mut self, expr: &mut S, is_root: bool) -> Expr {
        let S::MethodCall(call) = expr else { unreachable!("only a method consumes a chain") };
        let (method, span) = (name(&call.method), call.method.span());
        if !is_consumer(call) || method == "unzip" && !is_root {
            return self.unsupported(span, &format!("an iterator that ends in `{method}`"));
        }
        let advances = method.contains("find")
            || method.contains("position")
            || ["next", "nth", "any", "all"].contains(&&*method);
        if advances && as_ident(&call.receiver).is_some() {
            return self
                .unsupported(span, &format!("`{method}` of a variable, which it leaves partly used up,"));
        }
        // rayon may cut the items in any way, so one piece will do.
        if let S::MethodCall(partial) = bare_mut(&mut call.receiver)
            && is_partial_fold(partial)
            && matches!((&*method, call.args.len()), ("sum", 0) | ("reduce", 2))
        {
            let chain = Consumption { items: self.sequence(&mut partial.receiver), is_root };
            let (start, item) = (self.callable(&mut partial.args[0], 0).apply([]), chain.items.item.clone());
            let piece = self.fold_from(start, &mut partial.args[1], vec![item], chain);
            let [identity, step] = &mut Vec::from_iter(&mut call.args)[..] else { return piece };
            let start = self.callable(identity, 0).apply([]);
            return self.callable(step, 2).apply([start, piece]);
        }
        let row = match bare(&call.receiver) {
            S::MethodCall(last) if is_root && method == "collect" && last.method == "map" => {
                last.args.first().and_then(|change| self.expect_collection(change))
            }
            _ => None,
        };
        let mut chain = Consumption { items: self.sequence(&mut call.receiver), is_root };
        let items = &mut chain.items;
        match (&*method, &mut Vec::from_iter(&mut call.args)[..]) {
            ("for_each", [body]) => {
                let body = self.applied(body, items, false);
                chain.run([body], Expr::unit())
            }
            ("collect", []) if !is_root => {
                let (is_written, item) = (call.turbofish.is_some(), self.slot_of(&mut call.receiver));
                match self.collections.iter_mut().rfind(|known| known.0 == span.start()) {
                    Some(known) => known.1 = Some(item),
                    None if is_written => {}
                    None => return self.unsupported(span, "a `collect` whose type is not written"),
                }
                let slot = self.slot_of(expr);
                self.assume(
                    quote!(#slot.is_named(&["alloc::vec::Vec<"])),
                    "collect into anything but a `Vec`".into(),
                );
                self.out.makes_arrays = true;
                self.flat(chain.items).collected().unwrap_or_else(|| {
                    self.unsupported(span, "a `collect` after a `filter` or the like, which needs a heap,")
                })
            }
            ("collect" | "unzip", []) => {
                let (slot, collected) = (self.slot_of(&mut call.receiver), collected());
                // Only later code may tell a row's type, so it is taken for a `Vec`, and that is checked as the kernel is linked.
                let row = row.and_then(|row| self.collections[row].1.as_ref());
                let item = row.map_or_else(|| quote!(#slot.items()), |row| quote!(#row.items().in_vec()));
                self.out.probe.after.push(quote!(#collected.holds(#item);));
                let push = self.host_variable(collected, Need::Push).method("push", [items.item.clone()]);
                chain.run([push], Expr::unit())
            }
            ("sum" | "product", []) => {
                let items = self.slot_of(&mut call.receiver);
                self.total(expr, chain, method == "sum", Some(quote!(#items.items())))
            }
            // It makes no item.
            ("len", []) if items.is_dense() => {
                let items = self.flat(chain.items);
                Expr::block(items.setup.clone().into_iter().chain([items.count()]))
            }
            ("count", []) => {
                let count = self.hold(0.into(), true, &mut items.setup);
                chain.run([Expr::from(count).assign(count + 1)], count)
            }
            ("len", []) => {
                self.unsupported(span, "the `len` of an iterator that skips what a closure has made")
            }
            ("fold", [start, step]) => {
                let item = items.item.clone();
                self.fold(start, step, vec![item], chain)
            }
            // rayon's, which starts from the value of a closure.
            ("reduce", [identity, step]) => {
                let (start, item) = (self.callable(identity, 0).apply([]), items.item.clone());
                self.fold_from(start, step, vec![item], chain)
            }
            ("reduce" | "reduce_with", [step]) => self.reduce(step, chain),
            ("last", []) => self.keep(chain, |_, _, _| true.into()),
            ("any" | "all", [test]) => {
                let passes = self.applied(test, items, false);
                self.decide(passes, method == "any", chain)
            }
            ("find_map", [change]) => {
                let option = self.applied(change, items, false);
                self.first(
                    chain,
                    option.clone().method("is_some", []),
                    Op::Payload("Some".into()).of([option]).field(0),
                )
            }
            ("next", []) => {
                let item = self.held_item(items);
                self.first(chain, true.into(), item)
            }
            ("nth", [wanted]) => {
                chain.items = self.flat(chain.items);
                let (wanted, item) =
                    (self.argument(wanted, &mut chain.items), self.held_item(&mut chain.items));
                let is_wanted = self.ordinal(&mut chain.items).compare(BinaryOp::Eq, wanted);
                self.first(chain, is_wanted, item)
            }
            ("rposition" | "rfind", [_]) if items.has_state => {
                self.unsupported(span, &format!("`{method}` after a `scan` or the like"))
            }
            ("rposition" | "rfind", [test]) => {
                chain.items = self.flat(chain.items);
                let (ordinal, items) = (chain.items.ordinal.clone(), &mut chain.items);
                self.reverse(items);
                let (passes, item) = (self.applied(test, items, method == "rfind"), items.item.clone());
                self.first(chain, passes, ordinal.filter(|_| method == "rposition").unwrap_or(item))
            }
            (_, [test]) if method.starts_with("find") => {
                let (passes, item) = (self.applied(test, items, true), items.item.clone());
                self.first(chain, passes, item)
            }
            (_, [test]) if method.starts_with("position") => {
                chain.items = self.flat(chain.items);
                let (ordinal, passes) =
                    (self.ordinal(&mut chain.items), self.applied(test, &mut chain.items, false));
                self.first(chain, passes, ordinal)
            }
            _ => self.extreme(call, chain),
        }
    }

    pub(super) fn fold(
        &mut self,
        start: &mut S,
        step: &mut S,
        values: Vec<Expr>,
        chain: Consumption,
    ) -> Expr {
        let start = self.expr(start);
        self.fold_from(start, step, values, chain)
    }

    fn fold_from(&mut self, start: Expr, step: &mut S, values: Vec<Expr>, mut chain: Consumption) -> Expr {
        let total = self.hold(start, true, &mut chain.items.setup);
        let step = self.function_of(step, 1 + values.len(), &mut chain.items);
        chain.run(
            [Expr::from(total).assign(Op::Apply.with([step, total.into()].into_iter().chain(values)))],
            total,
        )
    }

    /// `any`, or else `all`.
    pub(super) fn decide(&mut self, passes: Expr, is_any: bool, mut chain: Consumption) -> Expr {
        let outcome = self.hold((!is_any).into(), true, &mut chain.items.setup);
        let decide =
            Expr::block([Expr::from(outcome).assign(is_any), Expr::leave(chain.items.end(), Expr::unit())]);
        chain.run([if is_any { passes } else { !passes }.then(decide)], outcome)
    }

    /// The type of a sum may be settled only by later code, so it is looked up at run time. A type of the user's is
    /// added up by the routine that its `Sum` gives, which is found by the slot of the `items`. An ndarray has none.
    pub(super) fn total(
        &mut self,
        expr: &mut S,
        mut chain: Consumption,
        is_sum: bool,
        items: Option<TokenStream>,
    ) -> Expr {
        let written = match expr {
            S::MethodCall(syn::ExprMethodCall { turbofish: Some(turbofish), .. }) => {
                spelling(&turbofish.args)
            }
            _ => String::new(),
        };
        let slot = self.slot_of(expr);
        let ty = Some(self.ask(written, quote!(#slot.registered()), None));
        let (runtime, is_of_ndarray) = (runtime(), items.is_none());
        let items = items.unwrap_or(quote!(#runtime::NOTHING));
        let own = quote!(#items.bare());
        let inputs = signature(&[quote!(#runtime::Slot::<bool>::new()), own.clone(), items], None);
        let routine = Callee::new(SUM, own.clone(), inputs).answer();
        let callee = is_sum.then(|| self.ask("sum".into(), quote!(#routine.or_builtin(#own, #slot)), None));
        let call = |name: &str| Op::Call { name: name.into(), is_method: false, callee, ty };
        let start = match is_sum {
            // ndarray starts from 0, and an iterator from -0.
            true if is_of_ndarray => {
                Op::Call { name: "zero".into(), is_method: false, callee: None, ty }.of([])
            }
            true => call("::sum").of([true.into(), Expr::unit(), Expr::unit()]),
            false => call("one").of([]),
        };
        let (total, item) =
            (self.hold(start, true, &mut chain.items.setup), self.held_item(&mut chain.items));
        let next = if is_sum {
            call("::sum").of([false.into(), total.into(), item])
        } else {
            Expr::from(total).compare(BinaryOp::Mul, item)
        };
        chain.run([Expr::from(total).assign(next)], total)
    }

    /// A variable that has no value until an item gives it one like `value`.
    fn unset_like(&mut self, value: &Expr, chain: &mut Consumption) -> Var {
        self.seeded(value, false, chain)
    }

    fn seeded(&mut self, value: &Expr, is_first: bool, chain: &mut Consumption) -> Var {
        let var = self.var("");
        chain.items.setup.push(Op::Let { var, mutable: true, kept: false }.of([]));
        if chain.is_root {
            chain.items.steps().push(Op::Seed { is_first }.of([var.into(), value.clone()]));
        }
        var
    }

    fn first(&mut self, mut chain: Consumption, passes: Expr, value: Expr) -> Expr {
        let (found, kept) =
            (self.hold(false.into(), true, &mut chain.items.setup), self.unset_like(&value, &mut chain));
        let keep = Expr::block([
            Expr::from(kept).assign(value),
            Expr::from(found).assign(true),
            Expr::leave(chain.items.end(), Expr::unit()),
        ]);
        chain.run([passes.then(keep)], Expr::from(found).method("then_some", [kept.into()]))
    }

    /// The last item that `wins`. That is given whether there is one so far, that one and the new one.
    fn keep(&mut self, mut chain: Consumption, wins: impl FnOnce(Expr, Expr, Expr) -> Expr) -> Expr {
        let item = self.held_item(&mut chain.items);
        let (found, kept) =
            (self.hold(false.into(), true, &mut chain.items.setup), self.unset_like(&item, &mut chain));
        let keep = wins(found.into(), kept.into(), item.clone()).then(Expr::from(kept).assign(item));
        chain
            .run([keep, Expr::from(found).assign(true)], Expr::from(found).method("then_some", [kept.into()]))
    }

    /// A kernel starts from its operator's identity, so it takes only such operators as have one.
    fn reduce(&mut self, step: &mut S, mut chain: Consumption) -> Expr {
        let (step, item) = (self.function_of(step, 2, &mut chain.items), self.held_item(&mut chain.items));
        let (found, total) =
            (self.hold(false.into(), true, &mut chain.items.setup), self.seeded(&item, true, &mut chain));
        let combined = step.apply([total.into(), item.clone()]);
        let update = Expr::from(total).assign(if chain.is_root {
            combined
        } else {
            Expr::from(found).choose(combined, item)
        });
        chain.run(
            [update, Expr::from(found).assign(true)],
            Expr::from(found).method("then_some", [total.into()]),
        )
    }

    /// A function of a reference to an item, and the slot of the type that it gives.
    pub(super) fn key_function(&mut self, function: &mut S) -> (Expr, Ident) {
        if !matches!(bare(function), S::Closure(_)) {
            let item = hidden("__item");
            *function = syn::parse_quote!(|#item| #function(#item));
        }
        let (key, slot) = (self.expr(function), self.slot(Extent::of_expr(function).0));
        if let S::Closure(closure) = bare_mut(function) {
            crate::front::lower::probe::pin(&mut closure.body, &slot);
        }
        (key, slot)
    }

    /// `min`, `max` and their kin. Of equal items, the least is the first and the greatest is the last.
    fn extreme(&mut self, call: &mut syn::ExprMethodCall, mut chain: Consumption) -> Expr {
        let method = name(&call.method);
        let mut order = if method.starts_with("min") { BinaryOp::Lt } else { BinaryOp::Ge };
        let (item, items) = (self.held_item(&mut chain.items), self.slot_of(&mut call.receiver));
        let (key, keys) = match call.args.first_mut() {
            None => (item, quote!(#items.items())),
            Some(function) if method.ends_with("key") => {
                let (key, slot) = self.key_function(function);
                let key = Expr::from(self.hold(key, false, &mut chain.items.setup));
                (key.apply([item.borrowed(false)]), quote!(#slot))
            }
            Some(compare) => match super::comparators::direction(compare).filter(|_| chain.is_root) {
                Some(is_reversed) => {
                    order = if is_reversed { order.mirrored() } else { order };
                    let mut compare = self.expr(compare);
                    super::comparators::to_key(&mut compare);
                    let key = self.hold(
                        compare.apply([item.clone().borrowed(false), item.borrowed(false)]),
                        false,
                        chain.items.steps(),
                    );
                    // What a NaN does depends on the comparator and on the order of the items.
                    chain.items.steps().push(Op::GiveUp.of([Expr::from(key).compare(BinaryOp::Ne, key)]));
                    (key.into(), quote!())
                }
                None => {
                    let compare = self.function_of(compare, 2, &mut chain.items);
                    let test = if order == BinaryOp::Lt { "is_gt" } else { "is_le" };
                    return self.keep(chain, |found, kept, new| {
                        (!found)
                            .or(compare.apply([kept.borrowed(false), new.borrowed(false)]).method(test, []))
                    });
                }
            },
        };
        let (is_root, name) = (chain.is_root, if order == BinaryOp::Lt { "lt" } else { "ge" });
        let key = Expr::from(self.hold(
            if is_root { key.method("key", []) } else { key },
            false,
            chain.items.steps(),
        ));
        if is_root && !keys.is_empty() {
            let order = comparison(name, quote!(#keys.bare().bare()), quote!(#keys.bare().bare())).answer();
            self.assume(
                quote!(#order.is_builtin()),
                format!("call `{method}` with an `Ord` that is not derived"),
            );
        }
        let callee = (!is_root).then(|| {
            let keys = quote!(#keys.bare().bare());
            self.ask(name.into(), comparison(name, keys.clone(), keys).answer(), Some(("comparison", &items)))
        });
        let best = self.unset_like(&key, &mut chain);
        let item = chain.items.item.clone();
        let (found, kept) =
            (self.hold(false.into(), true, &mut chain.items.setup), self.unset_like(&item, &mut chain));
        let wins = Op::Binary(order, callee).of([key.clone(), best.into()]);
        let keep = Expr::block([Expr::from(best).assign(key), Expr::from(kept).assign(item)]);
        let body = [
            if is_root { wins } else { (!Expr::from(found)).or(wins) }.then(keep),
            Expr::from(found).assign(true),
        ];
        chain.run(body, Expr::from(found).method("then_some", [kept.into()]))
    }
}
