//! Makes the level that runs along memory the innermost one, whatever order the loops were written in.

use super::{Draft, Occasion, Pipeline};
use crate::cpu::schedule::{FAR, Hints};
use crate::low::{self, For, Stmt};

/// A level of fewer iterations than this gains nothing from being the innermost.
const SHORTEST: u64 = 8;

pub fn reorder(Occasion { nest, is_forced, .. }: Occasion) -> Option<Pipeline> {
    let (levels, profile) = (nest.kernel.levels(), nest.profile);
    // Faults and ties between keys go by the order.
    (!profile.premises.may_fault && !low::any(&nest.kernel.body, &|stmt| matches!(stmt, Stmt::Best { .. })))
        .then_some(())?;
    // An access in an inner loop is made more often.
    let weight = |level: usize, counts: fn(i64) -> bool| -> usize {
        let inside =
            profile.strides.iter().filter(|strides| strides.len() >= levels.len() && counts(strides[level]));
        inside.map(|strides| 1 + 3 * (strides.len() - levels.len())).sum()
    };
    let (last, leaps) = (levels.len() - 1, |level| weight(level, |stride| stride == FAR));
    let suits = |&level: &usize| {
        let is_long = profile.trips(levels[level].label) >= Some(SHORTEST);
        is_forced
            || is_long
                && leaps(level) < leaps(last)
                && weight(level, |stride| ![0, FAR].contains(&stride)) > 0
    };
    let best = (0..last).rev().filter(suits).min_by_key(|&level| leaps(level))?;

    let (draft, mut loops, body) = Draft::rectangular(nest)?;
    // Strides are not known beyond `FAR`, but loops in the wrong order are mostly in the reverse of the right one.
    loops[best..].reverse();
    let nest =
        loops.into_iter().rev().fold(body, |body, level| vec![Stmt::For(For { body, ..level })]).pop()?;
    let hints = Hints { may_be_rewritten: true, ..Hints::default() };
    Some(Pipeline { stages: vec![(draft.finish("reordered", nest), hints)], scratch: Vec::new() })
}
