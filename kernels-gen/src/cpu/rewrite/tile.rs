//! Runs a transposition tile by tile, so that each cache line is used up while a core still has it.
//!
//! That is any light nest in which one access runs along memory in the innermost level, and another in an outer one.
//! What a tile reads across memory is first copied along it into a small array. Rows that lie a power of two apart share
//! a set of the cache, so their lines would not last from one use to the next.

use super::{Draft, Occasion, Pipeline, parts};
use crate::analysis::effects::{Access, Effects, accesses};
use crate::cpu::schedule::{FAR, Hints};
use crate::low::{Array, ArrayId, Expr, For, Place, Space, Stmt};
use crate::types::Type;

/// A tile's rows, and the iterations in each, which store side by side.
const SHAPE: [u64; 2] = [32, 64];
/// Keeps the rows of a copy in different sets of the cache.
const PADDING: u64 = 16;
const LARGEST_INDEX: usize = 100;
/// Smaller arrays stay in the cores' own caches anyway.
const LEAST_BYTES: u64 = 1 << 20;

pub fn tile(Occasion { nest, is_forced, .. }: Occasion) -> Option<Pipeline> {
    let (kernel, levels) = (nest.kernel, nest.kernel.levels());
    let (last, all) = (levels.len() - 1, accesses(&kernel.body));
    let is_light =
        !Effects::of(&levels[last].body).has_loops && all.iter().all(|access| access.1 != Access::Atomic);
    // The iterations change their order.
    (is_light && !nest.profile.premises.may_fault && kernel.reductions.is_empty()).then_some(())?;
    let strides =
        || all.iter().zip(&nest.profile.strides).filter(|(_, strides)| strides.len() == levels.len());
    let (access, other) =
        strides().filter(|(_, strides)| strides[last] == FAR).find_map(|(access, strides)| {
            Some((access.1, (0..last).rfind(|&level| ![0, FAR].contains(&strides[level]))?))
        })?;
    let stores_in_rows = strides().any(|(access, strides)| access.1 == Access::Store && strides[last] != FAR);
    let tiled = if access == Access::Store && !stores_in_rows { [last, other] } else { [other, last] };
    let shape = if is_forced { [2, 3] } else { SHAPE };
    let is_long = |level: usize| nest.profile.trips(levels[level].label) >= Some(SHAPE[0]);
    (is_forced || nest.profile.bytes >= LEAST_BYTES && tiled.into_iter().all(is_long)).then_some(())?;

    let (mut draft, mut loops, mut body) = Draft::rectangular(nest)?;
    let changed = Effects::of(&kernel.body).changed;
    let (mut hints, mut within, mut starts) = (Hints::default(), Vec::new(), Vec::new());
    for (level, size) in tiled.into_iter().zip(shape) {
        let tiles = draft.empty_loop(true, parts(loops[level].count.clone(), Expr::usize(size)));
        let first = Expr::Var(tiles.counter) * Expr::usize(size);
        starts.push((loops[level].counter, first.clone()));
        let mut part = draft.part_of(std::mem::replace(&mut loops[level], tiles), first, Expr::usize(size));
        (part.parallel, part.clauses.independent) = (false, true);
        hints.trips.push((part.label, size));
        within.push(part);
    }

    let mut copies = Vec::new();
    let crosses = |place: &Place| {
        strides().any(|(access, strides)| {
            access.0 == place && strides[tiled[1]] == FAR && ![0, FAR].contains(&strides[tiled[0]])
        })
    };
    for position in 0..body.len() {
        let Stmt::Let(var, Expr::Load(place)) = &body[position] else { continue };
        let is_due = crosses(place) && place.has_constant_path() && !changed.contains(&place.array);
        let Some(mut index) = written_out(&place.index, &body[..position]).filter(|_| is_due) else {
            continue;
        };
        let (pitch, ty) = (shape[0] + PADDING, place.ty);
        let space = Space::Private((shape[1] * pitch) as usize);
        draft.kernel.arrays.push(Array { name: "tile".into(), element: Type::Scalar(ty), space });
        let tile = ArrayId(draft.kernel.arrays.len() - 1);
        let [row, column] = [0, 1].map(|side| For {
            clauses: within[side].clauses.clone(),
            ..draft.empty_loop(false, within[side].count.clone())
        });
        let at = |row: &For, column: &For| {
            Place::element(tile, Expr::Var(column.counter) * Expr::usize(pitch) + Expr::Var(row.counter), ty)
        };
        index.rewrite(&mut |part| {
            if let Some(side) = starts.iter().position(|start| *part == Expr::Var(start.0)) {
                *part = starts[side].1.clone() + Expr::Var([&row, &column][side].counter);
            }
        });
        let mut copy = Vec::new();
        let value = draft.define("item", Place { index, ..(**place).clone() }.load(), &mut copy);
        copy.push(Stmt::Store(at(&row, &column), value));
        hints.trips.extend([row.label, column.label].into_iter().zip(shape));
        copies.extend([
            Stmt::DeclareArray(tile),
            Stmt::For(For { body: vec![Stmt::For(For { body: copy, ..row })], ..column }),
        ]);
        body[position] = Stmt::Let(*var, at(&within[0], &within[1]).load());
    }
    let enclose = |body, mut level: For| {
        level.body.extend(body);
        vec![Stmt::For(level)]
    };
    copies.extend(within.into_iter().rev().fold(body, enclose));
    let nest = loops.into_iter().rev().fold(copies, enclose).pop()?;
    Some(Pipeline { stages: vec![(draft.finish("by tiles", nest), hints)], scratch: Vec::new() })
}

/// An index without the variables that the statements `before` it define, if those are just arithmetic.
fn written_out(index: &Expr, before: &[Stmt]) -> Option<Expr> {
    let mut index = index.clone();
    for stmt in before.iter().rev() {
        let mut size = 0;
        index.walk(&mut |_| size += 1);
        match stmt {
            _ if !stmt.defined().iter().any(|&var| index.mentions(var)) => {}
            Stmt::Let(var, value) if !matches!(value, Expr::Load(_)) && size < LARGEST_INDEX => {
                index.rewrite(&mut |part| {
                    if *part == Expr::Var(*var) {
                        *part = value.clone();
                    }
                });
            }
            _ => return None,
        }
    }
    Some(index)
}
