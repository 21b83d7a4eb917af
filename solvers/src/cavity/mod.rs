//! The lid-driven cavity: a box of fluid with three still walls and a lid that slides in +x.
//!
//! `lattice.rs` holds the numerics, `in_place.rs` the same step within one array, `local.rs` the same through local
//! memory, and `twin/` their hand-written twins.

pub(crate) mod bench;
mod case;
mod flow;
mod grid;
mod in_place;
mod lattice;
mod local;
mod output;
mod params;
mod reference;
mod resolution;
#[cfg(feature = "serve")]
mod served;
mod stepper;
mod twin;
mod velocity;

#[doc(hidden)]
pub use flow::Flow;
pub use params::{Collision, Params, Streaming};

use crate::common::{Progress, in_precision, require, three_digits};
use crate::io::checkpoint::{Defaults, Saver};
use crate::{Error, Float, Precision, Result, Run, Solver};
use case::Case;
use grid::Grid;
use hetdsl::cluster;
use std::time::Instant;
use velocity::{Profile, Velocity};

/// A flow that still changes at this many tests is taken to be unsteady.
const MAX_TESTS: u64 = 1000;
/// Cell updates between two moves of the progress bar: a second or so on a small CPU.
const BATCH: usize = 1 << 28;

impl Solver for Params {
    const NAME: &str = "cavity";
    const FILES: &[&str] =
        &["ux.npy", "uy.npy", "u_centerline.csv", "v_centerline.csv", "cavity.vtk", "cavity.png"];
    const SPANS_RANKS: bool = true;

    fn solve(&self, precision: Precision, run: &mut Run) -> Result<()> {
        in_precision!(precision, T => self.drive::<T>(run))
    }

    fn saves_checkpoints(&self) -> bool {
        self.checkpoints.checkpoint.is_some()
    }
}

impl Params {
    fn drive<T: Float>(&self, run: &mut Run) -> Result<()> {
        self.obstacles.iter().try_for_each(|mask| run.folder.spare(mask))?;
        let (resumed, mut saver) = self.checkpoints.open::<T>(Self::NAME, &run.folder)?;
        let mut flow = Flow::<T>::with_defaults(self, run.kernels, Defaults::of(&resumed))?;
        if let Some(checkpoint) = resumed {
            checkpoint.report(&mut run.summary);
            flow.restore(checkpoint)?;
        }
        let first = flow.steps();
        require!(
            self.steps.is_none_or(|last| last >= first),
            "--steps counts from rest, and the checkpoint is already at step {first}"
        );
        resolution::warn_ahead(&flow.case);
        let start = Instant::now();
        let mlups = self.march(&mut flow, saver.as_mut())?;
        let seconds = start.elapsed().as_secs_f64();

        let (steps, change, is_steady) = (flow.steps(), flow.change(), self.is_steady(&flow));
        let (case, ux, uy) = &flow.end();
        let (Some(ux), Some(uy)) = (cluster::gather(ux), cluster::gather(uy)) else { return Ok(()) };
        let &Case { nx, ny, re, .. } = case;
        let (velocity, tau) = (Velocity { nx, ux, uy }, case.tau());
        resolution::require_resolved(case, velocity, steps, is_steady)?;
        if let Some(tolerance) = self.tolerance().filter(|_| !is_steady) {
            return Err(Error::Run(format!(
                "no steady state after {steps} steps: the velocity still changes by {change:.1e}, and the tolerance \
                 is {tolerance:e}; raise --tolerance, use --precision f64, or give --steps for an unsteady flow"
            )));
        }
        let solid_cells = case.solid().filter(|&solid| solid).count();
        let summary = &mut run.summary;
        summary.extend(serde_json::json!({
            "nx": nx, "ny": ny, "tolerance": self.tolerance(), "lid": case.lid, "tau": tau, "solid_cells": solid_cells,
            "steps": steps, "change": change, "seconds": seconds, "mlups": mlups,
        }));
        let solid = if solid_cells > 0 { format!(" ({solid_cells} solid)") } else { String::new() };
        summary.say(format!("{nx} × {ny} cells{solid}, Re {re}, relaxation time {tau:.4}"));
        summary.say(format!(
            "{} steps in {seconds:.2} s, {mlups:.0} MLUPS (million cell updates a second)",
            steps - first
        ));
        summary.rate = format!("{} MLUPS", three_digits(mlups));
        if let Some(reference) = case.reference() {
            let distance = reference.distance(&velocity.u_centerline(), &velocity.v_centerline());
            summary.set("reference", reference.authors);
            summary.set("reference_distance", distance);
            summary.say(format!(
                "centre lines within {distance:.4} of the steady flow of {}",
                reference.authors
            ));
        } else {
            summary.say(reference::WHERE_KNOWN.into());
        }
        output::write(&mut run.folder, case, velocity)
    }

    fn is_steady<T: Float>(&self, flow: &Flow<T>) -> bool {
        let was_tested = flow.steps().is_multiple_of(flow.case.interval());
        was_tested && self.tolerance().is_some_and(|goal| flow.change() < goal)
    }

    /// Advances to the last step or the steady state, measuring at the case's intervals. Returns the MLUPS.
    fn march<T: Float>(&self, flow: &mut Flow<T>, mut saver: Option<&mut Saver>) -> Result<f64> {
        let (&Case { nx, ny, .. }, interval) = (&flow.case, flow.case.interval());
        let (first, last) = (flow.steps(), self.steps.unwrap_or(MAX_TESTS.saturating_mul(interval)));
        let batch = (Progress::batch(BATCH) / (nx * ny)).max(100).next_multiple_of(2) as u64;
        let progress = Progress::new("cavity");
        let (mut stepping, mut mlups) = (0.0, 0.0);
        while flow.steps() < last && !self.is_steady(flow) {
            if let Some(saver) = &mut saver {
                saver.pause(flow.steps(), |saver| flow.save(saver))?;
            }
            let start = Instant::now();
            flow.advance(batch.min(interval - flow.steps() % interval).min(last - flow.steps()))?;
            stepping += start.elapsed().as_secs_f64();
            mlups = (nx * ny) as f64 * (flow.steps() - first) as f64 / stepping / 1e6;
            if flow.steps().is_multiple_of(interval) {
                flow.measure()?;
            }
            let (steps, change) = (flow.steps(), flow.change());
            let done = self.tolerance().map_or(steps as f64 / last as f64, |goal| change.ln() / goal.ln());
            progress.set(done, format!("step {steps}, change {change:.1e}, {mlups:.0} MLUPS"));
            progress.show(|| flow.glance(|velocity| output::show(&flow.case, velocity)));
        }
        // Saved before the last measurement, which a longer run would not have made.
        if let Some(saver) = saver {
            flow.save(saver);
        }
        if !flow.steps().is_multiple_of(interval) {
            flow.measure()?;
        }
        Ok(mlups)
    }
}
