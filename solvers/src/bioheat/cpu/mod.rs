//! The engine for the CPU: rustfft on rayon's threads, with the same folding as on a GPU.
//!
//! Rows go from real to complex along the last axis. The other axes are transformed a few columns at a time, in
//! a copy that stays in the cache, and the spectrum is multiplied while the first axis is there.

mod lines;
mod pool;

use super::engine::{Engine, Fields, Sample, Waves};
use super::physics::{Terms, at, dose_rate, rate};
use crate::Result;
use hetdsl::{Buffer, Complex};
use lines::{Columns, Room, Rows, Weights, transposed, zeros};
use ndarray::Axis;
use pool::Pool;
use rayon::prelude::*;
use realfft::RealFftPlanner;
use rustfft::{Fft, FftPlanner};
use std::borrow::Cow;
use std::sync::Arc;

/// The engine for a periodic grid, with room for the fields of `terms`. On `seq` it has one thread.
pub fn engine<T: Sample>(shape: &[usize], terms: Terms) -> Result<Box<dyn Engine<T>>> {
    let (&length, leading) = shape.split_last().expect("a grid has an axis");
    let (mut real, mut complex) = (RealFftPlanner::new(), FftPlanner::new());
    let columns = |axis: usize| {
        let n = leading.get(axis).copied().unwrap_or(1);
        Columns { forward: complex.plan_fft_forward(n), inverse: complex.plan_fft_inverse(n) }
    };
    let [outer, middle] = [0, 1].map(columns);
    let rows = Rows { forward: real.plan_fft_forward(length), inverse: real.plan_fft_inverse(length) };
    let size = leading.iter().product::<usize>() * rows.kept();
    Ok(Box::new(Cpu {
        pool: Pool::new(shape.iter().product())?,
        frequencies: leading.iter().chain([&rows.kept()]).map(|&n| (0..n).collect()).collect(),
        passes: Passes { rows, middle, outer, size, spectra: zeros(terms.fields() * size) },
    }))
}

/// The complex numbers for each cell in a spectrum.
pub fn room(shape: &[usize]) -> f64 {
    shape.last().map_or(1.0, |&n| (n / 2 + 1) as f64 / n as f64)
}

struct Cpu<T: Sample> {
    pool: Pool,
    frequencies: Vec<Vec<usize>>,
    passes: Passes<T>,
}

impl<T: Sample> Cpu<T> {
    fn run(&mut self, work: impl FnOnce(&mut Passes<T>) + Send) {
        self.pool.run(|| work(&mut self.passes));
    }
}

impl<T: Sample> Engine<T> for Cpu<T> {
    fn frequencies(&self) -> Vec<Vec<usize>> {
        self.frequencies.clone()
    }

    fn begin(&mut self, field: &Buffer<T>) {
        self.run(|passes| passes.begin(field));
    }

    fn add_filtered(&mut self, sum: &mut Buffer<T>, factor: &Buffer<T>, waves: &Waves<T>) -> Result<()> {
        self.run(|passes| {
            passes.gradient(waves, Terms::LOSS_ONLY);
            passes.accumulate(sum, factor);
        });
        Ok(())
    }

    fn step(&mut self, fields: &mut Fields<T>, waves: &Waves<T>, terms: Terms) -> Result<()> {
        self.run(|passes| {
            passes.gradient(waves, terms);
            if terms.axes > 0 {
                passes.flux(&fields.p2, terms);
                passes.divergence(waves, terms);
            }
            passes.heat(fields, terms);
        });
        Ok(())
    }
}

/// The same passes as in `opencl/`.
struct Passes<T: Sample> {
    rows: Rows<T>,
    middle: Columns<T>,
    outer: Columns<T>,
    /// The numbers in one spectrum.
    size: usize,
    spectra: Vec<Complex<T>>,
}

impl<T: Sample> Passes<T> {
    fn begin(&mut self, field: &[T]) {
        let rows = &self.rows;
        let pairs = rows.split(&mut self.spectra[..self.size]).zip(field.par_chunks(rows.length()));
        pairs.for_each_init(
            || rows.room(),
            |Room { cells: [cells, _], scratch }, (spectrum, row)| {
                cells.copy_from_slice(row);
                rows.analyse(cells, spectrum, scratch);
            },
        );
    }

