//! What the method multiplies each wave by, as functions of its frequencies, and as filters.

use super::case::Case;
use super::physics::Operators;
use crate::Float;
use hetdsl::Complex;
use hetdsl::fft::Filter;
use std::f64::consts::{PI, TAU};

#[derive(Clone, Copy)]
pub struct Multipliers {
    /// The wave number of one period in the grid, for each axis.
    fundamental: [f64; 3],
    spacing: [f64; 3],
    /// cref·dt/2
    half_step: f64,
    power: f64,
}

impl Multipliers {
    pub fn new(case: &Case, dt: f64) -> Self {
        let spacing = [0, 1, 2].map(|axis| case.spacing.get(axis).copied().unwrap_or(1.0));
        Self {
            fundamental: [0, 1, 2]
                .map(|axis| case.shape.get(axis).map_or(0.0, |&n| TAU / (n as f64 * spacing[axis]))),
            spacing,
            half_step: case.material.reference_speed * dt / 2.0,
            power: case.material.absorption.as_ref().map_or(2.0, |law| law.power),
        }
    }

    /// |k|
    fn magnitude(self, frequencies: [f64; 3]) -> f64 {
        frequencies.iter().zip(self.fundamental).map(|(n, k)| (n * k).powi(2)).sum::<f64>().sqrt()
    }

    /// The correction that makes the time stepping exact at the reference speed.
    pub fn kappa(self, frequencies: [f64; 3]) -> f64 {
        let theta = self.half_step * self.magnitude(frequencies);
        if theta > 0.0 { theta.sin() / theta } else { 1.0 }
    }

    /// The same for a source.
    pub fn cosine(self, frequencies: [f64; 3]) -> f64 {
        (self.half_step * self.magnitude(frequencies)).cos()
    }

    /// The derivative along `axis`, half a cell further on the `side`, which is 1 or −1.
    pub fn derivative(self, axis: usize, frequency: f64, side: f64) -> Complex<f64> {
        let k = frequency * self.fundamental[axis];
        Complex::new(0.0, k) * Complex::cis(side * k * self.spacing[axis] / 2.0)
    }

    /// |k|^(y − less), where a negative power of 0 is 0.
    pub fn power(self, frequencies: [f64; 3], less: f64) -> f64 {
        let k = self.magnitude(frequencies);
        if k == 0.0 && self.power < less { 0.0 } else { k.powf(self.power - less) }
    }

    pub fn operators<T: Float>(self, shape: &[usize]) -> Operators<T> {
        let kappa = Filter::new(shape, move |k| self.kappa(k));
        let derivative = |axes, side| kappa.along(axes, |axis, k| self.derivative(axis, k, side));
        let power = |less| Filter::new(shape, move |k| self.power(k, less));
        Operators {
            gradient: derivative(0..shape.len(), 1.0),
            derivatives: (0..shape.len()).map(|axis| derivative(axis..axis + 1, -1.0)).collect(),
            absorption: power(2.0),
            dispersion: power(1.0),
        }
    }
}

/// Blackman's window, turned about the origin. Like k-Wave's, it is interpolated between whole radii.
pub fn smoothing<T: Float>(shape: &[usize]) -> Filter<T> {
    let halves = [0, 1, 2].map(|axis| shape.get(axis).map_or(1, |n| (n / 2).max(1)) as f64);
    let reach = halves.into_iter().fold(1.0, f64::max);
    let window = move |q: f64| 0.42 + 0.5 * (PI * q / reach).cos() + 0.08 * (TAU * q / reach).cos();
    Filter::new(shape, move |frequencies| {
        let squares: f64 = frequencies.iter().zip(halves).map(|(n, half)| (n / half).powi(2)).sum();
        let radius = reach * squares.sqrt().min(1.0);
        let (below, above) = (window(radius.floor()), window(radius.floor() + 1.0));
        below + radius.fract() * (above - below)
    })
}
