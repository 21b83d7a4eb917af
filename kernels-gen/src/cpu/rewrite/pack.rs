//! Packs what every row of a contraction reads alike into panels, and runs all the rows over one panel at a time.
//!
//! In `for i { for j { for k { .. b[f(j, k)] .. } } }`, a panel has the elements of a few vectors' worth of `j`, side by
//! side for each `k`. It stays in a core's own cache whatever `f` is, and no load is a gather.

use super::{Draft, Occasion, Pipeline, innermost, parts};
use crate::analysis::effects::Effects;
use crate::cpu::schedule::Hints;
use crate::ir::Reducer;
use crate::low::{self, Expr, For, Place, Stmt, VarId};
use crate::types::Type;
use std::collections::BTreeSet;

/// The vectors across a panel.
const VECTORS: u64 = 4;
/// Packing pays if this many rows read an array of this many elements, with this many steps in the inner loop.
const LEAST_ROWS: u64 = 48;
const LEAST_ELEMENTS: u64 = 1 << 14;
const LEAST_STEPS: u64 = 32;

/// A load whose element depends only on the innermost level and on a loop directly inside that.
struct Operand {
    /// The positions of that loop in the level, and of the load in that loop.
    position: [usize; 2],
    place: Place,
    /// What works out its element from the two counters.
    definitions: Vec<Stmt>,
}

pub fn pack(Occasion { nest, is_forced, .. }: Occasion) -> Option<Pipeline> {
    let (kernel, trips) = (nest.kernel, |repeat: &For| nest.profile.trips(repeat.label).unwrap_or(0));
    let has_atomics = low::any(&kernel.body, &|stmt| matches!(stmt, Stmt::Atomic(..)));
    // The iterations change their order.
    (!nest.profile.premises.may_fault && kernel.reductions.is_empty() && !has_atomics).then_some(())?;
    let (mut draft, mut outer) = Draft::new(nest);
    let head: BTreeSet<_> = draft.kernel.body.iter().flat_map(Stmt::defined).copied().collect();
    let is_fixed = |repeat: &For| {
        !repeat.count.any(|part| {
            matches!(part, Expr::Load(_)) || matches!(part, Expr::Var(var) if !head.contains(var))
        }) && Effects::of(&repeat.body).jumps.is_empty()
    };
    let levels = kernel.levels();
    let (&across, rows) = levels.split_last().filter(|(_, rows)| !rows.is_empty())?;
    let changed = Effects::of(&kernel.body).changed;
    let reuse = rows.iter().map(|row| trips(row)).fold(1, u64::saturating_mul);
    (levels.iter().all(|level| is_fixed(level)) && (is_forced || reuse >= LEAST_ROWS)).then_some(())?;

    let level = innermost(&mut outer, levels.len());
    let operands = operands(level, &head, &|steps, place| {
        let is_large = trips(steps) >= LEAST_STEPS
            && trips(across) >= nest.isa.lanes() as u64
            && trips(steps).saturating_mul(trips(across)) >= LEAST_ELEMENTS;
        let is_input = kernel.is_global(place.array) && !changed.contains(&place.array);
        is_fixed(steps) && is_input && place.ty.bytes() >= 4 && (is_large || is_forced)
    });
    let widest = operands.iter().map(|operand| operand.place.ty.bytes()).max()?;
    let width = if is_forced { 3 } else { VECTORS * (nest.isa.vector_bytes() / widest) as u64 };
    let (hints, width) =
        (Hints { trips: vec![(level.label, width)], ..Hints::default() }, Expr::usize(width));
    // Without a row, nothing says that the loads are within bounds.
    let runs = |row: &&For| row.count.clone().combine(Reducer::Min, Expr::usize(1));
    let panels =
        rows.iter().map(runs).fold(parts(across.count.clone(), width.clone()), |all, runs| all * runs);

    let whole = draft.empty_loop(true, panels.clone());
    let (panel, mut copies) = (Expr::Var(whole.counter), Vec::new());
    *level = draft.part_of(level.clone(), panel.clone() * width.clone(), width.clone());
    // The part begins with the definition of the old counter.
    let (counter, column) = (level.body[0].clone(), Expr::Var(level.counter));
    for Operand { position: [outer, inner], place, definitions } in operands {
        let Stmt::For(steps) = &mut level.body[outer + 1] else { unreachable!("the operand is in a loop") };
        let len = panels.clone() * steps.count.clone() * width.clone();
        let index =
            (panel.clone() * steps.count.clone() + Expr::Var(steps.counter)) * width.clone() + column.clone();
        let packed = Place::element(draft.scratch("panels", Type::Scalar(place.ty), len), index, place.ty);
        steps.body[inner] = Stmt::Let(steps.body[inner].defined()[0], packed.load());

        let mut copy = [vec![counter.clone()], definitions].concat();
        let value = draft.define("item", place.load(), &mut copy);
        copy.push(Stmt::Store(packed, value));
        let columns =
            For { parallel: true, ..For::new(level.label, level.counter, level.count.clone(), copy) };
        let steps = For::new(steps.label, steps.counter, steps.count.clone(), vec![Stmt::For(columns)]);
        copies.push(("packing", For { parallel: true, ..steps }));
    }
    let stage = |(step, inner)| {
        (draft.finish(step, Stmt::For(For { body: vec![Stmt::For(inner)], ..whole.clone() })), hints.clone())
    };
    let stages = copies.into_iter().chain([("by panels", outer)]).map(stage).collect();
    Some(Pipeline { stages, scratch: draft.scratch })
}

/// The loads that `suit`, and that every iteration makes at every step.
fn operands(level: &For, head: &BTreeSet<VarId>, suits: &dyn Fn(&For, &Place) -> bool) -> Vec<Operand> {
    let mut found = Vec::new();
    for (outer, stmt) in level.body.iter().enumerate() {
        let Stmt::For(steps) = stmt else { continue };
        for (inner, stmt) in steps.body.iter().enumerate() {
            let Stmt::Let(_, Expr::Load(place)) = stmt else { continue };
            let (mut needed, mut definitions) = (Effects::of_one(stmt).read, Vec::new());
            for earlier in level.body[..outer].iter().chain(&steps.body[..inner]).rev() {
                if let Stmt::Let(var, value) = earlier
                    && !value.any(|part| matches!(part, Expr::Load(_)))
                    && needed.remove(var)
                {
                    value.each_var(&mut |read| _ = needed.insert(read));
                    definitions.insert(0, earlier.clone());
                }
            }
            let is_direct =
                !place.index.any(|part| matches!(part, Expr::Load(_))) && place.has_constant_path();
            if &needed - head == [level.counter, steps.counter].into() && is_direct && suits(steps, place) {
                found.push(Operand { position: [outer, inner], place: (**place).clone(), definitions });
            }
        }
    }
    found
}
