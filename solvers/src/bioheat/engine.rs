//! What a step works on, and what each way of transforming it must provide.

use super::physics::{Decay, Terms, tabulate_gain};
use crate::{Float, Result};
use hetdsl::Buffer;
use hetdsl::fft::passes::Spectrum;
use std::f64::consts::TAU;

pub use crate::Float as Sample;

/// The arrays of a step, in C order. All but the first three may have one element, for a uniform field.
pub struct Fields<T> {
    /// The temperature less `base` and `settled`, which leaves more digits for what changes.
    pub excess: Buffer<T>,
    pub dose: Buffer<T>,
    /// The highest temperature so far, in °C.
    pub peak: Buffer<T>,
    /// The part of the temperature that steps leave alone. What it does to the rest is in `source`.
    pub settled: Buffer<T>,
    pub p1: Buffer<T>,
    pub p2: Buffer<T>,
    pub perfusion: Buffer<T>,
    /// What does not depend on the temperature in ∂T/∂t.
    pub source: Buffer<T>,
    pub base: T,
    pub dt: T,
    /// The time for which the new temperature counts towards the dose. If it is 0, the dose and the peak stay.
    pub minutes: T,
}

/// What multiplies each wave of a spectrum.
pub struct Waves<T> {
    pub spectrum: Spectrum,
    /// The wave numbers of each axis, with zero for the Nyquist frequency, whose derivative is not real.
    pub slopes: Buffer<T>,
    squares: Buffer<T>,
    /// A gradient is weighted by this, and a loss by its square.
    pub gain: Buffer<T>,
    /// One over the number of cells, for the transforms are not normalised.
    pub scale: T,
}

impl<T: Float> Waves<T> {
    /// For a spectrum that has `frequencies` along each axis, from 0 to below the axis's length.
    pub fn new(shape: &[usize], spacing: &[f64], frequencies: &[Vec<usize>]) -> Self {
        let spectrum = Spectrum::of(frequencies);
        let (mut slopes, mut squares) = (Vec::new(), Vec::new());
        for ((&n, dx), frequencies) in shape.iter().zip(spacing).zip(frequencies) {
            for &f in frequencies {
                let k = TAU * (f as f64 - if 2 * f > n { n as f64 } else { 0.0 }) / (n as f64 * dx);
                slopes.push(T::of(if 2 * f == n { 0.0 } else { k }));
                squares.push(T::of(k * k));
            }
        }
        let [slopes, squares] = [slopes, squares].map(|mut table| {
            table.resize(spectrum.shape.iter().sum(), T::zero());
            Buffer::from(table)
        });
        let scale = T::of(1.0 / shape.iter().product::<usize>() as f64);
        Self { spectrum, slopes, squares, gain: Buffer::filled(T::zero(), spectrum.size()), scale }
    }

    /// Makes the square of the gain `weight·κ`, for steps of `dt`.
    pub fn tune(&mut self, reference: Decay<f64>, weight: Decay<f64>, dt: f64) {
        let rounded = |Decay { diffusion, perfusion }| Decay {
            diffusion: T::of(diffusion),
            perfusion: T::of(perfusion),
        };
        tabulate_gain(
            &mut self.gain,
            &self.squares,
            self.spectrum,
            [reference, weight].map(rounded),
            T::of(dt),
        );
    }
}

/// Transforms on a periodic grid, with the step's multiplications folded into them.
///
/// Between steps an engine holds the temperature partly transformed, because the pass that ends one step also
/// begins the next.
pub trait Engine<T> {
    /// The frequencies along each axis of its spectra, in the order in which they are stored.
    fn frequencies(&self) -> Vec<Vec<usize>>;

    /// Takes the field that the next call works on.
    fn begin(&mut self, field: &Buffer<T>);

    /// `sum += factor·F⁻¹[gain²·F field]`, which uses up the field.
    fn add_filtered(&mut self, sum: &mut Buffer<T>, factor: &Buffer<T>, waves: &Waves<T>);

    /// Advances the temperature and the dose. It need not wait for the device.
    fn step(&mut self, fields: &mut Fields<T>, waves: &Waves<T>, terms: Terms) -> Result<()>;
}
