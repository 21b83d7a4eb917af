//! Rewrites a kernel as a few others that do its work faster on a CPU, with scratch arrays between them.
//!
//! Each is an ordinary kernel of the same parameters, which is analysed, scheduled and compiled like any other.

mod band;
mod pack;
mod privatise;
mod reorder;
mod scan;
mod split;
mod tile;

use super::Nest;
use super::schedule::{Choice, Hints, LIGHT};
use crate::analysis::effects::Effects;
use crate::analysis::range::Claim;
use crate::ir::Reducer;
use crate::low::{self, Array, ArrayId, Clauses, Expr, For, Kernel, Label, Space, Stmt, VarId};
use crate::types::{Scalar, Type};
use std::collections::BTreeSet;

/// Kernels to run one after another, until one faults.
pub struct Pipeline {
    /// Each has the first kernel's reductions, or none.
    pub stages: Vec<(Kernel, Hints)>,
    /// The bytes of each array that the stages have after the kernel's own, from its parameters and its head.
    pub scratch: Vec<Expr>,
}

type Rewrite = fn(Occasion) -> Option<Pipeline>;

/// Those that a kernel is open to, in the order in which they are tried. A stage has `hints`.
fn rewrites(hints: Option<&Hints>) -> &'static [Rewrite] {
    const ALL: &[Rewrite] = &[
        reorder::reorder,
        scan::scan,
        privatise::privatise,
        split::split,
        pack::pack,
        tile::tile,
        band::band,
    ];
    match hints {
        None => ALL,
        Some(hints) if hints.may_be_rewritten => &ALL[1..],
        Some(_) => &[],
    }
}

/// The first rewrite that pays. `plain` is how the kernel would run as it is, and `threads` says on how many.
pub fn rewrite(
    nest: Nest,
    hints: Option<&Hints>,
    plain: &Choice,
    threads: fn() -> usize,
) -> Option<Pipeline> {
    let occasion = Occasion { nest, cycles: plain.cycles, threads, is_forced: false };
    rewrites(hints).iter().filter(|_| plain.cycles > LIGHT).find_map(|rewrite| rewrite(occasion))
}

/// Each rewrite that is legal, with small parts. For tests.
pub fn every_rewrite(nest: Nest, hints: Option<&Hints>) -> Vec<Pipeline> {
    let occasion = Occasion { nest, cycles: 0.0, threads: || 1, is_forced: true };
    rewrites(hints).iter().filter_map(|rewrite| rewrite(occasion)).collect()
}

#[derive(Clone, Copy)]
struct Occasion<'a> {
    nest: Nest<'a>,
    cycles: f64,
    threads: fn() -> usize,
    is_forced: bool,
}

/// A copy of a kernel that is being rewritten.
#[derive(Clone)]
struct Draft {
    /// Its body is only the head.
    kernel: Kernel,
    scratch: Vec<Expr>,
    next_label: Label,
}

impl Draft {
    /// Also gives the outermost loop. The tests that pass are left out, since they may be harder to prove afterwards.
    fn new(nest: Nest) -> (Draft, For) {
        let mut kernel = nest.kernel.clone();
        let next_label = low::next_label(&kernel.body);
        let Some(Stmt::For(mut outer)) = kernel.body.pop() else { unreachable!("a kernel ends in its loop") };
        low::expand(&mut outer.body, &mut |stmt, block| match &stmt {
            Stmt::Check { holds, .. } if (nest.knows)(&Claim::Holds(holds.clone())) => {}
            Stmt::If { condition, then, otherwise }
                if matches!((&then[..], &otherwise[..]), ([], [Stmt::Break(_)]))
                    && (nest.knows)(&Claim::Taken(condition.clone())) => {}
            _ => block.push(stmt),
        });
        (Draft { kernel, scratch: Vec::new(), next_label }, outer)
    }

