//! Lists the schedules that suit one nest, and holds what the mappings' shapes have in common.
//!
//! The cost model is too coarse to tell good schedules from each other, so their order here breaks its ties.

use super::survey::Survey;
use super::{
    Axis, MAX_OUTER_GROUPS, Machine, Mapping, PRIVATE_BYTES, RESIDENT, Schedule, WARP, Walk, sectors,
};
use crate::gpu::code;
use crate::gpu::nest::Nest;
use crate::gpu::nest::sizes::{Effort, Sizes};
use crate::low::{ArrayId, Expr};

/// The most work-groups that leave partial results.
const MANY_GROUPS: u64 = 1 << 15;

pub struct Proposer<'a> {
    pub nest: &'a Nest,
    pub sizes: &'a Sizes,
    pub machine: &'a Machine,
    pub survey: Survey,
    /// Whether to propose more than the clauses ask for.
    pub is_eager: bool,
}

impl<'a> Proposer<'a> {
    pub fn new(nest: &'a Nest, sizes: &'a Sizes, machine: &'a Machine) -> Self {
        let is_eager = sizes.effort == Effort::Everything || sizes.effort == Effort::Best && machine.is_gpu;
        Self { nest, sizes, machine, survey: Survey::new(nest), is_eager }
    }

    pub fn extent(&self, axis: usize) -> u64 {
        self.survey.order.get(axis).map_or(1, |&level| self.nest.levels[level].likely.max(1))
    }

    /// How many times over the iterations would fill the device, at one for each work-item.
    pub fn plenty(&self) -> u64 {
        self.nest.iterations() / (self.machine.compute_units * RESIDENT)
    }

    /// Whether an iteration's arrays leave no room for copies of it.
    pub fn spills(&self) -> bool {
        self.survey.private_bytes > PRIVATE_BYTES as u64
    }

    /// The most lanes in a work-group. On a processor, each lane's large arrays are best left in one piece.
    pub fn max_lanes(&self) -> u64 {
        let room = if self.machine.is_gpu {
            self.machine.spill_bytes / self.machine.compute_units / self.survey.private_bytes.max(1)
        } else {
            1
        };
        if self.spills() {
            self.machine.max_lanes.min(1 << room.max(1).ilog2())
        } else {
            self.machine.max_lanes
        }
    }

    /// What the `tile` clause says of an axis.
    pub fn asked_span(&self, axis: usize) -> Option<u64> {
        let level = *self.survey.order.get(axis)?;
        let mut outer = self.nest.levels[..=level].iter().enumerate();
        let size = outer.find_map(|(depth, outer)| outer.clauses.tile.get(level - depth))?;
        Some((*size as u64).clamp(1, 256).next_power_of_two())
    }

    /// The axes of a work-group with these lanes and copies along the first few.
    pub fn axes(&self, lanes: &[u64], copies: &[u64]) -> Vec<Axis> {
        let along = |sizes: &[u64], axis: usize| sizes.get(axis).copied().unwrap_or(1);
        let axes = self.survey.order.iter().enumerate();
        axes.map(|(axis, &level)| Axis { level, lanes: along(lanes, axis), copies: along(copies, axis) })
            .collect()
    }

    /// Shares about `total` lanes among the axes, at most `widest` of them along the first while others can use them.
    pub fn shape(&self, total: u64, widest: u64) -> [u64; 3] {
        let total = self.survey.vector_length.unwrap_or(total).clamp(1, self.max_lanes());
        let fit =
            |axis: usize| self.asked_span(axis).unwrap_or(self.extent(axis).min(total).next_power_of_two());
        let across =
            fit(0).min(self.asked_span(0).unwrap_or(widest).max(total / (fit(1) * fit(2)))).min(total);
        let down = fit(1).min(total / across);
        [across, down, fit(2).min(total / across / down).min(64)]
    }

    /// Gives each row a skew of its own, if they start at odd places and a block is wide enough to spare it.
    pub fn realign(&self, schedule: &mut Schedule) {
        let across = schedule.axes[0];
        if self.nest.levels[across.level].is_staggered
            && self.machine.is_gpu
            && self.nest.inside == Expr::TRUE
            && let Some(period) = sectors::period(self.nest, across.level)
            && 8 * period <= across.span()
        {
            let skewed = Schedule { skew: period, realigned: true, ..schedule.clone() };
            if skewed.walk != Walk::Direct || skewed.fits_grid(&self.nest.extents()) {
                *schedule = skewed;
            }
        }
    }

    pub fn schedule(&self, mapping: Mapping, axes: Vec<Axis>, privatised: Vec<(ArrayId, usize)>) -> Schedule {
        let (machine, extents) = (self.machine, self.nest.extents());
        // The lanes of a gang hide each other's latency, and unrolling their loops was measured to slow them.
        let unroll = if machine.is_gpu && !matches!(mapping, Mapping::Gangs(_)) { 8 } else { 1 };
        let skews = machine.is_gpu && mapping == Mapping::Items && axes[0].lanes >= WARP;
        let skew = if skews { self.survey.start % WARP } else { 0 };
        let mut schedule = Schedule { skew, unroll, privatised, ..Schedule::plain(mapping, axes) };
        let resident = machine.resident_groups(schedule.lanes());
        let blocks = schedule.groups(&extents).into_iter().fold(1, u64::saturating_mul);
        let reduces = code::has_reductions(&self.nest.body);
        let stores =
            code::changed_arrays(&self.nest.body).into_iter().any(|array| self.nest.code.is_global(array));
        // Each group pays once for its local copies and its reductions, so it takes several blocks.
        schedule.walk = match (machine.is_gpu, !schedule.privatised.is_empty()) {
            _ if self.nest.levels.iter().any(|level| level.count != level.most) => Walk::Strided(resident),
            (false, privatises) if privatises || reduces => Walk::Chunked(resident),
            (true, true) => Walk::Strided(resident),
            // A short launch spends much of its time combining its groups, and fewer make a lower tree.
            _ if reduces && !self.survey.has_loops && blocks <= 8 * resident => {
                Walk::Strided((resident / 2).max(1))
            }
            // Neighbouring groups then store at about the same time, and the cache joins what they store.
            _ if stores && schedule.copies() >= 4 && schedule.fits_grid(&extents) => Walk::Direct,
            // With many more groups than can run at once, the last few to run are a small share of the time.
            _ if reduces => Walk::Strided((blocks / 4).max(4 * resident).min(MANY_GROUPS)),
            _ if schedule.fits_grid(&extents) => Walk::Direct,
            _ => Walk::Strided(MAX_OUTER_GROUPS),
        };
        schedule
    }
}
