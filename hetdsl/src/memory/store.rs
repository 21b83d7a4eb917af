//! One array's [`Residency`] and pending faults behind a lock, with a way round the lock for the host.

use super::Access;
use super::residency::{Pattern, Repeated, Residency};
use crate::fault::{self, Fault, Pending};
use crate::opencl::Gpu;
use crate::{Error, lock, profile};
use ocl::core::Mem;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex};

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Store {
    base: AtomicPtr<u8>,
    /// The host may read, or write, this many elements from the first without asking. `readable` shrinks only
    /// while the array is borrowed mutably, and `writable` is only used then.
    readable: AtomicUsize,
    writable: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    residency: Residency,
    pending: Pending,
    /// Whether what a device writes must come back before the call ends.
    writes_back: bool,
    /// The seconds that `auto` would have saved so far, had the array been on the other side of the bus.
    regret: f64,
}

/// What `auto` weighs. The distances are in bytes that would cross a bus.
pub(crate) struct Standing {
    pub to_device: usize,
    pub to_host: usize,
    pub writes_back: bool,
    pub regret: f64,
}

/// A device's memory object, borrowed from a store for as long as the array is borrowed.
pub(crate) type Handle = ManuallyDrop<Mem>;

impl Store {
    /// Changes the state, and then tells the host's fast path.
    fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        let (readable, writable) =
            if state.pending.is_empty() { state.residency.host_prefixes() } else { (0, 0) };
        self.readable.store(readable, Release);
        self.writable.store(writable, Release);
        result
    }

    /// # Safety
    /// As for [`Owner::new`](super::Owner::new). Whatever only a device held is forgotten.
    pub(super) unsafe fn bind(&self, base: *mut u8, size: usize, len: usize, writes_back: bool) {
        self.base.store(base, Relaxed);
        self.update(|state| {
            (state.writes_back, state.regret) = (writes_back, 0.0);
            // SAFETY: by the caller's promise.
            unsafe { state.residency.reset(base, size, len) };
        });
    }

    /// Lets go of the host's memory, having brought it up to date if asked to, and gives the fault to raise.
    pub(super) fn release(&self, write_back: bool) -> Result<Option<Arc<Fault>>, Error> {
        let State { residency, pending, .. } = &mut *lock(&self.state);
        let fetched = if write_back { residency.fetch(residency.all()) } else { Ok(()) };
        let fault = pending.take();
        pending.clear();
        // SAFETY: there are no elements.
        unsafe { residency.reset(std::ptr::null_mut(), 0, 0) };
        fetched.and(fault)
    }

    #[cold]
    #[track_caller]
    fn touch(&self, range: Range<usize>, access: Access) {
        let touched = self.update(|state| {
            let fault = state.pending.take()?;
            state.residency.touch(range, access)?;
            Ok::<_, Error>(fault)
        });
        if let Some(fault) = touched.unwrap_or_else(|error| error.raise()) {
            fault.raise();
        }
    }
}

/// Consecutive elements of a store. Its methods count from its first element, and trust the caller to have
/// borrowed it: mutably, for those that write.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(super) store: &'static Store,
    pub start: usize,
    pub len: usize,
}

impl Part {
    #[inline]
    fn absolute(&self, range: Range<usize>) -> Range<usize> {
        self.start + range.start..self.start + range.end
    }

    fn all(&self) -> Range<usize> {
        self.absolute(0..self.len)
    }

    /// Makes `range` ready for the host, raising any fault, and gives the address of the store's first element.
    #[inline]
    #[track_caller]
    pub fn touch(&self, range: Range<usize>, access: Access) -> *mut u8 {
        if !self.is_ready(range.end, access) {
            self.store.touch(self.absolute(range), access);
        }
        self.store.base.load(Relaxed)
    }

    /// [`Part::touch`] for all elements, which must be of a `DeviceType`.
    #[inline]
    #[track_caller]
    pub fn touch_for_kernel(&self, access: Access) -> *mut u8 {
        if !self.is_ready(self.len, access) {
            lock(&self.store.state).residency.is_device_type = true;
        }
        self.touch(0..self.len, access)
    }

    /// Whether the host can use the elements before `end` as things stand.
    #[inline]
    pub fn is_ready(&self, end: usize, access: Access) -> bool {
        let ready = if access == Access::Read { &self.store.readable } else { &self.store.writable };
        self.start + end <= ready.load(Acquire)
    }

