//! One compiled plan, and the setting of its kernels' arguments for a launch.

use crate::Error;
use crate::opencl::fault::{Decode, DeviceFault, Ticket};
use crate::opencl::queue::check;
use crate::opencl::{Allocation, Gpu, Info};
use kernels_gen::gpu::{Argument, FaultFormat, Input, Launch, Layout, Program, Scratch};
use kernels_gen::ir::CaptureId;
use kernels_gen::low::{ArrayId, Kernel};
use ocl::core::{self, Mem};
use ocl::ffi;
use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::Arc;

thread_local! {
    /// Whether the next launch that can start from the end should.
    static IS_BACKWARDS: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Variant {
    program: Program,
    decoder: Option<Arc<FaultDecoder>>,
    /// By entry.
    handles: Vec<Handle>,
    counters: Vec<Counters>,
    parity: bool,
}

/// A scratch array that the kernels leave ready for the next launch.
struct Counters {
    array: ArrayId,
    memory: Allocation,
    bytes: usize,
}

struct Handle {
    kernel: core::Kernel,
    /// The buffers of the `Table` arguments, in order.
    tables: Vec<Mem>,
    /// By parameter, what it was last set to: a scalar's leaf, or a buffer's address and how many had been created.
    set: Vec<Option<[u64; 2]>>,
}

// SAFETY: OpenCL lets any thread use a kernel, as long as two do not set its arguments at once.
unsafe impl Send for Handle {}

struct FaultDecoder(Arc<Kernel>, FaultFormat);

impl Decode for FaultDecoder {
    fn decode(&self, words: &[u64]) -> Option<DeviceFault> {
        let (fault, leaves) = self.1.decode(words)?;
        let fault = self.0.faults.get(fault.0)?;
        Some(DeviceFault::new(fault, leaves.get(..fault.values.len())?))
    }
}

/// Where a launch's arrays are.
pub(super) struct Memory<'a, 'm> {
    pub gpu: &'static Gpu,
    /// An array's buffer, the element at which it starts there, and its length.
    pub arrays: &'a dyn Fn(CaptureId) -> (&'m Mem, i64, usize),
}

/// What a launch leaves for the host.
#[derive(Default)]
pub(super) struct Enqueued {
    pub ticket: Option<Ticket>,
    results: Option<Allocation>,
}

impl Enqueued {
    /// Waits for the leaves of `count` reductions, if the launch gives the host any.
    pub fn read_results(&self, gpu: &Gpu, count: usize) -> Result<Option<Vec<u64>>, Error> {
        let Some(results) = &self.results else { return Ok(None) };
        let mut leaves = vec![0u64; count];
        // SAFETY: `leaves` is that long.
        unsafe { gpu.read(results.mem(), 0..8 * count, leaves.as_mut_ptr().cast()) }?;
        Ok(Some(leaves))
    }
}

impl Variant {
    pub fn build(gpu: &Gpu, program: &Program) -> Result<ocl::Program, Error> {
        check_limits(gpu.info, program)?;
        let exact = gpu.info.rounds_correctly && !program.is_fast_math();
        gpu.build(&program.text, if exact { "-w -cl-fp32-correctly-rounded-divide-sqrt" } else { "-w" })
    }

    pub fn new(
        gpu: &Gpu,
        kernel: Arc<Kernel>,
        program: Program,
        built: &ocl::Program,
    ) -> Result<Self, Error> {
        let mut handles = Vec::new();
        for entry in &program.entries {
            let mut tables = Vec::new();
            for argument in &entry.arguments {
                if let Argument::Table(bytes) = argument {
                    let flags = core::MEM_READ_ONLY | core::MEM_COPY_HOST_PTR;
                    // SAFETY: the bytes are copied before the call returns.
                    tables
                        .push(unsafe { core::create_buffer(&gpu.context, flags, bytes.len(), Some(bytes)) }?);
                }
            }
            let kernel = core::create_kernel(built.as_core(), &entry.name)?;
            handles.push(Handle { kernel, tables, set: vec![None; 2 * entry.arguments.len()] });
        }
        let decoder = program.faults.map(|format| Arc::new(FaultDecoder(kernel, format)));
        Ok(Self { program, decoder, handles, counters: Vec::new(), parity: false })
    }

