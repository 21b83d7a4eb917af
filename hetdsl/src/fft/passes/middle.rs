//! Runs all that lies between a plan's first pass and its last.

use super::butterfly::zero;
use super::chirp::Chirp;
use super::complex::transform;
use super::tile::{TILES, Tiled, with_tile};
use crate::fft::Direction;
use crate::{Buffer, Real};
use num_complex::Complex;

/// What transforms one factor of an axis's length.
pub enum Step<T> {
    /// A factor made of small primes.
    Tiled(Tiled<T>),
    /// The product of the larger primes.
    Chirped(Chirp<T>),
}

/// The steps between a plan's first pass and its last.
pub struct Middle<T> {
    /// In the order of the forward transform.
    pub steps: Vec<Step<T>>,
    /// The numbers in one spectrum.
    pub size: usize,
    /// Room for the padded lines of one spectrum.
    pub scratch: Buffer<Complex<T>>,
}

impl<T: Real> Middle<T> {
    pub(super) fn new(steps: Vec<Step<T>>, size: usize) -> Self {
        let padded = |step: &Step<T>| if let Step::Chirped(chirp) = step { chirp.padded(size) } else { 0 };
        let scratch = Buffer::filled(zero(), steps.iter().map(padded).max().unwrap_or(0));
        Self { steps, size, scratch }
    }

    /// Transforms the first `fields` of `spectra`.
    pub fn run(&mut self, spectra: &mut Buffer<Complex<T>>, fields: usize, direction: Direction) {
        let Self { steps, size, scratch } = self;
        let run = |step: &Step<T>| match step {
            Step::Tiled(Tiled { pass, roots }) => {
                with_tile!(TILES, transform<T>(spectra, fields * *size, roots, (*pass, direction)))
            }
            Step::Chirped(chirp) => (0..fields)
                .for_each(|field| chirp.transform(spectra, (field * *size, *size), scratch, direction)),
        };
        match direction {
            Direction::Forward => steps.iter().for_each(run),
            Direction::Inverse => steps.iter().rev().for_each(run),
        }
    }
}
