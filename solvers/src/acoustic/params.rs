//! What defines an acoustic run: a case file, or the size of the built-in case.

use super::case::Case;
use super::room::{Extras, require_memory};
use crate::common::{flag_defaults, require};
use crate::io::flags;
use crate::{Checkpoints, Float, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const DEFAULT_SHAPE: [usize; 2] = [160, 128];

/// The case to solve. Each field is also a flag, and all but the checkpoints are JSON keys.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// The case file (default: a bowl that focuses 500 kHz through a skull)
    #[arg(value_name = "CASE.toml")]
    #[serde(serialize_with = "flags::readable")]
    pub case: Option<PathBuf>,
    /// The built-in case's cells of 0.375 mm along one, two or three axes (default: 160,128)
    #[arg(long, value_name = "NX,..", value_delimiter = ',', value_parser = flags::whole::<usize>)]
    pub shape: Vec<usize>,
    /// The built-in case's steps of 40 ns (default: 30 for each cell along x, for the wave to become steady)
    #[arg(long, value_parser = flags::whole::<usize>)]
    pub steps: Option<usize>,
    /// Where the run's state is saved, and where it goes on from.
    #[command(flatten)]
    #[serde(skip)]
    pub checkpoints: Checkpoints,
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

impl Params {
    /// Reads or builds the case, and checks that it fits in precision `T`.
    pub(super) fn case<T: Float>(&self) -> Result<Case> {
        let Some(path) = &self.case else { return Ok(Case::skull(self.checked_shape::<T>()?, self.steps)) };
        require!(
            self.shape.is_empty() && self.steps.is_none(),
            "--shape and --steps are for the built-in case; {} has its own",
            path.display()
        );
        let case = Case::read(path)?;
        require_memory::<T>(&case.shape, Extras::of(&case))?;
        Ok(case)
    }

    /// The built-in case's shape. Refuses whatever cannot run on the current device, at once and without allocating.
    pub(super) fn checked_shape<T: Float>(&self) -> Result<&[usize]> {
        let shape = if self.shape.is_empty() { &DEFAULT_SHAPE[..] } else { &self.shape };
        require!(
            shape.len() <= 3 && !shape.contains(&0),
            "--shape must be one, two or three lengths from 1 up, not {shape:?}"
        );
        require!(self.steps != Some(0), "--steps must be at least 1");
        require_memory::<T>(shape, Extras::of_skull(self.steps.unwrap_or(0)))?;
        Ok(shape)
    }
}
