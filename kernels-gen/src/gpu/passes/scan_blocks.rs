//! Scans a work-group's run of iterations, a block at a time.
//!
//! The items leave their terms in local memory, in the order of the iterations. Each lane then scans as many
//! neighbouring terms as it has copies, a few lanes scan those lanes' totals, and each item reads its own back.

use super::combine_lanes::{Accumulator, combine_lanes, local};
use super::combine_reductions::{in_row, start_of};
use super::grid::Grid;
use crate::gpu::code::build::{add, div, less, load, mul, uint};
use crate::gpu::code::flow::Definitions;
use crate::gpu::code::jam::jam_around;
use crate::gpu::code::{self, Code, For, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::schedule::{Axis, Machine};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{ArrayId, Expr, Place, ReductionId, ReductionKind, VarId};
use crate::types::Scalar;

/// How many lanes scan the totals of all.
const FAN: u64 = 16;
/// After this many terms, one place is skipped, so that the lanes' neighbouring terms start in different banks.
const BANKS: u64 = 32;

/// Leaves the whole kernel's code in the nest's body. `totals` has a row for each work-group.
pub fn scan_blocks(nest: &mut Nest, grid: &Grid, machine: &Machine, totals: Option<ArrayId>) {
    let (code, own, axis) = (&mut nest.code, std::mem::take(&mut nest.body), grid.schedule.axes[0]);
    let (slot, counter) = (code.var("slot", Scalar::U32), grid.levels[0].counter);
    // An item past the end repeats the last iteration as far as its last scan, which has no effects.
    let mut body = vec![Stmt::Let(counter, grid.clamped(code, 0, Expr::Var(slot)))];
    let exists =
        code.define("exists", less(&grid.at(code, 0, Expr::Var(slot)), &grid.levels[0].count), &mut body);
    let (scanned, rest) =
        own.split_at(own.iter().rposition(|stmt| matches!(stmt, Stmt::Scan(..))).map_or(0, |last| last + 1));
    let (definitions, mut start, mut common, mut contributions) =
        (Definitions::new(&own), Vec::new(), Vec::new(), Vec::new());
    for stmt in scanned {
        let &Stmt::Scan(before, into, ref term) = stmt else {
            body.push(stmt.clone());
            continue;
        };
        let ReductionKind::Fold(reducer) = code.kernel.reductions[into.0].kind else {
            unreachable!("a scan folds")
        };
        let (whole, is_count) = (
            code.type_of(term),
            reducer == Reducer::Add && greatest(code, &own, &definitions, term).is_some(),
        );
        let scan = Scan { grid, axis, reducer, ty: if is_count { Scalar::U32 } else { whole } };
        let term = code.define("", term.clone(), &mut body);
        let running = running_total(code, grid, machine, (into, reducer), totals, &mut start);
        body.push(Stmt::Phase(vec![Stmt::Store(
            scan.term(code, Expr::Var(slot)),
            exists.clone().select(code.cast(scan.ty, term.clone()), scan.identity()),
        )]));
        body.push(Stmt::Phase(Vec::new()));
        let (collective, offset) = scan.collective(code, running);
        common.push(collective);
        let within = load(scan.total(code, div(&Expr::Var(slot), &uint(axis.copies))))
            .combine(reducer, load(scan.term(code, Expr::Var(slot))));
        body.push(Stmt::Let(
            before,
            code.cast(code.ty(before), offset.combine(reducer, code.cast(whole, within))),
        ));
        contributions.push(Stmt::Reduce(vec![into], vec![term]));
    }
    // The loads that follow are made by all copies before any of them stores.
    let (loads, effects) =
        rest.split_at(rest.iter().take_while(|stmt| matches!(stmt, Stmt::Let(..))).count());
    for mut stmt in loads.iter().cloned() {
        stmt.exprs_mut(&mut |expr| code.defuse(expr, &exists));
        body.push(stmt);
    }
    body.push(Stmt::when(exists, [&contributions, effects].concat()));
    let slots = (0..axis.copies).map(|copy| add(&grid.lane, &uint(copy * axis.lanes))).collect();
    let block = jam_around(code, &body, &[(slot, slots)], common);
    nest.body = [start, grid.walk(code, block)].concat();
}

/// The most that a term can be, if that is so little, as with a counter's, that a block's sum fits 32 bits.
fn greatest(code: &Code, body: &[Stmt], definitions: &Definitions, term: &Expr) -> Option<u64> {
    let of = |part: &Expr| greatest(code, body, definitions, part);
    let most = match definitions.resolve(term) {
        Expr::Const(ty, leaf) if ty.is_integer() => *leaf,
        Expr::Cast(Scalar::U32 | Scalar::I32 | Scalar::U64 | Scalar::I64, operand) => {
            match code.type_of(operand) {
                Scalar::Bool | Scalar::U8 | Scalar::U16 => u16::MAX.into(),
                _ => of(operand)?,
            }
        }
        Expr::Select(parts) => of(&parts[1])?.max(of(&parts[2])?),
        // A count of what the iteration has done, outside its loops.
        Expr::Var(var) if code.ty(*var).bytes() >= 4 => {
            let (mut most, mut is_declared) = (Some(0u64), false);
            code::walk(body, &mut |stmt| {
                let step = match stmt {
                    Stmt::Declare(own, start) if own == var && code.ty(*var).is_integer() => {
                        is_declared = true;
                        start.leaf()
                    }
                    Stmt::Assign(own, value) if own == var => match definitions.resolve(value) {
                        Expr::Binary(BinaryOp::Add, old, step) if **old == Expr::Var(*var) => step.leaf(),
                        other => other.leaf(),
                    },
                    _ => Some(0)
                        .filter(|_| !stmt.is_loop() || !code::assigned_vars(stmt.alone()).contains(var)),
                };
                most = most.zip(step).and_then(|(most, step)| most.checked_add(step));
            });
            most.filter(|_| is_declared)?
        }
        _ => return None,
    };
    Some(most).filter(|most| *most <= u16::MAX.into())
}

/// Declares the variable that holds a scan's value at the start of each block.
fn running_total(
    code: &mut Code,
    grid: &Grid,
    machine: &Machine,
    (into, reducer): (ReductionId, Reducer),
    totals: Option<ArrayId>,
    out: &mut Vec<Stmt>,
) -> VarId {
    let (reduction, lanes) = (code.kernel.reductions[into.0].clone(), grid.schedule.lanes());
    let running = code.var(format!("{}_running", reduction.name), reduction.ty);
    let accumulator = Accumulator::Fold(reducer, running);
    out.push(Stmt::Declare(running, Expr::identity(reducer, reduction.ty)));
    if let Some(totals) = totals {
        let earlier = code.var("earlier", Scalar::U32);
        let body = vec![accumulator.absorb(vec![
            code.value_of(load(in_row(code, totals, &Expr::Var(earlier), into.0)), reduction.ty),
        ])];
        out.push(Stmt::For(For {
            body,
            unroll: 4,
            ..code.range(earlier, grid.lane.clone(), grid.group.clone(), uint(lanes))
        }));
        out.extend(combine_lanes(code, grid, machine, &[accumulator], lanes, &Expr::TRUE));
    }
    out.push(Stmt::Assign(running, start_of(code, into).combine(reducer, Expr::Var(running))));
    running
}

struct Scan<'a> {
    grid: &'a Grid<'a>,
    axis: Axis,
    reducer: Reducer,
    /// Of the sums within a block.
    ty: Scalar,
}

