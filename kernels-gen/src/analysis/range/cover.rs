//! Decides whether a launch's unconditional stores leave no gap in what it writes, which saves an upload.

use super::graph::{Id, Node};
use super::values::Values;
use crate::low::Step;
use std::ops::Range;

/// A store that writes one leaf of each element of `elements`.
pub struct Span<'a> {
    pub path: &'a [Step],
    pub elements: Range<u64>,
}

/// The elements that `index` names as its loops run, if they are consecutive.
pub fn consecutive(values: &mut Values, index: Id) -> Option<Range<u64>> {
    let form = values.affine(index);
    let (mut first, mut digits) = (form.constant, Vec::new());
    for (id, factor) in form.terms {
        let Node::Counter(count) = values.graph.nodes[id].1 else { return None };
        let last = values.get(count).single()? - 1;
        first += factor.min(0) * last;
        digits.push((factor.abs(), last));
    }
    digits.sort_unstable();
    let mut len = 1;
    for (factor, last) in digits {
        if factor > len {
            return None;
        }
        len += factor * last;
    }
    Some(first.try_into().ok()?..(first + len).try_into().ok()?)
}

/// Whether the spans store to all `leaves` leaves of each element of `written`.
pub fn covers(spans: &mut [Span], written: &Range<u64>, leaves: usize) -> bool {
    spans.sort_unstable_by_key(|span| span.elements.start);
    let mut reached: Vec<(&[Step], u64)> = Vec::new();
    for span in &*spans {
        let known = reached.iter().position(|(path, _)| *path == span.path).unwrap_or_else(|| {
            reached.push((span.path, written.start));
            reached.len() - 1
        });
        let end = &mut reached[known].1;
        if span.elements.start <= *end {
            *end = span.elements.end.max(*end);
        }
    }
    reached.iter().filter(|(_, end)| *end >= written.end).count() == leaves
}
