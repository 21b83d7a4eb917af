//! Asks for short innermost loops to be unrolled, so that the loads of several steps are in flight at once,
//! and what depends on the counter of a constant loop is folded.

use super::build::constant;
use super::code::{self, Stmt};

/// The most expression nodes that an unrolled loop may grow to.
const LARGEST: u64 = 2400;

/// Only the user's loops are given to this pass.
pub fn unroll(body: &mut [Stmt], factor: u64) {
    code::rewrite(body, &mut |stmt| {
        let Stmt::For(inner) = stmt else { return };
        if code::any(&inner.body, &Stmt::is_loop) || code::jumps_out(&inner.body) {
            return;
        }
        let mut size = 1;
        code::walk_exprs(&inner.body, &mut |_| size += 1);
        inner.unroll = match constant(&inner.end) {
            Some(count) if factor > 1 && count <= LARGEST / size => count,
            _ => 1 << factor.min(LARGEST / size).max(1).ilog2(),
        };
    });
}
