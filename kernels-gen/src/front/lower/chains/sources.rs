//! The starts of chains: ranges, arrays, their pieces, and several chains at once.

use super::sequence::Sequence;
use crate::builtins::Family;
use crate::front::lower::Lowerer;
use crate::front::lower::captures::Need;
use crate::front::lower::probe::{Callee, pointee, signature};
use crate::front::report::Extent;
use crate::front::tokens::{bare, bare_mut, last_name, macro_arguments, name};
use crate::ir::{BinaryOp, Expr, Op};
use quote::quote;
use syn::Expr as S;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Range,
    /// `into_iter`, or rayon's like it.
    Into,
    /// A method that borrows an array.
    Borrowing {
        mutable: bool,
    },
    /// `iter::zip`, `izip!` and `iproduct!`, whose arguments are chains.
    Several,
}

/// The methods that borrow an array, with their numbers of arguments. Each may have `par_` and `_mut`.
const BORROWING: [(&str, usize); 10] = [
    ("iter", 0),
    ("windows", 1),
    ("chunks", 1),
    ("chunks_exact", 1),
    ("indexed_iter", 0),
    ("outer_iter", 0),
    ("axis_iter", 1),
    ("rows", 0),
    ("columns", 0),
    ("lanes", 1),
];

/// Methods of `std` that give iterators which kernels do not know.
pub const OTHER_ITERATORS: [&str; 8] =
    ["chars", "char_indices", "bytes", "lines", "keys", "values", "values_mut", "drain"];

fn stem(method: &str) -> &str {
    method.trim_start_matches("par_").trim_end_matches("_mut")
}

pub fn source_of(expr: &S) -> Option<Source> {
    match bare(expr) {
        S::Range(_) => Some(Source::Range),
        S::MethodCall(call) => match &*name(&call.method) {
            "into_iter" | "into_par_iter" if call.args.is_empty() => Some(Source::Into),
            method => BORROWING.contains(&(stem(method), call.args.len())).then(|| Source::Borrowing { mutable: method.ends_with("_mut") }),
        },
        S::Call(call) => matches!(bare(&call.func), S::Path(path) if last_name(&path.path) == "zip" && call.args.len() == 2).then_some(Source::Several),
        S::Macro(call) => matches!(&*last_name(&call.mac.path), "izip" | "iproduct").then_some(Source::Several),
        _ => None,
    }
}

/// Whether a method is `iter` or one of its kin.
pub fn is_plain_iterator(method: &str, arity: usize) -> bool {
    (stem(method), arity) == ("iter", 0)
}

/// The body of a function, if it is just `array.iter()` or the like.
pub fn passed_on(body: &mut syn::Block) -> Option<&mut S> {
    let [syn::Stmt::Expr(only, None)] = &mut body.stmts[..] else { return None };
    matches!(only, S::MethodCall(call) if is_plain_iterator(&name(&call.method), call.args.len()))
        .then_some(only)
}

fn len(array: &Expr) -> Expr {
    Op::Count { stops_early: false }.of([array.clone()])
}

