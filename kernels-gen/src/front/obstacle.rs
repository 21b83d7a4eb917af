//! Puts the prover's obstacles into words: one refusal at the write, and one at the access that it meets.

use super::kernel::Candidate;
use crate::analysis::prove::{Obstacle, Why};
use crate::report::{MARK_SEQ, Report};

pub fn explain(obstacles: &[Obstacle], candidate: &Candidate) -> Report {
    let mut report = Report::default();
    let vouch = "if no two iterations touch the same element, say so with `#[offload(unsafe(independent))]`";
    for (n, obstacle) in obstacles.iter().enumerate() {
        if obstacles[..n].iter().any(|earlier| earlier.capture == obstacle.capture) {
            continue;
        }
        let array = &candidate.kernel.captures[obstacle.capture.index()].name;
        let (reason, way_out) = match obstacle.why {
            Why::Carried => (
                format!(
                    "this loop has a dependence: an element of `{array}` written here is read by another iteration"
                ),
                "write the results to a second array",
            ),
            Why::Overlap => (
                format!("this loop has a dependence: another iteration writes the same element of `{array}`"),
                "give each iteration elements of its own",
            ),
            Why::OneElement => (
                format!("this loop has a dependence: every iteration writes the same element of `{array}`"),
                "reduce into a variable and store that after the loop",
            ),
            Why::FromData => (
                format!(
                    "cannot prove this loop's iterations independent: an index into `{array}` depends on data"
                ),
                vouch,
            ),
            Why::Beyond => (
                format!(
                    "cannot prove this loop's iterations independent: an index into `{array}` is too intricate"
                ),
                vouch,
            ),
        };
        report.refuse(candidate.syntax.extent(obstacle.write), reason, format!("{way_out}, or {MARK_SEQ}"));
        if obstacle.other != obstacle.write {
            let reason = format!("this is the access to `{array}` that may meet another iteration's write");
            report.refuse(candidate.syntax.extent(obstacle.other), reason, "");
        }
    }
    report
}
