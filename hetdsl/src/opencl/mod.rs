//! OpenCL devices: finding them, building programs for them, their memory, and running kernels on them.

mod commands;
mod discover;
mod drivers;
mod event;
pub(crate) mod exec;
mod exit;
pub(crate) mod fault;
mod gpu;
mod info;
mod pool;
mod program;
mod queue;
mod staging;
mod transfer;

pub use discover::inject_failure;
pub(crate) use discover::{Adapter, adapters, best, best_gpu, is_discovered, opened, why_none};
pub(crate) use event::Event;
pub(crate) use gpu::Gpu;
pub(crate) use info::Info;
pub(crate) use pool::Allocation;
pub(crate) use transfer::transfer_time;
