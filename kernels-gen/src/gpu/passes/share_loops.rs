//! Runs one iteration on a whole work-group.
//!
//! The lanes share the `vector` loops. They all run the rest in step, and so agree on every value and every
//! branch there, but only the first lane has its effects.

use super::combine_reductions::{Accumulator, across_lanes};
use super::grid::Grid;
use super::guard_checks::{BYSTANDER, Flag, guard_checks};
use super::place_arrays::MOST_ROUNDS;
use crate::gpu::code::build::{
    add, and, constant, div, element, equal, identity, less, load, min, mul, or, rem, select, uint, unequal,
};
use crate::gpu::code::{self, Code, For, Home, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::nest::shared_loops::carried;
use crate::gpu::schedule::Machine;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{ArrayId, Expr, Label};
use crate::types::{Scalar, Type};
use std::collections::HashMap;

/// Stands for the iteration of a fault that has not happened.
const NEVER: u64 = u32::MAX as u64;
/// The most steps of a constant loop around `vector` loops that is unrolled.
const FEW_STEPS: u64 = 4;

/// Leaves the whole kernel's code in the nest's body. The loops to share must be marked.
pub fn share_loops(nest: &mut Nest, grid: &Grid, machine: &Machine) {
    let mut folds = HashMap::new();
    code::walk(&nest.body, &mut |stmt| match stmt {
        Stmt::For(inner) if inner.clauses.vector => {
            let carried = carried(inner).into_iter().flatten();
            folds
                .insert(inner.label, carried.map(|(var, reducer)| Accumulator::Fold(reducer, var)).collect());
        }
        _ => {}
    });
    let flag = guard_checks(nest);
    let code = &mut nest.code;
    let earliest = code.array("earliest_fault", Type::Scalar(Scalar::U32), Home::Local(1));
    let mut gang = Gang { code, grid, folds, flag, earliest, unrolls: machine.is_gpu };
    let iteration = gang.block(std::mem::take(&mut nest.body));
    let settles = code::changed_arrays(&iteration).contains(&earliest);
    let start = settles.then(|| gang.lead(Stmt::Store(element(earliest, uint(0), Scalar::U32), uint(NEVER))));
    let block = grid.items(code, iteration);
    nest.body = start.into_iter().chain(grid.walk(code, block)).collect();
}

struct Gang<'a> {
    code: &'a mut Code,
    grid: &'a Grid<'a>,
    /// What each shared loop accumulates.
    folds: HashMap<Label, Vec<Accumulator>>,
    flag: Option<Flag>,
    /// Holds the first iteration of a shared loop to have faulted.
    earliest: ArrayId,
    /// Whether loops of a few steps are unrolled, which keeps a lane's arrays in registers.
    unrolls: bool,
}

