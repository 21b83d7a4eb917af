//! The cost model: about how many cycles a GPU takes over a nest under a schedule.
//!
//! It is a roofline with five roofs: issuing instructions, the first-level cache and local memory, the second-level
//! cache, main memory, and the latency of each work-group's chain of waits. The rates are one compute unit's, as
//! measured on an H100. Only their ratios matter, and those are much alike on other GPUs.

use super::kept_rows::kept_rows;
use super::survey::Survey;
use super::tiles::{self, Tile};
use super::traffic::{Block, Repeated, Stream};
use super::{Machine, Mapping, RESIDENT, Schedule, WARP};
use crate::gpu::code::Access;
use crate::gpu::code::flow::Stride;
use crate::gpu::nest::Nest;
use crate::low::{ArrayId, Expr, Label};
use std::collections::{HashMap, HashSet};

/// In a cycle: the instructions of a warp that are issued, and the bytes that the two levels of memory deliver.
const ISSUED: f64 = 4.0;
const CACHE_BYTES: f64 = 22.0;
const MEMORY_BYTES: f64 = 13.0;
/// In cycles.
const LAUNCH: f64 = 5000.0;
const LATENCY: f64 = 800.0;
const BARRIER: f64 = 60.0;
/// The cycles between two instructions of one warp.
const PACE: f64 = 2.0;
/// In bytes: the units in which the first-level cache is searched and filled, what a work-group can count on
/// staying in it, and all the local memory and registers of a compute unit.
const LINE: f64 = 128.0;
const SECTOR: f64 = 32.0;
const STAYS: f64 = 16384.0;
const LOCAL_BYTES: f64 = 200_000.0;
const REGISTER_BYTES: f64 = 262_144.0;

pub fn cycles(nest: &Nest, survey: &Survey, traffic: &Block, schedule: &Schedule, machine: &Machine) -> f64 {
    let (tiles, depth) = match schedule.mapping {
        Mapping::Tiles(staging) => (tiles::staged(nest, schedule, staging.ahead), staging.depth),
        _ => (Vec::new(), 1),
    };
    let kept = schedule
        .gang()
        .filter(|gang| gang.keeps_rows)
        .map(|gang| kept_rows(nest, &gang.shared))
        .unwrap_or_default();
    let kept_bytes =
        kept.iter().map(|row| row.loops[0].trips.likely * row.place.ty.bytes() as u64).max().unwrap_or(0);
    let local_bytes = tiles::local_bytes(&nest.code, &tiles, schedule, depth) as f64;
    let kept = kept
        .iter()
        .flat_map(|row| row.loops[1..].iter().map(|inner| (row.place.array, inner.label)))
        .collect();
    let mut model = Model {
        nest,
        schedule,
        tiles,
        kept,
        loops: Vec::new(),
        demand: Demand::default(),
        memory: HashMap::new(),
    };
    let chain = model.block(traffic, 1.0, 1.0);

    let (units, lanes, demand) = (machine.compute_units as f64, schedule.lanes() as f64, model.demand);
    let blocks = schedule
        .axes
        .iter()
        .map(|axis| nest.levels[axis.level].likely.max(1).div_ceil(axis.span()) as f64)
        .product::<f64>();
    let share = if nest.inside == Expr::TRUE { 1.0 } else { 0.55 };
    let turns = (blocks * share / units).ceil();
    let held = (schedule.copies() * survey.carried_bytes + kept_bytes / schedule.local_size()[0]) as f64
        + demand.held;
    let room = (RESIDENT as f64 / lanes)
        .min(REGISTER_BYTES / lanes / (96.0 + held))
        .min(LOCAL_BYTES / local_bytes.max(1.0))
        .min(32.0);
    let warps = (schedule.span() / schedule.copies() * schedule.gang().map_or(1, |gang| gang.width))
        .div_ceil(WARP) as f64;
    let spills = if held > 900.0 { 3.0 } else { 1.0 };
    let roofs = [
        turns * (warps * (20.0 + demand.instructions * spills) + demand.staging) / ISSUED,
        turns * (warps * demand.lines + demand.staging / 2.0),
        turns * demand.bytes / CACHE_BYTES,
        share * model.memory.values().sum::<f64>() / MEMORY_BYTES / units,
        (turns / room.floor().max(1.0)).ceil() * chain,
    ];
    // Roofs that are nearly reached together get in each other's way.
    LAUNCH + roofs.iter().map(|roof| roof.powi(3)).sum::<f64>().cbrt()
}

