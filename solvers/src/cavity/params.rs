//! What defines a cavity run, and which values make sense.

use crate::Result;
use crate::common::{flag_defaults, require};
use clap::Args;
use serde::{Deserialize, Serialize};

const DEFAULT_TOLERANCE: f64 = 1e-4;

/// The case to solve. Each field is also a flag and a JSON key.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// Cells along the lid
    #[arg(long, default_value_t = 128)]
    pub nx: usize,
    /// Cells from the bottom to the lid (default: nx)
    #[arg(long)]
    pub ny: Option<usize>,
    /// The Reynolds number, lid * nx / viscosity
    #[arg(long, default_value_t = 1000.0)]
    pub re: f64,
    /// The lid's speed, in cells a step
    #[arg(long, default_value_t = 0.1)]
    pub lid: f64,
    /// The density at rest
    #[arg(long, default_value_t = 1.0)]
    pub density: f64,
    /// Take this many steps, instead of running to a steady state
    #[arg(long)]
    pub steps: Option<u64>,
    /// Stop once no velocity changes by this share of the lid's while the lid travels the cavity's
    /// longer side (default: 1e-4)
    #[arg(long)]
    pub tolerance: Option<f64>,
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

impl Params {
    /// The number of rows.
    pub fn ny(&self) -> usize {
        self.ny.unwrap_or(self.nx)
    }

    /// The relaxation time, from ν = (τ − ½)/3 and Re = U·nx/ν.
    pub fn tau(&self) -> f64 {
        0.5 + 3.0 * self.lid * self.nx as f64 / self.re
    }

    /// `None` if the run has a fixed number of steps.
    pub(super) fn tolerance(&self) -> Option<f64> {
        self.steps.is_none().then(|| self.tolerance.unwrap_or(DEFAULT_TOLERANCE))
    }

    pub(super) fn check(&self) -> Result<()> {
        let (&Self { nx, re, lid, density, .. }, ny) = (self, self.ny());
        require!(nx >= 2 && ny >= 2, "--nx and --ny must be at least 2, not {nx} and {ny}");
        require!(re > 0.0 && re.is_finite(), "--re must be a positive number, not {re}");
        require!(
            (1e-6..0.577).contains(&lid),
            "--lid must be from 1e-6 to below the lattice's speed of sound, 0.577, not {lid}; 0.1 is usual"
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
