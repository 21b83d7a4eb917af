//! Turns each signal's samples into what drives a step: `{cos θ}` of the field that holds them at the signal's points.
//!
//! The filter is linear, so a signal that all its points share is filtered once, and a step only scales the result.

use super::case::{Case, Signal};
use super::multipliers::Multipliers;
use super::physics::{self, Drive};
use super::wave::Wave;
use crate::Float;
use crate::grid::tabulated;
use hetdsl::fft::Filter;
use hetdsl::{Buffer, Real, offload};

pub struct Sources<T> {
    /// For each signal that is not shared, in the order of [`Case::signals`].
    separate: [Option<Separate<T>>; 4],
    filter: Filter<T>,
}

struct Separate<T> {
    /// Each cell's index among the points. That of any other cell is past them.
    point_of: Buffer<u32>,
    /// A row for each step, scaled.
    samples: Buffer<T>,
}

impl<T: Float> Sources<T> {
    /// Also gives `wave` its patterns, with no strength as yet.
    pub fn new(case: &Case, wave: &mut Wave<T>) -> Self {
        let multipliers = Multipliers::new(case, case.dt);
        let filter = Filter::new(&case.shape, move |k| multipliers.cosine(k));
        let separate = std::array::from_fn(|index| {
            let signal = case.signals[index].as_ref()?;
            let (points, drive) = (&signal.points, &mut wave.drives[index]);
            let mut point_of = vec![u32::MAX; case.cells()];
            points.iter().zip(0..).for_each(|(&cell, point)| point_of[cell] = point);
            drive.pattern = Buffer::filled(T::zero(), case.cells());
            if signal.is_shared() {
                let scales: Buffer<T> = tabulated(points.len(), &|point| scale(case, index, points[point]));
                spread(&mut wave.fields.total, &Buffer::from(point_of), scales.slice(..));
                wave.fft.filter(&wave.fields.total, &filter, &mut drive.pattern);
                return None;
            }
            let sample = |at: usize| {
                let (step, point) = (at / points.len(), at % points.len());
                scale(case, index, points[point]) * signal.values[point * signal.samples + step]
            };
            let samples = tabulated(points.len() * signal.samples.min(case.steps), &sample);
            // Reading all of them sends them to the device now, rather than a row in each step.
            physics::greatest(&samples);
            let separate = Separate { point_of: point_of.into(), samples };
            separate.pattern(signal, 0, &filter, (wave, index));
            Some(separate)
        });
        Self { separate, filter }
    }

    /// Sets the drives of `wave` for this `step`, from 0.
    pub fn prepare(&self, case: &Case, step: usize, wave: &mut Wave<T>) {
        for (index, (signal, separate)) in case.signals.iter().zip(&self.separate).enumerate() {
            wave.drives[index].strength =
                match (signal.as_ref().filter(|signal| step < signal.samples), separate) {
                    (None, _) => T::zero(),
                    (Some(signal), None) => T::of(signal.values[step]),
                    (Some(signal), Some(separate)) => {
                        separate.pattern(signal, step, &self.filter, (wave, index));
                        T::one()
                    }
                };
        }
    }
}

impl<T: Float> Separate<T> {
    /// Sets the pattern of one of the wave's drives. Between steps, its total density is free to be used.
    fn pattern(
        &self,
        signal: &Signal,
        step: usize,
        filter: &Filter<T>,
        (wave, index): (&mut Wave<T>, usize),
    ) {
        let (count, Drive { pattern, .. }) = (signal.points.len(), &mut wave.drives[index]);
        spread(&mut wave.fields.total, &self.point_of, self.samples.slice(step * count..(step + 1) * count));
        wave.fft.filter(&wave.fields.total, filter, pattern);
    }
}

/// What a unit of the signal with this `index` adds in a step, to each part of the density or to a velocity.
fn scale(case: &Case, index: usize, cell: usize) -> f64 {
    let speed = case.material.sound_speed.at(cell);
    match index.checked_sub(1) {
        None => 2.0 * case.dt / (case.shape.len() as f64 * speed * case.spacing[case.p_normal]),
        Some(axis) => 2.0 * speed * case.dt / case.spacing[axis],
    }
}

#[offload]
fn spread<T: Real>(field: &mut [T], point_of: &[u32], values: &[T]) {
    for cell in 0..field.len() {
        let point = point_of[cell] as usize;
        field[cell] = if point < values.len() { values[point] } else { T::zero() };
    }
}
