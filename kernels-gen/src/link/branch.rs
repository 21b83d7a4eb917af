//! Evaluates `if`, `match` and jumps, in the terms of [`flow`](super::flow).

use super::flow::Target;
use super::pattern::Binding;
use super::term::Term;
use super::value::Value;
use super::{Flow, Linker};
use crate::ir::{self, Arm, Block, Expr, ExprKind as K};

impl<'a> Linker<'a> {
    pub(super) fn labelled(
        &mut self,
        label: ir::Label,
        body: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        self.block(|this, end| {
            this.frame.breaks.insert(label, end);
            body(this)
        })
    }

    pub(super) fn jump(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        match &expr.kind {
            K::Break { label, value } | K::Return { label, value } => {
                let value = value.as_deref().map_or(Ok(Value::unit()), |value| self.eval(value))?;
                self.leave(self.frame.breaks[label], value)
            }
            K::Continue(label) => self.leave(self.frame.continues[label], Value::unit()),
            K::Try { label, value, none } => {
                let option = self.eval(value)?;
                let is_some = self.is_some(&option)?;
                self.leave_if(!is_some, self.frame.breaks[label], self.none(*none))?;
                self.part(&option, 1)
            }
            K::Panic { format, args } => self.eval_all(args).and_then(|args| self.panic(format, &args)),
            _ => unreachable!("not a jump"),
        }
    }

    pub(super) fn conditional(
        &mut self,
        condition: &'a Expr,
        then: &'a Block,
        otherwise: Option<&'a Expr>,
    ) -> Flow<Value<'a>> {
        self.block(|this, end| {
            this.provided(&conjuncts(condition), &mut |this| {
                this.statements(then).and_then(|value| this.leave(end, value))
            })?;
            otherwise.map_or(Ok(Value::unit()), |otherwise| this.eval(otherwise))
        })
    }

    pub(super) fn arms(&mut self, value: &'a Expr, arms: &'a [Arm]) -> Flow<Value<'a>> {
        let place = self.place(value)?;
        self.block(|this, end| {
            for (n, Arm { pat, guard, body }) in arms.iter().enumerate() {
                // rustc has checked that some arm matches.
                let matches = if n + 1 == arms.len() { this.bool(true) } else { this.matches(pat, &place)? };
                this.when(matches, |this| {
                    this.bind(pat, &place, Binding::Parameter)?;
                    let guards = guard.as_ref().map(conjuncts).unwrap_or_default();
                    this.provided(&guards, &mut |this| {
                        this.eval(body).and_then(|value| this.leave(end, value))
                    })
                })?;
            }
            Ok(Value::Undefined)
        })
    }

    /// Runs `body` if all `conditions` hold, each nested in the one before, so that it stays a visible guard.
    fn provided(&mut self, conditions: &[&'a Expr], body: &mut dyn FnMut(&mut Self) -> Flow<()>) -> Flow<()> {
        let Some((first, rest)) = conditions.split_first() else { return body(self) };
        let (holds, place) = self.test(first)?;
        self.when(holds, |this| this.bind_test(first, &place).and_then(|()| this.provided(rest, body)))
    }

    /// Leaves `target` unless `condition` holds, and says whether that was known.
    pub(super) fn require(&mut self, condition: &'a Expr, target: Target) -> Flow<bool> {
        conjuncts(condition).into_iter().try_fold(true, |known, condition| {
            let (holds, place) = self.test(condition)?;
            self.leave_if(!holds, target, Value::unit())?;
            self.bind_test(condition, &place)?;
            Ok(known && holds.leaf().is_some())
        })
    }

    /// Whether a condition holds, and what it matches if it is a `let`.
    fn test(&mut self, condition: &'a Expr) -> Flow<(Term<'a>, Value<'a>)> {
        let K::Is { pat, value } = &condition.kind else {
            return Ok((self.term(condition)?, Value::Undefined));
        };
        let place = self.place(value)?;
        Ok((self.matches(pat, &place)?, place))
    }

    fn bind_test(&mut self, condition: &'a Expr, place: &Value<'a>) -> Flow<()> {
        if let K::Is { pat, .. } = &condition.kind {
            self.bind(pat, place, Binding::Parameter)
        } else {
            Ok(())
        }
    }
}

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        K::And(left, right) => [conjuncts(left), conjuncts(right)].concat(),
        _ => vec![condition],
    }
}
