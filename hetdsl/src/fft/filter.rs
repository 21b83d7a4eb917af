//! A multiplier of waves as its user defines it, and its tables in the order that each engine wants.

use crate::{Buffer, Real};
use num_complex::Complex;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

type Gain = dyn Fn([f64; 3]) -> f64 + Send + Sync;

/// What [`RealFft::filter`](super::RealFft::filter) multiplies each wave of a real grid by.
///
/// A *frequency* is a signed number of periods in the grid: along an axis of `n` cells, from `−n/2` to `n/2`. The
/// gains are tabulated on a filter's first use, which takes one real number for every two cells or so.
pub struct Filter<T> {
    shape: Vec<usize>,
    gain: Arc<Gain>,
    /// For each [`Order`].
    gains: Arc<[OnceLock<Buffer<T>>; 2]>,
    axes: Range<usize>,
    /// For each of `axes`, by frequency modulo the axis's length.
    along: Vec<Vec<Complex<T>>>,
    factors: [OnceLock<Buffer<Complex<T>>>; 2],
}

/// How an engine wants the gains.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// The last axis varies fastest.
    Rows,
    /// The first axis varies fastest, and then the last.
    Columns,
}

impl<T: Real> Filter<T> {
    /// A filter for grids of this `shape`, with a real `gain` for the frequencies along its axes. Axes that the grid
    /// lacks have the frequency 0.
    ///
    /// The result is real only if opposite waves have the same gain, so `gain` is asked about one of each pair.
    pub fn new(shape: &[usize], gain: impl Fn([f64; 3]) -> f64 + Send + Sync + 'static) -> Self {
        let (gain, gains, factors) = (Arc::new(gain), Arc::default(), Default::default());
        Self { shape: shape.into(), gain, gains, axes: 0..0, along: Vec::new(), factors }
    }

    /// A filter that gives a result for each of `axes`, as a gradient does. Each has this filter's gain, whose table
    /// it shares, times a `factor` of the axis and the frequency along it.
    ///
    /// `factor` is asked about the frequencies from 0 up, and their negatives get the conjugates. Where a frequency is
    /// its own negative, as 0 and `n/2` are, only the real part counts.
    ///
    /// # Panics
    /// If `axes` is empty or the grid lacks one of them, or if this filter has such factors already.
    pub fn along(&self, axes: Range<usize>, factor: impl Fn(usize, f64) -> Complex<f64>) -> Self {
        let count = self.shape.len();
        assert!(!axes.is_empty() && axes.end <= count, "{axes:?} are not some of a grid's {count} axes");
        assert!(self.axes.is_empty(), "this filter already has factors along the axes {:?}", self.axes);
        let table = |axis: usize| {
            let n = self.shape[axis];
            let entry = |k: usize| {
                let z = factor(axis, k.min(n - k) as f64);
                let sign = if k == 0 || 2 * k == n { 0.0 } else { signed(k, n).signum() };
                Complex::new(T::of(z.re), T::of(sign * z.im))
            };
            (0..n).map(entry).collect()
        };
        let (shape, gain, gains) = (self.shape.clone(), self.gain.clone(), self.gains.clone());
        Self {
            shape,
            gain,
            gains,
            along: axes.clone().map(table).collect(),
            axes,
            factors: Default::default(),
        }
    }

    /// How many results it gives, each as large as the grid.
    pub fn results(&self) -> usize {
        self.axes.len().max(1)
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(super) fn axes(&self) -> Range<usize> {
        self.axes.clone()
    }

    /// The gains, normalised, and the factors, axis after axis, for a spectrum that stores these `frequencies`. They
    /// must be the same whenever the `order` is.
    pub(super) fn tables(
        &self,
        order: Order,
        frequencies: &[Vec<usize>],
    ) -> (&Buffer<T>, &Buffer<Complex<T>>) {
        // The threads that tabulate may take up other work while they wait, so no lock is held meanwhile.
        let known = &self.gains[order as usize];
        let gains = known.get().unwrap_or_else(|| {
            let gains = tabulate(&*self.gain, &self.shape, order, frequencies);
            known.get_or_init(|| gains.into_iter().map(T::of).collect())
        });
        let factor = |axis: usize, k: usize| match axis.checked_sub(self.axes.start) {
            Some(own) if own < self.along.len() => self.along[own][k],
            _ => T::one().into(),
        };
        let factors = self.factors[order as usize].get_or_init(|| {
            let axis = |axis: usize| {
                frequencies.get(axis).map_or(&[0][..], Vec::as_slice).iter().map(move |&k| (axis, k))
            };
            (0..3).flat_map(axis).map(|(axis, k)| factor(axis, k)).collect()
        });
        (gains, factors)
    }
}

fn signed(k: usize, n: usize) -> f64 {
    if 2 * k > n { -((n - k) as f64) } else { k as f64 }
}

fn tabulate(gain: &Gain, shape: &[usize], order: Order, frequencies: &[Vec<usize>]) -> Vec<f64> {
    // Each frequency with its negative.
    let pairs: [Vec<_>; 3] = std::array::from_fn(|axis| match frequencies.get(axis).zip(shape.get(axis)) {
        Some((stored, &n)) => stored.iter().map(|&k| (signed(k, n), signed((n - k) % n, n))).collect(),
        None => vec![(0.0, 0.0)],
    });
    let ([nx, ny, nz], scale) =
        (pairs.each_ref().map(Vec::len), 1.0 / shape.iter().product::<usize>() as f64);
    let entry = |wave: usize| {
        let (x, rest) = match order {
            Order::Rows => (wave / (ny * nz), wave % (ny * nz)),
            Order::Columns => (wave % nx, wave / nx),
        };
        let both = [pairs[0][x], pairs[1][rest / nz], pairs[2][rest % nz]];
        let (own, opposite) = (both.map(|pair| pair.0), both.map(|pair| pair.1));
        scale * gain(if own >= opposite { own } else { opposite })
    };
    (0..nx * ny * nz).into_par_iter().with_min_len(1 << 12).map(entry).collect()
}
