//! A treatment's way into a checkpoint and back, and what it must have in common with one to go on from it.

use super::case::{Case, Phase};
use super::engine::{Fields, Sample};
use super::march::Course;
use super::tissue::{FIRST_SETTLING, Tissue};
use crate::Result;
use crate::common::warn;
use crate::grid::{Field, checksum};
use crate::io::checkpoint::{Array, Checkpoint, Defaults, Saver};
use hetdsl::Buffer;
use serde::Deserialize;
use serde_json::{Value, json};

/// More phases than this stand in a header as their checksum.
const LISTED_PHASES: usize = 1000;
/// The arrays that `excess` and `cem43` are the rounded sums of, once a run has settled them.
const PARTS: [&str; 4] = ["settled_excess", "recent_excess", "settled_cem43", "recent_cem43"];

pub struct Identity<'a> {
    case: &'a Case,
    /// The keys that are the same at every step.
    keys: Value,
    /// What stands for each of the case's sources.
    sources: Vec<Value>,
    defaults: Defaults,
}

/// The course that a checkpoint was saved in. The first release took no sub-steps.
pub fn course<T: Sample>(checkpoint: &Checkpoint<T>) -> Result<Course> {
    let mut course = Course::default();
    match checkpoint.state() {
        Value::Null => course.pace.fixed = Some(1),
        state => {
            course = Course::deserialize(state)
                .map_err(|cause| checkpoint.error(format!("its state is damaged: {cause}")))?
        }
    }
    Ok(course)
}

impl<'a> Identity<'a> {
    /// The built-in case is known by its shape, for its last bits depend on the system's `exp`.
    pub fn new(case: &'a Case, built_in: bool, defaults: Defaults) -> Self {
        let field = |field: &Field| if built_in { json!("built in") } else { field.identity() };
        let diffusivity = case.p1.with(&case.p2, |p1, p2| p1 * p2);
        let sources: Vec<_> = case.sources.iter().map(field).collect();
        let keys = json!({
            "shape": case.shape, "spacing": case.spacing, "boundary": case.boundary,
            "p1": field(&case.p1), "p2": field(&case.p2), "perfusion_coeff": field(&case.perfusion),
            "blood_ambient_temperature": field(&case.arterial),
            "diffusion_coeff_ref": case.diffusion_reference.of(&diffusivity),
            "perfusion_coeff_ref": case.perfusion_reference.of(&case.perfusion),
            "T0": field(&case.initial), "Q": sources.first().filter(|_| case.has_common_source),
            "sensors": checksum(case.sensors.iter().map(|&cell| (cell as u64).to_le_bytes())),
        });
        Self { case, keys, sources, defaults }
    }

    /// Only the phases that have begun count, so a finished treatment can be given further ones.
    fn after(&self, steps: usize) -> Value {
        let begun = || {
            self.case.spans().take_while(|(_, span)| span.start < steps).map(|(phase, _)| self.phase(phase))
        };
        let mut keys = self.keys.clone();
        keys["phases"] = if begun().nth(LISTED_PHASES).is_none() || self.defaults == Defaults::First {
            begun().collect()
        } else {
            checksum(begun().map(|phase| phase.to_string()))
        };
        keys
    }

    fn phase(&self, phase: Phase) -> Value {
        let mut keys = json!(phase);
        if let Some(own) = phase.source.filter(|&source| source > 0 || !self.case.has_common_source) {
            keys["Q"] = self.sources[own].clone();
        }
        keys
    }

    pub fn save<T: Sample>(&self, saver: &mut Saver, tissue: &Tissue<T>, course: &Course) {
        let (Fields { excess, dose, peak, settled, base, .. }, shape) =
            (&tissue.fields, tissue.domain.shape());
        let (steps, totals) = (tissue.steps, tissue.totals());
        let rows = tissue.record.chunks(self.case.steps()).map(|row| &row[..steps]);
        let field = |name, values| Array::new(name, &shape, [values]);
        let mut arrays = vec![
            Array::new("base", &[], [std::slice::from_ref(base)]),
            field("excess", &*totals[0]),
            field("cem43", &totals[1]),
            Array::new("sensor_data", &[self.case.sensors.len(), steps], rows),
            field("peak", peak),
        ];
        if settled.len() == excess.len() {
            let parts = [settled, excess, &tissue.settled_dose, dose];
            arrays.extend(PARTS.into_iter().zip(parts).map(|(name, part)| field(name, part)));
        }
        let mut state = json!(course);
        state["until_settling"] = json!(tissue.until_settling);
        saver.save(self.after(steps), state, steps as u64, &arrays);
    }

    pub fn restore<T: Sample>(&self, mut checkpoint: Checkpoint<T>, tissue: &mut Tissue<T>) -> Result<()> {
        let (steps, last) = (checkpoint.steps() as usize, self.case.steps());
        checkpoint.require_case(&self.after(steps))?;
        if steps > last {
            return Err(
                checkpoint.error(format!("this checkpoint is at step {steps}, and the case has {last}"))
            );
        }
        let Fields { excess, dose, peak, settled, base, .. } = &mut tissue.fields;
        checkpoint.read("base", [std::slice::from_mut(base)])?;
        checkpoint.read("excess", [&mut **excess])?;
        checkpoint.read("cem43", [&mut **dose])?;
        checkpoint.read("sensor_data", tissue.record.chunks_mut(last).map(|row| &mut row[..steps]))?;
        if checkpoint.has("peak") {
            checkpoint.read("peak", [&mut **peak])?;
        } else {
            peak.iter_mut().zip(&**excess).for_each(|(peak, &excess)| *peak = peak.max(*base + excess));
            warn(format!(
                "the checkpoint has no peak temperatures, so they leave out the steps before {steps}"
            ));
        }
        if checkpoint.has(PARTS[0]) {
            let cells = excess.len();
            for (name, part) in PARTS.into_iter().zip([settled, excess, &mut tissue.settled_dose, dose]) {
                *part = Buffer::filled(T::zero(), cells);
                checkpoint.read(name, [&mut **part])?;
            }
        }
        tissue.until_settling =
            checkpoint.state()["until_settling"].as_u64().map_or(FIRST_SETTLING, |count| count as usize);
        tissue.steps = steps;
        Ok(())
    }
}
