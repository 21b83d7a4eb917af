//! One compiled form of a kernel, and the setting of its arguments for a launch.

use crate::Error;
use crate::opencl::fault::{Decode, DeviceFault, Ticket};
use crate::opencl::queue::check;
use crate::opencl::{Allocation, Gpu, Info};
use kernels_gen::gpu::{self, Argument, Input, Program, Schedule};
use kernels_gen::ir::CaptureId;
use kernels_gen::low::Kernel;
use kernels_gen::range::Ranges;
use ocl::core::{self, Mem};
use ocl::ffi;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

pub(super) struct Variant {
    pub source: Program,
    faults: Arc<FaultDecoder>,
    handle: Mutex<Handle>,
    /// The buffers of the `Table` arguments, in order.
    tables: Vec<Mem>,
}

struct Handle {
    kernel: core::Kernel,
    /// By argument, the scalar that it was last set to.
    scalars: Vec<Option<u64>>,
}

// SAFETY: OpenCL lets any thread use a kernel, as long as two do not set its arguments at once.
unsafe impl Send for Handle {}

struct FaultDecoder(Arc<Kernel>);

impl Decode for FaultDecoder {
    fn decode(&self, words: &[u64]) -> Option<DeviceFault> {
        let (fault, leaves) = gpu::decode_fault(words)?;
        let fault = self.0.faults.get(fault.0)?;
        Some(DeviceFault::new(fault, leaves.get(..fault.values.len())?))
    }
}

/// What one launch is given.
pub(super) struct LaunchInputs<'a, 'm> {
    pub gpu: &'static Gpu,
    pub params: &'a [u64],
    /// Of the parallel levels.
    pub extents: &'a [u64],
    pub ranges: &'a Ranges,
    pub arrays: &'a dyn Fn(CaptureId) -> (&'m Mem, i64, usize),
    pub schedule: &'a Schedule,
}

impl LaunchInputs<'_, '_> {
    fn input(&self, input: Input, groups: &[u64]) -> u64 {
        let (Ranges { footprints, head, .. }, extents) = (self.ranges, self.extents);
        match input {
            Input::Param(param) => self.params[param.0],
            Input::Head(index) => head[index].1,
            Input::Extent(level) => extents[level],
            Input::Stage | Input::Zero => 0,
            Input::Groups(axis) => groups[axis],
            Input::Chunk(index) => {
                let axis = self.schedule.axes[index];
                extents[axis.level].div_ceil(groups[index]).next_multiple_of(axis.span())
            }
            Input::ReadStart(array) => footprints[array.0].read.start,
            Input::ReadEnd(array, capture) => {
                footprints[array.0].read.end.min((self.arrays)(capture).2 as u64)
            }
            Input::WrittenEnd(array) => footprints[array.0].written.end,
        }
    }
}

/// The rows in which a launch's work-groups leave their reductions.
pub(super) struct Partials {
    pub memory: Allocation,
    pub rows: usize,
    len: usize,
}

impl Partials {
    /// Waits for the launch.
    pub fn read(self, gpu: &'static Gpu) -> Result<Vec<u64>, Error> {
        let mut rows = vec![0u64; self.len];
        // SAFETY: `rows` is that long.
        unsafe { gpu.read(self.memory.mem(), 0..8 * self.len, rows.as_mut_ptr().cast()) }?;
        Ok(rows)
    }
}

impl Variant {
    pub fn build(gpu: &'static Gpu, kernel: Arc<Kernel>, source: Program) -> Result<Self, Error> {
        check_limits(gpu.info, &source)?;
        let exact = gpu.info.rounds_correctly && !source.fast_math;
        let options = if exact { "-w -cl-fp32-correctly-rounded-divide-sqrt" } else { "-w" };
        let handle = core::create_kernel(gpu.build(&source.text, options)?.as_core(), &source.name)?;
        let (mut tables, scalars) = (Vec::new(), vec![None; 2 * source.arguments.len()]);
        for argument in &source.arguments {
            if let Argument::Table(bytes) = argument {
                let flags = core::MEM_READ_ONLY | core::MEM_COPY_HOST_PTR;
                // SAFETY: the bytes are copied before the call returns.
                tables.push(unsafe { core::create_buffer(&gpu.context, flags, bytes.len(), Some(bytes)) }?);
            }
        }
        Ok(Self {
            source,
            faults: Arc::new(FaultDecoder(kernel)),
            handle: Mutex::new(Handle { kernel: handle, scalars }),
            tables,
        })
    }

