//! The memory that a run needs, checked before any of it is allocated.

use super::case::{Case, Signal};
use crate::common::require;
use crate::{Float, Result, grid};

/// What a case has beyond the fields of a lossless, linear wave.
pub struct Extras {
    /// Arrays of the grid's size.
    fields: usize,
    /// Tables of gains.
    gains: usize,
    /// Other arrays, in numbers.
    others: Vec<f64>,
    /// Fields in `f64` that the host has yet to make.
    inputs: usize,
}

impl Extras {
    /// The built-in case absorbs, disperses, is nonlinear, has one source, and finds its heat.
    pub fn of_skull(steps: usize) -> Self {
        Self { fields: 7, gains: 3, others: vec![steps as f64], inputs: Case::SKULL_FIELDS }
    }

    pub fn of(case: &Case) -> Self {
        let (material, signals) = (&case.material, case.signals.iter().flatten());
        let losses = material.absorption.as_ref().map_or(0, |law| 1 + usize::from(law.disperses()));
        // A signal has its pattern and its points' places, and an initial pressure is smoothed from a copy.
        let pairs = signals.clone().count() + case.p0.iter().len() + case.heating.iter().len();
        let (sensors, record) = (case.sensors.len() as f64, case.record);
        let rows = if record.p { sensors * case.recorded_steps() as f64 } else { 0.0 };
        let samples = signals.map(|signal: &Signal| signal.values.len() as f64);
        Self {
            fields: losses + material.b_on_a.iter().len() + 2 * pairs,
            gains: losses + 1,
            others: samples.chain([rows, 2.0 * sensors, sensors, sensors, sensors]).collect(),
            inputs: 0,
        }
    }
}

pub fn require_memory<T: Float>(shape: &[usize], extras: Extras) -> Result<()> {
    let (axes, cells) = (shape.len(), shape.iter().map(|&n| n as f64).product::<f64>());
    let bytes = |numbers: f64| numbers * size_of::<T>() as f64;
    // The velocity, the density, the volume and the filters' results; then p, the total density, c² and ρ0.
    let by_axis = [axes, axes, axes, axes.max(2)].map(|fields| fields as f64 * cells);
    let numbers = [&by_axis[..], &vec![cells; 4 + extras.fields], &extras.others].concat();
    // The results are copied once for the files, and again inside the HDF5 or the VTK writer.
    let host =
        bytes(6.0 * cells + 2.0 * extras.others.iter().sum::<f64>()) + 8.0 * extras.inputs as f64 * cells;
    grid::require_memory::<T>(
        shape,
        numbers.into_iter().map(bytes).collect(),
        (axes, 1 + extras.gains),
        host,
    )?;
    require!(cells < u32::MAX as f64, "the grid must have fewer than 2³² cells");
    Ok(())
}
