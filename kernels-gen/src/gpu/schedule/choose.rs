//! Chooses plans for a nest: the one that the cost model likes best, and then others that are worth timing.
//!
//! All the plans for one launch give the same bits. Where a float sum's grouping depends on the plan, only those
//! that group it as the first does are kept.

use super::cost::cycles;
use super::propose::Proposer;
use super::survey::shareable_loops;
use super::traffic::Block;
use super::{Axis, Machine, Mapping, Plan, RESIDENT, Schedule, WARP, Walk, tiles};
use crate::gpu::code::build::{mul, uint};
use crate::gpu::code::rows::row_len;
use crate::gpu::code::{self, Input, Scratch, Stmt, has_checks};
use crate::gpu::nest::Nest;
use crate::gpu::nest::batch_steps::{batch_steps, head};
use crate::gpu::nest::box_ragged_levels::{align_ragged_loops, box_ragged_levels};
use crate::gpu::nest::expand_constant_loops::expand_constant_loops;
use crate::gpu::nest::set_long_rows_aside::{can_set_aside, set_long_rows_aside};
use crate::gpu::nest::shared_loops::carried;
use crate::gpu::nest::sizes::{Effort, Sizes};
use crate::gpu::nest::split_loops::{Split, split_loops};
use crate::gpu::nest::total_scans::total_scans;
use crate::ir::Reducer;
use crate::low::{Expr, Label, ReductionKind};
use crate::types::Scalar;
use std::sync::Arc;

/// A plan is preferred to those that were proposed after it, unless it is thought to take this much longer.
const MARGIN: f64 = 1.1;
/// The most plans that are handed on to be timed.
const MOST_PLANS: usize = 8;

pub struct Choices {
    /// At least one, the likeliest first.
    pub plans: Vec<Plan>,
    /// Whether only the data can tell which of the first two is the better, so that both should be timed at once.
    pub is_doubtful: bool,
}

pub fn choose(nest: &Nest, sizes: &Sizes, machine: &Machine) -> Choices {
    let chooser = Chooser { sizes, machine };
    let mut plans = chooser.plans(nest);
    let (first, mut is_doubtful) = (plans[0].clone(), false);
    if sizes.effort == Effort::Least {
        return Choices { plans: vec![first], is_doubtful };
    }
    if sizes.effort == Effort::Best {
        plans.retain(|plan| grouping(plan) == grouping(&first));
        // Screening pays only if the loop seldom acts.
        if let Some(at) = plans.iter().position(|plan| plan.kernels[0].1.screened).filter(|at| *at > 0) {
            plans[1..=at].rotate_right(1);
            is_doubtful = true;
        }
        plans.truncate(MOST_PLANS);
    }
    if machine.is_gpu && code::any(&nest.body, &Stmt::is_loop) {
        for unroll in if first.kernels[0].1.unroll == 1 { [2, 4] } else { [1, 16] } {
            plans.push(first.clone());
            plans.last_mut().into_iter().for_each(|plan| plan.kernels[0].1.unroll = unroll);
        }
    }
    plans.iter_mut().for_each(|plan| chooser.balance(plan));
    Choices { plans, is_doubtful }
}

/// What decides the order in which a plan adds up floats.
fn grouping(plan: &Plan) -> Vec<impl PartialEq> {
    let of = |(nest, schedule): &(Arc<Nest>, Schedule)| {
        let code = &nest.code;
        let mut reductions = code.kernel.reductions.iter();
        let reduces = reductions.any(|one| {
            one.ty.is_float() && matches!(one.kind, ReductionKind::Fold(Reducer::Add | Reducer::Mul))
        });
        let regroups =
            |inner: &&code::For| carried(inner).into_iter().flatten().any(|(var, _)| code.ty(var).is_float());
        let floats: Vec<_> = code::loops(&nest.body).into_iter().filter(regroups).collect();
        // Long rows are set aside by a bound that depends on the schedule.
        let gang = schedule.gang().filter(|gang| {
            floats.iter().any(|inner| inner.clauses.vector || gang.shared.contains(&inner.label))
        });
        let batch = floats.iter().any(|inner| inner.trips.most.is_none()).then_some(schedule.batch);
        let layout = reduces.then(|| {
            (schedule.axes.clone(), schedule.walk, schedule.run, schedule.skew, schedule.local_size())
        });
        (
            gang.cloned(),
            batch,
            layout,
            (reduces || plan.kernels.len() > 1 && !floats.is_empty()).then(|| plan.form.clone()),
        )
    };
    plan.kernels.iter().map(of).filter(|grouping| *grouping != (None, None, None, None)).collect()
}

