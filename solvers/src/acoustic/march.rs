//! Takes a run's steps in batches, and between them checks, reports and saves it.

use super::case::Case;
use super::checkpoint::Identity;
use super::output;
use super::physics::greatest;
use super::state::State;
use crate::common::Progress;
use crate::io::checkpoint::Saver;
use crate::{Error, Float, Result};
use std::time::Instant;

/// Cell updates between two looks at the pressure: a second or so on a small CPU.
const BATCH: usize = 1 << 24;
/// Neither a focus nor a resonance multiplies a source's pressure by this.
const DIVERGED: f64 = 1e6;

/// Takes the steps that are left, and returns the milliseconds for each.
pub fn march<T: Float>(
    case: &Case,
    state: &mut State<T>,
    mut saver: Option<(Saver, &Identity)>,
) -> Result<f64> {
    let (first, progress, limit) = (state.steps, Progress::new("acoustic"), DIVERGED * loudest_source(case));
    let (batch, mut stepping, mut ms_per_step) =
        ((Progress::batch(BATCH) / case.cells()).clamp(16, 512), 0.0, 0.0);
    while state.steps < case.steps {
        let start = Instant::now();
        (0..batch.min(case.steps - state.steps)).try_for_each(|_| state.step(case))?;
        hetdsl::wait();
        stepping += start.elapsed().as_secs_f64();
        let steps = state.steps;
        if greatest(&state.wave.fields.p).into() > limit {
            let shock =
                if case.material.b_on_a.is_some() { ", or refine the grid if a shock forms" } else { "" };
            return Err(Error::Run(format!(
                "the pressure diverged within {steps} steps, at dt = {:e} s; shorten dt{shock}",
                case.dt
            )));
        }
        if let Some((saver, identity)) = saver.as_mut().filter(|_| steps < case.steps) {
            saver.pause(steps as u64, |saver| identity.save(saver, case, state))?;
        }
        ms_per_step = 1e3 * stepping / (steps - first) as f64;
        progress.set(steps as f64 / case.steps as f64, format!("step {steps}, {ms_per_step:.3} ms a step"));
        progress.show(|| output::show(case, &state.wave.fields.p, steps));
    }
    if let Some((saver, identity)) = &mut saver {
        identity.save(saver, case, state);
    }
    Ok(ms_per_step)
}

/// The greatest pressure of a source, or that of a plane wave with its velocity.
fn loudest_source(case: &Case) -> f64 {
    let peak = |values: &[f64]| values.iter().fold(0.0, |peak: f64, value| peak.max(value.abs()));
    let impedance = case.material.density.max() * case.material.sound_speed.max();
    let signals = case.signals.iter().zip([1.0, impedance, impedance, impedance]);
    let pressures = signals.filter_map(|(signal, factor)| Some(factor * peak(&signal.as_ref()?.values)));
    pressures.chain(case.p0.iter().map(|p0| peak(&p0.0))).fold(0.0, f64::max)
}
