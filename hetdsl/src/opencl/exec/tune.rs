//! Picks among a kernel's plans by timing them on the device.
//!
//! Only launches that the program asked for are timed, so no effect is repeated. Trying a plan means
//! compiling it, so each trial is first paid for by running time; the disk cache carries the times, and so
//! the search, from one run of the program to the next.

use crate::cache;
use std::time::Duration;

/// Launches before the first is timed, so that a kernel that runs a few times is never waited for.
const SETTLING: u32 = 16;
/// The least of this many times counts.
const SAMPLES: u32 = 4;
/// The same for the first two plans, where only the data can tell which is the better.
const EARLY_SAMPLES: u32 = 2;
/// The seconds that a kernel must run for between two trials: many times what a compilation takes.
const TRIAL_PRICE: f64 = 2.0;
/// A later plan must take at most this share of an earlier one's time, so that noise does not decide.
const MARGIN: f64 = 0.98;

pub(super) struct Tuner {
    /// The key in the disk cache.
    name: String,
    /// Whether the first two plans are timed at once. Another run's data may differ, so the times are not kept.
    is_doubtful: bool,
    plans: usize,
    /// Seconds for a unit of work, for the plans that have been tried, which are the first.
    costs: Vec<f64>,
    best: usize,
    launches: u32,
    /// Seconds of running since the last trial.
    credit: f64,
    /// The samples of the trial that is under way: how many, and the least.
    trial: (u32, f64),
}

impl Tuner {
    pub fn new(plans: usize, is_doubtful: bool, name: impl FnOnce() -> String) -> Self {
        if is_doubtful {
            return Self { is_doubtful, ..Self::with_costs(String::new(), plans, Vec::new()) };
        }
        let name = if plans > 1 { name() } else { String::new() };
        let bytes = (plans > 1).then(|| cache::load(&["tuning", &name])).flatten().unwrap_or_default();
        let costs = bytes.as_chunks().0.iter().take(plans).map(|cost| f64::from_le_bytes(*cost)).collect();
        Self::with_costs(name, plans, costs)
    }

    fn with_costs(name: String, plans: usize, costs: Vec<f64>) -> Self {
        Self {
            name,
            is_doubtful: false,
            plans,
            best: best(&costs),
            costs,
            launches: 0,
            credit: 0.0,
            trial: (0, f64::INFINITY),
        }
    }

    /// The plan for a launch, and whether to time it.
    pub fn next(&mut self, work: u64) -> (usize, bool) {
        if self.plans == 1 || self.costs.len() == self.plans {
            return (self.best, false);
        }
        if self.is_early() {
            return (self.costs.len(), true);
        }
        self.launches = self.launches.saturating_add(1);
        let Some(cost) = self.costs.get(self.best) else { return (0, self.launches > SETTLING) };
        self.credit += cost * work as f64;
        if self.credit < TRIAL_PRICE { (self.best, false) } else { (self.costs.len(), true) }
    }

    fn is_early(&self) -> bool {
        self.is_doubtful && self.costs.len() < 2
    }

    pub fn best(&self) -> usize {
        self.best
    }

    pub fn record(&mut self, plan: usize, time: Duration, work: u64) {
        if self.sample(plan, time.as_secs_f64() / work.max(1) as f64) {
            self.save();
        }
    }

    pub fn reject(&mut self, plan: usize) {
        self.conclude(plan, f64::INFINITY);
        self.save();
    }

    /// Returns whether that ended the trial.
    fn sample(&mut self, plan: usize, cost: f64) -> bool {
        self.trial = (self.trial.0 + 1, self.trial.1.min(cost));
        // The first launch of a program is slow, so it alone condemns nothing.
        let hopeless =
            self.trial.0 > 1 && self.costs.get(self.best).is_some_and(|best| self.trial.1 > 1.5 * best);
        let over = hopeless || self.trial.0 == if self.is_early() { EARLY_SAMPLES } else { SAMPLES };
        if over {
            self.conclude(plan, self.trial.1);
        }
        over
    }

    fn conclude(&mut self, plan: usize, cost: f64) {
        self.costs.resize(self.costs.len().max(plan + 1), cost);
        self.costs[plan] = cost;
        (self.best, self.credit, self.trial) = (best(&self.costs), 0.0, (0, f64::INFINITY));
    }

    fn save(&self) {
        let bytes: Vec<_> = self.costs.iter().flat_map(|cost| cost.to_le_bytes()).collect();
        if !self.is_doubtful {
            cache::store(&["tuning", &self.name], &bytes);
        }
    }
}

fn best(costs: &[f64]) -> usize {
    (1..costs.len()).fold(0, |best, other| if costs[other] < MARGIN * costs[best] { other } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each plan runs in `launches` launches, if it takes these seconds.
    fn simulate(tuner: &mut Tuner, seconds: &[f64], launches: usize) -> Vec<usize> {
        let mut runs = vec![0; seconds.len()];
        for _ in 0..launches {
            let (plan, timed) = tuner.next(1);
            runs[plan] += 1;
            if timed {
                tuner.sample(plan, seconds[plan]);
            }
        }
        runs
    }

    #[test]
    fn settles_on_the_fastest_and_drops_a_slow_one_early() {
        let mut tuner = Tuner::with_costs(String::new(), 4, Vec::new());
        let runs = simulate(&mut tuner, &[0.1, 0.9, 0.05, 0.0499], 1000);
        assert_eq!((runs[1], runs[3]), (2, SAMPLES as usize));
        assert_eq!(tuner.next(1), (2, false));
    }

    #[test]
    fn a_short_run_tries_nothing() {
        let mut tuner = Tuner::with_costs(String::new(), 2, Vec::new());
        assert_eq!(simulate(&mut tuner, &[1e-4, 1e-5], 1000), [1000, 0]);
    }

    #[test]
    fn two_plans_that_only_the_data_tell_apart_are_timed_at_once() {
        for (seconds, runs) in [([2e-4, 1e-4, 1e-5], [2, 98, 0]), ([1e-4, 2e-4, 1e-5], [98, 2, 0])] {
            assert_eq!(simulate(&mut Tuner::new(3, true, String::new), &seconds, 100), runs);
        }
    }

    #[test]
    fn goes_on_from_remembered_times() {
        let mut tuner = Tuner::with_costs(String::new(), 3, vec![0.2, 0.1]);
        assert_eq!(simulate(&mut tuner, &[0.2, 0.1, 0.12], 100), [0, 96, 4]);
    }
}
