//! The transforms that users call: they check the arrays' lengths, and hand them to an engine.

use super::Direction;
use super::engines::{Engine, Engines};
use super::filter::Filter;
use super::on_cpu::{ComplexGrid, RealGrid};
use crate::{Real, Slice};
use hetdsl_macros::offload;
use num_complex::Complex;

/// The transform of a complex grid, in place.
///
/// ```
/// use hetdsl::{Complex, fft::Fft};
///
/// let mut data = vec![Complex::new(1.0f32, 0.0); 6 * 7];
/// let mut fft = Fft::new(&[6, 7]);
/// fft.forward(&mut data);
/// assert!((data[0].re - 42.0).abs() < 1e-4 && data[1].norm() < 1e-4);
/// fft.inverse(&mut data);
/// assert!((data[1].re - 1.0).abs() < 1e-6);
/// ```
pub struct Fft<T>(Engines<T, ComplexGrid<T>>);

impl<T: Real> Fft<T> {
    /// For grids of this shape, in C order.
    ///
    /// # Panics
    /// Unless `shape` is one, two or three lengths from 1 up.
    #[track_caller]
    pub fn new(shape: &[usize]) -> Self {
        Self(Engines::new(shape, false))
    }

    /// Replaces `data` with its spectrum.
    ///
    /// # Panics
    /// If its length is not the grid's.
    #[offload]
    pub fn forward(&mut self, data: &mut [Complex<T>]) {
        self.transform(data, Direction::Forward);
    }

    /// Undoes [`forward`](Fft::forward).
    ///
    /// # Panics
    /// If the length of `data` is not the grid's.
    #[offload]
    pub fn inverse(&mut self, data: &mut [Complex<T>]) {
        self.transform(data, Direction::Inverse);
    }

    fn transform(&mut self, data: &mut Slice<Complex<T>>, direction: Direction) {
        require("the data", data.len(), &self.0.shape);
        self.0.run(
            |shape, _| ComplexGrid::new(shape),
            |engine| match engine {
                Engine::Kernels(grid) => grid.transform(data, direction),
                Engine::Cpu(grid) => grid.transform(data, direction),
            },
        );
    }
}

/// The transform of a real grid, whose spectrum is Hermitian. Of the `n` frequencies along the last axis, the first
/// `n/2 + 1` are stored.
///
/// ```
/// use hetdsl::{Complex, fft::RealFft};
///
/// let mut fft = RealFft::new(&[4]);
/// let mut waves = vec![Complex::ZERO; fft.spectrum_len()];
/// fft.forward(&[0.0, 1.0, 0.0, -1.0], &mut waves);
/// assert_eq!(waves, [Complex::ZERO, Complex::new(0.0, -2.0), Complex::ZERO]);
/// ```
pub struct RealFft<T>(Engines<T, RealGrid<T>>);

impl<T: Real> RealFft<T> {
    /// For grids of this shape, in C order.
    ///
    /// # Panics
    /// Unless `shape` is one, two or three lengths from 1 up.
    #[track_caller]
    pub fn new(shape: &[usize]) -> Self {
        Self(Engines::new(shape, true))
    }

    /// The grid's shape, with `n/2 + 1` for its last length.
    pub fn spectrum_shape(&self) -> Vec<usize> {
        self.0.spectrum()
    }

    /// The number of waves in a spectrum.
    pub fn spectrum_len(&self) -> usize {
        self.0.spectrum().iter().product()
    }

    /// Makes `waves` the spectrum of `cells`.
    ///
    /// # Panics
    /// If either has the wrong length.
    #[offload]
    pub fn forward(&mut self, cells: &[T], waves: &mut [Complex<T>]) {
        self.analyse(cells, waves);
    }

    /// Undoes [`forward`](RealFft::forward). What is not Hermitian in `waves` is ignored.
    ///
    /// # Panics
    /// If either has the wrong length.
    #[offload]
    pub fn inverse(&mut self, waves: &[Complex<T>], cells: &mut [T]) {
        self.synthesise(waves, cells);
    }

    /// Transforms `cells`, multiplies each wave as `filter` says, and transforms back. That is faster than the three
    /// steps apart. If the filter has several [results](Filter::results), they follow one another.
    ///
    /// # Panics
    /// If an array has the wrong length, or the filter is for another shape.
    #[offload]
    pub fn filter(&mut self, cells: &[T], filter: &Filter<T>, results: &mut [T]) {
        self.multiply(cells, filter, results);
    }

    fn analyse(&mut self, cells: &Slice<T>, waves: &mut Slice<Complex<T>>) {
        require("the cells", cells.len(), &self.0.shape);
        require("the waves", waves.len(), &self.0.spectrum());
        self.0.run(RealGrid::new, |engine| match engine {
            Engine::Kernels(grid) => grid.forward(cells, waves),
            Engine::Cpu(grid) => grid.forward(cells, waves),
        });
    }

    fn synthesise(&mut self, waves: &Slice<Complex<T>>, cells: &mut Slice<T>) {
        require("the waves", waves.len(), &self.0.spectrum());
        require("the cells", cells.len(), &self.0.shape);
        self.0.run(RealGrid::new, |engine| match engine {
            Engine::Kernels(grid) => grid.inverse(waves, cells),
            Engine::Cpu(grid) => grid.inverse(waves, cells),
        });
    }

    fn multiply(&mut self, cells: &Slice<T>, filter: &Filter<T>, results: &mut Slice<T>) {
        let shape = &self.0.shape;
        assert!(
            filter.shape() == shape,
            "the filter is for {:?}, and the transform for {shape:?}",
            filter.shape()
        );
        require("the cells", cells.len(), shape);
        require("the results", results.len(), &[filter.results(), cells.len()]);
        self.0.run(RealGrid::new, |engine| match engine {
            Engine::Kernels(grid) => grid.filter(cells, filter, results),
            Engine::Cpu(grid) => grid.filter(cells, filter, results),
        });
    }
}

fn require(what: &str, len: usize, shape: &[usize]) {
    let wanted: usize = shape.iter().product();
    assert!(len == wanted, "{what} must be {wanted} numbers, of shape {shape:?}, and there are {len}");
}
