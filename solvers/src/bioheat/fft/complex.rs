//! Passes from complex to complex, and the first stage that other kernels share with them.
//!
//! A kernel works in place, so it reads and writes the array itself: a routine cannot be lent all of an array
//! of which other gangs are changing parts.

use super::{LANES, Line, Pass, gather, row_spectrum, scatter, set_row_spectrum, zeros};
use hetdsl::{Complex, Real, offload};

/// Where `roots` has the factor that joins a point of a line of the array to the earlier passes along its axis.
#[offload(routine)]
fn joint(pass: Pass, line: usize, point: usize) -> usize {
    (1 + line / pass.inner % pass.groups) * pass.points() + point
}

/// Takes column `j` of the array's line `first + line` through the first stage, into the tile.
#[offload(routine)]
pub fn enter<T: Real>(
    tile: &mut [Complex<T>],
    pass: Pass,
    roots: &[Complex<T>],
    (first, line, j): (usize, usize, usize),
    mut x: Line<T>,
) {
    if pass.groups > 1 {
        for i in 0..pass.rows {
            x[i] *= roots[joint(pass, first + line, i * pass.cols + j)];
        }
    }
    scatter(tile, pass, roots, line, j, x);
}

/// The inverse of [`enter`].
#[offload(routine)]
pub fn leave<T: Real>(
    tile: &[Complex<T>],
    pass: Pass,
    roots: &[Complex<T>],
    (first, line, j): (usize, usize, usize),
) -> Line<T> {
    let mut x = gather(tile, pass, roots, line, j);
    if pass.groups > 1 {
        for i in 0..pass.rows {
            x[i] *= roots[joint(pass, first + line, i * pass.cols + j)].conj();
        }
    }
    x
}

/// Transforms the first `lines` of `data`.
#[offload(fast_math)]
pub fn forward<T: Real, const TILE: usize>(
    data: &mut [Complex<T>],
    lines: usize,
    pass: Pass,
    roots: &[Complex<T>],
) {
    #[offload(gang, vector_length(LANES), constant(pass))]
    for block in 0..lines.div_ceil(pass.width) {
        let first = block * pass.width;
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            let mut x = zeros::<T>();
            if first + line < lines {
                for i in 0..pass.rows {
                    x[i] = data[pass.place(first + line, i * pass.cols + j)];
                }
            }
            enter(&mut tile, pass, roots, (first, line, j), x);
        }
        #[offload(vector)]
        for item in 0..pass.width * pass.rows {
            let (line, i) = pass.share(item, pass.rows);
            if first + line < lines {
                let y = row_spectrum(&tile, pass, line, i);
                for j in 0..pass.cols {
                    data[pass.place(first + line, i + pass.rows * j)] = y[j];
                }
            }
        }
    }
}

/// The inverse of [`forward`], not normalised.
#[offload(fast_math)]
pub fn inverse<T: Real, const TILE: usize>(
    data: &mut [Complex<T>],
    lines: usize,
    pass: Pass,
    roots: &[Complex<T>],
) {
    #[offload(gang, vector_length(LANES), constant(pass))]
    for block in 0..lines.div_ceil(pass.width) {
        let first = block * pass.width;
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        #[offload(vector)]
        for item in 0..pass.width * pass.rows {
            let (line, i) = pass.share(item, pass.rows);
            let mut y = zeros::<T>();
            if first + line < lines {
                for j in 0..pass.cols {
                    y[j] = data[pass.place(first + line, i + pass.rows * j)];
                }
            }
            set_row_spectrum(&mut tile, pass, line, i, y);
        }
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            if first + line < lines {
                let x = leave(&tile, pass, roots, (first, line, j));
                for i in 0..pass.rows {
                    data[pass.place(first + line, i * pass.cols + j)] = x[i];
                }
            }
        }
    }
}
