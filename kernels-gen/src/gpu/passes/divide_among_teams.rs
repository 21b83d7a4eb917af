//! Shares the long inner loops of a few iterations among several work-groups each.
//!
//! Work-groups cannot wait for each other, so the kernel is started once for each stage. The odd stages are the
//! long loops, of which each group of a team takes a run. The even ones are what stands around them, and the
//! team's first group runs those alone. Variables pass from stage to stage through a row of memory for each group.

use super::grid::Grid;
use crate::gpu::code::build::{add, and, combine, div, element, equal, identity, load, min, mul, sub, uint};
use crate::gpu::code::{Code, For, Home, Input, Stmt, has_checks};
use crate::gpu::nest::Nest;
use crate::gpu::nest::shared_loops::carried;
use crate::ir::Reducer;
use crate::low::{ArrayId, Clauses, Expr, Place, VarId};
use crate::types::{Scalar, Type};

/// A group's run of a loop is a multiple of this, so that it starts a cache line if the loop does.
const GRAIN: u64 = 32;

/// The team's loops must be marked.
pub fn divide_among_teams(nest: &mut Nest, grid: &Grid) {
    let Some(team) = grid.schedule.team() else { return };
    let (code, may_fault) = (&mut nest.code, has_checks(&nest.body));
    // What depends on nothing but the counters is worked out again in each stage.
    let is_pure = |stmt: &&Stmt| matches!(stmt, Stmt::Let(_, value) if !value.any(|part| matches!(part, Expr::Load(_))));
    let rest = nest.body.split_off(nest.body.iter().take_while(is_pure).count());
    let (mut vars, mut between, mut loops) = (Vec::new(), vec![Vec::new()], Vec::new());
    for stmt in rest {
        match stmt {
            Stmt::For(inner) if team.loops.contains(&inner.label) => {
                loops.push(inner);
                between.push(Vec::new());
            }
            Stmt::Let(var, value) | Stmt::Declare(var, value) => {
                vars.push(var);
                nest.body.push(Stmt::Declare(var, Expr::Const(code.ty(var), 0)));
                between[loops.len()].push(Stmt::Assign(var, value));
            }
            other => between[loops.len()].push(other),
        }
    }
    let (stage, part) = (code.input(Input::Stage, "stage", Scalar::U32), grid.part(code));
    let part = code.define("part", part, &mut nest.body);
    let leader = code.define("leader", sub(&grid.group, &part), &mut nest.body);
    // In serial order a fault in an earlier stage comes first, and then one in an earlier run.
    let turn = code.cast(Scalar::U64, add(&mul(&stage, &uint(team.size)), &part));
    nest.rank = add(&mul(&nest.rank, &Expr::Const(Scalar::U64, team.stages() * team.size)), &turn);
    let rows = code.array("relay", Type::Scalar(Scalar::U64), Home::Relay(2 * (1 + vars.len())));
    let mut relay = Relay { code, rows, vars, size: team.size, part, leader, may_fault };

    let (mut loops, mut folds) = (loops.into_iter(), None);
    for (index, alone) in (0..).step_by(2).zip(between) {
        let leads = and(&equal(&stage, &uint(index)), &equal(&relay.part, &uint(0)));
        nest.body.push(Stmt::when(leads, relay.alone(folds.as_deref(), alone)));
        let Some(inner) = loops.next() else { break };
        let carried = folds.insert(carried(&inner).into_iter().flatten().collect::<Vec<_>>());
        nest.body.push(Stmt::when(equal(&stage, &uint(index + 1)), relay.together(carried, inner)));
    }
}

/// Which kind of stage a half of a row is written by.
#[derive(Clone, Copy)]
enum Half {
    Alone,
    Together,
}

/// Each half of a row has a slot for each variable, and one that says whether its stage ended without a fault.
struct Relay<'a> {
    code: &'a mut Code,
    rows: ArrayId,
    vars: Vec<VarId>,
    size: u64,
    /// The group's place in its team.
    part: Expr,
    /// The index of the team's first group.
    leader: Expr,
    may_fault: bool,
}

