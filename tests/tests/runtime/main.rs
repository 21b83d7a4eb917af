//! The runtime, through the public API: devices, where data lives, faults, the cache and the variables.

mod arrays;
mod buffers;
mod cache;
mod constants;
mod devices;
#[cfg(target_os = "linux")]
mod drivers;
mod faults;
mod interop;
mod launchers;
mod limits;
#[cfg(target_os = "linux")]
mod loader;
mod reports;
mod residency;
#[cfg(target_os = "linux")]
mod series;
mod soak;
mod strides;
mod support;
mod threads;
