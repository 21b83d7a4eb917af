//! The last pass, with the multiplications by wave folded into it.
//!
//! Each kernel takes a tile to the end of a forward transform, multiplies it in registers, and takes it through
//! the start of an inverse one, so no whole spectrum is ever written to memory. They work in place, on spectra
//! that follow one another in one array.

use crate::bioheat::fft::{LANES, Pass, complex, put_row, row, row_spectrum, set_row_spectrum, zeros};
use crate::bioheat::physics::{Spectrum, Terms, differentiated};
use hetdsl::{Complex, Real, offload};

/// From the temperature, in the first spectrum, to `gj·F T` for each axis and `κ·F T` for the loss.
#[offload(fast_math)]
pub fn gradient<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    slopes: &[T],
    gain: &[T],
    roots: &[Complex<T>],
    (pass, spectrum, terms): (Pass, Spectrum, Terms),
    scale: T,
) {
    let (size, lines) = (spectrum.size(), spectrum.size() / pass.points());
    #[offload(gang, vector_length(LANES), constant(pass, spectrum, terms, size, lines))]
    for block in 0..lines.div_ceil(pass.width) {
        let first = block * pass.width;
        let mut temperature = [Complex::new(T::zero(), T::zero()); TILE];
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            let mut x = zeros::<T>();
            if first + line < lines {
                for i in 0..pass.rows {
                    x[i] = spectra[pass.place(first + line, i * pass.cols + j)];
                }
            }
            complex::enter(&mut temperature, pass, roots, (first, line, j), x);
        }
        for field in 0..terms.fields() {
            #[offload(vector)]
            for item in 0..pass.width * pass.rows {
                let (line, i) = pass.share(item, pass.rows);
                let mut y = row_spectrum(&temperature, pass, line, i);
                for j in 0..pass.cols {
                    let wave = pass.place((first + line).min(lines - 1), i + pass.rows * j);
                    y[j] = if field < terms.axes {
                        differentiated(y[j], scale * gain[wave] * slopes[spectrum.entry(field, wave)])
                    } else {
                        y[j] * (scale * gain[wave] * gain[wave])
                    };
                }
                set_row_spectrum(&mut tile, pass, line, i, y);
            }
            #[offload(vector)]
            for item in 0..pass.width * pass.cols {
                let (line, j) = pass.share(item, pass.cols);
                if first + line < lines {
                    let x = complex::leave(&tile, pass, roots, (first, line, j));
                    for i in 0..pass.rows {
                        spectra[field * size + pass.place(first + line, i * pass.cols + j)] = x[i];
                    }
                }
            }
        }
    }
}

/// From the fluxes to `Σj gj·F flux`, in the first spectrum.
#[offload(fast_math)]
pub fn divergence<T: Real, const TILE: usize>(
    spectra: &mut [Complex<T>],
    slopes: &[T],
    gain: &[T],
    roots: &[Complex<T>],
    (pass, spectrum, terms): (Pass, Spectrum, Terms),
    scale: T,
) {
    let (size, lines) = (spectrum.size(), spectrum.size() / pass.points());
    #[offload(gang, vector_length(LANES), constant(pass, spectrum, terms, size, lines))]
    for block in 0..lines.div_ceil(pass.width) {
        let first = block * pass.width;
        let mut sum = [Complex::new(T::zero(), T::zero()); TILE];
        let mut tile = [Complex::new(T::zero(), T::zero()); TILE];
        for axis in 0..terms.axes {
            #[offload(vector)]
            for item in 0..pass.width * pass.cols {
                let (line, j) = pass.share(item, pass.cols);
                let mut x = zeros::<T>();
                if first + line < lines {
                    for i in 0..pass.rows {
                        x[i] = spectra[axis * size + pass.place(first + line, i * pass.cols + j)];
                    }
                }
                complex::enter(&mut tile, pass, roots, (first, line, j), x);
            }
            #[offload(vector)]
            for item in 0..pass.width * pass.rows {
                let (line, i) = pass.share(item, pass.rows);
                let wave = |j: usize| pass.place((first + line).min(lines - 1), i + pass.rows * j);
                let flux = row_spectrum(&tile, pass, line, i);
                let mut y = if axis == 0 { zeros::<T>() } else { row(&sum, pass, line, i) };
                for j in 0..pass.cols {
                    y[j] += differentiated(flux[j], slopes[spectrum.entry(axis, wave(j))]);
                }
                if axis + 1 < terms.axes {
                    put_row(&mut sum, pass, line, i, y);
                } else {
                    for j in 0..pass.cols {
                        y[j] *= scale * gain[wave(j)];
                    }
                    set_row_spectrum(&mut sum, pass, line, i, y);
                }
            }
        }
        #[offload(vector)]
        for item in 0..pass.width * pass.cols {
            let (line, j) = pass.share(item, pass.cols);
            if first + line < lines {
                let x = complex::leave(&sum, pass, roots, (first, line, j));
                for i in 0..pass.rows {
                    spectra[pass.place(first + line, i * pass.cols + j)] = x[i];
                }
            }
        }
    }
}
