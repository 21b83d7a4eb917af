//! How the devices of a group, such as `cpu,opencl:0` or `all`, share the iterations of an outermost loop.
//!
//! The schedule in force is that of the innermost [`with`], or else `HETDSL_SCHEDULE`, or else `dynamic`. It
//! never changes a result, beyond the grouping of a float reduction.
//!
//! ```
//! use hetdsl::schedule::{self, Schedule, Take, Turn};
//! use std::sync::Arc;
//!
//! /// Each idle device takes half of what is left.
//! struct Halves;
//!
//! impl Schedule for Halves {
//!     fn next(&self, turn: &Turn) -> Take {
//!         Take::Iterations(turn.remaining.div_ceil(2))
//!     }
//! }
//!
//! let all: hetdsl::Device = "all".parse()?;
//! schedule::with(Arc::new(Halves), || all.run(|| { /* launch kernels here */ }));
//! # Ok::<(), hetdsl::Error>(())
//! ```

mod builtin;
pub(super) mod current;
mod dynamic;
mod turn;

pub use builtin::parse;
pub use current::with;
pub use turn::{Take, Turn, Worker};

/// A way to share a loop. Implement one of the two methods; with neither, it is `dynamic`.
pub trait Schedule: Send + Sync {
    /// Fixed shares, one for each of the group's `devices`. Each device then runs one slab of every loop, and
    /// [`next`](Schedule::next) is not asked.
    fn weights(&self, devices: usize) -> Option<Vec<f64>> {
        let _ = devices;
        None
    }

    /// What an idle device does. Each device is asked at the start, in the group's order, and again whenever any
    /// block ends. If all are idle and none takes anything, the fastest runs what is left.
    ///
    /// It is not asked about a loop whose time would go to moving resident data. Such a loop runs in slabs, which
    /// stay where they are and find their own balance.
    fn next(&self, turn: &Turn) -> Take {
        dynamic::next(turn)
    }
}