impl Relay<'_> {
    fn slot(&self, part: &Expr, half: Half, var: Option<VarId>) -> Place {
        let len = 1 + self.vars.len() as u64;
        let position = self.vars.iter().position(|&known| Some(known) == var).unwrap_or(self.vars.len());
        let row = mul(&add(&self.leader, part), &uint(2 * len));
        element(self.rows, add(&row, &uint(half as u64 * len + position as u64)), Scalar::U64)
    }

    fn fetch(&mut self, part: &Expr, half: Half, var: Option<VarId>, out: &mut Vec<Stmt>) -> Expr {
        let leaf = self.code.define("", load(self.slot(part, half, var)), out);
        self.code.value_of(leaf, var.map_or(Scalar::U32, |var| self.code.ty(var)))
    }

    fn restore(&mut self) -> Vec<Stmt> {
        let mut out = Vec::new();
        for var in self.vars.clone() {
            let value = self.fetch(&uint(0), Half::Alone, Some(var), &mut out);
            out.push(Stmt::Assign(var, value));
        }
        out
    }

    fn save(&self, half: Half, var: VarId) -> Stmt {
        Stmt::Store(self.slot(&self.part, half, Some(var)), self.code.leaf(Expr::Var(var)))
    }

    /// Combines into `into` what each group of the team has left of `var`.
    fn gather(&mut self, reducer: Reducer, into: VarId, var: Option<VarId>) -> Stmt {
        let (other, mut body) = (self.code.var("other", Scalar::U32), Vec::new());
        let value = self.fetch(&Expr::Var(other), Half::Together, var, &mut body);
        body.push(Stmt::Assign(into, combine(reducer, Expr::Var(into), value)));
        let clauses = Clauses { vector: true, ..Clauses::default() };
        Stmt::For(For { body, clauses, ..self.code.range(other, uint(0), uint(self.size), uint(1)) })
    }

    /// Runs `body` if `sound` is 1. An item that faults stores nothing more, so then the next stage does not run.
    fn watched(&self, half: Half, sound: &Expr, mut body: Vec<Stmt>) -> [Stmt; 2] {
        let note = |ended| Stmt::Store(self.slot(&self.part, half, None), Expr::Const(Scalar::U64, ended));
        body.push(note(1));
        [note(0), Stmt::when(equal(sound, &uint(1)), body)]
    }

    /// An even stage. `folds` are those of the loop before it, if there is one.
    fn alone(&mut self, folds: Option<&[(VarId, Reducer)]>, own: Vec<Stmt>) -> Vec<Stmt> {
        let mut body = if folds.is_some() { self.restore() } else { Vec::new() };
        body.extend(folds.into_iter().flatten().map(|&(var, reducer)| self.gather(reducer, var, Some(var))));
        body.extend(own);
        body.extend(self.vars.iter().map(|&var| self.save(Half::Alone, var)));
        if !self.may_fault {
            return body;
        }
        let sound = self.code.var("sound", Scalar::U32);
        let mut out = vec![Stmt::Declare(sound, uint(1))];
        out.extend(folds.map(|_| self.gather(Reducer::And, sound, None)));
        out.extend(self.watched(Half::Alone, &Expr::Var(sound), body));
        out
    }

    /// An odd stage.
    fn together(&mut self, folds: &[(VarId, Reducer)], mut inner: For) -> Vec<Stmt> {
        let mut body = self.restore();
        body.extend(
            folds.iter().map(|&(var, reducer)| Stmt::Assign(var, identity(reducer, self.code.ty(var)))),
        );
        let (code, counter) = (&mut *self.code, inner.counter);
        let (ty, name) = (code.ty(counter), code.name(counter).to_owned());
        let number = |value| Expr::Const(ty, value);
        let count = code.define(format!("{name}_count"), inner.end, &mut body);
        let grains = add(&div(&count, &number(GRAIN * self.size)), &number(1));
        let run = code.define(format!("{name}_run"), mul(&grains, &number(GRAIN)), &mut body);
        let first = min(mul(&code.cast(ty, self.part.clone()), &run), count.clone());
        let first = code.define(format!("{name}_first"), first, &mut body);
        inner.end = code.define(format!("{name}_steps"), min(run, sub(&count, &first)), &mut body);
        inner.counter = code.var(format!("{name}_step"), ty);
        inner.body.insert(0, Stmt::Let(counter, add(&first, &Expr::Var(inner.counter))));
        body.push(Stmt::For(inner));
        body.extend(folds.iter().map(|&(var, _)| self.save(Half::Together, var)));
        if !self.may_fault {
            return body;
        }
        let mut out = Vec::new();
        let sound = self.fetch(&uint(0), Half::Alone, None, &mut out);
        out.extend(self.watched(Half::Together, &sound, body));
        out
    }
}
