//! The built-in case: a bowl in water, focused along x through a skull into the brain.
//!
//! The cells keep their size, so that the wave is always resolved, and the bowl and the head grow with the grid. The
//! tissues have round values of the usual size, and are no one's anatomy.

use super::{Absorption, Case, Heating, Layer, Material, Signal, Timing};
use crate::grid::{Field, cell, indices};
use std::f64::consts::{PI, TAU};

/// Eight cells to a wavelength in water, and fifty steps to a period.
const FREQUENCY: f64 = 5e5;
const SPACING: f64 = 3.75e-4;
const DT: f64 = 4e-8;
const AMPLITUDE: f64 = 2e5;
/// The periods in which the signal rises to that.
const RAMP: f64 = 3.0;
/// The steps for each cell along x: about five crossings, after which the echoes in the skull have settled.
const STEPS_A_CELL: usize = 30;
/// The signal ends after this many steps, so that a run of any length can begin.
const LONGEST_SIGNAL: usize = 1 << 22;
const POWER: f64 = 1.5;

// Lengths as shares of the grid along x.
const FOCUS: f64 = 0.6;
const HEAD_CENTRE: [f64; 2] = [0.9, 0.05];
const SKULL_RADII: [f64; 2] = [0.53, 0.6];
/// The bowl's half width, over its radius.
const APERTURE: f64 = 0.6;

struct Tissue {
    speed: f64,
    density: f64,
    absorption: f64,
    b_on_a: f64,
}

const WATER: Tissue = Tissue { speed: 1500.0, density: 1000.0, absorption: 0.002, b_on_a: 5.0 };
const SKULL: Tissue = Tissue { speed: 2800.0, density: 1900.0, absorption: 3.5, b_on_a: 7.0 };
const BRAIN: Tissue = Tissue { speed: 1560.0, density: 1040.0, absorption: 0.6, b_on_a: 7.0 };

impl Case {
    /// The built-in case's fields, which are all in `f64`.
    pub const SKULL_FIELDS: usize = 4;

    /// A sensor at the geometric focus records the pressure. The heat is found if there are steps enough.
    pub fn skull(shape: &[usize], steps: Option<usize>) -> Self {
        let (nx, cells) = (shape[0], shape.iter().product());
        let middle = [0, 1, 2].map(|axis| shape.get(axis).filter(|_| axis > 0).map_or(0, |n| n / 2));
        // Along the beam from the grid's start, and across it from its axis.
        let position = |cell| {
            let place = indices(cell, shape);
            [0, 1, 2].map(|axis| place[axis] as f64 - middle[axis] as f64)
        };
        let field = |value: fn(&Tissue) -> f64| {
            Field::from_fn(cells, |cell| {
                let [x, y, z] = position(cell).map(|length| length / nx as f64);
                let radius = ((x - HEAD_CENTRE[0]).powi(2) + (y - HEAD_CENTRE[1]).powi(2) + z * z).sqrt();
                value([&BRAIN, &SKULL, &WATER][SKULL_RADII.iter().filter(|&&edge| radius >= edge).count()])
            })
        };
        let material = Material {
            sound_speed: field(|tissue| tissue.speed),
            density: field(|tissue| tissue.density),
            b_on_a: Some(field(|tissue| tissue.b_on_a)),
            absorption: Some(Absorption { coefficient: field(|tissue| tissue.absorption), power: POWER }),
            reference_speed: SKULL.speed,
        };
        let layer =
            |&n: &usize| Layer { size: Layer::default_size(shape.len()).min(n / 8), alpha: Layer::ALPHA };
        let mut case =
            Self::silent(shape, vec![SPACING; shape.len()], shape.iter().map(layer).collect(), material);
        (case.dt, case.timing) = (DT, Timing::BuiltIn);
        case.steps = steps.unwrap_or(STEPS_A_CELL * nx);

        let focus = (FOCUS * nx as f64) as usize;
        let radius = focus.saturating_sub(case.layers[0].size + 1) as f64;
        let is_bowl = |&cell: &usize| {
            let [x, y, z] = position(cell);
            let (along, across) = (focus as f64 - x, y * y + z * z);
            ((along * along + across).sqrt() - radius).abs() < 0.5
                && across.sqrt() <= APERTURE * radius
                && case.layer_of(cell).is_none()
        };
        let points = (0..(focus + 1) * (cells / nx)).filter(is_bowl).collect();
        let sample = |step: usize| {
            let periods = FREQUENCY * DT * step as f64;
            AMPLITUDE * (0.5 - 0.5 * (PI * (periods / RAMP).min(1.0)).cos()) * (TAU * periods).sin()
        };
        let samples = case.steps.min(LONGEST_SIGNAL);
        case.signals[0] = Some(Signal { points, values: (0..samples).map(sample).collect(), samples });
        (case.sensors, case.record.p) = (vec![cell([focus, middle[1], middle[2]], shape)], true);
        let heating = Heating { frequency: FREQUENCY, periods: 3 };
        case.heating = Some(heating).filter(|_| 2.0 * heating.steps(DT) <= case.steps as f64);
        case
    }
}
