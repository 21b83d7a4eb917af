//! Loops that run in order, and the one whose iterations become a group's rows.

use super::value::Value;
use super::{Binding, Group, Vectoriser};
use crate::analysis::effects::Effects;
use crate::analysis::range::Claim;
use crate::cpu::code::{Term, Variable};
use crate::cpu::diverge::{Divergence, Target};
use crate::ir::BinaryOp;
use crate::low::{self, For, Label, Stmt, VarId};
use crate::types::Scalar;

/// The guess at how often a loop runs that has no count.
const UNKNOWN_TRIPS: f64 = 32.0;

impl<'a> Vectoriser<'a> {
    pub(super) fn for_loop(&mut self, stmt: &Stmt, inner: &'a For) {
        let counts = self.evaluate(&inner.count);
        let (mut first, mut ends): (_, Vec<_>) =
            (self.code.usize(0), counts.iter().map(|count| count.term).collect());
        let levels = if inner.parallel { self.kernel.levels() } else { Vec::new() };
        if let Some(level) =
            levels.iter().take(self.schedule.cuts).position(|level| level.label == inner.label)
        {
            let [from, until] =
                [0, 1].map(|n| self.fixed_word(self.header.bounds + 2 * level + n, Scalar::U64));
            ends.iter_mut().for_each(|end| *end = end.min(until).max(from));
            first = from;
        }
        let schedule = self.schedule;
        self.target(Target::After(inner.label), &inner.body, |this, _| {
            match (schedule.lanes.iter().find(|lanes| lanes.label == inner.label), schedule.rows) {
                (Some(lanes), _) => this.in_lanes(inner, lanes, first, &ends),
                (_, Some((label, rows))) if label == inner.label => this.in_rows(inner, rows, first, ends[0]),
                _ if this.group.by_lane.forks_at(stmt) => this.ragged(inner, &counts),
                _ => this.in_order(inner, first, ends[0]),
            }
        });
    }

    /// The variables that a loop with this body carries round.
    fn carried(&self, body: &[Stmt], parts_lanes: bool) -> Vec<Variable> {
        let vars = Effects::of(body).assigned.into_iter().chain(self.reduced(body));
        let mut carried: Vec<_> = vars.flat_map(|var| self.vars[var.0].variables()).copied().collect();
        if !self.group.masks.is_empty() && (parts_lanes || self.loses_lanes(body)) {
            carried
                .extend(self.group.masks.iter().chain(self.targets.iter().flat_map(|(.., waiting)| waiting)));
        }
        carried
    }

    fn trips(&self, label: Label) -> f64 {
        self.nest.profile.trips(label).map_or(UNKNOWN_TRIPS, |trips| trips as f64)
    }

    pub(super) fn set_counter(&mut self, counter: VarId, values: impl Iterator<Item = Value<'a>>) {
        let fits = (self.nest.knows)(&Claim::Stays(counter));
        self.vars[counter.0] =
            Binding::Fixed(values.map(|value| if fits { value.fitting() } else { value }).collect());
    }

    pub(super) fn iteration(&mut self, label: Label, body: &'a [Stmt]) {
        self.target(Target::Next(label), body, |this, _| this.block(body));
    }