    pub fn enqueue(&self, launch: &LaunchInputs) -> Result<(Option<Ticket>, Option<Partials>), Error> {
        let (gpu, handle) = (launch.gpu, &mut *crate::lock(&self.handle));
        let groups = launch.schedule.groups(launch.extents);
        let group_count = groups.iter().product::<u64>() as usize;
        let kernel = handle.kernel.as_ptr();
        let mut arguments = Arguments { handle, next: 0 };
        let (stages, mut stage_argument) = (launch.schedule.stages(), 0);
        let (mut tables, mut scratch, mut partials) = (self.tables.iter(), Vec::new(), None);
        for argument in &self.source.arguments {
            match *argument {
                Argument::Array(capture) => {
                    let (memory, offset, _) = (launch.arrays)(capture);
                    arguments.buffer(memory)?;
                    arguments.scalar(offset as u64, 8)?;
                }
                Argument::Scalar(input, ty) => {
                    stage_argument = if input == Input::Stage { arguments.next } else { stage_argument };
                    arguments.scalar(launch.input(input, &groups), ty.bytes())?;
                }
                Argument::Table(_) => arguments.buffer(tables.next().expect("each table has a buffer"))?,
                Argument::Scratch(bytes) => {
                    scratch.push(gpu.pool.allocate(bytes * group_count)?);
                    arguments.buffer(scratch[scratch.len() - 1].mem())?;
                }
                Argument::Partials => {
                    let rows = group_count * stages as usize;
                    let len = rows * gpu::row_len(&self.faults.0);
                    let memory = gpu.pool.allocate(8 * len)?;
                    arguments.buffer(partials.insert(Partials { memory, rows, len }).memory.mem())?;
                }
                // It comes last, and is set below.
                Argument::FaultLog => {}
            }
        }
        let (local, grid) =
            (launch.schedule.local_size().map(|lanes| lanes as usize), Schedule::grid(&groups));
        let global: [usize; 3] = std::array::from_fn(|dimension| grid[dimension] as usize * local[dimension]);
        let start = || {
            let (queue, global, local) = (gpu.queue.as_ptr(), global.as_ptr(), local.as_ptr());
            // SAFETY: every argument is set, and the text checks each index that the range analysis has not
            // shown to lie in the part of its array that is on the device.
            let status = unsafe {
                ffi::clEnqueueNDRangeKernel(queue, kernel, 3, null(), global, local, 0, null(), null_mut())
            };
            check(status, "starting a kernel")
        };
        let run = |arguments: &mut Arguments| {
            start()?;
            for stage in 1..stages {
                arguments.next = stage_argument;
                // The kernel has begun to change its arrays, so it must not be run again elsewhere.
                arguments.scalar(stage, 4).and_then(|()| start()).unwrap_or_else(|error| error.raise());
            }
            Ok(())
        };
        if self.source.fault_words == 0 {
            return run(&mut arguments).map(|()| (None, partials));
        }
        let ticket =
            gpu.fault_log.with_record(self.source.fault_words, self.faults.clone(), |log, offset| {
                arguments.buffer(log)?;
                arguments.scalar(offset as u64, 8)?;
                run(&mut arguments)
            })?;
        Ok((Some(ticket), partials))
    }
}

/// Drivers report these in ways that name no cause.
fn check_limits(info: &Info, source: &Program) -> Result<(), Error> {
    const LONG_ATOMICS: &str = "cl_khr_int64_base_atomics";
    let size = |argument: &Argument| match argument {
        Argument::Scalar(_, ty) => ty.bytes(),
        Argument::Array(_) | Argument::FaultLog => 16,
        _ => 8,
    };
    let bytes: usize = source.arguments.iter().map(size).sum();
    let lack = if bytes > info.max_param_bytes {
        format!(
            "takes {} bytes of arguments, and the loop uses {bytes}; pass its values in a slice",
            info.max_param_bytes
        )
    } else if source.text.contains(LONG_ATOMICS) && !info.extensions.contains(LONG_ATOMICS) {
        "has no 64-bit atomics; accumulate into an array of a 32-bit type".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::new(format!("{} {lack}", info.name)))
}

/// Sets a kernel's arguments in order.
struct Arguments<'a> {
    handle: &'a mut Handle,
    next: u32,
}

impl Arguments<'_> {
    /// The driver keeps an argument from launch to launch, and setting one is a good part of a launch's cost.
    fn scalar(&mut self, leaf: u64, bytes: usize) -> Result<(), Error> {
        let index = self.next as usize;
        if self.handle.scalars[index].take() == Some(leaf) {
            self.next += 1;
        } else {
            self.set(&leaf, bytes)?;
        }
        self.handle.scalars[index] = Some(leaf);
        Ok(())
    }

    /// Always set, because a new buffer may have the address of one that was released.
    fn buffer(&mut self, memory: &Mem) -> Result<(), Error> {
        self.set(&memory.as_ptr(), size_of::<ffi::cl_mem>())
    }

    /// Sets the argument to the first `bytes` bytes of `value`: of a leaf, its low ones.
    fn set<T>(&mut self, value: &T, bytes: usize) -> Result<(), Error> {
        assert!(bytes <= size_of::<T>());
        let (kernel, value) = (self.handle.kernel.as_ptr(), std::ptr::from_ref(value).cast());
        // SAFETY: the kernel is live and locked, and the driver copies that many bytes of `value`.
        let status = unsafe { ffi::clSetKernelArg(kernel, self.next, bytes, value) };
        self.next += 1;
        check(status, "setting a kernel's argument")
    }
}
