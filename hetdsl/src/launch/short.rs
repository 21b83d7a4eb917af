//! Leaves a loop to the host where it would end before a launch had begun.
//!
//! That is so of the short loops inside a serial one, as in a triangular solve or a table that is filled row by row.
//! They show as a *series*: short launches of a site whose sizes or places move by equal steps. No clock is asked, so a
//! call that is repeated is run in the same way, and its float sums are grouped alike.

use super::advice::TINY_WORK;
use super::arg::{Arg, Home};
use super::lend::Args;
use super::site::{Instance, Plan, Site, Variant};
use super::values::Values;
use crate::device::Backend;
use crate::memory::Access;
use kernels_gen::analysis::range::Ranges;
use kernels_gen::transform::Nest;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The operations that one core does in the time of a launch of a new size: on the CPU, on an OpenCL device, and there
/// with a wait for its result.
const SHORT_WORK: [u64; 3] = [80_000, 80_000, 250_000];
/// Rust sorts fewer elements than this in the time of a radix sort's launches, even if it must fetch them.
const SHORT_SORT: u64 = 4096;
/// A series is left to the host after this many equal steps, and one more for each so many bytes that must then move.
const STEPS: u64 = 3;
const BYTES_A_STEP: u64 = 250_000;
/// A series' work is worked out again once in so many launches.
const SAMPLED: u64 = 64;
const MOST_SERIES: usize = 16;
/// A site that its author did not ask for is launched this often before a tiny launch is left to the host.
const TRIALS: u32 = 16;

/// The count of a site's first loop, and a weighted sum of its integers.
type Position = [u64; 2];

struct Series {
    instance: &'static Instance,
    variant: &'static Variant,
    last: Position,
    step: Position,
    steps: u64,
    ranges: Arc<Ranges>,
    is_on_host: bool,
    /// The steps of the host's other series at its last launch, and how many launches in a row have followed some.
    host_steps: u64,
    interludes: u64,
}

