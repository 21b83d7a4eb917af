//! Names the places where kernels can run, and keeps which one each thread uses.

mod backend;
mod current;
mod parse;

pub(crate) use backend::{Backend, Group};

use crate::opencl::{self, fault};
use crate::{Error, error};
use std::fmt;
use std::str::FromStr;

/// Where kernels run. Parse one from a string, or pick one of [`devices`].
///
/// | String | Runs on |
/// | --- | --- |
/// | `auto` | A GPU where it pays for its transfers, else `cpu` |
/// | `seq` | The original Rust, on one thread |
/// | `cpu` | rayon and SIMD; needs nothing installed |
/// | `gpu` | The best OpenCL GPU; a discrete one comes first |
/// | `opencl` | The best OpenCL device of any kind |
/// | `gpu:f64`, `opencl:f64` | The same, among those that have `f64` |
/// | `opencl:N` | The N-th OpenCL device, from 0 |
/// | `cpu,opencl:0` | A group, which shares each loop as its [`schedule`](crate::schedule) says |
/// | `all` | The group of the CPU and each GPU and accelerator |
///
/// A device that is missing is an [`Error`] that says what was found instead. A device prints as a string that
/// parses back to it.
///
/// ```
/// use hetdsl::{Device, offload};
///
/// #[offload]
/// fn square(x: &mut [i32]) {
///     for i in 0..x.len() {
///         x[i] *= x[i];
///     }
/// }
///
/// let cpu: Device = "cpu".parse()?;
/// let mut x = [1, 2, 3];
/// cpu.run(|| square(&mut x));
/// assert_eq!(x, [1, 4, 9]);
/// # Ok::<(), hetdsl::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(pub(crate) Backend);

impl Device {
    /// The hardware's own name for an OpenCL device, its members' names for a group, and otherwise `cpu`,
    /// `seq` or `auto`.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    /// The devices of a group, in order. Any other device is its own one member.
    pub fn members(&self) -> Vec<Device> {
        match self.0 {
            Backend::Group(index) => Group::get(index).members.iter().copied().map(Device).collect(),
            _ => vec![*self],
        }
    }

    /// Calls `body` with this thread's kernels going to this device, and then waits for them.
    ///
    /// # Panics
    /// If a kernel panics, or the device fails.
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        self.scope(false, body).unwrap_or_else(|error| error.raise())
    }

    /// Like [`run`](Device::run), but a failure of the device ends `body` and is returned. The kernel that
    /// could not be started has changed nothing. A kernel's own panic is still a panic.
    ///
    /// The failure leaves `body` by unwinding, so under `panic = "abort"` this is the same as `run`.
    ///
    /// ```
    /// let cpu: hetdsl::Device = "cpu".parse()?;
    /// assert_eq!(cpu.try_run(|| 6 * 7)?, 42);
    /// # Ok::<(), hetdsl::Error>(())
    /// ```
    pub fn try_run<R>(&self, body: impl FnOnce() -> R) -> Result<R, Error> {
        self.scope(true, body)
    }

    fn scope<R>(&self, catching: bool, body: impl FnOnce() -> R) -> Result<R, Error> {
        error::scope(catching, || {
            let result = self.0.choose_for(body);
            fault::thread::drain();
            result
        })
    }

    /// Makes this the device of every thread that is not inside a [`run`](Device::run), in place of
    /// `HETDSL_DEVICE`.
    ///
    /// ```
    /// let seq: hetdsl::Device = "seq".parse()?;
    /// seq.set_default();
    /// assert_eq!(std::thread::spawn(hetdsl::Device::default).join().unwrap(), seq);
    /// # Ok::<(), hetdsl::Error>(())
    /// ```
    pub fn set_default(&self) {
        current::DEFAULT.store(Some(self.0));
    }
}

impl Default for Device {
    /// The device that this thread's kernels go to now.
    ///
    /// # Panics
    /// If that is up to `HETDSL_DEVICE`, and it names no device of this machine.
    fn default() -> Device {
        Device(Backend::current().unwrap_or_else(|error| error.raise()))
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Device, Error> {
        parse::parse(text).map(Device)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

/// This machine's devices: `cpu`, and then each OpenCL device in the order of `opencl:N`.
///
/// ```
/// for device in hetdsl::devices() {
///     println!("{device}: {}", device.name());
/// }
/// ```
pub fn devices() -> Vec<Device> {
    Backend::installed().map(Device).collect()
}

/// Waits until every kernel that has been launched is done.
///
/// Results are right without it, since the host waits when it looks at a [`Buffer`](crate::Buffer). It is for
/// timing, and for learning of a kernel's panic early.
///
/// # Panics
/// If a kernel that this thread launched has panicked, or a device has failed.
///
/// ```
/// let start = std::time::Instant::now();
/// // Launch kernels on buffers here.
/// hetdsl::wait();
/// println!("{:?}", start.elapsed());
/// ```
#[track_caller]
pub fn wait() {
    opencl::opened()
        .filter(|gpu| !gpu.is_lost())
        .try_for_each(|gpu| gpu.finish())
        .unwrap_or_else(Error::raise_or_warn);
    fault::thread::drain();
}
