//! Iterator chains for the abstract interpreter: how many items there are, and what the n-th one is.

use super::interpret::Interpreter;
use super::value::{Function, Value};
use crate::analysis::prove::model::{Op, Term};
use crate::ir::{At, By, Consumer, Expr, Iter};

pub struct Sequence<'k> {
    /// Negative where Rust's would be empty, which shows a sample which way to move.
    pub count: Term,
    items: Items<'k>,
}

enum Items<'k> {
    From(Term),
    Elements {
        array: Value<'k>,
        mutable: bool,
        at: At,
    },
    /// Sub-slices of `size` elements, `step` apart, cut short at `end`.
    Slices {
        array: Value<'k>,
        step: Term,
        size: Term,
        end: Option<Term>,
        mutable: bool,
        at: At,
    },
    /// Item `n` is the inner sequence's item `start + n·step`.
    Strided {
        inner: Box<Sequence<'k>>,
        start: Term,
        step: Term,
    },
    Pairs(Box<[Sequence<'k>; 2]>),
    Copied(Box<Sequence<'k>>),
    Map(Box<Sequence<'k>>, Value<'k>),
    Filter(Box<Sequence<'k>>, Value<'k>),
}

impl<'k> Interpreter<'k> {
    pub fn sequence(&mut self, iter: &'k Iter) -> Sequence<'k> {
        let (zero, one) = (self.model.terms.constant(0), self.model.terms.constant(1));
        let (count, items) = match iter {
            Iter::Range { start, end, inclusive } => {
                let (start, end) = (self.number(start), self.number(end));
                (self.distance(start, end, *inclusive), Items::From(start))
            }
            Iter::Elements { array: source, by } => {
                let array = self.evaluate(source);
                let lent = matches!(&array, Value::Ref(place) if place.mutable);
                let mutable = *by == By::Mutable || *by == By::Into && lent;
                if *by == By::Mutable {
                    self.forget(source);
                }
                (self.size(&array, "len"), Items::Elements { array, mutable, at: source.at })
            }
            Iter::Windows { array: source, size } => {
                let (array, size) = (self.evaluate(source), self.number(size));
                let len = self.size(&array, "len");
                let items =
                    Items::Slices { array, step: one, size, end: None, mutable: false, at: source.at };
                (self.distance(size, len, true), items)
            }
            Iter::Chunks { array: source, size, exact, mutable } => {
                let (array, size) = (self.evaluate(source), self.number(size));
                let len = self.size(&array, "len");
                let count = if *exact {
                    self.model.terms.binary(Op::DivEuclid, len, size)
                } else {
                    self.div_ceil(len, size)
                };
                let end = (!exact).then_some(len);
                (count, Items::Slices { array, step: size, size, end, mutable: *mutable, at: source.at })
            }
            Iter::Rev(inner) => {
                let inner = Box::new(self.sequence(inner));
                let (start, step) = (self.distance(one, inner.count, false), self.model.terms.constant(-1));
                (inner.count, Items::Strided { inner, start, step })
            }
            Iter::StepBy(inner, step) => {
                let (inner, step) = (Box::new(self.sequence(inner)), self.number(step));
                (self.div_ceil(inner.count, step), Items::Strided { inner, start: zero, step })
            }
            Iter::Skip(inner, start) => {
                let (inner, start) = (Box::new(self.sequence(inner)), self.number(start));
                (self.distance(start, inner.count, false), Items::Strided { inner, start, step: one })
            }
            Iter::Take(inner, most) => {
                let (inner, most) = (self.sequence(inner), self.number(most));
                (self.model.terms.binary(Op::Min, inner.count, most), inner.items)
            }
            Iter::Zip(first, second) => {
                let both = Box::new([self.sequence(first), self.sequence(second)]);
                (self.model.terms.binary(Op::Min, both[0].count, both[1].count), Items::Pairs(both))
            }
            Iter::Enumerate(inner) => {
                let inner = self.sequence(inner);
                let numbers = Sequence { count: inner.count, items: Items::From(zero) };
                (inner.count, Items::Pairs(Box::new([numbers, inner])))
            }
            Iter::Copied(inner) => {
                let inner = Box::new(self.sequence(inner));
                (inner.count, Items::Copied(inner))
            }
            Iter::Map(inner, closure) | Iter::Filter(inner, closure) => {
                let (inner, closure) = (Box::new(self.sequence(inner)), self.value(closure));
                (
                    inner.count,
                    if matches!(iter, Iter::Map(..)) {
                        Items::Map(inner, closure)
                    } else {
                        Items::Filter(inner, closure)
                    },
                )
            }
        };
        Sequence { count, items }
    }

    pub fn div_ceil(&mut self, dividend: Term, divisor: Term) -> Term {
        let terms = &mut self.model.terms;
        let last = terms.with(dividend, Op::Sub, 1);
        let whole = terms.binary(Op::DivEuclid, last, divisor);
        terms.with(whole, Op::Add, 1)
    }

    pub fn item(&mut self, sequence: &Sequence<'k>, n: Term) -> Value<'k> {
        let terms = &mut self.model.terms;
        match sequence.items {
            Items::From(start) => Value::Term(terms.binary(Op::Add, start, n)),
            Items::Elements { ref array, mutable, at } => {
                let element = self.element(array.clone(), n, at);
                element.borrowed(mutable)
            }
            Items::Slices { ref array, step, size, end, mutable, at } => {
                let start = terms.binary(Op::Mul, n, step);
                let left = end.map(|end| terms.binary(Op::Sub, end, start));
                let len = left.map_or(size, |left| terms.binary(Op::Min, size, left));
                let slice = self.window(array.clone(), start, len, at);
                slice.borrowed(mutable)
            }
            Items::Strided { ref inner, start, step } => {
                let offset = terms.binary(Op::Mul, n, step);
                let n = terms.binary(Op::Add, start, offset);
                self.item(inner, n)
            }
            Items::Pairs(ref both) => Value::list(both.each_ref().map(|part| self.item(part, n))),
            Items::Copied(ref inner) => {
                let item = self.item(inner, n).dereferenced();
                self.read(item)
            }
            Items::Map(ref inner, ref closure) => {
                let item = self.item(inner, n);
                self.call(closure.clone(), vec![item])
            }
            Items::Filter(ref inner, ref closure) => {
                let item = self.item(inner, n);
                let kept = self.call(closure.clone(), vec![item.clone()]);
                let kept = self.term(kept);
                self.assume(kept);
                item
            }
        }
    }

    pub fn consume(&mut self, iter: &'k Iter, consumer: &'k Consumer, expr: &'k Expr) -> Value<'k> {
        let sequence = self.sequence(iter);
        let (mut inputs, last) = (vec![self.unknown()], std::cell::Cell::new(None));
        let closure = match consumer {
            Consumer::Fold { start, step } => {
                inputs.push(self.number(start));
                Some(step)
            }
            Consumer::Any(test) | Consumer::All(test) | Consumer::Position(test) => Some(test),
            Consumer::ForEach(action) | Consumer::Pick(_, action) => Some(action),
            Consumer::Sum | Consumer::Product | Consumer::Count | Consumer::Min | Consumer::Max => None,
        };
        self.counted(sequence.count, expr, &|this, counter| {
            let mut result = this.item(&sequence, counter);
            if let Some(closure) = closure {
                let closure = this.value(closure);
                let so_far = matches!(consumer, Consumer::Fold { .. }).then(|| Value::Term(this.unknown()));
                result = this.call(closure, so_far.into_iter().chain([result]).collect());
            }
            last.set(Some(this.term(result)));
        });
        inputs.extend(last.get());
        Value::Term(self.apply(Function::Other(String::new()), inputs))
    }
}
