//! The shape of a pass, and its two stages, between which the points change lanes through a tile.
//!
//! A line is laid out as a matrix, with point `i·cols + j` in row `i` and column `j`. The columns are
//! transformed and turned by roots of unity, then the rows. Row `i` ends with the frequencies `i + rows·j`.

use super::butterfly::{self, Line, zeros};
use hetdsl::{Complex, Real, offload};

/// The lanes of a gang.
pub const LANES: usize = 128;

/// Transforms along the middle axis of an array of shape `[any, rows·cols, inner]`.
///
/// Each pass has a table, `roots`: a factor for each point of the matrix, and then `groups` lines of factors,
/// by which the lines of the array are first multiplied in turn.
#[offload]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    pub rows: usize,
    pub cols: usize,
    /// The lines in a tile.
    pub width: usize,
    pub inner: usize,
    /// How many frequencies the earlier passes along this axis have told apart.
    pub groups: usize,
}

#[offload]
impl Pass {
    pub fn points(self) -> usize {
        self.rows * self.cols
    }

    /// Whether neighbouring lanes take neighbouring points of one line, rather than neighbouring lines.
    pub fn is_lengthwise(self) -> bool {
        self.inner < 8
    }

    /// The line of the tile that an item takes, and which of its `count` rows or columns.
    pub fn share(self, item: usize, count: usize) -> (usize, usize) {
        if self.is_lengthwise() {
            (item / count, item % count)
        } else {
            (item % self.width, item / self.width)
        }
    }

    /// A place in the tile. Rows are padded to an odd length, so that lanes use different banks.
    pub fn slot(self, line: usize, i: usize, j: usize) -> usize {
        let pitch = self.cols | 1;
        if self.is_lengthwise() {
            (line * self.rows + i) * pitch + j
        } else {
            (i * pitch + j) * self.width + line
        }
    }

    /// A place in the array.
    pub fn place(self, line: usize, point: usize) -> usize {
        (line / self.inner * self.points() + point) * self.inner + line % self.inner
    }
}

/// Transforms `x` into column `j` of a line of the tile.
#[offload(routine)]
pub fn scatter<T: Real>(
    tile: &mut [Complex<T>],
    pass: Pass,
    roots: &[Complex<T>],
    line: usize,
    j: usize,
    x: Line<T>,
) {
    let y = butterfly::forward(x, pass.rows);
    for i in 0..pass.rows {
        tile[pass.slot(line, i, j)] = if i == 0 { y[0] } else { y[i] * roots[i * pass.cols + j] };
    }
}

/// The inverse of [`scatter`].
#[offload(routine)]
pub fn gather<T: Real>(
    tile: &[Complex<T>],
    pass: Pass,
    roots: &[Complex<T>],
    line: usize,
    j: usize,
) -> Line<T> {
    let mut y = zeros::<T>();
    for i in 0..pass.rows {
        let z = tile[pass.slot(line, i, j)];
        y[i] = if i == 0 { z } else { z * roots[i * pass.cols + j].conj() };
    }
    butterfly::inverse(y, pass.rows)
}

/// Row `i` of a line of the tile.
#[offload(routine)]
pub fn row<T: Real>(tile: &[Complex<T>], pass: Pass, line: usize, i: usize) -> Line<T> {
    let mut x = zeros::<T>();
    for j in 0..pass.cols {
        x[j] = tile[pass.slot(line, i, j)];
    }
    x
}

#[offload(routine)]
pub fn put_row<T: Real>(tile: &mut [Complex<T>], pass: Pass, line: usize, i: usize, x: Line<T>) {
    for j in 0..pass.cols {
        tile[pass.slot(line, i, j)] = x[j];
    }
}

/// The frequencies `i + rows·j` of a line whose columns have been scattered.
#[offload(routine)]
pub fn row_spectrum<T: Real>(tile: &[Complex<T>], pass: Pass, line: usize, i: usize) -> Line<T> {
    butterfly::forward(row(tile, pass, line, i), pass.cols)
}

/// The inverse of [`row_spectrum`].
#[offload(routine)]
pub fn set_row_spectrum<T: Real>(tile: &mut [Complex<T>], pass: Pass, line: usize, i: usize, y: Line<T>) {
    put_row(tile, pass, line, i, butterfly::inverse(y, pass.cols));
}
