//! Sets of indices, as sorted intervals.
//!
//! Every call and every launch updates a few of these sets, most of which hold one interval or none. A vector
//! that keeps its capacity does that five times as fast as `rangemap`, whose B-tree allocates.

use std::ops::Range;

/// The intervals are not empty, and neither overlap nor touch.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct IndexSet(Vec<Range<usize>>);

impl IndexSet {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The intervals, lowest first.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    pub fn count(&self) -> usize {
        self.runs().map(|run| run.len()).sum()
    }

    /// The shortest range that holds the set.
    pub fn hull(&self) -> Range<usize> {
        self.first().unwrap_or(0)..self.0.last().map_or(0, |run| run.end)
    }

    /// What is in both sets. It takes time for each run of this one, so the smaller should come first.
    pub fn and(&self, other: &IndexSet) -> IndexSet {
        self.pieces(|within| other.next_held(within))
    }

    /// What is in this set and not in the other.
    pub fn without(&self, other: &IndexSet) -> IndexSet {
        self.pieces(|within| other.next_gap(within))
    }

    fn pieces(&self, next: impl Fn(Range<usize>) -> Option<Range<usize>>) -> IndexSet {
        let next = &next;
        let of =
            |run: Range<usize>| std::iter::successors(next(run.clone()), move |last| next(last.end..run.end));
        IndexSet(self.runs().flat_map(of).collect())
    }

    /// The set in which `from` has become `to`. No index may be below `from`.
    pub fn moved(&self, from: usize, to: usize) -> IndexSet {
        IndexSet(self.runs().map(|run| run.start - from + to..run.end - from + to).collect())
    }

    /// The lowest index in the set.
    pub fn first(&self) -> Option<usize> {
        self.0.first().map(|range| range.start)
    }

    /// The lowest index that is not in the set.
    pub fn prefix(&self) -> usize {
        self.0.first().filter(|range| range.start == 0).map_or(0, |range| range.end)
    }

    #[inline]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        range.is_empty() || self.next_held(range.clone()).is_some_and(|run| run == *range)
    }

    /// The first run of `within` that is in the set.
    pub fn next_held(&self, within: Range<usize>) -> Option<Range<usize>> {
        let held = self.0.get(self.0.partition_point(|range| range.end <= within.start))?;
        Some(held.start.max(within.start)..held.end.min(within.end)).filter(|run| !run.is_empty())
    }

    /// The first run of `within` that is not in the set.
    pub fn next_gap(&self, within: Range<usize>) -> Option<Range<usize>> {
        let start = match self.next_held(within.clone()) {
            Some(held) if held.start == within.start => held.end,
            _ => within.start,
        };
        let end = self.next_held(start..within.end).map_or(within.end, |held| held.start);
        Some(start..end).filter(|run| !run.is_empty())
    }

    /// The first run of `within` that is in `source` and not in this set.
    pub fn next_wanted(&self, source: &IndexSet, mut within: Range<usize>) -> Option<Range<usize>> {
        loop {
            let gap = self.next_gap(within.clone())?;
            within.start = gap.end;
            if let Some(run) = source.next_held(gap) {
                return Some(run);
            }
        }
    }

    pub fn insert(&mut self, new: Range<usize>) {
        if self.contains(&new) {
            return;
        }
        let from = self.0.partition_point(|range| range.end < new.start);
        let to = self.0.partition_point(|range| range.start <= new.end);
        let joined =
            self.0.drain(from..to).fold(new, |all, range| all.start.min(range.start)..all.end.max(range.end));
        self.0.insert(from, joined);
    }

    pub fn remove(&mut self, old: Range<usize>) {
        if self.next_held(old.clone()).is_none() {
            return;
        }
        let from = self.0.partition_point(|range| range.end <= old.start);
        let to = self.0.partition_point(|range| range.start < old.end);
        let ends = [self.0[from].start..old.start, old.end..self.0[to - 1].end];
        self.0.splice(from..to, ends.into_iter().filter(|range| !range.is_empty()));
    }
}

impl From<Range<usize>> for IndexSet {
    fn from(range: Range<usize>) -> IndexSet {
        std::iter::once(range).collect()
    }
}

impl Extend<Range<usize>> for IndexSet {
    fn extend<I: IntoIterator<Item = Range<usize>>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|range| self.insert(range));
    }
}

impl FromIterator<Range<usize>> for IndexSet {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> IndexSet {
        let mut set = IndexSet::default();
        set.extend(ranges);
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 7;

    fn from_bits(bits: u32) -> IndexSet {
        let mut set = IndexSet::default();
        (0..LEN).filter(|index| bits >> index & 1 == 1).for_each(|index| set.insert(index..index + 1));
        set
    }

    fn to_bits(range: &Range<usize>) -> u32 {
        range.clone().map(|index| 1 << index).sum()
    }

    /// The lowest run of ones.
    fn first_run(bits: u32) -> Option<u32> {
        (bits != 0).then(|| bits & !(bits + (1 << bits.trailing_zeros())))
    }

    #[test]
    fn every_operation_on_every_small_set_agrees_with_a_bit_mask() {
        let ranges = (0..=LEN).flat_map(|start| (start..=LEN).map(move |end| start..end));
        for (bits, range) in ranges.flat_map(|range| (0..1 << LEN).map(move |bits| (bits, range.clone()))) {
            let (set, mask, other) = (from_bits(bits), to_bits(&range), bits * 37 % (1 << LEN));
            let as_bits = |run: Option<Range<usize>>| run.as_ref().map(to_bits);
            assert_eq!(set.contains(&range), bits & mask == mask);
            assert_eq!(set.prefix(), bits.trailing_ones() as usize);
            assert_eq!(as_bits(set.next_held(range.clone())), first_run(bits & mask));
            assert_eq!(as_bits(set.next_gap(range.clone())), first_run(!bits & mask));
            assert_eq!(
                as_bits(set.next_wanted(&from_bits(other), range.clone())),
                first_run(other & !bits & mask)
            );
            assert_eq!(set.and(&from_bits(other)).0, from_bits(bits & other).0);
            assert_eq!(set.without(&from_bits(other)).0, from_bits(bits & !other).0);
            let (mut more, mut fewer) = (set, from_bits(bits));
            more.insert(range.clone());
            fewer.remove(range);
            assert_eq!((more.0, fewer.0), (from_bits(bits | mask).0, from_bits(bits & !mask).0));
        }
    }
}
