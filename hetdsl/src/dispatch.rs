//! One launch of one site: chooses its plan, runs each kernel where it belongs, or else leaves the loop to the host.

use crate::device::{Backend, Group};
use crate::launch::advice::{self, Watch};
use crate::launch::choose::{self, Choice, Obstacle};
use crate::launch::layout::Layout;
use crate::launch::lend::{Args, Form};
use crate::launch::on_cpu::CpuLaunch;
use crate::launch::short::{self, InOrder, is_on_host};
use crate::launch::site::{Plan, Site};
use crate::launch::values::Values;
use crate::launch::verify::{self, Verification};
use crate::launch::{Arg, Held, Home, Instance, Linked, Params, Request, auto, inspect, keep, offload};
use crate::memory::{Access, Fresh};
use crate::opencl::fault::DeviceFault;
use crate::probe::{Describer, Slot, filler};
use crate::split::{self, Route, ranks};
use crate::{Error, opencl, profile, stats};
use kernels_gen::low::Fault;
use kernels_gen::transform::Step;
use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

/// A search looks at this many iterations first, and then at this many times as many each time.
const FIRST_WINDOW: u64 = 1 << 16;
const WINDOW_GROWTH: u64 = 16;
/// This obstacle is worth a warning only if the user's own loop then takes long.
const GIVEN_UP: &str = "its kernel met a NaN key, a tie, overlapping stores, a panic or a very long `while` that only serial order can settle";

/// It lasts until the user's own loop has ended, if that runs.
pub struct Launch {
    site: &'static Site,
    backend: Backend,
    /// Absent if the loop is simply to run in order.
    state: Option<Box<State>>,
    aftermath: Option<Box<Aftermath>>,
}

/// The lists that a launch works with. Each thread reuses one set, so that a launch allocates nothing.
#[derive(Default)]
struct State {
    args: Args,
    values: Values,
    choice: Choice,
    params: Params,
}

