//! Breaks the dependence on a running total, which the loop both updates and looks at.
//!
//! A counter with a fixed step has a closed form. Any other total becomes a scan: each iteration first works out what
//! it adds, learns from that what the earlier ones have added, and then runs as it was written.

use super::edit::{Definitions, duplicate, each_block, once, rename, substitute};
use super::obstacle::{Obstacle, Tie};
use super::planner::Planner;
use super::region::Step;
use crate::analysis::affine::{Forms, Polynomial};
use crate::analysis::effects::{Access, Effects, accesses, mentions_any, tainted};
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, Expr, For, ReductionKind, Space, Stmt, VarId};
use std::collections::{BTreeMap, BTreeSet};

impl Planner<'_> {
    pub(super) fn recognise_scans(&mut self, root: &mut For) -> Result<(), Obstacle> {
        let mut scanned = BTreeMap::new();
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
        let mut scans = Vec::new();
        for (&var, (reducer, filled)) in &scanned {
            if *reducer == Reducer::Add && self.ty(var).is_integer() && self.ty(var).bytes() >= 4 {
                for array in Effects::of(&root.body).changed {
                    _ = self
                        .attempt(root, |this, root| this.compact_from_copy(root, array, var))
                        .map(|copied| *root = copied);
                }
                self.prove_disjoint(&mut root.body, var);
            }
            let (mut terms, term) =
                self.terms(root, var, *reducer).ok_or_else(|| self.blame_variable(var, Tie::FeedsItself))?;
            if !filled.is_empty() {
                self.count_first(root, &terms, &term, filled)?;
            }
            let (before, reduction) =
                (self.draft.var_like(var), self.reduction(var, ReductionKind::Fold(*reducer)));
            terms.push(Stmt::Scan { before, reduction, term });
            scans.push((terms, var, before));
            self.notes.push(format!(
                "finds the running value of `{}` by a scan with `{}`",
                self.name(var),
                reducer.symbol()
            ));
        }
        for (terms, var, before) in scans.into_iter().rev() {
            let own = self.draft.var_like(var);
            rename(&mut root.body, var, own);
            root.body.splice(0..0, terms.into_iter().chain([Stmt::Declare(own, Expr::Var(before))]));
            self.traits.is_transformed = true;
        }
        Ok(())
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

    /// Counts the pushes in a launch of their own, so that there is room for them.
    fn count_first(
        &mut self,
        root: &For,
        terms: &[Stmt],
        term: &Expr,
        filled: &[ArrayId],
    ) -> Result<(), Obstacle> {
        let total = self.host_var("pushed", Expr::usize(0));
        let reduction = self.reduction(total, ReductionKind::Fold(Reducer::Add));
        let mut counting =
            For { body: [terms, &[Stmt::Reduce(reduction, term.clone())]].concat(), ..root.clone() };
        self.restore_snapshots(&mut counting);
        self.emit(counting, Some("count"))?;
        filled.iter().for_each(|&array| self.allocate(array, Expr::Var(total)));
        Ok(())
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
    fn step(&self, block: &[Stmt], var: VarId) -> Option<Expr> {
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
    fn unroll_updates(&mut self, block: &mut Vec<Stmt>, var: VarId, now: Expr) {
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

    /// Vouches for each array that is only stored to, and only in the places that a rising counter steps over.
    fn prove_disjoint(&mut self, body: &mut Vec<Stmt>, var: VarId) {
        let mut runs = Vec::new();
        each_block(body, &mut |block| {
            if let Some(step) = self.step(block, var) {
                let (start, mut rest) = (self.draft.var_like(var), std::mem::take(block));
                self.unroll_updates(&mut rest, var, Expr::Var(start));
                runs.push((start, step.clone(), rest.clone()));
                *block = [
                    &[Stmt::Let(start, Expr::Var(var))],
                    &rest[..],
                    &[Stmt::Assign(var, Expr::Var(var) + step)],
                ]
                .concat();
            }
        });
        let mut forms = Forms::likely(&self.draft.kernel, body);
        let mut counts = Vec::new();
        low::walk(body, &mut |stmt| {
            counts.extend(if let Stmt::For(inner) = stmt {
                Some((inner.counter, &inner.count))
            } else {
                None
            })
        });
        let is_rising = runs.iter().all(|(_, step, _)| {
            let form = forms.of(step);
            !self.ty(var).is_signed() && form.as_constant().is_none()
                || form.as_constant().is_some_and(|step| step >= 0)
        }) && !low::any(
            body,
            &|stmt| matches!(stmt, Stmt::Assign(own, Expr::Binary(BinaryOp::Sub, ..)) if *own == var),
        );
        let mut updates = 0;
        low::walk(body, &mut |stmt| {
            updates += usize::from(matches!(stmt, Stmt::Assign(own, _) if *own == var))
        });
        for array in Effects::of(body).changed.into_iter().filter(|_| is_rising && updates == runs.len()) {
            // Each store's scale, and the constants by which it clears the start and the end of its run's places.
            let mut margins = Vec::new();
            for (start, step, block) in &runs {
                for (place, _) in accesses(block)
                    .into_iter()
                    .filter(|access| access.0.array == array && access.1 == Access::Store)
                {
                    let along = forms.of(&place.index).along(forms.var(*start));
                    margins.push(along.and_then(|(scale, rest)| {
                        let (mut least, mut greatest) = (rest.clone(), rest);
                        for (counter, count) in counts.iter().filter(|(counter, _)| defines(block, *counter))
                        {
                            let (stride, others) = least.along(forms.var(*counter))?;
                            let by =
                                Polynomial::constant(stride.as_constant().filter(|stride| *stride >= 0)?);
                            let last = forms.of(count).minus(&Polynomial::constant(1));
                            greatest = greatest.along(forms.var(*counter))?.1.plus(&by.times(&last));
                            least = others;
                        }
                        let beyond = greatest.minus(&scale.times(&forms.of(step)));
                        Some((
                            scale.as_constant().filter(|scale| *scale > 0)?,
                            least.as_constant()?,
                            beyond.as_constant()?,
                        ))
                    }));
                }
            }
            let all = accesses(body).into_iter().filter(|access| access.0.array == array).count();
            if let Some(margins) =
                margins.into_iter().collect::<Option<Vec<_>>>().filter(|margins| margins.len() == all)
                && margins.iter().all(|a| margins.iter().all(|b| a.0 == b.0 && a.2 < b.1))
            {
                self.vouched.push(array);
            }
        }
    }

    /// Code that works out what an iteration combines into `var`, and that value. It changes nothing and cannot fault:
    /// where the iteration would, the iteration itself does so later.
    fn terms(&mut self, root: &For, var: VarId, reducer: Reducer) -> Option<(Vec<Stmt>, Expr)> {
        let (identity, sum) = (Expr::identity(reducer, self.ty(var)), self.draft.var("term", self.ty(var)));
        let carried = self.carried(root);
        let mut slice =
            For { body: duplicate(&mut self.draft, &once(root.label, root.body.clone())), ..root.clone() };
        self.restore_snapshots(&mut slice);
        // A value that the iteration has just stored is at hand.
        self.tidy(&mut slice, Draft::forward_stores);
        let (stale, end) = (loads_after_stores(&slice.body), self.draft.label());
        low::expand(&mut slice.body, &mut |stmt, out| match stmt {
            Stmt::Assign(own, value) if own == var => out
                .push(Stmt::Assign(sum, Expr::Var(sum).combine(reducer, substitute(&value, var, &identity)))),
            Stmt::Assign(other, _) if carried.contains(&other) => {}
            Stmt::Store(ref place, _) if !self.is_global(place.array) => out.push(stmt),
            Stmt::Store(..) | Stmt::Atomic(..) | Stmt::Reduce(..) | Stmt::Best { .. } => {}
            _ => out.push(stmt),
        });
        let with_checks = slice.body.clone();
        low::expand(&mut slice.body, &mut |stmt, out| {
            out.extend((!matches!(stmt, Stmt::Check { .. })).then_some(stmt))
        });
        self.tidy(&mut slice, Draft::sweep);
        stale
            .iter()
            .all(|&(load, array)| !self.is_global(array) || !defines(&slice.body, load))
            .then_some(())?;
        // A check stays if it needs nothing more than the terms do.
        let needed = Definitions::of(&slice.body);
        let mut loads = BTreeSet::new();
        low::walk(&with_checks, &mut |stmt| match stmt {
            Stmt::Let(own, Expr::Load(_)) if *needed.meaning(&Expr::Var(*own)) == Expr::Var(*own) => {
                _ = loads.insert(*own)
            }
            _ => {}
        });
        let unknown =
            &(&tainted(&with_checks, |expr| mentions_any(expr, &carried) || mentions_any(expr, &loads))
                | &carried)
                | &loads;
        slice.body = with_checks;
        low::expand(&mut slice.body, &mut |stmt, out| match stmt {
            Stmt::Check { holds, .. } if mentions_any(&holds, &unknown) => {}
            Stmt::Check { holds, .. } => {
                out.push(Stmt::If { condition: holds, then: Vec::new(), otherwise: vec![Stmt::Break(end)] })
            }
            _ => out.push(stmt),
        });
        slice.body = vec![Stmt::Block(end, slice.body)];
        self.tidy(&mut slice, Draft::sweep);
        (Effects::of(&slice.body).read.is_disjoint(&carried)).then_some(())?;
        self.copy_private_arrays(&mut slice.body);
        Some(([vec![Stmt::Declare(sum, identity)], slice.body].concat(), Expr::Var(sum)))
    }

    /// Gives a copy of some code its own private arrays.
    fn copy_private_arrays(&mut self, body: &mut [Stmt]) {
        let mut copies = BTreeMap::new();
        low::walk_mut(body, &mut |stmt| {
            if let Stmt::DeclareArray(array) = stmt {
                let low::Array { name, element, space } = self.draft.kernel.arrays[array.0].clone();
                *array = *copies.entry(*array).or_insert(self.array(name, element, space));
            }
        });
        super::edit::rewrite_places(body, &mut |place| {
            place.array = *copies.get(&place.array).unwrap_or(&place.array)
        });
    }
}

fn defines(body: &[Stmt], var: VarId) -> bool {
    low::any(body, &|stmt| stmt.defined().contains(&var))
}

/// The loads that may see what the same statements have stored.
fn loads_after_stores(body: &[Stmt]) -> Vec<(VarId, ArrayId)> {
    let (mut stored, mut found) = (BTreeSet::new(), Vec::new());
    low::walk(body, &mut |stmt| match stmt {
        Stmt::For(_) | Stmt::Loop(..) | Stmt::Store(..) => stored.extend(Effects::of_one(stmt).changed),
        Stmt::Let(var, Expr::Load(place)) if stored.contains(&place.array) => found.push((*var, place.array)),
        _ => {}
    });
    found
}
