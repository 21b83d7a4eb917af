//! Decides how much to move when the host touches elements that it does not hold.
//!
//! A few touches move exactly what they touch. But a transfer costs the same up to tens of kilobytes, so a
//! host loop over an array must not make one for each element: further touches move ever more around them.

use std::ops::Range;

/// This many touches after a kernel move nothing extra.
const EXACT: u32 = 8;
/// About what a bus moves in the time that it takes to start a transfer.
const FREE_BYTES: usize = 32 << 10;

/// What a bus moves in the time of a touch that has to take the array's lock, and the fewest of those that count.
const DETOUR_BYTES: usize = 1 << 10;
const FEWEST_DETOURS: usize = 64;

/// The touches that missed since a kernel last used the array.
#[derive(Default)]
pub(crate) struct ReadAhead {
    misses: u32,
    last: Range<usize>,
    margin: usize,
    detours: usize,
}

impl ReadAhead {
    /// Notes a touch that lay beyond a gap in what the host holds. Now and then it gives how many bytes of such gaps
    /// could have been closed in the time that those touches took.
    pub fn note_detour(&mut self) -> Option<usize> {
        self.detours += 1;
        (self.detours >= FEWEST_DETOURS && self.detours.is_power_of_two())
            .then(|| self.detours.saturating_mul(DETOUR_BYTES))
    }

    /// What to move for a touch of `touched`, in an array of `len` elements of `size` bytes.
    pub fn widen(&mut self, touched: Range<usize>, len: usize, size: usize) -> Range<usize> {
        self.misses = self.misses.saturating_add(1);
        if self.misses > EXACT {
            let around =
                |range: &Range<usize>| range.start.saturating_sub(self.margin)..range.end + self.margin;
            let near = around(&self.last);
            let continues = touched.start <= near.end && near.start <= touched.end;
            let limit = if continues { len } else { FREE_BYTES / size.max(1) };
            self.margin = (2 * self.margin).max(1).min(limit);
        }
        self.last = touched.start.saturating_sub(self.margin)..len.min(touched.end + self.margin);
        self.last.clone()
    }
}
