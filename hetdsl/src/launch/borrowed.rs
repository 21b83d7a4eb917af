//! A store for an array in the user's own memory, with a packed copy of the array if it has gaps.

use super::layout::{Direction, Layout};
use crate::memory::{Access, Section, StoreOwner};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

pub(crate) struct Borrowed {
    /// Dropped first: it brings the host's memory, or `view`'s packed copy, up to date.
    owner: StoreOwner,
    view: View,
}

/// The user's array, and a packed copy if it has gaps. The store's host memory is then that copy.
struct View {
    first: Cell<*mut u8>,
    size: usize,
    dims: Vec<usize>,
    strides: Vec<isize>,
    packed: Option<NonNull<[MaybeUninit<u8>]>>,
    /// Whether the store has the user's elements. Packing is put off, since the CPU does not need it.
    is_loaded: Cell<bool>,
    /// Whether the store has changes that the user's array lacks.
    is_changed: Cell<bool>,
}

impl Borrowed {
    /// # Safety
    /// `first` must lead to an array of this layout, with elements of `size` bytes. Until this is dropped, they
    /// must stay where they are, and be used only through it.
    pub unsafe fn new(first: *mut u8, size: usize, layout: Layout) -> Borrowed {
        let allocate = || NonNull::from(Box::leak(Box::new_uninit_slice(layout.span() * size)));
        let view = View {
            first: Cell::new(first),
            size,
            dims: (0..layout.rank()).map(|axis| layout.dim(axis)).collect(),
            strides: (0..layout.rank()).map(|axis| layout.host_stride(axis)).collect(),
            packed: (!layout.is_packed()).then(allocate),
            is_loaded: Cell::new(false),
            is_changed: Cell::new(false),
        };
        // SAFETY: the memory is the view's own or has been promised. It is written back only after a launch has
        // borrowed it mutably, and `renew` has then taken that borrow's pointer.
        Borrowed { owner: unsafe { StoreOwner::new(view.base(), size, layout.span(), true) }, view }
    }

    pub fn is(&self, first: *mut u8, size: usize, other: Layout) -> bool {
        let view = &self.view;
        let same = |axis| (view.dims[axis], view.strides[axis]) == (other.dim(axis), other.host_stride(axis));
        (view.first.get(), view.size, view.dims.len()) == (first, size, other.rank())
            && (0..other.rank()).all(same)
    }

    /// Takes the pointer of a new borrow of the array.
    ///
    /// A new borrow ends the rights of pointers from earlier ones, except that a shared borrow leaves a mutable
    /// one's pointer as the only way to write back.
    pub fn renew(&self, first: *mut u8, access: Access) {
        if access == Access::Write || !self.view.is_changed.get() {
            self.view.first.set(first);
            // SAFETY: it is the same memory.
            unsafe { self.section().rebase(self.view.base()) };
        }
    }

    pub fn section(&self) -> Section {
        self.owner.section(self.view.layout().span())
    }

    /// Gets ready for a launch on a device.
    pub fn load(&self, access: Access) {
        if !self.view.is_loaded.replace(true) {
            self.view.copy(Direction::Pack);
        }
        self.view.is_changed.update(|is_changed| is_changed || access == Access::Write);
    }

    /// Gets ready for a launch on the host.
    #[track_caller]
    pub fn fetch(&self, access: Access) {
        let section = self.section();
        section.touch(0..section.len, access);
        self.view.unpack();
        self.view.is_loaded.update(|is_loaded| is_loaded && access == Access::Read);
    }
}

impl View {
    fn layout(&self) -> Layout<'_> {
        Layout::Strided { dims: &self.dims, strides: &self.strides }
    }

    fn base(&self) -> *mut u8 {
        let lowest = || self.first.get().wrapping_sub(self.layout().origin() * self.size);
        self.packed.map_or_else(lowest, |packed| packed.as_ptr().cast())
    }

    fn copy(&self, direction: Direction) {
        if self.packed.is_some() {
            // SAFETY: `first` leads to the array, and came from a mutable borrow if there are changes to unpack.
            unsafe { self.layout().copy(direction, self.size, self.first.get(), self.base()) };
        }
    }

    fn unpack(&self) {
        if self.is_changed.take() {
            self.copy(Direction::Unpack);
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.unpack();
        // SAFETY: the pointer is from `Box::leak`, and the store has let go of it.
        drop(self.packed.map(|packed| unsafe { Box::from_raw(packed.as_ptr()) }));
    }
}
