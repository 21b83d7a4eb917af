//! Checks what every pass takes for granted of the low form: scopes, labels and types.

use super::{Expr, Kernel, Label, Place, Space, Stmt, VarId};
use crate::ir::BinaryOp;
use crate::types::Scalar;
use std::collections::HashSet;

/// The error says what is wrong with the first statement that is malformed.
pub fn validate(kernel: &Kernel) -> Result<(), String> {
    let states = vec![State::Unseen; kernel.vars.len()];
    let (labels, seen, arrays) = Default::default();
    Validator { kernel, states, labels, seen, arrays }.block(&kernel.body)
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Fixed,
    Mutable,
    Gone,
}

struct Validator<'a> {
    kernel: &'a Kernel,
    states: Vec<State>,
    labels: Vec<Label>,
    seen: HashSet<Label>,
    arrays: HashSet<usize>,
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Validator<'_> {
    fn block(&mut self, body: &[Stmt]) -> Result<(), String> {
        body.iter().try_for_each(|stmt| self.stmt(stmt))?;
        body.iter().flat_map(Stmt::defined).for_each(|var| self.states[var.0] = State::Gone);
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), String> {
        let mut operands = Ok(());
        stmt.exprs(&mut |expr| {
            let is_whole = matches!(stmt, Stmt::Let(..));
            operands = operands.clone().and_then(|()| self.expr(expr, is_whole));
        });
        operands?;
        let (ty, var_ty) = (|expr| self.kernel.type_of(expr), |var: &VarId| self.kernel.vars[var.0].ty);
        let is_typed = match stmt {
            Stmt::Let(var, value) | Stmt::Declare(var, value) => var_ty(var) == ty(value),
            Stmt::Assign(var, value) => var_ty(var) == ty(value) && self.states[var.0] == State::Mutable,
            Stmt::Store(place, value) | Stmt::Atomic(_, place, value) => {
                self.is_sound(place) && place.ty == ty(value)
            }
            Stmt::If { condition, .. } | Stmt::Check { holds: condition, .. } => {
                ty(condition) == Scalar::Bool
            }
            Stmt::For(inner) => ty(&inner.count) == Scalar::U64,
            Stmt::Break(label) | Stmt::Continue(label) => self.labels.contains(label),
            Stmt::DeclareArray(array) => self.arrays.insert(array.0),
            _ => true,
        };
        ensure(is_typed, || format!("a type or a name does not fit in {:.200}", format!("{stmt:?}")))?;
        for var in stmt.defined() {
            ensure(self.states[var.0] == State::Unseen, || format!("%{} is defined twice", var.0))?;
            self.states[var.0] =
                if matches!(stmt, Stmt::Declare(..)) { State::Mutable } else { State::Fixed };
        }
        if let Some(label) = stmt.label() {
            ensure(self.seen.insert(label), || format!("'{} is used twice", label.0))?;
        }
        let enclosing = self.labels.len();
        self.labels.extend(stmt.label());
        stmt.blocks().try_for_each(|block| self.block(block))?;
        self.labels.truncate(enclosing);
        if let Stmt::For(inner) = stmt {
            self.states[inner.counter.0] = State::Gone;
        }
        Ok(())
    }

    fn is_sound(&self, place: &Place) -> bool {
        let is_private = matches!(self.kernel.arrays[place.array.0].space, Space::Private(_));
        self.kernel.type_of(&place.index) == Scalar::U64
            && (!is_private || self.arrays.contains(&place.array.0))
    }

    /// `is_whole` says that it is the whole value of a `Let`.
    fn expr(&self, expr: &Expr, is_whole: bool) -> Result<(), String> {
        let ty = |expr| self.kernel.type_of(expr);
        let is_sound = match expr {
            Expr::Var(var) => matches!(self.states[var.0], State::Fixed | State::Mutable),
            Expr::Load(place) => is_whole && self.is_sound(place),
            Expr::Binary(BinaryOp::Shl | BinaryOp::Shr, left, right) => {
                ty(left).is_integer() && ty(right).is_integer()
            }
            Expr::Binary(_, left, right) => ty(left) == ty(right),
            Expr::Select(parts) => ty(&parts[0]) == Scalar::Bool && ty(&parts[1]) == ty(&parts[2]),
            _ => true,
        };
        let mut result = ensure(is_sound, || format!("a type or a name does not fit in {expr:?}"));
        expr.children(&mut |child| result = result.clone().and_then(|()| self.expr(child, false)));
        result
    }
}
