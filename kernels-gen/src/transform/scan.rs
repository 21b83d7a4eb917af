//! Breaks the dependence on a running total, which the loop both updates and looks at.
//!
//! A counter with a fixed step has a closed form. Any other total becomes a scan: each iteration first works out what
//! it adds, learns from that what the earlier ones have added, and then runs as it was written. A total of
//! totals takes one scan after another.

use super::edit::{Definitions, rename, substitute};
use super::obstacle::{Obstacle, Tie};
use super::planner::Planner;
use super::region::Step;
use crate::analysis::effects::{Effects, accesses};
use crate::ir::Reducer;
use crate::low::{self, ArrayId, Expr, For, ReductionKind, Space, Stmt, VarId};
use std::collections::{BTreeMap, BTreeSet};

/// Each total's operator, and the `Vec`s whose pushes it counts.
type Totals = BTreeMap<VarId, (Reducer, Vec<ArrayId>)>;

impl Planner<'_> {
    pub(super) fn recognise_scans(&mut self, root: &mut For) -> Result<(), Obstacle> {
        let mut scanned = Totals::new();
        for var in self.carried(root) {
            let reducer = self.reducer(&root.body, var).map_err(|tie| self.blame_variable(var, tie))?;
            if self.is_seeded(var) {
                return Err(self.blame_variable(var, Tie::Recurrence));
            }
            let is_counter = reducer == Reducer::Add && self.ty(var).is_integer();
            let filled = self.growing(root, var);
            if is_counter {
                self.close_inner_loops(&mut root.body, var);
            }
            match is_counter.then(|| self.close(root, var)).flatten() {
                Some((start, total)) => {
                    self.setup.extend([start, total]);
                    filled.iter().for_each(|&array| self.allocate(array, Expr::Var(var)));
                }
                None => _ = scanned.insert(var, (reducer, filled)),
            }
        }
        let is_counter = |(&var, (reducer, _)): (&VarId, &(Reducer, _))| {
            (*reducer == Reducer::Add && self.ty(var).is_integer() && self.ty(var).bytes() >= 4)
                .then_some(var)
        };
        let counters: Vec<_> = scanned.iter().filter_map(is_counter).collect();
        self.keep_stores_apart(root, &counters);
        while !scanned.is_empty() {
            self.scan_ready_totals(root, &mut scanned)?;
        }
        Ok(())
    }

    /// Scans the totals whose terms need no other total. If any are left, that is done by a kernel of its own.
    fn scan_ready_totals(&mut self, root: &mut For, waiting: &mut Totals) -> Result<(), Obstacle> {
        let (mut scans, mut befores) = (Vec::new(), Vec::new());
        for (var, (reducer, filled)) in waiting.clone() {
            let Some(slice) = self.terms(root, &self.carried(root), var, reducer) else { continue };
            if !filled.is_empty() {
                let pushed = self.count_first(root, Expr::usize(0), &slice)?;
                filled.iter().for_each(|&array| self.allocate(array, pushed.clone()));
            }
            let (terms, term) = slice;
            let (before, reduction) =
                (self.draft.var_like(var), self.reduction(var, ReductionKind::Fold(reducer)));
            scans.extend(terms.into_iter().chain([Stmt::Scan { before, reduction, term }]));
            befores.push((var, Expr::Var(before)));
            waiting.remove(&var);
            if !self.name(var).is_empty() {
                let (name, symbol) = (self.name(var), reducer.symbol());
                self.notes.push(format!("finds the running value of `{name}` by a scan with `{symbol}`"));
            }
        }
        if let Some(&stuck) = waiting.keys().next() {
            let fetches = self.tabulate(root, scans, &mut befores).filter(|_| !befores.is_empty());
            scans = fetches.ok_or_else(|| self.blame_variable(stuck, Tie::FeedsItself))?;
        }
        for (var, before) in befores {
            let own = self.draft.var_like(var);
            rename(&mut root.body, var, own);
            scans.push(Stmt::Declare(own, before));
        }
        root.body.splice(0..0, scans);
        self.traits.is_transformed = true;
        Ok(())
    }

    /// Has an earlier kernel run `scans` and write the `befores` down. Gives the code that now defines those.
    fn tabulate(
        &mut self,
        root: &For,
        mut scans: Vec<Stmt>,
        befores: &mut [(VarId, Expr)],
    ) -> Option<Vec<Stmt>> {
        let (item, mut fetches) = (Expr::Var(root.counter), Vec::new());
        for (var, before) in befores {
            let column = self.column(&format!("{}_before", self.name(*var)), self.ty(*var), &root.count);
            let fetched = self.fetch(column, &item, &mut fetches);
            scans.push(Stmt::Store(column.at(&item), std::mem::replace(before, fetched)));
        }
        self.run_ahead(root, scans, "scan").map(|()| fetches)
    }

    /// The `Vec`s whose pushes a variable counts.
    fn growing(&self, root: &For, var: VarId) -> Vec<ArrayId> {
        let definitions = Definitions::of(&root.body);
        let pushes = accesses(&root.body).into_iter().map(|access| access.0).filter(|place| {
            let space = &self.draft.kernel.arrays[place.array.0].space;
            matches!(space, Space::Global(capture) if self.nest.growing.contains(capture))
                && *definitions.meaning(&place.index) == Expr::Var(var)
        });
        pushes.map(|place| place.array).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Pushes never meet, whatever the prover makes of their count.
    fn allocate(&mut self, array: ArrayId, len: Expr) {
        let low::Array { element, space: Space::Global(capture), .. } =
            self.draft.kernel.arrays[array.0].clone()
        else {
            return;
        };
        self.steps.push(Step::Allocate { capture, element, len });
        self.vouched.push(array);
    }

    /// Adds the `terms` to `start` in a launch of their own, before the loop.
    pub(super) fn count_first(
        &mut self,
        root: &For,
        start: Expr,
        (terms, term): &(Vec<Stmt>, Expr),
    ) -> Result<Expr, Obstacle> {
        let total = self.host_var("counted", start);
        let reduction = self.reduction(total, ReductionKind::Fold(Reducer::Add));
        let mut counting =
            For { body: [terms, &[Stmt::Reduce(reduction, term.clone())][..]].concat(), ..root.clone() };
        self.restore_snapshots(&mut counting);
        self.emit(counting, Some("count")).map(|()| Expr::Var(total))
    }

    fn close_inner_loops(&mut self, body: &mut Vec<Stmt>, var: VarId) {
        low::expand(body, &mut |mut stmt, out| {
            let closed = if let Stmt::For(inner) = &mut stmt { self.close(inner, var) } else { None };
            match closed {
                Some((start, total)) => out.extend([start, stmt, total]),
                None => out.push(stmt),
            }
        });
    }

    /// If each iteration adds the same to `var`, writes its value in terms of the counter. Returns the statements
    /// that take its value before the loop, and that give it its value after.
    fn close(&mut self, repeat: &mut For, var: VarId) -> Option<(Stmt, Stmt)> {
        let definitions = Definitions::of(&repeat.body);
        let step = self.step(&repeat.body, var)?;
        let step = definitions.lift(&step, &[]).filter(|step| !step.mentions(repeat.counter))?;
        let (start, ty) = (self.draft.var_like(var), self.ty(var));
        let times = |count: Expr| self.draft.kernel.cast(ty, count) * step.clone();
        let (now, total) = (
            Expr::Var(start) + times(Expr::Var(repeat.counter)),
            Expr::Var(var) + times(repeat.count.clone()),
        );
        self.unroll_updates(&mut repeat.body, var, now);
        Some((Stmt::Let(start, Expr::Var(var)), Stmt::Assign(var, total)))
    }

    /// What a block adds to `var`, if it does so in its own statements and always runs them all.
    pub(super) fn step(&self, block: &[Stmt], var: VarId) -> Option<Expr> {
        let (zero, mut steps) = (Expr::Const(self.ty(var), 0), Vec::new());
        for stmt in block {
            match (stmt, Effects::of_one(stmt)) {
                (Stmt::Assign(own, value), _) if *own == var => steps.push(substitute(value, var, &zero)),
                (_, effects) if effects.assigned.contains(&var) || !effects.jumps.is_empty() => return None,
                _ => {}
            }
        }
        steps.into_iter().reduce(|sum, step| sum + step)
    }

    /// Replaces a block's updates of `var`, which is `now` at its start, by new values.
    pub(super) fn unroll_updates(&mut self, block: &mut Vec<Stmt>, var: VarId, now: Expr) {
        let mut current = self.draft.var_like(var);
        for mut stmt in std::mem::replace(block, vec![Stmt::Let(current, now)]) {
            if let Stmt::Assign(own, value) = &stmt
                && *own == var
            {
                let value = substitute(value, var, &Expr::Var(current));
                current = self.draft.var_like(var);
                stmt = Stmt::Let(current, value);
            }
            rename(std::slice::from_mut(&mut stmt), var, current);
            block.push(stmt);
        }
    }
}