    /// Also gives the levels, emptied, and all of an iteration's statements, if the levels may be put in any order.
    fn rectangular(nest: Nest) -> Option<(Draft, Vec<For>, Vec<Stmt>)> {
        let (draft, outer) = Draft::new(nest);
        let head: BTreeSet<_> = draft.kernel.body.iter().flat_map(Stmt::defined).copied().collect();
        let changed = Effects::of(&nest.kernel.body).changed;
        let (mut loops, mut body) = (vec![outer], Vec::new());
        loop {
            let level = loops.last_mut()?;
            (!level.count.any(|part| matches!(part, Expr::Var(var) if !head.contains(var)))).then_some(())?;
            let inner = level.body.pop_if(|stmt| matches!(stmt, Stmt::For(inner) if inner.parallel));
            body.append(&mut level.body);
            let effects = Effects::of(&body);
            let Some(Stmt::For(inner)) = inner else {
                return effects.jumps.is_empty().then_some((draft, loops, body));
            };
            // What stands between the levels changes nothing, so it can be done in each iteration.
            let has_arrays = low::any(&body, &|stmt| matches!(stmt, Stmt::DeclareArray(_)));
            (effects.loaded.is_disjoint(&changed) && !effects.has_loops && !has_arrays).then_some(())?;
            loops.push(inner);
        }
    }

    /// A scratch array of `len` elements.
    fn scratch(&mut self, name: &str, element: Type, len: Expr) -> ArrayId {
        self.scratch.push(len * Expr::usize(element.size() as u64));
        self.kernel.arrays.push(Array {
            name: name.into(),
            element,
            space: Space::Global(crate::ir::CaptureId(0)),
        });
        ArrayId(self.kernel.arrays.len() - 1)
    }

    fn define(&mut self, name: &str, value: Expr, block: &mut Vec<Stmt>) -> Expr {
        self.kernel.define(name, value, block)
    }

    /// A loop whose body `build` makes from its counter.
    fn repeat(
        &mut self,
        parallel: bool,
        count: Expr,
        build: impl FnOnce(&mut Draft, Expr) -> Vec<Stmt>,
    ) -> Stmt {
        let empty = self.empty_loop(parallel, count);
        Stmt::For(For { body: build(self, Expr::Var(empty.counter)), ..empty })
    }

    fn empty_loop(&mut self, parallel: bool, count: Expr) -> For {
        let (counter, label) = (self.kernel.var("turn", Scalar::U64), self.next_label);
        self.next_label.0 += 1;
        For { parallel, ..For::new(label, counter, count, Vec::new()) }
    }

    /// The part of a loop that starts at `first` and has at most `most` iterations. `first` must not be past its end.
    fn part_of(&mut self, mut whole: For, first: Expr, most: Expr) -> For {
        let turn: VarId = self.kernel.var("turn", Scalar::U64);
        whole.body.insert(0, Stmt::Let(whole.counter, first.clone() + Expr::Var(turn)));
        For {
            counter: turn,
            count: (whole.count - first).combine(Reducer::Min, most),
            clauses: Clauses { independent: whole.clauses.independent, ..Clauses::default() },
            ..whole
        }
    }

    /// The kernel of this nest.
    fn finish(&self, step: &str, nest: Stmt) -> Kernel {
        let mut kernel = self.kernel.clone();
        kernel.name += &format!(" ({step})");
        kernel.body.push(nest);
        kernel.depth = kernel.levels().len();
        if !low::any(&kernel.body, &|stmt| {
            matches!(stmt, Stmt::Reduce(..) | Stmt::Best { .. } | Stmt::Scan { .. })
        }) {
            kernel.reductions.clear();
        }
        kernel
    }
}

/// The number of parts of `size` that `count` needs, for any count.
fn parts(count: Expr, size: Expr) -> Expr {
    count.clone() / size.clone() + (count % size).combine(Reducer::Min, Expr::usize(1))
}

fn innermost(level: &mut For, depth: usize) -> &mut For {
    (1..depth).fold(level, |level, _| match level.body.last_mut() {
        Some(Stmt::For(inner)) => inner,
        _ => unreachable!("a level is the last statement of the one before"),
    })
}
