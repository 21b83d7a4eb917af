//! `auto`: sends a launch to the GPU if the time that it saves there pays for moving its arrays.
//!
//! One launch seldom pays, and whether more will follow is unknown. So each array remembers what staying put has
//! cost so far, and moves once that equals the cost of moving: at worst twice the cost of the best choice.

use super::Params;
use super::history::CPU_BYTES;
use super::offload::{self, Request, clamp, needed};
use crate::memory::TransferCost;
use crate::opencl::{self, Gpu};
use crate::{Error, lock};
use kernels_gen::analysis::range::Ranges;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

// Round figures for a workstation, in seconds and per second. Those of the GPU serve until a kernel has
// been timed there.
const LAUNCH: f64 = 5e-6;
const ROUND_TRIP: f64 = 10e-6;
const BUS_BYTES: f64 = 10e9;
const GPU_BYTES: f64 = 500e9;
const GPU_ITEM_OPERATIONS: f64 = 0.3e9;
const GPU_ITEMS: f64 = 16384.0;
/// No driver is loaded until a GPU would have saved this much.
const START_UP: f64 = 0.02;
/// A launch with less work takes a CPU less time than it takes to send to a GPU.
const MIN_WORK: u64 = 20_000;

pub(crate) fn is_worth_timing(ranges: &Ranges) -> bool {
    ranges.work >= MIN_WORK && (!opencl::is_discovered() || opencl::best_gpu(false).is_some())
}

/// Runs the launch on the GPU if it belongs there, and says whether it has.
pub(crate) fn try_offload(request: Request, params: &mut Params) -> bool {
    let Some(adapter) = choose(request) else { return false };
    let started = adapter.open().and_then(|gpu| run_and_learn(gpu, request, params));
    if let Err(error) = &started {
        request.linked.history.failed_on_gpu.store(true, Relaxed);
        request.instance.warn(format_args!("stays on the CPU: {error}"));
    }
    started.is_ok()
}

/// Runs the launch, and times it if its history lacks a sample.
fn run_and_learn(gpu: &'static Gpu, request: Request, params: &mut Params) -> Result<(), Error> {
    let (history, work) = (&request.linked.history, request.ranges.work);
    if work < MIN_WORK || history.gpu_seconds(work).is_some() {
        return offload::run(gpu, request, params);
    }
    gpu.finish()?;
    let (start, transfers) = (Instant::now(), opencl::transfer_time());
    offload::run(gpu, request, params)?;
    // An error that was returned would say that nothing has run.
    gpu.finish().unwrap_or_else(|error| error.raise());
    let time = start.elapsed().saturating_sub(opencl::transfer_time() - transfers);
    history.record_gpu(work, (time.as_secs_f64() - LAUNCH - ROUND_TRIP).max(0.0));
    Ok(())
}

fn choose(Request { linked, ranges, args, .. }: Request) -> Option<&'static opencl::Adapter> {
    static MISSED_SAVINGS: Mutex<f64> = Mutex::new(0.0);
    let (index, bandwidth) = match opencl::is_discovered() {
        _ if linked.history.failed_on_gpu.load(Relaxed) => return None,
        true => {
            let gpu = opencl::best_gpu(linked.uses_f64)?;
            (gpu.index, if gpu.info.is_discrete { GPU_BYTES } else { CPU_BYTES })
        }
        false if ranges.work < MIN_WORK => return None,
        // No device holds anything yet, so all are as far away.
        false => (0, GPU_BYTES),
    };
    let mut bytes = 0;
    let mut arrays = Vec::with_capacity(linked.globals.len());
    for &(array, capture) in &linked.globals {
        let (arg, footprint) = (&args[capture], &ranges.footprints[array]);
        let (len, size) = (arg.layout.span(), arg.element.size);
        let [read, kept] = needed(footprint, true, len);
        let written = clamp(&footprint.written, len).len() * size;
        bytes += read.len() * size + written;
        let wanted = if read.len() >= kept.len() { read } else { kept };
        let on_host =
            TransferCost { to_device: wanted.len() * size, to_host: 0, writes_back: true, regret: 0.0 };
        let cost = arg.section().map_or(on_host, |section| section.transfer_cost(index, wanted));
        arrays.push(Placement::new(cost, written));
    }
    let (work, bytes) = (ranges.work as f64, bytes as f64);
    let items = ranges.extents.iter().map(|extent| *extent as f64).product::<f64>().clamp(1.0, GPU_ITEMS);
    let overhead = if linked.kernel.reductions.is_empty() { LAUNCH } else { LAUNCH + ROUND_TRIP };
    let guess = (work / (items * GPU_ITEM_OPERATIONS)).max(bytes / bandwidth);
    let gpu_seconds = overhead + linked.history.gpu_seconds(ranges.work).unwrap_or(guess);
    let saving = linked.history.cpu_seconds(work, bytes) - gpu_seconds;

    let to_gpu = decide(saving, &mut arrays);
    if to_gpu && opencl::opened().next().is_none() {
        let mut missed = lock(&MISSED_SAVINGS);
        *missed += saving;
        if *missed < START_UP {
            return None;
        }
    }
    for (&(_, capture), array) in linked.globals.iter().zip(arrays) {
        args[capture].section().inspect(|section| section.set_regret(array.regret));
    }
    to_gpu.then(|| opencl::best_gpu(linked.uses_f64))?
}

