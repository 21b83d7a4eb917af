//! What defines a cavity run, and which values make sense.

use crate::common::{flag_defaults, require};
use crate::io::flags;
use crate::{Checkpoints, Result};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const DEFAULT_TOLERANCE: f64 = 1e-4;
const LID_HELP: &str =
    "The lid's speed, in cells a step (default: 0.1, or as much less as keeps the relaxation time at 1)";

/// The case to solve. Each field is also a flag, and all but the checkpoints are JSON keys.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// Cells along the lid (default: 128, or the mask's)
    #[arg(long, value_parser = flags::whole::<usize>)]
    pub nx: Option<usize>,
    /// Cells from the bottom to the lid (default: nx, or in the mask's proportion to it)
    #[arg(long, value_parser = flags::whole::<usize>)]
    pub ny: Option<usize>,
    /// The Reynolds number, lid * nx / viscosity
    #[arg(long, default_value_t = 1000.0)]
    pub re: f64,
    /// The lid's speed in cells a step, where 0 lets the solver choose: 0.1, or as much less as keeps the
    /// relaxation time at 1
    #[arg(long, default_value = "auto", hide_default_value = true, value_parser = lid, help = LID_HELP)]
    pub lid: f64,
    /// The density at rest
    #[arg(long, default_value_t = 1.0)]
    pub density: f64,
    /// Solid cells: what is drawn in a PNG, or the non-zero elements of a .npy array of ny × nx
    #[arg(long, value_name = "MASK")]
    #[serde(serialize_with = "flags::readable")]
    pub obstacles: Option<PathBuf>,
    /// The collision operator
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub collision: Collision,
    /// How populations move between cells; all ways give the same result
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub streaming: Streaming,
    /// Take this many steps, instead of running to a steady state
    #[arg(long, value_parser = flags::whole::<u64>)]
    pub steps: Option<u64>,
    /// Stop once no velocity changes by this share of the lid's while the lid travels the cavity's
    /// longer side (default: 1e-4)
    #[arg(long)]
    pub tolerance: Option<f64>,
    /// Where the run's state is saved, and where it goes on from.
    #[command(flatten)]
    #[serde(skip)]
    pub checkpoints: Checkpoints,
}

/// A collision operator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Collision {
    /// One relaxation time
    #[default]
    Bgk,
    /// Two, which keeps the walls in one place at any viscosity
    Trt,
}

/// A way to move populations between cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Streaming {
    /// From one array to another
    #[default]
    TwoArrays,
    /// Within one array, in about half the memory
    InPlace,
    /// Through local memory, a row at a time
    LocalRows,
    /// Through local memory, a tile at a time
    LocalTiles,
}

fn lid(text: &str) -> std::result::Result<f64, &'static str> {
    match (text, text.trim().parse()) {
        ("auto", _) => Ok(0.0),
        (_, Ok(speed)) if speed != 0.0 => Ok(speed),
        _ => Err("expected a speed above 0, such as 0.05"),
    }
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

impl Params {
    /// `None` if the run has a fixed number of steps.
    pub(super) fn tolerance(&self) -> Option<f64> {
        self.steps.is_none().then(|| self.tolerance.unwrap_or(DEFAULT_TOLERANCE))
    }

    pub(super) fn check(&self) -> Result<()> {
        let &Self { re, lid, density, .. } = self;
        for (flag, cells) in [("--nx", self.nx), ("--ny", self.ny)] {
            require!(!matches!(cells, Some(0 | 1)), "{flag} must be at least 2");
        }
        require!((1e-9..=1e9).contains(&re), "--re must be from 1e-9 to 1e9, not {re:?}");
        require!(
            lid == 0.0 || (1e-15..0.577).contains(&lid),
            "--lid must be from 1e-15 to below the lattice's speed of sound, 0.577, not {lid}; or leave it out"
        );
        require!((1e-20..=1e20).contains(&density), "--density must be from 1e-20 to 1e20, not {density}");
        require!(self.steps.is_none() || self.tolerance.is_none(), "give --steps or --tolerance, not both");
        require!(self.steps != Some(0), "--steps must be at least 1");
        if let Some(tolerance) = self.tolerance {
            require!(
                tolerance > 0.0 && tolerance < 1.0,
                "--tolerance must be between 0 and 1, not {tolerance}"
            );
        }
        Ok(())
    }
}
