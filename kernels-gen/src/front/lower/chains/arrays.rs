//! ndarray's loops over whole arrays: `Zip`, `azip!`, `mapv`, `sum_axis` and their kin.

use super::consumers::{Consumption, Yield, collected};
use super::sequence::Sequence;
use crate::front::lower::Lowerer;
use crate::front::lower::captures::Need;
use crate::front::report::Extent;
use crate::front::tokens::{bare, bare_mut, last_name, name, preface};
use crate::ir::{BinaryOp, Clauses, Expr, Op};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Expr as S, Token, parse_quote};

/// What each method gives, its number of arguments, and whether only ndarray has one of its name.
const OF_ARRAYS: [(&str, Yield, usize, bool); 17] = [
    ("mapv_inplace", Yield::Nothing, 1, true),
    ("map_inplace", Yield::Nothing, 1, true),
    ("zip_mut_with", Yield::Nothing, 2, true),
    ("scaled_add", Yield::Nothing, 2, true),
    ("assign", Yield::Nothing, 1, false),
    ("fill", Yield::Nothing, 1, false),
    ("for_each", Yield::Nothing, 1, false),
    ("mapv", Yield::Array, 1, true),
    ("mapv_into", Yield::Array, 1, true),
    ("map", Yield::Array, 1, false),
    ("sum_axis", Yield::Array, 1, true),
    ("map_axis", Yield::Array, 2, true),
    ("fold_axis", Yield::Array, 3, true),
    ("sum", Yield::Total, 0, false),
    ("product", Yield::Total, 0, false),
    ("fold", Yield::Value, 2, false),
    ("from_shape_fn", Yield::Array, 2, true),
];
const OF_ZIPS: [(&str, Yield, usize); 5] = [
    ("for_each", Yield::Nothing, 1),
    ("map_collect", Yield::Array, 1),
    ("fold", Yield::Value, 2),
    ("all", Yield::Value, 1),
    ("any", Yield::Value, 1),
];

/// Whether `expr` is `Zip::from(a).and(b)`, or the like.
pub fn is_zip(expr: &S) -> bool {
    match bare(expr) {
        S::MethodCall(call) => call.method == "and" && call.args.len() == 1 && is_zip(&call.receiver),
        S::Call(call) => matches!(bare(&call.func), S::Path(syn::ExprPath { path, .. })
            if call.args.len() == 1 && path.segments.iter().rev().nth(1).is_some_and(|owner| owner.ident == "Zip")
                && matches!(&*last_name(path), "from" | "indexed")),
        _ => false,
    }
}

type Producer = (syn::Pat, Option<S>);

/// The parts of `azip!((index i, x in a, ..) body)`: each pattern with its producer, if it has one, and the body.
pub fn azip_parts(mac: &syn::Macro) -> Option<(Vec<Producer>, S)> {
    fn part(input: ParseStream) -> syn::Result<Producer> {
        let is_index =
            input.fork().parse::<syn::Ident>().is_ok_and(|word| word == "index") && !input.peek2(Token![in]);
        is_index.then(|| input.parse::<syn::Ident>()).transpose()?;
        let pat = syn::Pat::parse_single(input)?;
        Ok((pat, (!is_index).then(|| input.parse::<Token![in]>().and_then(|_| input.parse())).transpose()?))
    }
    let whole = |input: ParseStream| {
        let head;
        syn::parenthesized!(head in input);
        Ok((head.parse_terminated(part, Token![,])?.into_iter().collect(), input.parse()?))
    };
    matches!(&*last_name(&mac.path), "azip" | "par_azip").then(|| mac.parse_body_with(whole).ok())?
}

