//! Tiling: a work-group copies what its items are about to read into local memory with coalesced loads, and what
//! they have written back from there.
//!
//! Every lane must reach every barrier, so an item past the edge repeats the last iteration, without its effects.
//! One outside a triangle has no iteration to repeat, and so does nothing that could go wrong.

use super::combine_lanes::{Accumulator, combine_lanes};
use super::copy_tiles::{Leg, Progress, copy_tile, in_tile};
use super::grid::Grid;
use super::screen_steps::screen_steps;
use crate::gpu::code::build::{add, all, at_most, div, equal, less, min, mul, sub, uint};
use crate::gpu::code::flow::Definitions;
use crate::gpu::code::jam::{Seed, duplicate, jam, jam_around};
use crate::gpu::code::{self, Code, For, Home, Query, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::schedule::tiles::{Along, RUN, Tile, is_ragged, staged};
use crate::gpu::schedule::{Machine, Staging};
use crate::ir::Reducer;
use crate::low::{ArrayId, Expr, Label, VarId};
use crate::types::Scalar;

/// How many steps of a recurrence load their data together.
const BURST: u64 = 8;

/// Leaves the whole kernel's code in the nest's body.
pub fn stage_tiles(nest: &mut Nest, grid: &Grid, staging: Staging, machine: &Machine) {
    let (counters, tiles) = (grid.counters(), staged(nest, grid.schedule, staging.ahead));
    let (code, own) = (&mut nest.code, std::mem::take(&mut nest.body));
    let (mut body, mut seeds, mut live, mut slots) = (Vec::new(), Vec::<Seed>::new(), Vec::new(), Vec::new());
    let run = if tiles.iter().any(|tile| tile.is_shared && tile.sides.len() > 1) { RUN } else { 1 };
    for (index, axis) in grid.schedule.axes.iter().enumerate() {
        let slot = code.var(format!("{}_slot", code.name(counters[index])), Scalar::U32);
        let (lane, run) = (grid.lane_along(code, index), run.min(axis.copies));
        let offset = |copy| add(&mul(&lane, &uint(run)), &uint(copy / run * run * axis.lanes + copy % run));
        seeds.push((slot, (0..axis.copies).map(offset).collect()));
        slots.push(slot);
    }
    for (index, axis) in grid.schedule.axes.iter().enumerate().rev() {
        if let Some(shift) = grid.shift.as_ref().filter(|_| index == 0) {
            let shifted = code.var(code.name(slots[0]).to_owned(), Scalar::U32);
            body.push(Stmt::Let(shifted, add(&Expr::Var(slots[0]), shift)));
            slots[0] = shifted;
        }
        body.push(Stmt::Let(counters[index], grid.clamped(code, index, Expr::Var(slots[index]))));
        if axis.span() > 1 {
            let exists = less(&grid.at(code, index, Expr::Var(slots[index])), &grid.levels[index].count);
            live.push(code.define(format!("{}_exists", code.name(counters[index])), exists, &mut body));
        }
    }
    let works = if staging.copiers > 1 {
        equal(&code.query(Query::LocalId, 2, Scalar::U32), &uint(0))
    } else {
        Expr::TRUE
    };
    let live = all(live) & grid.inside.clone() & works.clone();
    let (definitions, written) = (Definitions::new(&own), code::changed_arrays(&own));
    let (outside, common, locals) = Default::default();
    let mut stager = Stager {
        code,
        grid,
        machine,
        staging,
        tiles: &tiles,
        definitions,
        written,
        slots,
        live,
        works,
        outside,
        common,
        locals,
    };

    let mut steps = own.clone();
    let transposed = stager.allot(None, None, &mut steps).into_iter();
    let fills = transposed
        .map(|(tile, local)| copy_tile(stager.code, grid, tile, 1, None, Leg::Fill(local)))
        .collect::<Vec<_>>();
    body.extend((!fills.is_empty()).then_some(Stmt::Phase(fills)));
    body.extend(stager.block(steps));
    let Stager { outside, common, .. } = stager;
    let block = [outside, jam_around(code, &body, &seeds, common)].concat();
    nest.body = grid.walk(code, block);
}

struct Stager<'a> {
    code: &'a mut Code,
    grid: &'a Grid<'a>,
    machine: &'a Machine,
    staging: Staging,
    tiles: &'a [Tile],
    definitions: Definitions<'a>,
    written: Vec<ArrayId>,
    /// By axis, the item's place in its block.
    slots: Vec<VarId>,
    /// Whether the item has an iteration, and whether its lane does more than copy.
    live: Expr,
    works: Expr,
    /// The declarations of what the copies of an item share, and the code that they run once between them.
    outside: Vec<Stmt>,
    common: Vec<Vec<Stmt>>,
    /// The local arrays of the loops so far, which later loops use again.
    locals: Vec<ArrayId>,
}

