//! The `[source]` of a case file in; the case's initial pressure and its signals out.

use super::{Case, Signal};
use crate::Result;
use crate::common::warn;
use crate::grid::reader::{Allowed, Reader};
use crate::grid::{Field, indices};
use crate::io::entry::{Entry, Section};

const VELOCITIES: [&str; 3] = ["ux", "uy", "uz"];
/// Within these bounds, a sum of squares fits an `f32`.
const AMPLITUDE: Allowed = ("between ±1e12", |x| x.abs() <= 1e12);
/// An initial pressure whose share in the absorbing layer is below this is only the tail of one outside it.
const TAIL: f64 = 0.01;

pub fn read_sources(case: &mut Case, fields: &Reader, source: Section) -> Result<()> {
    let any_of = |keys: &[&'static str]| keys.iter().find_map(|key| source.get(key));
    if let Some(entry) = source.get("p0") {
        if let Some(other) = any_of(&["p_mask", "p"]) {
            return Err(entry.error(format_args!("cannot be given together with {}", other.key)));
        }
        let p0 = fields.read(entry, AMPLITUDE)?;
        check_initial(case, &p0, entry)?;
        case.p0 = Some(p0);
    }
    case.smooth_p0 = source.get("smooth_p0").map_or(Ok(true), Entry::flag)?;
    if any_of(&["p_mask", "p"]).is_some() {
        let points = read_points(case, fields, source.need("p_mask")?)?;
        case.signals[0] = Some(read_signal(fields, source.need("p")?, points)?);
        case.p_normal = read_normal(case, source)?;
    }
    if let Some(extra) = any_of(&VELOCITIES[case.shape.len()..]) {
        return Err(extra.error(format_args!("is along an axis that a grid of shape {:?} lacks", case.shape)));
    }
    if any_of(&VELOCITIES).is_some() {
        let points = read_points(case, fields, source.need("u_mask")?)?;
        for (signal, key) in case.signals[1..].iter_mut().zip(VELOCITIES) {
            *signal = source.get(key).map(|entry| read_signal(fields, entry, points.clone())).transpose()?;
        }
    } else if let Some(mask) = source.get("u_mask") {
        return Err(mask.error("needs `ux`, `uy` or `uz`"));
    }
    if case.p0.is_none() && case.signals.iter().all(Option::is_none) {
        return Err(source.entry.error("needs `p0`, or `p_mask` and `p`, or `u_mask` and a velocity"));
    }
    Ok(())
}

/// A plane wave or a Gaussian may reach into the absorbing layer, but its peak must be outside.
fn check_initial(case: &Case, p0: &Field, entry: Entry) -> Result<()> {
    let mut greatest = [0.0f64; 2];
    for (cell, value) in p0.0.iter().enumerate().filter(|_| !p0.is_uniform()) {
        let side = &mut greatest[usize::from(case.layer_of(cell).is_some())];
        *side = side.max(value.abs());
    }
    let [outside, inside] = greatest;
    if inside > 2.0 * outside {
        return Err(entry.error(format_args!("has its peak in {ADVICE}")));
    }
    if inside > TAIL * outside {
        let share = 100.0 * inside / outside.max(inside);
        warn(format!(
            "p0 has {share:.0}% of its peak in the absorbing layer (PML), which damps that part at once"
        ));
    }
    Ok(())
}

const ADVICE: &str = "the absorbing layer (PML), where a source delivers almost nothing. The layer is the outermost \
                      pml_size cells; move the source, or enlarge the grid";

fn read_points(case: &Case, fields: &Reader, mask: Entry) -> Result<Vec<usize>> {
    let points = fields.some_points(mask)?;
    match points.iter().find(|&&cell| case.layer_of(cell).is_some()) {
        None => Ok(points),
        Some(&cell) => {
            let place = &indices(cell, &case.shape)[..case.shape.len()];
            Err(mask.error(format_args!("has the cell {place:?} in {ADVICE}")))
        }
    }
}

fn read_normal(case: &Case, source: Section) -> Result<usize> {
    let Some(entry) = source.get("p_normal") else {
        return match case.spacing.iter().all(|dx| (dx / case.spacing[0] - 1.0).abs() < 1e-9) {
            true => Ok(0),
            false => Err(source.entry.error(
                "needs `p_normal`, the axis that the source faces, because the spacings are unequal and its strength \
                 depends on which is taken",
            )),
        };
    };
    let axis = (0..case.shape.len()).find(|&axis| entry.number() == Some(axis as f64));
    axis.ok_or_else(|| entry.must_be(&format!("an axis from 0 to {}", case.shape.len() - 1)))
}

fn read_signal(fields: &Reader, entry: Entry, points: Vec<usize>) -> Result<Signal> {
    let Some(name) = entry.text().filter(|name| !entry.is_quoted_number() && !name.trim().is_empty()) else {
        return Err(entry.must_be(r#"a signal in "file.npy" or "file.h5:/dataset""#));
    };
    let (array, count) = (fields.array(entry, name)?, points.len());
    let samples = match array.shape[..] {
        [rows, samples] if rows == count => samples,
        // MATLAB has no arrays of fewer than two axes.
        [samples] | [1, samples] | [samples, 1] => samples,
        ref shape => {
            let hint = if shape.len() == 2 && shape[1] == count { "; transpose it" } else { "" };
            return Err(entry.error(format_args!(
                "must be one vector, or have a row for each of its mask's {count} points, and {name} has shape \
                 {shape:?}{hint}"
            )));
        }
    };
    if samples == 0 {
        return Err(entry.error(format_args!("has no samples in {name}")));
    }
    if let Some(at) = array.data.iter().position(|&value| !AMPLITUDE.1(value)) {
        let (wanted, value, sample) = (AMPLITUDE.0, array.data[at], at % samples);
        return Err(
            entry.error(format_args!("must be {wanted}, but {name} has {value:?} at sample {sample}"))
        );
    }
    Ok(Signal { points, values: array.data, samples })
}
