//! How this processor reaches memory.

use kernels_gen::cpu::Memory;
use std::sync::LazyLock;

pub(super) static MEMORY: LazyLock<Memory> = LazyLock::new(|| {
    // This is Linux's account. Elsewhere a usual size will do.
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").unwrap_or_default();
    let kilobytes = size.trim().strip_suffix('K').and_then(|size| size.parse().ok()).unwrap_or(32 << 10);
    // On AMD's, streamed rows that lie a multiple of 4,096 bytes apart take up to ten times as long as ordinary stores.
    let (streams, lane_cycles) = if is_intels() { (12, [0.9, 1.4]) } else { (1, [1.6, 3.0]) };
    Memory { cache_bytes: kilobytes << 10, streams, lane_cycles }
});

#[cfg(all(target_arch = "x86_64", not(miri)))]
#[allow(unused_unsafe, reason = "the oldest supported Rust needs it")]
fn is_intels() -> bool {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::__cpuid(0) }.ebx.to_le_bytes() == *b"Genu"
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
fn is_intels() -> bool {
    false
}
