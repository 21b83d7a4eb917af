//! Tiling: a work-group copies what its items are about to read into local memory, with coalesced loads.
//!
//! Every lane must reach every barrier, so an item past the edge repeats the last iteration, without its effects.

use super::grid::Grid;
use super::screen_steps::screen_steps;
use crate::gpu::code::build::{
    add, all, and, div, element, less, load, min, mul, not, rem, select, sub, uint,
};
use crate::gpu::code::flow::{Definitions, substitute};
use crate::gpu::code::jam::{Seed, jam};
use crate::gpu::code::{self, Code, For, Home, Input, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::schedule::tiles::{Along, RUN, Tile, find};
use crate::low::{ArrayId, Expr, Place, Step, VarId};
use crate::types::{Scalar, Type};
use std::sync::Arc;

/// Leaves the whole kernel's code in the nest's body, with `depth` steps of each inner loop staged at a time.
pub fn stage_tiles(nest: &mut Nest, grid: &Grid, depth: u64, ahead: bool) {
    let counters = grid.counters();
    let tiles = find(nest, &counters);
    let definitions = Definitions::new(&nest.body);
    let ends: Vec<_> = nest
        .body
        .iter()
        .map(|stmt| if let Stmt::For(inner) = stmt { definitions.close(&inner.end) } else { None })
        .collect();
    let code = &mut nest.code;
    let (mut body, mut seeds, mut inside) = (Vec::new(), Vec::<Seed>::new(), Vec::new());
    let run = if tiles.iter().any(|tile| tile.within.is_some()) { RUN } else { 1 };
    let mut slots = Vec::new();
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
        let slot = slots[index];
        body.push(Stmt::Let(counters[index], grid.clamped(code, index, Expr::Var(slot))));
        if axis.span() > 1 {
            let exists = less(&grid.at(code, index, Expr::Var(slot)), &grid.levels[index].count);
            inside.push(code.define(format!("{}_exists", code.name(counters[index])), exists, &mut body));
        }
    }
    let mut own = std::mem::take(&mut nest.body);
    mute(code, &mut own, &all(inside));
    let mut stager = Stager { code, grid, depth, ahead, slots, registers: Vec::new() };
    let of = |label| tiles.iter().filter(|tile| tile.within == label).collect::<Vec<_>>();
    let transposed = of(None).into_iter().map(|tile| {
        let local = stager.allot(tile, None, &mut own);
        stager.fill(tile, None, Leg::Whole(local))
    });
    body.push(Stmt::Phase(transposed.collect()));
    for (stmt, end) in own.into_iter().zip(ends) {
        match (stmt, end) {
            (Stmt::For(inner), Some(end)) if !of(Some(inner.label)).is_empty() => {
                body.extend(stager.tiled_loop(&of(Some(inner.label)), For { end, ..inner }));
            }
            (stmt, _) => body.push(stmt),
        }
    }
    // The copies of an item share these, so they are declared outside what is copied.
    let registers: Vec<_> = stager.registers.into_iter().map(Stmt::DeclareArray).collect();
    let block = [registers, jam(code, &body, &seeds)].concat();
    nest.body = grid.walk(code, block);
}

/// Keeps an item that is not `live` from all effects, and from reading what others write.
fn mute(code: &Code, body: &mut [Stmt], live: &Expr) {
    let written = code::changed_arrays(body);
    let global =
        |place: &Place| matches!(code.home(place.array), Home::Global(_)) && written.contains(&place.array);
    code::rewrite(body, &mut |stmt| match stmt {
        Stmt::Let(var, Expr::Load(place)) if global(place) => {
            *stmt =
                Stmt::Let(*var, select(live.clone(), Expr::Load(place.clone()), Expr::Const(place.ty, 0)));
        }
        Stmt::Store(place, _) | Stmt::Atomic(_, place, _) if !global(place) => {}
        Stmt::Store(..) | Stmt::Atomic(..) | Stmt::Reduce(..) => {
            *stmt = Stmt::when(live.clone(), vec![stmt.clone()])
        }
        _ => {}
    });
}

/// Where an inner loop stands: its counter, the first iteration of the tile, and the loop's end.
struct Progress {
    counter: VarId,
    base: Expr,
    end: Expr,
}