impl<'a> Stager<'a> {
    fn block(&mut self, body: Vec<Stmt>) -> Vec<Stmt> {
        let is_tiled = |stmt: &Stmt| {
            stmt.label().is_some_and(|label| self.tiles.iter().any(|tile| tile.within == Some(label)))
        };
        let kinds: Vec<_> =
            body.iter().map(|stmt| (is_tiled(stmt), code::any(stmt.alone(), &is_tiled))).collect();
        let mut out = Vec::new();
        for (stmt, (is_tiled, holds_tiled)) in body.into_iter().zip(kinds) {
            match (stmt, out.last_mut()) {
                (Stmt::For(inner), _) if is_tiled => out.extend(self.tiled_loop(inner)),
                (Stmt::For(inner), _) if holds_tiled => {
                    let [start, end] = self.bounds(&inner);
                    out.push(Stmt::For(For { start, end, body: self.block(inner.body), ..inner }));
                }
                (stmt, Some(Stmt::Phase(own))) => own.push(self.mute(stmt)),
                (stmt, _) => out.push(Stmt::Phase(vec![self.mute(stmt)])),
            }
        }
        out
    }

    fn bounds(&self, inner: &For) -> [Expr; 2] {
        [&inner.start, &inner.end]
            .map(|bound| self.definitions.close(bound).expect("only loops with closed bounds are tiled"))
    }

    /// Keeps an item that is not live from all effects, and from reading what others write.
    fn mute(&self, mut stmt: Stmt) -> Stmt {
        let (code, is_astray) = (&*self.code, self.grid.inside != Expr::TRUE);
        let is_exposed = |array: ArrayId| match code.home(array) {
            Home::Local(_) => false,
            Home::Global(_) | Home::Scratch(..) => is_astray || self.written.contains(&array),
            _ => is_astray,
        };
        match &mut stmt {
            Stmt::Store(place, _) | Stmt::Atomic(_, place, _) if !is_exposed(place.array) => {}
            Stmt::Store(..) | Stmt::Atomic(..) | Stmt::Reduce(..) => {
                return Stmt::when(self.live.clone(), vec![stmt]);
            }
            Stmt::For(_) if is_astray => return Stmt::when(self.live.clone(), vec![stmt]),
            Stmt::Let(_, Expr::Load(place)) if !is_exposed(place.array) => {}
            Stmt::Let(_, value @ Expr::Load(_)) => code.defuse(value, &self.live),
            other if is_astray => other.exprs_mut(&mut |expr| code.defuse(expr, &self.live)),
            _ => {}
        }
        stmt.blocks_mut().for_each(|block| {
            *block = std::mem::take(block).into_iter().map(|stmt| self.mute(stmt)).collect()
        });
        stmt
    }

    /// Gives each tile of a loop its local array, and makes `users` touch that. `step` is their place along the loop.
    fn allot(
        &mut self,
        within: Option<Label>,
        step: Option<VarId>,
        users: &mut [Stmt],
    ) -> Vec<(&'a Tile, ArrayId)> {
        let mut allotted: Vec<(&Tile, ArrayId)> = Vec::new();
        for tile in self.tiles.iter().filter(|tile| tile.within == within) {
            let (element, len) = tile.layout(self.code, self.grid.schedule, self.staging.depth);
            let is_free = |local: &ArrayId| {
                let array = &self.code.arrays[local.0];
                (&array.element, &array.home) == (&element, &Home::Local(len))
                    && allotted.iter().all(|(_, taken)| taken != local)
            };
            let local = self.locals.iter().copied().find(is_free).unwrap_or_else(|| {
                self.code.array(
                    format!("{}_tile", self.code.arrays[tile.array.0].name),
                    element,
                    Home::Local(len),
                )
            });
            let slot =
                |side: &Along| if let Along::Axis(axis) = side { Some(self.slots[*axis]) } else { step };
            let slots: Vec<_> = tile.sides.iter().filter_map(slot).map(Expr::Var).collect();
            code::rewrite_places(users, &mut |place| {
                if let Some(part) = tile.places.iter().find(|(known, _)| known == place) {
                    *place = in_tile(tile, local, &slots, part);
                }
            });
            allotted.push((tile, local));
        }
        self.locals.extend(allotted.iter().filter(|_| within.is_some()).map(|(_, local)| *local));
        allotted
    }

