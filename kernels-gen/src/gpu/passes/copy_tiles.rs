//! The loops in which a work-group's lanes move a tile between global and local memory.

use super::grid::Grid;
use crate::gpu::code::build::{add, all, div, less, load, min, mul, rem, sub, uint};
use crate::gpu::code::flow::substitute;
use crate::gpu::code::{Code, For, Input, Stmt};
use crate::gpu::schedule::tiles::{Along, Tile};
use crate::low::{ArrayId, Expr, Place, Step, VarId};
use crate::types::Scalar;

/// Where an inner loop stands: its counter, the first step of the tile, and the loop's end.
pub struct Progress {
    pub counter: VarId,
    pub base: Expr,
    pub end: Expr,
}

/// A part of the way.
#[derive(Clone, Copy)]
pub enum Leg {
    /// From global memory to this local array.
    Fill(ArrayId),
    /// From global memory to this private array.
    Fetch(ArrayId),
    Unload {
        registers: ArrayId,
        local: ArrayId,
    },
    /// From this local array to global memory.
    Drain(ArrayId),
}

/// A tile that lies wholly inside its arrays is copied without a test or a clamp for each element.
pub fn copy_tile(
    code: &mut Code,
    grid: &Grid,
    tile: &Tile,
    depth: u64,
    progress: Option<&Progress>,
    leg: Leg,
) -> Stmt {
    let lengths = tile.lengths(grid.schedule, depth);
    let at_edge = copy(code, grid, tile, &lengths, progress, leg, false);
    let is_long = lengths.iter().product::<u64>() >= 8 * grid.schedule.lanes() && !tile.is_shared;
    let Some(Progress { base, end, .. }) =
        progress.filter(|_| is_long && !tile.speculative && !matches!(leg, Leg::Unload { .. }))
    else {
        return at_edge;
    };
    let fits = tile.sides.iter().zip(&lengths).map(|(side, &length)| match *side {
        Along::Axis(axis) => less(&grid.at(code, axis, uint(length - 1)), &grid.levels[axis].count),
        Along::Loop => less(&add(base, &code.number(length - 1, base)), end),
    });
    Stmt::If(all(fits), vec![copy(code, grid, tile, &lengths, progress, leg, true)], vec![at_edge])
}

fn copy(
    code: &mut Code,
    grid: &Grid,
    tile: &Tile,
    lengths: &[u64],
    progress: Option<&Progress>,
    leg: Leg,
    is_whole: bool,
) -> Stmt {
    let (total, lanes, width) =
        (lengths.iter().product::<u64>(), grid.schedule.lanes(), lengths[tile.fastest]);
    let rounds = code.repeat("round", uint(total.div_ceil(lanes)), |code, round| {
        let (at, mut body) = (add(&mul(&round, &uint(lanes)), &grid.lane), Vec::new());
        // Written so that what changes from round to round is a constant, once the rounds are unrolled.
        let (column, row) = if lanes % width == 0 {
            (
                rem(&grid.lane, &uint(width)),
                add(&div(&grid.lane, &uint(width)), &mul(&round, &uint(lanes / width))),
            )
        } else if width % lanes == 0 {
            (
                add(&grid.lane, &mul(&rem(&round, &uint(width / lanes)), &uint(lanes))),
                div(&round, &uint(width / lanes)),
            )
        } else {
            (rem(&at, &uint(width)), div(&at, &uint(width)))
        };
        let (mut wanted, mut slots) =
            (if total % lanes == 0 { Expr::TRUE } else { less(&at, &uint(total)) }, Vec::new());
        let (mut values, is_drain) = (Vec::new(), matches!(leg, Leg::Drain(_)));
        for (position, side) in tile.sides.iter().enumerate() {
            let (name, value) = if position == tile.fastest { ("column", &column) } else { ("row", &row) };
            let slot = code.define(name, value.clone(), &mut body);
            let (counter, place, end) = match (side, progress) {
                (Along::Axis(axis), _) => (
                    grid.levels[*axis].counter,
                    grid.at(code, *axis, slot.clone()),
                    &grid.levels[*axis].count,
                ),
                (_, Some(Progress { counter, base, end })) => {
                    (*counter, add(base, &code.cast(code.ty(*counter), slot.clone())), end)
                }
                (Along::Loop, None) => unreachable!("a tile along a loop is copied in that loop"),
            };
            // Past the end, the last element is loaded again and nothing is stored.
            wanted = if is_drain && !is_whole { wanted & less(&place, end) } else { wanted };
            values.push((
                counter,
                if is_drain || is_whole { place } else { min(place, sub(end, &code.number(1, end))) },
            ));
            slots.push(slot);
        }
        // Along any other axis that the index depends on, a block has one iteration.
        let others = grid
            .levels
            .iter()
            .zip(&grid.bases)
            .filter(|(level, _)| values.iter().all(|(known, _)| *known != level.counter));
        values.extend(others.map(|(level, base)| (level.counter, Expr::Var(*base))).collect::<Vec<_>>());
        let index = code.define("source", substitute(&tile.index, &values), &mut body);
        if tile.speculative && !matches!(leg, Leg::Unload { .. }) {
            let (name, ty) = (code.arrays[tile.array.0].name.clone(), code.type_of(&index));
            let start = code.input(Input::ReadStart(tile.array), format!("{name}_start"), ty);
            wanted = wanted
                & less(
                    &sub(&index, &start),
                    &code.input(Input::ReadLen(tile.array), format!("{name}_reach"), ty),
                );
        }
        let copy = |part @ (place, offset): &(Place, u64)| {
            let global = Place { index: add(&index, &code.number(*offset, &index)), ..place.clone() };
            let held = |registers| Place::element(registers, round.clone(), place.ty);
            let (to, from) = match leg {
                Leg::Fill(local) => (in_tile(tile, local, &slots, part), global),
                Leg::Fetch(registers) => (held(registers), global),
                Leg::Unload { registers, local } => (in_tile(tile, local, &slots, part), held(registers)),
                Leg::Drain(local) => (global, in_tile(tile, local, &slots, part)),
            };
            (to, load(from))
        };
        let (copies, mut inside): (Vec<_>, _) = (tile.parts().into_iter().map(copy).collect(), Vec::new());
        let stores: Vec<_> = copies
            .into_iter()
            .map(|(to, from)| Stmt::Store(to, code.define("", from, &mut inside)))
            .collect();
        body.push(Stmt::when(wanted, [inside, stores].concat()));
        body
    });
    Stmt::For(For { unroll: total.div_ceil(lanes), ..rounds })
}

/// Where one of a tile's places lies in its local array, at these slots along its sides.
pub fn in_tile(tile: &Tile, local: ArrayId, slots: &[Expr], (place, offset): &(Place, u64)) -> Place {
    let entry = (tile.width() > 1).then_some(Expr::Const(Scalar::U32, *offset));
    let path = slots[1..]
        .iter()
        .cloned()
        .chain(entry)
        .map(Step::Element)
        .chain(place.path.iter().cloned())
        .collect();
    Place { array: local, index: slots[0].clone(), path, ty: place.ty }
}
