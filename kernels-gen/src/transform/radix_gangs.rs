//! A radix pass's work on one block of keys, for a gang with a lane for each digit.
//!
//! The gang sorts its block in local memory, so that keys of one digit leave together and the stores are coalesced. It
//! does so in two rounds of four bits. In each, a lane counts its own run of keys in counters of its own, and a scan of
//! all the counters gives each key its place. That needs no shuffle, and no order among the lanes.

use super::planner::Planner;
use super::radix::{BLOCK, Column, DIGIT_BITS, DIGITS, Pass, word};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{Expr, Stmt};
use crate::types::Scalar::{U16, U32, U64};

const LANES: u64 = DIGITS;
const RUN: u64 = BLOCK / LANES;
/// A word holds two counters, so a lane needs eight words. A ninth keeps the lanes in different banks as they scan.
const ROWS: u64 = 9;
/// The lanes' sums are scanned as a square of this side, whose rows are padded by one.
const SIDE: u64 = 16;
/// The bits of a key's position in its block.
const POSITION_BITS: u64 = 12;

/// The arrays of the sort within a block.
#[derive(Clone, Copy)]
struct Shared {
    /// The keys, in the order in which they came.
    staged: Column,
    /// The keys' positions there in the order so far, each below the bits that are still to be sorted by.
    moved: Column,
    counters: Column,
    sums: Column,
    row_sums: Column,
}

fn number(value: u64) -> Expr {
    Expr::usize(value)
}

