//! A run's state in one file, from which it can go on. `docs/checkpoints.md` specifies the format: a line with
//! the version, a line of JSON, the arrays, and a CRC-32 of all that.

mod read;
mod rows;
mod write;

pub use read::Checkpoint;
pub use write::{Array, Saver};

use crate::common::require;
use crate::io::Folder;
use crate::{Float, Precision, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::PathBuf;
use std::time::Duration;

/// How a file begins. Its version and a newline follow.
const MAGIC: &str = "hetsolve checkpoint ";
const VERSION: u64 = 1;
const DEFAULT_INTERVAL: f64 = 60.0;

/// The files in which a run is saved and from which it goes on. Each field is a flag.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Checkpoints")]
pub struct Checkpoints {
    /// Save the run's state in this file, from time to time, on Ctrl-C or SIGTERM, and at the end
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The time between two saves (default: 60)
    #[arg(long, value_name = "SECONDS", requires = "checkpoint")]
    pub checkpoint_every: Option<f64>,
    /// Go on from this checkpoint, which must be of the same case
    #[arg(long, value_name = "FILE")]
    pub resume: Option<PathBuf>,
}

impl Checkpoints {
    pub(crate) fn are_used(&self) -> bool {
        self.checkpoint.is_some() || self.resume.is_some()
    }

    /// Checks the checkpoint to resume, and that new ones can be saved, before any work is done.
    pub(crate) fn open<T: Float>(
        &self,
        solver: &'static str,
        results: &Folder,
    ) -> Result<(Option<Checkpoint<T>>, Option<Saver>)> {
        let seconds = self.checkpoint_every.unwrap_or(DEFAULT_INTERVAL);
        require!(seconds >= 0.0, "--checkpoint-every must be a number of seconds from 0 up, not {seconds}");
        let interval = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        self.resume.iter().chain(&self.checkpoint).try_for_each(|path| results.spare(path))?;
        let resumed = self.resume.as_deref().map(|path| Checkpoint::open(path, solver)).transpose()?;
        let (resume, defaults) = (self.resume.as_deref(), Defaults::of(&resumed));
        let saver =
            self.checkpoint.as_deref().map(|path| Saver::new(path, resume, interval, solver, defaults));
        Ok((resumed, saver.transpose()?))
    }
}

/// Whose defaults filled in what a run's flags left open. A resumed run keeps those that it began with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Defaults {
    /// The first release's, whose checkpoints have no such key.
    #[default]
    #[serde(rename = "1")]
    First,
    #[serde(rename = "2")]
    Current,
}

impl Defaults {
    pub fn of<T: Float>(resumed: &Option<Checkpoint<T>>) -> Self {
        resumed.as_ref().map_or(Self::Current, Checkpoint::defaults)
    }
}

/// The line of JSON.
#[derive(Deserialize, Serialize)]
struct Header {
    solver: String,
    precision: Precision,
    case: Value,
    steps: u64,
    arrays: Vec<Entry>,
    #[serde(default)]
    defaults: Defaults,
    /// What the solver keeps besides arrays.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    state: Value,
}

#[derive(Clone, Deserialize, Serialize)]
struct Entry {
    name: String,
    shape: Vec<usize>,
}

/// Turns numbers of type `T` from the machine's byte order to the file's, or back.
fn little_endian<T>(bytes: &mut [u8]) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
}
