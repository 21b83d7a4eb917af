//! Arrays that a kernel makes, such as `&a.row(i) - &b.row(j)` or what it collects.
//!
//! A kernel has no heap, so an element is worked out where it is used. That gives Rust's value as long as nothing that
//! it reads has changed since the array was made, which is checked here.

use super::code::Mutable;
use super::term::{Atom, Term};
use super::value::{Kind, Value};
use super::{Flow, Frame, Linker};
use crate::analysis::effects::Effects;
use crate::ir::BinaryOp;
use crate::low::{Clauses, Label, Stmt};
use crate::types::Scalar;
use std::rc::Rc;

/// Gives an element from its position and from those of the operands.
type Formula<'a> = dyn Fn(&mut Linker<'a>, Term<'a>, &[Value<'a>]) -> Flow<Value<'a>> + 'a;

struct Lazy<'a> {
    operands: Vec<Value<'a>>,
    formula: Box<Formula<'a>>,
    /// The calls that were in progress, whose variables its closures see.
    frames: (Vec<Frame<'a>>, usize),
    /// The code's size when it was made.
    made: usize,
}

#[derive(Default)]
pub struct Lazies<'a> {
    all: Vec<Rc<Lazy<'a>>>,
    /// For each element so far, when its array was made and what it read.
    uses: Vec<(usize, Vec<Mutable>)>,
    /// The view that is being assigned to, and the position in it.
    target: Option<(Value<'a>, Term<'a>)>,
    /// The loop that raises the last array's panics.
    rehearsal: Option<Label>,
}

impl Lazies<'_> {
    /// How many arrays have been made, and how many elements worked out.
    pub fn counts(&self) -> (usize, usize) {
        (self.all.len(), self.uses.len())
    }
}

