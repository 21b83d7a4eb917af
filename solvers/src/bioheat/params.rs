//! What defines a bioheat run: a case file, or the size of the built-in case.

use super::case::{Boundary, Case};
use super::domain::Domain;
use super::engine::Sample;
use super::physics::Terms;
use super::room::require_memory;
use super::tissue::Tissue;
use crate::common::{flag_defaults, require};
use crate::io::checkpoint::Defaults;
use crate::io::flags;
use crate::{Checkpoints, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const DEFAULT_SHAPE: [usize; 2] = [512, 512];
const DEFAULT_STEPS: usize = 160;

/// The case to solve. Each field is also a flag, and all but the checkpoints are JSON keys.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// The case file (default: a beam focused into a head of scalp, skull and brain)
    #[arg(value_name = "CASE.toml")]
    #[serde(serialize_with = "flags::readable")]
    pub case: Option<PathBuf>,
    /// The built-in case's cells along one, two or three axes (default: 512,512)
    #[arg(long, value_name = "NX,..", value_delimiter = ',', value_parser = flags::whole::<usize>)]
    pub shape: Vec<usize>,
    /// The built-in case's steps of 0.25 s, the last quarter of them with the beam off (default: 160)
    #[arg(long, value_parser = flags::whole::<usize>)]
    pub steps: Option<usize>,
    /// Cut each step into this many; 1 is k-Wave's own step (default: as many as keep the error within 1% of the rise)
    #[arg(long, value_name = "N", value_parser = flags::whole::<usize>)]
    pub substeps: Option<usize>,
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
    /// Reads or builds the case. The built-in one is first checked to fit in precision `T`.
    pub(super) fn case<T: Sample>(&self, defaults: Defaults) -> Result<Case> {
        if let Some(path) = &self.case {
            require!(
                self.shape.is_empty() && self.steps.is_none(),
                "--shape and --steps are for the built-in case; {} has its own",
                path.display()
            );
            self.check_counts()?;
            return Case::read(path, defaults);
        }
        Ok(Case::head(self.checked_shape::<T>()?, self.steps.unwrap_or(DEFAULT_STEPS)))
    }

    /// The built-in case's shape. Refuses whatever cannot run on the current device, at once and without allocating.
    pub(super) fn checked_shape<T: Sample>(&self) -> Result<&[usize]> {
        let shape = if self.shape.is_empty() { &DEFAULT_SHAPE[..] } else { &self.shape };
        require!(
            shape.len() <= 3 && !shape.contains(&0),
            "--shape must be one, two or three lengths from 1 up, not {shape:?}"
        );
        self.check_counts()?;
        let (fields, terms) = (
            Case::HEAD_FIELDS + Tissue::<T>::working_fields(self.substeps.is_none()),
            Terms { axes: shape.len(), loss: true },
        );
        require_memory::<T>(&Domain::new(shape, Boundary::Periodic), fields, terms, 0.0, Case::HEAD_FIELDS)?;
        Ok(shape)
    }

    fn check_counts(&self) -> Result<()> {
        require!(self.steps != Some(0), "--steps must be at least 1");
        require!(self.substeps != Some(0), "--substeps must be at least 1");
        Ok(())
    }
}
