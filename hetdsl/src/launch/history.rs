//! What a kernel's earlier launches have shown `auto`.

use crate::lock;
use crate::threads::CORES;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

// Round figures for a workstation, per second, which serve until the kernel has been timed.
pub(super) const CPU_BYTES: f64 = 50e9;
const CORE_OPERATIONS: f64 = 8e9;
/// The least of this many times on the GPU counts, since any one may include a build or an allocation.
const SAMPLES: u32 = 4;
/// Two samples are enough of a launch that takes this many seconds.
const LONG: f64 = 0.1;
/// A GPU may have been slow only for a while. It is timed anew once the CPU has run the kernel for this many
/// times as long as timing it took, so a GPU that is still slow costs a few percent.
const PATIENCE: f64 = 32.0;

#[derive(Default)]
pub(crate) struct History {
    /// The bits of the seconds that an operation last took on the CPU, or 0.
    cpu_pace: AtomicU64,
    /// By [`size_class`], since a GPU's pace depends on whether a launch fills it.
    gpu: Mutex<BTreeMap<u32, GpuSamples>>,
    pub failed_on_gpu: AtomicBool,
}

#[derive(Default)]
struct GpuSamples {
    count: u32,
    /// The least seconds for an operation.
    pace: f64,
    is_enough: bool,
    /// The seconds for which the CPU may yet run the kernel before these samples are forgotten.
    life: f64,
}

fn size_class(work: u64) -> u32 {
    work.max(1).ilog(4)
}

impl History {
    pub fn record(&self, work: u64, time: Duration) {
        self.cpu_pace.store((time.as_secs_f64() / work.max(1) as f64).to_bits(), Relaxed);
        if let Some(samples) = lock(&self.gpu).get_mut(&size_class(work)).filter(|samples| samples.is_enough)
        {
            samples.life -= time.as_secs_f64();
            if samples.life < 0.0 {
                *samples = GpuSamples::default();
            }
        }
    }

    pub fn cpu_seconds(&self, work: f64, bytes: f64) -> f64 {
        match self.cpu_pace.load(Relaxed) {
            0 => (work / (*CORES as f64 * CORE_OPERATIONS)).max(bytes / CPU_BYTES),
            pace => work * f64::from_bits(pace),
        }
    }

    pub fn record_gpu(&self, work: u64, seconds: f64) {
        let mut classes = lock(&self.gpu);
        let (samples, pace) = (classes.entry(size_class(work)).or_default(), seconds / work as f64);
        samples.pace = if samples.count == 0 { pace } else { samples.pace.min(pace) };
        samples.count += 1;
        samples.is_enough = samples.count >= if samples.pace * work as f64 > LONG { 2 } else { SAMPLES };
        // Going back to the GPU also moves the arrays, so samples last a second at least.
        samples.life = (samples.life + PATIENCE * seconds).max(1.0);
    }

    /// Without the cost of launching, if enough launches of about this size have been timed.
    pub fn gpu_seconds(&self, work: u64) -> Option<f64> {
        let classes = lock(&self.gpu);
        classes
            .get(&size_class(work))
            .filter(|samples| samples.is_enough)
            .map(|samples| samples.pace * work as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: u64 = 1 << 20;

    #[test]
    fn a_gpus_time_is_the_least_of_a_few_and_holds_for_like_sizes_until_it_is_stale() {
        let history = History::default();
        for seconds in [0.5, 0.002, 0.001, 0.003] {
            assert_eq!(history.gpu_seconds(WORK), None);
            history.record_gpu(WORK, seconds);
        }
        assert_eq!(
            [1, 2, 64].map(|times| history.gpu_seconds(times * WORK)),
            [Some(0.001), Some(0.002), None]
        );
        history.record(WORK, Duration::from_secs(10));
        assert_eq!(history.gpu_seconds(WORK), Some(0.001));
        history.record(WORK, Duration::from_secs(10));
        assert_eq!(history.gpu_seconds(WORK), None);
    }
}
