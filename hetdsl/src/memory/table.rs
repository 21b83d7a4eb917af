//! Numbers the stores, so that a reference to a [`Slice`](super::Slice) can name one in its address.
//!
//! Stores are reused and never freed, so looking one up takes no lock.

use super::store::{Section, Store};
use crate::opencl::fault::{self, DeviceFault};
use crate::{Error, lock};
use std::cell::RefCell;
use std::sync::{Arc, Mutex, OnceLock};

pub(super) const ID_BITS: u32 = 24;
/// Ids begin here, which keeps the first shelves from being tiny and any address from being null.
const FIRST_ID: u32 = 64;
/// How many unused ids a thread keeps to itself.
const MAX_SPARE: usize = 32;

/// Shelf `n` holds the ids from 2^n up to 2^(n+1).
static SHELVES: [OnceLock<Box<[Store]>>; ID_BITS as usize] = [const { OnceLock::new() }; ID_BITS as usize];

/// The first id that has never been used, and those that are free again.
static UNUSED: Mutex<(u32, Vec<u32>)> = Mutex::new((FIRST_ID, Vec::new()));

struct Spare(Vec<u32>);

impl Drop for Spare {
    fn drop(&mut self) {
        lock(&UNUSED).1.append(&mut self.0);
    }
}

thread_local! {
    static SPARE: RefCell<Spare> = const { RefCell::new(Spare(Vec::new())) };
}

#[inline]
pub(super) fn store(id: u32) -> &'static Store {
    let shelf = id.ilog2();
    &SHELVES[shelf as usize].get().expect("an id's shelf was made with it")[(id - (1 << shelf)) as usize]
}

fn take_id() -> u32 {
    if let Ok(Some(id)) = SPARE.try_with(|spare| spare.borrow_mut().0.pop()) {
        return id;
    }
    let (fresh, free) = &mut *lock(&UNUSED);
    free.pop().unwrap_or_else(|| {
        assert!(*fresh < 1 << ID_BITS, "hetdsl: too many buffers: at most 16 million can exist at once");
        let shelf = fresh.ilog2();
        SHELVES[shelf as usize].get_or_init(|| (0..1 << shelf).map(|_| Store::default()).collect());
        std::mem::replace(fresh, *fresh + 1)
    })
}

fn give_back(id: u32) {
    let keep = |spare: &RefCell<Spare>| {
        let ids = &mut spare.borrow_mut().0;
        (ids.len() < MAX_SPARE).then(|| ids.push(id))
    };
    if !matches!(SPARE.try_with(keep), Ok(Some(()))) {
        lock(&UNUSED).1.push(id);
    }
}

/// Has a store to itself. Dropping it raises any fault of the launches that wrote the array.
pub(crate) struct StoreOwner {
    id: u32,
    /// Whether the host's memory outlives this, and so must be brought up to date at the end.
    writes_back: bool,
}

impl StoreOwner {
    /// # Safety
    /// `base` must point to `len` elements of `size` bytes, valid until this is dropped or rebound, and used
    /// meanwhile only through the store. If the array is ever written, `base` must allow that.
    pub unsafe fn new(base: *mut u8, size: usize, len: usize, writes_back: bool) -> StoreOwner {
        let owner = StoreOwner { id: take_id(), writes_back };
        // SAFETY: by the caller's promise.
        unsafe { store(owner.id).bind(base, size, len, writes_back) };
        owner
    }

    #[inline]
    pub(super) fn id(&self) -> u32 {
        self.id
    }

    /// The array, which is `len` long.
    pub fn section(&self, len: usize) -> Section {
        Section { store: store(self.id), start: 0, len }
    }
}

impl Drop for StoreOwner {
    fn drop(&mut self) {
        let outcome: Result<Option<Arc<DeviceFault>>, Error> = store(self.id).release(self.writes_back);
        give_back(self.id);
        match outcome {
            Ok(None) => {}
            Ok(Some(fault)) if self.writes_back => fault::thread::earliest(fault).raise(),
            Ok(Some(fault)) => fault.raise(),
            Err(error) => error.raise_or_warn(),
        }
    }
}
