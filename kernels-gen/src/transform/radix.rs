//! Orders a loop's iterations by a key: a stable radix sort from the lowest digit, built of ordinary kernels.
//!
//! In each pass every block of iterations tallies its digits, a scan turns the tallies into places, and every block
//! moves its keys there in order. A core takes a block key by key, and a GPU gives it a gang.

use super::planner::Planner;
use super::region::Step;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{ArrayId, Clauses, Expr, For, Intrinsic, Place, ReductionKind, Space, Stmt, VarId};
use crate::types::{Scalar, Type};

pub const DIGIT_BITS: u64 = 8;
pub const DIGITS: u64 = 1 << DIGIT_BITS;
/// The keys in a block. It is an odd number for each lane of a gang, whose lanes then read different banks of local
/// memory, and they fit in 32 KB of that.
pub const BLOCK: u64 = 13 * DIGITS;

/// The blocks that a core moves at once, which fit in its own cache.
const SPAN: u64 = 8;

/// The arrays of one pass. It sorts the first of each pair into the second by the keys' lowest digit, and drops that.
pub struct Pass {
    pub keys: [Column; 2],
    pub order: [Column; 2],
    /// By digit and then by block, how many keys there are, and then where the first goes.
    pub table: Column,
    count: Expr,
    blocks: Expr,
}

impl Pass {
    pub fn cell(&self, digit: &Expr, block: &Expr) -> Expr {
        digit.clone() * self.blocks.clone() + block.clone()
    }

    /// A block's first key, and how many it has.
    pub fn extent(&self, block: &Expr) -> (Expr, Expr) {
        let first = block.clone() * Expr::usize(BLOCK);
        (first.clone(), (self.count.clone() - first).combine(Reducer::Min, Expr::usize(BLOCK)))
    }
}

/// A scratch array of scalars.
#[derive(Clone, Copy)]
pub struct Column(pub ArrayId, pub Scalar);

impl Column {
    pub fn at(self, index: &Expr) -> Place {
        Place::element(self.0, index.clone(), self.1)
    }
}

/// 32 bits of each iteration's key, and the host's variable that takes the greatest.
#[derive(Clone, Copy)]
pub struct Word {
    pub column: Column,
    greatest: VarId,
}

impl<'a> Planner<'a> {
    pub(super) fn column(&mut self, name: &str, ty: Scalar, len: &Expr) -> Column {
        Column(self.scratch(name.into(), Type::Scalar(ty), len.clone()), ty)
    }

    /// Appends the declaration of an array that each iteration has for itself.
    pub(super) fn private(&mut self, name: &str, ty: Scalar, len: u64, block: &mut Vec<Stmt>) -> Column {
        let array = self.array(name.into(), Type::Scalar(ty), Space::Private(len as usize));
        block.push(Stmt::DeclareArray(array));
        Column(array, ty)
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

    pub(super) fn in_order(
        &mut self,
        count: &Expr,
        body: impl FnOnce(&mut Self, &Expr, &mut Vec<Stmt>),
    ) -> Stmt {
        Stmt::For(For { clauses: Clauses { seq: true, ..Clauses::default() }, ..self.repeat(count, body) })
    }

    /// Appends code that notes a `U32` as a word of the key of this iteration of `root`.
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
        let [order, keys] =
            ["order", "keys"].map(|name| [0, 1].map(|_| self.column(name, Scalar::U32, count)));
        let blocks = (count.clone() + Expr::usize(BLOCK - 1)) / Expr::usize(BLOCK);
        let table = self.column("places", Scalar::U32, &(blocks.clone() * Expr::usize(DIGITS)));
        let pass = Pass { keys, order, table, count: count.clone(), blocks };
        for (round, word) in words.iter().rev().enumerate() {
            let zeros = Expr::Call(Intrinsic::LeadingZeros, vec![Expr::Var(word.greatest)]);
            let bits = Expr::usize(32 + DIGIT_BITS - 1) - Expr::Cast(Scalar::U64, zeros.into());
            let (passes, first) = (bits / Expr::usize(DIGIT_BITS), self.steps.len());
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
            if round > 0 {
                self.repeat_steps(first, passes.clone().combine(Reducer::Min, Expr::usize(1)));
            }

            let first = self.steps.len();
            self.emit_both(&pass, "tally", Self::tally_in_gang, (Self::tally_in_order, 1))?;
            let places = self.repeat(&(pass.blocks.clone() * Expr::usize(DIGITS)), |this, cell, body| {
                let tally = this.fetch(table, cell, body);
                let place = this.scan(Reducer::Add, tally, body);
                body.push(Stmt::Store(table.at(cell), place));
            });
            self.emit(places, Some("places")).ok()?;
            self.emit_both(&pass, "move", Self::move_in_gang, (Self::move_in_order, SPAN))?;
            for pair in [keys, order] {
                self.steps.push(Step::Swap([self.capture_of(pair[0].0)?, self.capture_of(pair[1].0)?]));
            }
            self.repeat_steps(first, passes);
        }
        Some(order[0])
    }

