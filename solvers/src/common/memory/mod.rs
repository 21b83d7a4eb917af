//! Refuses a case that cannot fit before anything is allocated. Sizes are `f64` bytes, so that a
//! product of absurd extents is still a number to report.

mod caps;

use super::target::OpenCl;
use crate::Result;
use indicatif::HumanBytes;
use sysinfo::System;

/// What a run needs whatever its size: its pictures, its compiled kernels, its files' buffers.
const OVERHEAD: f64 = (32 << 20) as f64;

/// Checks that the current device can hold all of `buffers` at once, and the host `host` bytes besides.
pub fn require(buffers: &[f64], host: f64) -> Result<()> {
    let total: f64 = buffers.iter().sum();
    let Some(device) = OpenCl::current() else {
        return require_on_host(total + host);
    };
    fits(total, device.memory, "the device has")?;
    let largest = buffers.iter().copied().fold(0.0, f64::max);
    fits(largest, device.max_allocation, "in one array the device allows")?;
    require_on_host(if device.is_gpu { host } else { total + host })
}

/// Like [`require`], for arrays of `total` bytes whose loops use them slab by slab. Those need not fit in one
/// allocation, and a group's devices each hold a share.
pub fn require_in_slabs(total: f64, host: f64) -> Result<()> {
    let members = hetdsl::Device::default().members();
    let devices: Vec<_> = members.iter().filter_map(|member| member.run(OpenCl::current)).collect();
    if devices.len() == members.len() {
        let whose = if devices.len() == 1 { "the device has" } else { "the devices have" };
        fits(total, devices.iter().map(|device| device.memory).sum(), whose)?;
    }
    let apart: u64 = devices.iter().filter(|device| device.is_gpu).map(|device| device.memory).sum();
    require_on_host(host + (total - apart as f64).max(0.0))
}

/// Checks that the host has `bytes` to spare.
pub fn require_on_host(bytes: f64) -> Result<()> {
    let mut system = System::new();
    system.refresh_memory();
    // Zero means that the system does not say.
    let free = Some(system.available_memory()).filter(|&free| free > 0);
    let limits = [
        (free, "the host has free"),
        (caps::control_group(), "the container or the job (its cgroup) has left"),
        (caps::ulimit(), "`ulimit` leaves"),
    ];
    let tightest = limits.into_iter().filter_map(|(limit, whose)| Some((limit?, whose))).min();
    tightest.map_or(Ok(()), |(limit, whose)| fits(bytes + OVERHEAD, limit, whose))
}

fn fits(bytes: f64, limit: u64, whose: &str) -> Result<()> {
    super::require!(
        bytes <= limit as f64,
        "not enough memory: this needs {}{} and {whose} {}; choose a smaller case",
        if bytes >= u64::MAX as f64 { "over " } else { "" },
        HumanBytes(bytes as u64),
        HumanBytes(limit),
    );
    Ok(())
}
