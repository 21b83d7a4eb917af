//! A plan's last pass there and back, with the multiplication in between, so that no whole spectrum is ever written.

use super::butterfly::{zero, zeros};
use super::complex::{load, store};
use super::stages::{row_spectrum, set_row_spectrum};
use super::tile::Kind::Row;
use super::tile::{Pass, Spectrum, lanes};
use crate::Real;
use hetdsl_macros::offload;
use num_complex::Complex;

/// Multiplies the first of `spectra` by `gain`. With `axes`, which are a first axis and a count, it becomes that many
/// spectra, each of them also multiplied by its axis's `factors`.
#[offload(fast_math)]
pub fn multiply<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    gain: &[T],
    factors: &[Complex<T>],
    roots: &[Complex<T>],
    (pass, spectrum, axes): (Pass, Spectrum, (usize, usize)),
) {
    // SAFETY: each gang keeps to its own lines of each spectrum.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, spectrum, axes), unsafe(independent))]
    for block in 0..pass.blocks(spectrum.size()) {
        let (gang, mut tile) = (pass.gang(block, spectrum.size()), [zero::<T>(); TILE]);
        load(&mut tile, spectra, 0, gang, roots);
        // Each row keeps to its own part of this, which therefore stays in registers.
        let mut held = [zero::<T>(); TILE];
        #[offload(vector)]
        for item in 0..gang.strands(Row) {
            let row = gang.strand(Row, item);
            if row.is_inside() {
                let y = row_spectrum(&tile, row);
                for k in 0..row.len {
                    held[item * row.len + k] = y[k] * gain[row.place(k)];
                }
            }
        }
        for field in 0..axes.1.max(1) {
            #[offload(vector)]
            for item in 0..gang.strands(Row) {
                let (row, mut y) = (gang.strand(Row, item), zeros::<T>());
                if row.is_inside() {
                    for k in 0..row.len {
                        let z = held[item * row.len + k];
                        y[k] =
                            if axes.1 > 0 { z * factors[row.entry(spectrum, axes.0 + field, k)] } else { z };
                    }
                    set_row_spectrum(&mut tile, row, y);
                }
            }
            store(&mut tile, &mut spectra[..], field * spectrum.size(), gang, roots);
        }
    }
}
