//! Variables that hold a reference and may be given another.
//!
//! A slot remembers each shape of place that it has pointed to, with cells for the indices in it and one that
//! says which shape is current. A shape that first appears in a loop was missed by the reads before it, so
//! [`Linker::repeated`] emits that loop again.

use super::term::{Atom, Term};
use super::value::Value;
use super::{Flow, Linker};
use crate::low::VarId;

pub struct Slot<'a> {
    selector: VarId,
    shapes: Vec<Value<'a>>,
}

impl<'a> Linker<'a> {
    pub(super) fn slot(&mut self, reference: &Value<'a>, name: &str) -> Flow<Value<'a>> {
        let selector = self.cell(self.usize(0), name);
        self.slots.push(Slot { selector, shapes: Vec::new() });
        self.write_slot(self.slots.len() - 1, reference)?;
        Ok(Value::Slot(self.slots.len() - 1))
    }

    /// How many shapes the first `slots` have.
    pub(super) fn shapes(&self, slots: usize) -> usize {
        self.slots[..slots].iter().map(|slot| slot.shapes.len()).sum()
    }

    pub(super) fn read_slot(&self, slot: usize) -> Value<'a> {
        let Slot { selector, shapes } = &self.slots[slot];
        let current = |shape: &Value<'a>| shape.map_terms(&mut |term| self.get(cell(term)));
        let selector = self.get(*selector);
        match (&shapes[..], selector.leaf()) {
            ([], _) => Value::Undefined,
            ([only], _) => current(only).borrowed(),
            (_, Some(n)) => current(&shapes[n as usize]).borrowed(),
            _ => Value::Choice(selector, shapes.iter().map(current).collect()).borrowed(),
        }
    }

    pub(super) fn write_slot(&mut self, slot: usize, reference: &Value<'a>) -> Flow<()> {
        // A reference to a capture may have lost its `Ref`.
        let target = self.target(reference).unwrap_or_else(|| reference.clone());
        self.point(slot, &target)
    }

    fn point(&mut self, slot: usize, target: &Value<'a>) -> Flow<()> {
        match target {
            Value::Undefined => return Ok(()),
            // Taken apart, so that a loop cannot nest shapes without end.
            Value::Choice(selector, options) => {
                let mut point =
                    |this: &mut Self, option: &_| this.point(slot, option).map(|()| Value::unit());
                return self.branch(*selector, options, &mut point).map(drop);
            }
            _ => {}
        }
        let Slot { selector, shapes } = &mut self.slots[slot];
        let (selector, code) = (*selector, self.code);
        let n = shapes.iter().position(|shape| shape.same_shape(target)).unwrap_or(shapes.len());
        if n == shapes.len() {
            let mut declare =
                |term: Term| code.term(term.ty, Atom::Var(code.declare_beside(selector, term.ty)));
            shapes.push(target.map_terms(&mut declare));
        }
        for (holder, term) in shapes[n].terms().into_iter().zip(target.terms()) {
            self.set(cell(holder), term);
        }
        self.set(selector, self.usize(n));
        Ok(())
    }
}

fn cell(term: Term) -> VarId {
    let Atom::Var(cell) = term.atom else { unreachable!("each term of a slot's shape is a cell") };
    cell
}
