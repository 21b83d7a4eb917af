//! What a kernel's earlier launches have shown `auto`.

use crate::threads::CORES;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

// Round figures for a workstation, per second, which serve until the kernel has been timed.
const CPU_BYTES: f64 = 50e9;
const CORE_OPERATIONS: f64 = 8e9;

#[derive(Default)]
pub(crate) struct History {
    /// The bits of the seconds that an operation last took on the CPU, or 0.
    cpu_pace: AtomicU64,
    pub failed_on_gpu: AtomicBool,
}

impl History {
    pub fn record(&self, work: u64, time: Duration) {
        self.cpu_pace.store((time.as_secs_f64() / work.max(1) as f64).to_bits(), Relaxed);
    }

    pub fn give_up_on_gpu(&self) {
        self.failed_on_gpu.store(true, Relaxed);
    }

    pub fn cpu_seconds(&self, work: f64, bytes: f64) -> f64 {
        match self.cpu_pace.load(Relaxed) {
            0 => (work / (*CORES as f64 * CORE_OPERATIONS)).max(bytes / CPU_BYTES),
            pace => work * f64::from_bits(pace),
        }
    }
}
