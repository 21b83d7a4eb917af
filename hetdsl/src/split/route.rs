//! Decides how one launch is shared: among which devices and ranks, and in slabs, from a queue or not at all.

use super::balance::Estimates;
use super::job::{Job, WORTH_MOVING};
use super::kernel::SplitKernel;
use super::rank_slabs::RankSlabs;
use super::ranks;
use super::schedule::{self, Schedule};
use super::session::{Context, Session};
use super::tasks::{Tasks, Worker};
use crate::device::Group;
use crate::launch::{Held, Home, Params, Request, offload};
use crate::memory::{Access, Holder};
use crate::{Device, Error, lock};
use kernels_gen::analysis::range::Ranges;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// The analysis takes a `while` loop to be short. Where it is worth splitting, it is about this much longer.
const UNEVEN_WORK: u64 = 16;
/// Why a loop is not split if its blocks may write too many of the same elements.
const OVERLAPS: &str = "the ranges that its iterations write overlap";

/// What becomes of a launch.
pub(crate) enum Route {
    /// The CPU runs all of it, under this name in the profile.
    Cpu(&'static str),
    /// One OpenCL device has been given all of it.
    Done,
    Split(Box<Session>),
}

/// Shares a launch on a group, or in a cluster.
#[track_caller]
pub(crate) fn route(group: &'static Group, request: Request, params: &mut Params) -> Result<Route, Error> {
    let (kernel, schedule, ranges) =
        (SplitKernel::of(request.linked), schedule::current::get()?, request.ranges);
    if ranges.extents[0] == 0 {
        return Ok(Route::Done);
    }
    params.values.extend([0, ranges.extents[0]]);
    // The kernel with a window serves one device too, so that trying another later compiles nothing.
    let request = Request { executor: &request.linked.windowed().executor, ..request };
    if let Some((holder, whole)) = kernel.sole_device(group, &schedule, ranges)
        && let Ok(route) = run_alone(holder, Request { ranges: &whole, ..request }, params)
    {
        return Ok(route);
    }
    let whole = request.executor.ranges(&params.values).expect("the head is the same with a window");
    let router = Router { request, kernel, group, schedule, whole };
    loop {
        match router.share(params)? {
            Ok(route) => return Ok(route),
            Err((device, error)) => kernel.exclude(request.instance, device, &error),
        }
    }
}

struct Router<'a> {
    request: Request<'a>,
    kernel: &'static SplitKernel,
    group: &'static Group,
    schedule: Arc<dyn Schedule>,
    /// The ranges of the windowed kernel, over all iterations.
    whole: Arc<Ranges>,
}

