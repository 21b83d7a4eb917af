//! Eases a long loop's traffic with memory.
//!
//! A store that spans two cache lines costs two. A group goes through more arrays than the processor's own prefetcher
//! follows. And an ordinary store first reads the line that it is about to overwrite.

use super::value::Value;
use super::{Binding, Entry, Vectoriser};
use crate::cpu::code::{Address, Term};
use crate::low::{ArrayId, Expr, For, Stmt};

const LINE_BYTES: i64 = crate::cpu::isa::LINE_BYTES as i64;
/// How far ahead to prefetch.
const AHEAD_BYTES: i64 = 1024;
/// More prefetches in a group than this would crowd out its loads.
const MOST_PREFETCHES: usize = 40;

impl<'a> Vectoriser<'a> {
    /// How many iterations from `first` on come before the loop's store to `array` starts a cache line, if its address
    /// can be worked out beforehand.
    pub(super) fn iterations_to_align(
        &mut self,
        inner: &'a For,
        array: ArrayId,
        first: Term<'a>,
    ) -> Option<Term<'a>> {
        self.set_counter(inner.counter, [Value::counting_from(first)].into_iter());
        let is_known = |this: &Self, expr: &Expr| {
            !expr.any(|part| match part {
                Expr::Var(var) => this.vars[var.0].len() == 0,
                // A division may be safe only in an iteration that is run.
                Expr::Binary(op, ..) => matches!(op, crate::ir::BinaryOp::Div | crate::ir::BinaryOp::Rem),
                _ => matches!(part, Expr::Load(_) | Expr::Call(crate::low::Intrinsic::Math(_), _)),
            })
        };
        crate::low::walk(&inner.body, &mut |stmt| {
            stmt.defined().iter().for_each(|var| self.vars[var.0] = Binding::Fixed(Vec::new()))
        });
        for stmt in &inner.body {
            match stmt {
                Stmt::Let(var, value) if is_known(self, value) => {
                    self.vars[var.0] = Binding::Fixed(vec![self.value(value, Entry::ONLY)])
                }
                Stmt::Store(place, _) if place.array == array => {
                    let mut are_known = true;
                    place.indices(&mut |index| are_known &= is_known(self, index));
                    let address = are_known.then(|| self.adjacent(place, Entry::ONLY))??;
                    return Some((-address.value() & i128::from(LINE_BYTES - 1)) / place.ty.bytes() as i128);
                }
                _ => {}
            }
        }
        None
    }

    /// Asks for what a later group will want of the `bytes` at `address`.
    pub(super) fn prefetch(&self, address: Address<'a>, bytes: usize) {
        let Some(asked) = self.group.prefetched.as_ref().filter(|_| self.group.loops == 0) else { return };
        let mut asked = asked.borrow_mut();
        for line in (0..bytes as i64).step_by(LINE_BYTES as usize).map(|offset| address.shifted(offset)) {
            if asked.len() < MOST_PREFETCHES
                && !asked
                    .iter()
                    .any(|other| line.distance(*other).is_some_and(|bytes| bytes.abs() < LINE_BYTES))
            {
                asked.push(line);
                self.code.prefetch(line.shifted(AHEAD_BYTES));
            }
        }
    }

    pub(super) fn store_adjacent(
        &self,
        array: ArrayId,
        address: Address<'a>,
        value: Term<'a>,
        mask: Term<'a>,
    ) {
        let code = self.code;
        if !self.schedule.streamed.contains(&array) || mask.leaf() != Some(1) || value.ty.bytes() < 4 {
            self.prefetch(address, value.ty.bytes() * code.isa.lanes());
            return code.store_lanes(address, value, mask);
        }
        let is_aligned = (address.value() & (code.isa.vector_bytes() as i128 - 1)).equals(0);
        code.either(is_aligned, 0.9, |is_aligned| {
            if is_aligned { code.stream(address, value) } else { code.store_lanes(address, value, mask) }
        });
    }
}
