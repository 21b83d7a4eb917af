//! Finds out before a run whether its time step is stable, and shortens a default one that is not.
//!
//! Where the density jumps, a step has modes that are far faster than any sound in the medium. A bound on them settles
//! the mild cases. It is much too cautious for the others, so there the step itself is tried on noise, in which an
//! unstable mode grows by a constant factor each time.

use super::case::{Case, Timing};
use super::physics::greatest;
use super::wave::Wave;
use crate::common::warn;
use crate::{Error, Float, Result};
use hetdsl::random::Random;
use std::f64::consts::FRAC_PI_2;

/// In this many steps, a mode that is 1% over the limit grows by more than [`GROWTH`].
const TRIAL_STEPS: usize = 50;
/// No stable wave gathers noise this much: between air and water, its energy allows about 100.
const GROWTH: f64 = 1e4;
/// A shortened step is at least this far within the limit.
const MARGIN: f64 = 1.1;
/// Each shortening multiplies the step by this.
const SHORTENING: f64 = 0.75;
const MOST_SHORTENINGS: u32 = 40;

/// Makes the case's step and that of `wave` stable, and leaves the wave at rest. Returns how often the step was
/// shortened, which for a run that is resumed is `known`.
pub fn settle<T: Float>(case: &mut Case, wave: &mut Wave<T>, known: Option<u32>) -> Result<u32> {
    let count = match known {
        Some(count) => count,
        None if case.timing == Timing::BuiltIn || bound(case) < 1.0 => 0,
        None => shortenings(case, wave)?,
    };
    let (share, usual) = (SHORTENING.powi(count as i32), case.dt);
    if count > 0 && case.timing == Timing::Default {
        case.time_by_default(share);
        wave.retime(case, case.dt);
        warn(format!(
            "the usual time step of {usual:.3e} s is unstable in this medium, so the run takes {} steps of {:.6e} s",
            case.steps, case.dt
        ));
    } else if count > 0 && known.is_none() {
        return Err(Error::Run(format!(
            "the pressure diverges in this medium at dt = {usual:e} s; a step of {:.2e} s is stable",
            share * usual
        )));
    }
    wave.silence();
    Ok(count)
}

/// The step is stable if this is below 1. It takes the stiffest cell and the lightest as if they were one.
fn bound(case: &Case) -> f64 {
    let (material, [lowest, highest]) = (&case.material, case.wave_numbers());
    let stiffness =
        material.density.with(&material.sound_speed, |density, speed| density * speed * speed).max();
    let ratio = stiffness / material.density.min() / material.reference_speed.powi(2);
    let law = material.absorption.as_ref();
    let ([tau, eta], y) = law.map_or(([0.0; 2], 2.0), |law| (law.greatest(&material.sound_speed), law.power));
    let of_wave = |k: f64| {
        let theta = (material.reference_speed * k * case.dt / 2.0).min(FRAC_PI_2);
        ratio * theta.sin().powi(2) * (1.0 + eta * k.powf(y - 1.0) + 2.0 * tau * k.powf(y - 2.0) / case.dt)
    };
    (0..=100)
        .map(|point| MARGIN * of_wave(lowest + (highest - lowest) * point as f64 / 100.0))
        .fold(0.0, f64::max)
}

fn shortenings<T: Float>(case: &Case, wave: &mut Wave<T>) -> Result<u32> {
    for count in 0..=MOST_SHORTENINGS {
        if count > 0 {
            wave.retime(case, MARGIN * SHORTENING.powi(count as i32) * case.dt);
        }
        wave.silence();
        wave.press(case, &|cell| Random::new(0, cell as u64).f64() - 0.5);
        (0..TRIAL_STEPS).try_for_each(|_| wave.step())?;
        if greatest(&wave.fields.p).into() < GROWTH {
            return Ok(count);
        }
    }
    Err(Error::Run("the pressure diverges in this medium at any time step; check its units".into()))
}
