//! Writes out the steps of short loops whose counts are constants, such as those over a window or a point's
//! coordinates. What their loads have in common, with each other and with other iterations', is then plain to see.

use super::Nest;
use super::hoist_invariant_loads::hoist_invariant_loads;
use crate::gpu::code::jam::duplicate;
use crate::gpu::code::{self, Stmt};

/// The most steps of a loop that is written out, and the most expression nodes that it may come to.
const MOST_STEPS: u64 = 128;
const LARGEST: u64 = 4000;

/// None if no such loop reads memory.
pub fn expand_constant_loops(nest: &Nest) -> Option<Nest> {
    let (mut expanded, mut gains) = (nest.clone(), false);
    let code = &mut expanded.code;
    code::expand(&mut expanded.body, &mut |stmt, out| {
        let is_short = |inner: &&code::For| {
            let reads = code::accesses(&inner.body).iter().any(|(place, _)| code.is_global(place.array));
            inner
                .end
                .leaf()
                .is_some_and(|count| count <= MOST_STEPS && count * code::size(&inner.body) <= LARGEST)
                && reads
                && !(inner.clauses.seq
                    || code::any(&inner.body, &Stmt::is_loop)
                    || code::jumps_out(&inner.body))
        };
        let Some(inner) = stmt.as_for().filter(is_short) else { return out.push(stmt) };
        gains = true;
        for step in 0..inner.end.leaf().unwrap_or(0) {
            let (mut body, value) = (inner.body.clone(), code.number(step, &inner.end));
            code::rewrite(&mut body, &mut |stmt| {
                stmt.exprs_mut(&mut |expr| {
                    *expr = code::flow::substitute(expr, &[(inner.counter, value.clone())])
                })
            });
            out.extend(duplicate(code, &body));
        }
    });
    hoist_invariant_loads(&expanded.code, &mut expanded.body);
    gains.then_some(expanded)
}
