//! A value or an array with its type erased, so that one copy of the runtime serves every kernel.

use super::borrowed::{Borrowed, Location};
use super::layout::Layout;
use crate::memory::{Access, Section};
use crate::probe::Element;

/// It is good only for the launch that it was made for.
#[derive(Clone, Copy)]
pub(crate) struct Arg {
    pub element: Element,
    /// What the kernel at hand does to it.
    pub access: Access,
    /// Of the value or the first element, unless the home is a store.
    pub address: *mut u8,
    /// A value is one element.
    pub layout: Layout,
    pub home: Home,
}

#[derive(Clone, Copy)]
pub(crate) enum Home {
    /// Host memory, which is up to date.
    Host,
    /// Host memory that may have been moved to a device. What holds it outlasts the launch.
    Kept(&'static Borrowed),
    Store(Section),
}

impl Arg {
    /// The elements of a store that stand for the array, if there are any yet.
    pub fn section(&self) -> Option<Section> {
        match self.home {
            Home::Host => None,
            Home::Kept(borrowed) => Some(borrowed.section()),
            Home::Store(section) => Some(section),
        }
    }

    pub fn location(&self) -> Location {
        let size = self.element.size;
        let first = if let Home::Store(section) = self.home { section.address(size) } else { self.address };
        Location { first, size, layout: self.layout }
    }

    /// Makes the capture ready for the host to use as the kernel does, and gives its first element's address.
    #[inline]
    #[track_caller]
    pub fn on_host(&self) -> *mut u8 {
        match self.home {
            Home::Host => self.address,
            Home::Kept(borrowed) => {
                borrowed.fetch(self.access);
                self.address
            }
            Home::Store(section) => {
                section.touch_for_kernel(self.access).wrapping_add(section.start * self.element.size)
            }
        }
    }

    /// Likewise for the one element that a kernel has at `index`, if there is one.
    #[track_caller]
    pub fn element_on_host(&self, index: u64, access: Access) -> Option<*mut u8> {
        let index = Some(index as usize).filter(|index| *index < self.layout.span())?;
        Some(match self.home {
            Home::Store(section) => section
                .touch(index..index + 1, access)
                .wrapping_add((section.start + index) * self.element.size),
            _ => Arg { access, ..*self }
                .on_host()
                .wrapping_offset(self.layout.host_offset(index) * self.element.size as isize),
        })
    }
}
