//! Orders a loop's iterations by a key: a stable radix sort from the lowest digit, built of ordinary kernels.
//!
//! In each pass every block of iterations tallies its digits, a scan turns the tallies into places, and every block
//! moves its keys there in order.

use super::planner::Planner;
use super::region::Step;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{ArrayId, Clauses, Expr, For, Intrinsic, Place, ReductionKind, Space, Stmt, VarId};
use crate::types::{Scalar, Type};

const DIGIT_BITS: u64 = 8;
const DIGITS: u64 = 1 << DIGIT_BITS;
const BLOCK: u64 = 1024;

/// A scratch array of scalars.
#[derive(Clone, Copy)]
pub struct Column(pub ArrayId, pub Scalar);

impl Column {
    pub fn at(self, index: &Expr) -> Place {
        Place::element(self.0, index.clone(), self.1)
    }
}

/// A part of each iteration's key, and the host's variable that takes the greatest.
#[derive(Clone, Copy)]
pub struct Word {
    pub column: Column,
    greatest: VarId,
}

impl Planner<'_> {
    pub(super) fn column(&mut self, name: &str, ty: Scalar, len: &Expr) -> Column {
        Column(self.scratch(name.into(), Type::Scalar(ty), len.clone()), ty)
    }

    pub(super) fn fetch(&mut self, column: Column, index: &Expr, block: &mut Vec<Stmt>) -> Expr {
        self.draft.define(column.at(index).load(), block)
    }

    /// The same, as an index.
    pub(super) fn fetch_index(&mut self, column: Column, index: &Expr, block: &mut Vec<Stmt>) -> Expr {
        let value = self.fetch(column, index, block);
        self.draft.kernel.cast(Scalar::U64, value)
    }

    /// A loop whose iterations are independent by construction, if it is a kernel, and otherwise runs in order.
    pub(super) fn repeat(
        &mut self,
        count: &Expr,
        body: impl FnOnce(&mut Self, &Expr, &mut Vec<Stmt>),
    ) -> For {
        let (counter, mut stmts) = (self.draft.var("index", Scalar::U64), Vec::new());
        body(self, &Expr::Var(counter), &mut stmts);
        For {
            clauses: Clauses { independent: true, ..Clauses::default() },
            ..For::new(self.draft.label(), counter, count.clone(), stmts)
        }
    }

    fn in_order(&mut self, count: &Expr, body: impl FnOnce(&mut Self, &Expr, &mut Vec<Stmt>)) -> Stmt {
        Stmt::For(For { clauses: Clauses { seq: true, ..Clauses::default() }, ..self.repeat(count, body) })
    }

    /// Appends code that notes an unsigned `value` as a word of the key of this iteration of `root`.
    pub(super) fn note_word(&mut self, root: &For, value: Expr, block: &mut Vec<Stmt>) -> Word {
        let ty = self.draft.kernel.type_of(&value);
        let (column, greatest) =
            (self.column("key", ty, &root.count), self.host_var("greatest_key", Expr::Const(ty, 0)));
        let reduction = self.reduction(greatest, ReductionKind::Fold(Reducer::Max));
        block.extend([
            Stmt::Store(column.at(&Expr::Var(root.counter)), value.clone()),
            Stmt::Reduce(reduction, value),
        ]);
        Word { column, greatest }
    }

    /// Appends a scan whose total nobody needs, and gives what the earlier iterations have contributed.
    pub(super) fn scan(&mut self, reducer: Reducer, term: Expr, block: &mut Vec<Stmt>) -> Expr {
        let ty = self.draft.kernel.type_of(&term);
        let (total, before) =
            (self.host_var("total", Expr::identity(reducer, ty)), self.draft.var("before", ty));
        let (reduction, cell) =
            (self.reduction(total, ReductionKind::Fold(reducer)), self.column("total", ty, &Expr::usize(1)));
        self.draft.kernel.reductions[reduction.0].resident = Some(cell.0);
        block.push(Stmt::Scan { before, reduction, term });
        Expr::Var(before)
    }

    /// The numbers of `count` iterations in the order of their keys, whose first word is the most significant.
    pub(super) fn order_by(&mut self, words: &[Word], count: &Expr) -> Option<Column> {
        self.require(count.clone().binary(BinaryOp::Lt, Expr::usize(u32::MAX.into())))?;
        self.traits.is_sorting = true;
        let order = [0, 1].map(|_| self.column("order", Scalar::U32, count));
        for (round, word) in words.iter().rev().enumerate() {
            let keys = [0, 1].map(|_| self.column("keys", word.column.1, count));
            let start = self.repeat(count, |this, place, body| {
                let item = if round == 0 { place.clone() } else { this.fetch_index(order[0], place, body) };
                let key = this.fetch(word.column, &item, body);
                body.push(Stmt::Store(keys[0].at(place), key));
                body.extend(
                    (round == 0)
                        .then(|| Stmt::Store(order[0].at(place), this.draft.kernel.cast(Scalar::U32, item))),
                );
            });
            self.emit(start, Some("unsorted")).ok()?;

            let first = self.steps.len();
            self.pass(keys, order, count)?;
            for pair in [keys, order] {
                self.steps.push(Step::Swap([self.capture_of(pair[0].0)?, self.capture_of(pair[1].0)?]));
            }
            let zeros = Expr::Cast(
                Scalar::U64,
                Expr::Call(Intrinsic::LeadingZeros, vec![Expr::Var(word.greatest)]).into(),
            );
            let bits = Expr::usize(8 * word.column.1.bytes() as u64 + DIGIT_BITS - 1) - zeros;
            self.repeat_steps(first, bits / Expr::usize(DIGIT_BITS));
        }
        Some(order[0])
    }

    /// Sorts the first of each pair of columns into the second by the keys' lowest digit, and drops that digit.
    fn pass(&mut self, keys: [Column; 2], order: [Column; 2], count: &Expr) -> Option<()> {
        let (blocks, digits) =
            ((count.clone() + Expr::usize(BLOCK - 1)) / Expr::usize(BLOCK), Expr::usize(DIGITS));
        let cells = blocks.clone() * digits.clone();
        let table = self.column("places", Scalar::U32, &cells);
        for is_moving in [false, true] {
            let next = Column(
                self.array("next".into(), Type::Scalar(Scalar::U32), Space::Private(DIGITS as usize)),
                Scalar::U32,
            );
            let kernel = self.repeat(&blocks, |this, block, body| {
                let cell = |digit: &Expr| digit.clone() * blocks.clone() + block.clone();
                body.push(Stmt::DeclareArray(next.0));
                body.push(this.in_order(&digits, |this, digit, body| {
                    let place = if is_moving {
                        this.fetch(table, &cell(digit), body)
                    } else {
                        Expr::Const(Scalar::U32, 0)
                    };
                    body.push(Stmt::Store(next.at(digit), place));
                }));
                let first = block.clone() * Expr::usize(BLOCK);
                let len = (count.clone() - first.clone()).combine(Reducer::Min, Expr::usize(BLOCK));
                body.push(this.in_order(&len, |this, offset, body| {
                    let from = first + offset.clone();
                    let key = this.fetch(keys[0], &from, body);
                    let digit =
                        this.draft.kernel.cast(Scalar::U64, key.clone() & Expr::Const(keys[0].1, DIGITS - 1));
                    let place = this.fetch(next, &digit, body);
                    body.push(Stmt::Store(next.at(&digit), place.clone() + Expr::Const(Scalar::U32, 1)));
                    if is_moving {
                        let (to, item) =
                            (this.draft.kernel.cast(Scalar::U64, place), this.fetch(order[0], &from, body));
                        body.push(Stmt::Store(keys[1].at(&to), key >> Expr::Const(keys[0].1, DIGIT_BITS)));
                        body.push(Stmt::Store(order[1].at(&to), item));
                    }
                }));
                body.extend((!is_moving).then(|| {
                    this.in_order(&digits, |this, digit, body| {
                        let tally = this.fetch(next, digit, body);
                        body.push(Stmt::Store(table.at(&cell(digit)), tally));
                    })
                }));
            });
            self.emit(kernel, Some(if is_moving { "move" } else { "tally" })).ok()?;
            if !is_moving {
                let places = self.repeat(&cells, |this, cell, body| {
                    let tally = this.fetch(table, cell, body);
                    let place = this.scan(Reducer::Add, tally, body);
                    body.push(Stmt::Store(table.at(cell), place));
                });
                self.emit(places, Some("places")).ok()?;
            }
        }
        Some(())
    }
}
