//! Every bound on what clients may ask for, and on what the service keeps.

use crate::Result;
use crate::common::require;
use serde_json::{Value, json};
use std::time::Duration;

pub const MAX_BODY: usize = 16 << 10;
/// The bad keys that one refusal names.
pub const MAX_PROBLEMS: usize = 20;
const MAX_CELLS: usize = 1 << 24;
/// Rows are padded, so a long thin grid needs far more memory than its cells suggest.
const MAX_SIDE: usize = 1 << 14;
pub const MAX_ELEMENTS: usize = 1 << 14;
pub const MAX_ATOMS: usize = 1 << 20;
/// Jobs that wait, beside the one that runs.
pub const MAX_QUEUED: usize = 32;
/// Past either, the jobs that ended first are forgotten. The last to end always stays.
pub const MAX_KEPT: usize = 100;
pub const MAX_KEPT_BYTES: u64 = 2 << 30;
/// Event streams are fewer than connections, so that they cannot shut out a cancel.
pub const MAX_STREAMS: usize = 128;
pub const MAX_CONNECTIONS: usize = 256;
/// For a request's head to arrive, and again for its body.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// The limits as the OpenAPI document states them.
pub fn stated(job_seconds: u32) -> Value {
    json!({
        "body_bytes": MAX_BODY, "cells": MAX_CELLS, "cells_a_side": MAX_SIDE, "elements": MAX_ELEMENTS,
        "atoms": MAX_ATOMS, "queued_jobs": MAX_QUEUED, "job_seconds": job_seconds, "kept_jobs": MAX_KEPT,
        "kept_bytes": MAX_KEPT_BYTES, "event_streams": MAX_STREAMS, "connections": MAX_CONNECTIONS,
    })
}

pub fn at_most(flag: &str, value: usize, most: usize) -> Result<()> {
    require!(value <= most, "--{flag} must be at most {most} in this service, not {value}");
    Ok(())
}

/// Checks a grid, given as each side's flag and length.
pub fn grid_fits(sides: &[(&str, usize)]) -> Result<()> {
    sides.iter().try_for_each(|&(flag, length)| at_most(flag, length, MAX_SIDE))?;
    let cells = sides.iter().fold(1, |cells: usize, side| cells.saturating_mul(side.1));
    let longest = sides.iter().rev().max_by_key(|side| side.1).map_or("", |side| side.0);
    require!(cells <= MAX_CELLS, "--{longest} makes {cells} cells, and this service allows {MAX_CELLS}");
    Ok(())
}
