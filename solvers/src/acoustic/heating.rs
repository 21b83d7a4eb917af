//! The heat that a steady wave leaves in each cell, as a source for the bioheat solver.
//!
//! ```text
//! Q = α0·(2πf)^y·P²/(ρ0·c),   P = √2·p_rms over whole periods
//! ```

use super::case::{Case, Heating};
use crate::Float;
use crate::grid::tabulated;
use hetdsl::{Buffer, Real, offload};
use std::f64::consts::TAU;

/// The mean square of the pressure over the run's last periods, and over as many before them.
pub struct Exposure<T> {
    heating: Heating,
    pub last: Buffer<T>,
    pub earlier: Buffer<T>,
}

pub struct Heat<T> {
    /// In Pa.
    pub amplitude: Buffer<T>,
    /// In W/m³.
    pub source: Buffer<T>,
    /// The heat that differs between the two spans, cell by cell, as a share of all.
    pub unsteadiness: f64,
}

impl<T: Float> Exposure<T> {
    /// Its kernel is compiled on `p`, which must be zero.
    pub fn new(heating: Heating, p: &Buffer<T>) -> Self {
        let [mut last, earlier] = [(); 2].map(|()| Buffer::filled(T::zero(), p.len()));
        add_squares(&mut last, p, T::zero());
        Self { heating, last, earlier }
    }

    /// Takes the pressure of a step after which so many are `left`.
    pub fn listen(&mut self, dt: f64, left: usize, p: &Buffer<T>) {
        let span = self.heating.steps(dt);
        for (mean, start) in [(&mut self.last, 0.0), (&mut self.earlier, span)] {
            // A step at the edge of a span counts for its part within it.
            let share = (left as f64 + 1.0).min(start + span) - (left as f64).max(start);
            if share > 0.0 {
                add_squares(mean, p, T::of(share / span));
            }
        }
    }

    pub fn heat(&self, case: &Case) -> Heat<T> {
        let (material, last, earlier) = (&case.material, &self.last[..], &self.earlier[..]);
        let law = material.absorption.as_ref().expect("a case with heating absorbs");
        let rate = 2.0 * (TAU * self.heating.frequency).powf(law.power);
        let heat = |cell: usize, square: T| {
            rate * law.nepers(cell) * square.into()
                / (material.density.at(cell) * material.sound_speed.at(cell))
        };
        let source = tabulated(last.len(), &|cell| heat(cell, last[cell]));
        let change = tabulated(last.len(), &|cell| heat(cell, (last[cell] - earlier[cell]).abs()));
        let sum = |field: &[T]| field.iter().map(|&value| value.into()).sum::<f64>();
        Heat {
            amplitude: tabulated(last.len(), &|cell| (2.0 * last[cell].into()).sqrt()),
            unsteadiness: sum(&change) / sum(&source).max(f64::MIN_POSITIVE),
            source,
        }
    }
}

#[offload]
fn add_squares<T: Real>(mean: &mut [T], p: &[T], weight: T) {
    for cell in 0..mean.len() {
        mean[cell] += weight * p[cell] * p[cell];
    }
}
