//! Switches for those who work on the optimiser. Tests run every schedule that it could pick, on any OpenCL device
//! and at any size, and benchmarks measure what its guarantees cost.

use crate::error;
use kernels_gen::gpu::{Machine, Nest, Schedule};
use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

thread_local! {
    /// `HETDSL_VARIANT` does for a whole program what [`with_variant`] does for a closure.
    static WANTED: Cell<Option<usize>> = Cell::new(std::env::var("HETDSL_VARIANT").ok().and_then(|text| text.parse().ok()));
    static LAST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `body` with each of this thread's OpenCL launches under its `index`-th legal schedule, or its first if
/// it has too few. Also describes the last schedule so picked, unless every launch had too few.
pub fn with_variant<R>(index: usize, body: impl FnOnce() -> R) -> (R, Option<String>) {
    let _outer = scopeguard::guard(WANTED.replace(Some(index)), |outer| WANTED.set(outer));
    LAST.take();
    (body(), LAST.take())
}

pub(super) fn variant() -> Option<usize> {
    WANTED.get()
}

pub(super) fn pick<'a>(wanted: usize, mut schedules: impl Iterator<Item = &'a Schedule>) -> usize {
    schedules.nth(wanted).map_or(0, |schedule| {
        LAST.set(Some(format!("{schedule:?}")));
        wanted
    })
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
        compute_units: 1,
        max_lanes: device.max_lanes.min(Machine::TYPICAL.max_lanes),
        local_bytes: device.local_bytes.min(Machine::TYPICAL.local_bytes),
        ..device
    }
}
