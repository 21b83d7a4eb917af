//! Runs one iteration on a gang of lanes.
//!
//! The lanes share the `vector` loops. They all run the rest in step, and so agree on every value and every
//! branch there, but only the first lane has its effects.

use super::combine_lanes::{Accumulator, combine_lanes};
use super::grid::Grid;
use super::guard_checks::{BYSTANDER, Flag, NEVER, guard_checks};
use super::place_arrays::MOST_ROUNDS;
use crate::gpu::code::build::{add, div, equal, less, mul, rem, uint, unequal};
use crate::gpu::code::{self, Code, For, Home, Stmt, has_checks};
use crate::gpu::nest::Nest;
use crate::gpu::nest::batch_steps::{batch_steps, is_batchable};
use crate::gpu::nest::shared_loops::carried;
use crate::gpu::schedule::{Gang, Machine};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{Expr, VarId};
use std::collections::{BTreeMap, VecDeque};

/// The most steps of a constant loop around `vector` loops that is unrolled.
const FEW_STEPS: u64 = 4;
/// The most rounds that are unrolled so that a row stays in registers.
const MOST_KEPT_ROUNDS: u64 = 64;

/// Leaves the whole kernel's code in the nest's body. The loops to share must be marked.
pub fn share_loops(nest: &mut Nest, grid: &Grid, gang: &Gang, machine: &Machine) {
    let member = grid.member(&mut nest.code);
    let mut sharer = Sharer { grid, gang, machine, member, shared: VecDeque::new(), flag: None };
    code::rewrite(&mut nest.body, &mut |stmt| match stmt {
        Stmt::For(inner) if inner.clauses.vector => {
            sharer.shared.push_back((carried(inner).unwrap_or_default(), has_checks(&inner.body)));
            *stmt = Stmt::Phase(vec![sharer.deal(&mut nest.code, inner.clone())]);
        }
        _ => {}
    });
    sharer.flag = guard_checks(nest);
    let iteration = sharer.block(&mut nest.code, std::mem::take(&mut nest.body));
    let block = grid.items(&mut nest.code, iteration);
    nest.body = grid.walk(&mut nest.code, block);
}

struct Sharer<'a> {
    grid: &'a Grid<'a>,
    gang: &'a Gang,
    machine: &'a Machine,
    member: Expr,
    /// For each shared loop in order, what it accumulates and whether it can fault.
    shared: VecDeque<(BTreeMap<VarId, Reducer>, bool)>,
    flag: Option<Flag>,
}

