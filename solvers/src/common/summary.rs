//! What a run reports: keys for scripts and sentences for people.

use crate::Result;
use crate::io::{Folder, SUMMARY};
use serde::Serialize;
use serde_json::{Map, Value};
use std::fmt::{self, Display};

/// A run's inputs and figures. It displays as the sentences.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    keys: Map<String, Value>,
    lines: Vec<String>,
    /// The solver's speed in its own unit, such as `850 MLUPS`, for a list of runs.
    pub(crate) rate: String,
}

impl Summary {
    /// Sets a key of `summary.json`.
    pub(crate) fn set(&mut self, key: &str, value: impl Serialize) {
        self.keys.insert(key.into(), to_json(value));
    }

    /// Sets a key for each field of a struct.
    pub(crate) fn extend(&mut self, fields: impl Serialize) {
        if let Value::Object(fields) = to_json(fields) {
            self.keys.extend(fields);
        }
    }

    /// Adds a line to what the command prints without `--json`.
    pub(crate) fn say(&mut self, line: String) {
        self.lines.push(line);
    }

    /// The keys of `summary.json`.
    pub fn keys(&self) -> &Map<String, Value> {
        &self.keys
    }

    /// The text of `summary.json`.
    pub fn json(&self) -> String {
        format!("{:#}\n", Value::Object(self.keys.clone()))
    }

    /// Adds `summary.json` to a run's files and commits them. It comes last, so it marks a whole set.
    pub(crate) fn finish(mut self, mut folder: Folder) -> Result<Self> {
        folder.write(SUMMARY, |out| out.write_all(self.json().as_bytes()))?;
        self.say(format!("results are in {}", folder.commit()?.display()));
        Ok(self)
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// JSON cannot hold a path that is not UTF-8, and that is no reason to lose a run.
fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or(Value::Null)
}

/// A positive figure with three significant digits, or all those before its point.
pub fn three_digits(figure: f64) -> String {
    format!("{figure:.0$}", (2.0 - figure.log10().floor()).clamp(0.0, 12.0) as usize)
}