/// What is done once the user's own loop has run.
enum Aftermath {
    Profile(&'static str, Instant),
    Verify(Verification),
    Warn(#[expect(dead_code, reason = "it acts when it is dropped")] Watch),
    Short(InOrder),
}

thread_local! {
    static SPARE: Cell<Option<Box<State>>> = const { Cell::new(None) };
}

impl Launch {
    /// `may_offload` is the `if` clause.
    #[track_caller]
    pub fn new(site: &'static Site, may_offload: bool) -> Launch {
        let backend = match short::backend_for(Backend::current().unwrap_or_else(|error| fail(error))) {
            backend if may_offload || backend == Backend::Seq => backend,
            _ => Backend::Cpu,
        };
        // Only the profile needs the name of a loop that runs in order.
        let state = (backend != Backend::Seq || profile::is_on())
            .then(|| SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default());
        Launch { site, backend, state, aftermath: None }
    }

    /// Where the captures go, unless none is needed.
    #[inline]
    pub fn args(&mut self) -> Option<&mut Args> {
        Some(&mut self.state.as_mut()?.args)
    }

    /// Runs the kernels, unless it says that the user's own code must run instead.
    #[inline]
    #[track_caller]
    pub fn is_left_to_host(&mut self, fill: impl Fn(&mut Describer)) -> bool {
        self.start(filler(&fill))
    }

    #[track_caller]
    fn start(&mut self, fill: fn(&mut Describer)) -> bool {
        let Some(state) = &mut self.state else { return self.leave_to_host(None, None) };
        let instance = self.site.instance(fill, &state.args);
        if self.backend == Backend::Seq {
            return self.leave_to_host(Some(instance), None);
        }
        let held = Held::arrays(&mut state.args, self.backend != Backend::Cpu);
        let mut run = Run {
            site: self.site,
            instance,
            backend: self.backend,
            state,
            fresh: Vec::new(),
            check: None,
            has_begun: false,
            is_short: false,
        };
        let (outcome, check, is_short) = (run.all(), run.check.take(), run.is_short);
        drop((run, held));
        match (outcome, check) {
            _ if is_short => {
                keep::release_all();
                self.aftermath = self.site.is_nested.then(|| Aftermath::Short(InOrder::begin()).into());
                true
            }
            (Err(why), _) => self.leave_to_host(Some(instance), why),
            (Ok(()), None) => false,
            (Ok(()), Some(mut check)) => {
                keep::release_all();
                check.exchange();
                self.aftermath = Some(Aftermath::Verify(check).into());
                true
            }
        }
    }

    fn leave_to_host(&mut self, instance: Option<&'static Instance>, why: Obstacle) -> bool {
        if !self.site.is_nested {
            keep::release_all();
        }
        let Some(instance) = instance else { return true };
        let aftermath = match &why {
            Some(why) if self.site.is_nested || !self.site.is_demanded || why == GIVEN_UP => {
                Some(Aftermath::Warn(Watch::of(instance, why)))
            }
            _ => (profile::is_on() && !self.site.is_nested)
                .then(|| Aftermath::Profile(instance.name, Instant::now())),
        };
        // Where the loop's arguments have a dependence, the loops inside it are the kernels, as they should be.
        let is_unlinked = || {
            instance.answers.body.parts.is_empty()
                && instance.variants.iter().all(|variant| variant.nest.is_err())
        };
        if let Some(why) = why.filter(|why| why != GIVEN_UP && (!self.site.is_nested || is_unlinked())) {
            inspect::note_refusal(instance, &why);
            if self.site.is_demanded {
                instance.warn(format_args!("runs in serial order: {why}"));
            }
        }
        self.aftermath = aftermath.map(Box::new);
        true
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        match self.aftermath.take().as_deref_mut() {
            Some(Aftermath::Profile(name, start)) => profile::record("seq", name, 0, None, *start),
            Some(Aftermath::Verify(check)) if !std::thread::panicking() => check.conclude(),
            _ => {}
        }
        if let Some(mut state) = self.state.take() {
            state.args.clear();
            // A thread that is ending has no use for it.
            let _ = SPARE.try_with(|spare| spare.set(Some(state)));
        }
    }
}

/// A plan as it is carried out.
struct Run<'a> {
    site: &'static Site,
    instance: &'static Instance,
    backend: Backend,
    state: &'a mut State,
    /// The arrays that it has made, each with its place among the arguments.
    fresh: Vec<(usize, Fresh)>,
    check: Option<Verification>,
    /// Whether it has changed an array of the user's, whose own code can then no longer take over.
    has_begun: bool,
    /// Whether the user's own loop would end before a launch had begun.
    is_short: bool,
}

impl Run<'_> {
    /// After an error nothing of the user's has changed.
    #[track_caller]
    fn all(&mut self) -> Result<(), Obstacle> {
        let State { args, values, choice, .. } = &mut *self.state;
        let is_shared = matches!(self.backend, Backend::Group(_)) || ranks::is_joined();
        self.is_short = short::continues_on_host(self.instance, args, values);
        if self.is_short {
            return Ok(());
        }
        let chosen @ (_, plan) = choose::choose(self.instance, args, values, choice)?;
        // A cell is on one device, and `HETDSL_VERIFY` checks each loop by itself.
        if plan.region.traits.has_cells && (is_shared || *verify::IS_ON) {
            return Err(None);
        }
        self.is_short = !ranks::is_joined()
            && short::is_short(
                (self.site, self.instance, self.backend),
                chosen,
                (args, values),
                &choice.ranges,
            );
        if self.is_short {
            return Ok(());
        }
        advice::note_launch();
        let work = || choice.ranges.iter().map(|ranges| ranges.work).max().unwrap_or(0);
        self.check = Verification::begin(self.instance, plan, args, work);
        self.steps(plan, &plan.region.steps, &plan.kernels)?;
        let State { args, values, .. } = &mut *self.state;
        if let Err((fault, leaves)) = values.run(args, &plan.region.host, &plan.region.finish) {
            let fault = &plan.region.host.faults[fault.0];
            if fault.format == Fault::GIVES_UP {
                return Err(Some(GIVEN_UP.into()));
            }
            DeviceFault::new(fault, &leaves).raise();
        }
        values.write_back(args);
        for (node, fresh) in self.fresh.drain(..) {
            if let Some(&Form::Growing(vec, append)) = args.nodes.get(node).map(|node| &node.form) {
                // SAFETY: the `Vec` is borrowed mutably, and the kernels have written every fresh element.
                unsafe { append(vec, fresh) };
            }
        }
        Ok(())
    }

