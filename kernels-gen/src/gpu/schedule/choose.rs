//! Proposes schedules for a nest: the likely best first, and then others that are worth timing.
//!
//! All the proposals for one launch give the same bits. Where a float reduction's grouping depends on the
//! schedule, only what leaves the grouping alone is varied.

use super::screens;
use super::sectors;
use super::survey::{Survey, longest_shared_loop};
use super::tiles::{self, Along, Tile};
use super::{Axis, MAX_OUTER_GROUPS, Machine, Mapping, Schedule, Team, Walk};
use crate::gpu::code::{self, Access, Home, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::nest::inner_loops::SHORTEST_SHARED;
use crate::gpu::nest::shared_loops::mark_shared_loops;
use crate::gpu::nest::sizes::{Effort, Sizes};
use crate::gpu::partials::row_len;
use crate::ir::Reducer;
use crate::low::{ArrayId, Label, ReductionKind};
use crate::types::Type;

/// How many work-items keep one of a GPU's compute units busy.
const RESIDENT: u64 = 2048;
/// The bytes that an item should have in flight to saturate a GPU's memory.
const IN_FLIGHT: u64 = 16;
const WARP: u64 = 32;
/// The fewest steps of a loop that repay the launches that it takes to share it among work-groups.
const SHORTEST_FOR_TEAM: u64 = 1 << 17;
/// The most work-groups that leave partial results.
const MANY_GROUPS: u64 = 1 << 15;
/// The most local memory that a privatised array may take.
const PRIVATISED_BYTES: u64 = 16 << 10;

/// Gives at least one schedule.
pub fn choose(nest: &Nest, sizes: &Sizes, machine: &Machine) -> Vec<Schedule> {
    let effort = sizes.effort;
    let chooser = Chooser { nest, sizes, machine, effort, survey: Survey::new(nest, sizes) };
    let mut schedules: Vec<Schedule> = Vec::new();
    for schedule in chooser.proposals() {
        if !schedules.contains(&schedule) {
            schedules.push(schedule);
        }
    }
    let first = schedules[0].clone();
    let regroups = nest.code.kernel.reductions.iter().any(|reduction| {
        reduction.ty.is_float() && matches!(reduction.kind, ReductionKind::Fold(Reducer::Add | Reducer::Mul))
    });
    let is_gang = |schedule: &Schedule| matches!(schedule.mapping, Mapping::Gangs { .. });
    match effort {
        Effort::Least => schedules.truncate(1),
        Effort::Best if regroups || chooser.survey.carries_floats && is_gang(&first) => schedules.truncate(1),
        Effort::Best => schedules.retain(|other| !(chooser.survey.carries_floats && is_gang(other))),
        Effort::Everything => {}
    }
    if effort != Effort::Least && machine.is_gpu && chooser.survey.has_loops {
        schedules.extend(
            if first.unroll == 1 { [2, 4] } else { [1, 16] }
                .map(|unroll| Schedule { unroll, ..first.clone() }),
        );
    }
    schedules
}

struct Chooser<'a> {
    nest: &'a Nest,
    sizes: &'a Sizes,
    machine: &'a Machine,
    effort: Effort,
    survey: Survey,
}

