//! A kernel's capture with its type erased, so that one copy of the runtime serves every kernel.

use super::borrowed::Borrowed;
use super::layout::Layout;
use crate::memory::{Access, Section, Slice};
use crate::probe::{DeviceType, Shape, Type};
use std::any::TypeId;
use std::marker::PhantomData;

/// It has no destructor, so its borrow ends when `Launch::next` returns.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub(crate) kind: &'static Kind,
    pub(crate) access: Access,
    /// Of the value or the first element, unless the home is a store.
    pub(super) address: *mut u8,
    /// A value is one element.
    pub(crate) layout: Layout<'a>,
    pub(crate) home: Home<'a>,
    borrow: PhantomData<&'a mut ()>,
}

#[derive(Clone, Copy)]
pub(crate) enum Home<'a> {
    /// Host memory, which is up to date.
    Host,
    /// Host memory that a `Keep` may have moved.
    Kept(&'a Borrowed),
    Store(Section),
}

/// What depends only on the capture's type.
pub(crate) struct Kind {
    /// A fixed array is reported as a slice. Linking decides whether it is passed by value instead.
    pub shape: fn(&Arg) -> Shape,
    /// Of one element.
    pub size: usize,
    /// Whether any bytes at all are a valid element.
    pub is_plain: fn() -> bool,
    /// Appends the leaves of the element at an address, which need not be aligned.
    pub flatten: unsafe fn(*const u8, &mut Vec<u64>),
    /// Sets the element at an address.
    pub rebuild: unsafe fn(*mut u8, &mut dyn Iterator<Item = u64>),
}

impl Kind {
    const fn of<T: DeviceType>(shape: fn(&Arg) -> Shape) -> Kind {
        Kind {
            shape,
            size: size_of::<T>(),
            is_plain: is_plain::<T>,
            // SAFETY: the callers of these two promise that the address is that of a `T`, which they may use so.
            flatten: |address, leaves| unsafe { address.cast::<T>().read_unaligned().flatten(leaves) },
            // SAFETY: as above.
            rebuild: |address, leaves| unsafe { address.cast::<T>().write(T::rebuild(leaves)) },
        }
    }
}

/// An integer leaf may be an enum's, so integers count only where they are the whole element.
fn is_plain<T: DeviceType>() -> bool {
    macro_rules! is_any_of {
        ($($ty:ty),*) => { [$(TypeId::of::<$ty>()),*].contains(&TypeId::of::<T>()) };
    }
    is_any_of!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize)
        || T::ty().leaves().iter().all(|leaf| leaf.is_float())
}

impl<'a> Arg<'a> {
    #[inline]
    fn new<T>(kind: &'static Kind, address: *const T, layout: Layout<'a>) -> Arg<'a> {
        let address = address.cast_mut().cast();
        Arg { kind, access: Access::Read, address, layout, home: Home::Host, borrow: PhantomData }
    }

    #[inline]
    pub fn value<T: DeviceType>(value: &'a T) -> Arg<'a> {
        Arg::value_at(value)
    }

    // The constructors below take pointers, so that they serve shared and mutable borrows alike. Each caller has
    // borrowed what the pointer leads to for `'a`.

    #[inline]
    pub(super) fn value_at<T: DeviceType>(value: *const T) -> Arg<'a> {
        Arg::new(&const { Kind::of::<T>(|_| Shape::Value(T::ty())) }, value, Layout::Row(1))
    }

    #[inline]
    pub(super) fn fixed<T: DeviceType, const N: usize>(first: *const T) -> Arg<'a> {
        let kind = &const { Kind::of::<T>(|_| Shape::Slice { element: T::ty(), fixed: Some(N) }) };
        Arg::new(kind, first, Layout::Row(N))
    }

    #[inline]
    pub(super) fn slice<T: DeviceType>(first: *const T, len: usize) -> Arg<'a> {
        let kind = &const { Kind::of::<T>(|_| Shape::Slice { element: T::ty(), fixed: None }) };
        Arg::new(kind, first, Layout::Row(len))
    }

    #[inline]
    pub(super) fn stored<T: DeviceType>(slice: &'a Slice<T>) -> Arg<'a> {
        Arg { home: Home::Store(slice.section()), ..Arg::slice::<T>(std::ptr::null(), slice.len()) }
    }

    #[inline]
    pub(super) fn strided<T: DeviceType>(
        first: *const T,
        dims: &'a [usize],
        strides: &'a [isize],
    ) -> Arg<'a> {
        let kind =
            &const { Kind::of::<T>(|arg| Shape::Strided { element: T::ty(), rank: arg.layout.rank() }) };
        Arg::new(kind, first, Layout::Strided { dims, strides })
    }

    /// The pointer that this was made from must have come from a mutable borrow.
    #[inline]
    pub(super) fn writable(self) -> Arg<'a> {
        Arg { access: Access::Write, ..self }
    }

    pub(super) fn element(&self) -> Type {
        match (self.kind.shape)(self) {
            Shape::Value(element) | Shape::Slice { element, .. } | Shape::Strided { element, .. } => element,
        }
    }

    /// Appends the leaves of a capture that is passed by value.
    pub(super) fn flatten(&self, leaves: &mut Vec<u64>) {
        // SAFETY: each address is that of an element, which the host may read.
        self.element_addresses().for_each(|address| unsafe { (self.kind.flatten)(address, leaves) });
    }

    /// The addresses of the elements of a capture that is passed by value.
    pub(super) fn element_addresses(&self) -> impl Iterator<Item = *mut u8> + use<> {
        let (first, size) = (self.on_host(), self.kind.size);
        (0..self.layout.dim(0)).map(move |index| first.wrapping_add(index * size))
    }

    /// The elements of a store that stand for the array, if there are any yet.
    pub(crate) fn section(&self) -> Option<Section> {
        match self.home {
            Home::Host => None,
            Home::Kept(borrowed) => Some(borrowed.section()),
            Home::Store(section) => Some(section),
        }
    }

    /// Makes the capture ready for the host to use as it was borrowed, and gives its first element's address.
    #[inline]
    #[track_caller]
    pub(crate) fn on_host(&self) -> *mut u8 {
        match self.home {
            Home::Host => self.address,
            Home::Kept(borrowed) => {
                borrowed.fetch(self.access);
                self.address
            }
            Home::Store(section) => {
                section.touch_for_kernel(self.access).wrapping_add(section.start * self.kind.size)
            }
        }
    }
}
