//! A store for an array in the user's own memory, with a packed copy of the array if it has gaps.

use super::layout::{Direction, Layout};
use crate::memory::{Access, Section, StoreOwner, bulk};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::rc::Rc;

/// The innermost `Vec`s of a nest of them, each as its first element and its length.
#[derive(Clone, PartialEq)]
pub(crate) struct Rows {
    pub all: Rc<[(*mut u8, usize)]>,
    pub is_ragged: bool,
}

pub(crate) struct Borrowed {
    /// Dropped first: it brings the host's memory, or `view`'s packed copy, up to date.
    owner: StoreOwner,
    view: View,
}

/// The user's array, and a packed copy if it has gaps. The store's host memory is then that copy.
struct View {
    first: Cell<*mut u8>,
    size: usize,
    layout: Layout,
    rows: Option<Rows>,
    packed: Option<NonNull<[MaybeUninit<u128>]>>,
    /// Whether the store has the user's elements. Packing is put off, since the CPU does not need it.
    is_loaded: Cell<bool>,
    /// Whether the store has changes that the user's array lacks.
    is_changed: Cell<bool>,
}

/// Where a capture's elements are.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub first: *mut u8,
    pub size: usize,
    pub layout: Layout,
}

impl Borrowed {
    /// # Safety
    /// Until this is dropped, the array's elements must stay where they are, and be used only through it.
    pub unsafe fn new(Location { first, size, layout }: Location, rows: Option<Rows>) -> Borrowed {
        let allocate = || {
            NonNull::from(Box::leak(Box::new_uninit_slice(
                (layout.span() * size).div_ceil(size_of::<u128>()),
            )))
        };
        let packed = (rows.is_some() || !layout.is_packed()).then(allocate);
        let view = View {
            first: Cell::new(first),
            size,
            layout,
            rows,
            packed,
            is_loaded: Cell::new(false),
            is_changed: Cell::new(false),
        };
        // SAFETY: the memory is the view's own or has been promised. It is written back only after a launch has
        // borrowed it mutably, and `renew` has then taken that borrow's pointer.
        Borrowed { owner: unsafe { StoreOwner::new(view.base(), size, layout.span(), true) }, view }
    }

    pub fn is(&self, other: Location, rows: Option<&Rows>) -> bool {
        let view = &self.view;
        (view.first.get(), view.size, view.layout, view.rows.as_ref())
            == (other.first, other.size, other.layout, rows)
    }

    pub fn has_rows(&self) -> bool {
        self.view.rows.is_some()
    }

    pub fn is_changed(&self) -> bool {
        self.view.is_changed.get()
    }

    /// Whether the two may share memory.
    pub fn meets(&self, other: Location, rows: Option<&Rows>) -> bool {
        let (own, mut others) = (
            extents(self.view.first.get(), self.view.size, self.view.layout, self.view.rows.as_ref()),
            extents(other.first, other.size, other.layout, rows),
        );
        others.sort_by_key(|extent| extent.start);
        own.iter().any(|own| {
            others[..others.partition_point(|other| other.start < own.end)]
                .last()
                .is_some_and(|other| own.start < other.end)
        })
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
        self.owner.section(self.view.layout.span())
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

/// The ranges of addresses that an array takes up, which lie apart.
fn extents(first: *mut u8, size: usize, layout: Layout, rows: Option<&Rows>) -> Vec<Range<usize>> {
    let extent = |(first, len): (*mut u8, usize)| first.addr()..first.addr() + len * size;
    match rows {
        Some(rows) => rows.all.iter().copied().map(extent).filter(|extent| !extent.is_empty()).collect(),
        None => vec![extent((first.wrapping_sub(layout.host_origin() * size), layout.host_span()))],
    }
}

impl View {
    fn base(&self) -> *mut u8 {
        let lowest = || self.first.get().wrapping_sub(self.layout.origin() * self.size);
        self.packed.map_or_else(lowest, |packed| packed.as_ptr().cast())
    }

    fn copy(&self, direction: Direction) {
        if let Some(Rows { all, .. }) = &self.rows {
            let pitch = self.layout.dim(self.layout.rank() - 1) * self.size;
            let copy = |n: usize| {
                let ((row, len), packed) = (all[n], self.base().wrapping_add(n * pitch));
                let (from, to) =
                    if matches!(direction, Direction::Pack) { (row, packed) } else { (packed, row) };
                // SAFETY: each row is borrowed, mutably if there are changes to unpack, and has room in the copy.
                unsafe { from.copy_to_nonoverlapping(to, len * self.size) };
            };
            // SAFETY: each call copies its own rows.
            unsafe { bulk::share(all.len(), pitch, &|rows| rows.for_each(copy)) };
        } else if self.packed.is_some() {
            // SAFETY: `first` leads to the array, and came from a mutable borrow if there are changes to unpack.
            unsafe { self.layout.copy(direction, self.size, self.first.get(), self.base()) };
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