impl Lowerer<'_> {
    /// Anything that a `for` can run over.
    pub(in crate::front::lower) fn sequence(&mut self, expr: &mut S) -> Sequence {
        let (extent, source) = (Extent::of_expr(expr), source_of(expr).filter(|_| self.is_chain(expr)));
        let is_chain = self.is_chain(expr);
        let mut items = match (source, bare_mut(expr)) {
            (Some(Source::Into), S::MethodCall(call)) => self.sequence(&mut call.receiver),
            (Some(Source::Borrowing { mutable }), call @ S::MethodCall(_)) => {
                self.borrowing(call, mutable, false)
            }
            (Some(Source::Several), several) => self.several(several),
            (None, S::MethodCall(call)) if is_chain || self.is_chain(&call.receiver) => self.adapter(call),
            (None, S::MethodCall(call))
                if OTHER_ITERATORS.iter().any(|known| call.method == known)
                    && !self.hints.has_method(&name(&call.method)) =>
            {
                let refused =
                    self.unsupported(call.method.span(), &format!("the iterator `{}`", call.method));
                self.items_of(refused)
            }
            (_, value) => {
                let source = self.iterable(value);
                self.items_of(source)
            }
        };
        items.setup = items.setup.into_iter().map(|step| self.located(extent, step)).collect();
        items
    }

    /// A range or an array, which is iterated by value or by reference as it is given.
    fn iterable(&mut self, expr: &mut S) -> Expr {
        let is_range = self.is_range(expr);
        let lowered = self.place(expr, Need::Given);
        if !is_range {
            let slot = self.slot_of_place(expr, Extent::of_expr(expr).0);
            let pointee = pointee(&slot);
            self.assume(quote!(#pointee.is_iterable()), "loop over anything but a range or an array".into());
            self.assume(quote!(!#slot.is_borrowed_iterator()), "use up a range that it borrows".into());
        }
        lowered
    }

    pub(super) fn items_of(&mut self, source: Expr) -> Sequence {
        let mut setup = Vec::new();
        let source = Expr::from(self.hold(source, false, &mut setup));
        self.counted(setup, len(&source), |position| Op::Item.of([source, position]))
    }

    /// The receiver of a method that is expected to be an array's, as a reference to that array.
    pub(super) fn elements_of(&mut self, expr: &mut S, mutable: bool, setup: &mut Vec<Expr>) -> Expr {
        let S::MethodCall(call) = expr else { unreachable!("the caller matched a method call") };
        let (method, span) = (name(&call.method), call.method.span());
        let is_guarded = !method.starts_with("par_") && self.may_be_wrapped(&call.receiver, &method);
        let array = self.place(&mut call.receiver, if mutable { Need::Mutable } else { Need::Shared });
        let slot = self.slot_of_place(&mut call.receiver, span);
        // A routine may stand for `iter`, and no routine has the empty name.
        let routine = if is_plain_iterator(&method, call.args.len()) { &method } else { "" };
        let mut answer =
            Callee { family: Family::Plain, ..Callee::new(routine, pointee(&slot), signature(&[], None)) }
                .answer();
        answer.extend(
            is_guarded
                .then(|| self.guard(&slot, &call.method, call.args.len()))
                .map(|guard| quote!(.unless_opposed(#guard))),
        );
        let callee = Some(self.ask(method, answer, Some(("iterator", &slot))));
        let array = Op::Call { name: "elements".into(), is_method: true, callee, ty: None }
            .of([array.borrowed(mutable)]);
        self.hold(array, false, setup).into()
    }

    /// The array that `array.iter()` runs over.
    pub(in crate::front::lower) fn array_of(&mut self, source: &mut S) -> Expr {
        let (mutable, mut setup) =
            (source_of(source) == Some(Source::Borrowing { mutable: true }), Vec::new());
        let array = self.elements_of(source, mutable, &mut setup);
        Expr::block(setup.into_iter().chain([array]))
    }

    /// In a `Zip`, the items of an ndarray keep their shape.
    pub(super) fn borrowing(&mut self, expr: &mut S, mutable: bool, in_zip: bool) -> Sequence {
        let mut setup = Vec::new();
        let array = self.elements_of(expr, mutable, &mut setup);
        let S::MethodCall(call) = expr else { unreachable!("the caller matched a method call") };
        let (method, has_axes) = (
            name(&call.method),
            in_zip || matches!(call.args.first().map(bare), Some(S::Tuple(_) | S::Array(_))),
        );
        let argument = call
            .args
            .first_mut()
            .map(|arg| self.expr(arg))
            .map(|arg| Expr::from(self.hold(arg, false, &mut setup)));
        if method.starts_with("par_") {
            let slot = self.slot_of(expr);
            self.assume_named(&slot, &["rayon::", "ndarray::"], &method);
        }
        let (whole, axis) = (array.clone(), |n: usize| Op::Tuple.of([n.into()]));
        let mut nonzero = |size: &Expr, what: &str| {
            setup.push(
                size.clone().compare(BinaryOp::Ne, 0).assert(&format!("{what} size must be non-zero"), []),
            )
        };
        match (stem(&method), argument) {
            ("iter", _) => self.counted(setup, len(&array), |position| Op::Item.of([array, position])),
            ("windows", Some(size)) if !has_axes => {
                nonzero(&size, "window");
                let count = (len(&array) + 1).method("saturating_sub", [size.clone()]);
                self.counted(setup, count, |position| Op::Subslice.of([array, position, size]))
            }
            ("chunks", Some(size)) => {
                nonzero(&size, "chunk");
                self.counted(setup, Op::Steps.of([len(&array), size.clone()]), |position| {
                    let start = position * size.clone();
                    Op::Subslice.of([array, start.clone(), size.method("min", [len(&whole) - start])])
                })
            }
            ("chunks_exact", Some(size)) => {
                nonzero(&size, "chunk");
                self.counted(setup, len(&array) / size.clone(), |position| {
                    Op::Subslice.of([array, position * size.clone(), size])
                })
            }
            ("windows", Some(size)) => {
                self.shaped(setup, whole.method("window_count", [size.clone()]), |at| {
                    array.method("window", [size, at])
                })
            }
            ("indexed_iter", _) => self.shaped(setup, whole.method("raw_dim", []), |at| {
                Expr::pair(at.clone().method("pattern", []), Op::Element.of([array, at]).borrowed(mutable))
            }),
            ("outer_iter" | "axis_iter", given) => {
                let axis = given.unwrap_or(axis(0));
                self.shaped(setup, Op::Tuple.of([whole.method("len_of", [axis.clone()])]), |at| {
                    array.method("index_axis", [axis, at.field(0)])
                })
            }
            (lanes, given) => {
                let axis = given.unwrap_or(axis(if lanes == "rows" { usize::MAX } else { 0 }));
                self.shaped(setup, whole.method("lane_count", [axis.clone()]), |at| {
                    array.method("lane", [axis, at])
                })
            }
        }
    }

    pub(super) fn shaped(
        &mut self,
        setup: Vec<Expr>,
        shape: Expr,
        item: impl FnOnce(Expr) -> Expr,
    ) -> Sequence {
        Sequence { is_shaped: true, ..self.counted(setup, shape, item) }
    }

    /// A reference to each element of an array, in its shape.
    pub(super) fn each_element(&mut self, setup: Vec<Expr>, array: Expr) -> Sequence {
        self.shaped(setup, array.clone().method("raw_dim", []), |at| {
            Op::Element.of([array, at]).borrowed(true)
        })
    }

    /// What ndarray's `Zip` takes.
    pub(super) fn producer(&mut self, expr: &mut S) -> Sequence {
        if let Some(Source::Borrowing { mutable }) = source_of(expr) {
            return self.borrowing(bare_mut(expr), mutable, true);
        }
        let (array, mut setup) = (self.iterable(expr), Vec::new());
        let array = self.hold(array.borrowed(false).method("elements", []), false, &mut setup);
        self.each_element(setup, array.into())
    }

    fn several(&mut self, expr: &mut S) -> Sequence {
        let (parts, is_product) = match expr {
            S::Call(call) => (call.args.iter_mut().map(|arg| self.sequence(arg)).collect::<Vec<_>>(), false),
            S::Macro(syn::ExprMacro { mac, .. }) => {
                let (name, mut args) = (last_name(&mac.path), macro_arguments(mac).unwrap_or_default());
                if args.len() < 2 || self.hints.defines_macro(&name) {
                    let refused = self.unsupported(Extent::of(mac), &format!("this use of `{name}!`"));
                    return self.items_of(refused);
                }
                let parts = args.iter_mut().map(|arg| self.sequence(arg)).collect();
                mac.tokens = quote!(#(#args),*);
                (parts, name == "iproduct")
            }
            _ => unreachable!("only these have several chains"),
        };
        let (extent, slot) = (Extent::of_expr(expr), self.slot_of(expr));
        self.assume_named(&slot, &["core::iter::adapters::", "itertools::"], "iterator");
        self.combine(parts, is_product, extent)
    }

    /// Tuples of the items of all the `parts`, side by side or in every combination.
    pub(super) fn combine(&mut self, parts: Vec<Sequence>, is_product: bool, extent: Extent) -> Sequence {
        let mut items = Vec::new();
        let join = |all: Option<Sequence>, mut part: Sequence| {
            items.push(self.held_item(&mut part));
            Some(match all {
                None => part,
                Some(all) if is_product => self.product(all, part, extent),
                Some(all) => self.side_by_side(all, part, extent),
            })
        };
        let all = parts.into_iter().fold(None, join).expect("there are parts");
        Sequence { item: Op::Tuple.with(items), ..all }
    }

    fn product(&mut self, mut outer: Sequence, mut inner: Sequence, extent: Extent) -> Sequence {
        if inner.has_state {
            self.unsupported(extent, "a product with an iterator that counts its items");
        }
        outer.setup.append(&mut inner.setup);
        outer.levels.append(&mut inner.levels);
        Sequence { ordinal: None, is_random: false, is_shaped: false, ..outer }
    }

    fn side_by_side(&mut self, first: Sequence, second: Sequence, extent: Extent) -> Sequence {
        let (mut first, mut second) = (self.flat(first), self.flat(second));
        first.setup.append(&mut second.setup);
        let is_plain = |items: &Sequence| items.is_dense() && !items.has_state;
        let is_swapped = !is_plain(&second);
        if is_swapped {
            std::mem::swap(&mut first.setup, &mut second.setup);
            std::mem::swap(&mut first, &mut second);
        }
        if !is_plain(&second) {
            self.unsupported(extent, "a `zip` of two iterators that both have a `filter`");
        }
        let ordinal = if is_plain(&first) {
            self.cut(&mut second, first.count());
            self.cut(&mut first, second.count());
            first.cut_off.append(&mut second.cut_off);
            self.limit(&mut first, second.count());
            first.position().into()
        } else {
            let ordinal = self.ordinal(&mut first);
            // Rust asks the left side first, and the right one only if that had an item.
            match is_swapped {
                true => self.limit(&mut first, second.count()),
                false => first.stop_if(ordinal.clone().compare(BinaryOp::Ge, second.count())),
            }
            ordinal
        };
        first.steps().push(Op::Let { var: second.position(), mutable: false, kept: false }.of([ordinal]));
        first.steps().append(second.steps());
        first.is_random &= second.is_random;
        first
    }
}
