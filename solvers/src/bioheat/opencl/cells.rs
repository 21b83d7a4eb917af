//! The first pass, with the multiplications by cell folded into it.
//!
//! Each kernel takes a tile to the end of an inverse transform, works on its cells in registers, and takes it
//! through the start of a forward one, so no gradient, flux or divergence is ever written to memory.

use crate::bioheat::engine::Fields;
use crate::bioheat::physics::{Terms, at, dose_rate, rate};
use hetdsl::fft::passes::Kind::Column;
use hetdsl::fft::passes::real::{self, part_of, with_part};
use hetdsl::fft::passes::{MAX_RADIX, Pass, gather, lanes, scatter, zero, zeros};
use hetdsl::{Complex, Real, offload};

/// Multiplies each of the gradients by `p2`, cell by cell.
#[offload(fast_math)]
pub fn flux<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    p2: &[T],
    roots: &[Complex<T>],
    (pass, terms): (Pass, Terms),
) {
    // The axes of one block are neighbours, so that p2 comes from the cache for all but one.
    // SAFETY: each gang keeps to its own columns.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, terms), unsafe(independent))]
    for task in 0..pass.real_blocks() * terms.axes {
        let (block, axis) = (task / terms.axes, task % terms.axes);
        let (gang, mut tile) = (pass.real_gang(block), [zero::<T>(); TILE]);
        real::load(&mut tile, spectra, axis, gang);
        #[offload(vector)]
        for item in 0..gang.strands(Column) {
            let column = gang.strand(Column, item);
            let mut x = gather(&tile, column, roots);
            for k in 0..column.len {
                let factor =
                    |part| if column.has_part(part) { at(p2, column.cell(part, k)) } else { T::zero() };
                x[k] = Complex::new(factor(0) * x[k].re, factor(1) * x[k].im);
            }
            scatter(&mut tile, column, roots, x);
        }
        real::store(&mut tile, &mut spectra[..], axis, gang);
    }
}

/// From the divergence and the loss to the new temperature, dose and peak. The first spectrum gets the temperature.
#[offload(fast_math)]
pub fn heat<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    fields: &mut Fields<T>,
    roots: &[Complex<T>],
    (pass, terms): (Pass, Terms),
) {
    let (base, dt, minutes) = (fields.base, fields.dt, fields.minutes);
    // SAFETY: each gang keeps to its own columns.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, terms), unsafe(independent))]
    for block in 0..pass.real_blocks() {
        let (gang, mut tiles) = (pass.real_gang(block), [[zero::<T>(); TILE]; 2]);
        // The fields between the first and the loss were fluxes, and are spent.
        for input in 0..terms.axes.min(1) + terms.loss as usize {
            real::load(&mut tiles[input], spectra, input * terms.axes, gang);
        }
        #[offload(vector)]
        for item in 0..gang.strands(Column) {
            let column = gang.strand(Column, item);
            let divergence = gather(&tiles[0], column, roots);
            let loss = if terms.axes == 0 { divergence } else { gather(&tiles[1], column, roots) };
            let mut x = zeros::<T>();
            for part in 0..2 {
                if column.has_part(part) {
                    // Every load comes before the first store, so that all are in flight together.
                    let (mut dose, mut peak) = ([T::zero(); MAX_RADIX], [T::zero(); MAX_RADIX]);
                    for k in 0..column.len {
                        let cell = column.cell(part, k);
                        let (p1, perfusion) = (at(&fields.p1, cell), at(&fields.perfusion, cell));
                        let (divergence, loss) = (part_of(divergence[k], part), part_of(loss[k], part));
                        let change =
                            dt * rate(terms, p1, divergence, perfusion, loss, at(&fields.source, cell));
                        let excess = fields.excess[cell] + change;
                        let celsius = base + (at(&fields.settled, cell) + excess);
                        dose[k] = fields.dose[cell] + minutes * dose_rate(celsius);
                        peak[k] = fields.peak[cell].max(celsius);
                        x[k] = with_part(x[k], part, excess);
                    }
                    for k in 0..column.len {
                        fields.excess[column.cell(part, k)] = part_of(x[k], part);
                    }
                    if minutes > T::zero() {
                        for k in 0..column.len {
                            fields.dose[column.cell(part, k)] = dose[k];
                            fields.peak[column.cell(part, k)] = peak[k];
                        }
                    }
                }
            }
            scatter(&mut tiles[0], column, roots, x);
        }
        real::store(&mut tiles[0], &mut spectra[..], 0, gang);
    }
}

/// Ends the inverse transform of the first spectrum, and adds it to `sum`, times `factor`.
#[offload(fast_math)]
pub fn accumulate<T: Real, const TILE: usize>(
    sum: &mut [T],
    factor: &[T],
    spectra: &[Complex<T>],
    roots: &[Complex<T>],
    pass: Pass,
) {
    #[offload(gang, vector_length(lanes(TILE)), constant(pass))]
    for block in 0..pass.real_blocks() {
        let (gang, mut tile) = (pass.real_gang(block), [zero::<T>(); TILE]);
        real::load(&mut tile, spectra, 0, gang);
        #[offload(vector)]
        for item in 0..gang.strands(Column) {
            let column = gang.strand(Column, item);
            let x = gather(&tile, column, roots);
            for part in 0..2 {
                if column.has_part(part) {
                    for k in 0..column.len {
                        let cell = column.cell(part, k);
                        sum[cell] += at(factor, cell) * part_of(x[k], part);
                    }
                }
            }
        }
    }
}
