//! The first pass, with the multiplications by cell folded into it.
//!
//! Each kernel takes a tile to the end of an inverse transform, works on its cells in registers, and takes it
//! through the start of a forward one, so no gradient, flux or divergence is ever written to memory.

use crate::bioheat::engine::Fields;
use crate::bioheat::fft::real::{self, part_of, with_part};
use crate::bioheat::fft::{LANES, MAX_RADIX, Pass, gather, scatter, zeros};
use crate::bioheat::physics::{Terms, at, dose_rate, rate};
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
    #[offload(gang, vector_length(LANES), constant(pass, terms))]
    for task in 0..pass.real_blocks() * terms.axes {
        let (block, axis) = (task / terms.axes, task % terms.axes);
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        #[offload(vector)]
        for item in 0..pass.width * pass.rows {
            let (line, i) = pass.share(item, pass.rows);
            let mut parts = [zeros::<T>(); 2];
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    for j in 0..pass.cols {
                        parts[part][j] = spectra[pass.wave(axis, pass.folded(i + pass.rows * j), column)];
                    }
                }
            }
            real::join(&mut tile, pass, line, i, parts);
        }
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            let slope = gather(&tile, pass, roots, line, j);
            let mut x = zeros::<T>();
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    for i in 0..pass.rows {
                        x[i] =
                            with_part(x[i], part, at(p2, pass.cell(column, i, j)) * part_of(slope[i], part));
                    }
                }
            }
            scatter(&mut tile, pass, roots, line, j, x);
        }
        real::finish(&mut tile, pass);
        #[offload(vector)]
        for item in 0..pass.width * pass.kept() {
            let (line, k) = pass.share(item, pass.kept());
            let parts = real::split(&tile, pass, line, k);
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    spectra[pass.wave(axis, k, column)] = parts[part];
                }
            }
        }
    }
}

/// From the divergence and the loss to the new temperature and dose. The first spectrum gets the temperature.
#[offload(fast_math)]
pub fn heat<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    fields: &mut Fields<T>,
    roots: &[Complex<T>],
    (pass, terms): (Pass, Terms),
) {
    let (base, dt, minutes) = (fields.base, fields.dt, fields.dt / T::of(60.0));
    #[offload(gang, vector_length(LANES), constant(pass, terms))]
    for block in 0..pass.real_blocks() {
        let mut tiles = [[Complex::new(T::zero(), T::zero()); TILE]; 2];
        // The fields between the first and the loss were fluxes, and are spent.
        for input in 0..terms.axes.min(1) + terms.loss as usize {
            #[offload(vector)]
            for item in 0..pass.width * pass.rows {
                let (line, i) = pass.share(item, pass.rows);
                let mut parts = [zeros::<T>(); 2];
                for part in 0..2 {
                    let column = (2 * block + part) * pass.width + line;
                    if column < pass.inner {
                        for j in 0..pass.cols {
                            parts[part][j] = spectra
                                [pass.wave(input * terms.axes, pass.folded(i + pass.rows * j), column)];
                        }
                    }
                }
                real::join(&mut tiles[input], pass, line, i, parts);
            }
        }
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            let divergence = gather(&tiles[0], pass, roots, line, j);
            let loss = if terms.axes == 0 { divergence } else { gather(&tiles[1], pass, roots, line, j) };
            let mut x = zeros::<T>();
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    // Every load comes before the first store, so that all are in flight together.
                    let mut dose = [T::zero(); MAX_RADIX];
                    for i in 0..pass.rows {
                        let cell = pass.cell(column, i, j);
                        let (p1, perfusion) = (at(&fields.p1, cell), at(&fields.perfusion, cell));
                        let (divergence, loss) = (part_of(divergence[i], part), part_of(loss[i], part));
                        let change =
                            dt * rate(terms, p1, divergence, perfusion, loss, at(&fields.source, cell));
                        let excess = fields.excess[cell] + change;
                        dose[i] = fields.dose[cell] + minutes * dose_rate(base + excess);
                        x[i] = with_part(x[i], part, excess);
                    }
                    for i in 0..pass.rows {
                        fields.excess[pass.cell(column, i, j)] = part_of(x[i], part);
                        fields.dose[pass.cell(column, i, j)] = dose[i];
                    }
                }
            }
            scatter(&mut tiles[0], pass, roots, line, j, x);
        }
        real::finish(&mut tiles[0], pass);
        #[offload(vector)]
        for item in 0..pass.width * pass.kept() {
            let (line, k) = pass.share(item, pass.kept());
            let parts = real::split(&tiles[0], pass, line, k);
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    spectra[pass.wave(0, k, column)] = parts[part];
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
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        #[offload(vector)]
        for item in 0..pass.width * pass.rows {
            let (line, i) = pass.share(item, pass.rows);
            let mut parts = [zeros::<T>(); 2];
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    for j in 0..pass.cols {
                        parts[part][j] = spectra[pass.wave(0, pass.folded(i + pass.rows * j), column)];
                    }
                }
            }
            real::join(&mut tile, pass, line, i, parts);
        }
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            let x = gather(&tile, pass, roots, line, j);
            for part in 0..2 {
                let column = (2 * block + part) * pass.width + line;
                if column < pass.inner {
                    for i in 0..pass.rows {
                        let cell = pass.cell(column, i, j);
                        sum[cell] += at(factor, cell) * part_of(x[i], part);
                    }
                }
            }
        }
    }
}