/// A part of the way from global memory to a tile.
#[derive(Clone, Copy)]
enum Leg {
    Whole(ArrayId),
    ToRegisters(ArrayId),
    FromRegisters { registers: ArrayId, local: ArrayId },
}

struct Stager<'a> {
    code: &'a mut Code,
    grid: &'a Grid<'a>,
    depth: u64,
    ahead: bool,
    /// By axis, the item's place in its block.
    slots: Vec<VarId>,
    /// The private arrays that tiles are fetched into ahead of time.
    registers: Vec<ArrayId>,
}

impl Stager<'_> {
    fn tiled_loop(&mut self, tiles: &[&Tile], mut inner: For) -> Vec<Stmt> {
        let (name, ty) = (self.code.name(inner.counter).to_owned(), self.code.ty(inner.counter));
        let (base, step) =
            (self.code.var(format!("{name}_base"), ty), self.code.var(format!("{name}_slot"), Scalar::U32));
        let depth = Expr::Const(ty, self.depth);
        let [opening, progress, next] = [inner.start.clone(), Expr::Var(base), add(&Expr::Var(base), &depth)]
            .map(|base| Progress { counter: inner.counter, base, end: inner.end.clone() });
        let (mut first, mut fills, mut work) = (Vec::new(), Vec::new(), Vec::new());
        for tile in tiles {
            let local = self.allot(tile, Some(step), &mut inner.body);
            let mut leg = Leg::Whole(local);
            // Only a whole element that is sure to be read is worth registers.
            if self.ahead && !tile.speculative && tile.reads.iter().all(|(_, place)| place.path.is_empty()) {
                let (source, schedule) = (self.code.arrays[tile.array.0].clone(), self.grid.schedule);
                let rounds =
                    tile.lengths(schedule, self.depth).iter().product::<u64>().div_ceil(schedule.lanes());
                let name = format!("{}_next", source.name);
                let registers = self.code.array(name, source.element, Home::Private(rounds as usize));
                self.registers.push(registers);
                first.push(self.fill(tile, Some(&opening), Leg::ToRegisters(registers)));
                work.push(self.fill(tile, Some(&next), Leg::ToRegisters(registers)));
                leg = Leg::FromRegisters { registers, local };
            }
            fills.push(self.fill(tile, Some(&progress), leg));
        }
        let mut body = vec![Stmt::Phase(fills)];
        let left = self.code.cast(Scalar::U32, min(sub(&inner.end, &progress.base), depth.clone()));
        let steps = self.code.define(format!("{name}_steps"), left, &mut body);
        inner
            .body
            .insert(0, Stmt::Let(inner.counter, add(&progress.base, &self.code.cast(ty, Expr::Var(step)))));
        let within =
            For { body: inner.body, unroll: inner.unroll, ..self.code.range(step, uint(0), steps, uint(1)) };
        let within = if self.grid.schedule.screened { screen_steps(self.code, within) } else { within };
        work.push(Stmt::For(within));
        body.push(Stmt::Phase(work));
        let first = Stmt::when(less(&inner.start, &inner.end), first);
        vec![first, Stmt::For(For { body, ..self.code.range(base, inner.start, inner.end, depth) })]
    }

    /// Gives a tile its local array, and makes `readers` read from that. `step` is their place along its loop.
    fn allot(&mut self, tile: &Tile, step: Option<VarId>, readers: &mut [Stmt]) -> ArrayId {
        let (source, lengths) =
            (self.code.arrays[tile.array.0].clone(), tile.lengths(self.grid.schedule, self.depth));
        let row = lengths
            .get(1)
            .map(|row| Type::Array(Arc::new(source.element.clone()), (row + tile.padding()) as usize));
        let name = format!("{}_tile", source.name);
        let local = self.code.array(name, row.unwrap_or(source.element), Home::Local(lengths[0] as usize));
        let slot = |side: &Along| if let Along::Axis(axis) = side { Some(self.slots[*axis]) } else { step };
        let slots: Vec<_> = tile.sides.iter().filter_map(slot).map(Expr::Var).collect();
        code::rewrite(readers, &mut |stmt| match stmt {
            Stmt::Let(var, Expr::Load(place)) if tile.reads.iter().any(|(read, _)| read == var) => {
                **place = in_tile(local, &slots, place);
            }
            _ => {}
        });
        local
    }

    fn fill(&mut self, tile: &Tile, progress: Option<&Progress>, leg: Leg) -> Stmt {
        let (code, grid) = (&mut *self.code, self.grid);
        let lengths = tile.lengths(grid.schedule, self.depth);
        let (total, lanes, width) =
            (lengths.iter().product::<u64>(), grid.schedule.lanes(), lengths[tile.fastest]);
        let (round, mut body) = (code.var("round", Scalar::U32), Vec::new());
        let at = add(&mul(&Expr::Var(round), &uint(lanes)), &grid.lane);
        // Written so that what changes from round to round is a constant, once the rounds are unrolled.
        let (column, row) = match lanes % width {
            0 => (
                rem(&grid.lane, &uint(width)),
                add(&div(&grid.lane, &uint(width)), &mul(&Expr::Var(round), &uint(lanes / width))),
            ),
            _ => (rem(&at, &uint(width)), div(&at, &uint(width))),
        };
        // The axes that no tile extends along have one iteration in a block.
        let mut values: Vec<_> = grid
            .levels
            .iter()
            .zip(&grid.bases)
            .skip(2)
            .map(|(level, base)| (level.counter, Expr::Var(*base)))
            .collect();
        let mut slots = Vec::new();
        for (position, side) in tile.sides.iter().enumerate() {
            let (name, value) = if position == tile.fastest { ("column", &column) } else { ("row", &row) };
            let slot = code.define(name, value.clone(), &mut body);
            values.extend(match side {
                Along::Axis(axis) => {
                    Some((grid.levels[*axis].counter, grid.clamped(code, *axis, slot.clone())))
                }
                Along::Loop => progress.map(|Progress { counter, base, end }| {
                    let step = add(base, &code.cast(code.ty(*counter), slot.clone()));
                    (*counter, min(step, sub(end, &code.number(1, end))))
                }),
            });
            slots.push(slot);
        }
        let index = code.define("source", substitute(&tile.index, &values), &mut body);
        let mut places: Vec<&Place> = Vec::new();
        for (_, place) in &tile.reads {
            if places.iter().all(|known| known.path != place.path) {
                places.push(place);
            }
        }
        let copy = |place: &&Place| {
            let global = Place { index: index.clone(), ..(*place).clone() };
            let held = |registers| element(registers, Expr::Var(round), place.ty);
            let (to, from) = match leg {
                Leg::Whole(local) => (in_tile(local, &slots, place), global),
                Leg::ToRegisters(registers) => (held(registers), global),
                Leg::FromRegisters { registers, local } => (in_tile(local, &slots, place), held(registers)),
            };
            Stmt::Store(to, load(from))
        };
        let mut wanted = if total % lanes == 0 { all([]) } else { less(&at, &uint(total)) };
        if let (true, &Home::Global(capture)) = (tile.speculative, code.home(tile.array)) {
            let (name, wide) =
                (code.arrays[tile.array.0].name.clone(), code.cast(Scalar::U64, index.clone()));
            let start = code.input(Input::ReadStart(tile.array), format!("{name}_start"), Scalar::U64);
            let end = code.input(Input::ReadEnd(tile.array, capture), format!("{name}_end"), Scalar::U64);
            wanted = and(&and(&wanted, &not(less(&wide, &start))), &less(&wide, &end));
        }
        body.push(Stmt::when(wanted, places.iter().map(copy).collect()));
        let rounds = total.div_ceil(lanes);
        Stmt::For(For { body, unroll: rounds, ..code.range(round, uint(0), uint(rounds), uint(1)) })
    }
}

/// The same scalar of an element as `place`, in a tile.
fn in_tile(local: ArrayId, slots: &[Expr], place: &Place) -> Place {
    let path = slots[1..].iter().cloned().map(Step::Element).chain(place.path.iter().cloned()).collect();
    Place { array: local, index: slots[0].clone(), path, ty: place.ty }
}
