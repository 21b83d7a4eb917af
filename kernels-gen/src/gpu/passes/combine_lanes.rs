//! Combines what the lanes of a gang or a work-group have accumulated, in an order that never varies.

use super::grid::Grid;
use crate::gpu::code::build::{add, and, binary, div, equal, less, load, or, rem, sub, uint, unequal};
use crate::gpu::code::{Code, For, Home, Stmt};
use crate::gpu::schedule::{Machine, WARP};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{ArrayId, Expr, Place, VarId};
use crate::types::{Scalar, Type};

/// The rank of a key that has seen no value.
pub const NO_RANK: u64 = u64::MAX;
/// Without shuffles, how many lanes take part in the first of the two rounds of combining.
const FAN: u64 = 16;

/// Variables that are combined together.
#[derive(Clone, Debug)]
pub enum Accumulator {
    Fold(Reducer, VarId),
    /// The key, its rank, and the payloads.
    Best(BinaryOp, Vec<VarId>),
}

impl Accumulator {
    pub fn vars(&self) -> &[VarId] {
        match self {
            Accumulator::Fold(_, var) => std::slice::from_ref(var),
            Accumulator::Best(_, vars) => vars,
        }
    }

    /// What each variable holds before anything is absorbed.
    pub fn identity(&self, code: &Code) -> Vec<(VarId, Expr)> {
        let value = |at: usize, ty| match self {
            Accumulator::Fold(reducer, _) => Expr::identity(*reducer, ty),
            Accumulator::Best(..) => Expr::Const(ty, if at == 1 { NO_RANK } else { 0 }),
        };
        self.vars().iter().enumerate().map(|(at, &var)| (var, value(at, code.ty(var)))).collect()
    }

    /// Takes in one value for each variable.
    pub fn absorb(&self, values: Vec<Expr>) -> Stmt {
        let (order, vars) = match self {
            Accumulator::Fold(reducer, var) => {
                return Stmt::Assign(*var, Expr::Var(*var).combine(*reducer, values[0].clone()));
            }
            Accumulator::Best(order, vars) => (*order, vars),
        };
        let ([key, rank], none) = ([vars[0], vars[1]].map(Expr::Var), Expr::usize(NO_RANK));
        // The strict form of the key's order, and the order of ranks that wins among equal keys.
        let (strictly, tie) = match order {
            BinaryOp::Le => (BinaryOp::Lt, BinaryOp::Ge),
            BinaryOp::Ge => (BinaryOp::Gt, BinaryOp::Ge),
            _ => (order, BinaryOp::Lt),
        };
        let first = and(&equal(&rank, &none), &equal(&values[0], &values[0]));
        let tied = and(&equal(&values[0], &key), &binary(tie, values[1].clone(), rank));
        let wins = or(&or(&first, &binary(strictly, values[0].clone(), key)), &tied);
        let wins = and(&unequal(&values[1], &none), &wins);
        Stmt::when(wins, vars.iter().zip(values).map(|(var, value)| Stmt::Assign(*var, value)).collect())
    }
}

/// Leaves what each `width` neighbouring lanes' accumulators come to in those of them for which `wants` holds.
pub fn combine_lanes(
    code: &mut Code,
    grid: &Grid,
    machine: &Machine,
    accumulators: &[Accumulator],
    width: u64,
    wants: &Expr,
) -> Vec<Stmt> {
    let (lanes, lane, mut out) = (grid.schedule.lanes(), &grid.lane, Vec::new());
    // How many neighbouring lanes have been combined.
    let mut done = 1;
    if machine.has_ptx && lanes.is_multiple_of(WARP) && width.is_power_of_two() {
        while done < width.min(WARP) {
            for accumulator in accumulators {
                let others = accumulator.vars().iter().map(|&var| {
                    let other = code.var("", code.ty(var));
                    out.push(Stmt::Shuffle(other, Expr::Var(var), done));
                    Expr::Var(other)
                });
                let absorb = accumulator.absorb(others.collect());
                out.push(absorb);
            }
            done *= 2;
        }
    }
    let (member, count) = (if width == lanes { lane.clone() } else { rem(lane, &uint(width)) }, width / done);
    let first = if width == lanes { uint(0) } else { div(&sub(lane, &member), &uint(done)) };
    // One array for each type serves every accumulator in turn, so local memory does not grow with them.
    for batch in accumulators.chunks(4).filter(|_| count > 1) {
        let vars: Vec<_> = batch.iter().flat_map(Accumulator::vars).copied().collect();
        let slot = |code: &mut Code, var: VarId, at: &Expr| {
            let earlier = vars
                .iter()
                .take_while(|other| **other != var)
                .filter(|&&other| code.ty(other) == code.ty(var))
                .count();
            local(code, &format!("exchange_{earlier}"), code.ty(var), lanes / done, add(&first, at))
        };
        let publish = |code: &mut Code, at: &Expr| {
            vars.iter().map(|&var| Stmt::Store(slot(code, var, at), Expr::Var(var))).collect::<Vec<_>>()
        };
        let gather = |code: &mut Code, start: Expr, end: u64, step: u64| {
            let other = code.var("other", Scalar::U32);
            let mut values = |one: &Accumulator| {
                one.vars().iter().map(|&var| load(slot(code, var, &Expr::Var(other)))).collect()
            };
            let body = batch.iter().map(|one| one.absorb(values(one))).collect();
            Stmt::For(For { body, ..code.range(other, start, uint(end), uint(step)) })
        };
        let leads = equal(&rem(lane, &uint(done)), &uint(0));
        out.push(Stmt::Phase(vec![Stmt::when(leads, publish(code, &div(&member, &uint(done))))]));
        let has_rounds = done == 1 && count > FAN;
        if has_rounds {
            let round =
                [vec![gather(code, add(&member, &uint(FAN)), count, FAN)], publish(code, &member)].concat();
            out.push(Stmt::Phase(vec![Stmt::when(less(&member, &uint(FAN)), round)]));
        }
        let mut last: Vec<_> =
            vars.iter().map(|&var| Stmt::Assign(var, load(slot(code, var, &uint(0))))).collect();
        last.push(gather(code, uint(1), if has_rounds { FAN } else { count }, 1));
        out.push(Stmt::Phase(vec![Stmt::when(wants.clone(), last)]));
    }
    out
}

/// An element of the local array of this name, type and length, which is made if there is none.
pub fn local(code: &mut Code, name: &str, ty: Scalar, len: u64, index: Expr) -> Place {
    let (element, home) = (Type::Scalar(ty), Home::Local(len as usize));
    let known = code
        .arrays
        .iter()
        .position(|array| (&array.name[..], &array.element, &array.home) == (name, &element, &home));
    Place::element(known.map_or_else(|| code.array(name, element, home), ArrayId), index, ty)
}
