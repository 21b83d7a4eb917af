//! The first pass, with the multiplications by cell folded into it.
//!
//! Each kernel takes a tile to the end of an inverse transform, works on its cells in registers, and takes it
//! through the start of a forward one, so no gradient, flux or divergence is ever written to memory.

use crate::bioheat::engine::Fields;
use crate::bioheat::fft::Kind::{Column, Row, Stored};
use crate::bioheat::fft::real::{self, part_of, with_part};
use crate::bioheat::fft::{LANES, MAX_RADIX, Pass, gather, scatter, zero, zeros};
use crate::bioheat::physics::{Terms, at, dose_rate, rate};
use hetdsl::{Complex, Real, offload};
use std::array::from_fn;

/// Multiplies each of the gradients by `p2`, cell by cell.
#[offload(fast_math)]
pub fn flux<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    p2: &[T],
    roots: &[Complex<T>],
    (pass, terms): (Pass, Terms),
) {
    // The axes of one block are neighbours, so that p2 comes from the cache for all but one.
    #[offload(gang, vector_length(LANES), constant(pass, terms))]
    for task in 0..pass.real_blocks() * terms.axes {
        let (block, axis) = (task / terms.axes, task % terms.axes);
        let mut tile = [zero::<T>(); TILE];
        #[offload(vector)]
        for item in 0..pass.strands(Row) {
            let row = pass.strand(Row, block, item);
            let wave = |part, k| {
                if row.has_part(part, k) { spectra[row.wave(axis, part, row.folded(k))] } else { zero::<T>() }
            };
            real::join(&mut tile, row, [from_fn(|k| wave(0, k)), from_fn(|k| wave(1, k))]);
        }
        #[offload(vector)]
        for item in 0..pass.strands(Column) {
            let column = pass.strand(Column, block, item);
            let slope = gather(&tile, column, roots);
            let factor =
                |part, k| if column.has_part(part, k) { at(p2, column.cell(part, k)) } else { T::zero() };
            let flux = from_fn(|k| Complex::new(factor(0, k) * slope[k].re, factor(1, k) * slope[k].im));
            scatter(&mut tile, column, roots, flux);
        }
        real::finish(&mut tile, pass);
        #[offload(vector)]
        for item in 0..pass.strands(Stored) {
            let frequency = pass.strand(Stored, block, item);
            for part in 0..2 {
                if frequency.has_part(part, 0) {
                    spectra[frequency.wave(axis, part, frequency.index)] =
                        real::split(&tile, frequency, part);
                }
            }
        }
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
    #[offload(gang, vector_length(LANES), constant(pass, terms))]
    for block in 0..pass.real_blocks() {
        let mut tiles = [[zero::<T>(); TILE]; 2];
        // The fields between the first and the loss were fluxes, and are spent.
        for input in 0..terms.axes.min(1) + terms.loss as usize {
            #[offload(vector)]
            for item in 0..pass.strands(Row) {
                let row = pass.strand(Row, block, item);
                let wave = |part, k| {
                    if row.has_part(part, k) {
                        spectra[row.wave(input * terms.axes, part, row.folded(k))]
                    } else {
                        zero::<T>()
                    }
                };
                real::join(&mut tiles[input], row, [from_fn(|k| wave(0, k)), from_fn(|k| wave(1, k))]);
            }
        }
        #[offload(vector)]
        for item in 0..pass.strands(Column) {
            let column = pass.strand(Column, block, item);
            let divergence = gather(&tiles[0], column, roots);
            let loss = if terms.axes == 0 { divergence } else { gather(&tiles[1], column, roots) };
            let mut x = zeros::<T>();
            for part in 0..2 {
                if column.has_part(part, 0) {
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
        real::finish(&mut tiles[0], pass);
        #[offload(vector)]
        for item in 0..pass.strands(Stored) {
            let frequency = pass.strand(Stored, block, item);
            for part in 0..2 {
                if frequency.has_part(part, 0) {
                    spectra[frequency.wave(0, part, frequency.index)] =
                        real::split(&tiles[0], frequency, part);
                }
            }
        }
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
    #[offload(gang, vector_length(LANES), constant(pass))]
    for block in 0..pass.real_blocks() {
        let mut tile = [zero::<T>(); TILE];
        #[offload(vector)]
        for item in 0..pass.strands(Row) {
            let row = pass.strand(Row, block, item);
            let wave = |part, k| {
                if row.has_part(part, k) { spectra[row.wave(0, part, row.folded(k))] } else { zero::<T>() }
            };
            real::join(&mut tile, row, [from_fn(|k| wave(0, k)), from_fn(|k| wave(1, k))]);
        }
        #[offload(vector)]
        for item in 0..pass.strands(Column) {
            let column = pass.strand(Column, block, item);
            let x = gather(&tile, column, roots);
            for part in 0..2 {
                if column.has_part(part, 0) {
                    for k in 0..column.len {
                        let cell = column.cell(part, k);
                        sum[cell] += at(factor, cell) * part_of(x[k], part);
                    }
                }
            }
        }
    }
}
