//! Hands real rows to realfft.

use super::threads::Threads;
use crate::Real;
use num_complex::Complex;
use realfft::{FftNum, RealFftPlanner};
use std::any::Any;

type Analysis<T> = Box<dyn Fn(&mut [T], &mut [Complex<T>], &mut [Complex<T>]) + Send + Sync>;
type Synthesis<T> = Box<dyn Fn(&mut [Complex<T>], &mut [T], &mut [Complex<T>]) + Send + Sync>;

/// Transforms between real rows of one length and their half spectra.
pub struct Rows<T> {
    length: usize,
    scratch: usize,
    forward: Analysis<T>,
    inverse: Synthesis<T>,
}

/// A thread's working space for rows.
pub struct Room<T> {
    /// Two rows, for the caller's use.
    pub cells: [Vec<T>; 2],
    /// What the transforms need.
    pub scratch: Vec<Complex<T>>,
}

/// Not generic, so that realfft is compiled once, in this crate.
fn plan(length: usize, is_single: bool) -> Box<dyn Any> {
    fn rows<T: FftNum>(length: usize) -> Box<dyn Any> {
        let mut planner = RealFftPlanner::<T>::new();
        let (forward, inverse) = (planner.plan_fft_forward(length), planner.plan_fft_inverse(length));
        let fits = "the lengths are the plan's";
        Box::new(Rows::<T> {
            length,
            scratch: forward.get_scratch_len().max(inverse.get_scratch_len()),
            forward: Box::new(move |from, to, scratch| {
                forward.process_with_scratch(from, to, scratch).expect(fits)
            }),
            inverse: Box::new(move |from, to, scratch| {
                inverse.process_with_scratch(from, to, scratch).expect(fits)
            }),
        })
    }
    if is_single { rows::<f32>(length) } else { rows::<f64>(length) }
}

impl<T: Real> Rows<T> {
    /// For rows of `length` cells.
    pub fn new(length: usize) -> Self {
        *plan(length, size_of::<T>() == size_of::<f32>()).downcast().expect("a real is f32 or f64")
    }

    /// The cells of a row.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The frequencies of a row that are stored.
    pub fn kept(&self) -> usize {
        self.length / 2 + 1
    }

    /// New working space.
    pub fn room(&self) -> Room<T> {
        let scratch = vec![T::zero().into(); self.scratch];
        Room { cells: [(); 2].map(|()| vec![T::zero(); self.length]), scratch }
    }

    /// The forward transform of one row, which it uses up.
    pub fn analyse(&self, cells: &mut [T], spectrum: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        (self.forward)(cells, spectrum, scratch);
    }

    /// The forward transform of all the rows of `cells`.
    pub fn analyse_all(&self, threads: Threads, cells: &[T], spectra: &mut [Complex<T>]) {
        threads.share(
            spectra.chunks_mut(self.kept()).zip(cells.chunks(self.length)),
            || self.room(),
            |Room { cells: [copy, _], scratch }, (spectrum, row)| {
                copy.copy_from_slice(row);
                self.analyse(copy, spectrum, scratch);
            },
        );
    }

    /// The inverse transform of one spectrum, which it uses up. It ignores the imaginary parts of the frequencies
    /// that are their own negatives.
    pub fn synthesise(&self, spectrum: &mut [Complex<T>], cells: &mut [T], scratch: &mut [Complex<T>]) {
        spectrum[0].im = T::zero();
        if self.length.is_multiple_of(2) {
            spectrum[self.length / 2].im = T::zero();
        }
        (self.inverse)(spectrum, cells, scratch);
    }
}
