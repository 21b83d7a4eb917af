//! One launch over the devices of a group, and over the ranks of a cluster.
//!
//! The outermost loop is cut into blocks, and the range analysis says what each reads and writes. Where blocks
//! write apart, each device's results are taken as they are, and elsewhere private copies are merged. They are noted as
//! written only when the launch ends, so until then a block can be run again elsewhere from the old values.
//!
//! Start at `route`, which decides how a launch is shared. `tasks` gives out its blocks, `device_thread` and
//! `cpu_block` run them, and `session` begins and ends it.

mod balance;
pub mod cluster;
mod cpu_block;
mod device_thread;
mod distribution;
mod halo;
mod job;
mod kernel;
mod owners;
mod rank_slabs;
pub(crate) mod ranks;
mod route;
pub mod schedule;
mod session;
mod shared;
mod tasks;

pub(crate) use route::{Route, route};
