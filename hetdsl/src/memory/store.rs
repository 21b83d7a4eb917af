//! One array's [`Residency`] and pending faults behind a lock, and a few counters that spare the host the lock.

use super::residency::{Pattern, Repeated, Residency};
use super::{Access, Segment, Upload, Writer};
use crate::opencl::Gpu;
use crate::opencl::fault::{DeviceFault, PendingFaults};
use crate::{Error, lock};
use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Store {
    base: AtomicPtr<u8>,
    /// The host may read, or write, this many elements from the first without asking. `readable` shrinks only
    /// while the array is borrowed mutably, and `writable` is only used then.
    readable: AtomicUsize,
    writable: AtomicUsize,
    /// The same for a run round the element that it last asked to read, and to write, as two halves of a word.
    windows: [AtomicU64; 2],
    state: Mutex<StoreState>,
}

#[derive(Default)]
pub(crate) struct StoreState {
    pub residency: Residency,
    /// Present once a split loop has used the array.
    pub distribution: Option<Box<dyn Distribution>>,
    pub pending: PendingFaults,
    /// Whether what a device writes must come back before the call ends.
    writes_back: bool,
    /// The seconds that `auto` would have saved so far, had the array been on the other side of the bus.
    regret: f64,
}

/// How an array is divided among a group's devices and a cluster's ranks. `split` implements it.
///
/// An element is *common* if every rank has its value. Without a distribution, all are.
pub(crate) trait Distribution: Any + Send {
    /// How many elements, from the first, are common. `usize::MAX` means all.
    fn common_prefix(&self) -> usize;

    /// [`Residency::touch`], on every rank at once.
    fn touch(&mut self, residency: &mut Residency, range: Range<usize>, access: Access) -> Result<(), Error>;

    /// Makes `range` common, by sending it to every rank.
    fn broadcast(&mut self, residency: &mut Residency, range: Range<usize>) -> Result<(), Error>;

    /// Notes that every rank has, or is about to write, the same values for `range`.
    fn mark_common(&mut self, range: Range<usize>);

    /// What copies a section of this array to one of another, each slab where it is. It locks both stores.
    fn copier(&self) -> fn(source: Section, target: Section) -> Result<(), Error>;
}

impl StoreState {
    fn common_prefix(&self) -> usize {
        self.distribution.as_ref().map_or(usize::MAX, |distribution| distribution.common_prefix())
    }

    fn broadcast(&mut self, range: Range<usize>) -> Result<(), Error> {
        self.distribution.as_mut().map_or(Ok(()), |ranks| ranks.broadcast(&mut self.residency, range))
    }

    pub fn mark_common(&mut self, range: Range<usize>) {
        if let Some(distribution) = &mut self.distribution {
            distribution.mark_common(range);
        }
    }
}

/// What `auto` weighs. The distances are in bytes that would cross a bus.
pub(crate) struct TransferCost {
    pub to_device: usize,
    pub to_host: usize,
    pub writes_back: bool,
    pub regret: f64,
}

thread_local! {
    /// Set while this thread runs its share of a split loop. The CPU's code borrows whole arrays, but uses only
    /// elements that have been made ready for it, so the borrows must move nothing.
    pub(crate) static IS_IN_SPLIT_BLOCK: Cell<bool> = const { Cell::new(false) };
}

impl Store {
    /// Changes the state, and then updates `readable` and `writable`.
    fn update<R>(&self, change: impl FnOnce(&mut StoreState) -> R) -> R {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        let (readable, writable) =
            if state.pending.is_empty() { state.residency.host_prefixes() } else { (0, 0) };
        let common = state.common_prefix();
        self.readable.store(readable.min(common), Release);
        self.writable.store(writable.min(common), Release);
        self.windows.iter().for_each(|window| window.store(0, Release));
        result
    }

