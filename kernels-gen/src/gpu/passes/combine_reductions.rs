//! Reductions in one pass. Each work-item accumulates in registers, each work-group combines its lanes in a
//! fixed order and stores one row of partial results, and the host, which has to read the result anyway,
//! combines the rows. Nothing depends on timing, so a float result repeats exactly.

use super::grid::Grid;
use crate::gpu::code::build::{
    add, and, binary, combine, element, equal, identity, less, load, mul, or, uint, unequal,
};
use crate::gpu::code::{self, Code, For, Home, Stmt};
use crate::gpu::partials::{NO_RANK, payloads, tie_break};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{ArrayId, Expr, ReductionKind, VarId};
use crate::types::{Scalar, Type};

/// How many lanes take part in the first of the two rounds of combining.
const FAN: u64 = 16;

/// Variables that are combined together.
#[derive(Clone, Debug)]
pub enum Accumulator {
    Fold(Reducer, VarId),
    /// The key, its rank, and the payloads.
    Best(BinaryOp, Vec<VarId>),
}

impl Accumulator {
    fn vars(&self) -> &[VarId] {
        match self {
            Accumulator::Fold(_, var) => std::slice::from_ref(var),
            Accumulator::Best(_, vars) => vars,
        }
    }

    /// Takes in one value for each variable.
    fn absorb(&self, values: Vec<Expr>) -> Stmt {
        let (order, vars) = match self {
            Accumulator::Fold(reducer, var) => {
                return Stmt::Assign(*var, combine(*reducer, Expr::Var(*var), values[0].clone()));
            }
            Accumulator::Best(order, vars) => (*order, vars),
        };
        let ([key, rank], none) = ([vars[0], vars[1]].map(Expr::Var), Expr::Const(Scalar::U64, NO_RANK));
        let (strictly, tie) = tie_break(order);
        let first = and(&equal(&rank, &none), &equal(&values[0], &values[0]));
        let tied = and(&equal(&values[0], &key), &binary(tie, values[1].clone(), rank));
        let wins = or(&or(&first, &binary(strictly, values[0].clone(), key)), &tied);
        let wins = and(&unequal(&values[1], &none), &wins);
        Stmt::when(wins, vars.iter().zip(values).map(|(var, value)| Stmt::Assign(*var, value)).collect())
    }
}

/// Leaves what all the lanes' accumulators come to in those of the lanes for which `wants` holds.
pub fn across_lanes(code: &mut Code, grid: &Grid, accumulators: &[Accumulator], wants: &Expr) -> Vec<Stmt> {
    let (lanes, lane) = (grid.schedule.lanes(), &grid.lane);
    if lanes == 1 {
        return Vec::new();
    }
    // One array for each type serves every accumulator in turn, so local memory does not grow with them.
    let mut out = Vec::new();
    for batch in accumulators.chunks(4) {
        let vars: Vec<_> = batch.iter().flat_map(Accumulator::vars).copied().collect();
        let slot = |code: &mut Code, var: VarId, at: &Expr| {
            let (ty, place) = (code.ty(var), vars.iter().position(|other| *other == var).unwrap_or(0));
            let earlier = vars[..place].iter().filter(|&&other| code.ty(other) == ty).count();
            let (name, kind) =
                (format!("exchange_{earlier}"), (Type::Scalar(ty), Home::Local(lanes as usize)));
            let known = code
                .arrays
                .iter()
                .position(|array| array.name == name && (&array.element, &array.home) == (&kind.0, &kind.1));
            element(known.map_or_else(|| code.array(name, kind.0, kind.1), ArrayId), at.clone(), ty)
        };
        let publish = |code: &mut Code| {
            vars.iter().map(|&var| Stmt::Store(slot(code, var, lane), Expr::Var(var))).collect::<Vec<_>>()
        };
        let gather = |code: &mut Code, start: Expr, end: u64, step: u64| {
            let other = code.var("other", Scalar::U32);
            let mut values = |one: &Accumulator| {
                one.vars().iter().map(|&var| load(slot(code, var, &Expr::Var(other)))).collect()
            };
            let body = batch.iter().map(|one| one.absorb(values(one))).collect();
            Stmt::For(For { body, ..code.range(other, start, uint(end), uint(step)) })
        };
        out.push(Stmt::Phase(publish(code)));
        if lanes > FAN {
            let round = [vec![gather(code, add(lane, &uint(FAN)), lanes, FAN)], publish(code)].concat();
            out.push(Stmt::Phase(vec![Stmt::when(less(lane, &uint(FAN)), round)]));
        }
        let mut last: Vec<_> =
            vars.iter().map(|&var| Stmt::Assign(var, load(slot(code, var, &uint(0))))).collect();
        last.push(gather(code, uint(1), lanes.min(FAN), 1));
        out.push(Stmt::Phase(vec![Stmt::when(wants.clone(), last)]));
    }
    out
}

/// Gives the kernel's reductions their accumulators, and ends it with the storing of its row.
pub fn combine_reductions(code: &mut Code, grid: &Grid, body: &mut Vec<Stmt>) {
    let reductions = code.kernel.reductions.clone();
    let mut row: Vec<_> =
        reductions.iter().map(|reduction| code.var(&reduction.name, reduction.ty)).collect();
    let (mut start, mut accumulators) = (Vec::new(), Vec::new());
    for (index, reduction) in reductions.iter().enumerate() {
        let mut first = Expr::Const(reduction.ty, 0);
        match reduction.kind {
            ReductionKind::Fold(reducer) => {
                first = identity(reducer, reduction.ty);
                accumulators.push(Accumulator::Fold(reducer, row[index]));
            }
            ReductionKind::Key(order) => {
                let rank = code.var(format!("{}_rank", reduction.name), Scalar::U64);
                let payloads = payloads(&code.kernel, index).map(|payload| row[payload]);
                accumulators
                    .push(Accumulator::Best(order, [row[index], rank].into_iter().chain(payloads).collect()));
                start.push(Stmt::Declare(rank, Expr::Const(Scalar::U64, NO_RANK)));
                row.push(rank);
            }
            ReductionKind::Payload(_) => {}
        }
        start.push(Stmt::Declare(row[index], first));
    }
    code::rewrite(body, &mut |stmt| {
        let Stmt::Reduce(into, values) = stmt else { return };
        let vars = into.iter().map(|reduction| row[reduction.0]);
        *stmt = match accumulators.iter().find(|one| one.vars()[0] == row[into[0].0]) {
            Some(Accumulator::Best(order, own)) => {
                let vars = own[..2].iter().copied().chain(vars.skip(1)).collect();
                Accumulator::Best(*order, vars).absorb(std::mem::take(values))
            }
            fold => fold.expect("a reduction is a fold or a key").absorb(std::mem::take(values)),
        };
    });
    if !row.is_empty() {
        let partials = code.array("partials", Type::Scalar(Scalar::U64), Home::Partials);
        let place = |index| {
            element(partials, add(&mul(&grid.row, &uint(row.len() as u64)), &uint(index)), Scalar::U64)
        };
        let stores =
            (0..).zip(&row).map(|(index, var)| Stmt::Store(place(index), code.leaf(Expr::Var(*var))));
        let leads = equal(&grid.lane, &uint(0));
        let leave = Stmt::when(leads.clone(), stores.collect());
        *body = [start, std::mem::take(body), across_lanes(code, grid, &accumulators, &leads), vec![leave]]
            .concat();
    }
}
