//! Runs one launch on the CPU, with its arrays where the host has them.

use super::{Arg, Home};
use crate::Error;
use crate::cpu::Executor;
use crate::opencl::fault::DeviceFault;
use kernels_gen::analysis::range::Ranges;
use kernels_gen::low::{ArrayId, Kernel, Source, Space};
use std::sync::Arc;
use std::time::Instant;

/// What a launch is given. `executor` and `ranges` are those of `kernel` and `values`.
pub(crate) struct CpuLaunch<'a> {
    pub kernel: &'a Kernel,
    pub executor: &'a Executor,
    pub values: &'a [u64],
    pub ranges: &'a Arc<Ranges>,
    pub args: &'a [Arg],
    /// Whether these are all of a launch's iterations.
    pub is_whole: bool,
}

impl CpuLaunch<'_> {
    /// `start` is set once the code is compiled and the arrays are here. After an error the kernel has not run.
    ///
    /// # Safety
    /// `values` were read off `args`, and the iterations are independent for them.
    #[track_caller]
    pub unsafe fn run(
        &self,
        reductions: &mut [u64],
        start: Option<&mut Instant>,
    ) -> Result<Option<DeviceFault>, Error> {
        let CpuLaunch { kernel, executor, args, is_whole, .. } = *self;
        // The values describe each ndarray as a device has it, with its gaps closed.
        let own = (!args.iter().all(|arg| arg.layout.is_packed())).then(|| self.host_values());
        let prepared = match &own {
            Some(values) => {
                executor.prepare(values, &executor.ranges(values).expect("a head uses no stride"), false)
            }
            None => executor.prepare(self.values, self.ranges, false),
        }?;
        for (array, footprint) in kernel.arrays.iter().zip(&self.ranges.footprints) {
            let Space::Global(capture) = array.space else { continue };
            let is_replaced = is_whole && footprint.overwritten && !self.ranges.may_fault;
            match args[capture.index()].home {
                Home::Store(section) if is_replaced && footprint.written == (0..section.len as u64) => {
                    section.overwrite()
                }
                _ => args[capture.index()].on_host(),
            };
        }
        start.into_iter().for_each(|start| *start = Instant::now());
        let array = |id: ArrayId| {
            let Space::Global(capture) = kernel.arrays[id.0].space else {
                unreachable!("only a global array is asked for")
            };
            let arg = &args[capture.index()];
            arg.on_host().wrapping_sub(arg.layout.host_origin() * arg.element.size)
        };
        let starts: Vec<_> = kernel
            .reductions
            .iter()
            .zip(0..)
            .filter_map(|(it, n)| Some((n, it.ty, it.resident?, reductions[n])))
            .collect();
        // SAFETY: the arguments borrow their arrays, and the caller vouches for the rest.
        let fault = unsafe { prepared.run(&array, reductions) }.unwrap_or_else(|error| error.raise());
        for (n, ty, resident, start) in starts {
            // SAFETY: that is an element of an array that the kernel changes.
            unsafe {
                crate::probe::leaves::write_scalar(
                    ty,
                    array(resident),
                    std::mem::replace(&mut reductions[n], start),
                )
            };
        }
        Ok(fault.map(|fault| DeviceFault::new(&kernel.faults[fault.id.0], &fault.values)))
    }

    fn host_values(&self) -> Vec<u64> {
        let value = |(param, &value): (&kernels_gen::low::Param, &u64)| match param.source {
            Source::Stride(axis) => self.args[param.capture.index()].layout.host_stride(axis) as u64,
            Source::Origin => self.args[param.capture.index()].layout.host_origin() as u64,
            Source::Span => self.args[param.capture.index()].layout.host_span() as u64,
            _ => value,
        };
        self.kernel.params.iter().zip(self.values).map(value).collect()
    }
}
