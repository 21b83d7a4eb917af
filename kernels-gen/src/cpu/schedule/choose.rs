//! Searches the cost model's trees for the schedule that takes the fewest cycles.

use super::estimate::{Repeat, estimate};
use super::survey::{EXACT, Hints};
use super::traffic::plan_traffic;
use super::{Lanes, Schedule};
use crate::analysis::effects::{Access, accesses};
use crate::cpu::Nest;
use crate::low::{self, ArrayId, For, Label, Stmt};

/// The cores that a schedule should have blocks for. The real number must not matter, or results would depend on it.
const CORES: f64 = 16.0;
/// With this many blocks, cutting an inner level too would only shorten its runs.
const ENOUGH_BLOCKS: u64 = 128;
/// Below this many cycles a launch stays on one thread.
pub const LIGHT: f64 = 2e4;
/// A test that forces lanes leaves a shorter float sum in order, so that random programs can hold inexact ones.
pub const LEAST_REGROUPED: u64 = 16;
/// The most operations in the text of one group.
const LARGEST: f64 = 2400.0;
/// The bytes that a core moves to or from its caches in a cycle.
const BYTES_A_CYCLE: f64 = 16.0;

/// A schedule, and what the runtime needs to cut a launch into blocks.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub schedule: Schedule,
    /// On one core.
    pub cycles: f64,
    /// For each level that is cut, the multiple in which it runs best.
    pub grains: Vec<u64>,
}

pub fn choose(nest: Nest, Hints { owned, has_its_rows, .. }: &Hints) -> Choice {
    let mut best: Option<(f64, Choice)> = None;
    for (tree, rows) in trees(nest, *has_its_rows) {
        for &count in if rows.is_some() { &[2, 4, 5, 6, 8][..] } else { &[1] } {
            let search = Search { nest, rows: rows.map(|label| (label, count)), forced: None };
            let (cycles, schedule) = search.schedule(&tree);
            let choice = finish(nest, schedule, cycles, owned);
            // More rows are more code and more streams, so they must gain something.
            let price = cycles * (1.0 + 0.015 * count as f64) * scarcity(nest, &choice);
            if best.as_ref().is_none_or(|(least, _)| price < *least) {
                best = Some((price, choice));
            }
        }
    }
    let (_, mut choice) = best.expect("there is a tree without rows");
    plan_traffic(nest, &mut choice.schedule, false);
    // That may have changed the rows and the strips, which the grains follow.
    finish(nest, choice.schedule, choice.cycles, owned)
}

/// Each kind of schedule that is legal, whether or not it pays. For tests.
pub fn every_choice(nest: Nest, Hints { owned, has_its_rows, .. }: &Hints) -> Vec<Choice> {
    let mut choices: Vec<Choice> = Vec::new();
    for (tree, rows) in trees(nest, *has_its_rows) {
        for forced in (0..=nest.kernel.depth + 2).flat_map(|depth| [(depth, 1), (depth, 2), (depth, 0)]) {
            let (cycles, schedule) =
                Search { nest, rows: rows.map(|label| (label, 3)), forced: Some(forced) }.schedule(&tree);
            let mut choice = finish(nest, schedule, f64::MAX, owned);
            if forced.1 == 1 {
                plan_traffic(nest, &mut choice.schedule, true);
            }
            if cycles.is_finite() && choices.iter().all(|known| known.schedule != choice.schedule) {
                choices.push(choice);
            }
        }
    }
    choices
}

/// A tree without rows, and one for each loop that could give them.
fn trees(nest: Nest, has_its_rows: bool) -> Vec<(Repeat, Option<Label>)> {
    // Rows do not run in the serial order, which faults and ties between keys go by.
    let keeps_order = nest.profile.premises.may_fault
        || low::any(&nest.kernel.body, &|stmt| matches!(stmt, Stmt::Best { .. }));
    let mut loops: Vec<&For> = Vec::new();
    low::walk(&nest.kernel.body, &mut |stmt| match stmt {
        Stmt::For(inner) if (inner.parallel || inner.clauses.independent) && !keeps_order => {
            loops.push(inner)
        }
        _ => {}
    });
    loops.retain(|inner| {
        !has_its_rows
            && !inner.has_scan()
            && nest.profile.reductions(inner.label).is_some_and(<[_]>::is_empty)
            && low::any(&inner.body, &|stmt| matches!(stmt, Stmt::For(_)))
    });
    let with_rows =
        loops.into_iter().rev().take(2).map(|inner| (estimate(nest, Some(inner)), Some(inner.label)));
    [(estimate(nest, None), None)].into_iter().chain(with_rows).collect()
}

