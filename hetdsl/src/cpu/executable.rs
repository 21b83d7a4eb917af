//! Generated code in memory that may be run. That memory is never writable at the same time.

use super::scratch::Scratch;
use crate::Error;
use kernels_gen::cpu::{Header, Program, Routine};
use memmap2::{Mmap, MmapMut};

#[cfg(target_arch = "x86_64")]
type Function = unsafe extern "sysv64" fn(*mut u8);
#[cfg(not(target_arch = "x86_64"))]
type Function = unsafe extern "C" fn(*mut u8);

pub(super) struct Executable {
    text: Mmap,
    kernel: Routine,
}

impl Executable {
    pub fn new(Program { bytes, kernel }: Program) -> Result<Executable, Error> {
        let text = MmapMut::map_anon(bytes.len()).and_then(|mut text| {
            text.copy_from_slice(&bytes);
            text.make_exec()
        });
        let text = text.map_err(|error| {
            Error::new(format!("the system gives no memory that code may run in: {error}"))
        })?;
        // Arm's cache of instructions does not follow that of data.
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the range is that of a mapping.
        if !unsafe { clear_cache::clear_cache(text.as_ptr_range().start, text.as_ptr_range().end) } {
            return Err(Error::new("the system cannot make new code visible to the processor"));
        }
        Ok(Executable { text, kernel })
    }

    pub fn header(&self) -> Header {
        self.kernel.header
    }

    pub fn frame_bytes(&self) -> usize {
        self.kernel.below + self.kernel.above
    }

    /// The header of a frame.
    pub fn words<'a>(&self, frame: &'a mut Scratch) -> &'a mut [u64] {
        bytemuck::cast_slice_mut(&mut frame[self.kernel.below..][..8 * self.kernel.header.words])
    }

    /// # Safety
    /// The frame's header describes a launch that the code is right for, and whose arrays this thread may use.
    pub unsafe fn call(&self, frame: &mut Scratch) {
        let frame = frame[..self.frame_bytes()].as_mut_ptr().wrapping_add(self.kernel.below);
        // SAFETY: the entry is that of a function of this type, for this processor. It keeps to the frame, which is
        // aligned as a page is, and to the elements that the kernel's checks allow.
        unsafe { std::mem::transmute::<*const u8, Function>(self.text[self.kernel.entry..].as_ptr())(frame) }
    }
}