    /// Ends the loop if it has lost all its lanes since it had these.
    fn leave_if_idle(&self, masks: &[Term<'a>], exit: crate::cpu::code::Label) {
        if self.masks() != masks {
            self.code.jump_if(!self.any_active(), 0.05, exit);
        }
    }

    /// Builds `body` for each position from `first` on at which a whole `step` is left before `end`, and gives the
    /// position after those.
    pub(super) fn stepped(
        &mut self,
        inner: &'a For,
        (first, end): (Term<'a>, Term<'a>),
        step: usize,
        mut body: impl FnMut(&mut Self, Term<'a>),
    ) -> Term<'a> {
        let (code, step) = (self.code, step as i128);
        let steps = (end - first) / step;
        let stop = if step == 1 { end } else { first + steps * step };
        code.block(|exit| match steps.leaf() {
            Some(0) => {}
            Some(1) => body(self, first),
            _ => {
                code.jump_if(stop.equals(first), 0.01, exit);
                let position = code.declare(first);
                let carried = [vec![position], self.carried(&inner.body, false)].concat();
                let looped = code.begin_loop(&carried, self.trips(inner.label) / step as f64);
                let masks = self.masks();
                let is_inside_lanes = usize::from(!masks.is_empty());
                self.group.loops += is_inside_lanes;
                body(self, code.get(position));
                self.group.loops -= is_inside_lanes;
                self.leave_if_idle(&masks, exit);
                if !(self.nest.knows)(&Claim::Stays(inner.counter))
                    || low::any(&inner.body, &|stmt| matches!(stmt, Stmt::For(_)))
                {
                    self.give_up_after_earlier_fault();
                }
                code.set(position, code.get(position) + step);
                code.repeat_if(code.get(position).differs(stop), looped);
            }
        });
        stop
    }

    fn in_order(&mut self, inner: &'a For, mut first: Term<'a>, end: Term<'a>) {
        let copies = self
            .schedule
            .unrolled
            .iter()
            .find(|(label, _)| *label == inner.label)
            .map_or(1, |&(_, copies)| copies);
        let copies = (end - first).leaf().map_or(copies, |count| copies.min(count.max(1) as usize));
        for copies in if copies > 1 { vec![copies, 1] } else { vec![1] } {
            first = self.stepped(inner, (first, end), copies, |this, position| {
                this.code.block(|exit| {
                    for copy in 0..copies as i128 {
                        let masks = this.masks();
                        this.set_counter(inner.counter, [(position + copy).into()].into_iter());
                        this.iteration(inner.label, &inner.body);
                        this.leave_if_idle(if copy + 1 < copies as i128 { &masks } else { return }, exit);
                    }
                });
            });
            // The remainder is not for a group whose lanes have all left.
            if copies > 1 && self.loses_lanes(&inner.body) {
                self.code.jump_if(!self.any_active(), 0.05, self.targets[self.targets.len() - 1].1);
            }
        }
    }

    /// A loop whose count differs between lanes runs until the greatest.
    fn ragged(&mut self, inner: &'a For, counts: &[Value<'a>]) {
        let code = self.code;
        let retire = |this: &Self, position: Term<'a>| {
            this.hold_back(Target::After(inner.label), |entry| {
                // The position has not passed the count of a lane that is still active.
                let (count, mut position) = (entry.of(counts), Value::from(position));
                position.extends = count.extends;
                !position.binary(BinaryOp::Lt, count, false).term
            });
        };
        retire(self, code.usize(0));
        code.when(self.any_active(), 0.95, || {
            let position = code.declare(code.usize(0));
            let looped = code.begin_loop(
                &[vec![position], self.carried(&inner.body, true)].concat(),
                self.trips(inner.label),
            );
            self.set_counter(inner.counter, [code.get(position).into()].into_iter());
            self.iteration(inner.label, &inner.body);
            self.give_up_after_earlier_fault();
            code.set(position, code.get(position) + 1);
            retire(self, code.get(position));
            code.repeat_if(self.any_active(), looped);
        });
    }

    pub(super) fn endless_loop(&mut self, label: Label, body: &'a [Stmt]) {
        self.target(Target::After(label), body, |this, _| {
            let looped = this.code.begin_loop(&this.carried(body, false), UNKNOWN_TRIPS);
            let masks = this.masks();
            this.iteration(label, body);
            this.give_up_after_earlier_fault();
            this.code.repeat_if(
                if this.masks() == masks { this.code.bool(true) } else { this.any_active() },
                looped,
            );
        });
    }

    fn in_rows(&mut self, inner: &'a For, rows: usize, first: Term<'a>, end: Term<'a>) {
        let by_row = Divergence::of(inner.label, &inner.body, [inner.counter], &Divergence::default());
        let single = std::mem::replace(&mut self.group, Group { rows, by_row, ..Group::default() });
        let rest = self.stepped(inner, (first, end), rows, |this, position| {
            this.set_counter(inner.counter, (0..rows as i128).map(|row| (position + row).into()));
            this.iteration(inner.label, &inner.body);
        });
        self.group = single;
        self.in_order(inner, rest, end);
    }
}