impl<'a> Linker<'a> {
    /// The base of a new array of `len` elements.
    fn lazy(
        &mut self,
        len: Term<'a>,
        operands: Vec<Value<'a>>,
        formula: Box<Formula<'a>>,
    ) -> Flow<Rc<Value<'a>>> {
        let (id, frames) = (self.lazies.all.len(), (self.frames.clone(), self.current));
        self.lazies.all.push(Lazy { operands, formula, frames, made: self.code.size() }.into());
        // Rust works every element out here, and so panics here.
        let enclosing = self.code.open();
        self.rolled(len, Clauses::default(), false, &mut |this, n| this.lazy_element(id, n).map(drop))?;
        let rehearsal = self.code.close(enclosing);
        self.lazies.rehearsal = None;
        if Effects::of(&rehearsal).may_fault {
            self.lazies.rehearsal = rehearsal.last().and_then(Stmt::label);
            self.code.splice(rehearsal);
        }
        Ok(Value::Lazy(id).into())
    }

    /// Says that all of an array is about to be read in order. If it has just been made, that raises its panics.
    pub(super) fn will_read(&mut self, array: &Value<'a>) {
        if array.newest_lazy().map(|id| id + 1) == Some(self.lazies.all.len()) {
            self.lazies.rehearsal.take().into_iter().for_each(|label| self.code.retract(label));
        }
    }

    /// A `Vec` of what `item` gives for each position.
    pub(super) fn collected(&mut self, len: Term<'a>, item: Value<'a>) -> Flow<Value<'a>> {
        // The host's own is a kernel's work if it is not spared, so sparing it must not repeat that.
        let is_hosts = !self.frames[0].instance.body.parts.is_empty() && !self.loops.in_kernel();
        let formula =
            move |this: &mut Self, n, _: &[Value<'a>]| match is_hosts && !this.loops.is_counted_by(n) {
                true => this.refuse("spare a `Vec` whose items are not read once each, in order"),
                false => this.apply(&item, &[n.into()]),
            };
        let base = self.lazy(len, Vec::new(), Box::new(formula))?;
        Ok(Value::Slice { base, start: self.usize(0), len })
    }

    /// A new ndarray. `formula` is given an element of each operand that is an ndarray, and the others as they are.
    pub(super) fn elementwise(
        &mut self,
        operands: Vec<Value<'a>>,
        formula: impl Fn(&mut Self, &[Value<'a>]) -> Flow<Value<'a>> + 'a,
    ) -> Flow<Value<'a>> {
        let mut shapes = operands.iter().filter_map(lens);
        let shape = shapes.next().expect("an operand is an ndarray");
        shapes.try_for_each(|other| self.assume_same(&shape, &other))?;
        let (mut axes, mut len) = (Vec::new(), self.usize(1));
        for &axis in shape.iter().rev() {
            axes.insert(0, [axis, len.cast(Scalar::I64)]);
            len = len * axis;
        }
        let base = self.lazy(len, operands, Box::new(move |this, _, items| formula(this, items)))?;
        Ok(Value::Strided { base, origin: self.code.constant(Scalar::I64, 0), axes, is_standard: true })
    }

    /// If the two differ at a launch, the host broadcasts or panics.
    pub(super) fn assume_same(&mut self, first: &[Term<'a>], second: &[Term<'a>]) -> Flow<()> {
        if first.len() != second.len() {
            return self.refuse("broadcast an ndarray to another number of axes");
        }
        first.iter().zip(second).try_for_each(|(first, second)| self.assume(first.eq(*second)))
    }

    /// `view op= source`, or `view.assign(source)`.
    pub(super) fn update(&mut self, view: &Value<'a>, op: Option<BinaryOp>, source: &Value<'a>) -> Flow<()> {
        let source = &self.plain(source)?;
        if let (Some(shape), Some(other)) = (lens(view), lens(source)) {
            self.assume_same(&shape, &other)?;
        }
        // The loop may read the element that it is about to write, but only if that is as it was.
        if source.newest_lazy().is_some() {
            let enclosing = self.code.open();
            self.operand(source, self.code.term(Scalar::U64, Atom::Var(self.code.var(Scalar::U64))))?;
            self.code.close(enclosing);
        }
        self.count(self.len(view)?, &mut |this, n| {
            let outer = this.lazies.target.replace((view.clone(), n));
            let item = this.operand(source, n);
            this.lazies.target = outer;
            let (item, place) = (item?, this.element(view, n)?);
            let new = match op {
                Some(op) => this.binary(op, &place, &item),
                None => this.number_in_array(&item),
            }?;
            this.write(&place, &new)
        })
    }

    /// Any other element may have operators or a `Clone` of the user's.
    pub(super) fn number_in_array(&mut self, item: &Value<'a>) -> Flow<Value<'a>> {
        match self.plain(item)? {
            number @ (Value::Scalar(_) | Value::Parts(Kind::Complex, _)) => Ok(number),
            other => self.cannot(&other, "do this to an ndarray of anything but numbers"),
        }
    }

    fn operand(&mut self, operand: &Value<'a>, n: Term<'a>) -> Flow<Value<'a>> {
        match operand {
            Value::Strided { .. } => self.element(operand, n).and_then(|place| self.read(&place)),
            other => Ok(other.clone()),
        }
    }

    pub(super) fn lazy_element(&mut self, id: usize, n: Term<'a>) -> Flow<Value<'a>> {
        let (lazy, mut items) = (self.lazies.all[id].clone(), Vec::new());
        for operand in &lazy.operands {
            let target =
                self.lazies.target.clone().filter(|(view, at)| at.atom == n.atom && overlap(view, operand));
            items.push(match target {
                _ if operand.newest_lazy().is_some() => self.operand(operand, n),
                Some((view, _)) => {
                    self.assume_same(&view.terms(), &operand.terms()).and_then(|()| self.operand(operand, n))
                }
                None => self.as_when_made(&lazy, |this| this.operand(operand, n)),
            }?);
        }
        self.as_when_made(&lazy, |this| (lazy.formula)(this, n, &items))
    }

    fn as_when_made(
        &mut self,
        lazy: &Lazy<'a>,
        work: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        let frames = std::mem::replace(&mut self.frames, lazy.frames.0.clone());
        let current = std::mem::replace(&mut self.current, lazy.frames.1);
        // A variable that is taken for a constant would not show among what is read.
        self.paths.forget_all();
        let enclosing = self.code.open();
        let value = work(self);
        let code = self.code.close(enclosing);
        (self.frames, self.current) = (frames, current);
        let effects = Effects::of(&code);
        self.code.splice(code);
        if !effects.changes_nothing() {
            return self.refuse("make an array with a closure that changes something: it has no heap");
        }
        let read = effects
            .read
            .into_iter()
            .map(Mutable::Scalar)
            .chain(effects.loaded.into_iter().map(Mutable::Array));
        self.lazies.uses.push((lazy.made, read.collect()));
        self.check_sources(self.lazies.uses.len() - 1, usize::MAX).and(value)
    }

    /// Looks again at the elements from the `first` on, of the arrays that were made by the size `made_by`. A loop
    /// does so at its end, since its next iteration sees all its changes.
    pub(super) fn check_sources(&self, first: usize, made_by: usize) -> Flow<()> {
        let is_stale = |(made, read): &(usize, Vec<Mutable>)| {
            *made <= made_by && read.iter().any(|&source| self.code.has_changed(source, *made))
        };
        if self.lazies.uses[first..].iter().any(is_stale) {
            return self.refuse("keep a new array while what it was made from changes: it has no heap");
        }
        Ok(())
    }
}

fn lens<'a>(array: &Value<'a>) -> Option<Vec<Term<'a>>> {
    if let Value::Strided { axes, .. } = array {
        Some(axes.iter().map(|[len, _]| *len).collect())
    } else {
        None
    }
}

fn overlap<'a>(view: &Value<'a>, other: &Value<'a>) -> bool {
    matches!((view, other), (Value::Strided { base: a, .. }, Value::Strided { base: b, .. }) if a.same_shape(b))
}