thread_local! {
    /// Those since this thread's last long launch.
    static SERIES: RefCell<Vec<Series>> = const { RefCell::new(Vec::new()) };
    static BACKEND: Cell<Backend> = const { Cell::new(Backend::Seq) };
    static IS_IN_ORDER: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, the sites inside a short loop are the host's too.
pub(crate) struct InOrder(());

impl InOrder {
    pub fn begin() -> InOrder {
        IS_IN_ORDER.set(true);
        InOrder(())
    }
}

impl Drop for InOrder {
    fn drop(&mut self) {
        IS_IN_ORDER.set(false);
    }
}

/// Where a site runs while the thread's device is `current`. A series does not go on to another device.
#[inline]
pub(crate) fn backend_for(current: Backend) -> Backend {
    if BACKEND.replace(current) != current {
        forget_series();
    }
    if IS_IN_ORDER.get() { Backend::Seq } else { current }
}

fn forget_series() {
    _ = SERIES.try_with(|all| all.borrow_mut().clear());
}

/// Whether nothing of an argument lives on a device.
pub(crate) fn is_on_host(arg: &Arg) -> bool {
    arg.section().is_none_or(|section| section.is_ready(section.len, Access::Write))
}

/// Needs the nest's setup done in `values`.
fn position(nest: &Nest, values: &Values) -> Position {
    let (count, params) = (nest.first_count(), nest.tables().params.iter().zip(values.params()));
    let mix = |sum: u64, (_, leaf): (_, &u64)| sum.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(*leaf);
    // The count is enough where it changes, whatever the data make of the other integers.
    [values.evaluate(nest.tables(), count), params.filter(|(param, _)| param.ty.is_integer()).fold(0, mix)]
}

impl Series {
    /// Gives whether that is one more equal step.
    fn go_to(&mut self, position: Position) -> bool {
        let step = match [0, 1].map(|n| position[n].wrapping_sub(self.last[n])) {
            [0, step] => [0, step],
            [step, _] => [step, 0],
        };
        let is_equal = step == self.step && step != [0; 2];
        (self.last, self.step, self.steps) = (position, step, if is_equal { self.steps + 1 } else { 0 });
        is_equal
    }
}

/// Whether this launch goes on with a series that the host has. That is found without a plan.
#[inline]
pub(crate) fn continues_on_host(instance: &'static Instance, args: &Args, values: &mut Values) -> bool {
    let continues = |all: &RefCell<Vec<Series>>| {
        let all = &mut *all.borrow_mut();
        let is_due = |series: &&mut Series| {
            std::ptr::eq(series.instance, instance)
                && series.is_on_host
                && series.variant.known.is_empty()
                && !series.steps.is_multiple_of(SAMPLED)
        };
        let series = all.iter_mut().find(is_due)?;
        let nest = series.variant.nest.as_ref().ok()?;
        values.read(args, &series.variant.by_value);
        values.set_up(args, nest.tables(), nest.setup()).ok()?;
        series.is_on_host = series.go_to(position(nest, values));
        series.is_on_host.then_some(())
    };
    SERIES.try_with(continues).is_ok_and(|found| found.is_some())
}

/// Whether a launch whose plan has been chosen is better left to the host. `all` are the ranges of its kernels.
pub(crate) fn is_short(
    (site, instance, backend): (&Site, &'static Instance, Backend),
    (variant, plan): (&'static Variant, &Plan),
    (args, values): (&Args, &Values),
    all: &[Arc<Ranges>],
) -> bool {
    let has_had_trials = || {
        instance
            .launches
            .fetch_update(Relaxed, Relaxed, |count| (count < TRIALS).then_some(count + 1))
            .is_err()
    };
    let count =
        || variant.nest.as_ref().map_or(u64::MAX, |nest| values.evaluate(nest.tables(), nest.first_count()));
    if plan.region.traits.is_sorting && count() < SHORT_SORT && has_had_trials() {
        return true;
    }
    let work = all.iter().map(|ranges| ranges.work).fold(0, u64::saturating_add);
    let waits =
        || plan.kernels.iter().any(|linked| linked.kernel.reductions.iter().any(|it| it.resident.is_none()));
    let most = SHORT_WORK
        [if matches!(backend, Backend::Cpu | Backend::Auto) { 0 } else { 1 + usize::from(waits()) }];
    let Some(ranges) = all.first().filter(|_| work < most && !plan.region.repeats()) else {
        forget_series();
        return false;
    };
    if !site.is_demanded
        && !site.is_nested
        && has_had_trials()
        && work < TINY_WORK
        && args.all.iter().all(is_on_host)
    {
        return true;
    }
    let follow = |all: &RefCell<Vec<Series>>| {
        let Ok(nest) = &variant.nest else { return false };
        let (all, last) = (&mut *all.borrow_mut(), position(nest, values));
        let others =
            all.iter().filter(|series| series.is_on_host && !std::ptr::eq(series.instance, instance));
        let host_steps = others.map(|series| series.steps).sum();
        let Some(series) = all.iter_mut().find(|series| std::ptr::eq(series.instance, instance)) else {
            all.truncate(MOST_SERIES - 1);
            all.push(Series {
                instance,
                variant,
                last,
                step: [0; 2],
                steps: 0,
                ranges: ranges.clone(),
                is_on_host: false,
                host_steps,
                interludes: 0,
            });
            return false;
        };
        // A time loop may count its steps, but it stays in one place.
        let moves = series.go_to(last)
            && !Arc::ptr_eq(&series.ranges, ranges)
            && series.ranges.footprints != ranges.footprints;
        let kept = args.all.iter().filter(|arg| matches!(arg.home, Home::Kept(_)));
        let bytes = || kept.map(|arg| (arg.layout.span() * arg.element.size) as u64).sum::<u64>();
        series.is_on_host = moves && series.steps >= STEPS + bytes() / BYTES_A_STEP;
        (series.variant, series.ranges) = (variant, ranges.clone());
        // Between the steps of the host's own series, a tiny launch would only take the host's data away.
        let is_interlude = std::mem::replace(&mut series.host_steps, host_steps) < host_steps;
        series.interludes = if is_interlude { series.interludes + 1 } else { 0 };
        series.is_on_host || series.interludes >= STEPS && work < TINY_WORK
    };
    SERIES.try_with(follow).unwrap_or(false)
}
