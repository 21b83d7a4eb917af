//! OpenCL devices: finding them, building programs for them, their memory, and running kernels on them.

mod commands;
mod discover;
mod drivers;
mod event;
pub(crate) mod exec;
pub(crate) mod fault;
mod gpu;
mod info;
#[cfg(not(target_os = "macos"))]
mod loader;
mod pool;
mod program;
mod queue;
mod staging;
mod transfer;

pub use discover::inject_failure;
pub(crate) use discover::{Adapter, adapters, best, is_discovered, opened, why_none};
pub(crate) use event::Event;
pub(crate) use gpu::Gpu;
pub(crate) use info::Info;
pub(crate) use pool::Allocation;
