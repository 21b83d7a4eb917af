//! The acoustic rows of the comparison: one step of the built-in case in `f32`, which is heterogeneous, absorbing and
//! nonlinear, with its source but no sensors.
//!
//! The serial version is the single source as plain Rust, with rustfft on one thread.

use super::case::Case as Scene;
use super::state::State;
use super::twin;
use super::wave::Wave;
use crate::compare::case::{Case, Kind, Setup, Versions, Work, difference};
use crate::compare::lines;
use crate::{Kernels, Result};
use hetdsl::Device;
use std::rc::Rc;

/// More steps than any timing takes.
const STEPS: usize = 1 << 20;

/// Each version has tables of its own, so it makes its state at its first run.
type Run = Option<State<f32>>;

pub fn square(setup: &Setup) -> Result<Versions> {
    versions(setup, &[setup.size; 2], "²")
}

pub fn cube(setup: &Setup) -> Result<Versions> {
    versions(setup, &[setup.size; 3], "³")
}

fn versions(setup: &Setup, shape: &[usize], exponent: &str) -> Result<Versions> {
    let (axes, cells) = (shape.len() as f64, (setup.size as f64).powi(shape.len() as i32));
    // The case is in f64. A version has five arrays with a field for each axis, and as much again as eleven fields.
    let each = [vec![4.0 * axes * cells; 5], vec![4.0 * cells; 11]].concat();
    setup.require_memory(&[8.0 * cells; Scene::SKULL_FIELDS], &each)?;
    let mut scene = Scene::skull(shape, Some(STEPS));
    (scene.heating, scene.record.p) = (None, false);
    let work = Work {
        shape: format!("{}{exponent} f32", setup.size),
        amount: (cells, "cell"),
        operations: (5.0 + 3.0 * axes) * 2.5 * cells * cells.log2(),
        tolerance: 1e-5,
        extra_runs: 2,
        ..Work::default()
    };
    let differ =
        |a: &Run, b: &Run| a.iter().zip(b).map(|(a, b)| difference(&a.wave.fields.p, &b.wave.fields.p)).sum();
    let (mut case, scene) = (Case::new(setup, work, || Ok(None), differ), Rc::new(scene));

    // Neither count has the transform, which other solvers share.
    let single_source =
        lines::functions(include_str!("physics.rs"), &["step", "accelerate", "push", "compress", "pressure"]);
    let versions = [
        (Kind::Serial, "seq".parse()?, single_source),
        (Kind::SingleSource, Device::default(), single_source),
        (Kind::HandWritten, Device::default(), twin::SOURCES.map(lines::file).iter().sum()),
    ];
    for (kind, device, lines) in versions {
        let kernels = if kind == Kind::HandWritten { Kernels::HandWritten } else { Kernels::SingleSource };
        let scene = scene.clone();
        let step = move |run: &mut Run| match run {
            Some(state) => state.step(&scene),
            None => run.insert(start(&scene, kernels)?).step(&scene),
        };
        case.add(kind, "", lines, || Ok(move |run: &mut Run| Device::run(&device, || step(run))))?;
    }
    Ok(case.finish())
}

/// With waves everywhere, so that a few steps check every term in every tissue.
fn start(scene: &Scene, kernels: Kernels) -> Result<State<f32>> {
    let mut state = State::new(scene, Wave::new(scene, kernels)?)?;
    state.wave.press(scene, &|cell| 1e6 * (cell as f64).sin());
    Ok(state)
}
