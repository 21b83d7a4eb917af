//! A case file and the arrays that it names in; a checked [`Case`] out. The keys are k-Wave's.

use super::phases::Phases;
use super::{ABSOLUTE_ZERO, Boundary, Case, Reference};
use crate::Result;
use crate::grid::Field;
use crate::grid::reader::{Allowed, FINITE, LARGEST, NOT_NEGATIVE, POSITIVE, Reader, extents};
use crate::io::checkpoint::Defaults;
use crate::io::entry::{Entry, Section, Source};
use crate::io::text::Lines;
use std::path::Path;

const BLOOD: [&str; 3] = ["blood_density", "blood_specific_heat", "blood_perfusion_rate"];
const MEDIUM: [&str; 11] = [
    "density",
    "specific_heat",
    "thermal_conductivity",
    "diffusion_coeff",
    "diffusion_coeff_ref",
    BLOOD[0],
    BLOOD[1],
    BLOOD[2],
    "blood_ambient_temperature",
    "perfusion_coeff",
    "perfusion_coeff_ref",
];

const CELSIUS: Allowed = ("a temperature in °C", |x| x > ABSOLUTE_ZERO);

impl Case {
    pub fn read(path: &Path, defaults: Defaults) -> Result<Self> {
        let source = Source { path, text: &Lines::open(path)?.text()? };
        let root = Entry { source, key: "the case", value: &source.parse()? };
        parse(root.section(&["grid", "medium", "source", "sensor", "phase"])?, defaults)
    }
}

fn parse(root: Section, defaults: Defaults) -> Result<Case> {
    let grid = root.need("grid")?.section(&["shape", "spacing", "boundary"])?;
    let medium = root.need("medium")?.section(&MEDIUM)?;
    let source = root.need("source")?.section(&["T0", "Q"])?;
    let sensor = root.get("sensor").map(|entry| entry.section(&["mask"])).transpose()?;
    let (shape, spacing) = extents(grid)?;
    let fields = Reader::new(&shape, defaults);

    let Medium { p1, p2, capacity, perfusion, arterial } = read_medium(&fields, medium)?;
    let read_source = |entry: Entry| {
        let heat = fields.read(entry, FINITE)?;
        Ok(capacity
            .as_ref()
            .map(|capacity| heat.with(capacity, |heat, capacity| heat / capacity))
            .unwrap_or(heat))
    };
    let mut phases = Phases::new(source.get("Q"), &read_source)?;
    let stated_phases = phases.add(root.need("phase")?)?;
    let Phases { list: phases, sources, .. } = phases;
    Ok(Case {
        boundary: grid.get("boundary").map_or(Ok(Boundary::Periodic), boundary)?,
        names_boundary: grid.get("boundary").is_some(),
        diffusion_reference: medium.get("diffusion_coeff_ref").map_or(Ok(Reference::Max), reference)?,
        perfusion_reference: medium.get("perfusion_coeff_ref").map_or(Ok(Reference::Max), reference)?,
        initial: fields.read(source.need("T0")?, CELSIUS)?,
        sensors: sensor.map_or(Ok(Vec::new()), |sensor| fields.points(sensor.need("mask")?))?,
        has_common_source: source.get("Q").is_some(),
        files: fields.into_files(),
        sources,
        shape,
        spacing,
        p1,
        p2,
        perfusion,
        arterial,
        phases,
        stated_phases,
    })
}

fn boundary(entry: Entry) -> Result<Boundary> {
    match entry.word().as_deref() {
        Some("periodic") => Ok(Boundary::Periodic),
        Some("insulating") => Ok(Boundary::Insulating),
        Some("conducting") => Ok(Boundary::Conducting),
        _ => Err(entry.must_be(r#""periodic", "insulating" or "conducting""#)),
    }
}

fn reference(entry: Entry) -> Result<Reference> {
    match (entry.word().as_deref(), entry.number()) {
        (Some("min"), _) => Ok(Reference::Min),
        (Some("mean"), _) => Ok(Reference::Mean),
        (Some("max"), _) => Ok(Reference::Max),
        (_, Some(value)) if (0.0..=LARGEST).contains(&value) => Ok(Reference::Value(value)),
        _ => Err(entry.must_be(r#""min", "mean", "max" or a number from 0 up"#)),
    }
}

struct Medium {
    p1: Field,
    p2: Field,
    /// ρc, if it is known and `p1` does not already divide by it.
    capacity: Option<Field>,
    perfusion: Field,
    arterial: Field,
}

fn read_medium(fields: &Reader, medium: Section) -> Result<Medium> {
    let need = |key, allowed| fields.read(medium.need(key)?, allowed);
    let any_of = |keys: &[&'static str]| keys.iter().find_map(|key| medium.get(key));
    for (short, long) in [("diffusion_coeff", &["thermal_conductivity"][..]), ("perfusion_coeff", &BLOOD)] {
        if let (Some(short), Some(long)) = (medium.get(short), any_of(long)) {
            return Err(short.error(format_args!("stands in place of {}; give only one of them", long.key)));
        }
    }
    let (diffusion, has_blood) = (medium.get("diffusion_coeff"), any_of(&BLOOD).is_some());
    let has_capacity = diffusion.is_none() || has_blood || any_of(&["density", "specific_heat"]).is_some();
    let capacity = match has_capacity {
        true => need("density", POSITIVE)?.with(&need("specific_heat", POSITIVE)?, |rho, c| rho * c),
        false => Field::uniform(1.0),
    };

    let perfusion = if has_blood {
        let blood = need(BLOOD[0], NOT_NEGATIVE)?.with(&need(BLOOD[1], NOT_NEGATIVE)?, |rho, c| rho * c);
        let flow = blood.with(&need(BLOOD[2], NOT_NEGATIVE)?, |blood, rate| blood * rate);
        flow.with(&capacity, |flow, capacity| flow / capacity)
    } else {
        medium
            .get("perfusion_coeff")
            .map_or(Ok(Field::uniform(0.0)), |entry| fields.read(entry, NOT_NEGATIVE))?
    };
    let arterial = match perfusion.max() > 0.0 {
        true => need("blood_ambient_temperature", CELSIUS)?,
        false => Field::uniform(0.0),
    };

    let one = Field::uniform(1.0);
    Ok(match diffusion {
        Some(entry) => {
            let p2 = fields.read(entry, NOT_NEGATIVE)?;
            Medium { p1: one, p2, capacity: has_capacity.then_some(capacity), perfusion, arterial }
        }
        None => {
            let p1 = one.with(&capacity, |one, capacity| one / capacity);
            Medium {
                p1,
                p2: need("thermal_conductivity", NOT_NEGATIVE)?,
                capacity: None,
                perfusion,
                arterial,
            }
        }
    })
}