impl Scan<'_> {
    fn identity(&self) -> Expr {
        Expr::identity(self.reducer, self.ty)
    }

    fn padded(&self, code: &mut Code, name: &str, len: u64, at: Expr) -> Place {
        local(code, name, self.ty, len + len / BANKS, add(&at, &div(&at, &uint(BANKS))))
    }

    fn term(&self, code: &mut Code, slot: Expr) -> Place {
        self.padded(code, "terms", self.axis.span(), slot)
    }

    fn total(&self, code: &mut Code, lane: Expr) -> Place {
        self.padded(code, "lane_totals", self.axis.lanes, lane)
    }

    /// Replaces each of a lane's `count` neighbouring places by what precedes it there, and stores their total.
    fn in_lane(
        &self,
        code: &mut Code,
        count: u64,
        place: impl Fn(&mut Code, Expr) -> Place,
        total: Place,
    ) -> Vec<Stmt> {
        let sum = code.var("sum", self.ty);
        let steps = code.repeat("step", uint(count), |code, step| {
            let (place, mut body) =
                (place(code, add(&mul(&self.grid.lane, &uint(count)), &step)), Vec::new());
            let next = code.define("next", load(place.clone()), &mut body);
            body.extend([
                Stmt::Store(place, Expr::Var(sum)),
                Stmt::Assign(sum, Expr::Var(sum).combine(self.reducer, next)),
            ]);
            body
        });
        vec![
            Stmt::Declare(sum, self.identity()),
            Stmt::For(For { unroll: count, ..steps }),
            Stmt::Store(total, Expr::Var(sum)),
        ]
    }

    /// Turns the terms and the lanes' totals into what precedes them in the block. Gives that code, and the scan's
    /// value at the block's start.
    fn collective(&self, code: &mut Code, running: VarId) -> (Vec<Stmt>, Expr) {
        let (lane, fan, mut out) = (&self.grid.lane, self.axis.lanes.min(FAN), Vec::new());
        let (part, top) =
            (self.axis.lanes / fan, |code: &mut Code, at| local(code, "part_totals", self.ty, fan, at));
        let (own, own_top) = (self.total(code, lane.clone()), top(code, lane.clone()));
        out.push(Stmt::Phase(self.in_lane(
            code,
            self.axis.copies,
            |code, at| self.term(code, at),
            own.clone(),
        )));
        let parts = self.in_lane(code, part, |code, at| self.total(code, at), own_top);
        out.push(Stmt::Phase(vec![Stmt::when(less(lane, &uint(fan)), parts)]));

        let [earlier, all] = ["earlier", "all"].map(|name| code.var(name, self.ty));
        let steps = code.repeat("part", uint(fan), |code, step| {
            let (is_earlier, more) = (less(&step, &div(lane, &uint(part))), load(top(code, step)));
            vec![
                Stmt::Assign(all, Expr::Var(all).combine(self.reducer, more)),
                Stmt::Assign(earlier, is_earlier.select(Expr::Var(all), Expr::Var(earlier))),
            ]
        });
        out.extend([earlier, all].map(|var| Stmt::Declare(var, self.identity())));
        let lift = Stmt::Store(own.clone(), Expr::Var(earlier).combine(self.reducer, load(own)));
        out.push(Stmt::Phase(vec![Stmt::For(For { unroll: fan, ..steps }), lift]));
        let offset = code.define("offset", Expr::Var(running), &mut out);
        out.push(Stmt::Assign(
            running,
            offset.clone().combine(self.reducer, code.cast(code.ty(running), Expr::Var(all))),
        ));
        (out, offset)
    }
}
