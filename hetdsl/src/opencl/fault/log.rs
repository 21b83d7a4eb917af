//! Where kernels record their faults, so that a launch that may fault need not be waited for.
//!
//! Each such launch gets a zeroed record in the device's log, and its caller a [`Ticket`]. The log is read in
//! one transfer, when it is full or when someone needs an answer, and that closes a [`Page`].

use super::DeviceFault;
use crate::opencl::pool::{Allocation, Pool};
use crate::{Error, lock};
use ocl::core::Mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

/// The size of the log, in `u64`s.
const WORDS: usize = 8192;
/// The most launches on a page: one for each bit of a `u128`.
const LAUNCHES: usize = 128;

/// Knows what a kernel writes in its record.
pub(crate) trait Decode: Send + Sync {
    /// Called only for a record that is not all zero.
    fn decode(&self, words: &[u64]) -> Option<DeviceFault>;
}

/// The launches whose records are read together.
pub(crate) struct Page {
    log: &'static FaultLog,
    /// Counts the pages of all devices in the order in which they were begun.
    serial: u64,
    /// Set when the page is closed: each fault, with its launch's bit.
    faults: OnceLock<Vec<(u128, Arc<DeviceFault>)>>,
}

/// Some of the launches on a page, as a set of bits.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub page: Arc<Page>,
    pub launches: u128,
}

pub(crate) struct FaultLog {
    pool: &'static Pool,
    /// Made at the first launch that may fault.
    open: Mutex<Option<OpenPage>>,
}

struct OpenPage {
    memory: Allocation,
    page: Arc<Page>,
    records: Vec<(Range<usize>, Arc<dyn Decode>)>,
}

impl Page {
    fn new(log: &'static FaultLog) -> Arc<Page> {
        static BEGUN: AtomicU64 = AtomicU64::new(0);
        Arc::new(Page { log, serial: BEGUN.fetch_add(1, Relaxed), faults: OnceLock::new() })
    }

    /// Waits for the page's launches, unless that has been done.
    pub fn close(&self) -> Result<(), Error> {
        match &mut *lock(&self.log.open) {
            Some(log) if self.faults.get().is_none() => log.turn_page(),
            _ => Ok(()),
        }
    }
}

impl Ticket {
    /// The faults of these launches, or nothing while their page is open.
    pub fn faults(&self) -> Option<impl Iterator<Item = &Arc<DeviceFault>>> {
        let all = self.page.faults.get()?;
        Some(all.iter().filter(|(launch, _)| launch & self.launches != 0).map(|(_, fault)| fault))
    }
}

impl OpenPage {
    fn used(&self) -> usize {
        self.records.last().map_or(0, |(words, _)| words.end)
    }

    fn turn_page(&mut self) -> Result<(), Error> {
        let (log, gpu) = (self.page.log, self.page.log.pool.queue);
        let mut words = vec![0u64; self.used()];
        let bytes = 0..size_of_val(&words[..]);
        // SAFETY: `words` is that long.
        unsafe { gpu.read(self.memory.mem(), bytes.clone(), words.as_mut_ptr().cast()) }?;
        let is_marked = |words: &[u64]| words.iter().any(|word| *word != 0);
        if is_marked(&words) {
            gpu.zero(self.memory.mem(), bytes)?;
        }
        let page = std::mem::replace(&mut self.page, Page::new(log));
        let faults = self.records.drain(..).enumerate().filter_map(|(launch, (record, decoder))| {
            let fault = decoder.decode(Some(&words[record]).filter(|record| is_marked(record))?)?;
            Some((1 << launch, Arc::new(fault.at_launch((page.serial, launch)))))
        });
        page.faults.get_or_init(|| faults.collect());
        Ok(())
    }
}

impl FaultLog {
    pub fn new(pool: &'static Pool) -> FaultLog {
        FaultLog { pool, open: Mutex::default() }
    }

    /// Calls `enqueue` with a buffer and the offset in it, in words, of `words` zeroed `u64`s for its kernel to
    /// record a fault in. The log is locked meanwhile, so that no record is read before its kernel has run.
    pub fn with_record(
        &'static self,
        words: usize,
        decoder: Arc<dyn Decode>,
        enqueue: impl FnOnce(&Mem, usize) -> Result<(), Error>,
    ) -> Result<Ticket, Error> {
        assert!((1..=WORDS).contains(&words), "a fault record of {words} words does not fit the log");
        let mut log = lock(&self.open);
        let log = match &mut *log {
            Some(log) => log,
            unused => {
                let memory = self.pool.allocate(8 * WORDS)?;
                self.pool.queue.zero(memory.mem(), 0..8 * WORDS)?;
                unused.insert(OpenPage { memory, page: Page::new(self), records: Vec::new() })
            }
        };
        if log.records.len() == LAUNCHES || log.used() + words > WORDS {
            log.turn_page()?;
        }
        let (start, launches) = (log.used(), 1 << log.records.len());
        // The record is taken first, since `enqueue` may fail after starting a kernel that uses it.
        log.records.push((start..start + words, decoder));
        enqueue(log.memory.mem(), start)?;
        Ok(Ticket { page: log.page.clone(), launches })
    }
}