    /// Adds a kernel over the blocks, in both of its forms. A core takes `span` of them at once.
    fn emit_both(
        &mut self,
        pass: &Pass,
        suffix: &str,
        in_gang: BlockCode<'a>,
        (in_order, span): (BlockCode<'a>, u64),
    ) -> Option<()> {
        let mut kernel = self.repeat(&pass.blocks, |this, block, body| in_gang(this, pass, block, body));
        (kernel.clauses.gang, kernel.clauses.vector_length) = (true, Some(DIGITS as usize));
        self.emit(kernel, Some(suffix)).ok()?;
        let spans = (pass.blocks.clone() + Expr::usize(span - 1)) / Expr::usize(span);
        let kernel = self.repeat(&spans, |this, turn, body| {
            in_order(this, pass, &(turn.clone() * Expr::usize(span)), body)
        });
        self.emit(kernel, Some(suffix)).ok()?;
        let (Some(Step::Launch(other)), Some(Step::Launch(launch))) =
            (self.steps.pop(), self.steps.last_mut())
        else {
            unreachable!("both have been emitted")
        };
        launch.for_cores = Some(other.into());
        Some(())
    }

    /// A key's lowest digit, as an index.
    pub(super) fn digit(&self, key: &Expr) -> Expr {
        self.draft.kernel.cast(Scalar::U64, key.clone() & word(DIGITS - 1))
    }

    fn tally_in_order(&mut self, pass: &Pass, block: &Expr, body: &mut Vec<Stmt>) {
        let (tallies, (first, len)) =
            (self.private("tallies", Scalar::U32, DIGITS, body), pass.extent(block));
        body.push(self.in_order(&Expr::usize(DIGITS), |_, digit, body| {
            body.push(Stmt::Store(tallies.at(digit), word(0)))
        }));
        body.push(self.in_order(&len, |this, offset, body| {
            let key = this.fetch(pass.keys[0], &(first + offset.clone()), body);
            let tally = this.fetch(tallies, &this.digit(&key), body);
            body.push(Stmt::Store(tallies.at(&this.digit(&key)), tally + word(1)));
        }));
        body.push(self.in_order(&Expr::usize(DIGITS), |this, digit, body| {
            let tally = this.fetch(tallies, digit, body);
            body.push(Stmt::Store(pass.table.at(&pass.cell(digit, block)), tally));
        }));
    }

    /// Keys that were dealt straight to their places would fight over the same sets of the cache. So they are dealt into
    /// a core's own arrays, and leave digit by digit.
    fn move_in_order(&mut self, pass: &Pass, block: &Expr, body: &mut Vec<Stmt>) {
        let (digits, first) = (Expr::usize(DIGITS), pass.extent(block).0);
        let len = (pass.count.clone() - first.clone()).combine(Reducer::Min, Expr::usize(SPAN * BLOCK));
        let [keys, items] = ["keys", "items"].map(|name| self.private(name, Scalar::U32, SPAN * BLOCK, body));
        let [next, lens] = ["next", "lens"].map(|name| self.private(name, Scalar::U32, DIGITS, body));
        let (dealt, last_cell) =
            (self.draft.var("dealt", Scalar::U32), pass.blocks.clone() * digits.clone() - Expr::usize(1));
        body.push(Stmt::Declare(dealt, word(0)));
        body.push(self.in_order(&digits, |this, digit, body| {
            // The cell after a digit's last is the next digit's first.
            let after = pass
                .cell(digit, &(block.clone() + Expr::usize(SPAN)).combine(Reducer::Min, pass.blocks.clone()));
            let cells = [pass.cell(digit, block), after.clone().combine(Reducer::Min, last_cell.clone())];
            let [start, end] = cells.map(|cell| this.fetch(pass.table, &cell, body));
            let end = after
                .binary(BinaryOp::Le, last_cell)
                .select(end, Expr::Cast(Scalar::U32, pass.count.clone().into()));
            let len = this.draft.define(end - start, body);
            body.extend([
                Stmt::Store(next.at(digit), Expr::Var(dealt)),
                Stmt::Store(lens.at(digit), len.clone()),
                Stmt::Assign(dealt, Expr::Var(dealt) + len),
            ]);
        }));
        body.push(self.in_order(&len, |this, offset, body| {
            let from = first + offset.clone();
            let [key, item] = [pass.keys[0], pass.order[0]].map(|column| this.fetch(column, &from, body));
            let place = this.fetch(next, &this.digit(&key), body);
            body.push(Stmt::Store(next.at(&this.digit(&key)), place.clone() + word(1)));
            let to = this.draft.kernel.cast(Scalar::U64, place);
            body.extend([
                Stmt::Store(keys.at(&to), key >> word(DIGIT_BITS)),
                Stmt::Store(items.at(&to), item),
            ]);
        }));
        body.push(self.in_order(&digits, |this, digit, body| {
            let [end, len] = [next, lens].map(|column| this.fetch_index(column, digit, body));
            let to = this.fetch_index(pass.table, &pass.cell(digit, block), body);
            body.push(Stmt::For(this.repeat(&len, |this, step, body| {
                for (from, column) in [(keys, pass.keys[1]), (items, pass.order[1])] {
                    let value = this.fetch(from, &(end.clone() - len.clone() + step.clone()), body);
                    body.push(Stmt::Store(column.at(&(to.clone() + step.clone())), value));
                }
            })));
        }));
    }
}

/// Appends what a kernel does for one block.
type BlockCode<'a> = fn(&mut Planner<'a>, &Pass, &Expr, &mut Vec<Stmt>);

pub fn word(value: u64) -> Expr {
    Expr::Const(Scalar::U32, value)
}
