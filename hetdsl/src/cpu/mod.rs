//! What the CPU back end's generated code calls.

/// The size of one launch.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub extents: [u64; 4],
    pub work: u64,
}

impl Plan {
    /// `extents` bounds the length of each parallel loop, and `work` estimates the launch's scalar operations.
    pub fn new(extents: &[u64], work: u64) -> Self {
        Self { extents: std::array::from_fn(|level| extents.get(level).copied().unwrap_or(1)), work }
    }
}
