//! Acoustics against analytic solutions, an independent reference and k-Wave's results, and its files.

mod files;
mod heating;
mod k_wave;
mod physics;
mod reference;

use crate::support::{Finished, hetsolve_with, parallel_versions};
use hetsolve::Kernels;
use hetsolve::io::npy;
use std::path::PathBuf;
use tempfile::TempDir;

/// A folder with a case file and its arrays.
struct Scene(TempDir);

impl Scene {
    fn new(case: &str) -> Self {
        Self(tempfile::tempdir().unwrap()).stating(case)
    }

    fn stating(self, case: &str) -> Self {
        std::fs::write(self.path("case.toml"), case).unwrap();
        self
    }

    /// With `name.npy`, whose values are a function of their place in C order.
    fn with(self, name: &str, shape: &[usize], value: impl Fn(usize) -> f64) -> Self {
        let values: Vec<_> = (0..shape.iter().product()).map(value).collect();
        npy::write(&mut std::fs::File::create(self.path(&format!("{name}.npy"))).unwrap(), shape, &values)
            .unwrap();
        self
    }

    fn marking(self, name: &str, shape: &[usize], cells: &[usize]) -> Self {
        self.with(name, shape, |cell| cells.contains(&cell).into())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, flags: &str) -> Finished {
        hetsolve_with(&format!("acoustic {{}} --json {flags}"), &[&self.path("case.toml")])
    }
}

/// The flags of each way to run it.
fn versions() -> Vec<String> {
    let name = |kernels| if kernels == Kernels::HandWritten { "hand-written" } else { "single-source" };
    parallel_versions()
        .into_iter()
        .map(|(device, kernels)| format!("--device {device} --kernels {}", name(kernels)))
        .collect()
}

/// The largest difference, over the largest magnitude that is expected.
fn error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().all(|value| value.is_finite()));
    peak(found.iter().zip(expected).map(|(a, b)| a - b)) / peak(expected.iter().copied())
}

fn peak(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |peak, value| peak.max(value.abs()))
}

/// A sine of 1 MHz, sampled every `dt`, that rises over three periods.
fn tone(amplitude: f64, dt: f64) -> impl Fn(usize) -> f64 {
    move |step| {
        let periods = 1e6 * dt * step as f64;
        let rise = 0.5 - 0.5 * (std::f64::consts::PI * (periods / 3.0).min(1.0)).cos();
        amplitude * rise * (std::f64::consts::TAU * periods).sin()
    }
}
