//! An array that a launch makes for its kernels to fill: scratch, or the new elements of a `Vec`.

use super::residency::Pattern;
use super::{Access, Buffer, Local, Section, StoreOwner};
use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;

/// Its elements are nowhere until they are written, so nothing is transferred or cleared for it.
pub struct Fresh {
    /// Dropped before the memory.
    owner: StoreOwner,
    memory: Memory,
    len: usize,
}

struct Memory(*mut u8, Layout);

impl Drop for Memory {
    fn drop(&mut self) {
        if self.1.size() > 0 {
            // SAFETY: it was allocated so.
            unsafe { alloc::dealloc(self.0, self.1) };
        }
    }
}

struct Unwritten;

impl Pattern for Unwritten {
    fn address(&self) -> Option<*const u8> {
        None
    }

    unsafe fn write(&self, _: *mut u8, _: usize) {}
}

impl Fresh {
    pub(crate) fn new(size: usize, align: usize, len: usize) -> Fresh {
        let layout = size
            .checked_mul(len)
            .and_then(|bytes| Layout::from_size_align(bytes, align).ok())
            .expect("capacity overflow");
        // SAFETY: the size is not zero.
        let base = if layout.size() == 0 {
            std::ptr::without_provenance_mut(align)
        } else {
            unsafe { alloc::alloc(layout) }
        };
        if base.is_null() {
            alloc::handle_alloc_error(layout);
        }
        super::bulk::prefer_huge_pages(base, layout.size());
        // SAFETY: the memory outlives the owner.
        let fresh = Fresh {
            owner: unsafe { StoreOwner::new(base, size, len, false) },
            memory: Memory(base, layout),
            len,
        };
        fresh.section().fill_with(Box::new(Unwritten));
        fresh
    }

    pub(crate) fn section(&self) -> Section {
        self.owner.section(self.len)
    }

    /// # Safety
    /// The elements must be `T`s, all of which have been written.
    unsafe fn into_buffer<T>(self) -> Buffer<T> {
        let (Fresh { owner, memory, len }, size) = (self, size_of::<T>());
        let memory = ManuallyDrop::new(memory);
        assert_eq!(
            (memory.1.size(), memory.1.align()),
            (size * len, align_of::<T>()),
            "a `Vec`'s elements have its layout"
        );
        // SAFETY: the allocation is that of a `Vec` of this length.
        let memory = unsafe { Vec::from_raw_parts(memory.0.cast(), len, len) };
        Buffer { owner, memory, padding: 0, reserved: 0 }
    }

    /// # Safety
    /// As for [`Self::into_buffer`].
    #[track_caller]
    pub(crate) unsafe fn append_to<T>(self, vec: &mut Vec<T>) {
        self.section().touch(0..self.len, Access::Read);
        // SAFETY: by the caller's promise.
        let mut new = Vec::from(unsafe { self.into_buffer() });
        if vec.is_empty() && vec.capacity() <= new.len() { *vec = new } else { vec.append(&mut new) }
    }
}

impl<T> Local<T> {
    /// An empty one takes the elements where they are.
    ///
    /// # Safety
    /// As for [`Fresh::into_buffer`].
    #[track_caller]
    pub(crate) unsafe fn append_fresh(&mut self, fresh: Fresh) {
        // SAFETY: by the caller's promise.
        unsafe { if self.is_empty() { *self = fresh.into_buffer().into() } else { fresh.append_to(self) } }
    }
}
