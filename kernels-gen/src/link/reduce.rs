//! Reductions and accumulations, one for each leaf.

use super::term::Term;
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::ir::{CaptureId, Expr, ExprKind, Reducer, Role};
use crate::low::{Stmt, fold};

impl<'a> Linker<'a> {
    pub(super) fn reduction(&mut self, expr: &'a Expr) -> Flow<()> {
        let (target, value, place, subtract) = match &expr.kind {
            ExprKind::Reduce { target, value, subtract } => (target, value, None, subtract),
            ExprKind::Accumulate { target, place, value, subtract } => (target, value, Some(place), subtract),
            ExprKind::Best { key, value, payload, .. } => return self.best(*key, value, payload),
            _ => unreachable!("not a reduction"),
        };
        let value = self.eval(value).and_then(|value| self.plain(&value))?;
        let value = if *subtract { value.map_terms(&mut |term| -term) } else { value };
        let place = place.map_or(Ok(self.captures[target.index()].clone()), |place| self.peeled(place))?;
        match self.kernel.captures[target.index()].role {
            Role::Reduced(reducer) | Role::Accumulated(reducer) => {
                self.combine(reducer, &place, &value, self.bool(true))
            }
            _ => unreachable!("the front end reduces only into captures with such a role"),
        }
    }

    /// Combines `value` into `place`, if that is the `chosen` one.
    fn combine(
        &mut self,
        reducer: Reducer,
        place: &Value<'a>,
        value: &Value<'a>,
        chosen: Term<'a>,
    ) -> Flow<()> {
        match (place, self.address(place), value) {
            (Value::Choice(selector, options), ..) => {
                let mut options = options.iter().zip(0..);
                options.try_for_each(|(option, n): (_, i128)| {
                    self.combine(reducer, option, value, chosen & selector.eq(n))
                })
            }
            (Value::Total(total), _, Value::Scalar(value)) => {
                let neutral = self.code.constant(value.ty, fold::identity(reducer, value.ty));
                self.code.emit(Stmt::Reduce(*total, chosen.select(*value, neutral).expr()));
                Ok(())
            }
            (_, Some(address), Value::Scalar(value)) => self.when(chosen, |this| {
                this.code.emit(Stmt::Atomic(reducer, address, value.expr()));
                Ok(())
            }),
            // A real number adds to the real part, and scales both.
            _ if self.kind(place) == Some(Kind::Complex) => {
                let values =
                    match (reducer, value) {
                        (Reducer::Add, Value::Parts(_, parts)) => parts.to_vec(),
                        (Reducer::Add, _) => vec![value.clone()],
                        (Reducer::Mul, Value::Scalar(_)) => vec![value.clone(); 2],
                        _ => return self.refuse(
                            "reduce `Complex` numbers other than by a sum; mark the loop `#[offload(seq)]`",
                        ),
                    };
                let parts = self.split(place)?;
                parts
                    .iter()
                    .zip(&values)
                    .try_for_each(|(part, value)| self.combine(reducer, part, value, chosen))
            }
            _ => self.refuse("reduce into this type; reduce each of its numbers instead"),
        }
    }

    fn best(&mut self, key: CaptureId, value: &'a Expr, sources: &'a [(CaptureId, Expr)]) -> Flow<()> {
        let value = self.term(value)?.expr();
        let mut payload = Vec::new();
        for (capture, source) in sources {
            let mut leaves = Vec::new();
            self.eval(source).and_then(|value| self.flatten(&value, &mut leaves))?;
            payload.extend(self.totals(*capture).into_iter().zip(leaves.into_iter().map(Term::expr)));
        }
        self.code.emit(Stmt::Best { key: self.totals(key)[0], value, payload });
        Ok(())
    }

    fn flatten(&mut self, value: &Value<'a>, leaves: &mut Vec<Term<'a>>) -> Flow<()> {
        match self.plain(value)? {
            Value::Scalar(term) => leaves.push(term),
            whole => self.split(&whole)?.iter().try_for_each(|part| self.flatten(part, leaves))?,
        }
        Ok(())
    }
}
