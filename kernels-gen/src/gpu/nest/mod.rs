//! A kernel as the schedules see it: a box of independent iterations, and the code of one.

pub mod inner_loops;
mod lower;
mod narrow;
pub mod shared_loops;
pub mod sizes;

use super::code::{self, Code, Stmt};
use crate::analysis::range::{Analyser, Ranges};
use crate::low::{Clauses, Expr, Kernel, VarId};
use inner_loops::Verdicts;

/// A kernel as a box of independent iterations.
#[derive(Clone, Debug)]
pub struct Nest {
    pub code: Code,
    /// Outermost first.
    pub levels: Vec<Level>,
    pub body: Vec<Stmt>,
    /// The iteration's place in serial order, which `body` defines first.
    pub rank: Expr,
}

/// A parallel loop whose count is the same throughout a launch.
#[derive(Clone, Debug)]
pub struct Level {
    pub counter: VarId,
    /// An input or a constant, of the counter's type.
    pub count: Expr,
    pub clauses: Clauses,
}

impl Nest {
    pub fn new(kernel: &Kernel, analyser: &Analyser, ranges: &Ranges, verdicts: &Verdicts) -> Self {
        lower::lower(kernel, ranges, &|claim| analyser.knows(&ranges.facts, &claim), verdicts)
    }

    /// Leaves out the checks that remain, to measure their cost. A kernel that would have faulted is then unsound.
    pub fn waive_checks(&mut self) {
        code::expand(&mut self.body, &mut |stmt, out| {
            out.extend((!matches!(stmt, Stmt::Check(..))).then_some(stmt))
        });
    }

    /// Compiles as under `fast_math`, to measure the cost of Rust's float rules.
    pub fn waive_float_rules(&mut self) {
        self.code.kernel.fast_math = true;
    }
}
