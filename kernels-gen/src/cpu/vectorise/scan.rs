//! Running totals. Each is one scalar, which the strips of a group take in turn.

use super::value::Value;
use super::{Binding, Entry, Vectoriser};
use crate::cpu::code::Term;
use crate::low::{Expr, For, ReductionId, VarId, fold};

impl<'a> Vectoriser<'a> {
    pub(super) fn scan(&mut self, before: VarId, reduction: ReductionId, term: &Expr) {
        let (total, terms) = (self.total(reduction), self.evaluate(term));
        if self.group.masks.is_empty() {
            self.vars[before.0] = Binding::Fixed(vec![self.read(total, Entry::ONLY)]);
            return self.reduce(reduction, &terms);
        }
        let (reducer, lanes) = (self.folding(reduction), self.code.isa.lanes());
        let identity = self.identity(reduction).spread();
        let delayed = |sums, by: usize| Term::shuffle(&[identity, sums], |lane| lanes + lane - by);
        let scan_strip = |entry: Entry| {
            let mut sums = self.mask_of(entry).select(entry.of(&terms).term, identity).spread();
            for doubling in 0..lanes.ilog2() {
                sums = delayed(sums, 1 << doubling).combine(reducer, sums);
            }
            let (start, whole) = (self.read(total, Entry::ONLY).term, Term::shuffle(&[sums], |_| lanes - 1));
            self.assign(total, Entry::ONLY, start.combine(reducer, whole.first()).into());
            Value::from(start.combine(reducer, delayed(sums, 1)))
        };
        self.vars[before.0] = Binding::Fixed(Entry::all(self.group.masks.len()).map(scan_strip).collect());
    }

    /// Builds a loop, and if it is an inner one gives its scans totals of their own.
    pub(super) fn with_totals(&mut self, inner: &For, build: impl FnOnce(&mut Self)) {
        let is_root = self.body.stmts.last().and_then(|stmt| stmt.label()) == Some(inner.label);
        let mut outside = Vec::new();
        for reduction in inner.scanned().filter(|_| !is_root) {
            let total = self.total(reduction);
            outside.push((total, self.vars[total.0].clone()));
            self.declare(total, &[self.identity(reduction).into()]);
        }
        build(self);
        outside.into_iter().for_each(|(total, binding)| self.vars[total.0] = binding);
    }

    fn identity(&self, reduction: ReductionId) -> Term<'a> {
        let ty = self.kernel.reductions[reduction.0].ty;
        self.code.constant(ty, fold::identity(self.folding(reduction), ty))
    }
}
