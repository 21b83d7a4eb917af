//! How fast a case's temperature can change on its grid, which is what limits a step.

use super::case::Case;
use super::physics::Decay;
use crate::grid::Field;
use std::f64::consts::TAU;

/// No wave changes by more than this share in a step that needs no trial: its error is then at most half of that.
const SURELY_SHORT: f64 = 0.01;

pub struct Rates {
    /// The decay for which the time stepping is exact.
    pub reference: Decay<f64>,
    /// A bound on the decay, from the least heat capacity together with the greatest conductivity.
    pub bound: Decay<f64>,
    /// That of the slow cells: the harmonic mean over those that have any.
    pub typical: Decay<f64>,
    /// The greatest diffusivity of any cell.
    greatest_diffusion: f64,
    /// The largest |k|².
    finest: f64,
    is_homogeneous: bool,
}

impl Rates {
    /// `shape` and `spacing` are those of the periodic grid.
    pub fn new(case: &Case, shape: &[usize], spacing: &[f64]) -> Self {
        let diffusion = case.p1.with(&case.p2, |p1, p2| p1 * p2);
        let harmonic_mean = |field: &Field| {
            let positive = field.0.iter().filter(|&&value| value > 0.0);
            let (count, sum) =
                positive.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value.recip()));
            if count > 0.0 { count / sum } else { 0.0 }
        };
        let highest = |(&n, dx): (&usize, &f64)| TAU * (n / 2) as f64 / (n as f64 * dx);
        let is_perfused = case.perfusion.min() > 0.0;
        Self {
            reference: Decay {
                diffusion: case.diffusion_reference.of(&diffusion),
                perfusion: if is_perfused { case.perfusion_reference.of(&case.perfusion) } else { 0.0 },
            },
            bound: Decay { diffusion: case.p1.max() * case.p2.max(), perfusion: case.perfusion.max() },
            typical: Decay {
                diffusion: harmonic_mean(&diffusion),
                perfusion: harmonic_mean(&case.perfusion),
            },
            greatest_diffusion: diffusion.max(),
            finest: shape.iter().zip(spacing).map(|axis| highest(axis).powi(2)).sum(),
            is_homogeneous: case.is_homogeneous(),
        }
    }

    /// Whether a step of any length is exact.
    pub fn are_exact(&self) -> bool {
        let (reference, own) = (self.reference, self.bound);
        self.is_homogeneous && reference.diffusion == own.diffusion && reference.perfusion == own.perfusion
    }

    /// The longest time step at which diffusion is sure to be stable, unless every step is.
    pub fn stable_step(&self) -> Option<f64> {
        let (reference, fastest) = (self.reference.diffusion, self.bound.diffusion);
        let slowness =
            if reference > 0.0 { -(-2.0 * reference / fastest).ln_1p() / reference } else { 2.0 / fastest };
        (reference < fastest / 2.0).then_some(slowness / self.finest)
    }

    /// The sub-steps in `dt` that are enough whatever the temperature looks like.
    pub fn sure_substeps(&self, dt: f64) -> usize {
        if self.are_exact() {
            return 1;
        }
        let diffusion = self.reference.diffusion.max(self.greatest_diffusion);
        let rate = diffusion * self.finest + self.reference.perfusion.max(self.bound.perfusion);
        let for_stability = self.stable_step().map_or(0.0, |limit| 1.1 * dt / limit);
        (dt * rate / SURELY_SHORT).max(for_stability).ceil().max(1.0) as usize
    }

    /// By how much a long step slows the slow cells, since it is made for the reference.
    pub fn contrast(&self) -> f64 {
        let ratio = |reference: f64, typical: f64| if typical > 0.0 { reference / typical } else { 1.0 };
        let (reference, typical) = (self.reference, self.typical);
        ratio(reference.diffusion, typical.diffusion).max(ratio(reference.perfusion, typical.perfusion))
    }
}
