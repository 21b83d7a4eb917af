//! Versions in, seconds a run out. They take turns, so that drift in the machine touches all alike.

use super::case::{Version, Versions};
use crate::Result;
use serde::Serialize;
use std::time::Instant;

/// The fewest samples that have a median.
const MIN_SAMPLES: usize = 3;

/// How long to measure.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Runs are batched until a sample lasts this many seconds, which hides the wait at its end.
    sample: f64,
    rounds: usize,
    /// Seconds after which a slow version sits out the remaining rounds.
    budget: f64,
}

impl Effort {
    pub const QUICK: Self = Self { sample: 0.004, rounds: 5, budget: 0.1 };
    pub const FULL: Self = Self { sample: 0.015, rounds: 11, budget: 1.5 };
}

/// Seconds to do the work once.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Timing {
    pub median: f64,
    pub lower_quartile: f64,
    pub upper_quartile: f64,
    pub samples: usize,
}

impl Timing {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quantile = |share: f64| {
            let at = share * (samples.len() - 1) as f64;
            samples[at as usize] + at.fract() * (samples[at.ceil() as usize] - samples[at as usize])
        };
        let [lower_quartile, median, upper_quartile] = [0.25, 0.5, 0.75].map(quantile);
        Self { median, lower_quartile, upper_quartile, samples: samples.len() }
    }

    /// Half the interquartile range, over the median.
    pub fn spread(&self) -> f64 {
        (self.upper_quartile - self.lower_quartile) / 2.0 / self.median
    }
}

pub fn measure(Versions { work, list: versions }: &mut Versions, effort: Effort) -> Result<Vec<Timing>> {
    let batches = versions.iter_mut().map(|version| warm_up(version, effort)).collect::<Result<Vec<_>>>()?;
    let mut samples = vec![Vec::new(); versions.len()];
    for round in 0..effort.rounds {
        for ((version, &batch), taken) in versions.iter_mut().zip(&batches).zip(&mut samples) {
            let count = (batch * work.repeats) as f64;
            if round < MIN_SAMPLES || taken.iter().sum::<f64>() * count < effort.budget {
                taken.push(time(version, batch)? / count);
            }
        }
    }
    Ok(samples.into_iter().map(Timing::of).collect())
}

/// Returns the runs that fill a sample. The first run is not trusted: it may compile, tune or transfer.
fn warm_up(version: &mut Version, effort: Effort) -> Result<usize> {
    time(version, 1)?;
    let mut batch = 1;
    loop {
        let seconds = time(version, batch)?;
        if seconds > effort.sample / 2.0 {
            return Ok((batch as f64 * effort.sample / seconds).ceil() as usize);
        }
        batch *= 4;
    }
}

fn time(version: &mut Version, runs: usize) -> Result<f64> {
    let start = Instant::now();
    (0..runs).try_for_each(|_| (version.run)())?;
    hetdsl::wait();
    Ok(start.elapsed().as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_spread() {
        let timing = Timing::of(vec![900.0, 4.0, 3.0, 5.0, 2.0]);
        assert_eq!((timing.median, timing.spread()), (4.0, 0.25));
    }
}
