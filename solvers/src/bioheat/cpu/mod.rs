//! The engine for the CPU: rustfft on rayon's threads, with the same folding as on a GPU.
//!
//! Rows go from real to complex along the last axis. The other axes are transformed a few columns at a time, in
//! a copy that stays in the cache, and the spectrum is multiplied while the first axis is there.

mod weights;

use super::engine::{Engine, Fields, Waves};
use super::physics::{Terms, at, dose_rate, rate};
use crate::{Float, Result};
use hetdsl::fft::Direction::{self, Forward, Inverse};
use hetdsl::fft::lines::{Columns, Room, Rows, Threads, transposed};
use hetdsl::{Buffer, Complex};
use ndarray::Axis;
use std::borrow::Cow;
use weights::Weights;

/// The engine for a periodic grid, with room for the fields of `terms`.
pub fn engine<T: Float>(shape: &[usize], terms: Terms) -> Box<dyn Engine<T>> {
    let (&length, leading) = shape.split_last().expect("a grid has an axis");
    let [outer, middle] = [0, 1].map(|axis| Columns::new(leading.get(axis).copied().unwrap_or(1)));
    let rows = Rows::new(length);
    let size = leading.iter().product::<usize>() * rows.kept();
    Box::new(Passes {
        cells: shape.iter().product(),
        frequencies: leading.iter().chain([&rows.kept()]).map(|&n| (0..n).collect()).collect(),
        spectra: vec![Complex::from(T::zero()); terms.fields() * size],
        rows,
        middle,
        outer,
        size,
    })
}

/// The same passes as in `opencl/`.
struct Passes<T> {
    cells: usize,
    frequencies: Vec<Vec<usize>>,
    rows: Rows<T>,
    middle: Columns<T>,
    outer: Columns<T>,
    /// The numbers in one spectrum.
    size: usize,
    spectra: Vec<Complex<T>>,
}

impl<T: Float> Engine<T> for Passes<T> {
    fn frequencies(&self) -> Vec<Vec<usize>> {
        self.frequencies.clone()
    }

    fn begin(&mut self, field: &Buffer<T>) {
        Threads::enter(self.cells, |threads| {
            self.rows.analyse_all(threads, field, &mut self.spectra[..self.size])
        });
    }

    fn add_filtered(&mut self, sum: &mut Buffer<T>, factor: &Buffer<T>, waves: &Waves<T>) {
        Threads::enter(self.cells, |threads| {
            self.gradient(threads, waves, Terms::LOSS_ONLY);
            self.accumulate(threads, sum, factor);
        });
    }

    fn step(&mut self, fields: &mut Fields<T>, waves: &Waves<T>, terms: Terms) -> Result<()> {
        Threads::enter(self.cells, |threads| {
            self.gradient(threads, waves, terms);
            if terms.axes > 0 {
                self.flux(threads, &fields.p2, terms);
                self.divergence(threads, waves, terms);
            }
            self.heat(threads, fields, terms);
        });
        Ok(())
    }
}

impl<T: Float> Passes<T> {
    fn accumulate(&mut self, threads: Threads, sum: &mut [T], factor: &[T]) {
        let (rows, n) = (&self.rows, self.rows.length());
        threads.share(
            self.spectra.chunks_mut(rows.kept()).zip(sum.chunks_mut(n)).enumerate(),
            || rows.room(),
            |Room { cells: [cells, _], scratch }, (row, (spectrum, sum))| {
                rows.synthesise(spectrum, cells, scratch);
                (0..n).for_each(|x| sum[x] += at(factor, row * n + x) * cells[x]);
            },
        );
    }

    fn flux(&mut self, threads: Threads, p2: &[T], terms: Terms) {
        let (rows, n, count) = (&self.rows, self.rows.length(), self.size / self.rows.kept());
        threads.share(
            self.spectra[..terms.axes * self.size].chunks_mut(rows.kept()).enumerate(),
            || rows.room(),
            |Room { cells: [cells, _], scratch }, (row, spectrum)| {
                rows.synthesise(spectrum, cells, scratch);
                match p2 {
                    &[p2] => cells.iter_mut().for_each(|cell| *cell *= p2),
                    _ => cells.iter_mut().zip(&p2[row % count * n..]).for_each(|(cell, &p2)| *cell *= p2),
                }
                rows.analyse(cells, spectrum, scratch);
            },
        );
    }

