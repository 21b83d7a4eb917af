//! What a schedule is asked, and what it answers.

use crate::Device;

/// A schedule's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Take {
    /// The next so many iterations, or all that are left if those are fewer.
    Iterations(u64),
    /// The block that another device will finish last. The first result counts. This is taken as `Nothing` for a
    /// loop that reads an array that it writes.
    Straggler,
    /// Nothing for now.
    Nothing,
}

/// The state of a launch when one of its devices is idle.
#[derive(Debug)]
#[non_exhaustive]
pub struct Turn<'a> {
    /// The idle device, as an index into `workers`.
    pub worker: usize,
    /// The devices that can run the loop, in the group's order.
    pub workers: &'a [Worker],
    /// The iterations of the outermost loop.
    pub total: u64,
    /// Those that no device has taken.
    pub remaining: u64,
    /// Whether every loop inside has one length, so that the iterations are likely to cost the same.
    pub is_even: bool,
}

/// One device's part in a launch so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Worker {
    /// Which it is.
    pub device: Device,
    /// Iterations a second, transfers included.
    pub rate: f64,
    /// Whether `rate` was measured, in this launch or in a like one. If not, it is a guess from the hardware.
    pub is_timed: bool,
    /// The iterations that it has finished.
    pub done: u64,
    /// The seconds that its present block is expected still to take, or 0 if it is idle.
    pub busy_for: f64,
}

pub(super) fn at_least_one(iterations: f64) -> Take {
    Take::Iterations((iterations.ceil() as u64).max(1))
}

impl Turn<'_> {
    pub(super) fn rate_of_all(&self) -> f64 {
        self.workers.iter().map(|worker| worker.rate).sum()
    }

    /// The idle device's part of the summed rates.
    pub(super) fn share(&self) -> f64 {
        self.workers[self.worker].rate / self.rate_of_all()
    }
}
