//! Runs one iteration on a whole work-group.
//!
//! The lanes share the `vector` loops. They all run the rest in step, and so agree on every value and every
//! branch there, but only the first lane has its effects.

use super::build::{and, constant, element, equal, identity, less, load, min, or, select, uint, unequal};
use super::code::{self, Code, For, Home, Stmt};
use super::grid::Grid;
use super::guard::{BYSTANDER, Flag, guard};
use super::house::house;
use super::lower::Nest;
use super::reduce::{Accumulator, across_lanes};
use super::schedule::Target;
use super::spread::{carried, mark};
use super::unfill::unfill;
use crate::ir::Reducer;
use crate::low::{ArrayId, Expr, Label};
use crate::types::{Scalar, Type};
use std::collections::HashMap;

/// Stands for the iteration of a fault that has not happened.
const NEVER: u64 = u32::MAX as u64;

/// Gives the kernel's body. `chosen` are the loops to share besides those that the user marked.
pub fn gang(nest: &mut Nest, grid: &Grid, chosen: &[Label], target: &Target) -> Vec<Stmt> {
    mark(&mut nest.code, &mut nest.body, chosen);
    house(&mut nest.code, &mut nest.body, grid.schedule.lanes(), target);
    unfill(&nest.code, &mut nest.body);
    let mut folds = HashMap::new();
    code::walk(&nest.body, &mut |stmt| match stmt {
        Stmt::For(inner) if inner.clauses.vector => {
            let carried = carried(inner).into_iter().flatten();
            folds
                .insert(inner.label, carried.map(|(var, reducer)| Accumulator::Fold(reducer, var)).collect());
        }
        _ => {}
    });
    let flag = guard(nest);
    let code = &mut nest.code;
    let earliest = code.array("earliest_fault", Type::Scalar(Scalar::U32), Home::Local(1));
    let mut gang = Gang { code, grid, folds, flag, earliest };
    let iteration = gang.block(std::mem::take(&mut nest.body));
    let settles = code::changed_arrays(&iteration).contains(&earliest);
    let start = settles.then(|| gang.lead(Stmt::Store(element(earliest, uint(0), Scalar::U32), uint(NEVER))));
    let block = grid.items(code, iteration);
    start.into_iter().chain(grid.walk(code, block)).collect()
}

struct Gang<'a> {
    code: &'a mut Code,
    grid: &'a Grid<'a>,
    /// What each shared loop accumulates.
    folds: HashMap<Label, Vec<Accumulator>>,
    flag: Option<Flag>,
    /// Holds the first iteration of a shared loop to have faulted.
    earliest: ArrayId,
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
        let (ty, lanes) = (self.code.ty(inner.counter), self.grid.schedule.lanes());
        (inner.start, inner.step) = (self.code.cast(ty, self.grid.lane.clone()), Expr::Const(ty, lanes));
        out.push(Stmt::Phase(match constant(&inner.end).filter(|&count| count <= lanes) {
            Some(count) => {
                let exists = if count == lanes {
                    Expr::Const(Scalar::Bool, 1)
                } else {
                    less(&inner.start, &inner.end)
                };
                let body = vec![Stmt::Let(inner.counter, inner.start), Stmt::Block(inner.label, inner.body)];
                vec![Stmt::when(exists, body)]
            }
            None => vec![Stmt::For(inner)],
        }));
        out.extend(settle);
        out.extend(across_lanes(self.code, self.grid, &folds));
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
