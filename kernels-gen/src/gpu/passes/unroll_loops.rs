//! Asks for short innermost loops to be unrolled, so that the loads of several steps are in flight at once,
//! and what depends on the counter of a constant loop is folded.

use crate::gpu::code::flow::Definitions;
use crate::gpu::code::{self, Stmt, has_checks};

/// The most expression nodes that an unrolled loop may grow to.
const LARGEST: u64 = 2400;

/// Only the user's loops are given to this pass.
pub fn unroll_loops(body: &mut [Stmt], factor: u64) {
    let before = body.to_vec();
    let definitions = Definitions::new(&before);
    code::rewrite(body, &mut |stmt| {
        let Stmt::For(inner) = stmt else { return };
        // Loads cannot move past a way out of the loop, and a check is one.
        if code::any(&inner.body, &Stmt::is_loop) || code::jumps_out(&inner.body) || has_checks(&inner.body) {
            return;
        }
        // Lanes that end at different steps, and branch at each, were measured to lose by it.
        let branches = code::any(&inner.body, &|stmt| matches!(stmt, Stmt::If(..)));
        if branches && definitions.close(&inner.end).is_none() {
            return;
        }
        let size = 1 + code::size(&inner.body);
        inner.unroll = match inner.end.leaf().filter(|_| inner.start.leaf() == Some(0)) {
            Some(count) if factor > 1 && count <= LARGEST / size => count,
            _ => 1 << factor.min(LARGEST / size).max(1).ilog2(),
        };
    });
}
