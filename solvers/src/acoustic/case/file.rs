//! A case file and the arrays that it names in; a checked [`Case`] out. The keys are k-Wave's.

use super::signals::read_sources;
use super::{Absorption, Case, Heating, Layer, Material, Record, Timing};
use crate::Result;
use crate::common::warn;
use crate::grid::reader::{Allowed, NOT_NEGATIVE, Reader, extents};
use crate::io::checkpoint::Defaults;
use crate::io::entry::{Entry, Section, Source};
use crate::io::text::Lines;
use std::path::Path;

const MEDIUM: [&str; 6] = ["sound_speed", "density", "BonA", "alpha_coeff", "alpha_power", "sound_speed_ref"];
const SOURCE: [&str; 9] = ["p0", "smooth_p0", "p_mask", "p", "p_normal", "u_mask", "ux", "uy", "uz"];

/// Within these bounds, a square times a pressure fits an `f32`.
const MODERATE: Allowed = ("positive, from 1e-9 to 1e9", |x| (1e-9..=1e9).contains(&x));
/// The share by which dispersion may change c².
const MOST_DISPERSION: f64 = 0.1;
const DEFAULT_PERIODS: usize = 3;
/// The mean square of a sine is right only with more than two samples a period.
const LEAST_STEPS_A_PERIOD: f64 = 4.0;

impl Case {
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source { path, text: &Lines::open(path)?.text()? };
        let root = Entry { source, key: "the case", value: &source.parse()? };
        parse(root.section(&["grid", "time", "medium", "source", "sensor", "heating"])?)
    }
}

fn parse(root: Section) -> Result<Case> {
    let optional = |key, known: &[&str]| root.get(key).map(|entry| entry.section(known)).transpose();
    let grid = root.need("grid")?.section(&["shape", "spacing", "pml_size", "pml_alpha"])?;
    let medium = root.need("medium")?.section(&MEDIUM)?;
    let source = root.need("source")?.section(&SOURCE)?;
    let time = optional("time", &["steps", "dt"])?;
    let sensor = optional("sensor", &["mask", "record", "record_start_index"])?;
    let heating = optional("heating", &["frequency", "periods"])?;

    let (shape, spacing) = extents(grid)?;
    let fields = Reader::new(&shape, Defaults::Current);
    let mut case = Case::silent(&shape, spacing, read_layers(grid, &shape)?, read_material(&fields, medium)?);
    require_little_dispersion(&case, medium)?;
    read_sources(&mut case, &fields, source)?;
    match time {
        Some(time) => {
            (case.dt, case.steps) = (time.need("dt")?.positive()?, time.need("steps")?.count()?);
            case.timing = Timing::Given;
        }
        None if case.signals.iter().any(Option::is_some) => {
            return Err(root.entry.error("needs `time`, with the `dt` of its signals and the `steps`"));
        }
        None => case.time_by_default(1.0),
    }
    sensor.map_or(Ok(()), |sensor| read_sensors(&mut case, &fields, sensor))?;
    case.heating = heating.map(|heating| read_heating(&case, heating)).transpose()?;
    case.files = fields.into_files();
    Ok(case)
}

fn read_layers(grid: Section, shape: &[usize]) -> Result<Vec<Layer>> {
    let by_axis = |key, default: f64, (wanted, allows): Allowed| {
        let Some(entry) = grid.get(key) else { return Ok(vec![default; shape.len()]) };
        let number = |item: Entry| item.number().filter(|&x| allows(x)).ok_or_else(|| item.must_be(wanted));
        let numbers: Vec<_> = entry.items().into_iter().map(number).collect::<Result<_>>()?;
        match entry.number() {
            Some(number) => Ok(vec![number; shape.len()]),
            None if numbers.len() == shape.len() => Ok(numbers),
            None => Err(entry.must_be(&format!("a number, or a list of {} like the shape", shape.len()))),
        }
    };
    let whole: Allowed = ("a whole number from 0 up", |x| x >= 0.0 && x.fract() == 0.0);
    let sizes = by_axis("pml_size", Layer::default_size(shape.len()) as f64, whole)?;
    let alphas =
        by_axis("pml_alpha", Layer::ALPHA, ("a number from 0 to 1e9", |x| (0.0..=1e9).contains(&x)))?;
    if let Some(axis) = (0..shape.len()).find(|&axis| 2.0 * sizes[axis] > shape[axis] as f64) {
        return Err(grid.get("pml_size").unwrap_or(grid.entry).fault(format_args!(
            "the absorbing layer (PML) lies inside the grid, and 2 × {} cells do not fit the {} of axis {axis}; \
             set a smaller pml_size, or enlarge the grid",
            sizes[axis], shape[axis]
        )));
    }
    Ok(sizes.into_iter().zip(alphas).map(|(size, alpha)| Layer { size: size as usize, alpha }).collect())
}

