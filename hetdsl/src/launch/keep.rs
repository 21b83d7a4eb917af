//! Gives stores to arrays in plain host memory, for one launch or for a host loop of them.

use super::arg::{Arg, Home};
use super::borrowed::Borrowed;
use super::site::Linked;
use crate::memory::Access;
use std::cell::RefCell;
use std::rc::Rc;

/// The arrays that it holds may stay on a device until it is dropped, which writes back what was changed.
#[derive(Default)]
pub struct Keep {
    /// `Rc`, unlike `Box`, may be moved while its contents are borrowed.
    arrays: RefCell<Vec<Rc<Borrowed>>>,
}

impl Keep {
    pub fn new() -> Keep {
        Keep::default()
    }

    /// # Safety
    /// Until this is dropped, the array's elements must stay where they are, and be used only by launches that
    /// are given them through this method.
    pub unsafe fn hold<'a>(&'a self, arg: Arg<'a>) -> Arg<'a> {
        if !matches!(arg.home, Home::Host) {
            return arg;
        }
        let mut arrays = self.arrays.borrow_mut();
        let at = arrays
            .iter()
            .position(|array| array.is(arg.address, arg.kind.size, arg.layout))
            .unwrap_or_else(|| {
                // SAFETY: by the caller's promise.
                arrays.push(Rc::new(unsafe { Borrowed::new(arg.address, arg.kind.size, arg.layout) }));
                arrays.len() - 1
            });
        arrays[at].renew(arg.address, arg.access);
        let mut held = arg;
        // SAFETY: arrays are dropped only with `self`.
        held.home = Home::Kept(unsafe { &*Rc::as_ptr(&arrays[at]) });
        held
    }

    /// `args`, with each of the kernel's arrays held.
    ///
    /// # Safety
    /// As for [`Keep::hold`].
    pub(crate) unsafe fn hold_arrays<'a>(&'a self, linked: &Linked, args: &[Arg<'a>]) -> Vec<Arg<'a>> {
        let mut args = args.to_vec();
        // SAFETY: by the caller's promise.
        linked.globals.iter().for_each(|&(_, capture)| args[capture] = unsafe { self.hold(args[capture]) });
        args
    }

    /// Brings the host's memory up to date. Unless another launch follows, that memory is not touched again.
    #[track_caller]
    pub fn write_back(&self) {
        self.arrays.borrow().iter().for_each(|array| array.fetch(Access::Read));
    }
}
