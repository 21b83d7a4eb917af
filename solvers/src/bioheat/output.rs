//! A treatment's files: the arrays, and a picture of the plane through the hottest cell.

use super::case::{Case, cell, indices};
use super::engine::Sample;
use super::tissue::Results;
use super::{LESION_DOSE, extents};
use crate::Result;
use crate::common::watch;
use crate::io::picture::{Contours, Picture, Samples, colorous};
use crate::io::vtk::{self, Field, Geometry};
use crate::io::{Folder, hdf5, npy};
use rayon::prelude::*;
use std::ops::Range;

/// A run without sensors lists its steps' times only if they are no more than this.
const MOST_TIMES: usize = 1 << 24;

pub fn write<T: Sample>(folder: &mut Folder, case: &Case, results: &Results<T>) -> Result<()> {
    let Results { temperature, peak, dose, record } = results;
    let readings = [case.sensors.len(), case.steps()];
    let arrays = [
        ("T", "degC", &case.shape[..], &temperature[..]),
        ("T_peak", "degC", &case.shape, peak),
        ("cem43", "min", &case.shape, dose),
        ("sensor_data", "degC", &readings, record),
    ];
    for (name, _, shape, values) in arrays {
        folder.write(&format!("{name}.npy"), |out| npy::write(out, shape, values))?;
    }
    folder.write("result.h5", |out| {
        let mut file = hdf5::Writer::new(&case.spacing);
        arrays.into_iter().for_each(|(name, units, shape, values)| file.add(name, units, shape, values));
        file.add("duration", "s", &[], &[case.duration()]);
        if !case.sensors.is_empty() || case.steps() <= MOST_TIMES {
            file.add("time", "s", &[case.steps()], &times(case));
        }
        let axes = case.shape.len();
        let position = |&cell| {
            indices(cell, &case.shape).into_iter().zip(&case.spacing).map(|(index, dx)| index as f64 * dx)
        };
        let positions: Vec<_> = case.sensors.iter().flat_map(position).collect();
        file.add("sensor_positions", "m", &[case.sensors.len(), axes], &positions);
        file.finish(out)
    })?;

    let points = points(case);
    let spacing = std::array::from_fn(|axis| *case.spacing.get(axis).unwrap_or(&case.spacing[0]));
    let [temperature, peak, dose] = [temperature, peak, dose].map(|field| x_fastest(field, points));
    folder.write("bioheat.vtk", |out| {
        let grid = Geometry::Grid { points, origin: [0.0; 3], spacing };
        let fields = [("T", &temperature), ("cem43", &dose), ("T_peak", &peak)];
        vtk::write(out, grid, &fields.map(|(name, values)| Field::Scalar(name, values)))
    })?;
    picture(case, case.steps(), &temperature, &dose, |picture| {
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
pub fn show<T: Sample>(case: &Case, results: &Results<T>, steps: usize) {
    let [temperature, dose] =
        [&results.temperature[..], &results.dose].map(|field| x_fastest(field, points(case)));
    picture(case, steps, &temperature, &dose, |picture| watch::show(picture, &[]));
}

fn points(case: &Case) -> [usize; 3] {
    std::array::from_fn(|axis| case.shape.get(axis).copied().unwrap_or(1))
}

fn x_fastest<T: Sample>(field: &[T], [nx, ny, nz]: [usize; 3]) -> Vec<T> {
    let value = |position| {
        let [z, y, x] = indices(position, &[nz, ny, nx]);
        field[cell([x, y, z], &[nx, ny, nz])]
    };
    (0..field.len()).into_par_iter().map(value).collect()
}

/// In the fields x varies fastest.
fn picture<T: Sample, R>(
    case: &Case,
    steps: usize,
    temperature: &[T],
    dose: &[T],
    draw: impl FnOnce(&Picture<T>) -> R,
) -> R {
    let [nx, ny, nz] = points(case);
    let celsius = |cell: &usize| -> f64 { temperature[*cell].into() };
    let z = (0..temperature.len()).max_by(|a, b| celsius(a).total_cmp(&celsius(b))).unwrap_or(0) / (nx * ny);
    let plane = z * nx * ny..(z + 1) * nx * ny;
    // The dose grows exponentially with the temperature, and an outline is drawn from a smooth field.
    let log_dose: Vec<T> =
        dose[plane.clone()].iter().map(|&dose| T::of(dose.into().clamp(1e-30, 1e30).ln())).collect();
    let millimetres = |axis: usize, cells: f64| 1e3 * case.spacing[axis] * cells;
    let edges = |axis: usize| millimetres(axis, -0.5)..millimetres(axis, case.shape[axis] as f64 - 0.5);
    let taken = |span: Range<usize>| (steps.clamp(span.start, span.end) - span.start) as f64;
    let seconds: f64 = case.spans().map(|(phase, span)| phase.dt * taken(span)).sum();
    let place = if nz > 1 { format!(", z = {:.1} mm", millimetres(2, z as f64)) } else { String::new() };
    let is_line = case.shape.len() == 1;
    let picture = Picture {
        title: format!("{} cells after {seconds:.1} s{place}; the lesion is outlined", extents(&case.shape)),
        labels: ["x (mm)", if is_line { "" } else { "y (mm)" }, "temperature (°C)"],
        x: edges(0),
        y: if is_line { 0.0..millimetres(0, nx as f64 / 4.0) } else { edges(1) },
        field: Samples { values: &temperature[plane], nx },
        gradient: colorous::INFERNO,
        limits: None,
        contours: Some(Contours { of: Samples { values: &log_dose, nx }, levels: vec![LESION_DOSE.ln()] }),
        lines: Vec::new(),
    };
    draw(&picture)
}