impl Gang<'_> {
    fn is_leader(&self) -> Expr {
        equal(&self.grid.lane, &uint(0))
    }

    fn lead(&self, stmt: Stmt) -> Stmt {
        Stmt::Phase(vec![Stmt::when(self.is_leader(), vec![stmt])])
    }

    fn block(&mut self, body: Vec<Stmt>) -> Vec<Stmt> {
        let (mut out, mut leading) = (Vec::new(), false);
        for mut stmt in body {
            let once = match &stmt {
                Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => {
                    !matches!(self.code.home(place.array), Home::Private(_))
                }
                other => matches!(other, Stmt::Reduce(..)),
            };
            match (&mut stmt, out.last_mut()) {
                (_, Some(Stmt::Phase(led))) if once && leading => {
                    led[0].blocks_mut().take(1).for_each(|block| block.push(stmt.clone()));
                }
                _ if once => out.push(self.lead(stmt)),
                (Stmt::For(inner), _) if inner.clauses.vector => self.share(inner.clone(), &mut out),
                _ => {
                    if let Stmt::For(inner) = &mut stmt
                        && let Some(count) = constant(&inner.end).filter(|_| self.unrolls)
                    {
                        let most =
                            if code::any(&inner.body, &Stmt::is_loop) { FEW_STEPS } else { MOST_ROUNDS };
                        inner.unroll = if count <= most { count } else { inner.unroll };
                    }
                    stmt.blocks_mut().for_each(|block| *block = self.block(std::mem::take(block)));
                    out.push(stmt);
                }
            }
            leading = once;
        }
        out
    }

    fn share(&mut self, mut inner: For, out: &mut Vec<Stmt>) {
        let folds = self.folds.remove(&inner.label).unwrap_or_default();
        for fold in &folds {
            if let Accumulator::Fold(reducer, var) = *fold {
                out.push(Stmt::Assign(
                    var,
                    select(self.is_leader(), Expr::Var(var), identity(reducer, self.code.ty(var))),
                ));
            }
        }
        let settle = self.settle(&mut inner, out);
        out.push(Stmt::Phase(vec![self.deal(inner)]));
        out.extend(settle);
        out.extend(across_lanes(self.code, self.grid, &folds, &Expr::Const(Scalar::Bool, 1)));
    }

    /// A lane's share of a loop: every n-th iteration, one in each round.
    fn deal(&mut self, mut inner: For) -> Stmt {
        let (ty, lanes) = (self.code.ty(inner.counter), self.grid.schedule.lanes());
        let (lane, number) = (self.code.cast(ty, self.grid.lane.clone()), |value| Expr::Const(ty, value));
        let Some(count) = constant(&inner.end).filter(|&count| count <= MOST_ROUNDS * lanes) else {
            return Stmt::For(For { start: lane, step: number(lanes), ..inner });
        };
        let (rounds, counter) = (count.div_ceil(lanes), Expr::Var(inner.counter));
        let var = self.code.var("round", ty);
        let round = if rounds > 1 { Expr::Var(var) } else { number(0) };
        // Written so that what changes from round to round is a constant, once the rounds are unrolled.
        code::rewrite_exprs(&mut inner.body, &mut |expr| {
            let Expr::Binary(op, left, right) = expr else { return };
            let divisor = constant(right).filter(|&by| **left == counter && by > 0 && lanes % by == 0);
            *expr = match (op, divisor) {
                (BinaryOp::Div, Some(by)) if by == lanes => round.clone(),
                (BinaryOp::Div, Some(by)) => add(&div(&lane, right), &mul(&round, &number(lanes / by))),
                (BinaryOp::Rem, Some(_)) => rem(&lane, right),
                _ => return,
            };
        });
        let iteration = add(&mul(&round, &number(lanes)), &lane);
        let exists = if count == rounds * lanes && count > 0 {
            Expr::Const(Scalar::Bool, 1)
        } else {
            less(&iteration, &inner.end)
        };
        inner.body.insert(0, Stmt::Let(inner.counter, iteration));
        if rounds <= 1 {
            return Stmt::when(exists, vec![Stmt::Block(inner.label, inner.body)]);
        }
        let (body, unroll) = (vec![Stmt::when(exists, inner.body)], if self.unrolls { rounds } else { 1 });
        Stmt::For(For { counter: var, end: number(rounds), body, unroll, ..inner })
    }

    /// Gives what follows a loop that may fault: the lane of its earliest fault keeps it, and all others stop.
    fn settle(&mut self, inner: &mut For, before: &mut Vec<Stmt>) -> Vec<Stmt> {
        let raises = |stmt: &Stmt, flag: &Flag| matches!(stmt, Stmt::Assign(var, _) if *var == flag.fault);
        let Some(flag) = self.flag.as_ref().filter(|flag| code::any(&inner.body, &|stmt| raises(stmt, flag)))
        else {
            return Vec::new();
        };
        let (when, counter) = (self.code.var("fault_at", Scalar::U32), Expr::Var(inner.counter));
        before.push(Stmt::Declare(when, uint(NEVER)));
        let at = self.code.cast(Scalar::U32, min(counter.clone(), self.code.number(NEVER - 1, &counter)));
        code::expand(&mut inner.body, &mut |stmt, out| {
            out.extend(raises(&stmt, flag).then(|| Stmt::Assign(when, at.clone())));
            out.push(stmt);
        });
        let (when, place) = (Expr::Var(when), element(self.earliest, uint(0), Scalar::U32));
        let faulted = unequal(&when, &uint(NEVER));
        let mut after = vec![Stmt::Phase(vec![Stmt::when(
            faulted.clone(),
            vec![Stmt::Atomic(Reducer::Min, place.clone(), when.clone())],
        )])];
        let earliest = self.code.define("earliest", load(place), &mut after);
        let yields = or(&equal(&Expr::Var(flag.fault), &uint(0)), &and(&faulted, &unequal(&when, &earliest)));
        after.push(Stmt::when(
            and(&unequal(&earliest, &uint(NEVER)), &yields),
            vec![Stmt::Assign(flag.fault, uint(BYSTANDER))],
        ));
        after
    }
}
