//! Decides which loops align their stores and prefetch, and which arrays are stored past the caches.

use super::Schedule;
use crate::analysis::effects::{Access, Effects, accesses};
use crate::cpu::{Nest, isa::LINE_BYTES};
use crate::ir::Reducer;
use crate::low::{self, ArrayId, ReductionKind, Stmt};

/// The cores' own caches hold about this much between them.
const CORES_BYTES: u64 = 12 << 20;
/// A smaller array may stay in the caches, whatever else the loop reads.
const UNCACHED_BYTES: u64 = 16 << 20;
/// A loop of fewer groups than this gains less from aligning than that costs.
const FEWEST_GROUPS: u64 = 6;

/// `is_forced` makes all of it happen that can.
pub fn plan_traffic(nest: Nest, schedule: &mut Schedule, is_forced: bool) {
    let Nest { kernel, profile, .. } = nest;
    let reads = accesses(&kernel.body).into_iter().filter(|(_, access)| *access != Access::Store);
    let loaded: Vec<_> = reads.map(|(place, _)| place.array).collect();
    let is_alone = schedule.lanes.len() == 1;
    low::walk(&kernel.body, &mut |stmt| {
        let Stmt::For(inner) = stmt else { return };
        let Some(lanes) =
            schedule.lanes.iter_mut().find(|lanes| lanes.label == inner.label && lanes.strips > 0)
        else {
            return;
        };
        lanes.prefetches = is_forced || profile.bytes > CORES_BYTES;
        // Where an array happens to lie must not decide how a sum is grouped.
        let is_exact = |ty: crate::types::Scalar, reducer| {
            !ty.is_float() || matches!(reducer, Reducer::Min | Reducer::Max)
        };
        let keeps_results =
            lanes.reductions.iter().all(|&(var, reducer)| is_exact(kernel.vars[var.0].ty, reducer))
                && kernel.reductions.iter().all(
                    |each| !matches!(each.kind, ReductionKind::Fold(reducer) if !is_exact(each.ty, reducer)),
                )
                && !accesses(&inner.body).iter().any(|(_, access)| *access == Access::Atomic);
        let is_long =
            profile.trips(inner.label) >= Some(FEWEST_GROUPS * (lanes.strips * nest.isa.lanes()) as u64);
        let is_light = !Effects::of(&inner.body).has_loops || schedule.rows.is_none();
        let stores = inner
            .body
            .iter()
            .filter_map(|stmt| if let Stmt::Store(place, _) = stmt { Some(place) } else { None });
        let stores: Vec<_> = stores
            .filter(|place| kernel.is_global(place.array) && (is_forced || is_long && is_light))
            .collect();
        lanes.aligned = stores.first().filter(|_| keeps_results).map(|place| place.array);
        let pays = |array: ArrayId| {
            let bytes = profile.ends[array.0].saturating_mul(kernel.arrays[array.0].element.size() as u64);
            bytes >= UNCACHED_BYTES && profile.bytes > nest.memory.cache_bytes
        };
        let mut streamed = stores;
        streamed.retain(|place| !loaded.contains(&place.array) && (is_forced || pays(place.array)));
        if !is_forced && streamed.iter().any(|place| place.ty.bytes() >= 4) {
            if schedule.rows.is_some_and(|(_, rows)| streamed.len() * rows > nest.memory.streams) {
                // Rows may be what makes the nest's other loops fast.
                if !is_alone {
                    return;
                }
                schedule.rows = None;
            }
            // A line that is streamed in parts may go to memory in parts, which takes five times as long.
            lanes.strips = lanes.strips.max(LINE_BYTES / (4 * nest.isa.lanes()));
        }
        schedule.streamed.extend(streamed.iter().map(|place| place.array));
    });
}
