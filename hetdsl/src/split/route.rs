//! Decides how one launch is shared: among which devices and ranks, and in slabs, from a queue or not at all.

use super::balance::Estimates;
use super::block::Block;
use super::job::{Job, JobArray};
use super::kernel::SplitKernel;
use super::ranks;
use super::schedule::{self, Schedule};
use super::session::{Context, Session};
use super::tasks::{Tasks, Worker};
use crate::device::Group;
use crate::launch::{Held, Home, Params, Request, offload};
use crate::memory::{Access, Holder};
use crate::{Device, Error};
use kernels_gen::analysis::range::Ranges;
use std::ops::Range;
use std::sync::Arc;

/// A loop that does fewer operations than this for each byte of its own data should not have the data follow it.
const WORTH_MOVING: u64 = 500;
/// The analysis takes a `while` loop to be short. Where it is worth splitting, it is about this much longer.
const UNEVEN_WORK: u64 = 16;
/// Why a loop is not split if its blocks may write the same elements.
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
    let request = Request { executor: &kernel.executor, ..request };
    if let Some((holder, whole)) = kernel.sole_device(group, &schedule, ranges)
        && let Ok(route) = run_alone(holder, Request { ranges: &whole, ..request }, params)
    {
        return Ok(route);
    }
    let whole = kernel.executor.ranges(&params.values).expect("the head is the same with a window");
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
        let array = |&(index, capture): &(usize, usize)| {
            let section = args[capture].section().expect("every array is held");
            JobArray { index, capture, section, size: args[capture].element.size }
        };
        let (values, initial) = (params.values.clone(), params.reductions.clone());
        let arrays = linked.globals.iter().map(array).collect();
        let job = Job { kernel, values, whole: whole.clone(), arrays, initial };
        let (balance, is_resident) =
            kernel.balance_for(group, job.arrays.iter().map(|array| (array.section, array.size)));
        let estimates = balance.estimates(whole.work);
        let workers = self.workers(&estimates)?;
        let is_last = workers.len() == 1;

        let mut obstacle = kernel.obstacle.or(writes_gaps.then_some("it writes a view with gaps"));
        let rank_blocks = ranks::is_joined().then(|| over_ranks(&job, obstacle.is_some()));
        let own = match &rank_blocks {
            Some(rank_blocks) => {
                rank_blocks[ranks::rank()].as_ref().map_or(0..0, |block| block.iterations.clone())
            }
            None => 0..job.iterations(),
        };
        if obstacle.is_none() && !is_last && job.slabs(own.clone(), &[1.0; 2]).is_none() {
            obstacle = Some(OVERLAPS);
        }
        let (weights, local_bytes) = (schedule.weights(group.members.len()), job.local_bytes());
        let work = whole.work.saturating_mul(if kernel.is_uneven { UNEVEN_WORK } else { 1 });
        let stays = rank_blocks.is_some() || is_resident && work / WORTH_MOVING < local_bytes as u64;
        let learner =
            (weights.is_none() && obstacle.is_none() && !is_last).then(|| (balance.clone(), local_bytes));
        let tasks = match weights.or_else(|| stays.then_some(estimates.shares)) {
            _ if obstacle.is_some() || is_last => on_fastest(&job, workers, own),
            Some(weights) => in_slabs(&job, group, workers, own, &weights)?,
            None => Tasks::of_queue(&job, workers, own, schedule.clone()),
        };

        if let Some(&Worker { backend, holder, .. }) =
            tasks.sole_worker(job.iterations()).filter(|_| rank_blocks.is_none())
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
        let session = Session::open(job, tasks, Context { instance, rank_blocks, learner, _held: held })?;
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

/// Every rank's block. A loop that cannot be split is rank 0's.
fn over_ranks(job: &Job, has_obstacle: bool) -> Vec<Option<Arc<Block>>> {
    let all = 0..job.iterations();
    let even = (!has_obstacle).then(|| job.slabs(all.clone(), &vec![1.0; ranks::size()]));
    even.flatten().unwrap_or_else(|| {
        (0..ranks::size()).map(|rank| (rank == 0).then(|| job.block(all.clone()))).collect()
    })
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
