//! The built-in case: a beam focused through scalp and skull into the brain, which then cools.
//!
//! The head is an ellipsoid in water. Its tissues have round values of the usual size, and are no one's anatomy.

use super::{Boundary, Case, Phase, Reference};
use crate::grid::{Field, indices};

/// The side of the grid along each axis, in metres.
const SIDE: f64 = 0.2;
/// The head's half axes.
const RADII: [f64; 3] = [0.09, 0.075, 0.08];
const BODY_TEMPERATURE: f64 = 37.0;
/// ρc of blood.
const BLOOD: f64 = 1050.0 * 3600.0;
/// The beam runs along x. This is where it is narrowest, how wide it is there, and over what length.
const FOCUS: f64 = 0.01;
const WAIST: f64 = 0.004;
const DEPTH_OF_FOCUS: f64 = 0.012;
/// The heat that brain takes up at the focus, in W/m³.
const PEAK: f64 = 4.5e6;
const DT: f64 = 0.25;

struct Tissue {
    /// ρc
    capacity: f64,
    conductivity: f64,
    /// Volumes of blood a second.
    perfusion_rate: f64,
    /// Relative to brain's.
    absorption: f64,
}

const BRAIN: Tissue =
    Tissue { capacity: 1050.0 * 3600.0, conductivity: 0.51, perfusion_rate: 0.01, absorption: 1.0 };
const SKULL: Tissue =
    Tissue { capacity: 1900.0 * 1300.0, conductivity: 0.32, perfusion_rate: 3e-4, absorption: 8.0 };
const SCALP: Tissue =
    Tissue { capacity: 1100.0 * 3400.0, conductivity: 0.37, perfusion_rate: 2e-3, absorption: 2.0 };
const WATER: Tissue =
    Tissue { capacity: 1000.0 * 4200.0, conductivity: 0.6, perfusion_rate: 0.0, absorption: 0.0 };

fn tissue(position: [f64; 3]) -> &'static Tissue {
    match position.iter().zip(RADII).map(|(x, radius)| (x / radius).powi(2)).sum::<f64>().sqrt() {
        ..0.86 => &BRAIN,
        ..0.94 => &SKULL,
        ..1.0 => &SCALP,
        _ => &WATER,
    }
}

/// A Gaussian beam's intensity, which is 1 at the focus.
fn beam([x, y, z]: [f64; 3]) -> f64 {
    let spread = 1.0 + ((x - FOCUS) / DEPTH_OF_FOCUS).powi(2);
    (-(y * y + z * z) / (WAIST * WAIST * spread)).exp() / spread
}

impl Case {
    /// The built-in case's fields, which are all in `f64`.
    pub const HEAD_FIELDS: usize = 4;

    /// The source is on for the first three quarters of the steps.
    pub fn head(shape: &[usize], steps: usize) -> Self {
        let spacing: Vec<_> = shape.iter().map(|&n| SIDE / n as f64).collect();
        let position = |cell| {
            let indices = indices(cell, shape);
            std::array::from_fn(|axis| {
                spacing.get(axis).map_or(0.0, |dx| (indices[axis] as f64 + 0.5) * dx - SIDE / 2.0)
            })
        };
        let field = |value: fn(&Tissue, [f64; 3]) -> f64| {
            Field::from_fn(shape.iter().product(), |cell| {
                let position = position(cell);
                value(tissue(position), position)
            })
        };
        let phases =
            [(steps - steps / 4, true), (steps / 4, false)].into_iter().filter(|&(steps, _)| steps > 0);
        let phases: Vec<_> = phases
            .map(|(steps, on)| Phase { steps, dt: DT, source_on: on, source: on.then_some(0) })
            .collect();
        Self {
            p1: field(|tissue, _| 1.0 / tissue.capacity),
            p2: field(|tissue, _| tissue.conductivity),
            perfusion: field(|tissue, _| BLOOD * tissue.perfusion_rate / tissue.capacity),
            sources: vec![field(|tissue, position| PEAK * tissue.absorption * beam(position))],
            has_common_source: true,
            names_boundary: true,
            files: Vec::new(),
            arterial: Field::uniform(BODY_TEMPERATURE),
            initial: Field::uniform(BODY_TEMPERATURE),
            diffusion_reference: Reference::Max,
            perfusion_reference: Reference::Max,
            boundary: Boundary::Periodic,
            sensors: Vec::new(),
            stated_phases: serde_json::json!(phases),
            phases,
            shape: shape.to_vec(),
            spacing,
        }
    }
}
