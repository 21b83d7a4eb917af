//! Tells apart the planes that one access visits in a short loop, as in `a[q * plane + cell]`.

use super::graph::{Id, Node};
use super::interval::Interval;
use super::values::Values;

/// The most planes that are told apart, and the fewest elements between two that are worth it.
const MOST: i128 = 128;
const GAP: i128 = 4096;

/// Intervals that hold every value of `index`.
pub fn planes(values: &mut Values, index: Id) -> Vec<Interval> {
    let mut planes = Vec::new();
    add(values, index, MOST, &mut planes);
    planes
}

fn add(values: &mut Values, index: Id, most: i128, planes: &mut Vec<Interval>) {
    let all = values.get(index);
    let terms = if all.hi - all.lo > GAP { values.affine(index).terms } else { Vec::new() };
    let widest = terms.into_iter().max_by_key(|(_, factor)| factor.abs());
    let Some((counter, factor)) =
        widest.filter(|(id, _)| matches!(values.graph.nodes[*id].1, Node::Counter(_)))
    else {
        return planes.push(all);
    };
    let Interval { lo, hi } = values.get(counter);
    let count = hi - lo + 1;
    if count > most || count * factor.abs() - (all.hi - all.lo) < GAP {
        return planes.push(all);
    }
    for turn in lo..=hi {
        let mark = values.mark();
        if values.restrict(counter, Interval::point(turn)) {
            add(values, index, most / count, planes);
        }
        values.undo(mark);
    }
}