impl Sharer<'_> {
    /// A lane's share of a loop: every n-th step, one in each round.
    fn deal(&self, code: &mut Code, mut inner: For) -> Stmt {
        let (ty, width, counter) = (code.ty(inner.counter), self.gang.width, Expr::Var(inner.counter));
        let (member, number) = (code.cast(ty, self.member.clone()), |value| Expr::Const(ty, value));
        code::rewrite(&mut inner.body, &mut |stmt| {
            if let Stmt::Check(check) = stmt {
                check.step = Some(counter.clone());
            }
        });
        let kept = inner.trips.most.filter(|most| self.gang.keeps_rows && *most <= MOST_KEPT_ROUNDS * width);
        let Some(most) = kept.or(inner.end.leaf().filter(|count| *count <= MOST_ROUNDS * width)) else {
            let (inner, batch) =
                (For { start: member, step: number(width), ..inner }, self.grid.schedule.batch);
            let is_batched = batch > 1 && is_batchable(&inner);
            return Stmt::For(if is_batched { batch_steps(code, inner, batch) } else { inner });
        };
        let (rounds, var) = (most.div_ceil(width), code.var("round", ty));
        let round = if rounds > 1 { Expr::Var(var) } else { number(0) };
        // Written so that what changes from round to round is a constant, once the rounds are unrolled.
        code::rewrite_exprs(&mut inner.body, &mut |expr| {
            let Expr::Binary(op, left, right) = expr else { return };
            let divisor = right.leaf().filter(|&by| **left == counter && by > 0 && width % by == 0);
            *expr = match (op, divisor) {
                (BinaryOp::Div, Some(by)) if by == width => round.clone(),
                (BinaryOp::Div, Some(by)) => add(&div(&member, right), &mul(&round, &number(width / by))),
                (BinaryOp::Rem, Some(_)) => rem(&member, right),
                _ => return,
            };
        });
        let step = add(&mul(&round, &number(width)), &member);
        let exists = match inner.trips.least / width {
            0 => less(&step, &inner.end),
            whole if whole == rounds => Expr::TRUE,
            whole if kept.is_some() => less(&round, &number(whole)) | less(&step, &inner.end),
            _ => less(&step, &inner.end),
        };
        inner.body.insert(0, Stmt::Let(inner.counter, step));
        if rounds <= 1 {
            return Stmt::when(exists, vec![Stmt::Block(inner.label, inner.body)]);
        }
        let (body, unroll) =
            (vec![Stmt::when(exists, inner.body)], if self.machine.is_gpu { rounds } else { 1 });
        Stmt::For(For { counter: var, end: number(rounds), body, unroll, ..inner })
    }

    fn block(&mut self, code: &mut Code, body: Vec<Stmt>) -> Vec<Stmt> {
        let (mut out, mut leading) = (Vec::new(), false);
        for mut stmt in body {
            let once = match &stmt {
                Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => {
                    !matches!(code.home(place.array), Home::Private(_))
                }
                other => matches!(other, Stmt::Reduce(..) | Stmt::Ticket(..)),
            };
            match (&mut stmt, out.last_mut()) {
                (_, Some(Stmt::Phase(led))) if once && leading => {
                    led[0].blocks_mut().take(1).for_each(|block| block.push(stmt.clone()))
                }
                _ if once => {
                    out.push(Stmt::Phase(vec![Stmt::when(equal(&self.member, &uint(0)), vec![stmt])]))
                }
                (Stmt::Phase(_), _) => self.surround(code, stmt, &mut out),
                _ => {
                    // Unrolling a few steps keeps a lane's arrays in registers.
                    if let Stmt::For(inner) = &mut stmt
                        && let Some(count) = inner.end.leaf().filter(|_| self.machine.is_gpu)
                    {
                        let has_loops =
                            code::any(&inner.body, &|stmt| stmt.is_loop() || matches!(stmt, Stmt::Phase(_)));
                        inner.unroll = if count <= if has_loops { FEW_STEPS } else { MOST_ROUNDS } {
                            count
                        } else {
                            inner.unroll
                        };
                    }
                    stmt.blocks_mut().for_each(|block| *block = self.block(code, std::mem::take(block)));
                    out.push(stmt);
                }
            }
            leading = once;
        }
        out
    }

    /// Appends a shared loop, with what starts its sums and combines them. If it can fault, the lane of its earliest
    /// fault keeps that, and all others stop.
    fn surround(&mut self, code: &mut Code, shared: Stmt, out: &mut Vec<Stmt>) {
        let (folds, may_fault) = self.shared.pop_front().expect("each phase is a shared loop");
        for (&var, &reducer) in &folds {
            out.push(Stmt::Assign(
                var,
                equal(&self.member, &uint(0)).select(Expr::Var(var), Expr::identity(reducer, code.ty(var))),
            ));
        }
        out.push(shared);
        let mut folds: Vec<_> =
            folds.into_iter().map(|(var, reducer)| Accumulator::Fold(reducer, var)).collect();
        let mut settle = Vec::new();
        if let Some(Flag { fault, step: Some(step), .. }) = self.flag.clone().filter(|_| may_fault) {
            let (earliest, never) =
                (code.var("earliest", code.ty(step)), code.cast(code.ty(step), Expr::usize(NEVER)));
            out.push(Stmt::Declare(earliest, Expr::Var(step)));
            folds.push(Accumulator::Fold(Reducer::Min, earliest));
            let yields =
                unequal(&Expr::Var(earliest), &never) & unequal(&Expr::Var(earliest), &Expr::Var(step));
            settle.push(Stmt::when(yields, vec![Stmt::Assign(fault, uint(BYSTANDER))]));
        }
        out.extend(combine_lanes(code, self.grid, self.machine, &folds, self.gang.width, &Expr::TRUE));
        out.extend(settle);
    }
}