    fn accumulate(&mut self, sum: &mut [T], factor: &[T]) {
        let (rows, n) = (&self.rows, self.rows.length());
        let pairs = rows.split(&mut self.spectra[..self.size]).zip(sum.par_chunks_mut(n)).enumerate();
        pairs.for_each_init(
            || rows.room(),
            |Room { cells: [cells, _], scratch }, (row, (spectrum, sum))| {
                rows.synthesise(spectrum, cells, scratch);
                (0..n).for_each(|x| sum[x] += at(factor, row * n + x) * cells[x]);
            },
        );
    }

    fn flux(&mut self, p2: &[T], terms: Terms) {
        let (rows, n, count) = (&self.rows, self.rows.length(), self.size / self.rows.kept());
        let gradients = rows.split(&mut self.spectra[..terms.axes * self.size]).enumerate();
        gradients.for_each_init(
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

    fn heat(&mut self, fields: &mut Fields<T>, terms: Terms) {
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
        let state = fields
            .excess
            .par_chunks_mut(n)
            .zip(fields.dose.par_chunks_mut(n).zip(fields.peak.par_chunks_mut(n)));
        let all = rows.split(first).zip(losses).zip(state).enumerate();
        all.for_each_init(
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

    fn gradient(&mut self, waves: &Waves<T>, terms: Terms) {
        self.along_middle(1, |columns| &columns.forward);
        let (outer, weights) = (&self.outer, Weights::new(waves, self.outer.forward.len()));
        outer.each_block(&mut self.spectra, self.size, |block, first, [temperature, copy], scratch| {
            transposed(block.index_axis_mut(Axis(0), 0), temperature, |from, to| *to = *from);
            outer.forward.process_with_scratch(temperature, scratch);
            weights.amplify(first, temperature, waves.scale);
            for field in 0..terms.fields() {
                copy.copy_from_slice(temperature);
                if field < terms.axes {
                    weights.differentiate(first, copy, field);
                } else {
                    weights.amplify(first, copy, T::one());
                }
                outer.inverse.process_with_scratch(copy, scratch);
                transposed(block.index_axis_mut(Axis(0), field), copy, |to, from| *to = *from);
            }
        });
        self.along_middle(terms.fields(), |columns| &columns.inverse);
    }

    fn divergence(&mut self, waves: &Waves<T>, terms: Terms) {
        self.along_middle(terms.axes, |columns| &columns.forward);
        let (outer, weights) = (&self.outer, Weights::new(waves, self.outer.forward.len()));
        outer.each_block(&mut self.spectra, self.size, |block, first, [sum, copy], scratch| {
            sum.fill(Complex::new(T::zero(), T::zero()));
            for axis in 0..terms.axes {
                transposed(block.index_axis_mut(Axis(0), axis), copy, |from, to| *to = *from);
                outer.forward.process_with_scratch(copy, scratch);
                weights.differentiate(first, copy, axis);
                sum.iter_mut().zip(&*copy).for_each(|(sum, &term)| *sum += term);
            }
            weights.amplify(first, sum, waves.scale);
            outer.inverse.process_with_scratch(sum, scratch);
            transposed(block.index_axis_mut(Axis(0), 0), sum, |to, from| *to = *from);
        });
        self.along_middle(1, |columns| &columns.inverse);
    }

    /// Transforms the first `fields` spectra along the middle axis, if there is one.
    fn along_middle(&mut self, fields: usize, direction: fn(&Columns<T>) -> &Arc<dyn Fft<T>>) {
        let (middle, fft) = (&self.middle, direction(&self.middle));
        if fft.len() == 1 {
            return;
        }
        let plane = fft.len() * self.rows.kept();
        self.spectra[..fields * self.size].par_chunks_mut(plane).for_each(|plane| {
            middle.each_block(plane, plane.len(), |block, _, [copy, _], scratch| {
                transposed(block.index_axis_mut(Axis(0), 0), copy, |from, to| *to = *from);
                fft.process_with_scratch(copy, scratch);
                transposed(block.index_axis_mut(Axis(0), 0), copy, |to, from| *to = *from);
            });
        });
    }
}
