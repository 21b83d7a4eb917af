//! One launch of one kernel: links it on first use, checks it, chooses where it runs, and runs it there or tells
//! the generated code which of its own arms to take.

use crate::cpu::Plan;
use crate::device::{Backend, Group};
use crate::launch::verify::Verification;
use crate::launch::{Arg, Instance, Linked, Params, Request, Site, advice, auto, inspect, offload};
use crate::probe::{Describer, describe};
use crate::split::{self, Route, Session, ranks};
use crate::{Error, opencl, profile, stats};
use kernels_gen::types::Description;
use std::time::Instant;

/// What the generated code does next.
pub enum Step {
    /// Run the rayon code, and ask again.
    Cpu(Plan),
    /// Run the user's own loop, and ask again.
    Serial,
    Done,
}

pub struct Launch<F> {
    fill: F,
    dispatcher: Dispatcher,
}

/// The part of a launch that is the same code for every kernel.
struct Dispatcher {
    site: &'static Site,
    /// The `if` clause.
    may_offload: bool,
    phase: Phase,
    /// Under `HETDSL_VERIFY`, what the serial body is yet to be run on, or compared with.
    check: Option<Box<Verification>>,
}

enum Phase {
    Start,
    /// The rayon code is running: its name in the profile, its work, and when it began.
    Timed(&'static Instance, &'static str, u64, Instant),
    /// The serial body is running, and is being profiled.
    TimedSerial(&'static Instance, Instant),
    /// Several devices or ranks are running the kernel.
    Split(&'static Instance, Box<Session>),
    Ran,
}

impl<F: Fn(&mut Describer)> Launch<F> {
    #[inline]
    pub fn new(site: &'static Site, fill: F, may_offload: bool) -> Launch<F> {
        Launch { fill, dispatcher: Dispatcher { site, may_offload, phase: Phase::Start, check: None } }
    }

    /// `args` are the kernel's captures, the same each time.
    #[inline]
    #[track_caller]
    pub fn next(&mut self, args: &mut [Arg<'_>]) -> Step {
        // The thunk's address tells one instantiation of a generic function from another. Two that share an
        // address have the same description.
        let thunk: fn(&F) -> Description = |fill| describe(fill);
        self.dispatcher.next(args, thunk as usize, &|| thunk(&self.fill))
    }
}

impl Dispatcher {
    #[track_caller]
    fn next(&mut self, args: &[Arg], thunk_address: usize, describe: &dyn Fn() -> Description) -> Step {
        let step = match std::mem::replace(&mut self.phase, Phase::Ran) {
            Phase::Start => self.start(args, thunk_address, describe).unwrap_or_else(|error| fail(error)),
            split @ Phase::Split(..) => {
                self.phase = split;
                Step::Done
            }
            Phase::Timed(instance, name, work, start) => {
                instance.history.record(work, start.elapsed());
                profile::record("cpu", name, 0, None, start);
                Step::Done
            }
            Phase::TimedSerial(instance, start) => {
                profile::record("seq", &instance.name, 0, None, start);
                Step::Done
            }
            Phase::Ran => Step::Done,
        };
        if let Phase::Split(instance, session) = &mut self.phase {
            match session.advance(args).unwrap_or_else(|error| fail(error.within(instance))) {
                Some(plan) => return Step::Cpu(plan),
                None => self.phase = Phase::Ran,
            }
        }
        match step {
            Step::Done if self.check.as_mut().is_some_and(|check| check.needs_serial_run(args)) => {
                Step::Serial
            }
            Step::Done => Step::Done,
            _ => {
                args.iter().for_each(|arg| _ = arg.on_host());
                step
            }
        }
    }

    fn start(
        &mut self,
        args: &[Arg],
        thunk_address: usize,
        describe: &dyn Fn() -> Description,
    ) -> Result<Step, Error> {
        advice::note_loop();
        let backend = match Backend::current()? {
            // Only the profile needs the kernel's name.
            Backend::Seq if profile::is_on() => {
                return Ok(self.serial(self.site.instance(thunk_address, describe, args), args));
            }
            Backend::Seq => return Ok(Step::Serial),
            backend if self.may_offload => backend,
            _ => Backend::Cpu,
        };
        let instance = self.site.instance(thunk_address, describe, args);
        let linked = match &instance.linked {
            Ok(linked) => linked,
            Err(why) if matches!(backend, Backend::OpenCl(_)) => {
                return Err(Error::new(format!("{instance} cannot run on an OpenCL device: {why}")));
            }
            Err(why) => {
                inspect::note(instance, None);
                instance.warn_serial(why);
                return Ok(self.serial(instance, args));
            }
        };
        Params::with(instance, linked, args, |params| self.route(backend, instance, linked, params, args))
    }

    fn serial(&mut self, instance: &'static Instance, args: &[Arg]) -> Step {
        if profile::is_on() {
            self.phase = Phase::TimedSerial(instance, start_clock(args));
        }
        Step::Serial
    }

    fn route(
        &mut self,
        backend: Backend,
        instance: &'static Instance,
        linked: &'static Linked,
        params: &mut Params,
        args: &[Arg],
    ) -> Result<Step, Error> {
        let ranges = linked.executor.ranges(&params.values);
        inspect::note(instance, ranges.as_deref().map(|ranges| (&params.values[..], ranges)));
        if let Err(why) = linked.verifier.check(&params.values) {
            instance.warn_serial(&why);
            return Ok(self.serial(instance, args));
        }
        stats::count_launch();
        self.check = Verification::begin(instance, ranges.as_deref(), args);
        let Some(ranges) = ranges else {
            if linked.head_loads && matches!(backend, Backend::OpenCl(_)) {
                instance.warn(format_args!(
                    "runs on the CPU, as its bounds are read from an array; read them first"
                ));
            }
            return Ok(Step::Cpu(Plan::new(&[], u64::MAX)));
        };
        advice::note_size(instance, &ranges);
        let (executor, name) = (&linked.executor, &*instance.name);
        let request = Request { instance, linked, executor, name, ranges: &ranges, args };
        let route = match splitting_group(backend, linked) {
            Some(group) => split::route(group, request, params),
            None => try_offload(backend, request, params),
        };
        let name = match route.map_err(|error| error.within(instance))? {
            Route::Cpu(name) => name,
            Route::Done => return Ok(Step::Done),
            Route::Split(session) => {
                self.phase = Phase::Split(instance, session);
                return Ok(Step::Done);
            }
        };
        if profile::is_on() || (backend == Backend::Auto && auto::is_worth_timing(&ranges)) {
            self.phase = Phase::Timed(instance, name, ranges.work, start_clock(args));
        }
        let bytes =
            args.iter().map(|arg| (arg.layout.span() * arg.kind.size) as u64).fold(0, u64::saturating_add);
        Ok(Step::Cpu(Plan::new(&ranges.extents, ranges.work).over(bytes)))
    }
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
fn fail(error: Error) -> ! {
    if ranks::is_joined() { ranks::abort(error) } else { error.raise() }
}

/// Fetches the captures first, so that the time of a run on the host leaves out its transfers.
fn start_clock(args: &[Arg]) -> Instant {
    args.iter().for_each(|arg| _ = arg.on_host());
    Instant::now()
}

/// Runs the kernel on an OpenCL device, if that is where it belongs.
fn try_offload(backend: Backend, request: Request, params: &mut Params) -> Result<Route, Error> {
    match backend.adapter() {
        Some(adapter) => offload::run(adapter.open()?, request, params).map(|()| Route::Done),
        None if backend == Backend::Auto && auto::try_offload(request, params) => Ok(Route::Done),
        None => Ok(Route::Cpu(request.name)),
    }
}