    /// `kernels` start with those of the steps. Gives the rest.
    #[track_caller]
    fn steps(
        &mut self,
        plan: &'static Plan,
        steps: &[Step],
        mut kernels: &'static [Linked],
    ) -> Result<&'static [Linked], Obstacle> {
        for step in steps {
            match step {
                Step::Allocate { capture, element, len } => self.allocate(
                    capture.index(),
                    element,
                    self.state.values.evaluate(&plan.region.host, len),
                ),
                Step::Launch(_) => {
                    let (linked, rest) = kernels.split_first().expect("each launch has been linked");
                    match self.kernel(plan, linked) {
                        Err(Some(why)) if self.has_begun => fail(Error::new(why).within(self.instance)),
                        outcome => outcome?,
                    }
                    self.has_begun |= linked.changed.iter().any(|&node| node < self.state.args.nodes.len());
                    kernels = rest;
                }
                Step::Swap([first, second]) => self.state.args.all.swap(first.index(), second.index()),
                Step::Repeat { count, steps } => {
                    for _ in 0..self.state.values.evaluate(&plan.region.host, count) {
                        self.steps(plan, steps, kernels)?;
                    }
                    kernels = &kernels[steps.iter().filter(|step| matches!(step, Step::Launch(_))).count()..];
                }
            }
        }
        Ok(kernels)
    }

    fn allocate(&mut self, node: usize, element: &kernels_gen::types::Type, len: u64) {
        let (all, fresh) =
            (&mut self.state.args.all, Fresh::new(element.size(), element.align(), len as usize));
        let mut like = all.get(node).map_or(Slot::<u8>::new().keyed().ty().element(), |arg| arg.element);
        like.size = element.size();
        let arg = Arg {
            element: like,
            access: Access::Read,
            address: std::ptr::null_mut(),
            layout: Layout::Row(len as usize),
            home: Home::Store(fresh.section()),
        };
        all.resize(all.len().max(node + 1), arg);
        all[node] = arg;
        self.fresh.push((node, fresh));
    }

    #[track_caller]
    fn kernel(&mut self, plan: &'static Plan, linked: &'static Linked) -> Result<(), Obstacle> {
        let State { args, values, choice, params } = &mut *self.state;
        let is_speculative =
            plan.kernels[..plan.region.traits.speculated].iter().any(|early| std::ptr::eq(early, linked));
        let is_single = is_speculative || plan.region.traits.is_sorting || linked.whole.is_some();
        let backend = match self.backend {
            _ if is_single && ranks::is_joined() => return Err(None),
            Backend::Group(index) if is_single => Group::get(index).members[0],
            backend => backend,
        };
        let is_on_cores = |linked: &&Linked| match backend {
            Backend::Auto => linked.globals.iter().all(|&(_, capture)| is_on_host(&args.all[capture])),
            _ => backend.adapter().is_none_or(|adapter| !adapter.info.is_gpu && !opencl::exec::is_forced()),
        };
        let linked = linked.for_cores.as_deref().filter(is_on_cores).unwrap_or(linked);
        let whole = if plan.region.steps.len() == 1 && !plan.region.repeats() {
            // Nothing has changed since its plan was checked.
            std::mem::swap(&mut params.values, &mut choice.params);
            choice.ranges.pop()
        } else {
            choose::ranges(linked, args, values, &mut params.values)
        };
        let whole = whole.ok_or(None)?;
        for &(_, capture) in &linked.globals {
            args.all[capture].access =
                if linked.changed.contains(&capture) { Access::Write } else { Access::Read };
        }
        params.reductions.clear();
        params.reductions.extend(linked.launch.totals.iter().map(|total| values.vars[total.0]));
        params.waits = is_speculative
            || self.fresh.iter().any(|(node, _)| *node < args.nodes.len())
            || self.instance.answers.overflow_checks;
        if is_speculative {
            // The faults of earlier launches are real ones.
            args.all.iter().filter_map(Arg::section).for_each(|section| section.raise_pending());
        }
        stats::count_launch();
        advice::note_size(self.instance, &whole);
        let (count, mut window) =
            (whole.extents[0], 0..if linked.whole.is_some() { FIRST_WINDOW } else { u64::MAX });
        loop {
            let ranges = match (&linked.whole, &mut params.values[..]) {
                (Some(_), [.., first, len]) => {
                    (*first, *len) = (window.start, window.end.min(count) - window.start);
                    linked.executor.ranges(&params.values).ok_or(None)?
                }
                _ => whole.clone(),
            };
            let request = Request {
                instance: self.instance,
                linked,
                executor: &linked.executor,
                name: linked.name,
                ranges: &ranges,
                args: &args.all,
            };
            inspect::note(request, &params.values, &plan.region.explanation);
            match run(backend, request, params)? {
                Some(_) if is_speculative => return Err(Some(GIVEN_UP.into())),
                Some(fault) => fault.raise(),
                None => {}
            }
            if window.end >= count || linked.launch.until.is_some_and(|found| params.reductions[found.0] != 0)
            {
                break;
            }
            window = window.end..window.end.saturating_mul(WINDOW_GROWTH);
        }
        linked
            .launch
            .totals
            .iter()
            .zip(&params.reductions)
            .for_each(|(total, result)| values.vars[total.0] = *result);
        Ok(())
    }
}