/// What one block of iterations takes.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// Of each warp: instructions, and lines of the first-level cache or passes through local memory.
    instructions: f64,
    lines: f64,
    /// Of the whole group: the instructions of a warp that fill tiles, and the bytes from the second-level cache.
    staging: f64,
    bytes: f64,
    /// The bytes of loaded values that an item holds in registers at once.
    held: f64,
}

/// A direction in which accesses are repeated, and how often.
type Side = (Stride, f64);

/// What accesses along these sides touch: so many runs of so many bytes.
fn footprint(stream: &Stream, first: f64, sides: impl IntoIterator<Item = Side>) -> (f64, f64) {
    let pitch = |stride: Stride| {
        if let Stride::Step(step) = stride {
            step.unsigned_abs() as f64 * stream.element as f64
        } else {
            f64::INFINITY
        }
    };
    let mut sides: Vec<_> = sides
        .into_iter()
        .filter(|(stride, _)| *stride != Stride::Fixed)
        .map(|(stride, count)| (pitch(stride), count.max(1.0)))
        .collect();
    sides.sort_by(|a, b| a.0.total_cmp(&b.0));
    sides.into_iter().fold((1.0, first), |(runs, bytes), (pitch, count)| {
        if pitch <= bytes.max(SECTOR) { (runs, bytes + (count - 1.0) * pitch) } else { (runs * count, bytes) }
    })
}

fn in_units((runs, bytes): (f64, f64), unit: f64) -> f64 {
    runs * (bytes / unit).ceil()
}

/// How many different points a box of iterations reaches from each of `offsets`. `merge` may make points equal.
fn distinct(offsets: &[Vec<i64>], sides: &[u64], merge: impl Fn(&mut Vec<i64>)) -> f64 {
    let mut points: HashSet<_> = offsets.iter().cloned().collect();
    for (level, &side) in sides.iter().enumerate().filter(|(_, side)| **side > 1) {
        let moved = |point: &Vec<i64>, by: u64| {
            [&point[..level], &[point[level] + by as i64], &point[level + 1..]].concat()
        };
        points = points.iter().flat_map(|point| (0..side).map(move |by| moved(point, by))).collect();
    }
    points.into_iter().map(|mut point| (merge(&mut point), point)).collect::<HashSet<_>>().len() as f64
}

struct Model<'a> {
    nest: &'a Nest,
    schedule: &'a Schedule,
    tiles: Vec<Tile>,
    /// The rows that a loop finds in registers.
    kept: Vec<(ArrayId, Label)>,
    /// The enclosing loops, each with its steps and whether the lanes share it.
    loops: Vec<(Label, f64, bool)>,
    demand: Demand,
    /// The bytes that cross main memory, by array and by whether they are written.
    memory: HashMap<(ArrayId, bool), f64>,
}

