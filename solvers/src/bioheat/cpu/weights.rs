//! Multiplies the waves of a block of columns while it is in the cache.

use crate::Float;
use crate::bioheat::engine::Waves;
use crate::bioheat::physics::differentiated;
use hetdsl::Complex;
use hetdsl::fft::passes::Spectrum;

/// The rows of gains that are read together: a cache line of each column.
const BAND: usize = 8;

/// What the waves in a block of columns are multiplied by.
pub struct Weights<'a, T> {
    spectrum: Spectrum,
    slopes: &'a [T],
    gain: &'a [T],
    height: usize,
}

impl<'a, T: Float> Weights<'a, T> {
    pub fn new(waves: &'a Waves<T>, height: usize) -> Self {
        Self { spectrum: waves.spectrum, slopes: &waves.slopes, gain: &waves.gain, height }
    }

    /// Differentiates the `columns` from `first` on along `axis`.
    pub fn differentiate(&self, first: usize, columns: &mut [Complex<T>], axis: usize) {
        for (x, column) in (first..).zip(columns.chunks_exact_mut(self.height)) {
            if axis == 0 && self.height > 1 {
                column.iter_mut().zip(self.slopes).for_each(|(z, &k)| *z = differentiated(*z, k));
            } else {
                let k = self.slopes[self.spectrum.entry(axis, x)];
                column.iter_mut().for_each(|z| *z = differentiated(*z, k));
            }
        }
    }

    /// Multiplies each wave of the `columns` from `first` on by its gain and by `scale`.
    pub fn amplify(&self, first: usize, columns: &mut [Complex<T>], scale: T) {
        let pitch = self.gain.len() / self.height;
        for top in (0..self.height).step_by(BAND) {
            for (x, column) in (first..).zip(columns.chunks_exact_mut(self.height)) {
                for y in top..self.height.min(top + BAND) {
                    column[y] *= scale * self.gain[y * pitch + x];
                }
            }
        }
    }
}