    #[inline]
    fn is_in_window(&self, range: &Range<usize>, access: Access) -> bool {
        let window = self.windows[usize::from(access == Access::Write)].load(Acquire);
        window as u32 as usize <= range.start && range.end <= (window >> 32) as usize
    }

    fn open_window(&self, round: usize, access: Access) {
        let state = lock(&self.state);
        if state.distribution.is_none()
            && state.pending.is_empty()
            && let Some(run) = state.residency.host_run(round, access)
            && u32::try_from(run.end).is_ok()
        {
            self.windows[usize::from(access == Access::Write)]
                .store((run.end as u64) << 32 | run.start as u64, Release);
        }
    }

    /// # Safety
    /// As for [`StoreOwner::new`](super::Owner::new). Whatever only a device held is forgotten.
    pub(super) unsafe fn bind(&self, base: *mut u8, size: usize, len: usize, writes_back: bool) {
        self.base.store(base, Relaxed);
        self.update(|state| {
            (state.writes_back, state.regret, state.distribution) = (writes_back, 0.0, None);
            // SAFETY: by the caller's promise.
            unsafe { state.residency.reset(base, size, len) };
        });
    }

    /// Lets go of the host's memory, having brought it up to date if asked to, and gives the fault to raise.
    pub(super) fn release(&self, write_back: bool) -> Result<Option<Arc<DeviceFault>>, Error> {
        let state = &mut *lock(&self.state);
        let all = state.residency.all();
        let fetched = if write_back {
            state.broadcast(all.clone()).and_then(|()| state.residency.fetch(all))
        } else {
            Ok(())
        };
        let StoreState { residency, pending, distribution, .. } = state;
        *distribution = None;
        let fault = pending.take();
        pending.clear();
        // SAFETY: there are no elements.
        unsafe { residency.reset(std::ptr::null_mut(), 0, 0) };
        fetched.and(fault)
    }

    #[cold]
    #[track_caller]
    fn touch(&self, range: Range<usize>, access: Access) {
        if IS_IN_SPLIT_BLOCK.get() {
            return;
        }
        let first = range.start;
        let touched = self.update(|state| {
            let fault = state.pending.take()?;
            match &mut state.distribution {
                Some(distribution) => distribution.touch(&mut state.residency, range, access)?,
                None => state
                    .residency
                    .note_detour(range.end)
                    .and_then(|()| state.residency.touch(range, access))?,
            }
            Ok::<_, Error>(fault)
        });
        if let Some(fault) = touched.unwrap_or_else(|error| error.raise()) {
            fault.raise();
        }
        self.open_window(first, access);
    }
}

/// Consecutive elements of a store. Its methods count from its first element, and trust the caller to have
/// borrowed it: mutably, for those that write.
#[derive(Clone, Copy)]
pub(crate) struct Section {
    pub(super) store: &'static Store,
    pub start: usize,
    pub len: usize,
}