impl Planner<'_> {
    fn in_lanes(
        &mut self,
        count: u64,
        block: &mut Vec<Stmt>,
        body: impl FnOnce(&mut Self, &Expr, &mut Vec<Stmt>),
    ) {
        let mut shared = self.repeat(&number(count), body);
        shared.clauses.vector = true;
        block.push(Stmt::For(shared));
    }

    fn times(
        &mut self,
        count: u64,
        block: &mut Vec<Stmt>,
        body: impl FnOnce(&mut Self, &Expr, &mut Vec<Stmt>),
    ) {
        block.push(self.in_order(&number(count), body));
    }

    /// Loads a block of a column into registers, with its last element in the places past its end.
    fn hold(&mut self, column: Column, (first, len): (Expr, Expr), body: &mut Vec<Stmt>) -> Column {
        let held = self.private("held", U32, BLOCK, body);
        self.in_lanes(BLOCK, body, |this, at, body| {
            let value =
                this.fetch(column, &(first + at.clone().combine(Reducer::Min, len - number(1))), body);
            body.push(Stmt::Store(held.at(at), value));
        });
        held
    }

    pub(super) fn tally_in_gang(&mut self, pass: &Pass, block: &Expr, body: &mut Vec<Stmt>) {
        let (keys, len) = (self.hold(pass.keys[0], pass.extent(block), body), pass.extent(block).1);
        let tallies = self.private("tallies", U32, DIGITS, body);
        self.in_lanes(DIGITS, body, |_, digit, body| body.push(Stmt::Store(tallies.at(digit), word(0))));
        self.in_lanes(BLOCK, body, |this, at, body| {
            let key = this.fetch(keys, at, body);
            let count = Stmt::Atomic(Reducer::Add, tallies.at(&this.digit(&key)), word(1));
            body.push(Stmt::when(at.clone().binary(BinaryOp::Lt, len), vec![count]));
        });
        self.in_lanes(DIGITS, body, |this, digit, body| {
            let tally = this.fetch(tallies, digit, body);
            body.push(Stmt::Store(pass.table.at(&pass.cell(digit, block)), tally));
        });
    }

    pub(super) fn move_in_gang(&mut self, pass: &Pass, block: &Expr, body: &mut Vec<Stmt>) {
        let [keys, items] =
            [pass.keys[0], pass.order[0]].map(|column| self.hold(column, pass.extent(block), body));
        let exists = |at: &Expr| at.clone().binary(BinaryOp::Lt, pass.extent(block).1);
        let shared @ Shared { staged, moved, .. } = Shared {
            staged: self.private("staged", U32, BLOCK, body),
            moved: self.private("moved", U16, BLOCK, body),
            counters: self.private("counters", U32, ROWS * LANES, body),
            sums: self.private("sums", U32, SIDE * (SIDE + 1), body),
            row_sums: self.private("row_sums", U32, SIDE, body),
        };
        // By digit, how far a key moves from its place in the sorted block.
        let shifts = self.private("shifts", U32, DIGITS, body);
        self.in_lanes(DIGITS, body, |this, digit, body| {
            let place = this.fetch(pass.table, &pass.cell(digit, block), body);
            body.push(Stmt::Store(shifts.at(digit), place));
        });
        self.in_lanes(BLOCK, body, |this, at, body| {
            let key = this.fetch(keys, at, body);
            body.push(Stmt::Store(staged.at(at), exists(at).select(key, word(u32::MAX.into()))));
        });
        self.sort_by_four_bits(shared, body, |this, at, body| {
            let key = this.fetch(staged, at, body);
            (
                key.clone() & word(15),
                (key & word(0xF0)) << word(POSITION_BITS - 4) | this.draft.kernel.cast(U32, at.clone()),
            )
        });
        self.sort_by_four_bits(shared, body, |this, at, body| {
            let entry = Expr::Cast(U32, this.fetch(moved, at, body).into());
            (entry.clone() >> word(POSITION_BITS), entry & word((1 << POSITION_BITS) - 1))
        });

        let [sorted, places] = ["sorted", "places"].map(|name| self.private(name, U32, BLOCK, body));
        let narrow = |at: &Expr| Expr::Cast(U32, at.clone().into());
        self.in_lanes(BLOCK, body, |this, at, body| {
            let [before, key] =
                [at.clone().combine(Reducer::Max, number(1)) - number(1), at.clone()].map(|at| {
                    let from = this.fetch_index(moved, &at, body);
                    this.fetch(staged, &from, body)
                });
            let (digit, mut start) = (this.digit(&key), Vec::new());
            let place = this.fetch(shifts, &digit, &mut start);
            start.push(Stmt::Store(shifts.at(&digit), place - narrow(at)));
            body.extend([
                Stmt::Store(sorted.at(at), key),
                Stmt::when(this.digit(&before).binary(BinaryOp::Ne, digit), start),
            ]);
        });
        self.in_lanes(BLOCK, body, |this, at, body| {
            let [key, item] = [sorted, items].map(|column| this.fetch(column, at, body));
            let place = this.fetch(shifts, &this.digit(&key), body) + narrow(at);
            let store =
                Stmt::Store(pass.keys[1].at(&Expr::Cast(U64, place.clone().into())), key >> word(DIGIT_BITS));
            body.extend([
                Stmt::when(exists(at), vec![store]),
                Stmt::Store(places.at(at), place),
                Stmt::Store(staged.at(at), item),
            ]);
        });
        self.in_lanes(BLOCK, body, |this, at, body| {
            let [from, to] = [moved, places].map(|column| this.fetch_index(column, at, body));
            let item = this.fetch(staged, &from, body);
            body.push(Stmt::when(exists(at), vec![Stmt::Store(pass.order[1].at(&to), item)]));
        });
    }

    /// For a position, `read` gives the four bits, and what to leave in `moved` at its new position.
    fn sort_by_four_bits(
        &mut self,
        shared @ Shared { moved, counters, .. }: Shared,
        body: &mut Vec<Stmt>,
        read: impl FnOnce(&mut Self, &Expr, &mut Vec<Stmt>) -> (Expr, Expr),
    ) {
        // From the top: what is to be moved, its four bits, and how many before it in its run have the same.
        let notes = self.private("notes", U32, BLOCK, body);
        let counter = |lane: &Expr, bits: &Expr| {
            let row = Expr::Cast(U64, (bits.clone() & word(7)).into());
            (row * number(LANES) + lane.clone(), (bits.clone() & word(8)) << word(1))
        };
        self.in_lanes(LANES, body, |this, lane, body| {
            this.times(ROWS, body, |_, row, body| {
                body.push(Stmt::Store(counters.at(&(row.clone() * number(LANES) + lane.clone())), word(0)));
            });
            this.times(RUN, body, |this, step, body| {
                let at = lane.clone() * number(RUN) + step.clone();
                let (bits, entry) = read(this, &at, body);
                let (cell, half) = counter(lane, &bits);
                let both = this.fetch(counters, &cell, body);
                body.push(Stmt::Store(counters.at(&cell), both.clone() + (word(1) << half.clone())));
                body.push(Stmt::Store(
                    notes.at(&at),
                    entry << word(16) | bits << word(8) | both >> half & word(0xFF),
                ));
            });
        });
        self.scan_counters(shared, body);
        self.in_lanes(LANES, body, |this, lane, body| {
            this.times(RUN, body, |this, step, body| {
                let note = this.fetch(notes, &(lane.clone() * number(RUN) + step.clone()), body);
                let (cell, half) = counter(lane, &(note.clone() >> word(8)));
                let place =
                    (this.fetch(counters, &cell, body) >> half & word(0xFFFF)) + (note.clone() & word(0xFF));
                body.push(Stmt::Store(
                    moved.at(&Expr::Cast(U64, place.into())),
                    Expr::Cast(U16, (note >> word(16)).into()),
                ));
            });
        });
    }

    /// Makes each counter the sum of those before it. All the lower halves come before the upper ones.
    fn scan_counters(&mut self, Shared { counters, sums, row_sums, .. }: Shared, body: &mut Vec<Stmt>) {
        let padded = |lane: &Expr| lane.clone() + lane.clone() / number(SIDE);
        self.in_lanes(LANES, body, |this, lane, body| {
            let sum = this.add_up(counters, (lane.clone() * number(ROWS), ROWS), None, body);
            body.push(Stmt::Store(sums.at(&padded(lane)), sum));
        });
        self.in_lanes(SIDE, body, |this, row, body| {
            let sum = this.add_up(sums, (row.clone() * number(SIDE + 1), SIDE), Some(word(0)), body);
            body.push(Stmt::Store(row_sums.at(row), sum));
        });
        self.in_lanes(LANES, body, |this, lane, body| {
            let mut start = this.fetch(sums, &padded(lane), body);
            for row in 0..SIDE {
                let sum = this.fetch(row_sums, &number(row), body);
                let earlier =
                    lane.clone().binary(BinaryOp::Ge, number((row + 1) * SIDE)).select(sum.clone(), word(0));
                start = this.draft.define(start + earlier + (sum << word(16)), body);
            }
            this.add_up(counters, (lane.clone() * number(ROWS), ROWS), Some(start), body);
        });
    }

    /// The sum of a run of a column. With a `start`, each element becomes that plus those before it.
    fn add_up(
        &mut self,
        column: Column,
        (first, len): (Expr, u64),
        start: Option<Expr>,
        body: &mut Vec<Stmt>,
    ) -> Expr {
        let places: Vec<_> = (0..len).map(|step| first.clone() + number(step)).collect();
        let values: Vec<_> = places.iter().map(|place| self.fetch(column, place, body)).collect();
        places.iter().zip(values).fold(start.clone().unwrap_or(word(0)), |sum, (place, value)| {
            body.extend(start.is_some().then(|| Stmt::Store(column.at(place), sum.clone())));
            self.draft.define(sum + value, body)
        })
    }
}