impl Model<'_> {
    /// Adds up a block that each item runs so many times, and gives the cycles that it waits each time.
    /// `overlap` is the number of times that have their loads in flight together.
    fn block(&mut self, block: &Block, times: f64, overlap: f64) -> f64 {
        let (before, mut misses) = (self.demand, 0.0f64);
        for (levels, count) in &block.instructions {
            let axes = self.schedule.axes.iter().filter(|axis| levels >> axis.level.min(63) & 1 == 1);
            self.demand.instructions += times * count * axes.map(|axis| axis.copies).product::<u64>() as f64;
        }
        block.streams.iter().for_each(|stream| misses = misses.max(self.stream(stream, times)));
        let issuing =
            PACE * (self.demand.instructions - before.instructions) + (self.demand.lines - before.lines);
        let waits = f64::from(block.depth) * LATENCY * misses / overlap;
        waits
            + issuing / times.max(1e-9)
            + block.loops.iter().map(|inner| self.repeated(inner, times)).sum::<f64>()
    }

    fn repeated(&mut self, inner: &Repeated, times: f64) -> f64 {
        let schedule = self.schedule;
        let gang = schedule.gang().filter(|gang| gang.shared.contains(&inner.label));
        let (mut steps, mut overlap, mut waits) =
            (inner.trips, if inner.overlaps { schedule.unroll.max(2) } else { 1 }, 0.0);
        if let Some(gang) = gang {
            let rounds = (inner.trips / gang.width as f64).ceil();
            steps = (rounds / schedule.batch as f64).ceil() * schedule.batch as f64;
            overlap = if gang.keeps_rows { rounds as u64 } else { overlap.max(schedule.batch) };
            let combining =
                inner.folds as f64 * (gang.width.min(WARP).ilog2() as f64 + (gang.width / WARP) as f64);
            self.demand.instructions += times * (4.0 + 2.0 * combining);
            self.demand.lines += times * combining;
            waits = 25.0 * combining + if gang.width > WARP { BARRIER } else { 0.0 };
        } else if inner.is_from_data && schedule.gang().is_none() {
            overlap = overlap.max(schedule.batch);
        }
        // Items in a loop of their own share nothing with their copies.
        let steps = steps * if inner.is_from_data && schedule.copies() > 1 { 1.5 } else { 1.0 };
        self.demand.instructions += times * steps * 2.0 / overlap as f64;
        self.loops.push((inner.label, inner.trips, gang.is_some()));
        let staging = self.demand.staging;
        let step = self.block(&inner.body, times * steps, (overlap as f64).min(steps).max(1.0));
        self.loops.pop();
        match schedule.mapping {
            Mapping::Tiles(tiling) if self.tiles.iter().any(|tile| tile.within == Some(inner.label)) => {
                let rounds = (steps / tiling.depth as f64).ceil().max(1.0);
                let copying = PACE * (self.demand.staging - staging)
                    / times.max(1e-9)
                    / schedule.lanes().div_ceil(WARP) as f64;
                let work = steps * step + copying + rounds * 2.0 * BARRIER;
                if tiling.ahead { LATENCY + work.max(rounds * LATENCY) } else { work + rounds * LATENCY }
            }
            _ => waits + steps * step,
        }
    }

    /// Adds up a stream, and gives the share of its loads that wait for more than the first-level cache.
    fn stream(&mut self, stream: &Stream, times: f64) -> f64 {
        let (schedule, within) = (self.schedule, self.loops.last().map(|(label, ..)| *label));
        if within.is_some_and(|label| self.kept.contains(&(stream.array, label))) {
            return 0.0;
        }
        let (times, levels, is_load) =
            (times * stream.share, stream.strides.len(), stream.access == Access::Load);
        let by_level = |size: &dyn Fn(usize) -> u64| {
            let axis = |level| schedule.axes.iter().position(|axis| axis.level == level).unwrap_or(0);
            (0..levels)
                .map(|level| if stream.strides[level] == Stride::Fixed { 1 } else { size(axis(level)) })
                .collect::<Vec<_>>()
        };
        let sides = |sizes: Vec<u64>| {
            stream.strides.iter().copied().zip(sizes.into_iter().map(|size| size as f64)).collect::<Vec<_>>()
        };
        let own: Vec<_> = stream.offsets.iter().map(|offset| offset[levels]).collect();
        let row = (own.iter().max().unwrap_or(&0) - own.iter().min().unwrap_or(&0) + 1) as f64
            * stream.element as f64;
        let loops: Vec<_> =
            stream.steps.iter().zip(&self.loops).map(|(stride, (_, trips, _))| (*stride, *trips)).collect();

        let whole = footprint(
            stream,
            row,
            sides(by_level(&|axis| self.nest.levels[schedule.axes[axis].level].likely))
                .into_iter()
                .chain(loops.clone()),
        );
        let is_gathered =
            !stream.strides.iter().chain(&stream.steps).any(|stride| matches!(stride, Stride::Step(_)));
        let known = self.memory.entry((stream.array, !is_load)).or_default();
        *known = known.max(if is_gathered { 0.0 } else { whole.0 * whole.1 });

        // What the group touches, with the rows that a stencil reaches beyond its block.
        let spans = by_level(&|axis| schedule.axes[axis].span());
        let fastest = schedule.axes[0].level;
        let rows: Vec<_> =
            (0..levels).map(|level| if level == fastest { 1 } else { spans[level].min(32) }).collect();
        let flatten = |point: &mut Vec<i64>| (point[fastest], point[levels]) = (0, 0);
        let halo = if stream.offsets.len() > 1 {
            distinct(&stream.offsets, &rows, flatten) / rows.iter().product::<u64>() as f64
        } else {
            1.0
        };
        let tile = self.tiles.iter().find(|tile| (tile.array, tile.within) == (stream.array, within));
        let (mut inner, mut again) = (sides(spans), 1.0);
        for side in loops.into_iter().rev() {
            let stays =
                tile.is_none() && in_units(footprint(stream, row, inner.clone()), SECTOR) * SECTOR <= STAYS;
            again *= if side.0 == Stride::Fixed && !stays { side.1 } else { 1.0 };
            inner.push(side);
        }
        let bytes = in_units(footprint(stream, row, inner), SECTOR) * SECTOR * halo * again * stream.share;
        // What all groups read alike mostly stays in the first-level cache, if it fits.
        let is_kept =
            stream.strides.iter().all(|stride| *stride == Stride::Fixed) && whole.0 * whole.1 <= LOCAL_BYTES;
        let fetched = if is_kept { 0.0 } else { bytes };

        // An item's accesses: its copies along the first axis are neighbours only in runs.
        let copies = by_level(&|axis| schedule.axes[axis].copies);
        let run = if stream.widens_along == Some(fastest) { schedule.run } else { 1 };
        let width = if run > 1 {
            run
        } else if stream.is_wide && own.len() >= 4 {
            (16 / stream.element).clamp(1, 4)
        } else {
            1
        };
        let (mut near, mut apart) = (copies.clone(), 1);
        if stream.strides[fastest] != Stride::Fixed {
            (near[fastest], apart) = (schedule.run, copies[fastest] / schedule.run);
        }
        let chunk = |point: &mut Vec<i64>| {
            let along = if run > 1 { fastest } else { levels };
            point[along] = point[along].div_euclid(width as i64);
        };
        let accesses = match stream.is_reusable || tile.is_some() {
            true => distinct(&stream.offsets, &near, chunk) * apart as f64,
            false => (stream.offsets.len() as u64 * schedule.copies()).div_ceil(width) as f64,
        };
        if let Some(tile) = tile {
            // Shared elements are read four at a time, each by many lanes at once.
            let passes =
                if tile.is_shared { accesses * (stream.element * width) as f64 / 16.0 } else { accesses };
            self.demand.instructions += times * passes;
            self.demand.lines +=
                times * passes * if tile.sides.len() > 1 && tile.is_shared { 2.0 } else { 1.0 };
            self.demand.staging += 6.0 * bytes / LINE;
            self.demand.bytes += fetched;
            return 0.0;
        }
        self.demand.held = self.demand.held.max((accesses * (width * stream.element) as f64).min(224.0));

        // A warp lies along the shared loop, if there is one, and then along the axes.
        let mut left = WARP / schedule.gang().map_or(1, |gang| gang.width.min(WARP));
        let shared = stream.steps.iter().zip(&self.loops).filter(|(_, (.., is_shared))| *is_shared);
        let mut warp: Vec<_> = shared.map(|(stride, _)| (*stride, (WARP / left) as f64)).collect();
        for (index, axis) in schedule.axes.iter().enumerate() {
            let (lanes, stride) = (axis.lanes.min(left), stream.strides[axis.level]);
            warp.push((if index == 0 { stride.times(schedule.run as i64) } else { stride }, lanes as f64));
            left /= lanes;
        }
        let touched = footprint(stream, (width * stream.element) as f64, warp);
        let straddles = stream.offsets.iter().filter(|offset| offset[fastest] != 0).count() as f64
            / stream.offsets.len() as f64;
        self.demand.instructions += times * accesses * 1.5;
        self.demand.lines += times * accesses * (in_units(touched, LINE) + straddles);
        if !is_load {
            // The first-level cache does not gather what is written.
            let warps = schedule.lanes().div_ceil(WARP) as f64;
            self.demand.bytes += times * accesses * warps * in_units(touched, SECTOR) * SECTOR;
            return 0.0;
        }
        self.demand.bytes += fetched;
        let asked =
            times * accesses * schedule.lanes().div_ceil(WARP) as f64 * in_units(touched, SECTOR) * SECTOR;
        (4.0 * fetched / asked.max(1.0)).clamp(0.05, 1.0)
    }
}