/// How many times as long a launch takes for lack of blocks.
fn scarcity(nest: Nest, choice: &Choice) -> f64 {
    let levels = nest.kernel.levels().into_iter().zip(&choice.grains);
    let blocks: f64 = levels
        .map(|(level, &grain)| nest.profile.trips(level.label).unwrap_or(0).div_ceil(grain).max(1) as f64)
        .product();
    (CORES.min(choice.cycles / LIGHT) / blocks).max(1.0)
}

fn finish(nest: Nest, mut schedule: Schedule, cycles: f64, owned: &[ArrayId]) -> Choice {
    let (mut grains, mut blocks) = (Vec::new(), 1u64);
    let cycles = cycles.max(nest.profile.bytes as f64 / BYTES_A_CYCLE);
    for level in nest.kernel.levels().into_iter().take_while(|level| !level.has_scan()) {
        let lanes = schedule
            .lanes
            .iter()
            .find(|lanes| lanes.label == level.label)
            .map(|lanes| lanes.strips.max(1) * nest.isa.lanes());
        let rows = schedule.rows.filter(|(label, _)| *label == level.label).map(|(_, rows)| rows);
        let grain = lanes.or(rows).unwrap_or(1) as u64;
        grains.push(grain);
        blocks = blocks.saturating_mul(nest.profile.trips(level.label).unwrap_or(0).div_ceil(grain));
        if lanes.is_some() || !owned.is_empty() || blocks as f64 >= (cycles / LIGHT).min(ENOUGH_BLOCKS as f64)
        {
            break;
        }
    }
    schedule.cuts = grains.len();
    let is_shared = |array: &ArrayId| nest.kernel.is_global(*array) && !owned.contains(array);
    let atomics = accesses(&nest.kernel.body).into_iter().filter(|(_, access)| *access == Access::Atomic);
    schedule.shared = atomics.map(|(place, _)| place.array).filter(is_shared).collect();
    // Atomics take so long that one thread without them beats several with them.
    if !schedule.shared.is_empty() && cycles < 16.0 * LIGHT {
        (schedule.cuts, grains, schedule.shared) = (0, Vec::new(), Vec::new());
    }
    Choice { schedule, cycles, grains }
}

struct Search<'a> {
    nest: Nest<'a>,
    rows: Option<(Label, usize)>,
    /// Gives lanes to the outermost loops from this depth on that can have them, with so many strips.
    forced: Option<(usize, usize)>,
}

/// Where in a tree a loop is.
#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    rows: usize,
    strips: usize,
    /// The blocks that the levels around it can be cut into.
    blocks: f64,
}

