//! The stages of a pass. Each takes a strand through a butterfly, and between them the points change lanes through
//! the tile.

use super::butterfly::{self, Line, zeros};
use super::tile::{Gang, Kind, Strand};
use crate::Real;
use crate::fft::Direction;
use hetdsl_macros::offload;
use num_complex::Complex;

/// The first stage: transforms `x` into a column of the tile.
#[offload(routine)]
pub fn scatter<T: Real>(tile: &mut [Complex<T>], column: Strand, roots: &[Complex<T>], x: Line<T>) {
    let y = butterfly::forward(x, column.len);
    for i in 0..column.len {
        let slot = column.gang.pass.slot(column.line, i, column.index);
        tile[slot] = if i == 0 { y[0] } else { y[i] * roots[column.point(i)] };
    }
}

/// The inverse of [`scatter()`].
#[offload(routine)]
pub fn gather<T: Real>(tile: &[Complex<T>], column: Strand, roots: &[Complex<T>]) -> Line<T> {
    let mut y = zeros::<T>();
    for i in 0..column.len {
        let z = tile[column.gang.pass.slot(column.line, i, column.index)];
        y[i] = if i == 0 { z } else { z * roots[column.point(i)].conj() };
    }
    butterfly::inverse(y, column.len)
}

/// The middle stage of the whole tile, if the pass has one.
#[offload(routine)]
pub fn middle_stage<T: Real>(
    tile: &mut [Complex<T>],
    gang: Gang,
    roots: &[Complex<T>],
    direction: Direction,
) {
    let (pass, is_inverse) = (gang.pass, matches!(direction, Direction::Inverse));
    if pass.mids > 1 {
        #[offload(vector)]
        for item in 0..gang.strands(Kind::Middle) {
            let strand = gang.strand(Kind::Middle, item);
            let (row, j) = (strand.index / pass.cols, strand.index % pass.cols);
            let mut x = zeros::<T>();
            for m in 0..pass.mids {
                let z = tile[pass.slot(strand.line, row, m * pass.cols + j)];
                x[m] =
                    if is_inverse && m > 0 { z * roots[pass.points() + m * pass.cols + j].conj() } else { z };
            }
            let y =
                if is_inverse { butterfly::inverse(x, pass.mids) } else { butterfly::forward(x, pass.mids) };
            for m in 0..pass.mids {
                tile[pass.slot(strand.line, row, m * pass.cols + j)] =
                    if !is_inverse && m > 0 { y[m] * roots[pass.points() + m * pass.cols + j] } else { y[m] };
            }
        }
    }
}

/// Where the tile has the `j`-th point of a row.
#[offload(routine)]
fn row_slot(row: Strand, j: usize) -> usize {
    let pass = row.gang.pass;
    if pass.mids > 1 {
        pass.slot(row.line, row.index % pass.rows, row.index / pass.rows * pass.cols + j)
    } else {
        pass.slot(row.line, row.index, j)
    }
}

#[offload(routine)]
pub fn put_row<T: Real>(tile: &mut [Complex<T>], row: Strand, x: Line<T>) {
    for j in 0..row.len {
        tile[row_slot(row, j)] = x[j];
    }
}

/// The last stage: the frequencies of a row, in a tile that has been through the earlier ones.
#[offload(routine)]
pub fn row_spectrum<T: Real>(tile: &[Complex<T>], row: Strand) -> Line<T> {
    let mut x = zeros::<T>();
    for j in 0..row.len {
        x[j] = tile[row_slot(row, j)];
    }
    butterfly::forward(x, row.len)
}

/// The inverse of [`row_spectrum()`].
#[offload(routine)]
pub fn set_row_spectrum<T: Real>(tile: &mut [Complex<T>], row: Strand, y: Line<T>) {
    put_row(tile, row, butterfly::inverse(y, row.len));
}
