//! Bluestein's algorithm, which turns a transform of any length into a convolution of a convenient one. With
//! `c(n) = exp(−πi·n²/N)`,
//!
//! ```text
//! X(k) = c(k)·Σn x(n)·c(n)·conj(c(k − n))
//! ```
//!
//! The inverse is the same with every weight conjugated.

use super::butterfly::zero;
use super::complex::transform;
use super::tile::{TILES, Tiled, with_tile};
use crate::fft::Direction;
use crate::{Buffer, Real};
use hetdsl_macros::offload;
use num_complex::Complex;

/// A convolution in place of a pass.
pub struct Chirp<T> {
    /// The length of a line.
    pub points: usize,
    /// The distance between two of its points.
    pub inner: usize,
    /// The chirp, times the factors that join the lines to the earlier passes.
    pub before: Buffer<Complex<T>>,
    /// The passes over the padded lines.
    pub passes: Vec<Tiled<T>>,
    /// The spectrum of what the padded lines are convolved with, normalised.
    pub filter: Buffer<Complex<T>>,
    /// The chirp.
    pub after: Buffer<Complex<T>>,
}

/// Lines along the middle axis of arrays of shape `[outer, any, inner]`.
#[offload]
#[derive(Clone, Copy)]
pub struct Lines {
    /// The first extent.
    pub outer: usize,
    /// The last extent.
    pub inner: usize,
    /// Whether the weights are conjugated.
    pub inverse: bool,
}

impl<T: Real> Chirp<T> {
    /// The numbers that a spectrum of `size` has once its lines are padded.
    pub fn padded(&self, size: usize) -> usize {
        size / self.points * self.filter.len()
    }

    /// The lines of such a spectrum, and the weights that they take on being padded and on being cut again.
    pub fn lines(&self, size: usize, direction: Direction) -> (Lines, [&Buffer<Complex<T>>; 2]) {
        let inverse = direction == Direction::Inverse;
        let lines = Lines { outer: size / self.points / self.inner, inner: self.inner, inverse };
        (lines, if inverse { [&self.after, &self.before] } else { [&self.before, &self.after] })
    }

    /// Transforms the spectrum of `size` numbers that begins at `start`.
    pub(super) fn transform(
        &self,
        spectra: &mut Buffer<Complex<T>>,
        (start, size): (usize, usize),
        scratch: &mut Buffer<Complex<T>>,
        direction: Direction,
    ) {
        let (lines, [first, last]) = self.lines(size, direction);
        let (short, long, count) = (self.points, self.filter.len(), self.padded(size));
        let pass = |scratch: &mut Buffer<_>, Tiled { pass, roots }: &Tiled<T>, direction| {
            with_tile!(TILES, transform<T>(scratch, count, roots, (*pass, direction)));
        };
        resize(scratch.slice_mut(..), spectra.slice(start..), first, [short, long], lines);
        self.passes.iter().for_each(|tiled| pass(scratch, tiled, Direction::Forward));
        multiply(scratch, &self.filter, lines);
        self.passes.iter().rev().for_each(|tiled| pass(scratch, tiled, Direction::Inverse));
        resize(spectra.slice_mut(start..), scratch.slice(..), last, [long, short], lines);
    }
}

/// Copies lines of `from` points into lines of `to` points, cut or padded with zeros. The points that are
/// copied take the `weights` in turn.
#[offload(fast_math)]
fn resize<T: Real>(
    target: &mut [Complex<T>],
    source: &[Complex<T>],
    weights: &[Complex<T>],
    [from, to]: [usize; 2],
    Lines { outer, inner, inverse }: Lines,
) {
    for at in 0..outer * to * inner {
        let (group, point, column) = (at / inner / to, at / inner % to, at % inner);
        target[at] = if point < from {
            let w = weights[(group * from.min(to) + point) % weights.len()];
            source[(group * from + point) * inner + column] * if inverse { w.conj() } else { w }
        } else {
            zero::<T>()
        };
    }
}

/// Multiplies each line by `weights`.
#[offload(fast_math)]
fn multiply<T: Real>(
    data: &mut [Complex<T>],
    weights: &[Complex<T>],
    Lines { outer, inner, inverse }: Lines,
) {
    for at in 0..outer * weights.len() * inner {
        let w = weights[at / inner % weights.len()];
        data[at] *= if inverse { w.conj() } else { w };
    }
}
