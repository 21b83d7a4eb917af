//! Switches for those who work on the optimiser. Tests run every plan that it could pick, on any OpenCL device
//! and at any size, and benchmarks measure what its guarantees cost.

use crate::error;
use kernels_gen::gpu::{Machine, Nest, Plan};
use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

/// One of a launch's legal plans.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// The n-th, counting round and round.
    Any(usize),
    /// The n-th of those whose descriptions contain a word.
    Like(&'static str, usize),
}

impl From<usize> for Wanted {
    fn from(index: usize) -> Self {
        Self::Any(index)
    }
}

impl From<(&'static str, usize)> for Wanted {
    fn from((word, index): (&'static str, usize)) -> Self {
        Self::Like(word, index)
    }
}

thread_local! {
    /// `HETDSL_VARIANT` does for a whole program what [`with_variant`] does for a closure.
    static WANTED: Cell<Option<Wanted>> = Cell::new(std::env::var("HETDSL_VARIANT").ok().and_then(|text| text.parse().ok()).map(Wanted::Any));
    static LAST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `body` with each of this thread's OpenCL launches under the `wanted` plan, or its first if it has no such.
/// Also describes the last plan so picked, unless no launch had one.
pub fn with_variant<R>(wanted: impl Into<Wanted>, body: impl FnOnce() -> R) -> (R, Option<String>) {
    let _outer = scopeguard::guard(WANTED.replace(Some(wanted.into())), |outer| WANTED.set(outer));
    LAST.take();
    (body(), LAST.take())
}

pub(crate) fn is_on() -> bool {
    WANTED.get().is_some()
}

pub(super) fn pick<'a>(plans: impl Iterator<Item = &'a Plan> + Clone) -> usize {
    let mut plans = plans.enumerate();
    let found = match WANTED.get() {
        Some(Wanted::Any(index)) => plans.nth(index % plans.clone().count()),
        Some(Wanted::Like(word, index)) => {
            plans.filter(|(_, plan)| word.is_empty() || plan.to_string().contains(word)).nth(index)
        }
        None => None,
    };
    found.inspect(|(_, plan)| LAST.set(Some(plan.to_string()))).map_or(0, |(at, _)| at)
}

/// Gives up the guarantee that `HETDSL_WAIVE` names.
pub(super) fn waive(mut nest: Nest) -> Nest {
    static WAIVER: LazyLock<Option<fn(&mut Nest)>> = LazyLock::new(|| {
        let (waiver, effect): (fn(&mut Nest), _) = match &std::env::var("HETDSL_WAIVE").ok()?[..] {
            // The environment alone must not make a safe program unsound.
            "checks" if option_env!("HETDSL_UNSOUND").is_none() => {
                (|_| {}, "it has no effect, since `HETDSL_UNSOUND` was not set when hetdsl was built")
            }
            "checks" => {
                (Nest::waive_checks, "OpenCL kernels check no index, so a fault in one corrupts memory")
            }
            "floats" => (Nest::waive_float_rules, "all OpenCL kernels are compiled as under `fast_math`"),
            _ => (|_| {}, "it has no effect, since it is neither `checks` nor `floats`"),
        };
        error::warn(format_args!("HETDSL_WAIVE is set: {effect}"));
        Some(waiver)
    });
    WAIVER.inspect(|waiver| waiver(&mut nest));
    nest
}

/// A GPU of one compute unit, on which a small test already needs all that a large launch does.
pub(super) fn small_gpu(device: Machine) -> Machine {
    Machine {
        is_gpu: true,
        has_cache: true,
        compute_units: 1,
        max_lanes: device.max_lanes.min(Machine::TYPICAL.max_lanes),
        local_bytes: device.local_bytes.min(Machine::TYPICAL.local_bytes),
        ..device
    }
}