    fn tiled_loop(&mut self, mut inner: For) -> Vec<Stmt> {
        let (name, ty, depth) =
            (self.code.name(inner.counter).to_owned(), self.code.ty(inner.counter), self.staging.depth);
        let (base, step) =
            (self.code.var(format!("{name}_base"), ty), self.code.var(format!("{name}_slot"), Scalar::U32));
        let (own, mut out) = (self.bounds(&inner), Vec::new());
        let sides =
            self.grid.schedule.axes.iter().zip(self.grid.counters()).filter(|(axis, _)| axis.span() > 1);
        let is_ragged = is_ragged(&own, &sides.map(|(_, counter)| counter).collect::<Vec<_>>());
        let ([start, end], core) = self.span(&own, is_ragged, &mut out);
        let [opening, progress, next] =
            [start.clone(), Expr::Var(base), add(&Expr::Var(base), &Expr::Const(ty, depth))]
                .map(|base| Progress { counter: inner.counter, base, end: end.clone() });

        let (mut first, mut fills, mut work, mut drains) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (tile, local) in self.allot(Some(inner.label), Some(step), &mut inner.body) {
            let (code, grid) = (&mut *self.code, self.grid);
            let mut leg = Leg::Fill(local);
            // Only a whole element is worth registers.
            // A fill that only some lanes take part in is a branch, behind which its load would wait for the others'.
            let points = tile.lengths(grid.schedule, depth).iter().product::<u64>();
            if (self.staging.ahead || points < grid.schedule.lanes())
                && tile.is_read
                && matches!(tile.parts()[..], [(place, 0)] if place.path.is_empty())
            {
                let rounds = points.div_ceil(grid.schedule.lanes());
                let source = code.arrays[tile.array.0].clone();
                let registers = code.array(
                    format!("{}_next", source.name),
                    source.element,
                    Home::Private(rounds as usize),
                );
                self.outside.push(Stmt::DeclareArray(registers));
                let mut fetch =
                    |progress| copy_tile(code, grid, tile, depth, Some(progress), Leg::Fetch(registers));
                if self.staging.ahead {
                    first.push(fetch(&opening));
                    work.push(fetch(&next));
                } else {
                    fills.insert(0, fetch(&progress));
                }
                leg = Leg::Unload { registers, local };
            }
            fills.extend(tile.is_read.then(|| copy_tile(code, grid, tile, depth, Some(&progress), leg)));
            drains.extend(
                tile.is_written
                    .then(|| copy_tile(code, grid, tile, depth, Some(&progress), Leg::Drain(local))),
            );
        }
        let mut body: Vec<_> = (!fills.is_empty()).then_some(Stmt::Phase(fills)).into_iter().collect();
        let left = self.code.cast(Scalar::U32, min(sub(&end, &progress.base), Expr::Const(ty, depth)));
        let steps = self.code.define(format!("{name}_steps"), left, &mut body);
        let counter = Stmt::Let(inner.counter, add(&progress.base, &self.code.cast(ty, Expr::Var(step))));
        let step_body =
            std::iter::once(counter).chain(inner.body.into_iter().map(|stmt| self.mute(stmt))).collect();
        let within =
            For { body: step_body, unroll: inner.unroll, ..self.code.range(step, uint(0), steps, uint(1)) };
        let within = match core {
            Some([first, end]) => {
                let is_within = at_most(&first, &progress.base)
                    & at_most(&add(&progress.base, &Expr::Const(ty, depth)), &end);
                let at_edge = self.at_edge(within.clone(), inner.counter, &own);
                Stmt::If(is_within, vec![Stmt::For(within)], at_edge)
            }
            None if self.grid.schedule.screened => Stmt::For(screen_steps(self.code, within)),
            None if !drains.is_empty() && depth >= BURST => self.in_bursts(within),
            None => Stmt::For(within),
        };
        work.push(Stmt::when(self.works.clone(), vec![within]));
        body.push(Stmt::Phase(work));
        body.extend((!drains.is_empty()).then_some(Stmt::Phase(drains)));
        out.extend((!first.is_empty()).then(|| Stmt::Phase(vec![Stmt::when(less(&start, &end), first)])));
        out.push(Stmt::For(For { body, ..self.code.range(base, start, end, Expr::Const(ty, depth)) }));
        out
    }

