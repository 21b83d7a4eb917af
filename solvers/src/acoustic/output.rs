//! A run's files: what it recorded, its heat, and a picture of the plane through its greatest pressure.

use super::case::Case;
use super::heating::Heat;
use super::sensors::Readings;
use crate::common::watch;
use crate::io::Folder;
use crate::io::picture::{Picture, colorous};
use crate::{Float, Result};

pub fn write<T: Float>(
    folder: &mut Folder,
    case: &Case,
    (p_final, readings): (&[T], &Readings<T>),
    heat: Option<&Heat<T>>,
) -> Result<()> {
    let (rows, grid) = ([case.sensors.len(), case.recorded_steps()], case.grid());
    let mut arrays = vec![
        ("p", "Pa", &rows[..], &readings.p[..]),
        ("p_max", "Pa", &rows[..1], &readings.p_max),
        ("p_rms", "Pa", &rows[..1], &readings.p_rms),
        ("p_final", "Pa", grid.shape, if case.record.p_final { p_final } else { &[] }),
        ("p_amplitude", "Pa", grid.shape, heat.map_or(&[][..], |heat| &heat.amplitude)),
        ("Q", "W/m^3", grid.shape, heat.map_or(&[][..], |heat| &heat.source)),
    ];
    arrays.retain(|(.., values)| !values.is_empty());
    grid.write_arrays(folder, &arrays, &case.sensors, &|file| {
        file.add("dt", "s", &[], &[case.dt]);
        if case.record.p {
            let times: Vec<_> =
                (case.record.start..=case.steps).map(|step| (step - 1) as f64 * case.dt).collect();
            file.add("time", "s", &rows[1..], &times);
        }
    })?;

    let mut fields = vec![("p_final", p_final)];
    fields.extend(
        heat.into_iter().flat_map(|heat| [("p_amplitude", &heat.amplitude[..]), ("Q", &heat.source)]),
    );
    grid.write_vtk(folder, "acoustic.vtk", &fields)?;
    let (field, is_signed) = heat.map_or((p_final, true), |heat| (&heat.amplitude, false));
    picture(case, (field, is_signed), case.steps, |picture| {
        watch::show(picture, &[]);
        folder.write("acoustic.png", |out| picture.write(out))
    })
}

/// Gives a watcher the pressure as it is after `steps`.
pub fn show<T: Float>(case: &Case, p: &[T], steps: usize) {
    picture(case, (p, true), steps, |picture| watch::show(picture, &[]));
}

/// Of a pressure, which is signed, or of its amplitude. A medium whose speed varies is outlined.
fn picture<T: Float, R>(
    case: &Case,
    (field, is_signed): (&[T], bool),
    steps: usize,
    draw: impl FnOnce(&Picture<T>) -> R,
) -> R {
    let plane = case.grid().plane_through(field, T::abs);
    let peak = plane.cells().map(|cell| field[cell].abs().into()).fold(0.0, f64::max);
    let (unit, pascals) =
        [("MPa", 1e6), ("kPa", 1e3)].into_iter().find(|unit| peak >= unit.1).unwrap_or(("Pa", 1.0));
    let values: Vec<T> = plane.cells().map(|cell| field[cell] / T::of(pascals)).collect();
    let speed = &case.material.sound_speed;
    let speeds: Vec<T> = plane.cells().map(|cell| T::of(speed.at(cell))).collect();
    let (slowest, fastest) = (speed.min(), speed.max());
    let (quantity, colours) =
        if is_signed { ("pressure", colorous::TURBO) } else { ("amplitude", colorous::INFERNO) };
    let (label, moment) =
        (format!("{quantity} ({unit})"), format!("{:.1} µs", 1e6 * (steps - 1) as f64 * case.dt));
    let outlined = (slowest < fastest).then(|| (&speeds[..], slowest.midpoint(fastest)));
    let mut picture = plane.picture([&moment, ""], (&label, colours), &values, outlined);
    picture.limits = (is_signed && peak > 0.0).then(|| -peak / pascals..peak / pascals);
    draw(&picture)
}
