//! A case file and the arrays that it names in; a checked [`Case`] out. The keys are k-Wave's.

use super::phases::Phases;
use super::{ABSOLUTE_ZERO, Boundary, Case, Field, Reference, cell, indices};
use crate::common::memory;
use crate::io::checkpoint::Defaults;
use crate::io::entry::{Entry, Section, Source};
use crate::io::text::Lines;
use crate::io::{hdf5, npy};
use crate::{Error, Result};
use std::cell::RefCell;
use std::path::{Path, PathBuf};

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

/// No quantity comes near this in SI units, and an `f32` holds it with room to spare.
const LARGEST: f64 = 1e30;
/// The fields, each as large as an array that is read, that may have to be derived from it at one time.
const DERIVED: f64 = 4.0;

/// The finite numbers that a quantity may take, in words and as a test.
type Allowed = (&'static str, fn(f64) -> bool);
const FINITE: Allowed = ("finite", |_| true);
const POSITIVE: Allowed = ("positive", |x| x > 0.0);
const NOT_NEGATIVE: Allowed = ("zero or positive", |x| x >= 0.0);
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
    let fields = Reader { shape: &shape, defaults, files: RefCell::default() };

    let Medium { p1, p2, capacity, perfusion, arterial } = fields.medium(medium)?;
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
        sensors: sensor.map_or(Ok(Vec::new()), |sensor| fields.sensors(sensor.need("mask")?))?,
        has_common_source: source.get("Q").is_some(),
        files: fields.files.into_inner(),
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

fn extents(grid: Section) -> Result<(Vec<usize>, Vec<f64>)> {
    let (lengths, steps) = (grid.need("shape")?, grid.need("spacing")?);
    let shape: Vec<_> = lengths.items().into_iter().map(Entry::count).collect::<Result<_>>()?;
    if !(1..=3).contains(&shape.len()) {
        return Err(lengths.must_be("one, two or three lengths"));
    }
    let spacing = match steps.number() {
        Some(_) => vec![steps.positive()?; shape.len()],
        None => steps.items().into_iter().map(Entry::positive).collect::<Result<_>>()?,
    };
    if spacing.len() != shape.len() {
        return Err(steps.must_be(&format!("a number, or a list of {} like the shape", shape.len())));
    }
    Ok((shape, spacing))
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

/// Reads the fields of one grid.
struct Reader<'a> {
    shape: &'a [usize],
    defaults: Defaults,
    files: RefCell<Vec<PathBuf>>,
}

impl Reader<'_> {
    fn medium(&self, medium: Section) -> Result<Medium> {
        let need = |key, allowed| self.read(medium.need(key)?, allowed);
        let any_of = |keys: &[&'static str]| keys.iter().find_map(|key| medium.get(key));
        for (short, long) in [("diffusion_coeff", &["thermal_conductivity"][..]), ("perfusion_coeff", &BLOOD)]
        {
            if let (Some(short), Some(long)) = (medium.get(short), any_of(long)) {
                return Err(
                    short.error(format_args!("stands in place of {}; give only one of them", long.key))
                );
            }
        }
        let (diffusion, has_blood) = (medium.get("diffusion_coeff"), any_of(&BLOOD).is_some());
        let has_capacity =
            diffusion.is_none() || has_blood || any_of(&["density", "specific_heat"]).is_some();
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
                .map_or(Ok(Field::uniform(0.0)), |entry| self.read(entry, NOT_NEGATIVE))?
        };
        let arterial = match perfusion.max() > 0.0 {
            true => need("blood_ambient_temperature", CELSIUS)?,
            false => Field::uniform(0.0),
        };

        let one = Field::uniform(1.0);
        Ok(match diffusion {
            Some(entry) => {
                let p2 = self.read(entry, NOT_NEGATIVE)?;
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

    fn read(&self, entry: Entry, (wanted, allows): Allowed) -> Result<Field> {
        let fault = |x: f64| match x {
            _ if !x.is_finite() || !allows(x) => Some(wanted),
            _ => (x.abs() > LARGEST).then_some("between ±1e30"),
        };
        let name = match (entry.number(), entry.text()) {
            (Some(x), _) => {
                return fault(x).map_or(Ok(Field::uniform(x)), |wanted| Err(entry.must_be(wanted)));
            }
            (_, Some(name)) if !entry.is_quoted_number() && !name.trim().is_empty() => name,
            _ => return Err(entry.must_be(r#"a number, "file.npy" or "file.h5:/dataset""#)),
        };
        let npy::Array { shape, data } =
            self.array(entry, name).map_err(|cause| entry.error(format_args!("cannot be read: {cause}")))?;
        // MATLAB has no arrays of fewer than two axes.
        let squeezed = |shape: &[usize]| shape.iter().copied().filter(|&n| n != 1).collect::<Vec<_>>();
        let (found, wanted_shape) = (squeezed(&shape), squeezed(self.shape));
        if found != wanted_shape && data.len() != 1 {
            let hint = if found.iter().eq(wanted_shape.iter().rev()) {
                "; transpose it, for axis 0 is x"
            } else {
                ""
            };
            return Err(entry
                .error(format_args!("has shape {shape:?} in {name}, and the grid {:?}{hint}", self.shape)));
        }
        memory::require_on_host(DERIVED * size_of_val(&data[..]) as f64)?;
        match data.iter().enumerate().find_map(|(cell, &x)| Some((cell, fault(x)?))) {
            None => Ok(Field(data)),
            Some((cell, wanted)) => {
                let place = &indices(cell, self.shape)[..self.shape.len()];
                Err(entry
                    .error(format_args!("must be {wanted}, but {name} has {:?} at {place:?}", data[cell])))
            }
        }
    }

    /// The mask's non-zero cells, with x varying fastest.
    fn sensors(&self, entry: Entry) -> Result<Vec<usize>> {
        let mask = self.read(entry, FINITE)?;
        if mask.is_uniform() && self.shape.iter().any(|&n| n > 1) {
            return Err(entry.must_be("an array of the grid's shape"));
        }
        let mut marked: Vec<_> = (0..mask.0.len())
            .filter(|&cell| mask.0[cell] != 0.0)
            .map(|cell| indices(cell, self.shape))
            .collect();
        marked.sort_by_key(|&[x, y, z]| [z, y, x]);
        Ok(marked.into_iter().map(|indices| cell(indices, self.shape)).collect())
    }

    /// The array that `name` stands for. A relative path starts from the case file's folder.
    fn array(&self, entry: Entry, name: &str) -> Result<npy::Array> {
        let beside = |file: &str| {
            let path = entry.source.path.with_file_name("").join(file);
            self.files.borrow_mut().push(path.clone());
            path
        };
        let extension = Path::new(name).extension().map(|extension| extension.to_ascii_lowercase());
        match (extension.as_ref().and_then(|extension| extension.to_str()), name.rsplit_once(':')) {
            (Some("h5" | "hdf5" | "mat"), _) => {
                Err(Error::Input(format!("name a dataset, as in \"{name}:/{}\"", entry.key)))
            }
            (Some("npy"), _) | (_, None) => npy::read(&beside(name)),
            (_, Some((file, dataset))) => hdf5::read_with(&beside(file), dataset, self.defaults),
        }
    }
}
