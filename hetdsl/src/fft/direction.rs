//! What both ways of transforming share.

use hetdsl_macros::offload;

/// Which way a transform goes.
#[offload]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// With the factors exp(−2πi·k·n/N).
    Forward,
    /// With their conjugates.
    Inverse,
}