    /// An error means that the user's arrays are as they were.
    pub fn enqueue(&mut self, memory: &Memory, launch: &Launch) -> Result<Enqueued, Error> {
        let Self { program, decoder, handles, counters, parity } = self;
        *parity = !*parity;
        let is_backwards = program.is_reversible() && IS_BACKWARDS.replace(!IS_BACKWARDS.get());
        let (gpu, layout) = (memory.gpu, program.lay_out(launch, *parity, is_backwards));
        let mut scratch = Vec::new();
        // A launch that fails may leave the counters anywhere, so they are put back only after it.
        let mut zeroed = std::mem::take(counters);
        for (index, (entry, handle)) in program.entries.iter().zip(&mut *handles).enumerate() {
            handle.set_arguments(memory, &entry.arguments, (&layout, index), &mut scratch, &mut zeroed)?;
        }
        let mut start = |log: Option<(&Mem, usize)>| {
            let mut has_begun = false;
            for (index, (entry, handle)) in program.entries.iter().zip(&mut *handles).enumerate() {
                let local = entry.schedule.local_size().map(|lanes| lanes as usize);
                let started = handle
                    .set_log(gpu, &entry.arguments, log)
                    .and_then(|()| handle.start(gpu, layout.global_size(index), local));
                // Once a kernel has changed the arrays, an error that was returned would have it run again elsewhere.
                started.map_err(|error| if has_begun { error.raise() } else { error })?;
                has_begun |= entry.has_effects;
            }
            Ok(())
        };
        let ticket = match decoder {
            Some(decoder) => gpu
                .fault_log
                .with_record(decoder.1.words(), decoder.clone(), |log, offset| start(Some((log, offset))))
                .map(Some),
            None => start(None).map(|()| None),
        }?;
        *counters = zeroed;
        let results = scratch.into_iter().find_map(|(argument, memory)| {
            matches!(argument, Argument::Scratch(_, Scratch::Results)).then_some(memory)
        });
        Ok(Enqueued { ticket, results })
    }
}

/// Drivers report these in ways that name no cause.
fn check_limits(info: &Info, program: &Program) -> Result<(), Error> {
    const LONG_ATOMICS: &str = "cl_khr_int64_base_atomics";
    let size = |argument: &Argument| match argument {
        Argument::Scalar(_, ty) => ty.bytes(),
        Argument::Array(_) | Argument::FaultLog => 16,
        _ => 8,
    };
    let bytes =
        program.entries.iter().map(|entry| entry.arguments.iter().map(size).sum()).max().unwrap_or(0usize);
    let lack = if bytes > info.max_param_bytes {
        format!(
            "takes {} bytes of arguments, and the loop uses {bytes}; pass its values in a slice",
            info.max_param_bytes
        )
    } else if program.text.contains(LONG_ATOMICS) && !info.extensions.contains(LONG_ATOMICS) {
        "has no 64-bit atomics; accumulate into an array of a 32-bit type".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::new(format!("{} {lack}", info.name)))
}

