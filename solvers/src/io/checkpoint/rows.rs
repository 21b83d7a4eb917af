//! Where the numbers of a checkpoint's array lie in a buffer that has padding between its rows.

use std::ops::Range;

/// Each row's place in the array, and its elements in the buffer. They are in order.
pub(super) struct Rows(Vec<(usize, Range<usize>)>);

impl Rows {
    pub fn new(rows: impl Iterator<Item = Range<usize>>) -> Rows {
        let mut count = 0;
        let place = |row: Range<usize>| {
            count += row.len();
            (count - row.len(), row)
        };
        Rows(rows.map(place).collect())
    }

    /// The numbers in all of them.
    pub fn count(&self) -> usize {
        self.0.last().map_or(0, |(place, row)| place + row.len())
    }

    /// The pieces that lie in a window of the buffer: each one's place in the array, and its elements in the window.
    pub fn within(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let later = &self.0[self.0.partition_point(|(_, row)| row.end <= start)..];
        later.iter().take_while(move |(_, row)| row.start < end).map(move |(place, row)| {
            let first = row.start.max(start);
            (place + first - row.start, first - start..row.end.min(end) - start)
        })
    }
}
