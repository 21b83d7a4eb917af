//! The first pass, between real cells of shape `[points, inner]` and spectra of shape `[points/2 + 1, inner]`.
//!
//! A tile takes twice its width in columns of cells: the first half as real parts and the second as imaginary
//! ones. Their spectra can be told apart, because that of a real column is Hermitian.

use super::butterfly::quarter_turn;
use super::{LANES, Line, Pass, put_row, row_spectrum, scatter, set_row_spectrum, zeros};
use hetdsl::{Complex, Real, offload};

#[offload]
impl Pass {
    /// How many tiles cover the cells.
    pub fn real_blocks(self) -> usize {
        self.inner.div_ceil(2 * self.width)
    }

    /// The cell in row `i` and column `j` of a column's matrix.
    pub fn cell(self, column: usize, i: usize, j: usize) -> usize {
        (i * self.cols + j) * self.inner + column
    }

    /// How many frequencies of a column are stored.
    pub fn kept(self) -> usize {
        self.points() / 2 + 1
    }

    /// The one of the frequencies `k` and `−k` that is stored.
    pub fn folded(self, k: usize) -> usize {
        k.min(self.points() - k).min(self.points() / 2)
    }

    /// Where a stored frequency of a column lies, in one of several spectra.
    pub fn wave(self, field: usize, k: usize, column: usize) -> usize {
        (field * self.kept() + k) * self.inner + column
    }
}

/// The real or the imaginary part.
#[offload(routine)]
pub fn part_of<T: Real>(z: Complex<T>, part: usize) -> T {
    [z.re, z.im][part]
}

/// `z` with one part replaced.
#[offload(routine)]
pub fn with_part<T: Real>(z: Complex<T>, part: usize, value: T) -> Complex<T> {
    [Complex::new(value, z.im), Complex::new(z.re, value)][part]
}

/// Takes the folded frequencies `i + rows·j` of both parts of a line into the tile, from which
/// [`gather`](super::gather) then gives the cells.
#[offload(routine)]
pub fn join<T: Real>(tile: &mut [Complex<T>], pass: Pass, line: usize, i: usize, parts: [Line<T>; 2]) {
    let mut y = zeros::<T>();
    for j in 0..pass.cols {
        let (re, im) = (parts[0][j], quarter_turn(parts[1][j]));
        y[j] = if 2 * (i + pass.rows * j) > pass.points() { (re + im).conj() } else { re - im };
    }
    set_row_spectrum(tile, pass, line, i, y);
}

/// Ends the transform of the cells that [`scatter`] has put into the tile.
#[offload(routine)]
pub fn finish<T: Real>(tile: &mut [Complex<T>], pass: Pass) {
    #[offload(vector)]
    for item in 0..pass.width * pass.rows {
        let (line, i) = pass.share(item, pass.rows);
        let y = row_spectrum(tile, pass, line, i);
        put_row(tile, pass, line, i, y);
    }
}

/// Frequency `k` of each part of a line of a finished tile.
#[offload(routine)]
pub fn split<T: Real>(tile: &[Complex<T>], pass: Pass, line: usize, k: usize) -> [Complex<T>; 2] {
    let half = |k: usize| tile[pass.slot(line, k % pass.rows, k / pass.rows)] * T::of(0.5);
    let (z, mirrored) = (half(k), half((pass.points() - k) % pass.points()).conj());
    [z + mirrored, quarter_turn(z - mirrored)]
}

/// Takes `cells` through the first pass, into the first of `spectra`.
#[offload(fast_math)]
pub fn forward<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    cells: &[T],
    pass: Pass,
    roots: &[Complex<T>],
) {
    #[offload(gang, vector_length(LANES), constant(pass))]
    for block in 0..pass.real_blocks() {
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            let mut x = zeros::<T>();
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    for i in 0..pass.rows {
                        x[i] = with_part(x[i], part, cells[pass.cell(column, i, j)]);
                    }
                }
            }
            scatter(&mut tile, pass, roots, line, j, x);
        }
        finish(&mut tile, pass);
        #[offload(vector)]
        for item in 0..pass.width * pass.kept() {
            let (line, k) = pass.share(item, pass.kept());
            let parts = split(&tile, pass, line, k);
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    spectra[pass.wave(0, k, column)] = parts[part];
                }
            }
        }
    }
}