    /// Brings `ranges` to a device, and adds the faults that they may carry to `inputs`.
    pub fn provide(
        &self,
        gpu: &'static Gpu,
        ranges: [Range<usize>; 2],
        inputs: &mut Pending,
    ) -> Result<Handle, Error> {
        // SAFETY: the copy is never dropped, and a replica lasts until its store is rebound or released.
        let borrow = |memory: &Mem| ManuallyDrop::new(unsafe { Mem::from_raw_create_ptr(memory.as_ptr()) });
        let [first, second] = ranges.map(|range| self.absolute(range));
        {
            let state = &mut *lock(&self.store.state);
            inputs.merge(&state.pending);
            if let Some(memory) = state.residency.resident(gpu, [&first, &second]) {
                return Ok(borrow(memory));
            }
        }
        self.store.update(|state| {
            state.residency.provide(gpu, first)?;
            state.residency.provide(gpu, second).map(borrow)
        })
    }

    /// Notes that a device that has been provided for is writing `range`, from data that carries `inputs`.
    pub fn wrote(&self, gpu: &Gpu, range: Range<usize>, inputs: &Pending) {
        self.store.update(|state| {
            state.pending.merge(inputs);
            state.residency.wrote(Some(gpu), self.absolute(range));
        });
    }

    /// How far `range` is from the device with this index, and the whole part from the host.
    pub fn standing(&self, device: usize, range: Range<usize>) -> Standing {
        let state = lock(&self.store.state);
        Standing {
            to_device: state.residency.distance(Some(device), self.absolute(range)),
            to_host: state.residency.distance(None, self.all()),
            writes_back: state.writes_back,
            regret: state.regret,
        }
    }

    pub fn set_regret(&self, regret: f64) {
        lock(&self.store.state).regret = regret;
    }

    /// # Safety
    /// `base` must have the address that the store was bound to, and serve from now on as that pointer did.
    pub unsafe fn rebase(&self, base: *mut u8) {
        self.store.base.store(base, Relaxed);
        lock(&self.store.state).residency.base = base;
    }

    /// Sets every element to `value`, which is written out when and where it is first needed.
    ///
    /// # Safety
    /// `T` must be the type of the elements, and need no drop.
    pub(super) unsafe fn fill<T: Clone>(&self, value: T) {
        // SAFETY: only a lifetime is erased. The pattern is used only through a borrow of the array, whose type
        // names `T`, and dropping it runs none of `T`'s code.
        let pattern = unsafe {
            std::mem::transmute::<Box<dyn Pattern + '_>, Box<dyn Pattern>>(Box::new(Repeated(value)))
        };
        self.store
            .update(|state| state.residency.fill(self.all(), pattern))
            .unwrap_or_else(|error| error.raise());
    }

    /// Copies `source`, which is as long and has the same elements, on a device, if that is where it is.
    pub(super) fn copy_on_device(&self, source: Part) -> Result<bool, Error> {
        let holder = |part: &Part, alone| lock(&part.store.state).residency.holder(part.all(), alone);
        let shared = || {
            holder(&source, false)
                .filter(|_| holder(self, false).is_some() || !self.is_ready(self.len, Access::Read))
        };
        let Some(gpu) = holder(&source, true).or_else(shared) else { return Ok(false) };
        let mut inputs = Pending::new();
        let from = source.provide(gpu, [0..source.len, 0..0], &mut inputs)?;
        let to = self.provide(gpu, [0..0, 0..0], &mut inputs)?;
        let [bytes, target] =
            [&source, self].map(|part| lock(&part.store.state).residency.bytes(&part.all()));
        profile::time(gpu, "copy", bytes.len(), || gpu.copy(&from, bytes.clone(), &to, target.start))?;
        self.wrote(gpu, 0..self.len, &inputs);
        fault::thread::issued(gpu, None);
        gpu.throttle().map(|()| true)
    }

    /// Like [`Part::touch`] for all elements, when the host is about to overwrite them unread.
    #[track_caller]
    pub(super) fn overwrite(&self) -> *mut u8 {
        if !self.is_ready(self.len, Access::Write) {
            self.store.touch(0..0, Access::Read);
            self.store.update(|state| state.residency.wrote(None, self.all()));
        }
        self.store.base.load(Relaxed)
    }
}
