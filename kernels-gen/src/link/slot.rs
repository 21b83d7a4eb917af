//! Variables whose storage depends on what they are given: references, and those declared without a value.
//!
//! A slot for a reference remembers each shape of place that it has pointed to, with cells for the indices in it and
//! one that says which shape is current. Any other slot gets its cells when it is first written. Either kind of growth
//! in a loop was missed by the reads before it, so [`Linker::repeated`] emits that loop again.

use super::term::{Atom, Term};
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::ir::CaptureId;
use crate::low::{Expr, Fault, Source, Stmt, VarId};

pub struct Slot<'a> {
    /// Whatever else the slot needs is declared beside this.
    selector: VarId,
    array: Kind<'a>,
    shapes: Vec<Value<'a>>,
    storage: Option<Value<'a>>,
}

impl<'a> Linker<'a> {
    pub(super) fn slot(&mut self, value: &Value<'a>, name: &str, array: Kind<'a>) -> Flow<Value<'a>> {
        let selector = self.cell(self.usize(0), name);
        self.slots.push(Slot { selector, array, shapes: Vec::new(), storage: None });
        let slot = self.slots.len() - 1;
        self.write_slot(slot, value)?;
        Ok(Value::Slot(slot))
    }

    /// How far the first `slots` have grown.
    pub(super) fn shapes(&self, slots: usize) -> usize {
        self.slots[..slots].iter().map(|slot| slot.shapes.len() + usize::from(slot.storage.is_some())).sum()
    }

    /// The place of a slot's value, or else the reference that it holds now.
    pub(super) fn read_slot(&self, slot: usize) -> Value<'a> {
        let Slot { selector, shapes, storage, .. } = &self.slots[slot];
        let current = |shape: &Value<'a>| shape.map_terms(&mut |term| self.get(cell(term)));
        match &shapes[..] {
            [] => storage.clone().unwrap_or(Value::Undefined),
            [only] => current(only).borrowed(),
            _ => {
                let selector = self.get(*selector);
                let any = || Value::Choice(selector, shapes.iter().map(current).collect());
                selector.leaf().map_or_else(any, |n| current(&shapes[n as usize])).borrowed()
            }
        }
    }

    pub(super) fn write_slot(&mut self, slot: usize, value: &Value<'a>) -> Flow<()> {
        match self.target(value) {
            _ if matches!(value, Value::Undefined) => Ok(()),
            Some(target) => self.point(slot, &target),
            None => self.storage(slot, value).and_then(|storage| self.write(&storage, value)),
        }
    }

    fn storage(&mut self, slot: usize, value: &Value<'a>) -> Flow<Value<'a>> {
        let Slot { selector, array, ref storage, .. } = self.slots[slot];
        if let Some(storage) = storage {
            return Ok(storage.clone());
        }
        let (enclosing, paths) = (self.code.open(), std::mem::take(&mut self.paths));
        let storage = self.variable(&self.blank(value)?, &self.code.variable(selector).name, array, true)?;
        self.paths = paths;
        self.code.declare_beside(selector, self.code.close(enclosing));
        Ok(self.slots[slot].storage.insert(storage).clone())
    }

    /// Makes `variable` able to hold `value`. Its cells start from parameters that stand for "no value yet".
    /// If `is_first`, the first iteration is to give it that value, whatever the loop's own code says.
    pub(super) fn seed(&mut self, variable: &Value<'a>, value: &Value<'a>, is_first: bool) -> Flow<()> {
        let (enclosing, Value::Slot(slot)) = (self.code.open(), variable) else {
            unreachable!("it has no value")
        };
        self.write_slot(*slot, value)?;
        self.code.close(enclosing);
        let Slot { selector, storage: Some(storage), .. } = &self.slots[*slot] else { return Ok(()) };
        let (selector, cells) = (*selector, storage.cells());
        self.paths.forget_all();
        let leaves = value.terms();
        if is_first && leaves.len() != cells.len() {
            return self.cannot(value, "reduce such items");
        }
        for (n, cell) in cells.into_iter().enumerate() {
            let ty = self.code.variable(cell).ty;
            let start = self.param("seed".into(), ty, CaptureId(u32::MAX), Source::Seed);
            self.code.start_from(selector, cell, start.expr());
            if is_first {
                self.note(Fault::FIRST_ITEM, &[start, leaves[n]])?;
            }
        }
        Ok(())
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
        let Slot { selector, shapes, .. } = &mut self.slots[slot];
        let (selector, code) = (*selector, self.code);
        let n = shapes.iter().position(|shape| shape.same_shape(target)).unwrap_or(shapes.len());
        if n == shapes.len() {
            shapes.push(target.map_terms(&mut |term| {
                let cell = code.var(term.ty);
                code.name(cell, &code.variable(selector).name);
                code.declare_beside(selector, vec![Stmt::Declare(cell, Expr::Const(term.ty, 0))]);
                code.term(term.ty, Atom::Var(cell))
            }));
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