/// The inverse of [`azip_parts`].
pub fn azip_tokens(parts: &[(syn::Pat, Option<S>)], body: &S) -> proc_macro2::TokenStream {
    let parts = parts.iter().map(|(pat, producer)| {
        producer.as_ref().map_or(quote!(index #pat), |producer| quote!(#pat in #producer))
    });
    quote!((#(#parts),*) #body)
}

pub fn root_yield(expr: &S, is_ndarray: &dyn Fn(&S) -> bool) -> Option<Yield> {
    let find = |method: &str, arity, is_sure: bool| {
        let method = method.trim_start_matches("par_");
        OF_ARRAYS
            .iter()
            .find(|known| (known.0, known.2) == (method, arity) && (known.3 || is_sure))
            .map(|known| known.1)
    };
    match bare(expr) {
        S::Macro(call) => azip_parts(&call.mac).map(|_| Yield::Nothing),
        S::Call(call) => {
            matches!(bare(&call.func), S::Path(path) if last_name(&path.path) == "from_shape_fn")
                .then(|| find("from_shape_fn", call.args.len(), true))?
        }
        S::MethodCall(call) if is_zip(&call.receiver) => {
            let method = name(&call.method);
            OF_ZIPS
                .iter()
                .find(|known| (known.0, known.2) == (method.trim_start_matches("par_"), call.args.len()))
                .map(|known| known.1)
        }
        S::MethodCall(call) => find(&name(&call.method), call.args.len(), is_ndarray(&call.receiver)),
        _ => None,
    }
}

impl Lowerer<'_> {
    /// Also says whether it gives a value.
    pub(super) fn consume_array(&mut self, expr: &mut S, is_root: bool) -> (Expr, bool) {
        let (extent, gives) = (Extent::of_expr(expr), root_yield(expr, &|_| true));
        let value = match expr {
            S::MethodCall(call)
                if !is_root && ["mapv", "mapv_into", "assign"].iter().any(|known| call.method == known) =>
            {
                let (method, mut setup) = (name(&call.method), Vec::new());
                let array = self.elements_of(expr, method == "assign", &mut setup);
                let S::MethodCall(call) = expr else { unreachable!("it has not changed") };
                let argument = if method == "assign" {
                    self.expr(&mut call.args[0])
                } else {
                    self.callable(&mut call.args[0], 1)
                };
                self.out.makes_arrays |= method != "assign";
                Expr::block(setup.into_iter().chain([array.method(&method, [argument])]))
            }
            _ if gives == Some(Yield::Array) && !is_root => {
                self.unsupported(extent, "a new ndarray, which needs a heap,")
            }
            S::Macro(call) => self.azip(&mut call.mac, is_root),
            S::Call(call) => {
                let (shape, mut setup) = (self.expr(&mut call.args[0]), Vec::new());
                let shape = self.hold(shape.method("as_shape", []), false, &mut setup);
                let items = self.shaped(setup, shape.into(), |at| at.method("pattern", []));
                let mut chain = Consumption { items, is_root };
                let element = self.applied(&mut call.args[1], &mut chain.items, false);
                self.make_array(chain, element)
            }
            S::MethodCall(call) if is_zip(&call.receiver) => self.consume_zip(call, is_root),
            _ => self.array_method(expr, is_root),
        };
        if gives == Some(Yield::Array) && is_root {
            let (slot, collected) = (self.slot_of(expr), collected());
            self.out.probe.after.push(quote!(#collected.holds(#slot.elements());));
        }
        (value, gives != Some(Yield::Nothing))
    }

    /// Pushes `element` for each position, and gives the shape.
    fn make_array(&mut self, chain: Consumption, element: Expr) -> Expr {
        let (push, shape) =
            (self.host_variable(collected(), Need::Push).method("push", [element]), chain.items.count());
        chain.run([push], shape)
    }

    /// Whether each of the ndarrays that give some items lies in memory in logical order.
    fn are_row_major(items: &Sequence) -> Vec<Expr> {
        let arrays = items.setup.iter().filter_map(|stmt| {
            match (&stmt.op, stmt.args.first().map(|value| &value.op)) {
                (Op::Let { var, .. }, Some(Op::Call { name, .. })) if name == "elements" => Some(*var),
                _ => None,
            }
        });
        arrays.map(|array| Expr::from(array).method("is_row_major", [])).collect()
    }

    /// ndarray lays a new array out as its source is, and a kernel only in logical order.
    fn require_row_major(items: &mut Sequence) {
        let checks = Self::are_row_major(items)
            .into_iter()
            .map(|is| is.assert("the layout is the host's to choose", []));
        items.setup.extend(checks);
    }

    /// ndarray's own loops go by memory, which matters only to some.
    fn note_order(items: &mut Sequence) {
        let all = Self::are_row_major(items).into_iter().fold(true.into(), Expr::and);
        items.setup.push(all.method("note_order", []));
    }

    fn array_method(&mut self, expr: &mut S, is_root: bool) -> Expr {
        let S::MethodCall(call) = expr else { unreachable!("the other forms have been matched") };
        let (method, mut setup) = (name(&call.method).trim_start_matches("par_").to_owned(), Vec::new());
        let is_changed = matches!(
            &*method,
            "mapv_inplace" | "map_inplace" | "zip_mut_with" | "scaled_add" | "assign" | "fill"
        );
        let array = self.elements_of(expr, is_changed, &mut setup);
        // Only an ndarray has `ndim`, so the linker refuses any other array.
        setup.push(array.clone().method("ndim", []));
        let S::MethodCall(call) = expr else { unreachable!("it has not changed") };
        if method.ends_with("_axis") {
            return self.along_axis(&method, Vec::from_iter(&mut call.args), setup, array);
        }
        let mut chain = Consumption { items: self.each_element(setup, array), is_root };
        let (item, items) = (self.held_item(&mut chain.items), &mut chain.items);
        let element = item.clone().dereferenced();
        let body = match (&*method, &mut Vec::from_iter(&mut call.args)[..]) {
            ("sum" | "product", _) => {
                return self.total(expr, chain, method == "sum", None);
            }
            ("fold", [start, step]) => {
                Self::note_order(items);
                return self.fold(start, step, vec![item], chain);
            }
            ("mapv" | "map", [change]) => {
                let value =
                    self.function_of(change, 1, items).apply([if method == "map" { item } else { element }]);
                Self::require_row_major(items);
                return self.make_array(chain, value);
            }
            ("fill", [value]) => element.assign(self.argument(value, items)),
            ("mapv_inplace", [change]) => {
                element.clone().assign(self.function_of(change, 1, items).apply([element]))
            }
            ("assign", [other]) => element.assign(self.beside(other, items, true).dereferenced()),
            ("zip_mut_with", [other, change]) => {
                let other = self.beside(other, items, is_root);
                self.function_of(change, 2, items).apply([item, other])
            }
            ("scaled_add", [scale, other]) => {
                let term =
                    self.argument(scale, items).compare(BinaryOp::Mul, self.beside(other, items, is_root));
                Op::Compound(BinaryOp::Add, None).of([element, term])
            }
            (_, args) => self.function_of(args[0], 1, items).apply([item]),
        };
        Self::note_order(&mut chain.items);
        chain.run([body], Expr::unit())
    }

    /// An element for each lane along an axis.
    fn along_axis(&mut self, method: &str, mut args: Vec<&mut S>, mut setup: Vec<Expr>, array: Expr) -> Expr {
        let axis = self.expr(args[0]);
        let axis = Expr::from(self.hold(axis, false, &mut setup));
        let mut items = self.shaped(setup, array.clone().method("lane_count", [axis.clone()]), |at| {
            array.method("lane", [axis, at])
        });
        Self::require_row_major(&mut items);
        let element = match &mut args[1..] {
            [start, step] if method == "fold_axis" => {
                let (start, step) = (self.argument(start, &mut items), self.function_of(step, 2, &mut items));
                let mut lane = self.items_of(items.item.clone());
                let total = self.hold(start, true, &mut lane.setup);
                let update = Expr::from(total)
                    .assign(step.apply([Expr::from(total).borrowed(false), lane.item.clone()]));
                Consumption { items: lane, is_root: false }.run([update], total)
            }
            [change] => self.applied(change, &mut items, false),
            _ => items.item.clone().method("sum", []),
        };
        self.make_array(Consumption { items, is_root: true }, element)
    }

    /// The item of another producer of the same shape. If the shapes differ, the host broadcasts or panics: a panic
    /// before a kernel's loop leaves it to the host, but one inside will not do unless it `may_panic`.
    fn beside(&mut self, producer: &mut S, items: &mut Sequence, may_panic: bool) -> Expr {
        let mut other = self.producer(producer);
        let agrees = if may_panic {
            items.count().compare(BinaryOp::Eq, other.count()).assert("Zip: Producer dimension mismatch", [])
        } else {
            items.count().method("expect_shape", [other.count()])
        };
        items.setup.extend(std::mem::take(&mut other.setup).into_iter().chain([agrees]));
        let position =
            Op::Let { var: other.position(), mutable: false, kept: false }.of([items.position().into()]);
        items.steps().push(position);
        self.hold(other.item, false, items.steps()).into()
    }

    /// The positions of a `Zip`, and its items at each.
    fn zip(&mut self, expr: &mut S) -> (Sequence, Vec<Expr>) {
        let expr = bare_mut(expr);
        let S::Call(call) = expr else {
            let S::MethodCall(call) = expr else { unreachable!("it is a `Zip`") };
            let (mut items, mut values) = self.zip(&mut call.receiver);
            values.push(self.beside(&mut call.args[0], &mut items, true));
            return (items, values);
        };
        let is_indexed = matches!(bare(&call.func), S::Path(path) if last_name(&path.path) == "indexed");
        let mut items = self.producer(&mut call.args[0]);
        let index = is_indexed.then(|| Expr::from(items.position()).method("pattern", []));
        let (values, slot) =
            (index.into_iter().chain([self.held_item(&mut items)]).collect(), self.slot_of(expr));
        self.assume_named(&slot, &["ndarray::"], "Zip");
        (items, values)
    }

    fn consume_zip(&mut self, call: &mut syn::ExprMethodCall, is_root: bool) -> Expr {
        let ((items, values), method) = (self.zip(&mut call.receiver), name(&call.method));
        let mut chain = Consumption { items, is_root };
        Self::note_order(&mut chain.items);
        if let [start, step] = &mut Vec::from_iter(&mut call.args)[..] {
            return self.fold(start, step, values, chain);
        }
        let value = Op::Apply.with(
            [self.function_of(&mut call.args[0], values.len(), &mut chain.items)].into_iter().chain(values),
        );
        match method.trim_start_matches("par_") {
            "for_each" => chain.run([value], Expr::unit()),
            "map_collect" => {
                Self::require_row_major(&mut chain.items);
                self.make_array(chain, value)
            }
            _ => self.decide(value, method == "any", chain),
        }
    }

    fn azip(&mut self, mac: &mut syn::Macro, is_root: bool) -> Expr {
        let (mut parts, mut body) = azip_parts(mac).expect("the caller has parsed it");
        let (mut items, mut values) = (None, Vec::new());
        for producer in parts.iter_mut().filter_map(|part| part.1.as_mut()) {
            values.push(match &mut items {
                Some(items) => self.beside(producer, items, true),
                None => {
                    let first = items.insert(self.producer(producer));
                    self.held_item(first)
                }
            });
        }
        let Some(mut items) = items.filter(|_| !self.hints.defines_macro(&last_name(&mac.path))) else {
            return self.unsupported(Extent::of(mac), "this macro");
        };
        values.splice(0..0, parts[0].1.is_none().then(|| Expr::from(items.position()).method("pattern", [])));
        let (params, value) =
            self.function(parts.iter_mut().map(|part| &mut part.0), |this| this.expr(&mut body));
        preface(&mut body, [parse_quote!(loop {};)]);
        mac.tokens = azip_tokens(&parts, &body);
        Self::note_order(&mut items);
        items.run(
            Op::Apply.with([Op::Closure(params).of([value])].into_iter().chain(values)),
            Clauses::default(),
            is_root,
        )
    }
}
