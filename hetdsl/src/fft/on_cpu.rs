//! Whole transforms on the CPU, assembled from [`lines`](super::lines).

use super::Direction::{self, Forward, Inverse};
use super::filter::{Filter, Order};
use super::lines::{Columns, Rows, Threads, transposed};
use super::passes::Spectrum;
use crate::Real;
use ndarray::Axis;
use num_complex::Complex;

/// The axes before the last, of a spectrum whose rows have `row` numbers.
struct Leading<T> {
    outer: Columns<T>,
    middle: Columns<T>,
    row: usize,
}

impl<T: Real> Leading<T> {
    fn new(shape: &[usize], row: usize) -> Self {
        let columns = |axis: usize| Columns::new(if axis + 1 < shape.len() { shape[axis] } else { 1 });
        Self { outer: columns(0), middle: columns(1), row }
    }

    /// The numbers in a row of the outer axis's matrix.
    fn plane(&self) -> usize {
        self.middle.height() * self.row
    }

    fn transform(&self, threads: Threads, waves: &mut [Complex<T>], direction: Direction) {
        self.middle.transform_all(threads, waves, self.row, direction);
        self.outer.transform_all(threads, waves, self.plane(), direction);
    }
}

pub struct ComplexGrid<T> {
    leading: Leading<T>,
    rows: Columns<T>,
}

impl<T: Real> ComplexGrid<T> {
    pub fn new(shape: &[usize]) -> Self {
        let row = shape[shape.len() - 1];
        Self { leading: Leading::new(shape, row), rows: Columns::new(row) }
    }

    pub fn transform(&self, data: &mut [Complex<T>], direction: Direction) {
        let scale = T::of(1.0 / data.len() as f64);
        Threads::enter(data.len(), |threads| {
            self.leading.transform(threads, data, direction);
            let room = || self.rows.scratch();
            threads.share(data.chunks_mut(self.rows.height()), room, |scratch, row| {
                self.rows.transform(row, scratch, direction);
                if direction == Inverse {
                    row.iter_mut().for_each(|z| *z *= scale);
                }
            });
        });
    }
}

pub struct RealGrid<T> {
    leading: Leading<T>,
    rows: Rows<T>,
    frequencies: Vec<Vec<usize>>,
    /// As many spectra as have been needed at once.
    spectra: Vec<Complex<T>>,
}

impl<T: Real> RealGrid<T> {
    pub fn new(shape: &[usize], spectrum: &[usize]) -> Self {
        let rows = Rows::new(shape[shape.len() - 1]);
        let frequencies = spectrum.iter().map(|&n| (0..n).collect()).collect();
        Self { leading: Leading::new(shape, rows.kept()), rows, frequencies, spectra: Vec::new() }
    }

    pub fn forward(&self, cells: &[T], waves: &mut [Complex<T>]) {
        Threads::enter(cells.len(), |threads| {
            self.rows.analyse_all(threads, cells, waves);
            self.leading.transform(threads, waves, Forward);
        });
    }

    pub fn inverse(&mut self, waves: &[Complex<T>], cells: &mut [T]) {
        let (spectrum, scale) = (room(&mut self.spectra, waves.len()), T::of(1.0 / cells.len() as f64));
        let (leading, rows) = (&self.leading, &self.rows);
        Threads::enter(cells.len(), |threads| {
            let pairs = spectrum.chunks_mut(rows.kept()).zip(waves.chunks(rows.kept()));
            threads.share(
                pairs,
                || (),
                |(), (to, from)| to.iter_mut().zip(from).for_each(|(z, w)| *z = w * scale),
            );
            leading.transform(threads, spectrum, Inverse);
            synthesise(rows, threads, spectrum, cells);
        });
    }

    /// The spectrum is multiplied while a block of the first axis's columns is in the cache.
    pub fn filter(&mut self, cells: &[T], filter: &Filter<T>, results: &mut [T]) {
        let (Leading { outer, middle, row }, rows) = (&self.leading, &self.rows);
        let (spectrum, plane, height) =
            (Spectrum::of(&self.frequencies), self.leading.plane(), outer.height());
        let spectra = room(&mut self.spectra, filter.results() * spectrum.size());
        let (gains, factors) = filter.tables(Order::Columns, &self.frequencies);
        let (gains, factors, axes) = (&gains[..], &factors[..], filter.axes());
        Threads::enter(cells.len(), |threads| {
            rows.analyse_all(threads, cells, &mut spectra[..spectrum.size()]);
            middle.transform_all(threads, &mut spectra[..spectrum.size()], *row, Forward);
            outer.each_block(threads, spectra, plane, |block, first, [held, copy], scratch| {
                transposed(block.index_axis_mut(Axis(0), 0), held, |from, to| *to = *from);
                outer.transform(held, scratch, Forward);
                held.iter_mut().zip(&gains[first * height..]).for_each(|(z, &gain)| *z *= gain);
                for field in 0..axes.len().max(1) {
                    let result = match axes.clone().nth(field) {
                        Some(axis) => {
                            multiply(copy, held, factors, (spectrum, height), (axis, first));
                            &mut *copy
                        }
                        None => &mut *held,
                    };
                    outer.transform(result, scratch, Inverse);
                    transposed(block.index_axis_mut(Axis(0), field), result, |to, from| *to = *from);
                }
            });
            middle.transform_all(threads, spectra, *row, Inverse);
            synthesise(rows, threads, spectra, results);
        });
    }
}

/// Makes `products` the `columns` from the `first` on, times their factors along `axis`.
fn multiply<T: Real>(
    products: &mut [Complex<T>],
    columns: &[Complex<T>],
    factors: &[Complex<T>],
    (spectrum, height): (Spectrum, usize),
    (axis, first): (usize, usize),
) {
    for (x, (products, column)) in
        (first..).zip(products.chunks_exact_mut(height).zip(columns.chunks_exact(height)))
    {
        let pairs = products.iter_mut().zip(column);
        if axis == 0 && height > 1 {
            pairs.zip(factors).for_each(|((product, z), factor)| *product = z * factor);
        } else {
            let factor = factors[spectrum.entry(axis, x)];
            pairs.for_each(|(product, z)| *product = z * factor);
        }
    }
}

fn room<T: Real>(spectra: &mut Vec<Complex<T>>, count: usize) -> &mut [Complex<T>] {
    if spectra.len() < count {
        *spectra = vec![T::zero().into(); count];
    }
    &mut spectra[..count]
}

fn synthesise<T: Real>(rows: &Rows<T>, threads: Threads, waves: &mut [Complex<T>], cells: &mut [T]) {
    let pairs = waves.chunks_mut(rows.kept()).zip(cells.chunks_mut(rows.length()));
    threads.share(
        pairs,
        || rows.room(),
        |room, (spectrum, row)| rows.synthesise(spectrum, row, &mut room.scratch),
    );
}
