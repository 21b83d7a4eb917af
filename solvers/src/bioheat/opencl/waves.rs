//! The last pass, with the multiplications by wave folded into it.
//!
//! Each kernel takes a tile to the end of a forward transform, multiplies it in registers, and takes it through
//! the start of an inverse one, so no whole spectrum is ever written to memory. They work in place, on spectra
//! that follow one another in one array.

use crate::bioheat::engine::Waves;
use crate::bioheat::physics::{Terms, differentiated};
use hetdsl::fft::passes::Kind::Row;
use hetdsl::fft::passes::{Pass, lanes, load, row_spectrum, set_row_spectrum, store, zero, zeros};
use hetdsl::{Complex, Real, offload};

/// From the temperature, in the first spectrum, to `gj·F T` for each axis and `κ·F T` for the loss.
#[offload(fast_math)]
pub fn gradient<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    waves: &Waves<T>,
    roots: &[Complex<T>],
    (pass, terms): (Pass, Terms),
) {
    let spectrum = waves.spectrum;
    // SAFETY: each gang keeps to its own lines of each spectrum.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, terms, spectrum), unsafe(independent))]
    for block in 0..pass.blocks(spectrum.size()) {
        let (gang, mut tile) = (pass.gang(block, spectrum.size()), [zero::<T>(); TILE]);
        load(&mut tile, spectra, 0, gang, roots);
        // Each row keeps to its own part of this, which therefore stays in registers.
        let mut temperature = [zero::<T>(); TILE];
        #[offload(vector)]
        for item in 0..gang.strands(Row) {
            let row = gang.strand(Row, item);
            if row.is_inside() {
                let y = row_spectrum(&tile, row);
                for k in 0..row.len {
                    temperature[item * row.len + k] = y[k] * (waves.scale * waves.gain[row.place(k)]);
                }
            }
        }
        for field in 0..terms.fields() {
            #[offload(vector)]
            for item in 0..gang.strands(Row) {
                let (row, mut y) = (gang.strand(Row, item), zeros::<T>());
                if row.is_inside() {
                    for k in 0..row.len {
                        let z = temperature[item * row.len + k];
                        y[k] = if field < terms.axes {
                            differentiated(z, waves.slopes[row.entry(spectrum, field, k)])
                        } else {
                            z * waves.gain[row.place(k)]
                        };
                    }
                    set_row_spectrum(&mut tile, row, y);
                }
            }
            store(&mut tile, &mut spectra[..], field * spectrum.size(), gang, roots);
        }
    }
}

/// From the fluxes to `Σj gj·F flux`, in the first spectrum.
#[offload(fast_math)]
pub fn divergence<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    waves: &Waves<T>,
    roots: &[Complex<T>],
    (pass, axes): (Pass, usize),
) {
    let spectrum = waves.spectrum;
    // SAFETY: each gang keeps to its own lines of each spectrum.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, axes, spectrum), unsafe(independent))]
    for block in 0..pass.blocks(spectrum.size()) {
        let gang = pass.gang(block, spectrum.size());
        let (mut tile, mut sum) = ([zero::<T>(); TILE], [zero::<T>(); TILE]);
        for axis in 0..axes {
            load(&mut tile, spectra, axis * spectrum.size(), gang, roots);
            #[offload(vector)]
            for item in 0..gang.strands(Row) {
                let row = gang.strand(Row, item);
                if row.is_inside() {
                    let flux = row_spectrum(&tile, row);
                    for k in 0..row.len {
                        sum[item * row.len + k] +=
                            differentiated(flux[k], waves.slopes[row.entry(spectrum, axis, k)]);
                    }
                }
            }
        }
        #[offload(vector)]
        for item in 0..gang.strands(Row) {
            let (row, mut y) = (gang.strand(Row, item), zeros::<T>());
            if row.is_inside() {
                for k in 0..row.len {
                    y[k] = sum[item * row.len + k] * (waves.scale * waves.gain[row.place(k)]);
                }
                set_row_spectrum(&mut tile, row, y);
            }
        }
        store(&mut tile, &mut spectra[..], 0, gang, roots);
    }
}
