//! Whole transforms as kernels, assembled from [`passes`](super::passes). The user's arrays are touched by the first
//! pass and the last alone, and all between them works in place on the plan's own.

use super::Direction::{self, Forward, Inverse};
use super::filter::{Filter, Order};
use super::passes::natural::{self, Orders};
use super::passes::{FIRST_TILES, Plan, Spectrum, TILES, filter, real, transform_into, with_tile, zero};
use crate::{Buffer, Real, Slice};
use num_complex::Complex;

pub struct Grid<T> {
    plan: Plan<T>,
    orders: Orders,
    frequencies: Buffer<usize>,
    /// One over the number of cells.
    scale: T,
    /// As many spectra as have been needed at once.
    spectra: Buffer<Complex<T>>,
}

impl<T: Real> Grid<T> {
    /// A real grid has `half` of the frequencies along its last axis.
    pub fn new(shape: &[usize], half: Option<usize>) -> Self {
        let plan = if half.is_some() { Plan::real(shape) } else { Plan::complex(shape) };
        let (orders, frequencies) = Orders::new(&plan, shape, half);
        let scale = T::of(1.0 / shape.iter().product::<usize>() as f64);
        Self { spectra: Buffer::filled(zero(), plan.middle.size), plan, orders, frequencies, scale }
    }

    /// Of a complex grid.
    pub fn transform(&mut self, data: &mut Slice<Complex<T>>, direction: Direction) {
        let pass = (self.plan.first.pass, direction);
        if direction == Forward {
            with_tile!(TILES, transform_into<T>(self.spectra.slice_mut(..), data, &self.plan.first.roots, pass));
            self.finish(data);
        } else {
            self.begin(data);
            with_tile!(TILES, transform_into<T>(data, self.spectra.slice(..), &self.plan.first.roots, pass));
        }
    }

    pub fn forward(&mut self, cells: &Slice<T>, waves: &mut Slice<Complex<T>>) {
        self.analyse(cells);
        self.finish(waves);
    }

    pub fn inverse(&mut self, waves: &Slice<Complex<T>>, cells: &mut Slice<T>) {
        self.begin(waves);
        self.synthesise(cells);
    }

    pub fn filter(&mut self, cells: &Slice<T>, filter: &Filter<T>, results: &mut Slice<T>) {
        if self.spectra.len() < filter.results() * self.plan.middle.size {
            self.spectra = Buffer::filled(zero(), filter.results() * self.plan.middle.size);
        }
        self.analyse(cells);
        let Self { plan: Plan { middle, last, frequencies, .. }, spectra, .. } = self;
        let (gains, factors) = filter.tables(Order::Rows, frequencies);
        let shape = (last.pass, Spectrum::of(frequencies), (filter.axes().start, filter.axes().len()));
        middle.run(spectra, 1, Forward);
        with_tile!(TILES, filter::multiply<T>(spectra, gains, factors, &last.roots, shape));
        middle.run(spectra, filter.results(), Inverse);
        self.synthesise(results);
    }

    fn analyse(&mut self, cells: &Slice<T>) {
        let first = &self.plan.first;
        with_tile!(FIRST_TILES, real::forward<T>(&mut self.spectra, cells, &first.roots, first.pass));
    }

    fn synthesise(&mut self, cells: &mut Slice<T>) {
        let first = &self.plan.first;
        with_tile!(FIRST_TILES, real::inverse<T>(cells, &self.spectra, &first.roots, first.pass));
    }

    /// All of a forward transform after its first pass.
    fn finish(&mut self, waves: &mut Slice<Complex<T>>) {
        let Self { plan, orders, frequencies, spectra, .. } = self;
        plan.middle.run(spectra, 1, Forward);
        with_tile!(TILES, natural::forward<T>(waves, spectra, &plan.last.roots, frequencies, *orders));
    }

    /// The inverse of [`finish`](Grid::finish), normalised.
    fn begin(&mut self, waves: &Slice<Complex<T>>) {
        let Self { plan, orders, frequencies, spectra, scale } = self;
        with_tile!(TILES, natural::inverse<T>(spectra, waves, &plan.last.roots, frequencies, (*orders, *scale)));
        plan.middle.run(spectra, 1, Inverse);
    }
}
