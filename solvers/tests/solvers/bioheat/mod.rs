//! Bioheat against analytic solutions, an independent reference and k-Wave's results, and its files.

mod defaults;
mod files;
mod k_wave;
mod physics;
pub mod reference;

use hetdsl::Device;
use hetsolve::io::npy;
use hetsolve::{Kernels, Options, Precision, Result, Summary, bioheat};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// A folder with a case file and its arrays.
struct Study(TempDir);

impl Study {
    fn new(case: impl AsRef<[u8]>) -> Self {
        let study = Self(tempfile::tempdir().unwrap());
        std::fs::write(study.path("case.toml"), case).unwrap();
        study
    }

    fn with(self, name: &str, shape: &[usize], values: &[f64]) -> Self {
        npy::write(&mut std::fs::File::create(self.path(name)).unwrap(), shape, values).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self) -> Result<Solved> {
        let version = (crate::support::device("cpu"), Kernels::SingleSource);
        solve(&self.path("case.toml"), version, Precision::F64, None)
    }

    /// Through the command, whose precision is `f32`.
    fn command(&self, flags: &str) -> crate::support::Finished {
        crate::support::hetsolve_with(&format!("bioheat {{}} --json {flags}"), &[&self.path("case.toml")])
    }
}

struct Solved {
    out: TempDir,
    summary: Summary,
}

impl Solved {
    fn array(&self, name: &str) -> npy::Array {
        npy::read(&self.out.path().join(format!("{name}.npy"))).unwrap()
    }
}

fn solve(
    case: &Path,
    (device, kernels): (Device, Kernels),
    precision: Precision,
    substeps: Option<usize>,
) -> Result<Solved> {
    let params = bioheat::Params { case: Some(case.into()), substeps, ..Default::default() };
    let mut options = Options::default();
    (options.device, options.precision, options.kernels) =
        (Some(device.to_string()), Some(precision), kernels);
    let out = tempfile::tempdir().unwrap();
    hetsolve::run(&params, &options, out.path()).map(|summary| Solved { out, summary })
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], absolute: f64, relative: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (cell, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= absolute + relative * b.abs(), "{what}: {a} for {b} in cell {cell}");
    }
}

/// A field in C order, from a function of a cell's indices.
fn field(shape: [usize; 3], value: impl Fn([f64; 3]) -> f64) -> Vec<f64> {
    ndarray::Array::from_shape_fn(shape, |(x, y, z)| value([x, y, z].map(|n| n as f64))).into_iter().collect()
}