fn read_material(fields: &Reader, medium: Section) -> Result<Material> {
    let optional = |key| medium.get(key).map(|entry| fields.read(entry, NOT_NEGATIVE)).transpose();
    let power = |entry: Entry| {
        let power = entry.number().filter(|&y| (0.0..3.0).contains(&y) && y != 1.0);
        power.ok_or_else(|| {
            entry.must_be("a number from 0 to below 3, and not 1, where dispersion has no bound")
        })
    };
    medium.get("alpha_power").map(power).transpose()?;
    let absorption = match optional("alpha_coeff")? {
        Some(coefficient) => Some(Absorption { coefficient, power: power(medium.need("alpha_power")?)? }),
        None => None,
    };
    let sound_speed = fields.read(medium.need("sound_speed")?, MODERATE)?;
    Ok(Material {
        reference_speed: medium.get("sound_speed_ref").map_or(Ok(sound_speed.max()), Entry::positive)?,
        density: fields.read(medium.need("density")?, MODERATE)?,
        b_on_a: optional("BonA")?,
        sound_speed,
        absorption,
    })
}

fn require_little_dispersion(case: &Case, medium: Section) -> Result<()> {
    let Some(law) = case.material.absorption.as_ref().filter(|law| law.disperses()) else { return Ok(()) };
    let [_, eta] = law.greatest(&case.material.sound_speed);
    let at_ends = case.wave_numbers().into_iter().filter(|&k| k > 0.0).map(|k| eta * k.powf(law.power - 1.0));
    match at_ends.fold(0.0, f64::max) {
        share if share <= MOST_DISPERSION => Ok(()),
        share => Err(medium.need("alpha_power")?.error(format_args!(
            "of {} with this alpha_coeff gives a dispersion |η|·max|k|^(y−1) of {share:.3}, and over \
             {MOST_DISPERSION} that shifts the speed of sound; choose a power further from 1 and 3, with the \
             alpha_coeff that absorbs as much at your frequency. A power of 2 has no dispersion",
            law.power
        ))),
    }
}

fn read_sensors(case: &mut Case, fields: &Reader, sensor: Section) -> Result<()> {
    let mut record = Record { p: sensor.get("record").is_none(), start: 1, ..Record::default() };
    for item in sensor.get("record").into_iter().flat_map(Entry::items) {
        *match item.word().as_deref() {
            Some("p") => &mut record.p,
            Some("p_max") => &mut record.p_max,
            Some("p_rms") => &mut record.p_rms,
            Some("p_final") => &mut record.p_final,
            _ => return Err(item.must_be(r#"a list of "p", "p_max", "p_rms" and "p_final""#)),
        } = true;
    }
    if let Some(entry) = sensor.get("record_start_index") {
        record.start = entry.count()?;
        if record.start > case.steps {
            return Err(entry.must_be(&format!("at most the number of steps, which is {}", case.steps)));
        }
    }
    if record.p || record.p_max || record.p_rms {
        case.sensors = fields.some_points(sensor.need("mask")?)?;
    } else if !record.p_final {
        return Err(sensor.need("record")?.error("names nothing"));
    }
    let damped = case.sensors.iter().filter(|&&cell| case.layer_of(cell).is_some()).count();
    if damped > 0 {
        warn(format!(
            "{damped} of the {} sensors lie in the absorbing layer (PML), where the pressure is not physical",
            case.sensors.len()
        ));
    }
    case.record = record;
    Ok(())
}

fn read_heating(case: &Case, section: Section) -> Result<Heating> {
    if case.material.absorption.is_none() || case.signals.iter().all(Option::is_none) {
        return Err(section.entry.error("needs a medium with `alpha_coeff`, and a source with a signal"));
    }
    let frequency = section.need("frequency")?;
    let periods = section.get("periods").map_or(Ok(DEFAULT_PERIODS), Entry::count)?;
    let heating = Heating { frequency: frequency.positive()?, periods };
    let steps = heating.steps(case.dt);
    if steps < LEAST_STEPS_A_PERIOD * periods as f64 {
        let highest = 1.0 / (LEAST_STEPS_A_PERIOD * case.dt);
        return Err(frequency.must_be(&format!("at most {highest:.3e} Hz, to have four steps in a period")));
    }
    if 2.0 * steps.ceil() > case.steps as f64 {
        return Err(frequency.error(format_args!(
            "is in Hz, and heating needs twice {periods} periods of the steady wave, which are {} steps; the case has {}",
            2.0 * steps.ceil(),
            case.steps
        )));
    }
    Ok(heating)
}