/// The cheapest first, as far as the cost model can tell.
fn rank(mut plans: Vec<Plan>) -> Vec<Plan> {
    let mut ranked = Vec::new();
    while let Some(least) = plans.iter().map(|plan| plan.cycles).reduce(f64::min) {
        ranked.push(plans.remove(plans.iter().position(|plan| plan.cycles <= MARGIN * least).unwrap_or(0)));
    }
    ranked
}

struct Chooser<'a> {
    sizes: &'a Sizes,
    machine: &'a Machine,
}

impl Chooser<'_> {
    fn plans(&self, nest: &Nest) -> Vec<Plan> {
        if nest.body.iter().any(|stmt| matches!(stmt, Stmt::Scan(..))) {
            return self.scans(nest);
        }
        let (proposer, mut plans) =
            (Proposer::new(nest, self.sizes, self.machine), self.schedules(nest, "whole", false));
        let is_asked = code::has_vector_loop(&nest.body) || proposer.survey.asks_for_tiles;
        if code::has_vector_loop(&nest.body) || !proposer.is_eager && !is_asked {
            return plans;
        }
        let boxed = box_ragged_levels(nest);
        plans.extend(boxed.iter().flat_map(|boxed| self.schedules(boxed, "boxed", false)));
        let (base, form) = boxed.as_ref().map_or((nest, ""), |boxed| (boxed, "boxed, "));
        let mut aligned = base.clone();
        align_ragged_loops(&mut aligned);
        if aligned.code.kernel.vars.len() > base.code.kernel.vars.len() {
            plans.extend(self.schedules(&aligned, &format!("{form}aligned"), true));
        }
        if is_asked {
            plans.sort_by_key(|plan| !matches!(plan.kernels[0].1.mapping, Mapping::Tiles(_)));
            let tiled = plans.partition_point(|plan| matches!(plan.kernels[0].1.mapping, Mapping::Tiles(_)));
            let rest = plans.split_off(tiled);
            return if proposer.is_eager {
                [rank(plans), rank(rest)].concat()
            } else {
                [plans, rest].concat()
            };
        }
        plans.extend(
            expand_constant_loops(base)
                .iter()
                .flat_map(|nest| self.schedules(nest, &format!("{form}expanded"), false)),
        );
        for size in [16, 8] {
            plans.extend(
                batch_outer_loops(base, size)
                    .iter()
                    .flat_map(|nest| self.schedules(nest, &format!("{form}batched by {size}"), true)),
            );
        }
        plans.extend(if proposer.spills() { Vec::new() } else { self.splits(base) });
        rank(plans)
    }

    /// The plans that run a nest as one kernel, in the order in which they are preferred.
    fn schedules(&self, nest: &Nest, form: &str, only_tiles: bool) -> Vec<Plan> {
        let proposer = Proposer::new(nest, self.sizes, self.machine);
        let is_asked = code::has_vector_loop(&nest.body);
        let traffic = if proposer.is_eager && !is_asked { Block::new(nest) } else { Block::default() };
        let [shared, own] = if is_asked { Default::default() } else { proposer.tilings() };
        let families = match () {
            _ if is_asked => vec![proposer.asked_gangs()],
            _ if only_tiles => vec![shared, own],
            _ if shared.first().is_some_and(|first| stages_most(nest, first)) => {
                vec![shared, proposer.items(&traffic), proposer.gangs(), own]
            }
            _ => vec![proposer.items(&traffic), proposer.gangs(), shared, own],
        };
        let (shared, mut plans) = (Arc::new(nest.clone()), Vec::<Plan>::new());
        for schedule in families.concat() {
            if plans.iter().all(|plan| plan.kernels[0].1 != schedule) {
                let cycles = cycles(nest, &proposer.survey, &traffic, &schedule, self.machine);
                plans.push(Plan { form: form.to_owned(), kernels: vec![(shared.clone(), schedule)], cycles });
            }
        }
        plans
    }

    /// The plan that runs these nests in turn, each under its best schedule.
    fn in_turn(&self, nests: &[Nest], form: String) -> Plan {
        let best: Vec<_> =
            nests.iter().map(|nest| rank(self.schedules(nest, "", false)).swap_remove(0)).collect();
        Plan {
            form,
            cycles: best.iter().map(|plan| plan.cycles).sum(),
            kernels: best.into_iter().flat_map(|plan| plan.kernels).collect(),
        }
    }

    /// If the iterations are too few to fill the device, plans that deal their long loops into parts.
    fn splits(&self, nest: &Nest) -> Vec<Plan> {
        let is_forced = self.sizes.effort == Effort::Everything;
        let mut loops = shareable_loops(&nest.body, if is_forced { 8 } else { 256 }, true);
        loops.retain(|inner| nest.body.iter().any(|stmt| stmt.label() == Some(inner.label)));
        let longest = loops.iter().map(|inner| inner.trips.likely).max().unwrap_or(0);
        let room = (self.machine.compute_units * RESIDENT).next_power_of_two()
            / nest.iterations().min(1 << 40).next_power_of_two();
        // A part may be one item's, a gang's, or with its neighbours' a tile's.
        let mut shapes = vec![
            (2 * room, true),
            (room / 2, true),
            (room / 8, true),
            (room / 32, false),
            (2 * room, false),
            (16 * room, false),
        ];
        shapes
            .iter_mut()
            .for_each(|(parts, _)| *parts = (*parts).min(longest / if is_forced { 2 } else { 16 }));
        shapes.dedup();
        let splits = shapes.into_iter().map(|(parts, interleaved)| Split {
            loops: loops.iter().map(|inner| inner.label).collect(),
            parts,
            interleaved,
        });
        let splits = splits.filter(|split| split.parts > 1 && split.suits(&nest.body));
        splits
            .filter_map(|split| {
                Some(self.in_turn(&split_loops(&self.ranked(nest, &split)?, &split), format!("{split:?}")))
            })
            .collect()
    }

    /// The nest with room for a split's ranks between those of its iterations, if the device has that many.
    fn ranked(&self, nest: &Nest, split: &Split) -> Option<Nest> {
        let fits = !has_checks(&nest.body)
            || nest.iterations().saturating_mul(split.ranks()) <= self.machine.ranks();
        fits.then(|| Nest { rank: mul(&nest.rank, &Expr::usize(split.ranks())), ..nest.clone() })
    }

    /// Sets the long rows aside, if a plan's one kernel has a loop whose count the data give, and enough steps in all.
    fn balance(&self, plan: &mut Plan) {
        let ([(nest, schedule)], units) = (&plan.kernels[..], self.machine.compute_units) else { return };
        let loops = shareable_loops(&nest.body, 0, true);
        let is_uneven = |inner: &&&code::For| inner.trips.most.is_none() && can_set_aside(nest, inner.label);
        let Some(inner) = loops.iter().find(is_uneven).filter(|_| !code::has_vector_loop(&nest.body)) else {
            return;
        };
        let (label, steps) = (inner.label, nest.iterations().saturating_mul(inner.trips.likely));
        let width = schedule.gang().filter(|gang| gang.shared.contains(&label)).map_or(1, |gang| gang.width);
        let is_plain = matches!(schedule.mapping, Mapping::Items | Mapping::Gangs(_))
            && !Proposer::new(nest, self.sizes, self.machine).spills();
        if !self.machine.is_gpu || steps < 2048 * units && self.sizes.effort == Effort::Best || !is_plain {
            return;
        }
        let short = (8 * width * schedule.batch).max(4 * inner.trips.likely).max(64);
        let split = Split { loops: vec![label], parts: units.clamp(4, 128), interleaved: false };
        let ranked = self.ranked(nest, &split).filter(|_| {
            split.suits(&nest.body) && (steps >= units << 16 || self.sizes.effort == Effort::Everything)
        });
        let tiers = set_long_rows_aside(
            ranked.as_ref().unwrap_or(nest),
            label,
            short,
            ranked.is_some().then_some((64 * units).max(8 * short)),
        );
        let shared = |nest: &Nest, labels: &[Label]| {
            (
                Arc::new(nest.clone()),
                Proposer::new(nest, self.sizes, self.machine).gang(4 * WARP, labels, false, 4),
            )
        };
        let all_loops = |nest: &Nest| {
            shareable_loops(&nest.body, 4, true).iter().map(|inner| inner.label).collect::<Vec<_>>()
        };
        let mut kernels =
            vec![(Arc::new(tiers.short), schedule.clone()), shared(&tiers.long, &all_loops(&tiers.long))];
        kernels.extend(
            tiers
                .longest
                .iter()
                .flat_map(|longest| split_loops(longest, &split))
                .map(|stage| shared(&stage, &all_loops(&stage))),
        );
        kernels.extend(self.in_turn(tiers.sums.as_slice(), String::new()).kernels);
        (plan.kernels, plan.form) = (kernels, format!("{}, long rows aside", plan.form));
    }

    /// Each work-group takes a run of the iterations: first to add up its terms, and then to scan them.
    fn scans(&self, nest: &Nest) -> Vec<Plan> {
        let proposer = Proposer::new(nest, self.sizes, self.machine);
        let widths = nest.body.iter().filter_map(|stmt| {
            if let Stmt::Scan(_, into, _) = stmt {
                Some(nest.code.kernel.reductions[into.0].ty.bytes())
            } else {
                None
            }
        });
        let room = self.machine.local_bytes * 3 / 4 / widths.max().unwrap_or(4).max(4) as u64 / 2;
        let is_light = proposer.is_eager
            && !proposer.survey.has_loops
            && proposer.survey.size <= 400
            && proposer.survey.private_bytes == 0;
        let shapes: &[_] = match () {
            _ if !self.machine.is_gpu => &[(1, 1, 1)],
            _ if is_light => &[(128, 8, 2), (128, 16, 2), (256, 4, 2), (128, 4, 2), (256, 8, 2)],
            _ => &[(128, 1, 2)],
        };
        let plan = |&(lanes, copies, waves): &(u64, u64, u64)| {
            let lanes = 1 << proposer.max_lanes().min(lanes).ilog2();
            let axes = vec![Axis { level: 0, lanes, copies: copies.min(1 << (room / lanes).max(1).ilog2()) }];
            let spilled = self.machine.spill_bytes / (lanes * proposer.survey.private_bytes).max(1);
            let groups = if self.sizes.effort == Effort::Least {
                1
            } else {
                (waves * self.machine.resident_groups(lanes)).min(spilled).max(1)
            };
            let schedule =
                |mapping| Schedule { walk: Walk::Chunked(groups), ..Schedule::plain(mapping, axes.clone()) };
            let (mut nest, mut kernels, mut totals) = (nest.clone(), Vec::new(), None);
            if groups > 1 {
                let len = nest.code.input(Input::AllGroups(0), "groups", Scalar::U32)
                    * uint(row_len(&nest.code.kernel));
                let rows = *totals.insert(nest.code.scratch("totals", Scalar::U64, len, Scratch::Relay));
                kernels.push((
                    Arc::new(Nest { rows: Some((rows, uint(0))), ..total_scans(&nest) }),
                    schedule(Mapping::Items),
                ));
            }
            kernels.push((Arc::new(nest), schedule(Mapping::Scan { totals })));
            Plan { form: "scanned".into(), kernels, cycles: 0.0 }
        };
        shapes.iter().map(plan).collect()
    }
}