impl Router<'_> {
    /// The inner error names a device that was to run everything and could not start, while others remain to try.
    #[track_caller]
    fn share(&self, params: &mut Params) -> Result<Result<Route, (Device, Error)>, Error> {
        let Router { request, kernel, group, ref schedule, ref whole } = *self;
        let (Request { instance, linked, ranges, args, .. }, mut held) = (request, Held::default());
        let has_gaps = |capture: usize| !args[capture].layout.is_packed();
        let writes_gaps = linked.globals.iter().any(|&(_, n)| args[n].access == Access::Write && has_gaps(n));
        if writes_gaps && ranks::is_joined() {
            return Ok(Ok(Route::Cpu(kernel.unsplit_name("it writes a view with gaps"))));
        }
        // SAFETY: the arrays are borrowed until the launch ends, and `held` is dropped no later.
        let args = unsafe { held.globals(linked, args) };
        let launch = Request { args: &args, ..request }.to_loop(&params.values);
        let job = Job { kernel, launch, initial: params.reductions.clone() };
        let rank_slabs = ranks::is_joined().then(|| over_ranks(&job));
        let slab = rank_slabs
            .as_ref()
            .map_or_else(|| Some(job.block(0..job.iterations())), |slabs| slabs.own.clone());
        let (own, bytes) = slab.map_or((0..0, 0), |slab| (slab.iterations.clone(), job.bytes_of(&slab)));
        let (balance, is_resident) =
            kernel.balance_for(group, job.arrays.iter().map(|array| (array.section, array.size)));
        let estimates = balance.estimates(whole.work, bytes);
        let workers = self.workers(&estimates)?;
        let is_last = workers.len() == 1;

        let mut obstacle = kernel.obstacle.or(writes_gaps.then_some("it writes a view with gaps"));
        let mut is_contested = false;
        if obstacle.is_none() && !is_last {
            match job.slabs(own.clone(), &[1.0; 2]) {
                Some(halves) => {
                    is_contested = job.contested(halves.iter().flatten()).iter().any(|set| !set.is_empty())
                }
                None => obstacle = Some(OVERLAPS),
            }
        }
        let (weights, local_bytes) = (schedule.weights(group.members.len()), job.local_bytes());
        let work = whole.work.saturating_mul(if kernel.is_uneven { UNEVEN_WORK } else { 1 });
        // Blocks from a queue keep their memory until the launch ends, and have no private copies.
        let is_short_of_room = |worker: &Worker| {
            let Holder::Device(gpu) = worker.holder else { return false };
            bytes > gpu.info.memory / 4 * 3
                || job.arrays.iter().any(|array| array.section.len * array.size > gpu.info.max_alloc)
        };
        let stays = rank_slabs.is_some()
            || is_contested
            || workers.iter().any(is_short_of_room)
            || is_resident && work / WORTH_MOVING < local_bytes as u64;
        let learner =
            (weights.is_none() && obstacle.is_none() && !is_last).then(|| (balance.clone(), local_bytes));
        let tasks = match weights.or_else(|| stays.then_some(estimates.shares)) {
            _ if obstacle.is_some() || is_last => on_fastest(&job, workers, own),
            Some(weights) => in_slabs(&job, group, workers, own, &weights)?,
            None => Tasks::of_queue(&job, workers, own, schedule.clone()),
        };

        if let Some(&Worker { backend, holder, .. }) =
            tasks.sole_worker(job.iterations()).filter(|_| rank_slabs.is_none())
        {
            let name = obstacle.map_or(linked.name, |why| kernel.unsplit_name(why));
            return match run_alone(holder, Request { name, ranges: whole, args: &args, ..request }, params) {
                Err(error) if is_last => Err(error),
                Err(error) => Ok(Err((Device(backend), error))),
                Ok(route) => {
                    if obstacle.is_none() {
                        kernel.remember_sole_device(balance, schedule, ranges, (holder, whole.clone()));
                    }
                    Ok(Ok(route))
                }
            };
        }
        for array in &job.arrays {
            array.section.raise_pending();
            if let Home::Kept(borrowed) = args[array.capture].home {
                if has_gaps(array.capture) {
                    borrowed.fetch(Access::Read);
                }
                borrowed.load(args[array.capture].access);
            }
        }
        let session = Session::open(job, tasks, Context { instance, rank_slabs, learner, _held: held })?;
        Ok(Ok(Route::Split(Box::new(session))))
    }

    /// A worker for each member of the group that can run the kernel.
    fn workers(&self, estimates: &Estimates) -> Result<Vec<Worker>, Error> {
        let Router { request, kernel, group, ref whole, .. } = *self;
        let is_like = kernel.resembles_last(request.ranges);
        // Earlier launches count for as much as a quarter of this one.
        let weight = whole.work as f64 / estimates.speeds.iter().sum::<f64>() / 4.0 + f64::MIN_POSITIVE;
        let (mut workers, mut refusals) = (Vec::new(), Vec::new());
        for (member, &backend) in group.members.iter().enumerate() {
            let expected =
                (estimates.speeds[member], if is_like && estimates.is_timed[member] { weight } else { 0.0 });
            match kernel.admit(request.linked, backend) {
                Ok(holder) => workers.push(Worker::new(member, backend, holder, expected)),
                Err(error) => refusals.push((Device(backend), error)),
            }
        }
        if workers.is_empty() {
            let causes: Vec<_> =
                refusals.iter().map(|(device, error)| format!("on {device}, {error}")).collect();
            return Err(Error::new(causes.join("; ")));
        }
        refusals.iter().for_each(|(device, error)| kernel.exclude(request.instance, *device, error));
        Ok(workers)
    }
}

/// Runs the launch as if the device had been named alone, without waiting for it.
fn run_alone(holder: Holder, request: Request, params: &mut Params) -> Result<Route, Error> {
    let Holder::Device(gpu) = holder else { return Ok(Route::Cpu(request.name)) };
    offload::run(gpu, request, params).map(|()| Route::Done)
}

/// Cuts a launch over the ranks, unless one like it has been.
fn over_ranks(job: &Job) -> Arc<RankSlabs> {
    /// By the address of a launch's ranges, which the entry keeps from being reused.
    type Recent = BTreeMap<usize, (Arc<Ranges>, Arc<RankSlabs>)>;
    /// Enough for the kernels of a time step.
    const REMEMBERED: usize = 256;
    static RECENT: Mutex<Recent> = Mutex::new(BTreeMap::new());
    let recent = &mut *lock(&RECENT);
    if recent.len() > REMEMBERED {
        recent.clear();
    }
    let entry = recent.entry(Arc::as_ptr(&job.whole).addr());
    entry.or_insert_with(|| (job.whole.clone(), RankSlabs::new(job).into())).1.clone()
}

fn on_fastest(job: &Job, workers: Vec<Worker>, iterations: Range<u64>) -> Tasks {
    let fastest = (0..workers.len()).rev().max_by(|a, b| workers[*a].speed().total_cmp(&workers[*b].speed()));
    let slab =
        |worker| (Some(worker) == fastest && !iterations.is_empty()).then(|| job.block(iterations.clone()));
    let slabs = (0..workers.len()).map(slab).collect();
    Tasks::of_slabs(workers, slabs)
}

/// `weights` are by member.
fn in_slabs(
    job: &Job,
    group: &Group,
    workers: Vec<Worker>,
    iterations: Range<u64>,
    weights: &[f64],
) -> Result<Tasks, Error> {
    if weights.len() != group.members.len()
        || !weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight))
    {
        let devices = group.members.len();
        return Err(Error::new(format!(
            "the schedule has the weights {weights:?}, and {devices} devices each need one"
        )));
    }
    let weights: Vec<_> = workers.iter().map(|worker| weights[worker.member]).collect();
    let slabs = weights.iter().any(|weight| *weight > 0.0).then(|| job.slabs(iterations.clone(), &weights));
    Ok(match slabs.flatten() {
        Some(slabs) => Tasks::of_slabs(workers, slabs),
        None => on_fastest(job, workers, iterations),
    })
}
