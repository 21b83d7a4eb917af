//! The engine for OpenCL devices: the order of a step's passes, of which the first and the last are this solver's own.

mod cells;
pub mod twin;
mod waves;

use super::engine::{Engine, Fields, Waves};
use super::physics::Terms;
use crate::{Float, Kernels, Precision, Result};
use hetdsl::fft::Direction::{Forward, Inverse};
use hetdsl::fft::passes::{FIRST_TILES, Plan, TILES, Tiled, real, zero};
use hetdsl::{Buffer, Complex};
use twin::Twin;

/// The engine for a periodic grid, with room for the fields of `terms`.
pub fn engine<T: Float>(shape: &[usize], terms: Terms, kernels: Kernels) -> Result<Box<dyn Engine<T>>> {
    let plan = Plan::real(shape);
    let twin = (kernels == Kernels::HandWritten).then(|| Twin::new(&plan, terms)).transpose()?;
    let spectra = Buffer::filled(zero(), terms.fields() * plan.middle.size);
    Ok(if const { matches!(T::PRECISION, Precision::F32) } {
        Box::new(Passes::<T, { FIRST_TILES[0] }, { TILES[0] }> { plan, spectra, twin })
    } else {
        Box::new(Passes::<T, { FIRST_TILES[1] }, { TILES[1] }> { plan, spectra, twin })
    })
}

/// `FIRST` and `LAST` are the numbers in the tiles of those passes.
struct Passes<T, const FIRST: usize, const LAST: usize> {
    plan: Plan<T>,
    spectra: Buffer<Complex<T>>,
    twin: Option<Twin>,
}

impl<T: Float, const FIRST: usize, const LAST: usize> Engine<T> for Passes<T, FIRST, LAST> {
    fn frequencies(&self) -> Vec<Vec<usize>> {
        self.plan.frequencies.clone()
    }

    fn begin(&mut self, field: &Buffer<T>) {
        let Tiled { pass, roots } = &self.plan.first;
        real::forward::<T, FIRST>(&mut self.spectra, field.slice(..), roots, *pass);
    }

    fn add_filtered(&mut self, sum: &mut Buffer<T>, factor: &Buffer<T>, waves: &Waves<T>) {
        let Self { plan: Plan { first, middle, last, .. }, spectra, .. } = self;
        middle.run(spectra, 1, Forward);
        waves::gradient::<T, LAST>(spectra, waves, &last.roots, (last.pass, Terms::LOSS_ONLY));
        middle.run(spectra, 1, Inverse);
        cells::accumulate::<T, FIRST>(sum, factor, spectra, &first.roots, first.pass);
    }

    fn step(&mut self, fields: &mut Fields<T>, waves: &Waves<T>, terms: Terms) -> Result<()> {
        if let Some(twin) = &self.twin {
            return twin.step(&mut self.plan, &mut self.spectra, fields, waves);
        }
        let Self { plan: Plan { first, middle, last, .. }, spectra, .. } = self;
        middle.run(spectra, 1, Forward);
        waves::gradient::<T, LAST>(spectra, waves, &last.roots, (last.pass, terms));
        middle.run(spectra, terms.fields(), Inverse);
        if terms.axes > 0 {
            cells::flux::<T, FIRST>(spectra, &fields.p2, &first.roots, (first.pass, terms));
            middle.run(spectra, terms.axes, Forward);
            waves::divergence::<T, LAST>(spectra, waves, &last.roots, (last.pass, terms.axes));
            middle.run(spectra, 1, Inverse);
        }
        cells::heat::<T, FIRST>(spectra, fields, &first.roots, (first.pass, terms));
        Ok(())
    }
}