/// Runs one kernel, and gives its fault if that is known by now.
#[track_caller]
fn run(
    backend: Backend,
    request: Request,
    params: &mut Params,
) -> Result<Option<Arc<DeviceFault>>, Obstacle> {
    let Request { instance, linked, ranges, args, .. } = request;
    let route = match splitting_group(backend, linked) {
        Some(group) => split::route(group, request, params),
        None => try_offload(backend, request, params),
    };
    params.clear();
    let name = match route.unwrap_or_else(|error| fail(error.within(instance))) {
        Route::Cpu(name) => name,
        Route::Done => return Ok(params.fault.take()),
        Route::Split(session) => {
            params.reductions = session.run(args).unwrap_or_else(|error| fail(error.within(instance)));
            return Ok(None);
        }
    };
    let is_timed = profile::is_on() || (backend == Backend::Auto && auto::is_worth_timing(ranges));
    let mut start = is_timed.then(Instant::now);
    let values = &params.values[..linked.kernel.params.len()];
    let launch =
        CpuLaunch { kernel: &linked.kernel, executor: &linked.on_cpu, values, ranges, args, is_whole: true };
    // SAFETY: the plan holds, so the iterations are independent.
    let fault =
        unsafe { launch.run(&mut params.reductions, start.as_mut()) }.map_err(|why| Some(why.to_string()))?;
    if let Some(start) = start {
        linked.history.record(ranges.work, start.elapsed());
        profile::record("cpu", name, 0, None, start);
    }
    Ok(fault.map(Arc::new))
}

/// The group that shares a launch, if that has to be split. A rank's one device is a group too.
#[inline]
fn splitting_group(backend: Backend, linked: &Linked) -> Option<&'static Group> {
    let member = match backend {
        Backend::Group(index) => return Some(Group::get(index)),
        _ if !ranks::is_joined() => return None,
        Backend::Auto => {
            opencl::best_gpu(linked.uses_f64).map_or(Backend::Cpu, |gpu| Backend::OpenCl(gpu.index))
        }
        named => named,
    };
    Some(Group::get(Group::intern(vec![member])))
}

/// Raises an error, or in a cluster ends the job, since the other ranks would wait for this one's share.
#[cold]
#[track_caller]
fn fail(error: Error) -> ! {
    if ranks::is_joined() { ranks::abort(error) } else { error.raise() }
}

/// Runs the kernel on an OpenCL device, if that is where it belongs.
fn try_offload(backend: Backend, request: Request, params: &mut Params) -> Result<Route, Error> {
    match backend.adapter() {
        Some(adapter) => offload::run(adapter.open()?, request, params).map(|()| Route::Done),
        None if backend == Backend::Auto && auto::try_offload(request, params) => Ok(Route::Done),
        None => Ok(Route::Cpu(request.name)),
    }
}
