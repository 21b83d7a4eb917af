//! Totals for the whole process.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static LAUNCHES: AtomicU64 = AtomicU64::new(0);
static TO_DEVICE: AtomicU64 = AtomicU64::new(0);
static TO_HOST: AtomicU64 = AtomicU64::new(0);

/// What [`stats`] gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernels run, on OpenCL devices and on `cpu`. A loop that ran serially is not one.
    pub launches: u64,
    /// Bytes of arrays copied to OpenCL devices.
    pub bytes_to_device: u64,
    /// Bytes of arrays copied back. The results of reductions are not counted.
    pub bytes_to_host: u64,
}

/// What all threads have launched and moved since the process began.
///
/// ```
/// let before = hetdsl::stats();
/// let zeros = hetdsl::Buffer::filled(0.0f32, 1 << 20);
/// assert_eq!(zeros[7], 0.0);
/// assert_eq!(hetdsl::stats().bytes_to_device, before.bytes_to_device);
/// ```
pub fn stats() -> Stats {
    Stats {
        launches: LAUNCHES.load(Relaxed),
        bytes_to_device: TO_DEVICE.load(Relaxed),
        bytes_to_host: TO_HOST.load(Relaxed),
    }
}

pub(crate) fn count_launch() {
    LAUNCHES.fetch_add(1, Relaxed);
}

pub(crate) fn count_to_device(bytes: usize) {
    TO_DEVICE.fetch_add(bytes as u64, Relaxed);
}

pub(crate) fn count_to_host(bytes: usize) {
    TO_HOST.fetch_add(bytes as u64, Relaxed);
}
