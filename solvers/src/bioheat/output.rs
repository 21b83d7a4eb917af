//! A treatment's files: the arrays, and a picture of the plane through the hottest cell.

use super::LESION_DOSE;
use super::case::Case;
use super::tissue::Results;
use crate::common::watch;
use crate::io::Folder;
use crate::io::picture::{Picture, colorous};
use crate::{Float, Result};
use std::ops::Range;

/// A run without sensors lists its steps' times only if they are no more than this.
const MOST_TIMES: usize = 1 << 24;

pub fn write<T: Float>(folder: &mut Folder, case: &Case, results: &Results<T>) -> Result<()> {
    let Results { temperature, peak, dose, record } = results;
    let readings = [case.sensors.len(), case.steps()];
    let arrays = [
        ("T", "degC", &case.shape[..], &temperature[..]),
        ("T_peak", "degC", &case.shape, peak),
        ("cem43", "min", &case.shape, dose),
        ("sensor_data", "degC", &readings, record),
    ];
    case.grid().write_arrays(folder, &arrays, &case.sensors, &|file| {
        file.add("duration", "s", &[], &[case.duration()]);
        if !case.sensors.is_empty() || case.steps() <= MOST_TIMES {
            file.add("time", "s", &[case.steps()], &times(case));
        }
    })?;
    case.grid().write_vtk(folder, "bioheat.vtk", &[("T", temperature), ("cem43", dose), ("T_peak", peak)])?;
    picture(case, results, case.steps(), |picture| {
        watch::show(picture, &[]);
        folder.write("bioheat.png", |out| picture.write(out))
    })
}

/// The time at the end of each step.
fn times(case: &Case) -> Vec<f64> {
    let mut times = Vec::with_capacity(case.steps());
    for phase in &case.phases {
        let start = times.last().copied().unwrap_or(0.0);
        times.extend((1..=phase.steps).map(|step| start + phase.dt * step as f64));
    }
    times
}

/// Gives a watcher the tissue as it is after `steps`.
pub fn show<T: Float>(case: &Case, results: &Results<T>, steps: usize) {
    picture(case, results, steps, |picture| watch::show(picture, &[]));
}

fn picture<T: Float, R>(
    case: &Case,
    results: &Results<T>,
    steps: usize,
    draw: impl FnOnce(&Picture<T>) -> R,
) -> R {
    let plane = case.grid().plane_through(&results.temperature, |celsius| celsius);
    let temperature: Vec<T> = plane.cells().map(|cell| results.temperature[cell]).collect();
    // The dose grows exponentially with the temperature, and an outline is drawn from a smooth field.
    let log_dose: Vec<T> =
        plane.cells().map(|cell| T::of(results.dose[cell].into().clamp(1e-30, 1e30).ln())).collect();
    let taken = |span: Range<usize>| (steps.clamp(span.start, span.end) - span.start) as f64;
    let seconds: f64 = case.spans().map(|(phase, span)| phase.dt * taken(span)).sum();
    draw(&plane.picture(
        [&format!("{seconds:.1} s"), "; the lesion is outlined"],
        ("temperature (°C)", colorous::INFERNO),
        &temperature,
        Some((&log_dose, LESION_DOSE.ln())),
    ))
}