impl Search<'_> {
    fn schedule(&self, tree: &Repeat) -> (f64, Schedule) {
        let mut schedule = Schedule { rows: self.rows, ..Schedule::default() };
        (self.iteration(tree, Context { depth: 0, rows: 1, strips: 1, blocks: 1.0 }, &mut schedule), schedule)
    }

    /// The cycles of one iteration of a loop for a whole group. Adds the choices for its inner loops to `schedule`.
    fn iteration(&self, repeat: &Repeat, context: Context, schedule: &mut Schedule) -> f64 {
        let Context { rows, strips, .. } = context;
        let loops: f64 =
            repeat.loops.iter().map(|inner| inner.chance * self.best(inner, context, schedule)).sum();
        let cycles = repeat.cycles.of_group(rows, strips) + loops;
        if repeat.is_unrolled {
            return cycles;
        }
        // A long body wants registers for what it is working on, too.
        let working = if repeat.loops.is_empty() {
            (repeat.size / 8.0 - 1.0).clamp(0.0, 8.0) * (rows * strips) as f64
        } else {
            0.0
        };
        let spilled =
            repeat.registers.of_group(rows, strips) + working + 1.0 - self.nest.isa.vector_registers() as f64;
        (cycles + 1.0 + spilled.max(0.0)).max(repeat.latency)
    }

    /// The cycles of a whole loop, run in the best way.
    fn best(&self, repeat: &Repeat, mut context: Context, schedule: &mut Schedule) -> f64 {
        context.depth += 1;
        let mut own = Schedule::default();
        let mut least = self.in_order(repeat, context, &mut own);
        if let (Some(lanes), Some(label)) = (&repeat.in_lanes, repeat.label) {
            let options = match self.forced {
                Some((depth, strips)) => Vec::from_iter((context.depth > depth).then_some(strips)),
                None => vec![0, 1, 2, 4],
            };
            for strips in options {
                let reductions = self.nest.profile.reductions(label).unwrap_or_default().to_vec();
                let mut other = Schedule {
                    lanes: vec![Lanes { label, strips, reductions, aligned: None, prefetches: false }],
                    ..Schedule::default()
                };
                let cycles = self.in_lanes(lanes, strips, context, &mut other);
                if if self.forced.is_some() { cycles.is_finite() } else { cycles < least } {
                    (least, own) = (cycles, other);
                }
            }
        }
        schedule.lanes.extend(own.lanes);
        schedule.unrolled.extend(own.unrolled);
        least
    }

    fn in_order(&self, repeat: &Repeat, mut context: Context, schedule: &mut Schedule) -> f64 {
        let (setup, mut steps) = (repeat.setup.of_group(context.rows, context.strips), repeat.trips as f64);
        if let Some((_, rows)) = self.rows.filter(|(label, _)| Some(*label) == repeat.label) {
            // The rows that are left over run singly, each about half as long as a group.
            let left = if repeat.trips <= EXACT { repeat.trips % rows as u64 } else { rows as u64 / 2 };
            (context.rows, steps) = (rows, (repeat.trips / rows as u64) as f64 + 0.6 * left as f64);
        }
        if context.depth <= self.nest.kernel.depth {
            context.blocks *= steps.max(1.0);
        }
        schedule
            .unrolled
            .extend(repeat.label.filter(|_| repeat.is_unrolled).map(|label| (label, repeat.trips as usize)));
        setup + steps.max(0.01) * self.iteration(repeat, context, schedule)
    }

    fn in_lanes(&self, repeat: &Repeat, strips: usize, context: Context, schedule: &mut Schedule) -> f64 {
        let (lanes, profile) = (self.nest.isa.lanes() as u64, self.nest.profile);
        let width = strips as u64 * lanes;
        if self.forced.is_none()
            && context.rows * strips > 1
            && repeat.size * (context.rows * strips) as f64 > LARGEST
        {
            return f64::INFINITY;
        }
        let (groups, left) = match repeat.trips.checked_div(width) {
            None => (0, repeat.trips.div_ceil(lanes) as f64),
            Some(groups) if repeat.trips <= EXACT => (groups, (repeat.trips % width).div_ceil(lanes) as f64),
            Some(groups) => (groups, 0.25 * strips as f64),
        };
        let single = self.iteration(repeat, context, schedule);
        let whole = if strips > 1 {
            self.iteration(repeat, Context { strips, ..context }, &mut Schedule::default())
        } else {
            single
        };
        let masked = if self.nest.isa.has_mask_registers() { 1.15 } else { 1.5 };
        let mut cycles = repeat.setup.of_group(context.rows, strips.max(1))
            + groups as f64 * whole
            + left.max(0.01) * (masked * single + 1.5);
        // More strips are more code, and a regrouped sum is a surprise, so each must gain something.
        cycles *= 1.0 + 0.02 * strips as f64;
        if repeat.regroups && !self.nest.kernel.fast_math {
            let is_small = match self.forced {
                Some(_) => repeat.trips < LEAST_REGROUPED,
                None => repeat.trips < EXACT && context.blocks * cycles < LIGHT,
            };
            cycles *= if is_small { f64::INFINITY } else { 1.3 };
        }
        if context.depth > self.nest.kernel.depth {
            return cycles;
        }
        // No level inside one with lanes can be cut.
        let iterations = self
            .nest
            .kernel
            .levels()
            .iter()
            .map(|level| profile.trips(level.label).unwrap_or(1) as f64)
            .product::<f64>();
        let wanted = CORES.min(iterations).min(context.blocks * cycles / LIGHT);
        cycles * (wanted / (context.blocks * (groups as f64).max(left).max(1.0))).max(1.0)
    }
}