    /// The steps that any live item of the group takes, and for a ragged loop those that all of them take.
    fn span(
        &mut self,
        own @ [start, end]: &[Expr; 2],
        is_ragged: bool,
        out: &mut Vec<Stmt>,
    ) -> ([Expr; 2], Option<[Expr; 2]>) {
        if !is_ragged && self.grid.inside == Expr::TRUE {
            return (own.clone(), None);
        }
        let wanted = [
            ("last", Reducer::Max, end),
            ("first", Reducer::Min, start),
            ("all_first", Reducer::Max, start),
            ("all_last", Reducer::Min, end),
        ];
        let (ty, mut reset, mut notes, mut accumulators) =
            (self.code.type_of(end), Vec::new(), Vec::new(), Vec::new());
        for &(name, reducer, bound) in &wanted[..if is_ragged { 4 } else { 1 }] {
            let (var, identity) = (self.code.var(name, ty), Expr::identity(reducer, ty));
            self.outside.push(Stmt::Declare(var, identity.clone()));
            reset.push(Stmt::Assign(var, identity.clone()));
            notes.push(Stmt::Assign(
                var,
                Expr::Var(var).combine(reducer, self.live.clone().select(bound.clone(), identity)),
            ));
            accumulators.push(Accumulator::Fold(reducer, var));
        }
        let combine = combine_lanes(
            self.code,
            self.grid,
            self.machine,
            &accumulators,
            self.grid.schedule.lanes(),
            &Expr::TRUE,
        );
        self.common.extend([reset, combine]);
        out.extend([vec![Stmt::Phase(Vec::new())], notes, vec![Stmt::Phase(Vec::new())]].concat());
        match &accumulators
            .iter()
            .map(|one| self.code.define("", Expr::Var(one.vars()[0]), out))
            .collect::<Vec<_>>()[..]
        {
            [last, first, all_first, all_last] => {
                ([first.clone(), last.clone()], Some([all_first.clone(), all_last.clone()]))
            }
            only => ([start.clone(), only[0].clone()], None),
        }
    }

    /// A tile's steps with the loads of several ahead of their stores. The device's compiler takes any store to local
    /// memory for a change of all of it, so each step would wait for its loads.
    fn in_bursts(&mut self, within: For) -> Stmt {
        let (code, mut stored, mut loads, mut rest) = (&mut *self.code, Vec::new(), Vec::new(), Vec::new());
        for stmt in within.body.iter().cloned() {
            // A place in a tile depends on nothing that the step defines, and no other step touches it.
            let is_early = matches!(&stmt, Stmt::Let(_, Expr::Load(place)) if matches!(code.home(place.array), Home::Local(_)) && !stored.contains(&place.array));
            stored.extend(code::changed_arrays(stmt.alone()));
            if is_early { loads.push(stmt) } else { rest.push(stmt) }
        }
        loads.push(Stmt::Block(code.label(), rest));
        let (first, whole) =
            (code.var("burst", Scalar::U32), mul(&div(&within.end, &uint(BURST)), &uint(BURST)));
        let body = jam(
            code,
            &loads,
            &[(within.counter, (0..BURST).map(|step| add(&Expr::Var(first), &uint(step))).collect())],
        );
        let bursts = For { body, ..code.range(first, uint(0), whole.clone(), uint(BURST)) };
        Stmt::Phase(vec![Stmt::For(bursts), Stmt::For(For { start: whole, unroll: 1, ..within })])
    }

    /// A tile's steps where some items skip some of them. What the copies share stays outside the condition.
    fn at_edge(&mut self, mut within: For, counter: VarId, [start, end]: &[Expr; 2]) -> Vec<Stmt> {
        let is_safe = |stmt: &&Stmt| match stmt {
            Stmt::Let(_, Expr::Load(place)) => matches!(self.code.home(place.array), Home::Local(_)),
            _ => matches!(stmt, Stmt::Let(_, value) if self.code.is_harmless(value)),
        };
        let rest = within.body.split_off(within.body.iter().take_while(is_safe).count());
        within
            .body
            .push(Stmt::when(at_most(start, &Expr::Var(counter)) & less(&Expr::Var(counter), end), rest));
        duplicate(self.code, &[Stmt::For(For { unroll: 1, ..within })])
    }
}
