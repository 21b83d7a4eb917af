//! A problem as the user states it: a grid, a medium, a source and the phases of a treatment.

mod file;
mod head;
mod phases;

use crate::grid::{Field, Grid};
use serde::Serialize;
use serde_json::Value;
use std::ops::Range;
use std::path::PathBuf;

/// In °C. A temperature below it marks a mistake in the input, or a run that has diverged.
pub const ABSOLUTE_ZERO: f64 = -273.15;

/// The equation is `∂T/∂t = p1·∇·(p2·∇T) − perfusion·(T − arterial) + p1·source`. Units are SI and °C.
pub struct Case {
    /// Axis 0 is x, and varies slowest in the fields.
    pub shape: Vec<usize>,
    pub spacing: Vec<f64>,
    pub boundary: Boundary,
    /// If not, it is periodic, and no heat may cross it.
    pub names_boundary: bool,
    pub p1: Field,
    pub p2: Field,
    pub perfusion: Field,
    pub arterial: Field,
    pub diffusion_reference: Reference,
    pub perfusion_reference: Reference,
    pub initial: Field,
    /// The `Q` of `[source]` if there is one, and then those that phases have of their own.
    pub sources: Vec<Field>,
    pub has_common_source: bool,
    /// The cells whose temperature is recorded, in the order of the record's rows.
    pub sensors: Vec<usize>,
    /// With each group repeated.
    pub phases: Vec<Phase>,
    /// The phases and groups as the case gives them.
    pub stated_phases: Value,
    /// The files that the arrays came from.
    pub files: Vec<PathBuf>,
}

impl Case {
    pub fn grid(&self) -> Grid<'_> {
        Grid { shape: &self.shape, spacing: &self.spacing }
    }

    pub fn is_homogeneous(&self) -> bool {
        [&self.p1, &self.p2, &self.perfusion, &self.arterial].iter().all(|field| field.is_uniform())
    }

    pub fn steps(&self) -> usize {
        self.phases.iter().fold(0, |steps, phase| phase.steps.saturating_add(steps))
    }

    /// In seconds.
    pub fn duration(&self) -> f64 {
        self.phases.iter().map(|phase| phase.dt * phase.steps as f64).sum()
    }

    /// Each phase with its steps, counted from the start of the first.
    pub fn spans(&self) -> impl Iterator<Item = (Phase, Range<usize>)> {
        self.phases.iter().scan(0, |end: &mut usize, &phase| {
            let start = std::mem::replace(end, end.saturating_add(phase.steps));
            Some((phase, start..*end))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Boundary {
    Periodic,
    /// No heat crosses the outermost cells.
    Insulating,
    /// The temperature is 0 °C one cell outside the grid.
    Conducting,
}

/// The value of a coefficient for which the time stepping is exact.
#[derive(Clone, Copy, Debug)]
pub enum Reference {
    Min,
    Mean,
    Max,
    Value(f64),
}

impl Reference {
    pub fn of(self, field: &Field) -> f64 {
        match self {
            Self::Min => field.min(),
            Self::Mean => field.mean(),
            Self::Max => field.max(),
            Self::Value(value) => value,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Phase {
    pub steps: usize,
    pub dt: f64,
    pub source_on: bool,
    /// Which of the case's sources heats it, if one does.
    #[serde(skip)]
    pub source: Option<usize>,
}
