//! Memory that a thread borrows for one launch, and keeps for the next so that its pages stay mapped.

use crate::Error;
use memmap2::MmapMut;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

/// More than this is given back to the system.
const KEPT_BYTES: usize = 256 << 20;

type Shelf = LocalKey<Cell<Option<MmapMut>>>;

thread_local! {
    pub(super) static FRAME: Cell<Option<MmapMut>> = const { Cell::new(None) };
    /// For the arrays between the stages of a pipeline.
    pub(super) static ARRAYS: Cell<Option<MmapMut>> = const { Cell::new(None) };
}

/// It starts on a page, and holds whatever was left in it.
pub(super) struct Scratch {
    memory: Option<MmapMut>,
    shelf: &'static Shelf,
}

impl Scratch {
    pub fn take(shelf: &'static Shelf, bytes: usize) -> Result<Scratch, Error> {
        let kept = shelf.try_with(Cell::take).ok().flatten().filter(|kept| kept.len() >= bytes);
        let memory = kept.map_or_else(|| allocate(bytes), Ok);
        let memory = memory.map_err(|error| {
            Error::new(format!("there is no room for {bytes} bytes of scratch memory: {error}"))
        })?;
        Ok(Scratch { memory: Some(memory), shelf })
    }
}

fn allocate(bytes: usize) -> std::io::Result<MmapMut> {
    let memory =
        MmapMut::map_anon(bytes.next_multiple_of(if bytes > 1 << 20 { 2 << 20 } else { 64 << 10 }).max(1))?;
    // Without huge pages it is only slower.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.memory.as_deref().unwrap_or_default()
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.memory.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is ending has no use for it.
        let _ = self
            .shelf
            .try_with(|shelf| shelf.set(self.memory.take().filter(|memory| memory.len() <= KEPT_BYTES)));
    }
}
