//! Runs one launch on an OpenCL device: moves what it needs, enqueues it, and notes what it changed. One that is too
//! large for that goes to `blocks`.

pub(crate) use crate::blocks::clamp;

use super::arg::{Arg, Home};
use super::held::Held;
use super::site::{Instance, Linked};
use crate::Error;
use crate::blocks::{Loop, LoopArray, Progress, Series};
use crate::error::warn;
use crate::memory::{Access, Section, Segment};
use crate::opencl::exec::Executor;
use crate::opencl::fault::{DeviceFault, PendingFaults};
use crate::opencl::{Gpu, Info, fault};
use crate::probe::leaves::write_scalar;
use kernels_gen::analysis::range::{Footprint, Ranges};
use kernels_gen::ir::CaptureId;
use std::ops::Range;
use std::sync::{Arc, Once};

/// A launch whose iterations have been shown to be independent.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub instance: &'static Instance,
    pub linked: &'static Linked,
    /// The form of the kernel to run on an OpenCL device, and its name in the profile.
    pub executor: &'a Executor,
    pub name: &'static str,
    pub ranges: &'a Arc<Ranges>,
    pub args: &'a [Arg],
}

/// The lists that one kernel's launch works with.
#[derive(Default)]
pub(crate) struct Params {
    /// By `ParamId`.
    pub values: Vec<u64>,
    /// By `ReductionId`: the starting values, and then the results.
    pub reductions: Vec<u64>,
    /// Whether the host must not go on before it knows that the kernel has not faulted, and the fault if it has.
    pub waits: bool,
    pub fault: Option<Arc<DeviceFault>>,
    /// By `CaptureId`: an array's memory on the device, and its elements.
    memory: Vec<Option<(Segment, Section)>>,
    /// The faults that the launch's results may carry.
    pending: PendingFaults,
}

impl Params {
    /// Lets go of what the last launch held.
    pub fn clear(&mut self) {
        self.memory.clear();
        self.pending.clear();
    }
}

/// After an error the kernel has changed nothing, so the launch may be run elsewhere.
pub(crate) fn run(gpu: &'static Gpu, request: Request, params: &mut Params) -> Result<(), Error> {
    admit_kernel(gpu.info, request.linked)?;
    if request.linked.globals.iter().all(|(_, capture)| request.args[*capture].section().is_some()) {
        return run_on_stores(gpu, request, params);
    }
    let mut held = Held::default();
    // SAFETY: the arrays are borrowed for longer than `held` lives.
    let args = unsafe { held.globals(request.linked, request.args) };
    // Their write-back waits anyway, and would raise a fault that may not be Rust's.
    params.waits = true;
    run_on_stores(gpu, Request { args: &args, ..request }, params)
}

pub(crate) fn admit_kernel(info: &Info, linked: &Linked) -> Result<(), Error> {
    admit(info, linked.uses_f64, linked.uses_f32 && !linked.kernel.fast_math)
}

/// Refuses a kernel that the device cannot run, and warns of one whose results may not be Rust's.
fn admit(info: &Info, uses_f64: bool, uses_strict_f32: bool) -> Result<(), Error> {
    static INEXACT: Once = Once::new();
    if uses_f64 && !info.has_f64 {
        return Err(Error::new(format!(
            "it uses `f64`, which {} does not have; use `f32`, or another device",
            info.name
        )));
    }
    if uses_strict_f32 && !(info.rounds_correctly && info.has_subnormals) {
        let flaw = if info.rounds_correctly {
            "flushes tiny `f32`s to zero"
        } else {
            "cannot round `f32` correctly"
        };
        INEXACT.call_once(|| warn(format_args!("{} {flaw}, so results may differ from Rust's", info.name)));
    }
    Ok(())
}

/// The elements that the kernel reads, and those that it writes, whose old values must be on the device.
pub(crate) fn needed(footprint: &Footprint, may_skip: bool, len: usize) -> [Range<usize>; 2] {
    let kept = if footprint.overwritten && may_skip { &(0..0) } else { &footprint.written };
    [&footprint.read, kept].map(|range| clamp(range, len))
}

impl Request<'_> {
    /// The launch as a loop to cut into blocks. Each of its arrays must have a store.
    pub fn to_loop(self, values: &[u64]) -> Loop {
        let Request { linked, ranges, args, .. } = self;
        let values = [&values[..linked.kernel.params.len()], &[0, ranges.extents[0]]].concat();
        let array = |&(index, capture): &(usize, usize)| {
            let section = args[capture].section().expect("every array is held");
            LoopArray { index, capture, section, size: args[capture].element.size, contest: None }
        };
        let whole = linked.windowed().executor.ranges(&values).expect("the head is the same with a window");
        Loop {
            windowed: linked.windowed(),
            values,
            whole,
            arrays: linked.globals.iter().map(array).collect(),
        }
    }
}

