//! Address space for a whole array, which becomes memory only where it is written.
//!
//! A rank writes only its slabs and their halos. The rest counts against neither the node's memory nor a limit on
//! the process's, so an array may be larger than both.

use super::IndexSet;
use crate::Error;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

/// Set in a job of several ranks.
pub(crate) static HAS_OTHER_RANKS: AtomicBool = AtomicBool::new(false);

/// Memory is taken in pieces of this many bytes, which are whole pages on any system.
const PIECE: usize = 1 << 18;

pub(super) struct Reservation {
    pub first: *mut u8,
    bytes: usize,
    /// By piece.
    writable: IndexSet,
}

#[cfg(all(target_os = "linux", not(miri)))]
impl Reservation {
    /// Absent if the array is too small to gain, or the system refuses.
    pub fn new(bytes: usize) -> Option<Reservation> {
        let bytes = bytes.checked_next_multiple_of(PIECE).filter(|bytes| *bytes >= 16 * PIECE)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the mapping is a new one.
        let first = unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ, flags, -1, 0) };
        (first != libc::MAP_FAILED).then(|| Reservation {
            first: first.cast(),
            bytes,
            writable: IndexSet::default(),
        })
    }

    pub fn make_writable(&mut self, bytes: Range<usize>) -> Result<(), Error> {
        while let Some(gap) = self.writable.next_gap(bytes.start / PIECE..bytes.end.div_ceil(PIECE)) {
            let (first, len) = (self.first.wrapping_add(gap.start * PIECE), gap.len() * PIECE);
            // SAFETY: these are whole pages of the mapping, and lose no right.
            if unsafe { libc::mprotect(first.cast(), len, libc::PROT_READ | libc::PROT_WRITE) } != 0 {
                let cause = std::io::Error::last_os_error();
                return Err(Error::new(format!("cannot allocate {len} bytes on the host: {cause}")));
            }
            super::bulk::prefer_huge_pages(first, len);
            self.writable.insert(gap);
        }
        Ok(())
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the array that lay in the mapping is gone.
        unsafe { libc::munmap(self.first.cast(), self.bytes) };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
impl Reservation {
    pub fn new(_bytes: usize) -> Option<Reservation> {
        None
    }

    pub fn make_writable(&mut self, _bytes: Range<usize>) -> Result<(), Error> {
        unreachable!(
            "{} bytes in {} pieces of {PIECE} were never reserved",
            self.bytes,
            self.writable.count()
        )
    }
}
