//! Reductions in one pass. Each work-item accumulates in registers, and each work-group combines its lanes.
//!
//! The groups are the leaves of a tree. The last of a node's children to finish combines them all, and the last at
//! the root delivers the result, so no group waits for another. Which group that is changes nothing, so a float
//! result repeats exactly.

use super::combine_lanes::{Accumulator, NO_RANK, combine_lanes};
use super::grid::Grid;
use crate::gpu::code::build::{add, binary, div, equal, less, load, min, mul, sub, uint, unequal};
use crate::gpu::code::rows::{columns, row_len};
use crate::gpu::code::{self, Code, For, Input, Scratch, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::schedule::Machine;
use crate::ir::Reducer;
use crate::low::{ArrayId, Expr, Place, ReductionId, ReductionKind, VarId};
use crate::types::Scalar;

/// The children of a node of the tree.
const FAN: u64 = 32;

/// Gives the reductions their accumulators, and ends the `index`-th kernel with what becomes of those.
pub fn combine_reductions(nest: &mut Nest, grid: &Grid, machine: &Machine, index: usize) {
    let code = &mut nest.code;
    let (mut row, mut accumulators, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    for (into, columns) in columns(&code.kernel) {
        let reductions = code.kernel.reductions.clone();
        let name = |column: u64| {
            reductions
                .get(column as usize)
                .map_or(format!("{}_rank", reductions[into[0].0].name), |own| own.name.clone())
        };
        let vars: Vec<_> = columns.iter().map(|&(column, ty)| code.var(name(column), ty)).collect();
        row.extend(columns.iter().map(|(column, _)| *column).zip(vars.clone()));
        accumulators.push(match reductions[into[0].0].kind {
            ReductionKind::Key(order) => Accumulator::Best(order, vars),
            ReductionKind::Fold(reducer) => Accumulator::Fold(reducer, vars[0]),
            ReductionKind::Payload(_) => unreachable!("a payload goes with its key"),
        });
        targets.push(into);
    }
    row.sort_unstable();
    let row: Vec<_> = row.into_iter().map(|(_, var)| var).collect();
    code::rewrite(&mut nest.body, &mut |stmt| {
        let Stmt::Reduce(into, values) = stmt else { return };
        *stmt = match &accumulators
            [targets.iter().position(|known| known[0] == into[0]).expect("it is a fold or a key")]
        {
            // One statement need not set all of a key's payloads.
            Accumulator::Best(order, own) => {
                let vars = own[..2].iter().copied().chain(into[1..].iter().map(|payload| row[payload.0]));
                Accumulator::Best(*order, vars.collect()).absorb(std::mem::take(values))
            }
            fold => fold.absorb(std::mem::take(values)),
        };
    });
    let start: Vec<_> = accumulators
        .iter()
        .flat_map(|one| one.identity(code))
        .map(|(var, value)| Stmt::Declare(var, value))
        .collect();
    let leads = equal(&grid.lane, &uint(0));
    let combine = combine_lanes(code, grid, machine, &accumulators, grid.schedule.lanes(), &leads);
    let mut ending = Ending { code, accumulators, row, most_loads: if machine.has_cache { FAN } else { 1 } };
    let end = match &nest.rows {
        Some((rows, first)) => ending.store(*rows, &add(first, &grid.group)),
        None => {
            let deliver = ending.deliver(&targets);
            ending.climb(&grid.group, index, deliver)
        }
    };
    nest.body =
        [start, std::mem::take(&mut nest.body), combine, vec![Stmt::Phase(vec![Stmt::when(leads, end)])]]
            .concat();
}

/// What a reduction starts from.
pub fn start_of(code: &mut Code, id: ReductionId) -> Expr {
    let reduction = code.kernel.reductions[id.0].clone();
    code.input(Input::Start(id), format!("{}_start", reduction.name), reduction.ty)
}

/// The place of a column in one of an array's rows.
pub fn in_row(code: &Code, rows: ArrayId, row: &Expr, column: usize) -> Place {
    code.element(rows, add(&mul(row, &uint(row_len(&code.kernel))), &uint(column as u64)))
}

/// Builds what a work-group's first lane does in the end.
struct Ending<'a> {
    code: &'a mut Code,
    accumulators: Vec<Accumulator>,
    /// Their variables, by column.
    row: Vec<VarId>,
    /// How many of their values it loads at once.
    most_loads: u64,
}

impl Ending<'_> {
    fn store(&self, rows: ArrayId, row: &Expr) -> Vec<Stmt> {
        let store = |(column, var): (usize, &VarId)| {
            Stmt::Store(in_row(self.code, rows, row, column), self.code.leaf(Expr::Var(*var)))
        };
        self.row.iter().enumerate().map(store).collect()
    }

    /// Goes up the tree for as long as this group is the last to arrive, and at the root does `deliver`.
    fn climb(&mut self, group: &Expr, kernel: usize, mut deliver: Vec<Stmt>) -> Vec<Stmt> {
        let groups = self.code.input(Input::AllGroups(kernel), "groups", Scalar::U32);
        // Each level of the tree takes a whole number of nodes' rows.
        let nodes = add(&div(&groups, &uint(FAN - 1)), &uint(8));
        let rows = self.code.scratch(
            "partials",
            Scalar::U64,
            mul(&nodes, &uint(FAN * row_len(&self.code.kernel))),
            Scratch::Mailbox,
        );
        let (arrivals, label) =
            (self.code.scratch("arrivals", Scalar::U32, nodes, Scratch::Counters), self.code.label());
        let [place, count, below, ticket] =
            ["place", "count", "nodes_below", "ticket"].map(|name| self.code.var(name, Scalar::U32));
        let start = [(place, group.clone()), (count, groups), (below, uint(0))]
            .map(|(var, value)| Stmt::Declare(var, value));
        let fan = uint(FAN);

        deliver.push(Stmt::Break(label));
        let mut body = vec![Stmt::when(equal(&Expr::Var(count), &uint(1)), deliver)];
        body.extend(self.store(rows, &add(&mul(&Expr::Var(below), &fan), &Expr::Var(place))));
        body.push(Stmt::Assign(place, div(&Expr::Var(place), &fan)));
        let node = self.code.define("node", add(&Expr::Var(below), &Expr::Var(place)), &mut body);
        let children = min(sub(&Expr::Var(count), &mul(&Expr::Var(place), &fan)), fan.clone());
        let (children, arrived) =
            (self.code.define("children", children, &mut body), self.code.element(arrivals, node.clone()));
        body.push(Stmt::Ticket(ticket, arrived.clone()));
        body.push(Stmt::when(
            unequal(&add(&Expr::Var(ticket), &uint(1)), &children),
            vec![Stmt::Break(label)],
        ));
        body.push(Stmt::Atomic(Reducer::And, arrived, uint(0)));
        body.extend(
            self.accumulators
                .iter()
                .flat_map(|one| one.identity(self.code))
                .map(|(var, value)| Stmt::Assign(var, value)),
        );
        // A lane waits at the first use of a load, so it makes a batch of them before it uses any.
        let batch = (self.most_loads >> (self.row.len() as u64).next_power_of_two().ilog2()).max(1);
        let batches = div(&add(&children, &uint(batch - 1)), &uint(batch));
        let gather = self.code.repeat("child", batches, |code, turn| {
            let (mut loads, mut absorbs) = (Vec::new(), Vec::new());
            for child in (0..batch).map(|n| add(&mul(&turn, &uint(batch)), &uint(n))) {
                let row = add(&mul(&node, &fan), &child);
                let exists = if batch > 1 { less(&child, &children) } else { Expr::TRUE };
                for accumulator in &self.accumulators {
                    let values = accumulator.identity(code).into_iter().map(|(var, identity)| {
                        let column = self.row.iter().position(|other| *other == var).unwrap_or(0);
                        let part = code.var("part", code.ty(var));
                        loads.push(Stmt::Declare(
                            part,
                            code.value_of(load(in_row(code, rows, &row, column)), code.ty(var)),
                        ));
                        exists.clone().select(Expr::Var(part), identity)
                    });
                    absorbs.push(accumulator.absorb(values.collect()));
                }
            }
            [loads, absorbs].concat()
        });
        body.push(Stmt::For(For { unroll: 1, ..gather }));
        body.push(Stmt::Assign(count, div(&add(&Expr::Var(count), &uint(FAN - 1)), &fan)));
        body.push(Stmt::Assign(below, add(&Expr::Var(below), &Expr::Var(count))));
        [&start[..], &[Stmt::Loop(label, body)]].concat()
    }

    /// Combines the starting values with the totals, and stores the results where they belong.
    fn deliver(&mut self, targets: &[Vec<ReductionId>]) -> Vec<Stmt> {
        let (code, mut out, mut stores) = (&mut *self.code, Vec::new(), Vec::new());
        let results =
            code.scratch("results", Scalar::U64, uint(code.kernel.reductions.len() as u64), Scratch::Results);
        for (accumulator, into) in self.accumulators.iter().zip(targets) {
            let starts: Vec<_> = into
                .iter()
                .map(|id| {
                    let start = start_of(code, *id);
                    code.define("", start, &mut out)
                })
                .collect();
            for (id, start) in into.iter().zip(&starts) {
                let total = Expr::Var(self.row[id.0]);
                let result = match accumulator {
                    Accumulator::Fold(reducer, _) => start.clone().combine(*reducer, total),
                    Accumulator::Best(order, vars) => {
                        let is_met = unequal(&Expr::Var(vars[1]), &Expr::usize(NO_RANK));
                        (is_met & binary(*order, Expr::Var(vars[0]), starts[0].clone()))
                            .select(total, start.clone())
                    }
                };
                stores.push(match code.kernel.reductions[id.0].resident {
                    Some(resident) => Stmt::Store(code.element(resident, uint(0)), result),
                    None => Stmt::Store(code.element(results, uint(id.0 as u64)), code.leaf(result)),
                });
            }
        }
        [out, stores].concat()
    }
}
