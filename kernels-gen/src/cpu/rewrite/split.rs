//! Cuts a long inner sum of a few iterations into parts, such as the column sums of a tall table.
//!
//! All the iterations run over one part, which stays in a core's cache meanwhile, and the cores share the parts. The
//! kernel itself then adds up their results in order. The size of a part does not depend on the number of threads.
//! A table that is read in bands is cut too, if it is not wide enough to give each core whole runs.

use super::band::Descent;
use super::{Draft, Occasion, Pipeline, innermost, parts};
use crate::analysis::effects::Effects;
use crate::cpu::schedule::{Hints, LEAST_REGROUPED};
use crate::low::{Expr, For, Place, Stmt};
use crate::types::Type;
use std::collections::BTreeSet;

/// What a part reads.
const PART_BYTES: u64 = 128 << 10;
const FEWEST_PARTS: u64 = 8;
/// A loop is long if it has this many steps for each iteration of the levels, and a part has at least `SHORTEST`.
const LONGER: u64 = 16;
const SHORTEST: u64 = 256;
/// The panels that a table in bands should have in all its parts, and the fewest rows in such a part.
const PANELS: u64 = 64;
const SHORTEST_IN_BANDS: u64 = 64;

pub fn split(occasion @ Occasion { nest, is_forced, .. }: Occasion) -> Option<Pipeline> {
    let (levels, trips) =
        (nest.kernel.levels(), |repeat: &For| nest.profile.trips(repeat.label).unwrap_or(0));
    (!nest.profile.premises.may_fault).then_some(())?;
    let (mut draft, mut whole) = Draft::new(nest);
    let head: BTreeSet<_> = draft.kernel.body.iter().flat_map(Stmt::defined).copied().collect();
    let is_fixed = |repeat: &For| {
        !repeat.count.any(|part| matches!(part, Expr::Var(var) if !head.contains(var)))
            && Effects::of(&repeat.body).jumps.is_empty()
    };
    let body = &innermost(&mut whole, levels.len()).body;
    let position = body.iter().position(|stmt| matches!(stmt, Stmt::For(_)))?;
    let Stmt::For(long) = body[position].clone() else { return None };
    let totals = nest.profile.reductions(long.label).filter(|totals| !totals.is_empty())?;
    let only_sums =
        Effects::of(&body[..=position]).changes_nothing() && Effects::of(&long.body).changed.is_empty();
    (only_sums && is_fixed(&long) && levels.iter().all(|level| is_fixed(level))).then_some(())?;

    let (steps, iterations) =
        (trips(&long), levels.iter().map(|level| trips(level)).fold(1, u64::saturating_mul));
    let descent = Descent::of(occasion);
    let (size, pays) = match &descent {
        _ if is_forced => (7, steps >= LEAST_REGROUPED),
        Some(descent) => {
            let size = (steps / PANELS.div_ceil(descent.panels())).max(SHORTEST_IN_BANDS).next_multiple_of(8);
            (size, descent.is_only(&long) && steps / size >= 4)
        }
        None => {
            // A sum over several axes is cut along the first.
            let each = long
                .body
                .iter()
                .map(|stmt| if let Stmt::For(inner) = stmt { trips(inner) } else { 0 })
                .fold(1, u64::max);
            let size = (steps / (nest.profile.bytes / PART_BYTES).max(1)).max(SHORTEST.div_ceil(each));
            let size = size.next_multiple_of(64u64.div_ceil(each));
            (size, steps / size >= FEWEST_PARTS && steps.saturating_mul(each) / LONGER >= iterations)
        }
    };
    pays.then_some(())?;
    let descent = descent.filter(|descent| descent.is_only(&long));

    let mut by_parts = draft.empty_loop(true, parts(long.count.clone(), Expr::usize(size)));
    let slot = |part| {
        levels.iter().fold(part, |outer, level| outer * level.count.clone() + Expr::Var(level.counter))
    };
    let len = levels.iter().fold(by_parts.count.clone(), |len, level| len * level.count.clone());
    let (part, mut gather) = (Expr::Var(by_parts.counter), draft.empty_loop(false, by_parts.count.clone()));
    let (mut starts, mut stores) = (Vec::new(), Vec::new());
    for &(total, reducer) in totals {
        let ty = draft.kernel.vars[total.0].ty;
        let results = draft.scratch("parts", Type::Scalar(ty), len.clone());
        starts.push(Stmt::Assign(total, Expr::identity(reducer, ty)));
        stores.push(Stmt::Store(Place::element(results, slot(part.clone()), ty), Expr::Var(total)));
        let result = Place::element(results, slot(Expr::Var(gather.counter)), ty).load();
        let result = draft.define("part", result, &mut gather.body);
        gather.body.push(Stmt::Assign(total, Expr::Var(total).combine(reducer, result)));
    }
    let mut hints = Hints { trips: vec![(long.label, size)], ..Hints::default() };
    let (steps, mut sums) = (draft.part_of(long, part * Expr::usize(size), Expr::usize(size)), whole.clone());
    let summing = starts.into_iter().chain([Stmt::For(steps)]).chain(stores);
    innermost(&mut sums, levels.len()).body.splice(position.., summing);
    innermost(&mut whole, levels.len()).body[position] = Stmt::For(gather);
    if let Some(descent) = descent {
        descent.in_bands(&mut draft, innermost(&mut sums, levels.len()), 1, &mut hints);
    }
    by_parts.body.push(Stmt::For(sums));
    let stages = [("by parts", by_parts, hints), ("totals", whole, Hints::default())];
    let stages = stages.map(|(step, nest, hints)| (draft.finish(step, Stmt::For(nest)), hints));
    Some(Pipeline { stages: stages.into(), scratch: draft.scratch })
}
