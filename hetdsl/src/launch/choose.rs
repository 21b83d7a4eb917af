//! Chooses the variant of a site and the plan that suit a launch's values, and makes them if there are none yet.

use super::lend::{Args, Form};
use super::site::{Instance, Linked, Plan, Variant};
use super::values::{Values, read_leaves};
use crate::lock;
use kernels_gen::analysis::range::Ranges;
use kernels_gen::ir::CaptureId;
use kernels_gen::link::answers::Known;
use kernels_gen::low::{Kernel, Source, Stmt};
use kernels_gen::transform::{self, Nest};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// After this many values of a `constant` clause, one more variant serves all others.
const MOST_DECLARED: usize = 128;
/// No more variants than this are made for short counts, and only for launches of this many operations.
const MOST_UNDECLARED: u32 = 4;
const WORTH_SPECIALISING: u64 = 1 << 20;
/// Looking for short counts takes as long as many launches.
const MOST_VAIN_SEARCHES: u32 = 2;
const MOST_PLANS: usize = 16;

/// Why a launch is left to the host, unless the user's own code will show that by panicking.
pub(crate) type Obstacle = Option<String>;

/// The lists that choosing works with. Each thread reuses one set.
#[derive(Default)]
pub(crate) struct Choice {
    /// The parameters of the last kernel of the plan that was chosen, and the ranges of each. They are those of the
    /// scalars as they are before the first kernel.
    pub params: Vec<u64>,
    pub ranges: Vec<Arc<Ranges>>,
    leaves: Vec<u64>,
    starts: Vec<Option<usize>>,
}

/// Leaves the plan's setup done in `values`.
pub(crate) fn choose(
    instance: &'static Instance,
    args: &Args,
    values: &mut Values,
    choice: &mut Choice,
) -> Result<(&'static Variant, &'static Plan), Obstacle> {
    let variant = variant(instance, args, choice);
    let chosen = plan(variant, args, values, choice)?;
    if instance.specialisations.load(Relaxed) < MOST_UNDECLARED
        && variant.vain_searches.load(Relaxed) < MOST_VAIN_SEARCHES
        && let (Ok(nest), Some(last)) = (&variant.nest, choice.ranges.last())
        && last.work >= WORTH_SPECIALISING
    {
        let mut params = Vec::new();
        values.gather(args, nest.tables(), &mut params);
        let short = nest.short_counts(&params);
        if short.is_empty() {
            variant.vain_searches.fetch_add(1, Relaxed);
        } else {
            instance.specialisations.fetch_add(1, Relaxed);
            let specialised = instance.link([&variant.known[..], &short].concat());
            let mut plan_of = |variant| Ok((variant, plan(variant, args, values, choice)?));
            return plan_of(specialised).or_else(|_: Obstacle| plan_of(variant));
        }
    }
    Ok((variant, chosen))
}

/// The most specialised one that holds.
fn variant(
    instance: &'static Instance,
    args: &Args,
    Choice { leaves: all, starts, .. }: &mut Choice,
) -> &'static Variant {
    let read = |node: usize, leaves: &mut Vec<u64>| {
        if matches!(args.nodes[node].form, Form::Value | Form::Slice(_))
            && args.all[node].element.ty().obstacle().is_none()
        {
            read_leaves(&args.all[node], leaves);
        }
    };
    all.clear();
    starts.clear();
    starts.resize(args.nodes.len(), None);
    let mut holds = |&(capture, source, value): &Known| match source {
        Source::Leaf(leaf) => {
            let start = *starts[capture.index()].get_or_insert_with(|| {
                let start = all.len();
                read(capture.index(), all);
                start
            });
            all[start + leaf] == value
        }
        Source::Len(axis) => args.all[capture.index()].layout.dim(axis) as u64 == value,
        _ => false,
    };
    let usable = instance.variants.iter().filter(|variant| variant.known.iter().all(&mut holds));
    let found = usable
        .filter(|variant| {
            variant.nest.is_ok()
                || !variant.known.iter().any(|known| !instance.constants.contains(&known.0.index()))
        })
        .max_by_key(|variant| variant.known.len());
    found.unwrap_or_else(|| {
        let count = instance.variants.iter().count();
        if count >= MOST_DECLARED {
            instance.warn(format_args!(
                "has had {MOST_DECLARED} sets of `constant` values; others run as variables"
            ));
        }
        let named = instance.constants.iter().filter(|_| count < MOST_DECLARED);
        let known = named.flat_map(|&node| {
            let mut leaves = Vec::new();
            read(node, &mut leaves);
            leaves
                .into_iter()
                .enumerate()
                .map(move |(n, leaf)| (CaptureId(node as u32), Source::Leaf(n), leaf))
        });
        instance.link(known.collect())
    })
}

