//! Control flow, and what is known of mutable scalars along it.
//!
//! Every construct is made of three: a block that can be left with a value, an `if` without an `else`, and an
//! endless or counted loop. [`tidy`](crate::low::tidy) finds the `else`s and the conditional expressions again.

use super::term::{Atom, Term};
use super::value::Value;
use super::{Flow, Linker, Stop};
use crate::low::{Expr, Label, Stmt, VarId};
use std::collections::HashMap;

/// A block that has not ended yet.
#[derive(Clone, Copy)]
pub struct Target(usize);

#[derive(Default)]
pub struct Paths<'a> {
    /// Each open block's label, and the values that it has been left with, in the order of the code.
    open: Vec<(Label, Vec<Value<'a>>)>,
    /// The cells that hold a constant here.
    known: HashMap<VarId, Term<'a>>,
    /// Every assignment so far, with what was known before it.
    assigned: Vec<(VarId, Option<Term<'a>>)>,
}

impl Paths<'_> {
    /// Whether a cell of the place, or of what it points to, has been assigned anywhere so far.
    pub fn has_assigned(&self, place: &Value) -> bool {
        place.cells().iter().any(|cell| self.assigned.iter().any(|(assigned, _)| assigned == cell))
    }

    pub fn forget_all(&mut self) {
        self.known.clear();
    }

    fn forget_since(&mut self, mark: usize) {
        for (cell, _) in &self.assigned[mark..] {
            self.known.remove(cell);
        }
    }

    fn undo_since(&mut self, mark: usize) {
        for (cell, before) in self.assigned[mark..].iter().rev() {
            match before {
                Some(term) => self.known.insert(*cell, *term),
                None => self.known.remove(cell),
            };
        }
    }
}

/// Absent if control does not get past `result`.
pub fn reached<T>(result: Flow<T>) -> Flow<Option<T>> {
    match result {
        Err(Stop::Diverged) => Ok(None),
        other => other.map(Some),
    }
}

impl<'a> Linker<'a> {
    pub(super) fn cell(&mut self, start: Term<'a>, name: &str) -> VarId {
        let cell = self.code.var(start.ty);
        self.code.name(cell, name);
        self.code.emit(Stmt::Declare(cell, start.expr()));
        if start.leaf().is_some() {
            self.paths.known.insert(cell, start);
        }
        cell
    }

    pub(super) fn get(&self, cell: VarId) -> Term<'a> {
        self.paths.known.get(&cell).copied().unwrap_or_else(|| {
            let variable = self.code.variable(cell);
            self.code.define(variable.ty, Expr::Var(cell)).hint(&variable.name)
        })
    }

    pub(super) fn set(&mut self, cell: VarId, value: Term<'a>) {
        self.code.emit(Stmt::Assign(cell, value.expr()));
        let before = match value.atom {
            Atom::Const(_) => self.paths.known.insert(cell, value.owing(self.loops.unrolling())),
            _ => self.paths.known.remove(&cell),
        };
        self.paths.assigned.push((cell, before));
    }

    /// Runs `body` in a block, whose value is the one that `body` gives or [leaves](Self::leave) with.
    pub(super) fn block(
        &mut self,
        body: impl FnOnce(&mut Self, Target) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        let (label, target) = (self.code.label(), Target(self.paths.open.len()));
        let (mark, first_inside) = (self.paths.assigned.len(), self.code.next_var());
        let (first_lazy, _) = self.lazies.counts();
        self.paths.open.push((label, Vec::new()));
        let enclosing = self.code.open();
        reached(body(self, target).and_then(|value| self.leave::<()>(target, value)))?;
        let mut stmts = self.code.close(enclosing);
        let (_, mut exits) = self.paths.open.pop().expect("the block is open");

        let ends_here = matches!(stmts.last(), Some(Stmt::Break(last)) if *last == label);
        if exits.len() == usize::from(ends_here) {
            stmts.truncate(stmts.len() - exits.len());
            self.code.splice(stmts);
            return exits.pop().ok_or(Stop::Diverged);
        }
        if exits.iter().any(|exit| exit.newest_lazy() >= Some(first_lazy)) {
            return self.refuse("choose among arrays that it makes: it has no heap");
        }
        self.paths.forget_since(mark);
        Ok(self.join(label, stmts, &exits, first_inside))
    }

    pub(super) fn leave<T>(&mut self, target: Target, value: Value<'a>) -> Flow<T> {
        let (label, exits) = &mut self.paths.open[target.0];
        exits.push(value);
        self.code.emit(Stmt::Break(*label));
        Err(Stop::Diverged)
    }

    pub(super) fn leave_if(&mut self, condition: Term<'a>, target: Target, value: Value<'a>) -> Flow<()> {
        self.when(condition, |this| this.leave(target, value))
    }

    pub(super) fn when(&mut self, condition: Term<'a>, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        if let Some(leaf) = condition.leaf() {
            return if leaf != 0 { body(self) } else { Ok(()) };
        }
        let mark = self.paths.assigned.len();
        let (then, goes_on) = self.guarded(body)?;
        self.code.emit(Stmt::If { condition: condition.expr(), then, otherwise: Vec::new() });
        if goes_on {
            self.paths.forget_since(mark);
        } else {
            self.paths.undo_since(mark);
        }
        Ok(())
    }

    pub(super) fn either(
        &mut self,
        condition: Term<'a>,
        then: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        self.block(|this, end| {
            this.when(condition, |this| then(this).and_then(|value| this.leave(end, value)))?;
            otherwise(this)
        })
    }

    pub(super) fn pick(
        &mut self,
        condition: Term<'a>,
        then: Value<'a>,
        otherwise: Value<'a>,
    ) -> Flow<Value<'a>> {
        self.either(condition, |_| Ok(then), |_| Ok(otherwise))
    }

    /// Runs `body` on the option that `selector` picks.
    pub(super) fn branch(
        &mut self,
        selector: Term<'a>,
        options: &[Value<'a>],
        body: &mut dyn FnMut(&mut Self, &Value<'a>) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        let (last, others) = options.split_last().ok_or(Stop::Diverged)?;
        self.block(|this, end| {
            for (n, option) in others.iter().enumerate() {
                let picked = selector.eq(n as i128);
                this.when(picked, |this| body(this, option).and_then(|value| this.leave(end, value)))?;
            }
            body(this, last)
        })
    }

    /// The code of `body`, which may run any number of times.
    pub(super) fn repeated(&mut self, mut body: impl FnMut(&mut Self) -> Flow<()>) -> Flow<Vec<Stmt>> {
        let (mark, known) = (self.paths.assigned.len(), std::mem::take(&mut self.paths.known));
        let exits: Vec<_> = self.paths.open.iter().map(|(_, exits)| exits.len()).collect();
        let (slots, size, (_, first_use)) = (self.slots.len(), self.code.size(), self.lazies.counts());
        let stmts = loop {
            let shapes = self.shapes(slots);
            let (stmts, _) = self.guarded(&mut body)?;
            if self.shapes(slots) == shapes {
                break stmts;
            }
            self.paths.known.clear();
            self.paths.open.iter_mut().zip(&exits).for_each(|((_, exits), len)| exits.truncate(*len));
        };
        self.check_sources(first_use, size)?;
        self.paths.known = known;
        self.paths.forget_since(mark);
        Ok(stmts)
    }

    /// The code of `body`, and whether control reaches its end.
    fn guarded(&mut self, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<(Vec<Stmt>, bool)> {
        let enclosing = self.code.open();
        let goes_on = reached(body(self))?.is_some();
        Ok((self.code.close(enclosing), goes_on))
    }
}
