//! Shapes the schedules that stage data in local memory.

use super::propose::Proposer;
use super::tiles::{self, Along, Tile};
use super::{Mapping, Schedule, Staging, screens};
use crate::gpu::code::rows::row_len;
use crate::gpu::code::{self, Stmt};
use crate::gpu::nest::sizes::Effort;

/// The most bytes that an item's copies accumulate in registers, and the most expression nodes in all of them.
const ACCUMULATED_BYTES: u64 = 512;
const LARGEST: u64 = 20_000;

impl Proposer<'_> {
    /// The schedules whose items share what is staged or read it across, and those whose items walk their own rows.
    pub fn tilings(&self) -> [Vec<Schedule>; 2] {
        if !self.is_eager && !self.survey.asks_for_tiles || self.spills() {
            return Default::default();
        }
        let order = &self.survey.order;
        let flat = if order.len() > 1 { tiles::find(self.nest, &order[..2], false) } else { Vec::new() };
        let mut shared = if flat.iter().any(|tile| tile.sides.len() == 2 && tile.sides[0] == Along::Loop) {
            self.products()
        } else if flat.iter().any(|tile| tile.within.is_none()) {
            self.transposes()
        } else {
            Vec::new()
        };
        let linear = tiles::find(self.nest, &order[..1], true);
        if linear.iter().any(|tile| tile.is_shared) {
            shared.extend(self.pairs());
        }
        let own = if linear.iter().any(|tile| !tile.is_shared) { self.walks() } else { Vec::new() };
        [shared, own]
    }

    /// Each item keeps a block of results in registers.
    fn products(&self) -> Vec<Schedule> {
        // Half the lanes with twice the copies leave the registers to fetch ahead into.
        let shapes = [
            ([16, 8], [8, 16], 16, true),
            ([16, 16], [8, 8], 16, true),
            ([16, 8], [8, 8], 16, true),
            ([16, 8], [4, 8], 16, true),
            ([16, 16], [4, 4], 16, true),
            ([16, 16], [8, 8], 32, false),
            ([16, 16], [4, 4], 32, false),
            ([16, 8], [2, 4], 32, true),
            ([16, 16], [2, 2], 32, true),
            ([16, 16], [1, 1], 32, true),
        ];
        let shape = |(mut lanes, mut copies, depth, ahead): ([u64; 2], [u64; 2], u64, bool)| {
            // A short side gives up its copies, and then hands its lanes to the other.
            for axis in (0..2).filter(|_| self.sizes.effort != Effort::Least) {
                copies[axis] = copies[axis].min(self.extent(axis).div_ceil(lanes[axis].min(4)));
                let spare = lanes[axis] / lanes[axis].min(self.extent(axis).div_ceil(copies[axis]));
                lanes[axis] /= spare;
                lanes[1 - axis] = (lanes[1 - axis] * spare)
                    .min(self.extent(1 - axis).div_ceil(copies[1 - axis]).max(1).next_power_of_two());
            }
            self.tiling(lanes, copies, Staging { depth, ahead: ahead && self.machine.is_gpu, copiers: 1 })
        };
        shapes.into_iter().filter_map(shape).collect()
    }

    fn transposes(&self) -> Vec<Schedule> {
        let mut shapes = [([32, 16], [2, 4]), ([64, 8], [2, 8]), ([64, 8], [2, 4]), ([32, 8], [1, 4])];
        if self.plenty() < 16 {
            shapes.rotate_right(1);
        }
        let staging = Staging { depth: 1, ahead: false, copiers: 1 };
        shapes.into_iter().filter_map(|(lanes, copies)| self.tiling(lanes, copies, staging)).collect()
    }

    /// All the items of a group read the same elements.
    fn pairs(&self) -> Vec<Schedule> {
        let shape = |lanes: u64, copies: u64, depth: u64, ahead: bool| {
            let [across, down, _] = self.shape(lanes, lanes);
            self.tiling([across, down], [copies, 1], Staging { depth, ahead, copiers: 1 })
        };
        let shapes = [(128, 1), (64, 1), (256, 1), (128, 2), (128, 4)];
        let mut all: Vec<_> = shapes
            .into_iter()
            .filter_map(|(lanes, copies)| shape(lanes, copies, lanes.max(128), false))
            .collect();
        all.extend([1, 2].into_iter().filter_map(|copies| shape(128, copies, 16, true)));
        if self.nest.body.iter().filter_map(Stmt::as_for).any(|inner| screens::test(&inner.body).is_some()) {
            let screened = [64, 128].into_iter().filter_map(|lanes| shape(lanes, 1, 512, false));
            all.extend(screened.map(|schedule| Schedule { screened: true, ..schedule }));
        }
        all
    }

    /// Each item walks its own row. The fewer the rows, the more lanes only copy, and the deeper the tiles.
    fn walks(&self) -> Vec<Schedule> {
        let shapes = [(32, 4, 128), (64, 2, 64), (128, 1, 32), (32, 8, 256), (16, 8, 256), (8, 16, 512)];
        let shape = |(lanes, copiers, depth)| {
            self.tiling([lanes, 1], [1, 1], Staging { depth, ahead: true, copiers })
        };
        shapes.into_iter().filter_map(shape).collect()
    }

    /// The schedule of this shape, or as near as the clauses say, with the deepest tiles that fit.
    fn tiling(&self, mut lanes: [u64; 2], mut copies: [u64; 2], staging: Staging) -> Option<Schedule> {
        for axis in 0..2 {
            if let Some(span) = self.asked_span(axis) {
                lanes[axis] = lanes[axis].min(span);
                copies[axis] = (span / lanes[axis]).min(copies[axis].max(8));
            }
        }
        let mut schedule = self.schedule(Mapping::Tiles(staging), self.axes(&lanes, &copies), Vec::new());
        let (survey, copies) = (&self.survey, schedule.copies());
        let is_light = copies * (survey.carried_bytes + survey.private_bytes) <= ACCUMULATED_BYTES
            && copies * survey.size <= LARGEST;
        if schedule.lanes() > self.machine.max_lanes || copies > 1 && !is_light {
            return None;
        }
        let tiles = tiles::staged(self.nest, &schedule, staging.ahead);
        if tiles.iter().all(|tile| tile.within.is_none()) {
            self.realign(&mut schedule);
        }
        // Each reduction may need a word for each lane, as may the bounds of a ragged loop, and the driver takes some.
        let reserved = 8 * schedule.lanes() * row_len(&self.nest.code.kernel);
        let room = (self.machine.local_bytes * 3 / 4).saturating_sub(reserved);
        let loops = code::loops(&self.nest.body);
        let trips = |tile: &Tile| {
            loops.iter().find(|inner| Some(inner.label) == tile.within).and_then(|inner| inner.trips.most)
        };
        let longest = tiles
            .iter()
            .map(|tile| trips(tile).unwrap_or(u64::MAX))
            .max()?
            .clamp(1, staging.depth)
            .next_power_of_two();
        let mut depths = (0..=longest.ilog2()).rev().map(|power| 1 << power);
        let depth =
            depths.find(|&depth| tiles::local_bytes(&self.nest.code, &tiles, &schedule, depth) <= room)?;
        Some(Schedule { mapping: Mapping::Tiles(Staging { depth, ..staging }), ..schedule })
    }
}
