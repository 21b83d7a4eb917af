//! Shapes the schedules in which several lanes take each iteration.

use super::kept_rows::kept_rows;
use super::propose::Proposer;
use super::survey::shareable_loops;
use super::{Gang, Mapping, Schedule, WARP};
use crate::gpu::code::{self, For, Stmt};
use crate::gpu::nest::batch_steps::is_batchable;
use crate::gpu::nest::shared_loops::mark_shared_loops;
use crate::gpu::nest::sizes::Effort;
use crate::low::Label;

/// The lanes of a work-group that holds several gangs.
const PACKED_LANES: u64 = 128;
/// The most bytes of rows that a lane keeps in registers.
const KEPT_BYTES: u64 = 256;

impl Proposer<'_> {
    /// For a nest with `vector` loops.
    pub fn asked_gangs(&self) -> Vec<Schedule> {
        let mut nest = self.nest.clone();
        mark_shared_loops(&mut nest.code, &mut nest.body, &[]);
        let shared = code::loops(&nest.body).into_iter().filter(|inner| inner.clauses.vector);
        let likely =
            shared.map(|inner| inner.trips.likely).max().unwrap_or(1).clamp(WARP, 256).next_power_of_two();
        let widths =
            self.survey.vector_length.map_or(vec![likely, likely / 2, 2 * likely], |asked| vec![asked]);
        widths.into_iter().map(|width| self.gang(width, &[], false, 1)).collect()
    }

    pub fn gangs(&self) -> Vec<Schedule> {
        let shortest = if self.sizes.effort == Effort::Everything { 0 } else { 4 };
        let [outer, inner] =
            [true, false].map(|outermost| shareable_loops(&self.nest.body, shortest, outermost));
        let differ = !outer.iter().map(|one| one.label).eq(inner.iter().map(|one| one.label));
        let choices = [Some(outer), differ.then_some(inner)].into_iter().flatten();
        choices
            .filter(|loops| self.is_eager && !loops.is_empty())
            .flat_map(|loops| self.sharing(&loops))
            .collect()
    }

    fn sharing(&self, loops: &[&For]) -> Vec<Schedule> {
        let labels: Vec<_> = loops.iter().map(|inner| inner.label).collect();
        let longest = loops
            .iter()
            .map(|inner| inner.trips.likely)
            .max()
            .unwrap_or(1)
            .clamp(1, 1 << 32)
            .next_power_of_two();
        let narrowest = if self.can_pack(&self.nest.body, &labels) { 2 } else { WARP };
        let widest = if self.nest.iterations() < self.machine.compute_units { 1024 } else { 256 };
        let mut all = Vec::new();
        let rows = kept_rows(self.nest, &labels);
        if let Some(most) = rows.iter().filter_map(|row| row.loops[0].trips.most).max() {
            // What is loaded is mostly spent by the time that the results are whole.
            let bytes = |is_loaded| {
                rows.iter()
                    .filter(|row| row.is_loaded == is_loaded)
                    .map(|row| row.place.ty.bytes() as u64)
                    .sum::<u64>()
            };
            let widths = [16, 32, 8, 4].map(|rounds| {
                (most.next_power_of_two() / rounds).clamp(narrowest, self.max_lanes().max(narrowest))
            });
            let fits =
                |width: &u64| most.div_ceil(*width) * bytes(true).max(bytes(false)).max(4) <= KEPT_BYTES;
            all.extend(widths.into_iter().filter(fits).map(|width| self.gang(width, &labels, true, 1)));
        }
        // A row needs several loads a lane to be worth combining the lanes, unless there are too few rows to go round.
        let width = |steps: u64| (longest / steps).clamp(narrowest, widest);
        let plain = [width(8), (width(8) / 2).max(narrowest), 2 * width(8)].map(|width| (width, 1));
        let batched = [(width(4), 4), (width(8), 8), (width(2), 2), (width(16), 4)];
        let mut shapes = plain.to_vec();
        if loops.iter().any(|inner| is_batchable(inner)) {
            let at = if loops.iter().any(|inner| inner.trips.most.is_none()) { 0 } else { shapes.len() };
            shapes.splice(at..at, batched);
        }
        all.extend(shapes.into_iter().map(|(width, batch)| {
            self.gang(self.survey.vector_length.unwrap_or(width), &labels, false, batch)
        }));
        all
    }

    /// Whether gangs that go their own ways can share a work-group: they must all pass the same barriers.
    fn can_pack(&self, body: &[Stmt], shared: &[Label]) -> bool {
        let is_shared = |stmt: &Stmt| stmt.label().is_some_and(|label| shared.contains(&label));
        let written = code::changed_arrays(&self.nest.body);
        body.iter().all(|stmt| match stmt {
            Stmt::DeclareArray(_) => false,
            Stmt::If(_, then, otherwise) => self.can_pack(then, shared) && self.can_pack(otherwise, shared),
            _ if is_shared(stmt) || stmt.label().is_none() => true,
            _ => {
                !code::any(stmt.alone(), &is_shared)
                    && written.iter().all(|array| !code::touches(stmt.alone(), *array))
            }
        })
    }

    pub fn gang(&self, width: u64, shared: &[Label], keeps_rows: bool, batch: u64) -> Schedule {
        let (most, packs) = (
            if shared.is_empty() { self.machine.max_lanes } else { self.max_lanes() },
            !shared.is_empty() && self.can_pack(&self.nest.body, shared),
        );
        let width = width.clamp(1, most);
        let gangs =
            if packs && width.is_power_of_two() { (PACKED_LANES.min(most) / width).max(1) } else { 1 };
        let privatised =
            if shared.is_empty() || self.survey.private_bytes > 0 { Vec::new() } else { self.privatised() };
        let mapping = Mapping::Gangs(Gang { width, shared: shared.to_vec(), keeps_rows });
        Schedule { batch, ..self.schedule(mapping, self.axes(&[gangs], &[]), privatised) }
    }
}