impl Section {
    /// The whole store's state, which counts from the store's first element. Use [`Section::update`] to change
    /// where elements are.
    #[inline]
    pub fn state(&self) -> MutexGuard<'static, StoreState> {
        lock(&self.store.state)
    }

    #[inline]
    pub fn update<R>(&self, change: impl FnOnce(&mut StoreState) -> R) -> R {
        self.store.update(change)
    }

    #[inline]
    pub fn absolute(&self, range: Range<usize>) -> Range<usize> {
        self.start + range.start..self.start + range.end
    }

    pub fn all(&self) -> Range<usize> {
        self.absolute(0..self.len)
    }

    /// Makes `range` ready for the host, raising any fault, and gives the address of the store's first element.
    #[inline]
    #[track_caller]
    pub fn touch(&self, range: Range<usize>, access: Access) -> *mut u8 {
        if !self.is_ready(range.end, access)
            && (range.is_empty() || !self.store.is_in_window(&self.absolute(range.clone()), access))
        {
            self.store.touch(self.absolute(range), access);
        }
        self.store.base.load(Relaxed)
    }

    /// [`Section::touch`] for all elements, which must be of a `DeviceType`.
    #[inline]
    #[track_caller]
    pub fn touch_for_kernel(&self, access: Access) -> *mut u8 {
        if !self.is_ready(self.len, access) {
            self.state().residency.is_device_type = true;
        }
        self.touch(0..self.len, access)
    }

    /// Where the host has the first element, whether or not it is up to date.
    pub fn address(&self, size: usize) -> *mut u8 {
        self.store.base.load(Relaxed).wrapping_add(self.start * size)
    }

    /// Waits for the launches that may have faulted while they wrote the array, and raises the fault.
    #[track_caller]
    pub fn raise_pending(&self) {
        if !self.state().pending.is_empty() {
            self.store.touch(0..0, Access::Read);
        }
    }

    /// Whether the host can use the elements before `end` as things stand.
    #[inline]
    pub fn is_ready(&self, end: usize, access: Access) -> bool {
        let ready = if access == Access::Read { &self.store.readable } else { &self.store.writable };
        self.start + end <= ready.load(Acquire)
    }

    /// Brings `ranges` to a device, and adds the faults that they may carry to `inputs`. The segment covers all of
    /// the store, or this section if the store is too large.
    pub fn provide(
        &self,
        gpu: &'static Gpu,
        ranges: [Range<usize>; 2],
        inputs: &mut PendingFaults,
    ) -> Result<Segment, Error> {
        let [first, second] = ranges.map(|range| self.absolute(range));
        {
            let state = &mut *self.state();
            inputs.merge(&state.pending);
            if state.common_prefix() == usize::MAX
                && let Some(segment) = state.residency.resident(gpu, &self.all(), [&first, &second])
            {
                return Ok(segment.clone());
            }
        }
        self.update(|state| {
            state.broadcast(self.all())?;
            let segment = state.residency.reserve(gpu, self.all(), usize::MAX)?;
            state.residency.provide(gpu, &segment, first, Upload::Waiting)?;
            state.residency.provide(gpu, &segment, second, Upload::Waiting)?;
            Ok(segment)
        })
    }

    /// Notes that a device is writing `range` in a segment, from data that carries `inputs`.
    pub fn wrote(&self, segment: &Segment, range: Range<usize>, inputs: &PendingFaults) {
        self.update(|state| {
            state.pending.merge(inputs);
            state.residency.wrote(Writer::Device(segment), self.absolute(range));
        });
    }

    /// How far `range` is from the device with this index, and the whole section from the host.
    pub fn transfer_cost(&self, device: usize, range: Range<usize>) -> TransferCost {
        let state = self.state();
        TransferCost {
            to_device: state.residency.distance(Some(device), self.absolute(range)),
            to_host: state.residency.distance(None, self.all()),
            writes_back: state.writes_back,
            regret: state.regret,
        }
    }

    pub fn set_regret(&self, regret: f64) {
        self.state().regret = regret;
    }

    /// # Safety
    /// `base` must have the address that the store was bound to, and serve from now on as that pointer did.
    pub unsafe fn rebase(&self, base: *mut u8) {
        self.store.base.store(base, Relaxed);
        self.state().residency.base = base;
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
        self.fill_with(pattern);
    }

    pub(super) fn fill_with(&self, pattern: Box<dyn Pattern>) {
        let filled = self.update(|state| {
            state.mark_common(self.all());
            state.residency.fill(self.all(), pattern)
        });
        filled.unwrap_or_else(|error| error.raise());
    }

    /// Like [`Section::touch`] for all elements, when the host is about to overwrite them unread.
    #[track_caller]
    pub fn overwrite(&self) -> *mut u8 {
        if !self.is_ready(self.len, Access::Write) {
            self.store.touch(0..0, Access::Read);
            let claimed = self.update(|state| {
                state.mark_common(self.all());
                state.residency.claim(self.all())
            });
            claimed.unwrap_or_else(|error| error.raise());
        }
        self.store.base.load(Relaxed)
    }
}
