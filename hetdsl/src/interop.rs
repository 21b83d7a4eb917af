//! Lets hand-written OpenCL use hetdsl's queue and the device memory of its [`Buffer`]s.
//!
//! ```
//! use hetdsl::interop::{self, ocl};
//! # let Ok(device) = "opencl".parse::<hetdsl::Device>() else { return Ok(()) };
//! # device.set_default();
//!
//! let source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";
//! let mut x = hetdsl::Buffer::from(vec![1.0f32, 2.0]);
//! // SAFETY: the kernel stays within `x`, and the handle does not outlive the closure.
//! unsafe {
//!     interop::with(|cl| {
//!         let program = cl.build(source, "")?;
//!         let kernel = ocl::core::create_kernel(&program, "twice")?;
//!         let memory = cl.write(&mut x)?;
//!         ocl::core::set_kernel_arg(&kernel, 0, ocl::core::ArgVal::mem(&memory))?;
//!         let (items, no_wait, no_event) = ([x.len(), 1, 1], None::<ocl::Event>, None::<&mut ocl::Event>);
//!         Ok(ocl::core::enqueue_kernel(cl.queue(), &kernel, 1, None, &items, None, no_wait, no_event)?)
//!     })
//! }?;
//! assert_eq!(x, [2.0, 4.0]);
//! # Ok::<(), hetdsl::Error>(())
//! ```

pub use ocl;

use crate::device::Backend;
use crate::memory::{Section, Segment};
use crate::opencl::fault::{self, PendingFaults};
use crate::opencl::{self, Gpu};
use crate::probe::DeviceType;
use crate::{Buffer, Error};
use ocl::core::Mem;
use std::cell::RefCell;

/// The current OpenCL device, for the length of a call to [`with`].
pub struct Scope {
    gpu: &'static Gpu,
    /// The faults that the buffers given out so far may carry.
    inputs: RefCell<PendingFaults>,
}

/// Calls `body` with this thread's OpenCL device, which under `auto` is the best one. It does not wait for what
/// `body` enqueues: that runs in order with hetdsl's own kernels and transfers.
///
/// # Errors
/// `body`'s, or if this thread's device is not an OpenCL device.
///
/// # Safety
/// Commands that use a buffer's memory must be enqueued on [`Scope::queue`], before `body` returns and before
/// the buffer is dropped or used in any other way. They must stay within its elements, write only memory that
/// came from [`Scope::write`], and leave each element a valid value of its type.
pub unsafe fn with<R>(body: impl FnOnce(&Scope) -> Result<R, Error>) -> Result<R, Error> {
    let adapter = match Backend::current()? {
        Backend::OpenCl(index) => &opencl::adapters()[index],
        Backend::Auto => opencl::best(false)
            .ok_or_else(|| Error::new(format!("interop needs an OpenCL device: {}", opencl::why_none())))?,
        Backend::Cpu | Backend::Seq | Backend::Group(_) => {
            let device = crate::Device::default();
            return Err(Error::new(format!(
                "interop needs an OpenCL device, and this thread's is `{device}`"
            )));
        }
    };
    let gpu = adapter.open()?;
    gpu.throttle()?;
    scopeguard::defer!(fault::thread::issued(gpu, None));
    body(&Scope { gpu, inputs: RefCell::default() })
}

impl Scope {
    /// The device's one queue, which runs in order. It also leads to the context and the device.
    pub fn queue(&self) -> &ocl::Queue {
        &self.gpu.queue
    }

    /// Builds OpenCL C for the device, through hetdsl's disk cache. The program and its kernels may be kept for
    /// later scopes on the same device.
    ///
    /// # Errors
    /// If the build fails, with the driver's log.
    pub fn build(&self, source: &str, options: &str) -> Result<ocl::Program, Error> {
        self.gpu.build(source, options)
    }

    /// The buffer's device memory, brought up to date, for reading. Its elements begin at offset 0.
    ///
    /// # Errors
    /// If the device has no room for it.
    pub fn read<T: DeviceType>(&self, buffer: &Buffer<T>) -> Result<Mem, Error> {
        Ok(self.provide(buffer.whole().section())?.mem().clone())
    }

    /// Like [`read`](Scope::read), for reading and writing. Every other copy of the buffer is now out of date.
    ///
    /// # Errors
    /// If the device has no room for it.
    pub fn write<T: DeviceType>(&self, buffer: &mut Buffer<T>) -> Result<Mem, Error> {
        let section = buffer.whole().section();
        let segment = self.provide(section)?;
        section.wrote(&segment, 0..section.len, &self.inputs.borrow());
        Ok(segment.mem().clone())
    }

    fn provide(&self, section: Section) -> Result<Segment, Error> {
        section.provide(self.gpu, [0..section.len, 0..0], &mut self.inputs.borrow_mut())
    }
}