fn plan(
    variant: &'static Variant,
    args: &Args,
    values: &mut Values,
    choice: &mut Choice,
) -> Result<&'static Plan, Obstacle> {
    let nest = variant.nest.as_ref().map_err(Clone::clone)?;
    values.read(args, &variant.by_value);
    // One that keeps the loop as it is written comes first, since another may have been made for a harder launch.
    for is_plain in [true, false] {
        let is_due = |plan: &&Plan| {
            is_plain == (!plan.region.traits.is_transformed && plan.region.traits.contended.is_empty())
        };
        for plan in variant.plans.iter().filter(is_due) {
            if holds(plan, args, values, choice)? {
                return Ok(plan);
            }
        }
    }
    values.set_up(args, nest.tables(), nest.setup()).map_err(|_| None)?;
    // Planning takes a while, so a site that keeps failing is tried less and less often.
    let (failures, why) = &mut *lock(&variant.failures);
    if (*failures < 8 || failures.is_power_of_two()) && variant.plans.iter().count() < MOST_PLANS {
        match new_plan(nest, args, values) {
            Ok(plan) if holds(&plan, args, values, choice)? => {
                *failures = 0;
                return Ok(variant.plans.push(plan));
            }
            Ok(_) => *why = "its iterations cannot be shown to be independent for these arguments".into(),
            Err(obstacle) => *why = obstacle.reason,
        }
    }
    *failures = failures.saturating_add(1);
    Err(Some(why.clone()))
}

fn new_plan(nest: &Nest, args: &Args, values: &mut Values) -> Result<Plan, transform::Obstacle> {
    let values = RefCell::new(values);
    let sizes = |host: &Kernel, setup: &[Stmt], kernel: &Kernel| {
        let (values, mut params) = (&mut *values.borrow_mut(), Vec::new());
        // A fault here is found again when the plan is checked.
        _ = values.set_up(args, host, setup);
        values.gather(args, kernel, &mut params);
        params
    };
    transform::plan(nest, Some(&sizes)).map(Plan::new)
}

/// The ranges of a kernel over all of its iterations, whose parameters are left in `params`.
pub(crate) fn ranges(
    linked: &Linked,
    args: &Args,
    values: &Values,
    params: &mut Vec<u64>,
) -> Option<Arc<Ranges>> {
    values.gather(args, &linked.kernel, params);
    match &linked.whole {
        Some(whole) => whole.analyse(&params[..linked.launch.kernel.params.len()]),
        None => linked.executor.ranges(params),
    }
}

fn holds(plan: &Plan, args: &Args, values: &mut Values, choice: &mut Choice) -> Result<bool, Obstacle> {
    let Choice { params, ranges: found, .. } = choice;
    found.clear();
    if let Err((fault, _)) = values.set_up(args, &plan.region.host, &plan.region.setup) {
        return if plan.region.host.faults[fault.0].is_assumption() { Ok(false) } else { Err(None) };
    }
    for (kernel, analyser) in plan.region.faultless.iter().zip(&plan.faultless) {
        values.gather(args, kernel, params);
        if analyser.analyse(params).is_none_or(|ranges| ranges.may_fault) {
            return Ok(false);
        }
    }
    for (kernel, verifier) in plan.region.proofs.iter().map(|proof| &**proof) {
        values.gather(args, kernel, params);
        if verifier.check(params).is_err() {
            return Ok(false);
        }
    }
    for linked in &plan.kernels {
        let ranges = ranges(linked, args, values, params).ok_or(None)?;
        let analyser = linked.whole.as_ref().unwrap_or(linked.executor.analyser());
        if !linked.launch.holds(&params[..linked.launch.kernel.params.len()], analyser, &ranges) {
            return Ok(false);
        }
        found.push(ranges);
    }
    Ok(true)
}