impl Handle {
    /// Sets all but the fault log of the `entry`-th kernel. `scratch` keeps what is allocated for this launch.
    fn set_arguments<'a>(
        &mut self,
        memory: &Memory,
        arguments: &'a [Argument],
        (layout, entry): (&Layout, usize),
        scratch: &mut Vec<(&'a Argument, Allocation)>,
        counters: &mut Vec<Counters>,
    ) -> Result<(), Error> {
        let (gpu, mut at, mut tables) = (memory.gpu, 0, 0);
        for argument in arguments {
            let buffer = match *argument {
                Argument::Array(capture) => {
                    let (buffer, offset, _) = (memory.arrays)(capture);
                    self.set(at + 1, [offset as u64, 0], 8)?;
                    buffer
                }
                Argument::Scalar(input, ty) => {
                    self.set(at, [layout.input(entry, input), 0], ty.bytes())?;
                    at += 1;
                    continue;
                }
                Argument::Table(_) => {
                    tables += 1;
                    &self.tables[tables - 1]
                }
                Argument::Spill(bytes) => {
                    scratch.push((
                        argument,
                        gpu.pool.allocate(bytes * layout.input(entry, Input::AllGroups(entry)) as usize)?,
                    ));
                    scratch[scratch.len() - 1].1.mem()
                }
                Argument::Scratch(array, Scratch::Counters) => {
                    let bytes = layout.scratch_bytes(array);
                    counters.retain(|known| known.array != array || known.bytes >= bytes);
                    if counters.iter().all(|known| known.array != array) {
                        let memory = gpu.pool.allocate(bytes)?;
                        gpu.zero(memory.mem(), 0..bytes)?;
                        counters.push(Counters { array, memory, bytes });
                    }
                    counters.iter().find(|known| known.array == array).expect("it has been made").memory.mem()
                }
                Argument::Scratch(array, _) => {
                    if scratch.iter().all(|(known, _)| *known != argument) {
                        scratch.push((argument, gpu.pool.allocate(layout.scratch_bytes(array))?));
                    }
                    scratch.iter().find(|(known, _)| *known == argument).expect("it has been made").1.mem()
                }
                Argument::FaultLog => break,
            };
            self.set(at, identity(gpu, buffer), size_of::<ffi::cl_mem>())?;
            at += 1 + usize::from(matches!(argument, Argument::Array(_)));
        }
        Ok(())
    }

    /// The fault log comes last, if the kernel takes it.
    fn set_log(
        &mut self,
        gpu: &Gpu,
        arguments: &[Argument],
        log: Option<(&Mem, usize)>,
    ) -> Result<(), Error> {
        let (Some((Argument::FaultLog, others)), Some((buffer, offset))) = (arguments.split_last(), log)
        else {
            return Ok(());
        };
        let at =
            others.len() + others.iter().filter(|argument| matches!(argument, Argument::Array(_))).count();
        self.set(at, identity(gpu, buffer), size_of::<ffi::cl_mem>())?;
        self.set(at + 1, [offset as u64, 0], 8)
    }

    /// Sets a parameter to the low `bytes` bytes of `value[0]`. The driver keeps it from launch to launch, and setting
    /// it again is a good part of a launch's cost.
    fn set(&mut self, at: usize, value: [u64; 2], bytes: usize) -> Result<(), Error> {
        if self.set[at].take() != Some(value) {
            // SAFETY: the kernel is live and borrowed, and no parameter has more bytes than `value[0]`.
            let status =
                unsafe { ffi::clSetKernelArg(self.kernel.as_ptr(), at as u32, bytes, value.as_ptr().cast()) };
            check(status, "setting a kernel's argument")?;
        }
        self.set[at] = Some(value);
        Ok(())
    }

    fn start(&self, gpu: &Gpu, global: [usize; 3], local: [usize; 3]) -> Result<(), Error> {
        let (queue, kernel, rank) = (
            gpu.queue.as_ptr(),
            self.kernel.as_ptr(),
            global.iter().rposition(|&items| items > 1).unwrap_or(0) as u32 + 1,
        );
        // SAFETY: every argument is set, and the text checks each index that the range analysis has not shown to lie
        // in the part of its array that is on the device.
        let status = unsafe {
            ffi::clEnqueueNDRangeKernel(
                queue,
                kernel,
                rank,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                null(),
                null_mut(),
            )
        };
        check(status, "starting a kernel")
    }
}

/// What tells a buffer from all earlier ones, of which a released one may have had its address.
fn identity(gpu: &Gpu, buffer: &Mem) -> [u64; 2] {
    [buffer.as_ptr() as u64, gpu.buffers_created()]
}
