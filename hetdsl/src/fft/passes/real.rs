//! The first pass of a real grid, between cells of shape `[points, inner]` and spectra of shape
//! `[points/2 + 1, inner]`.
//!
//! A tile takes twice its width in columns of cells: the first half as real parts and the second as imaginary
//! ones. Their spectra can be told apart, because that of a real column is Hermitian.
//!
//! After [`load()`], [`gather`](super::gather()) gives a column's cells. [`scatter`](super::scatter()) takes cells,
//! for [`store()`].

use super::butterfly::{quarter_turn, zero, zeros};
use super::stages::{gather, put_row, row_spectrum, scatter, set_row_spectrum};
use super::tile::Kind::{Column, Row, Stored};
use super::tile::{Gang, Pass, Strand, lanes};
use crate::Real;
use hetdsl_macros::offload;
use num_complex::Complex;

#[offload]
impl Pass {
    /// How many gangs cover the real cells.
    pub fn real_blocks(self) -> usize {
        self.inner.div_ceil(2 * self.width)
    }

    /// One of those.
    pub fn real_gang(self, block: usize) -> Gang {
        Gang { pass: self, block, lines: self.inner }
    }
}

#[offload]
impl Strand {
    /// The column of cells that is the real `part` of its line, or the imaginary one.
    fn cell_column(self, part: usize) -> usize {
        (2 * self.gang.block + part) * self.gang.pass.width + self.line
    }

    /// Whether the cells have the column that is the real `part` of its line, which is 0, or the imaginary one. The
    /// last tile may reach past the last column.
    pub fn has_part(self, part: usize) -> bool {
        self.cell_column(part) < self.gang.lines
    }

    /// Where the cells have the `k`-th point of that part.
    pub fn cell(self, part: usize, k: usize) -> usize {
        self.point(k) * self.gang.pass.inner + self.cell_column(part)
    }

    /// Where one `field` of several spectra has a frequency of that part.
    fn wave(self, field: usize, part: usize, frequency: usize) -> usize {
        (field * self.gang.pass.kept() + frequency) * self.gang.pass.inner + self.cell_column(part)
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

/// Begins the inverse transform of a gang's part of one `field` of `spectra`.
#[offload(routine)]
pub fn load<T: Real>(tile: &mut [Complex<T>], spectra: &[Complex<T>], field: usize, gang: Gang) {
    let points = gang.pass.points();
    #[offload(vector)]
    for item in 0..gang.strands(Row) {
        let (row, mut y) = (gang.strand(Row, item), zeros::<T>());
        for k in 0..row.len {
            // Of a frequency and its negative, one is stored. The last `min` only shows the index to be in bounds.
            let folded = row.point(k).min(points - row.point(k)).min(points / 2);
            let wave = |part| {
                if row.has_part(part) { spectra[row.wave(field, part, folded)] } else { zero::<T>() }
            };
            let (re, im) = (wave(0), quarter_turn(wave(1)));
            y[k] = if 2 * row.point(k) > points { (re + im).conj() } else { re - im };
        }
        set_row_spectrum(tile, row, y);
    }
}

/// Ends the transform of the cells that have been scattered, and makes it a gang's part of one `field` of `spectra`.
#[offload(routine)]
pub fn store<T: Real>(tile: &mut [Complex<T>], spectra: &mut [Complex<T>], field: usize, gang: Gang) {
    let pass = gang.pass;
    #[offload(vector)]
    for item in 0..gang.strands(Row) {
        let row = gang.strand(Row, item);
        let y = row_spectrum(tile, row);
        put_row(tile, row, y);
    }
    #[offload(vector)]
    for item in 0..gang.strands(Stored) {
        let stored = gang.strand(Stored, item);
        let half = |k: usize| tile[pass.slot(stored.line, k % pass.rows, k / pass.rows)] * T::of(0.5);
        let (z, mirrored) = (half(stored.index), half((pass.points() - stored.index) % pass.points()).conj());
        for part in 0..2 {
            if stored.has_part(part) {
                spectra[stored.wave(field, part, stored.index)] =
                    [z + mirrored, quarter_turn(z - mirrored)][part];
            }
        }
    }
}

/// Takes `cells` through the first pass, into the first of `spectra`.
#[offload(fast_math)]
pub fn forward<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    cells: &[T],
    roots: &[Complex<T>],
    pass: Pass,
) {
    // SAFETY: each gang keeps to its own columns.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass), unsafe(independent))]
    for block in 0..pass.real_blocks() {
        let (gang, mut tile) = (pass.real_gang(block), [zero::<T>(); TILE]);
        #[offload(vector)]
        for item in 0..gang.strands(Column) {
            let (column, mut x) = (gang.strand(Column, item), zeros::<T>());
            for k in 0..column.len {
                let cell = |part| if column.has_part(part) { cells[column.cell(part, k)] } else { T::zero() };
                x[k] = Complex::new(cell(0), cell(1));
            }
            scatter(&mut tile, column, roots, x);
        }
        store(&mut tile, &mut spectra[..], 0, gang);
    }
}

/// The inverse of [`forward`], for as many fields as `cells` holds.
#[offload(fast_math)]
pub fn inverse<T: Real, const TILE: usize>(
    cells: &mut [T],
    spectra: &[Complex<T>],
    roots: &[Complex<T>],
    pass: Pass,
) {
    let size = pass.points() * pass.inner;
    let fields = cells.len() / size;
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, size))]
    for task in 0..fields * pass.real_blocks() {
        let (field, block) = (task / pass.real_blocks(), task % pass.real_blocks());
        let (gang, mut tile) = (pass.real_gang(block), [zero::<T>(); TILE]);
        load(&mut tile, spectra, field, gang);
        #[offload(vector)]
        for item in 0..gang.strands(Column) {
            let column = gang.strand(Column, item);
            let x = gather(&tile, column, roots);
            for part in 0..2 {
                if column.has_part(part) {
                    for k in 0..column.len {
                        cells[field * size + column.cell(part, k)] = part_of(x[k], part);
                    }
                }
            }
        }
    }
}