/// Runs a launch whose arrays cannot each have one allocation.
fn run_in_blocks(gpu: &'static Gpu, request: Request, params: &mut Params) -> Result<(), Error> {
    let (whole, starts) = (request.to_loop(&params.values), params.reductions.clone());
    whole.arrays.iter().for_each(|array| array.section.raise_pending());
    if whole.iterations() > 0 {
        let (series, mut progress) =
            (Series::plan(&whole, gpu, &whole.block(0..whole.iterations()))?, Progress::default());
        match series.run(&whole, request.name, &mut params.reductions, &mut progress) {
            Err(error) if progress.has_begun => error.within(request.instance).raise(),
            outcome => outcome?,
        }
        params.fault = progress.fault;
    }
    for (n, reduction) in request.linked.kernel.reductions.iter().enumerate() {
        let cell =
            whole.arrays.iter().find(|array| reduction.resident.is_some_and(|own| own.0 == array.index));
        if let Some(cell) = cell.and_then(|cell| request.args[cell.capture].element_on_host(0, Access::Write))
        {
            // SAFETY: that is an element of an array that the kernel changes.
            unsafe {
                write_scalar(reduction.ty, cell, std::mem::replace(&mut params.reductions[n], starts[n]))
            };
        }
    }
    Ok(())
}

fn run_on_stores(gpu: &'static Gpu, request: Request, params: &mut Params) -> Result<(), Error> {
    let Request { linked, executor, name, ranges, args, .. } = request;
    let arrays = || {
        linked.globals.iter().filter_map(|&(array, capture)| Some((array, capture, args[capture].section()?)))
    };
    let (mut total, mut largest) = (0, 0);
    for (_, capture, section) in arrays() {
        if let Home::Kept(borrowed) = args[capture].home {
            borrowed.load(args[capture].access);
        }
        let bytes = section.len * args[capture].element.size;
        (total, largest) = (total + bytes, bytes.max(largest));
    }
    params.memory.resize_with(args.len(), || None);
    let provide = |(array, capture, section): (usize, usize, Section)| {
        // A fault would leave some elements with whatever bytes the device's memory had.
        let may_skip = !ranges.may_fault || args[capture].element.ty().is_plain();
        let needed = needed(&ranges.footprints[array], may_skip, section.len);
        let segment = section.provide(gpu, needed, &mut params.pending);
        segment.map(|segment| params.memory[capture] = Some((segment, section)))
    };
    // Whatever else went wrong here goes wrong again in blocks, and is reported from there.
    if total > gpu.info.memory || largest > gpu.info.max_alloc || arrays().try_for_each(provide).is_err() {
        params.clear();
        return run_in_blocks(gpu, request, params);
    }
    gpu.throttle()?;

    let memory = |capture: CaptureId| {
        let (segment, section) =
            params.memory[capture.index()].as_ref().expect("every global array was provided");
        (segment.mem(), segment.offset(section.start), section.len)
    };
    let enqueue = || {
        let started = executor.start(gpu, &params.values, ranges, &params.reductions, None, &memory)?;
        // It is now too late to run the kernel elsewhere.
        Ok(started.results(&mut params.reductions).unwrap_or_else(|error| error.raise()))
    };
    let ticket = gpu.profiled(name, 0, enqueue)?;
    fault::thread::issued(gpu, ticket.as_ref());
    ticket.iter().for_each(|ticket| params.pending.add(ticket));

    let mut writes_arrays = false;
    for (array, capture, _) in arrays().filter(|(_, capture, _)| args[*capture].access == Access::Write) {
        let (segment, section) = params.memory[capture].as_ref().expect("every global array was provided");
        section.wrote(segment, clamp(&ranges.footprints[array].written, section.len), &params.pending);
        writes_arrays = true;
    }
    // A fault has to be looked for now if the host is about to see a result, or if no array will carry it.
    if params.waits
        || linked.kernel.reductions.iter().any(|reduction| reduction.resident.is_none())
        || !writes_arrays
    {
        params.fault = params.pending.take().unwrap_or_else(|error| error.raise());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_without_doubles_refuses_only_kernels_that_use_them() {
        let info = Info { name: "Tiny".into(), has_f64: false, ..Info::default() };
        assert!(
            admit(&info, true, false).unwrap_err().to_string().contains("`f64`, which Tiny does not have")
        );
        assert_eq!(admit(&info, false, true), Ok(()));
    }
}
