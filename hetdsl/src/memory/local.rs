//! What a local `Vec` of an `#[offload]` function becomes: a buffer that the host may also resize.

use super::{Access, Buffer, Slice};
use crate::lock;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct Local<T> {
    /// It has no padding.
    buffer: Buffer<T>,
    /// Set once the `Vec` has been handed out mutably, after which the store may describe memory that is gone.
    detached: AtomicBool,
}

impl<T> Local<T> {
    pub fn new(elements: Vec<T>) -> Local<T> {
        Local { buffer: elements.into(), detached: AtomicBool::new(false) }
    }

    pub fn filled(value: T, len: usize) -> Local<T>
    where
        T: Clone,
    {
        Local { buffer: Buffer::filled_with_slack(value, len, 0), detached: AtomicBool::new(false) }
    }

    #[track_caller]
    pub fn into_vec(self) -> Vec<T> {
        self.into_buffer().into()
    }

    pub(crate) fn into_buffer(self) -> Buffer<T> {
        self.attach();
        self.buffer
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    #[inline]
    pub(crate) fn whole(&self) -> &Slice<T> {
        self.attach();
        self.buffer.whole()
    }

    #[inline]
    pub(crate) fn whole_mut(&mut self) -> &mut Slice<T> {
        self.attach();
        self.buffer.whole_mut()
    }

    #[inline]
    fn attach(&self) {
        if self.detached.load(Acquire) {
            self.rebind();
        }
    }

    #[cold]
    fn rebind(&self) {
        // Threads that share the array may all come here, and only the first may rebind it.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = lock(&TURN);
        if self.detached.load(Acquire) {
            let base = self.buffer.memory.as_ptr().cast_mut();
            // SAFETY: the host holds everything. The pointer is the vector's own, which it wrote through, and
            // elements are written through it only after a mutable borrow of `self`.
            unsafe {
                self.buffer.whole().section().store.bind(base.cast(), size_of::<T>(), self.len(), false)
            };
            self.detached.store(false, Release);
        }
    }
}

/// The buffer must have no padding.
impl<T> From<Buffer<T>> for Local<T> {
    fn from(buffer: Buffer<T>) -> Local<T> {
        Local { buffer, detached: AtomicBool::new(false) }
    }
}

impl<T> Deref for Local<T> {
    type Target = Vec<T>;

    #[inline]
    #[track_caller]
    fn deref(&self) -> &Vec<T> {
        if !self.detached.load(Acquire) {
            self.buffer.whole().section().touch(0..self.len(), Access::Read);
        }
        &self.buffer.memory
    }
}

impl<T> DerefMut for Local<T> {
    #[inline]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        if !*self.detached.get_mut() {
            self.buffer.whole().section().touch(0..self.len(), Access::Write);
            *self.detached.get_mut() = true;
        }
        &mut self.buffer.memory
    }
}

impl<T> IntoIterator for Local<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.into_vec().into_iter()
    }
}
