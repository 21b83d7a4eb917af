//! A loop with lanes. Whole groups run while every row has that many iterations left. Single strips under masks run
//! what comes after those, and before them what it takes to align a store.

use super::value::Value;
use super::{Entry, Group, Vectoriser};
use crate::cpu::code::Term;
use crate::cpu::diverge::Divergence;
use crate::cpu::schedule::Lanes;
use crate::low::{For, VarId};
use crate::types::Scalar;

impl<'a> Vectoriser<'a> {
    /// `ends` has one entry, or one for each row.
    pub(super) fn in_lanes(&mut self, inner: &'a For, plan: &Lanes, mut first: Term<'a>, ends: &[Term<'a>]) {
        let seeds = plan.reductions.iter().map(|&(var, _)| var).chain([inner.counter]);
        let by_lane = Divergence::of(inner.label, &inner.body, seeds, &self.group.by_row);
        let has = |ty| {
            self.kernel
                .vars
                .iter()
                .enumerate()
                .any(|(var, own)| own.ty == ty && by_lane.var_varies(VarId(var)))
        };
        let is_wide = has(Scalar::F64) && !has(Scalar::F32);
        let inside =
            Group { by_lane, counter: Some(inner.counter), is_wide, partings: 1, ..self.group.clone() };
        let outside = std::mem::replace(&mut self.group, inside);
        let least = ends.iter().fold(ends[0], |least, &end| least.min(end));

        let totals = self.spread_reductions(inner, plan);
        if let Some(gap) = plan.aligned.and_then(|array| self.iterations_to_align(inner, array, first)) {
            let aligned = first + gap.min(least - first);
            self.bind_strips(&totals, 1);
            self.under_masks(inner, first, &[aligned]);
            first = aligned;
        }
        if plan.strips > 0 {
            self.bind_strips(&totals, plan.strips);
            first =
                self.stepped(inner, (first, least), plan.strips * self.code.isa.lanes(), |this, position| {
                    this.group.prefetched = plan.prefetches.then(Default::default);
                    this.run_group(inner, position, plan.strips, &|_| position.code.bool(true));
                    this.group.prefetched = None;
                });
        }
        self.merge_strips(&totals);
        self.bind_strips(&totals, 1);
        self.under_masks(inner, first, ends);
        self.group = outside;
        self.collect_reductions(totals);
    }

    fn under_masks(&mut self, inner: &'a For, first: Term<'a>, ends: &[Term<'a>]) {
        let (code, lanes, Group { rows, is_wide, .. }) =
            (self.code, self.code.isa.lanes() as i128, &self.group);
        let (rows, is_wide, count) =
            (*rows, *is_wide, ends.iter().fold(ends[0], |most, &end| most.max(end)) - first);
        self.stepped(inner, (code.usize(0), (count + (lanes - 1)).max(count) / lanes), 1, |this, strip| {
            let position = first + strip * lanes;
            let mask = |row: usize| {
                let end = Entry { index: row, count: rows }.of(ends);
                let left = if ends.len() == 1 { end - position } else { end.max(position) - position };
                code.first_lanes(left.min(lanes).cast(Scalar::I32), is_wide)
            };
            this.run_group(inner, position, 1, &mask);
        });
    }

    /// Builds one group of `strips` in each row, from the iteration at `position` on. `mask` gives a row's lanes.
    fn run_group(
        &mut self,
        inner: &'a For,
        position: Term<'a>,
        strips: usize,
        mask: &dyn Fn(usize) -> Term<'a>,
    ) {
        let (code, count) = (self.code, self.group.rows * strips);
        code.block(|_| {
            let declare =
                |strip: usize| code.declare(mask(strip / strips).spread().resized(self.group.is_wide));
            self.group.masks = (0..count).map(declare).collect();
            let start = |strip: usize| position + (strip % strips * code.isa.lanes()) as i128;
            self.set_counter(inner.counter, (0..count).map(|strip| Value::counting_from(start(strip))));
            self.iteration(inner.label, &inner.body);
            if self.loses_lanes(&inner.body) {
                self.leave_after_fault();
            }
            self.group.masks.clear();
        });
    }
}