/// Whether a schedule stages a transposed read, or all that the loops read.
fn stages_most(nest: &Nest, schedule: &Schedule) -> bool {
    let tiles = tiles::staged(nest, schedule, false);
    let loops = nest.body.iter().filter(|stmt| code::any(stmt.alone(), &Stmt::is_loop));
    let loads = loops
        .flat_map(|stmt| code::accesses(stmt.alone()))
        .filter(|(place, access)| *access == code::Access::Load && nest.code.is_global(place.array));
    tiles.iter().any(|tile| tile.within.is_none())
        || tiles.iter().filter(|tile| tile.is_shared).map(|tile| tile.places.len()).sum::<usize>()
            >= loads.count()
}

/// The nest with `size` steps taken at once of each loop whose steps start with a long loop that reads memory, as
/// in a search for the nearest of many points. None if there is no such loop.
fn batch_outer_loops(nest: &Nest, size: u64) -> Option<Nest> {
    let is_long = |stmt: &Stmt| {
        stmt.as_for().is_some_and(|inner| inner.trips.likely >= 16 && !code::accesses(&inner.body).is_empty())
    };
    let gains = |inner: &code::For| {
        inner.trips.likely >= size
            && inner.trips.most.is_some()
            && code::size(&inner.body) <= 200
            && head(inner).iter().any(is_long)
    };
    let mut batched = nest.body.iter().filter_map(Stmt::as_for).any(gains).then(|| nest.clone())?;
    for stmt in &mut batched.body {
        if let Stmt::For(inner) = stmt
            && gains(inner)
        {
            *inner = batch_steps(&mut batched.code, inner.clone(), size);
        }
    }
    Some(batched)
}
