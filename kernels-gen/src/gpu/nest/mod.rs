//! A kernel as the schedules see it: a box of independent iterations, and the code of one.

pub mod batch_steps;
pub mod box_ragged_levels;
mod carry_stored_values;
pub mod expand_constant_loops;
mod hoist_invariant_loads;
pub mod inner_loops;
mod lower;
mod narrow;
pub mod set_long_rows_aside;
pub mod shared_loops;
pub mod sizes;
pub mod split_loops;
pub mod total_scans;

use super::code::build::{add, mul};
use super::code::{self, Code, Input, Stmt};
use crate::analysis::range::{Analyser, Ranges};
use crate::low::{ArrayId, Clauses, Expr, Kernel, VarId};
use crate::types::Scalar;
use carry_stored_values::carry_stored_values;
use hoist_invariant_loads::hoist_invariant_loads;
use inner_loops::Verdicts;
use sizes::Sizes;

/// A kernel, or a stage of one, as a box of independent iterations.
#[derive(Clone, Debug)]
pub struct Nest {
    pub code: Code,
    /// Outermost first.
    pub levels: Vec<Level>,
    /// Which points of the box are iterations, in terms of counters and inputs.
    pub inside: Expr,
    /// The code of an iteration, which starts by defining its place in serial order.
    pub body: Vec<Stmt>,
    /// The rank of the iteration's fault. The fault of the lowest rank is the one that is raised.
    pub rank: Expr,
    /// What one work-item does, apart from any iteration.
    pub once: Vec<Stmt>,
    /// An array and its first row, if each work-group leaves its share of the reductions there for a later kernel.
    /// Otherwise the kernel finishes them.
    pub rows: Option<(ArrayId, Expr)>,
}

/// A side of the box.
#[derive(Clone, Debug)]
pub struct Level {
    pub counter: VarId,
    /// The same throughout a launch, and of the counter's type.
    pub count: Expr,
    /// A bound on the count in terms of inputs. It is the count itself unless only the device knows that.
    pub most: Expr,
    /// About the count.
    pub likely: u64,
    /// Whether the rows along it seem to start at odd places in an array that is written.
    pub is_staggered: bool,
    pub clauses: Clauses,
}

impl Level {
    pub fn new(counter: VarId, count: Expr, likely: u64) -> Self {
        Self { counter, most: count.clone(), count, likely, is_staggered: false, clauses: Clauses::default() }
    }
}

impl Nest {
    pub fn new(
        kernel: &Kernel,
        analyser: &Analyser,
        ranges: &Ranges,
        sizes: &Sizes,
        verdicts: &Verdicts,
    ) -> Self {
        let mut nest =
            lower::lower(kernel, ranges, sizes, &|claim| analyser.knows(&ranges.facts, &claim), verdicts);
        hoist_invariant_loads(&nest.code, &mut nest.body);
        carry_stored_values(&mut nest.code, &mut nest.body);
        nest
    }

    /// A whole box, whose `body` is given the definition of its place in serial order.
    pub fn boxed(mut code: Code, levels: Vec<Level>, body: impl FnOnce(&Expr) -> Vec<Stmt>) -> Self {
        let mut first = Vec::new();
        let rank = code.define("rank", position(&code, &levels, Scalar::U64), &mut first);
        let body = [first, body(&rank)].concat();
        Self { code, levels, inside: Expr::TRUE, body, rank, once: Vec::new(), rows: None }
    }

    /// Defines the iteration's place in serial order again, after the levels have changed.
    fn renumber(&mut self) {
        if let Some(Stmt::Let(_, place)) = self.body.first_mut() {
            *place = position(&self.code, &self.levels, Scalar::U64);
        }
    }

    /// About the count of each level.
    pub fn extents(&self) -> Vec<u64> {
        self.levels.iter().map(|level| level.likely).collect()
    }

    /// About how many points the box has.
    pub fn iterations(&self) -> u64 {
        self.levels.iter().fold(1, |all, level| level.likely.max(1).saturating_mul(all))
    }

    /// A bound on that number in terms of inputs, as a `U32`.
    fn most_iterations(&self) -> Expr {
        let sides = self.levels.iter().map(|level| self.code.cast(Scalar::U32, level.most.clone()));
        sides.fold(Expr::Const(Scalar::U32, 1), |all, side| all * side)
    }

    /// Makes the nest run any part of its box, from `Input::First` for `Input::Extent` along each level. The host
    /// then hands the reductions from each part to the next.
    pub fn cut_into_pieces(&mut self) {
        for (depth, level) in self.levels.iter_mut().enumerate() {
            let (name, ty) = (self.code.name(level.counter).to_owned(), self.code.ty(level.counter));
            let (turn, first) = (
                self.code.var(format!("{name}_turn"), ty),
                self.code.input(Input::First(depth), format!("{name}_from"), ty),
            );
            self.body.insert(1, Stmt::Let(level.counter, add(&first, &Expr::Var(turn))));
            level.count = self.code.input(Input::Extent(depth), format!("{name}_count"), ty);
            (level.counter, level.most) = (turn, level.count.clone());
        }
        self.code.kernel.reductions.iter_mut().for_each(|reduction| reduction.resident = None);
        self.renumber();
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

/// An iteration's place in serial order.
fn position(code: &Code, levels: &[Level], ty: Scalar) -> Expr {
    levels.iter().fold(Expr::Const(ty, 0), |outer, level| {
        add(&mul(&outer, &code.cast(ty, level.count.clone())), &code.cast(ty, Expr::Var(level.counter)))
    })
}
