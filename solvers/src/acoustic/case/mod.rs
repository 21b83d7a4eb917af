//! A problem as the user states it: a grid, its time steps, a medium, sources and sensors.

mod file;
mod signals;
mod skull;

use crate::grid::{Field, Grid, indices};
use serde::Serialize;
use std::f64::consts::{LOG10_E, PI, TAU};
use std::path::PathBuf;

/// Units are SI.
pub struct Case {
    /// Axis 0 is x, and varies slowest in the fields.
    pub shape: Vec<usize>,
    pub spacing: Vec<f64>,
    /// For each axis.
    pub layers: Vec<Layer>,
    pub dt: f64,
    pub steps: usize,
    pub timing: Timing,
    pub material: Material,
    pub p0: Option<Field>,
    pub smooth_p0: bool,
    /// That of the pressure, and then those of the velocity along each axis.
    pub signals: [Option<Signal>; 4],
    /// The axis that the pressure's source faces.
    pub p_normal: usize,
    /// The cells that record, with x varying fastest.
    pub sensors: Vec<usize>,
    pub record: Record,
    pub heating: Option<Heating>,
    /// The files that the arrays came from.
    pub files: Vec<PathBuf>,
}

/// Where `dt` and `steps` came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    BuiltIn,
    Given,
    /// So `dt` may be shortened.
    Default,
}

/// The absorbing layer at both ends of an axis.
#[derive(Clone, Copy, Serialize)]
pub struct Layer {
    pub size: usize,
    /// In nepers a cell, at its outer edge.
    pub alpha: f64,
}

pub struct Material {
    pub sound_speed: Field,
    pub density: Field,
    pub b_on_a: Option<Field>,
    pub absorption: Option<Absorption>,
    /// The speed for which the time stepping is exact.
    pub reference_speed: f64,
}

/// A power law.
pub struct Absorption {
    /// In dB/(MHz^y·cm).
    pub coefficient: Field,
    pub power: f64,
}

/// A source that varies in time.
pub struct Signal {
    /// With x varying fastest.
    pub points: Vec<usize>,
    /// A row for each point, or one for all of them.
    pub values: Vec<f64>,
    /// The length of a row.
    pub samples: usize,
}

/// What is kept of the pressure.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Record {
    pub p: bool,
    pub p_max: bool,
    pub p_rms: bool,
    pub p_final: bool,
    /// The first step that is recorded, from 1.
    pub start: usize,
}

/// The steady wave whose heat is wanted.
#[derive(Clone, Copy, Serialize)]
pub struct Heating {
    pub frequency: f64,
    /// Its amplitude is taken over this many of the run's last periods.
    pub periods: usize,
}

impl Case {
    /// A case without steps, sources or sensors, which keeps its final pressure.
    fn silent(shape: &[usize], spacing: Vec<f64>, layers: Vec<Layer>, material: Material) -> Self {
        Self {
            shape: shape.into(),
            spacing,
            layers,
            dt: 0.0,
            steps: 0,
            timing: Timing::Default,
            material,
            p0: None,
            smooth_p0: true,
            signals: Default::default(),
            p_normal: 0,
            sensors: Vec::new(),
            record: Record { p_final: true, start: 1, ..Record::default() },
            heating: None,
            files: Vec::new(),
        }
    }

    pub fn grid(&self) -> Grid<'_> {
        Grid { shape: &self.shape, spacing: &self.spacing }
    }

    /// It saturates, so that an absurd shape still gives a number to refuse.
    pub fn cells(&self) -> usize {
        self.shape.iter().fold(1, |cells, &n| n.saturating_mul(cells))
    }

    pub fn recorded_steps(&self) -> usize {
        self.steps + 1 - self.record.start
    }

    /// Sets `dt` to this share of the default, and takes the steps in which the slowest wave crosses the grid.
    pub fn time_by_default(&mut self, share: f64) {
        let (speed, finest) =
            (&self.material.sound_speed, self.spacing.iter().copied().fold(f64::INFINITY, f64::min));
        let diagonal =
            self.shape.iter().zip(&self.spacing).map(|(&n, dx)| (n as f64 * dx).powi(2)).sum::<f64>().sqrt();
        self.dt = share * (0.3 * finest / speed.max());
        self.steps = ((diagonal / speed.min() / self.dt) as usize).saturating_add(1);
    }

    /// The least wave number above 0, and the greatest. Both are 0 on a grid of one cell.
    pub fn wave_numbers(&self) -> [f64; 2] {
        let axes = self.shape.iter().zip(&self.spacing).filter(|(n, _)| **n > 1);
        let lowest = axes.clone().map(|(&n, dx)| TAU / (n as f64 * dx)).reduce(f64::min);
        let highest: f64 = axes.map(|(&n, dx)| (TAU * (n / 2) as f64 / (n as f64 * dx)).powi(2)).sum();
        [lowest.unwrap_or(0.0), highest.sqrt()]
    }

    /// The first axis along which a cell lies in a layer that absorbs.
    pub fn layer_of(&self, cell: usize) -> Option<usize> {
        let place = indices(cell, &self.shape);
        (0..self.shape.len()).find(|&axis| {
            let layer = self.layers[axis];
            layer.alpha > 0.0 && layer.depth(place[axis], self.shape[axis], 0.0) > 0.0
        })
    }
}

impl Layer {
    pub const ALPHA: f64 = 2.0;

    pub fn default_size(axes: usize) -> usize {
        if axes == 3 { 10 } else { 20 }
    }

    /// How far into it, as a share of its size, a point is that lies `shift` cells beyond cell `m` of `n`.
    pub fn depth(self, m: usize, n: usize, shift: f64) -> f64 {
        match m {
            _ if m < self.size => ((self.size - m) as f64 - shift) / self.size as f64,
            _ if m >= n - self.size => ((m + self.size + 1 - n) as f64 + shift) / self.size as f64,
            _ => 0.0,
        }
    }
}

impl Absorption {
    /// α0, in nepers a metre at 1 rad/s.
    pub fn nepers(&self, cell: usize) -> f64 {
        100.0 * self.coefficient.at(cell) * (1e-6 / TAU).powf(self.power) / (20.0 * LOG10_E)
    }

    /// At the other powers η is 0.
    pub fn disperses(&self) -> bool {
        self.power != 0.0 && self.power != 2.0
    }

    pub fn tau(&self, speed: &Field, cell: usize) -> f64 {
        -2.0 * self.nepers(cell) * speed.at(cell).powf(self.power - 1.0)
    }

    pub fn eta(&self, speed: &Field, cell: usize) -> f64 {
        2.0 * self.nepers(cell) * speed.at(cell).powf(self.power) * (PI * self.power / 2.0).tan()
    }

    /// The greatest magnitudes of τ and of η.
    pub fn greatest(&self, speed: &Field) -> [f64; 2] {
        let cells = speed.0.len().max(self.coefficient.0.len());
        [Self::tau, Self::eta].map(|term| Field::from_fn(cells, |cell| term(self, speed, cell).abs()).max())
    }
}

impl Signal {
    pub fn is_shared(&self) -> bool {
        self.values.len() == self.samples
    }
}

impl Heating {
    /// The steps in those periods, which need not be a whole number.
    pub fn steps(self, dt: f64) -> f64 {
        let steps = self.periods as f64 / (self.frequency * dt);
        if (steps - steps.round()).abs() < 1e-6 { steps.round() } else { steps }
    }
}
