//! Shapes the schedules in which work-items share nothing.

use super::propose::Proposer;
use super::traffic::Block;
use super::{Mapping, Schedule, WARP, Walk};
use crate::gpu::code::{self, Access, Stmt, WIDEST};
use crate::gpu::nest::batch_steps::is_batchable;
use crate::gpu::nest::sizes::Effort;
use crate::low::ArrayId;
use crate::types::Type;

/// The bytes that an item should have in flight to saturate a GPU's memory.
const IN_FLIGHT: u64 = 16;
/// The most expression nodes in a body that is copied merely to have more loads in flight, and in all of an item's copies.
const SMALL: u64 = 400;
const LARGEST: u64 = 16_000;
/// The most local memory that a privatised array may take.
const PRIVATISED_BYTES: u64 = 16 << 10;

impl Proposer<'_> {
    pub fn items(&self, traffic: &Block) -> Vec<Schedule> {
        if !self.is_eager {
            return vec![self.vectorised().unwrap_or_else(|| self.plain(64, 1))];
        }
        let survey = &self.survey;
        let lanes = match self.plenty() {
            0 => 64,
            _ if survey.has_loops && !survey.diverges => 128,
            _ => 256,
        };
        // An item that loops over blocks waits for each block's loads before it starts on the next. One in a grid of
        // several axes has copies in two rows. Either needs twice as much in flight.
        let loops = code::has_reductions(&self.nest.body) || !self.privatised().is_empty();
        let in_flight = if loops || survey.order.len() > 1 { 2 * IN_FLIGHT } else { IN_FLIGHT };
        let is_light = !survey.has_loops && survey.size <= SMALL && survey.private_bytes == 0;
        let copies = if is_light {
            in_flight.div_ceil(survey.bytes_loaded.max(4)).next_power_of_two().min(8)
        } else {
            1
        };
        let copies = copies.min(1 << self.plenty().max(1).ilog2());
        let mut all =
            vec![self.plain(lanes, copies), self.plain(if lanes == 128 { 256 } else { 128 }, copies)];
        all.extend(self.wide(traffic));
        let choices: &[u64] = if is_light { &[1, 2, 4, 8] } else { &[2, 4] };
        all.extend(
            choices
                .iter()
                .filter(|&&copies| self.can_copy(4 * copies))
                .map(|&copies| self.plain(lanes, copies)),
        );
        all.push(self.plain(512, copies));
        if traffic.is_shared_by_neighbours() {
            let blocks =
                [[1, 4, 1], [1, 8, 1], [1, 1, 4], [1, 1, 8], [1, 2, 4], [4, 1, 1], [2, 4, 1], [4, 4, 1]];
            all.extend(blocks.into_iter().filter_map(|copies| self.blocked(copies, 1)));
        }
        let is_batched = |stmt: &Stmt| {
            stmt.as_for().is_some_and(|inner| inner.trips.most.is_none() && is_batchable(inner))
        };
        if code::any(&self.nest.body, &is_batched) {
            all.push(Schedule { batch: 4, ..all[0].clone() });
        }
        all
    }

    /// Work-groups of one item, which loops over a run of a large launch's iterations. They must share no variable.
    fn vectorised(&self) -> Option<Schedule> {
        let (Self { nest, survey, .. }, body) = (self, &self.nest.body);
        let is_simple = !survey.has_loops
            && survey.private_bytes == 0
            && !code::has_reductions(body)
            && !code::has_checks(body)
            && code::accesses(body).iter().all(|(_, access)| *access != Access::Atomic);
        let is_along_rows = survey.order.iter().rev().copied().eq(0..nest.levels.len())
            && self.extent(0) >= WARP
            && nest.levels.iter().all(|level| level.count == level.most);
        let is_wanted = self.machine.vectorises_loops
            && self.sizes.effort == Effort::Best
            && survey.vector_length.is_none();
        (is_wanted && is_simple && is_along_rows).then(|| Schedule {
            walk: Walk::Chunked(self.machine.resident_groups(1)),
            vectorised: true,
            ..Schedule::plain(Mapping::Items, self.axes(&[], &[]))
        })
    }

    fn can_copy(&self, copies: u64) -> bool {
        copies * self.survey.size <= LARGEST && copies * self.survey.private_bytes <= 1024
    }

    /// Schedules whose items take neighbours along the first axis, if that makes their accesses wide ones.
    fn wide(&self, traffic: &Block) -> Vec<Schedule> {
        let sizes = traffic
            .all_streams()
            .into_iter()
            .filter(|stream| stream.widens_along == Some(self.survey.order[0]));
        let Some(size) = sizes.map(|stream| stream.element).max().filter(|_| !self.survey.diverges) else {
            return Vec::new();
        };
        let run = (WIDEST as u64 / size).min(4);
        let blocks = [[run, 1, 1], [run, 2, 1], [run, 4, 1], [run, 1, 4], [run, 1, 8], [2 * run, 1, 1]];
        blocks.into_iter().filter_map(|copies| self.blocked(copies, run)).collect()
    }

    /// Items that take a block of iterations each, and so load once what those have in common.
    fn blocked(&self, copies: [u64; 3], run: u64) -> Option<Schedule> {
        let fits = |axis: usize| {
            copies[axis] == 1 || self.extent(axis) >= copies[axis] * if axis == 0 { WARP } else { 1 }
        };
        if !(0..3).all(fits) || !self.can_copy(copies.iter().product()) {
            return None;
        }
        // Lanes along the second axis share its rows through the cache, unless the copies do that.
        let across = (self.extent(0) / copies[0]).min(if copies[2] > 1 { 64 / run.min(2) } else { 128 });
        let [across, down, _] = self.shape(if run > 1 && copies[2] == 1 { 128 } else { 256 }, across);
        let down = down.min(self.extent(1) / copies[1]);
        let mut schedule =
            self.schedule(Mapping::Items, self.axes(&[across, down], &copies), self.privatised());
        schedule.run = run;
        if run == 1 {
            self.realign(&mut schedule);
        }
        Some(schedule)
    }

    fn plain(&self, lanes: u64, copies: u64) -> Schedule {
        let lanes = match self.survey.diverges {
            // A processor runs a group's items one after another, each to the end of its loop over blocks.
            _ if code::has_reductions(&self.nest.body) && !self.machine.is_gpu => self.shape(1, 1),
            // Neighbours in a square tend to loop for as long as each other.
            true => self.shape(lanes, 8),
            false if self.sizes.effort == Effort::Least => self.shape(lanes, WARP),
            false => self.shape(lanes, 128),
        };
        // Copies along the second axis leave fewer partial blocks, and share a stencil's rows. But memory is quickest
        // if a group takes long runs of few rows.
        let copies = match self.survey.order.len() > 1 && self.extent(1) >= 4 * copies * lanes[1] {
            true if copies > 2 && self.extent(0) >= 2 * copies * lanes[0] => [copies / 2, 2],
            true => [1, copies],
            false => [copies, 1],
        };
        let mut schedule = self.schedule(Mapping::Items, self.axes(&lanes, &copies), self.privatised());
        self.realign(&mut schedule);
        schedule
    }

    /// The small arrays that are only accumulated into.
    pub fn privatised(&self) -> Vec<(ArrayId, usize)> {
        let (code, accesses) = (&self.nest.code, code::accesses(&self.nest.body));
        let mut room = PRIVATISED_BYTES.min(self.machine.local_bytes / 2);
        let small = code::changed_arrays(&self.nest.body)
            .into_iter()
            .filter(|array| code.is_global(*array))
            .filter_map(|array| {
                let Type::Scalar(ty) = &code.arrays[array.0].element else { return None };
                let len = *self.sizes.written.get(array.0)?.max(&256);
                let only_atomics =
                    accesses.iter().all(|(place, access)| place.array != array || *access == Access::Atomic);
                let pays = self.sizes.effort == Effort::Everything || self.sizes.work / 1024 > len;
                room = room
                    .checked_sub(len.saturating_mul(ty.bytes() as u64))
                    .filter(|_| only_atomics && pays)?;
                Some((array, len as usize))
            });
        small.collect()
    }
}
