//! Hand-written OpenCL C on hetdsl's own buffers and queue, under the float rules of generated code:
//! nothing is fused, and division and square root round correctly.

use super::target::OpenCl;
use crate::{Float, Precision, Result};
use hetdsl::interop::{self, Scope, ocl};
use hetdsl::{Buffer, Complex};
use ocl::core::{self, ArgVal, Event, Mem};

/// A compiled source file.
pub struct Program(ocl::Program);

impl Program {
    /// Builds `source` for the current device. In it `real`, `real2` and `real4` are `T` and its vectors,
    /// and each of `constants` is a macro.
    pub fn build<T: Float>(source: &str, constants: &[(&str, usize)]) -> Result<Self> {
        let (text, options) = Self::text::<T>(source, constants);
        // SAFETY: no buffer is touched and nothing is enqueued.
        Ok(Self(unsafe { interop::with(|cl| cl.build(&text, options)) }?))
    }

    /// The whole text that [`Program::build`] builds, and its options.
    pub fn text<T: Float>(source: &str, constants: &[(&str, usize)]) -> (String, &'static str) {
        let mut text = String::from("#pragma OPENCL FP_CONTRACT OFF\n");
        if T::PRECISION == Precision::F64 {
            text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        }
        text.extend(["", "2", "4"].map(|lanes| format!("typedef {}{lanes} real{lanes};\n", T::C_NAME)));
        text.extend(constants.iter().map(|(name, value)| format!("#define {name} {value}\n")));
        text.extend(["#line 1\n", source]);
        let exact = OpenCl::current().is_some_and(|device| device.rounds_correctly);
        (text, if exact { "-cl-fp32-correctly-rounded-divide-sqrt" } else { "" })
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel(core::create_kernel(&self.0, name).map_err(hetdsl::Error::from)?))
    }
}

/// A kernel of a [`Program`], for the device that was current when that was built.
pub struct Kernel(core::Kernel);

impl Kernel {
    /// Enqueues the kernel over `items`, rounded up to whole work-groups of `group`, and does not wait.
    ///
    /// # Safety
    /// The arguments must have the types that the kernel declares. It must stay within their bounds,
    /// be free of races, and write only to those given by [`write()`].
    pub unsafe fn launch<'a, const D: usize>(
        &self,
        items: [usize; D],
        group: [usize; D],
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        // SAFETY: the caller's promises.
        unsafe { self.launch_repeatedly(1, items, group, arguments) }
    }

    /// Sets the arguments once, and enqueues the kernel `times` times.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn launch_repeatedly<'a, const D: usize>(
        &self,
        times: usize,
        items: [usize; D],
        group: [usize; D],
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        let global = std::array::from_fn(|d| if d < D { items[d].next_multiple_of(group[d]) } else { 1 });
        let local = Some(std::array::from_fn(|d| if d < D { group[d] } else { 1 }));
        // SAFETY: the caller's promises.
        unsafe { self.enqueue(times, D as u32, global, local, &mut arguments.into_iter()) }
    }

    /// Not generic, so that it is compiled once.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    unsafe fn enqueue(
        &self,
        times: usize,
        axes: u32,
        global: [usize; 3],
        local: Option<[usize; 3]>,
        arguments: &mut dyn Iterator<Item = Argument>,
    ) -> Result<()> {
        let enqueue = |cl: &Scope| {
            for (index, Argument(argument)) in (0..).zip(arguments) {
                match argument {
                    Access::Read(buffer) => {
                        core::set_kernel_arg(&self.0, index, ArgVal::mem(&buffer.read(cl)?))
                    }
                    Access::Write(buffer) => {
                        core::set_kernel_arg(&self.0, index, ArgVal::mem(&buffer.write(cl)?))
                    }
                    Access::Value(bytes) => {
                        // SAFETY: the pointer and length are a live slice's, which OpenCL copies at once.
                        let value = unsafe { ArgVal::from_raw(bytes.len(), bytes.as_ptr().cast(), false) };
                        core::set_kernel_arg(&self.0, index, value)
                    }
                }?;
            }
            for _ in 0..times {
                let (wait, event) = (None::<Event>, None::<&mut Event>);
                // SAFETY: the caller's promises.
                unsafe {
                    core::enqueue_kernel(cl.queue(), &self.0, axes, None, &global, local, wait, event)
                }?;
            }
            Ok(())
        };
        // SAFETY: the kernel is enqueued on the scope's queue while its buffers are borrowed.
        Ok(unsafe { interop::with(enqueue) }?)
    }
}

/// One argument of a kernel.
pub struct Argument<'a>(Access<'a>);

enum Access<'a> {
    Read(&'a dyn OnDevice),
    Write(&'a mut dyn OnDevice),
    Value(&'a [u8]),
}

/// A `global const` pointer.
pub fn read(buffer: &impl OnDevice) -> Argument<'_> {
    Argument(Access::Read(buffer))
}

/// A `global` pointer, which the kernel may also read.
pub fn write(buffer: &mut impl OnDevice) -> Argument<'_> {
    Argument(Access::Write(buffer))
}

/// A number or a vector, by value.
pub fn value(value: &impl bytemuck::Pod) -> Argument<'_> {
    Argument(Access::Value(bytemuck::bytes_of(value)))
}

/// A buffer with its element type erased.
pub trait OnDevice {
    fn read(&self, cl: &Scope) -> std::result::Result<Mem, hetdsl::Error>;
    fn write(&mut self, cl: &Scope) -> std::result::Result<Mem, hetdsl::Error>;
}

/// hetdsl has no public name for the types that a device can hold, so each is listed.
macro_rules! on_device {
    ($([$($generics:tt)*] $element:ty),*) => {$(
        impl<$($generics)*> OnDevice for Buffer<$element> {
            fn read(&self, cl: &Scope) -> std::result::Result<Mem, hetdsl::Error> {
                cl.read(self)
            }

            fn write(&mut self, cl: &Scope) -> std::result::Result<Mem, hetdsl::Error> {
                cl.write(self)
            }
        }
    )*};
}

on_device!([T: Float] T, [T: Float, const N: usize] [T; N], [T: Float] Complex<T>, [] u8, [] u32, [] i32);