impl Chooser<'_> {
    fn proposals(&self) -> Vec<Schedule> {
        if self.survey.has_vector_loops {
            return self.gangs(Vec::new());
        }
        let counters: Vec<_> =
            self.survey.order.iter().map(|&level| self.nest.levels[level].counter).collect();
        let tiles = tiles::find(self.nest, &counters);
        let eager = self.effort == Effort::Everything || self.effort == Effort::Best && self.machine.is_gpu;
        let tiled = if eager || self.survey.asks_for_tiles { self.tiled(&tiles) } else { Vec::new() };
        let rows = self
            .survey
            .rows
            .iter()
            .filter(|row| row.trips >= SHORTEST_SHARED || self.effort == Effort::Everything);
        let rows: Vec<_> = rows.filter(|_| eager).collect();
        let spread: Vec<_> = rows.iter().map(|row| row.label).collect();
        let mut gangs = if rows.is_empty() { Vec::new() } else { self.gangs(spread.clone()) };
        let at = if self.effort == Effort::Everything { gangs.len() } else { 0 };
        gangs.splice(at..at, self.team(spread).filter(|_| eager));
        let staged: usize = tiles.iter().map(|tile| tile.reads.len()).sum();
        let tiles_pay =
            tiles.iter().any(|tile| tile.within.is_none()) || staged >= self.survey.loads_in_loops;
        let starved = self.iterations() < self.machine.compute_units * RESIDENT / 16;
        let rows_pay = rows
            .iter()
            .any(|row| row.is_contiguous && (tiled.is_empty() || !tiles_pay) || starved && row.trips >= 1024);
        let mut families = [self.plain(eager), tiled, gangs];
        if rows_pay && !self.survey.asks_for_tiles && (starved || !self.survey.has_serial_loops) {
            families.swap(0, 2);
        } else if tiles_pay || self.survey.asks_for_tiles {
            families.swap(0, 1);
        }
        families.concat()
    }

    fn extent(&self, axis: usize) -> u64 {
        self.survey.order.get(axis).map_or(1, |&level| self.sizes.extents[level].max(1))
    }

    fn iterations(&self) -> u64 {
        (0..self.survey.order.len()).fold(1, |all, axis| all.saturating_mul(self.extent(axis)))
    }

    /// What the `tile` clause says of an axis.
    fn asked_span(&self, axis: usize) -> Option<u64> {
        let level = *self.survey.order.get(axis)?;
        let mut outer = self.nest.levels[..=level].iter().enumerate();
        let size = outer.find_map(|(depth, outer)| outer.clauses.tile.get(level - depth))?;
        Some((*size as u64).clamp(1, 256).next_power_of_two())
    }

    /// Shares about `total` lanes among the axes, at most `widest` of them along the first while others can use them.
    fn shape(&self, total: u64, widest: u64) -> Vec<Axis> {
        let total = self.survey.vector_length.unwrap_or(total).clamp(1, self.machine.max_lanes);
        let fit = |axis: usize| match self.asked_span(axis) {
            Some(span) => span,
            None => self.extent(axis).min(total).next_power_of_two(),
        };
        let across =
            fit(0).min(self.asked_span(0).unwrap_or(widest).max(total / (fit(1) * fit(2)))).min(total);
        let down = fit(1).min(total / across);
        let lanes = [across, down, fit(2).min(total / across / down).min(64)];
        let axes = self.survey.order.iter().enumerate();
        axes.map(|(axis, &level)| Axis { level, lanes: lanes.get(axis).copied().unwrap_or(1), copies: 1 })
            .collect()
    }

    fn plain(&self, eager: bool) -> Vec<Schedule> {
        if !eager {
            return vec![self.items(64, 1)];
        }
        let plenty = self.iterations() / (self.machine.compute_units * RESIDENT);
        let lanes = match plenty {
            0 => 64,
            _ if self.survey.has_loops && !self.survey.diverges => 128,
            _ => 256,
        };
        // An item that loops over blocks waits for each block's loads before it starts on the next.
        let loops = !self.nest.code.kernel.reductions.is_empty() || !self.privatised().is_empty();
        // An item in a grid of several axes is given copies in two rows, so it has twice as much in flight.
        let in_flight = if loops || self.survey.order.len() > 1 { 2 * IN_FLIGHT } else { IN_FLIGHT };
        let mut copies = in_flight.div_ceil(self.survey.bytes_loaded.max(4)).next_power_of_two().min(8);
        if self.survey.has_loops || !self.survey.is_small {
            copies = 1;
        }
        let copies = copies.min(1 << plenty.max(1).ilog2());
        let mut all =
            vec![self.items(lanes, copies), self.items(if lanes == 128 { 256 } else { 128 }, copies)];
        if self.survey.is_copiable {
            let choices: &[u64] =
                if self.survey.has_loops || !self.survey.is_small { &[2, 4] } else { &[1, 2, 4, 8] };
            all.extend(choices.iter().map(|&copies| self.items(lanes, copies)));
        }
        all.push(self.items(512, copies));
        all
    }

    fn items(&self, lanes: u64, copies: u64) -> Schedule {
        let reduces = !self.nest.code.kernel.reductions.is_empty();
        let mut axes = match self.survey.diverges {
            // A processor runs a group's items one after another, each to the end of its loop over blocks.
            _ if reduces && !self.machine.is_gpu => self.shape(1, 1),
            // Neighbours in a square tend to loop for as long as each other.
            true => self.shape(lanes, 8),
            false if self.effort == Effort::Least => self.shape(lanes, WARP),
            false => self.shape(lanes, 128),
        };
        // Copies along the second axis leave fewer partial blocks, and share a stencil's rows.
        let along = usize::from(axes.len() > 1 && self.extent(1) >= 4 * copies * axes[1].lanes);
        axes[along].copies = copies;
        // But memory is quickest if a group takes long runs of few rows.
        if along == 1 && copies > 2 && self.extent(0) >= 2 * copies * axes[0].lanes {
            (axes[0].copies, axes[1].copies) = (copies / 2, 2);
        }
        let mut schedule = self.schedule(Mapping::Items, axes, self.privatised());
        self.realign(&mut schedule);
        schedule
    }

    /// Gives each row a skew of its own, if they start at odd places and a block is wide enough to spare it.
    fn realign(&self, schedule: &mut Schedule) {
        let across = schedule.axes[0];
        if let Some(period) = sectors::period(self.nest, across.level)
            && self.sizes.staggered.get(across.level) == Some(&true)
            && self.machine.is_gpu
            && 8 * period <= across.span()
        {
            let skewed = Schedule { skew: period, realigned: true, ..schedule.clone() };
            if skewed.walk != Walk::Direct || skewed.fits_grid(&self.sizes.extents) {
                *schedule = skewed;
            }
        }
    }

    fn privatised(&self) -> Vec<(ArrayId, usize)> {
        let (code, accesses) = (&self.nest.code, code::accesses(&self.nest.body));
        let mut room = PRIVATISED_BYTES.min(self.machine.local_bytes / 2);
        let small = code::changed_arrays(&self.nest.body).into_iter().filter_map(|array| {
            let (Home::Global(_), Type::Scalar(ty)) = (code.home(array), &code.arrays[array.0].element)
            else {
                return None;
            };
            let len = *self.sizes.written.get(array.0)?.max(&256);
            let only_atomics =
                accesses.iter().all(|(place, access)| place.array != array || *access == Access::Atomic);
            let pays = self.effort == Effort::Everything || self.sizes.work / 1024 > len;
            room =
                room.checked_sub(len.saturating_mul(ty.bytes() as u64)).filter(|_| only_atomics && pays)?;
            Some((array, len as usize))
        });
        small.collect()
    }

    fn tiled(&self, tiles: &[Tile]) -> Vec<Schedule> {
        let shared = |axis| tiles.iter().any(|tile| tile.sides == [Along::Loop, Along::Axis(axis)]);
        let mut first = None;
        // Lanes and copies along the first two axes, and the depth.
        let shapes: Vec<([u64; 2], [u64; 2], u64)> = if tiles.is_empty() {
            Vec::new()
        } else if shared(0) || shared(1) {
            let blocks =
                |copies: u64| self.extent(0).div_ceil(16 * copies) * self.extent(1).div_ceil(16 * copies);
            let fits = |&copies: &u64| {
                copies <= self.survey.most_copies
                    && (blocks(copies) >= self.machine.compute_units || self.effort == Effort::Everything)
            };
            let most = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
            let half = most.div_ceil(2);
            // Half the lanes with twice the copies leave the registers to fetch ahead into.
            let (lanes, copies) = if most == 8 { ([16, 8], [8, 16]) } else { ([16, 16], [most; 2]) };
            first = self.tile_shape(tiles, lanes, copies, 16, true).filter(|_| self.machine.is_gpu);
            vec![
                ([16, 16], [most; 2], 32),
                ([16, 16], [most; 2], 16),
                ([16, 16], [most, half], 32),
                ([16, 16], [half; 2], 32),
            ]
        } else if tiles.iter().any(|tile| tile.within.is_none()) {
            let mut shapes =
                vec![([32, 16], [2, 4], 1), ([64, 8], [2, 8], 1), ([64, 8], [2, 4], 1), ([32, 8], [1, 4], 1)];
            if self.iterations() < 16 * self.machine.compute_units * RESIDENT {
                shapes.rotate_right(1);
            }
            shapes
        } else {
            let shape = |(lanes, copies): (u64, u64)| {
                let axes = self.shape(lanes, lanes);
                ([axes[0].lanes, axes.get(1).map_or(1, |axis| axis.lanes)], [copies, 1], lanes.max(128))
            };
            [(128, 1), (64, 1), (256, 1), (128, 2)].map(shape).to_vec()
        };
        let others = shapes
            .into_iter()
            .filter_map(|(lanes, copies, depth)| self.tile_shape(tiles, lanes, copies, depth, false));
        let mut schedules: Vec<_> = first.into_iter().chain(others).collect();
        let test = |stmt: &Stmt| if let Stmt::For(inner) = stmt { screens::test(&inner.body) } else { None };
        if let Some(test) = self.nest.body.iter().find_map(test).filter(|_| !tiles.is_empty()) {
            let screened = [64, 128].into_iter().filter_map(|lanes| {
                let axes = self.shape(lanes, lanes);
                let lanes = [axes[0].lanes, axes.get(1).map_or(1, |axis| axis.lanes)];
                Some(Schedule { screened: true, ..self.tile_shape(tiles, lanes, [1, 1], 512, false)? })
            });
            // A cut-off mostly fails. Of any other test, only timing can tell.
            let at = if screens::is_cutoff(&self.nest.code, &test) { 0 } else { schedules.len() };
            schedules.splice(at..at, screened);
        }
        schedules
    }

    fn tile_shape(
        &self,
        tiles: &[Tile],
        lanes: [u64; 2],
        copies: [u64; 2],
        depth: u64,
        ahead: bool,
    ) -> Option<Schedule> {
        let axes = self.survey.order.iter().enumerate().map(|(axis, &level)| {
            let (lanes, copies) = if axis < 2 { (lanes[axis], copies[axis]) } else { (1, 1) };
            match self.asked_span(axis).filter(|_| axis < 2) {
                Some(span) => {
                    Axis { level, lanes: lanes.min(span), copies: (span / lanes).clamp(1, copies.max(8)) }
                }
                None => Axis { level, lanes, copies },
            }
        });
        let mut schedule = self.schedule(Mapping::Tiles { depth, ahead }, axes.collect(), Vec::new());
        if tiles.iter().all(|tile| tile.within.is_none()) {
            self.realign(&mut schedule);
        }
        // Each reduction may need a word for each lane, and padding and the driver take some.
        let reserved = 8 * schedule.lanes() * row_len(&self.nest.code.kernel) as u64;
        let room = (self.machine.local_bytes * 3 / 4).saturating_sub(reserved);
        let fits = |&depth: &u64| {
            tiles.iter().map(|tile| tile.bytes(&self.nest.code, &schedule, depth)).sum::<u64>() <= room
        };
        let depth = (0..=depth.ilog2()).rev().map(|power| 1 << power).find(fits)?;
        schedule.mapping = Mapping::Tiles { depth, ahead };
        (schedule.lanes() <= self.machine.max_lanes).then_some(schedule)
    }

    fn gangs(&self, spread: Vec<Label>) -> Vec<Schedule> {
        let mut nest = self.nest.clone();
        mark_shared_loops(&mut nest.code, &mut nest.body, &spread);
        let longest = longest_shared_loop(&nest.body, self.sizes);
        // A row needs several loads a lane to be worth its barriers, unless there are too few rows to go round.
        let few = self.iterations() < self.machine.compute_units;
        let likely = match spread.is_empty() {
            true => longest.next_power_of_two().clamp(WARP, 256),
            false => (longest / 8).next_power_of_two().clamp(WARP, if few { 1024 } else { 256 }),
        };
        let widths =
            self.survey.vector_length.map_or(vec![likely, likely / 2, 2 * likely], |asked| vec![asked]);
        widths
            .into_iter()
            .map(|lanes| self.gang(lanes.clamp(1, self.machine.max_lanes), spread.clone(), None))
            .collect()
    }

    /// Several work-groups for each iteration, if there are too few of those and their loops are long.
    fn team(&self, spread: Vec<Label>) -> Option<Schedule> {
        let (forced, lanes) = (self.effort == Effort::Everything, self.machine.max_lanes.min(256));
        let long = self.survey.rows.iter().filter(|row| forced || row.trips >= SHORTEST_FOR_TEAM);
        let longest = long.clone().map(|row| row.trips).max()?;
        let loops = stages(&self.nest.body, &long.map(|row| row.label).collect::<Vec<_>>());
        let room = 4 * self.machine.compute_units * (RESIDENT / lanes) / self.iterations();
        let size = if forced { 3 } else { room.min(longest / lanes / 16) };
        let pays = forced || self.iterations() < 2 * self.machine.compute_units && size > 1;
        let schedule =
            self.gang(if forced { lanes.min(WARP) } else { lanes }, spread, Some(Team { size, loops }));
        let schedule = Schedule { walk: Walk::Direct, ..schedule };
        (pays && schedule.stages() > 1 && schedule.fits_grid(&self.sizes.extents)).then_some(schedule)
    }

    fn gang(&self, lanes: u64, spread: Vec<Label>, team: Option<Team>) -> Schedule {
        let axes = self.survey.order.iter().map(|&level| Axis { level, lanes: 1, copies: 1 }).collect();
        self.schedule(Mapping::Gangs { lanes, spread, team }, axes, Vec::new())
    }

    fn schedule(&self, mapping: Mapping, axes: Vec<Axis>, privatised: Vec<(ArrayId, usize)>) -> Schedule {
        // The lanes of a gang hide each other's latency, and unrolling their loops was measured to slow them.
        let unroll = if self.machine.is_gpu && !matches!(mapping, Mapping::Gangs { .. }) { 8 } else { 1 };
        let skews = self.machine.is_gpu && mapping == Mapping::Items && axes[0].lanes >= WARP;
        let skew = if skews { self.survey.start % WARP } else { 0 };
        let mut schedule = Schedule {
            mapping,
            axes,
            walk: Walk::Direct,
            skew,
            realigned: false,
            unroll,
            screened: false,
            privatised,
        };
        let resident = self.machine.compute_units * (RESIDENT / schedule.lanes()).clamp(1, 16);
        let blocks = schedule.groups(&self.sizes.extents).into_iter().fold(1, u64::saturating_mul);
        let reduces = !self.nest.code.kernel.reductions.is_empty();
        let is_global = |array: &ArrayId| matches!(self.nest.code.home(*array), Home::Global(_));
        let stores = code::changed_arrays(&self.nest.body).iter().any(is_global);
        let is_wide = schedule.axes.iter().map(|axis| axis.copies).product::<u64>() >= 4;
        // Each group pays once for its local copies and its reductions, so it takes several blocks.
        schedule.walk = match (self.machine.is_gpu, !schedule.privatised.is_empty()) {
            (false, privatises) if privatises || reduces => Walk::Chunked(8 * self.machine.compute_units),
            (true, true) => Walk::Strided(resident),
            // Neighbouring groups then store at about the same time, and the cache joins what they store.
            _ if stores && is_wide && schedule.fits_grid(&self.sizes.extents) => Walk::Direct,
            // With many more groups than can run at once, the last few to run are a small share of the time.
            _ if reduces => Walk::Strided((blocks / 4).max(4 * resident).min(MANY_GROUPS)),
            _ if schedule.fits_grid(&self.sizes.extents) => Walk::Direct,
            _ => Walk::Strided(MAX_OUTER_GROUPS),
        };
        schedule
    }
}

/// Those of `wanted` that a team's work-groups can share.
fn stages(body: &[Stmt], wanted: &[Label]) -> Vec<Label> {
    if body.iter().any(|stmt| matches!(stmt, Stmt::DeclareArray(_))) {
        return Vec::new();
    }
    body.iter().filter_map(Stmt::label).filter(|label| wanted.contains(label)).collect()
}
