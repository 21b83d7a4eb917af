//! Moves the largest private arrays to global memory, until the rest fit a work-item's stack.
//!
//! Each work-group has a share, in which its lanes' elements alternate, so that lanes in step touch neighbours.

use crate::gpu::code::build::{add, mul};
use crate::gpu::code::{self, Code, Home, Query, Stmt};
use crate::gpu::schedule::{Machine, PRIVATE_BYTES, Schedule, Walk};
use crate::low::{ArrayId, Expr};
use crate::types::Scalar;

/// The arrays of `body` to spill, each with its bytes.
fn large_arrays(code: &Code, body: &[Stmt]) -> Vec<(usize, ArrayId)> {
    let mut declared = Vec::new();
    code::walk(body, &mut |stmt| {
        if let Stmt::DeclareArray(array) = stmt
            && let Home::Private(len) = code.home(*array)
        {
            declared.push((len * code.arrays[array.0].element.size(), *array));
        }
    });
    declared.sort_unstable();
    let mut total = 0;
    declared.retain(|(bytes, _)| (total += bytes, total > PRIVATE_BYTES).1);
    declared
}

/// Starts no more work-groups than there is room to spill for. What a gang shares must have been placed.
pub fn limit_groups(code: &Code, body: &[Stmt], schedule: &mut Schedule, machine: &Machine) {
    let bodies = code.functions.iter().map(|function| &function.body[..]).chain([body]);
    let own =
        bodies.flat_map(|body| large_arrays(code, body)).map(|(bytes, _)| bytes * schedule.lanes() as usize);
    let spilled = code::changed_arrays(body).into_iter().filter_map(|array| match code.home(array) {
        Home::Spilled(len) => Some(len * code.arrays[array.0].element.size()),
        _ => None,
    });
    if let Some(most) = machine.spill_bytes.checked_div(own.chain(spilled).sum::<usize>() as u64) {
        let fills = if matches!(schedule.walk, Walk::Chunked(_)) {
            u64::MAX
        } else {
            machine.resident_groups(schedule.lanes())
        };
        schedule.limit_groups(most.min(fills).max(1));
    }
}

/// The barriers must have been placed, since no lane depends on another through these arrays.
pub fn spill_large_arrays(code: &mut Code, body: &mut [Stmt], schedule: &Schedule) {
    let (mut lane, lanes) = (Expr::usize(0), schedule.lanes());
    for (dimension, side) in schedule.local_size().into_iter().enumerate().rev().filter(|(_, side)| *side > 1)
    {
        lane = add(&mul(&lane, &Expr::usize(side)), &code.query(Query::LocalId, dimension, Scalar::U64));
    }
    for (bytes, array) in large_arrays(code, body) {
        code.arrays[array.0].home =
            Home::Spilled(bytes / code.arrays[array.0].element.size() * lanes as usize);
        code::rewrite_places(body, &mut |place| {
            if place.array == array {
                place.index =
                    add(&mul(&code.cast(Scalar::U64, place.index.clone()), &Expr::usize(lanes)), &lane);
            }
        });
    }
}
