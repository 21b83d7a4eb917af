//! Checks. A lane that fails one is switched off, and the code returns once the rest of its group has run, since a
//! lower lane may yet fail a later check. The frame keeps the fault of the lowest lane.

use super::{Entry, Vectoriser};
use crate::analysis::range::Claim;
use crate::cpu::Header;
use crate::cpu::code::{Address, Label, RARELY, Region, Term};
use crate::low::{Expr, FaultId, Stmt};
use crate::types::Scalar;

impl<'a> Vectoriser<'a> {
    pub(super) fn is_proved(&self, holds: &Expr) -> bool {
        (self.nest.knows)(&Claim::Holds(holds.clone()))
    }

    /// `end` is where to go if no lane is left.
    pub(super) fn check(&mut self, stmt: &Stmt, holds: &Expr, fault: FaultId, values: &[Expr], end: Label) {
        if self.is_proved(holds) {
            return;
        }
        let (code, truths) = (self.code, self.evaluate(holds));
        let failing: Vec<_> = Entry::all(self.group.strips())
            .map(|entry| self.mask_of(entry) & !entry.of(&truths).term)
            .collect();
        let forks = self.group.by_lane.forks_at(stmt);
        let fails = if forks {
            failing.iter().fold(code.bool(false), |all, &own| all | own).any()
        } else {
            !truths[0].term
        };
        code.when(fails, RARELY, || {
            let values: Vec<_> = values.iter().map(|value| self.evaluate(value)).collect();
            for entry in Entry::all(failing.len()) {
                let values: Vec<_> = values.iter().map(|values| entry.of(values).term).collect();
                self.record(fault, &values, entry.index, entry.of(&failing));
            }
            if forks {
                self.set_masks(
                    self.masks().into_iter().zip(&failing).map(|(mask, &failing)| mask & !failing),
                );
                code.jump_if(!self.any_active(), 0.5, end);
            } else {
                code.jump(self.exit);
            }
        });
    }

    /// Notes the fault of the lowest of a strip's `failing` lanes, unless a lower lane has had one.
    fn record(&self, fault: FaultId, values: &[Term<'a>], strip: usize, failing: Term<'a>) {
        let code = self.code;
        let note = |values: &[Term<'a>]| {
            code.store(self.word(Header::FAULT), code.usize(fault.0 + 1));
            values
                .iter()
                .enumerate()
                .for_each(|(n, &value)| self.store_leaf(self.word(self.header.values + n), value));
        };
        if self.group.masks.is_empty() {
            return note(values);
        }
        let places = code.per_lane(Scalar::U32, |lane| lane as u64) + (strip * code.isa.lanes()) as i128;
        code.each_lane(failing, &[values, &[places]].concat(), &[], false, |lane| {
            let (place, values) = (lane[values.len()], &lane[..values.len()]);
            code.when(place.lt(code.load(self.word(Header::FAULTY_LANE), Scalar::U32)), 0.5, || {
                code.store(self.word(Header::FAULTY_LANE), place);
                note(values);
            });
            Vec::new()
        });
    }

    pub(super) fn leave_after_fault(&self) {
        self.code.jump_if(
            self.code.load(self.word(Header::FAULT), Scalar::U64).differs(0),
            RARELY,
            self.exit,
        );
    }

    /// Plain Rust would not have come here after a fault, and the loop around might take for ever.
    pub(super) fn give_up_after_earlier_fault(&self) {
        if self.nest.profile.premises.may_fault && self.schedule.cuts > 0 {
            let [shared, own] =
                [Header::FIRST_FAULTY_BLOCK, Header::BLOCK].map(|word| self.fixed_word(word, Scalar::U64));
            self.code.jump_if(
                self.code.load(Address::new(shared, Region::Frame), Scalar::U64).lt(own),
                RARELY,
                self.exit,
            );
        }
    }
}
