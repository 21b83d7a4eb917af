//! What a `for` runs over: how many items a range or an array has, and the item at a position.
//!
//! The counts keep to a few forms (`max(end, start) - start` above all), which the prover and the range analysis know.

use super::place::subslice;
use super::term::Term;
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::ir::{Expr, Op};
use crate::types::Scalar;

impl<'a> Linker<'a> {
    pub(super) fn items(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        match (&expr.op, &expr.args[..]) {
            (Op::Steps, [count, step]) => Ok(steps(self.term(count)?, self.term(step)?).into()),
            (Op::Count { stops_early }, [source]) => {
                let source = self.peeled(source)?;
                let Some(Kind::Range(inclusive)) = self.kind(&source) else {
                    return self.len(&source).map(Value::from);
                };
                let (start, end) = self.ends(&source)?;
                let start = start.map_or_else(|| self.refuse("loop over a range without a start"), Ok)?;
                if end.is_none() && start.ty.bytes() < 8 {
                    // It wraps round, or panics.
                    return Ok(self.usize(usize::MAX).into());
                }
                let end = end.unwrap_or(start.like(start.ty.limits().1));
                Ok(range_count(start.hint("start"), end.hint("end"), inclusive, *stops_early).into())
            }
            (Op::Item, [source, position]) => {
                let (place, position) = (self.place(source)?, self.term(position)?);
                let source = self.peel(&place);
                if let Some(Kind::Range(_)) = self.kind(&source) {
                    let start = self.part(&source, 0)?;
                    let number = self.scalar(&start)?;
                    let item = number + position.cast(number.ty);
                    if number.ty.bytes() < 8 && self.ends(&source)?.1.is_none() {
                        self.check_overflow("add", || item.eq(number.ty.limits().1))?;
                    }
                    return Ok(self.read(&start)?.map_terms(&mut |_| item));
                }
                if !matches!(self.kind(&source), Some(Kind::Array(..))) {
                    return self.refuse("loop over this value");
                }
                let element = self.element(&source, position)?;
                if self.target(&place).is_some() { Ok(element.borrowed()) } else { self.read(&element) }
            }
            (Op::Element, [whole, position]) => {
                match (self.peeled(whole)?, self.place(position).and_then(|at| self.plain(&at))?) {
                    (Value::Strided { base, origin, axes, .. }, Value::Parts(_, indices)) => {
                        let indices =
                            indices.iter().map(|index| self.scalar(index)).collect::<Flow<Vec<_>>>()?;
                        self.element(&base, super::place::offset(origin, &axes, &indices))
                    }
                    (whole, position) => {
                        let position = position
                            .terms()
                            .first()
                            .map_or_else(|| self.scalar(&position), |only| Ok(*only))?;
                        match (position.leaf(), self.kind(&whole)) {
                            (Some(n), Some(Kind::Tuple | Kind::Struct(_) | Kind::Owner(_))) => {
                                self.part(&whole, n as usize)
                            }
                            _ => self.element(&whole, position),
                        }
                    }
                }
            }
            (Op::Subslice, [array, start, len]) => {
                Ok(subslice(&self.peeled(array)?, self.term(start)?, self.term(len)?).borrowed())
            }
            _ => unreachable!("not about items"),
        }
    }

    /// The ends that a range has.
    pub(super) fn ends(&mut self, range: &Value<'a>) -> Flow<(Option<Term<'a>>, Option<Term<'a>>)> {
        let mut end = |n| {
            let end = self.part(range, n)?;
            (self.kind(&end) != Some(Kind::Tuple)).then(|| self.scalar(&end)).transpose()
        };
        Ok((end(0)?, end(1)?))
    }
}

/// `count / step`, rounded up without overflow.
pub fn steps<'a>(count: Term<'a>, step: Term<'a>) -> Term<'a> {
    if step.is(1) { count } else { count.like(0).lt(count).select((count - 1) / step + 1, 0) }
}

/// Only a loop that `stops_early` can end if it is over all of a 64-bit type, whose count does not fit.
pub fn range_count<'a>(start: Term<'a>, end: Term<'a>, inclusive: bool, stops_early: bool) -> Term<'a> {
    let wide = if start.ty.is_signed() { Scalar::I64 } else { Scalar::U64 };
    let (first, last) = (start.cast(wide), end.cast(wide));
    if !inclusive || start.ty != wide {
        return (last + i128::from(inclusive)).excess(first).cast(Scalar::U64);
    }
    let gap = (last - first).cast(Scalar::U64);
    let may_be_all = stops_early && (start.leaf().is_none() || start.is(wide.limits().0));
    first.le(last).select(if may_be_all { gap.min(-2) } else { gap } + 1, 0)
}
