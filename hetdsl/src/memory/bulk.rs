//! Large fills and copies of host memory, and the pages that they land in.

use crate::device::Backend;
use crate::threads;
use std::ops::Range;

/// The least that is worth handing to another thread.
const PIECE_BYTES: usize = 64 << 10;

/// Calls `work` with disjoint ranges that make up `0..len`, for elements of `size` bytes.
///
/// # Safety
/// It must be sound to call `work` from several threads at once.
pub(crate) unsafe fn share(len: usize, size: usize, work: &dyn Fn(Range<usize>)) {
    let pieces = len * size / PIECE_BYTES;
    if pieces < 2 || matches!(Backend::current(), Ok(Backend::Seq)) {
        return work(0..len);
    }
    let count = pieces.min(rayon::current_num_threads());
    // SAFETY: by the caller's promise.
    unsafe { threads::share(len, len.div_ceil(count), count, &|chunks| chunks.for_each(work)) }
}

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: by the caller's promise, and each call copies its own bytes.
    unsafe {
        share(bytes, 1, &|run| from.add(run.start).copy_to_nonoverlapping(to.add(run.start), run.len()))
    }
}

/// Asks Linux to back the whole huge pages within fresh memory as such, as NumPy does. A loop over several large
/// arrays otherwise waits on the page tables, and most of all in a virtual machine.
#[cfg(all(target_os = "linux", not(miri)))]
pub(super) fn prefer_huge_pages(first: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = first.align_offset(HUGE_PAGE);
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: this advice changes no contents. If it is refused, nothing is lost but speed.
        unsafe { libc::madvise(first.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(super) fn prefer_huge_pages(_first: *mut u8, _bytes: usize) {}
