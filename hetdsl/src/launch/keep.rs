//! Lets arrays in plain host memory stay on a device between launches, for as long as a [`Keep`] allows.
//!
//! Generated code tells a guard of each way in which the host may be about to reach an array that it holds. The
//! macro's `host::keep` says why those are all.

use super::borrowed::Borrowed;
use crate::memory::Access;
use crate::probe::Slot;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

type Path = &'static [&'static str];

/// The arrays that it holds may stay on a device until it lets go of them, which writes back what was changed.
#[derive(Default)]
pub struct Keep {
    /// Whether it may hold any.
    pub(super) is_used: Cell<bool>,
}

/// Says that a capture may be kept, and how the host would reach it.
#[derive(Clone, Copy)]
pub struct Keeping {
    pub(super) guard: *const Keep,
    pub(super) path: Path,
    pub(super) may_borrow: bool,
}

impl Keeping {
    #[inline(always)]
    pub fn new(guard: &Keep, path: Path, may_borrow: bool) -> Keeping {
        Keeping { guard, path, may_borrow }
    }
}

pub(super) struct Entry {
    pub(super) guard: *const Keep,
    pub(super) path: Vec<&'static str>,
    pub(super) is_borrowed: bool,
    pub(super) array: Rc<Borrowed>,
}

impl Entry {
    fn overlaps(&self, path: Path) -> bool {
        self.path.iter().zip(path).all(|(a, b)| a == b)
    }
}

thread_local! {
    pub(super) static KEPT: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// Dropping them may raise a fault, so they are taken out first.
pub(super) fn release(is_due: impl Fn(&Entry) -> bool) {
    drop(KEPT.try_with(|kept| kept.borrow_mut().extract_if(.., |entry| is_due(entry)).collect::<Vec<_>>()));
}

/// Readies all of this thread's arrays for the user's own loop, which may reach any.
pub(crate) fn release_all() {
    release(|_| true);
}

impl Keep {
    #[inline(always)]
    pub fn new() -> Keep {
        Keep::default()
    }

    #[inline(always)]
    fn release_own(&self, is_due: impl Fn(&Entry) -> bool) {
        if self.is_used.get() {
            release(|entry| std::ptr::eq(entry.guard, self) && is_due(entry));
        }
    }

    /// The host may do anything to what lies on or below `path`.
    #[inline(always)]
    pub fn release(&self, path: Path) {
        self.release_own(|entry| entry.overlaps(path));
    }

    /// The host may reach what the variable borrows by another name.
    #[inline(always)]
    pub fn release_borrowed(&self) {
        self.release_own(|entry| entry.is_borrowed);
    }

    /// The host asks for a length, which reads no element unless that is some method of the user's.
    #[inline(always)]
    pub fn measure(&self, path: Path) {
        self.release_own(|entry| entry.overlaps(path) && entry.path != path);
    }

    #[inline(always)]
    #[track_caller]
    pub fn read(&self, path: Path) {
        if self.is_used.get() {
            let is_read = |entry: &&Entry| std::ptr::eq(entry.guard, self) && entry.overlaps(path);
            let arrays = KEPT.with_borrow(|kept| {
                kept.iter().filter(is_read).map(|entry| entry.array.clone()).collect::<Vec<_>>()
            });
            arrays.iter().for_each(|array| array.fetch(Access::Read));
        }
    }

    /// Passes `function` through. If that is `mem::swap`, the arrays stay where they are under each other's paths.
    pub fn swapping<F>(&self, function: F, first: Path, second: Path) -> F {
        let is_swap = self.is_used.get() && Slot::<F>::new().is_named(&["core::mem::swap<"]);
        self.release_own(|entry| {
            [first, second]
                .iter()
                .any(|path| entry.overlaps(path) && !(is_swap && entry.path.starts_with(path)))
        });
        if is_swap {
            KEPT.with_borrow_mut(|kept| {
                for entry in kept.iter_mut().filter(|entry| std::ptr::eq(entry.guard, self)) {
                    let renamed = [(first, second), (second, first)]
                        .iter()
                        .find_map(|(old, new)| Some([new, entry.path.strip_prefix(*old)?].concat()));
                    renamed.into_iter().for_each(|path| entry.path = path);
                }
            });
        }
        function
    }
}

impl Drop for Keep {
    #[inline(always)]
    fn drop(&mut self) {
        self.release(&[]);
    }
}
