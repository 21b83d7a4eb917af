//! Makes one loop of two that follow each other.
//!
//! Each iteration of the new loop runs one of each, at the same position. That is right if its iterations are
//! independent, since whatever the second loop needs of the first has then been done in the same iteration.

use super::edit::{Definitions, breaks, once};
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::Effects;
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Intrinsic, Stmt, VarId};

/// Loops that share no array are not fused into more statements than this, which would only crowd the registers.
const MOST_UNRELATED: usize = 200;

/// Why two loops stay apart. It completes "because".
pub type Hindrance = &'static str;

const DIFFERENT_RANGES: Hindrance = "their ranges differ";

/// A nest whose counts are fixed, with all its work in the innermost loop.
#[derive(Clone)]
pub struct Rectangle {
    pub axes: Vec<Axis>,
    pub body: Vec<Stmt>,
}

#[derive(Clone)]
pub struct Axis {
    pub counter: VarId,
    pub count: Expr,
    /// Where its range starts, if that is a constant.
    pub start: u64,
}

impl Planner<'_> {
    /// Neither loop carries a variable.
    pub(super) fn fuse(&mut self, first: &For, second: &For) -> Result<For, Hindrance> {
        let [a, b] = [first, second].map(|root| Effects::of(&root.body));
        let is_related = !(&a.loaded | &a.changed).is_disjoint(&(&b.loaded | &b.changed));
        if !is_related && size(first) + size(second) > MOST_UNRELATED {
            return Err("they are large and share no array");
        }
        let mut loops = [first.clone(), second.clone()];
        if loops.each_mut().map(|root| self.assume_faultless(root)) == [false; 2] {
            return Err("both may panic, and the first's panic must come first");
        }
        let [Some(first), Some(second)] = loops.map(|root| self.rectangle(root)) else {
            return Err("one has an inner loop of its own");
        };
        let both = match (first.axes.len(), second.axes.len()) {
            (a, b) if a == b => self.overlay(first, second)?,
            (1, _) => Rectangle { body: [self.spread(first, &second.axes)?, second.body].concat(), ..second },
            (_, 1) => Rectangle { body: [first.body, self.spread(second, &first.axes)?].concat(), ..first },
            _ => return Err(DIFFERENT_RANGES),
        };
        let mut fused = self.nest_of(both);
        self.drop_overwritten_stores(&mut fused);
        self.tidy(&mut fused, Draft::simplify);
        // A kernel's own proof does not cover the stores that it is spared.
        let is_spared = a.changed.iter().any(|&array| self.is_unread(array));
        if !(if is_spared {
            self.require_independence(&fused).is_some()
        } else {
            self.is_independent(&fused)
        }) {
            return Err("an iteration of one touches what other iterations write");
        }
        self.confirms(&fused).ok_or("their indices could not be followed")?;
        low::walk_mut(&mut fused.body, &mut |stmt| {
            if let Stmt::For(inner) = stmt {
                inner.parallel = false;
            }
        });
        self.show("fuse", &fused);
        Ok(fused)
    }

    /// All its loops are parallel levels.
    pub(super) fn nest_of(&mut self, Rectangle { axes, body }: Rectangle) -> For {
        let nest = axes.into_iter().rev().fold(body, |body, Axis { counter, count, .. }| {
            vec![Stmt::For(For { parallel: true, ..For::new(self.draft.label(), counter, count, body) })]
        });
        let Some(Stmt::For(root)) = nest.into_iter().next() else { unreachable!("a nest has a loop") };
        root
    }

    /// Makes assumptions of a loop's checks, and says so, unless one may fail.
    pub(super) fn assume_faultless(&mut self, root: &mut For) -> bool {
        let is_faultless = self.doubts(root).is_empty();
        low::walk_mut(&mut root.body, &mut |stmt| match stmt {
            Stmt::Check { holds, .. } if is_faultless => *stmt = self.assume(holds.clone()),
            _ => {}
        });
        is_faultless
    }

    pub(super) fn rectangle(&mut self, mut level: For) -> Option<Rectangle> {
        let (own, changed) = (Definitions::of(&[Stmt::For(level.clone())]), Effects::of(&level.body).changed);
        let (mut axes, mut body) = (Vec::new(), Vec::new());
        loop {
            let count = own.lift(&level.count, &[]).filter(|_| !breaks(&level.body, level.label))?;
            if !axes.is_empty() {
                // What stands between the levels is now run only if the inner loop has an iteration.
                self.require(count.clone().binary(BinaryOp::Ne, Expr::usize(0)))?;
            }
            axes.push(Axis { counter: level.counter, start: self.start(&count), count });
            let Some(Stmt::For(inner)) = level.body.pop_if(|last| matches!(last, Stmt::For(_))) else {
                break;
            };
            let (head, rest) = (Effects::of(&level.body), Effects::of_one(&Stmt::For(inner.clone())));
            let faults = &self.draft.kernel.faults;
            let may_panic =
                |stmt: &Stmt| matches!(stmt, Stmt::Check { fault, .. } if !faults[fault.0].is_assumption());
            let is_repeatable = head.changes_nothing() && head.loaded.is_disjoint(&changed);
            let is_closed = rest.assigned.is_empty() && rest.jumps.is_empty();
            (is_repeatable && is_closed && !low::any(&level.body, &may_panic)).then_some(())?;
            body.append(&mut level.body);
            level = inner;
        }
        body.extend(once(level.label, level.body));
        (!Effects::of(&body).has_loops).then_some(Rectangle { axes, body })
    }

    /// The constant from which the range with this count starts, or else zero.
    fn start(&self, count: &Expr) -> u64 {
        match Definitions::of(&self.setup).expand(count, &|_| true) {
            Some(Expr::Binary(BinaryOp::Sub, end, start))
                if matches!(*end, Expr::Call(Intrinsic::Max, _)) =>
            {
                start.leaf().filter(|start| *start <= u32::MAX.into()).unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// Two nests of one depth over the least rectangle that holds both. They may differ at the edges.
    fn overlay(&mut self, first: Rectangle, second: Rectangle) -> Result<Rectangle, Hindrance> {
        let (mut axes, mut guards, mut counters) =
            (Vec::new(), [Expr::TRUE, Expr::TRUE], [Vec::new(), Vec::new()]);
        for pair in first.axes.iter().zip(&second.axes).map(<[&Axis; 2]>::from) {
            let (counter, start) = (self.draft.var_like(pair[0].counter), pair[0].start.min(pair[1].start));
            let offsets = pair.map(|axis| axis.start - start);
            let ends = [0, 1].map(|n| pair[n].count.clone() + Expr::usize(offsets[n]));
            let sizes = ends.each_ref().map(|end| self.value(end).unwrap_or(u64::MAX));
            let (longer, position) = (usize::from(sizes[1] > sizes[0]), Expr::Var(counter));
            if (0..2).any(|n| sizes[n].saturating_sub(offsets[n]) < sizes[longer] / 4 * 3) {
                return Err(DIFFERENT_RANGES);
            }
            let order = if sizes[0] == sizes[1] { BinaryOp::Eq } else { BinaryOp::Lt };
            self.require(ends[1 - longer].clone().binary(order, ends[longer].clone()))
                .ok_or(DIFFERENT_RANGES)?;
            for n in 0..2 {
                let offset = Expr::usize(offsets[n]);
                let limits = [
                    (offsets[n] > 0).then(|| position.clone().binary(BinaryOp::Ge, offset.clone())),
                    (sizes[n] < sizes[longer])
                        .then(|| position.clone().binary(BinaryOp::Lt, ends[n].clone())),
                ];
                guards[n] = limits.into_iter().flatten().fold(guards[n].clone(), |all, limit| all & limit);
                counters[n].push(Stmt::Let(pair[n].counter, position.clone() - offset));
            }
            axes.push(Axis { counter, count: ends[longer].clone(), start });
        }
        let mut body = Vec::new();
        for ((guard, counters), own) in guards.into_iter().zip(counters).zip([first.body, second.body]) {
            let own = [counters, own].concat();
            if guard == Expr::TRUE { body.extend(own) } else { body.push(Stmt::when(guard, own)) }
        }
        Ok(Rectangle { axes, body })
    }

    /// The body of a single loop, for the iteration that has the same place in the order of a nest's.
    fn spread(&mut self, flat: Rectangle, axes: &[Axis]) -> Result<Vec<Stmt>, Hindrance> {
        let volume =
            axes.iter().fold(Expr::usize(1), |all, axis| all.combine(Reducer::Mul, axis.count.clone()));
        self.require(volume.binary(BinaryOp::Eq, flat.axes[0].count.clone())).ok_or(DIFFERENT_RANGES)?;
        let position = axes
            .iter()
            .fold(Expr::usize(0), |outer, axis| outer * axis.count.clone() + Expr::Var(axis.counter));
        Ok([vec![Stmt::Let(flat.axes[0].counter, position)], flat.body].concat())
    }

    /// Makes the plan hold only under a condition of the host's. Absent if that fails for the launch at hand.
    pub(super) fn require(&mut self, holds: Expr) -> Option<()> {
        if let Expr::Binary(BinaryOp::Eq, left, right) = &holds {
            let mut forms = Forms::exact(&self.draft.kernel, &self.setup);
            if forms.of(left) == forms.of(right) {
                return Some(());
            }
        }
        (self.value(&holds) != Some(0)).then_some(())?;
        let check = self.assume(holds);
        self.setup.push(check);
        Some(())
    }
}

fn size(root: &For) -> usize {
    let mut statements = 0;
    low::walk(&root.body, &mut |_| statements += 1);
    statements
}
