//! Iterators, as a count and a way to make the n-th item; and the methods that consume them.
//!
//! The counts keep to a few forms (`max(end, start) - start` above all), which the prover and the range
//! analysis know.

use super::flow::Target;
use super::place::subslice;
use super::term::Term;
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::ir::{BinaryOp, By, Consumer, Expr, Hole, Iter};
use crate::types::{Scalar, Type};

pub struct Sequence<'a> {
    /// How many items there are before any filter.
    pub count: Term<'a>,
    items: Items<'a>,
    filtered: bool,
}

enum Items<'a> {
    From(Term<'a>),
    Elements {
        array: Value<'a>,
        borrowed: bool,
    },
    /// Sub-slices of `size` elements that start `step` apart. The last is cut at `end`, if that is given.
    Slices {
        array: Value<'a>,
        size: Term<'a>,
        step: Term<'a>,
        end: Option<Term<'a>>,
    },
    Rev(Box<Sequence<'a>>),
    /// The items at `first + n * step`.
    Every {
        inner: Box<Sequence<'a>>,
        first: Term<'a>,
        step: Term<'a>,
    },
    Zip(Box<[Sequence<'a>; 2]>),
    Copied(Box<Sequence<'a>>),
    Map(Box<Sequence<'a>>, Value<'a>),
    Filter(Box<Sequence<'a>>, Value<'a>),
}

/// `count / step`, rounded up without overflow.
fn steps<'a>(count: Term<'a>, step: Term<'a>) -> Term<'a> {
    if step.is(1) { count } else { count.like(0).lt(count).select((count - 1) / step + 1, 0) }
}

/// Only a loop that `stops_early` can end if it is over all of a 64-bit type, whose count does not fit.
fn range_count<'a>(start: Term<'a>, end: Term<'a>, inclusive: bool, stops_early: bool) -> Term<'a> {
    let wide = if start.ty.is_signed() { Scalar::I64 } else { Scalar::U64 };
    let (first, last) = (start.cast(wide), end.cast(wide));
    if !inclusive || start.ty != wide {
        return (last + i128::from(inclusive)).excess(first).cast(Scalar::U64);
    }
    let gap = (last - first).cast(Scalar::U64);
    let may_be_all = stops_early && (start.leaf().is_none() || start.is(wide.limits().0));
    first.le(last).select(if may_be_all { gap.min(-2) } else { gap } + 1, 0)
}

impl<'a> Linker<'a> {
    pub(super) fn sequence(&mut self, iter: &'a Iter, stops_early: bool) -> Flow<Sequence<'a>> {
        let (zero, one) = (self.usize(0), self.usize(1));
        let mut filtered = false;
        // An adapter that goes by position cannot follow a filter.
        let mut inner = |this: &mut Self, iter, by_position: bool| {
            let inner = this.sequence(iter, stops_early)?;
            if by_position && inner.filtered {
                return this
                    .refuse("count or pair the items that a `filter` leaves; use an `if` in the loop");
            }
            filtered = inner.filtered;
            Ok(Box::new(inner))
        };
        let (count, items) = match iter {
            Iter::Range { start, end, inclusive } => {
                let (start, end) = (self.term(start)?.hint("start"), self.term(end)?.hint("end"));
                (range_count(start, end, *inclusive, stops_early), Items::From(start))
            }
            Iter::Elements { array, by } => {
                let place = if *by == By::Mutable { self.mutable_place(array)? } else { self.place(array)? };
                let borrowed = *by != By::Into || self.target(&place).is_some();
                let array = if borrowed { self.peel(&place) } else { self.read(&place)? };
                if !matches!(self.kind(&array), Some(Kind::Array(..))) {
                    return self.refuse("loop over this value");
                }
                (self.len(&array)?, Items::Elements { array, borrowed })
            }
            Iter::Windows { array, size } => {
                let (array, size) = self.pieces(array, size, "window")?;
                ((self.len(&array)? + 1).excess(size), Items::Slices { array, size, step: one, end: None })
            }
            Iter::Chunks { array, size, exact, .. } => {
                let (array, size) = self.pieces(array, size, "chunk")?;
                let len = self.len(&array)?;
                let (count, end) = if *exact { (len / size, None) } else { (steps(len, size), Some(len)) };
                (count, Items::Slices { array, size, step: size, end })
            }
            Iter::Rev(iter) => inner(self, iter, false).map(|inner| (inner.count, Items::Rev(inner)))?,
            Iter::Copied(iter) => {
                inner(self, iter, false).map(|inner| (inner.count, Items::Copied(inner)))?
            }
            Iter::StepBy(iter, step) => {
                let (inner, step) = (inner(self, iter, true)?, self.term(step)?);
                self.check(step.ne(0), "assertion failed: step != 0", &[])?;
                (steps(inner.count, step), Items::Every { inner, first: zero, step })
            }
            Iter::Skip(iter, first) => {
                let (inner, first) = (inner(self, iter, true)?, self.term(first)?);
                (inner.count.excess(first), Items::Every { inner, first, step: one })
            }
            Iter::Take(iter, most) => {
                let (inner, most) = (inner(self, iter, true)?, self.term(most)?);
                (inner.count.min(most), inner.items)
            }
            Iter::Zip(first, second) => {
                let both = [*inner(self, first, true)?, *inner(self, second, true)?];
                (both[0].count.min(both[1].count), Items::Zip(both.into()))
            }
            Iter::Enumerate(iter) => {
                let inner = *inner(self, iter, true)?;
                let positions = Sequence { items: Items::From(zero), ..inner };
                (inner.count, Items::Zip([positions, inner].into()))
            }
            Iter::Map(iter, change) => {
                let inner = inner(self, iter, false)?;
                (inner.count, Items::Map(inner, self.eval(change)?))
            }
            Iter::Filter(iter, test) => {
                let inner = inner(self, iter, false)?;
                filtered = true;
                (inner.count, Items::Filter(inner, self.eval(test)?))
            }
        };
        Ok(Sequence { count, items, filtered })
    }

    fn pieces(&mut self, array: &'a Expr, size: &'a Expr, piece: &str) -> Flow<(Value<'a>, Term<'a>)> {
        let (array, size) = (self.peeled(array)?, self.term(size)?);
        self.check(size.ne(0), &format!("{piece} size must be non-zero"), &[])?;
        Ok((array, size))
    }

    /// The n-th item. If a filter rejects it, this leaves `skip`.
    pub(super) fn item(&mut self, sequence: &Sequence<'a>, n: Term<'a>, skip: Target) -> Flow<Value<'a>> {
        match &sequence.items {
            Items::From(start) => Ok((*start + n.cast(start.ty)).into()),
            Items::Elements { array, borrowed } => {
                let element = self.element(array, n)?;
                if *borrowed { Ok(element.borrowed()) } else { self.read(&element) }
            }
            Items::Slices { array, size, step, end } => {
                let start = n * *step;
                Ok(subslice(array, start, end.map_or(*size, |end| size.min(end - start))).borrowed())
            }
            Items::Rev(inner) => self.item(inner, inner.count - 1 - n, skip),
            Items::Every { inner, first, step } => self.item(inner, *first + n * *step, skip),
            Items::Zip(both) => Ok(Value::pair(self.item(&both[0], n, skip)?, self.item(&both[1], n, skip)?)),
            Items::Copied(inner) => self.item(inner, n, skip).and_then(|item| self.plain(&item)),
            Items::Map(inner, change) => {
                self.item(inner, n, skip).and_then(|item| self.apply(change, &[item]))
            }
            Items::Filter(inner, test) => {
                let item = self.item(inner, n, skip)?;
                let kept = self.holds(test, item.clone().borrowed())?;
                self.leave_if(!kept, skip, Value::unit())?;
                Ok(item)
            }
        }
    }

    /// Calls a closure that gives a `bool`.
    pub(super) fn holds(&mut self, test: &Value<'a>, arg: Value<'a>) -> Flow<Term<'a>> {
        self.apply(test, &[arg]).and_then(|result| self.scalar(&result))
    }

    fn each_item(
        &mut self,
        sequence: &Sequence<'a>,
        body: &mut dyn FnMut(&mut Self, Value<'a>, Term<'a>) -> Flow<()>,
    ) -> Flow<()> {
        self.count(sequence.count, &mut |this, n| {
            let iteration = this.block(|this, skip| {
                let item = this.item(sequence, n, skip)?;
                body(this, item, n).map(|()| Value::unit())
            });
            iteration.map(drop)
        })
    }

    fn fold(
        &mut self,
        sequence: &Sequence<'a>,
        name: &'a str,
        start: &Value<'a>,
        step: &mut dyn FnMut(&mut Self, Value<'a>, Value<'a>) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        let total = self.temporary(start, name)?;
        self.each_item(sequence, &mut |this, item, _| {
            let next = this.read(&total).and_then(|so_far| step(this, so_far, item))?;
            this.write(&total, &next)
        })?;
        self.read(&total)
    }

    pub(super) fn consume(&mut self, iter: &'a Iter, consumer: &'a Consumer, ty: Hole) -> Flow<Value<'a>> {
        let searches = matches!(consumer, Consumer::Any(_) | Consumer::All(_) | Consumer::Position(_));
        let items = &self.sequence(iter, searches)?;
        match consumer {
            Consumer::Sum | Consumer::Product => {
                let (name, op, neutral) = match consumer {
                    Consumer::Sum => ("sum", BinaryOp::Add, "zero"),
                    _ => ("product", BinaryOp::Mul, "one"),
                };
                let is_float = matches!(self.frame.ty(ty), Some(Type::Scalar(ty)) if ty.is_float());
                let start = self.associated(
                    if is_float && op == BinaryOp::Add { "neg_zero" } else { neutral },
                    &[],
                    ty,
                )?;
                self.fold(items, name, &start, &mut |this, total, item| this.binary(op, &total, &item))
            }
            Consumer::Count => self.fold(items, "count", &self.usize(0).into(), &mut |this, count, _| {
                Ok((this.scalar(&count)? + 1).into())
            }),
            Consumer::Min => self.extreme(items, "min"),
            Consumer::Max => self.extreme(items, "max"),
            Consumer::Fold { start, step } => {
                let (start, step) = (self.eval(start)?, self.eval(step)?);
                self.fold(items, "total", &start, &mut |this, total, item| this.apply(&step, &[total, item]))
            }
            Consumer::ForEach(body) => {
                let body = self.eval(body)?;
                self.each_item(items, &mut |this, item, _| this.apply(&body, &[item]).map(drop))?;
                Ok(Value::unit())
            }
            Consumer::Any(test) => self.search(items, test, true).and_then(|found| self.part(&found, 0)),
            Consumer::All(test) => {
                self.search(items, test, false).and_then(|found| Ok((!self.is_some(&found)?).into()))
            }
            Consumer::Position(_) if items.filtered => self.refuse("take a `position` after a `filter`"),
            Consumer::Position(test) => self.search(items, test, true),
        }
    }

    /// The position of the first item for which `test` gives `wanted`.
    fn search(&mut self, items: &Sequence<'a>, test: &'a Expr, wanted: bool) -> Flow<Value<'a>> {
        let test = self.eval(test)?;
        self.block(|this, end| {
            this.each_item(items, &mut |this, item, n| {
                let found = this.holds(&test, item)?.eq(this.bool(wanted));
                this.leave_if(found, end, Value::option(this.bool(true), n))
            })?;
            Ok(Value::option(this.bool(false), this.usize(0)))
        })
    }

    /// The least or the greatest item. It is a copy even if the items are references, which reads the same.
    fn extreme(&mut self, items: &Sequence<'a>, name: &'a str) -> Flow<Value<'a>> {
        // Only an item tells its type, so one is made in code that is thrown away.
        let mut blank = Value::Undefined;
        self.repeated(|this| {
            let rehearsal = this.block(|this, skip| {
                let item = this.item(items, this.code.define(Scalar::U64, this.usize(0).expr()), skip)?;
                blank = this.plain(&item).and_then(|item| this.blank(&item))?;
                Ok(Value::unit())
            });
            rehearsal.map(drop)
        })?;
        self.fold(items, name, &Value::option(self.bool(false), blank), &mut |this, best, item| {
            let (any, best, item) = (this.is_some(&best)?, this.part(&best, 1)?, this.plain(&item)?);
            let better = this.min_or_max(name, &best, &item)?;
            Ok(Value::option(this.bool(true), this.pick(any, better, item)?))
        })
    }
}