#[derive(Clone, Copy)]
struct Placement {
    /// The seconds of transfer that running on the GPU needs beyond those that running on the CPU does.
    transfer: f64,
    /// The seconds lost so far by leaving the array where it is.
    regret: f64,
}

impl Placement {
    fn new(bytes: TransferCost, written: usize) -> Placement {
        let seconds = |bytes| if bytes == 0 { 0.0 } else { ROUND_TRIP + bytes as f64 / BUS_BYTES };
        let comes_back = if bytes.writes_back && bytes.to_host == 0 { written } else { 0 };
        let transfer = seconds(bytes.to_device) + seconds(comes_back) - seconds(bytes.to_host);
        Placement { transfer, regret: bytes.regret }
    }
}

/// Whether to use the GPU, on which the kernel itself is `saving` seconds faster. Updates the regrets.
fn decide(saving: f64, arrays: &mut [Placement]) -> bool {
    let (gain, cost) = (saving.abs(), |array: &Placement| array.transfer * saving.signum());
    let unpaid: f64 = arrays.iter().map(|array| cost(array) - array.regret.min(cost(array).max(0.0))).sum();
    let total: f64 = arrays.iter().map(|array| cost(array).max(0.0)).sum();
    let goes_to_faster = gain >= unpaid;
    for array in arrays {
        array.regret = match (goes_to_faster, cost(array) > 0.0) {
            (false, true) => array.regret + gain * cost(array) / total,
            (true, false) => (array.regret - gain).max(0.0),
            (true, true) | (false, false) => 0.0,
        };
    }
    goes_to_faster == (saving > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRESH: Placement = Placement { transfer: 4.0, regret: 0.0 };

    fn launches_before_moving(saving: f64, mut arrays: [Placement; 2]) -> Option<usize> {
        (0..100).find(|_| decide(saving, &mut arrays) == (saving > 0.0))
    }

    #[test]
    fn heavy_work_moves_at_once_and_light_work_when_it_has_lost_as_much_as_moving_costs() {
        assert_eq!(launches_before_moving(9.0, [FRESH; 2]), Some(0));
        assert_eq!(launches_before_moving(1.0, [FRESH; 2]), Some(7));
    }

    #[test]
    fn resident_data_stays_for_a_kernel_that_the_cpu_would_run_a_little_faster() {
        assert_eq!(launches_before_moving(-1.0, [Placement { transfer: -4.0, regret: 0.0 }; 2]), Some(7));
    }

    #[test]
    fn an_array_that_is_new_at_each_launch_never_pays() {
        let mut arrays = [FRESH; 2];
        for _ in 0..100 {
            arrays[1] = FRESH;
            assert!(!decide(1.0, &mut arrays));
        }
    }

    #[test]
    fn a_tiny_kernel_in_a_time_loop_neither_keeps_data_from_the_gpu_nor_takes_it_back() {
        let mut arrays = [FRESH];
        assert!((0..10).any(|_| decide(-0.1, &mut arrays) || decide(1.0, &mut arrays)));
        arrays[0].transfer = -4.0;
        assert!((0..100).all(|_| decide(-0.1, &mut arrays) && decide(1.0, &mut arrays)));
    }
}