    fn heat(&mut self, threads: Threads, fields: &mut Fields<T>, terms: Terms) {
        let (rows, n) = (&self.rows, self.rows.length());
        // A uniform field becomes one row, so that the loop over a row vectorises.
        let material =
            [&fields.p1, &fields.perfusion, &fields.source, &fields.settled].map(|field| match **field {
                [value] => Cow::Owned(vec![value; n]),
                _ => Cow::Borrowed(&**field),
            });
        let (base, dt, minutes) = (fields.base, fields.dt, fields.minutes);
        let (first, others) = self.spectra.split_at_mut(self.size);
        let mut losses: Vec<_> = match terms.axes.checked_sub(1).filter(|_| terms.loss) {
            Some(field) => others[field * self.size..].chunks_mut(rows.kept()).map(Some).collect(),
            None => Vec::new(),
        };
        losses.resize_with(self.size / rows.kept(), || None);
        let state = fields.excess.chunks_mut(n).zip(fields.dose.chunks_mut(n).zip(fields.peak.chunks_mut(n)));
        threads.share(
            first.chunks_mut(rows.kept()).zip(losses).zip(state).enumerate(),
            || rows.room(),
            |room, (row, ((spectrum, losses), (excess, (dose, peak))))| {
                let Room { cells: [divergence, loss], scratch } = room;
                rows.synthesise(spectrum, if terms.axes == 0 { loss } else { divergence }, scratch);
                if let Some(losses) = losses {
                    rows.synthesise(losses, loss, scratch);
                }
                let [p1, perfusion, source, settled] =
                    material.each_ref().map(|field| &field[row * n % field.len()..][..n]);
                let (excess, divergence, loss) = (&mut excess[..n], &mut divergence[..n], &loss[..n]);
                for x in 0..n {
                    excess[x] += dt * rate(terms, p1[x], divergence[x], perfusion[x], loss[x], source[x]);
                }
                if minutes > T::zero() {
                    let (dose, peak) = (&mut dose[..n], &mut peak[..n]);
                    for x in 0..n {
                        let celsius = base + (settled[x] + excess[x]);
                        dose[x] += minutes * dose_rate(celsius);
                        peak[x] = if celsius > peak[x] { celsius } else { peak[x] };
                    }
                }
                divergence.copy_from_slice(excess);
                rows.analyse(divergence, spectrum, scratch);
            },
        );
    }

    fn gradient(&mut self, threads: Threads, waves: &Waves<T>, terms: Terms) {
        self.along_middle(threads, 1, Forward);
        let (outer, weights) = (&self.outer, Weights::new(waves, self.outer.height()));
        outer.each_block(
            threads,
            &mut self.spectra,
            self.size / outer.height(),
            |block, first, [temperature, copy], scratch| {
                transposed(block.index_axis_mut(Axis(0), 0), temperature, |from, to| *to = *from);
                outer.transform(temperature, scratch, Forward);
                weights.amplify(first, temperature, waves.scale);
                for field in 0..terms.fields() {
                    copy.copy_from_slice(temperature);
                    if field < terms.axes {
                        weights.differentiate(first, copy, field);
                    } else {
                        weights.amplify(first, copy, T::one());
                    }
                    outer.transform(copy, scratch, Inverse);
                    transposed(block.index_axis_mut(Axis(0), field), copy, |to, from| *to = *from);
                }
            },
        );
        self.along_middle(threads, terms.fields(), Inverse);
    }

    fn divergence(&mut self, threads: Threads, waves: &Waves<T>, terms: Terms) {
        self.along_middle(threads, terms.axes, Forward);
        let (outer, weights) = (&self.outer, Weights::new(waves, self.outer.height()));
        outer.each_block(
            threads,
            &mut self.spectra,
            self.size / outer.height(),
            |block, first, [sum, copy], scratch| {
                sum.fill(Complex::new(T::zero(), T::zero()));
                for axis in 0..terms.axes {
                    transposed(block.index_axis_mut(Axis(0), axis), copy, |from, to| *to = *from);
                    outer.transform(copy, scratch, Forward);
                    weights.differentiate(first, copy, axis);
                    sum.iter_mut().zip(&*copy).for_each(|(sum, &term)| *sum += term);
                }
                weights.amplify(first, sum, waves.scale);
                outer.transform(sum, scratch, Inverse);
                transposed(block.index_axis_mut(Axis(0), 0), sum, |to, from| *to = *from);
            },
        );
        self.along_middle(threads, 1, Inverse);
    }

    /// Transforms the first `fields` spectra along the middle axis.
    fn along_middle(&mut self, threads: Threads, fields: usize, direction: Direction) {
        self.middle.transform_all(
            threads,
            &mut self.spectra[..fields * self.size],
            self.rows.kept(),
            direction,
        );
    }
}
