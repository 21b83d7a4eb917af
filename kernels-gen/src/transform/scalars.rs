//! Keeps the scalars that pass between a region's loops on the device.
//!
//! What no loop affects is *early*, and the host works it out before the first launch. The rest is *late*. A reduction
//! that a later loop needs leaves its result in a *cell*, an array of one element. Each kernel that needs a late value
//! repeats the arithmetic that gives it from the cells, which costs less than a launch or a wait would.

use super::edit::{duplicate, rename};
use super::planner::Planner;
use crate::analysis::effects::{Effects, mentions_any};
use crate::low::tidy::Draft;
use crate::low::{ArrayId, Expr, For, Place, ReductionKind, Space, Stmt, VarId};
use crate::types::Type;
use std::collections::{BTreeMap, BTreeSet};

pub struct Scalars {
    late: BTreeSet<VarId>,
    /// What each late variable of the host holds before the region.
    starts: BTreeMap<VarId, Expr>,
    /// The late code so far. None of it has been run.
    pub pending: Vec<Stmt>,
}

/// A loop that takes its late values from cells.
#[derive(Clone)]
pub struct Stage {
    pub root: For,
    /// The cells that it fills.
    pub cells: Vec<ArrayId>,
    pub names: Vec<String>,
}

pub fn is_loop(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(root) if root.parallel)
}

/// `sources`, and what the scalar statements among `body` compute from them.
pub fn affected(body: &[Stmt], mut sources: BTreeSet<VarId>) -> BTreeSet<VarId> {
    loop {
        let before = sources.len();
        for stmt in body.iter().filter(|stmt| !is_loop(stmt)) {
            let effects = Effects::of_one(stmt);
            if !(&effects.read | &effects.assigned).is_disjoint(&sources) {
                sources.extend(stmt.defined().iter().chain(&effects.assigned));
            }
        }
        if sources.len() == before {
            return sources;
        }
    }
}

impl Planner<'_> {
    /// Moves the early code of `body` to the setup. Absent if other code does more than compute, or a count is late.
    pub(super) fn hoist_early_code(&mut self, body: &mut Vec<Stmt>, repeats: bool) -> Option<Scalars> {
        let whole = Effects::of(body);
        let in_loops = Effects::of(&body.iter().filter(|stmt| is_loop(stmt)).cloned().collect::<Vec<_>>());
        let shared = body.iter().filter_map(|stmt| match stmt {
            Stmt::Declare(var, _) if in_loops.read.contains(var) || in_loops.assigned.contains(var) => {
                Some(*var)
            }
            _ => None,
        });
        let late = affected(body, shared.chain(whole.assigned).collect());
        for stmt in std::mem::take(body) {
            let effects = Effects::of_one(&stmt);
            let is_declaration = !repeats && matches!(stmt, Stmt::Declare(..));
            let made = stmt.defined().iter().filter(|_| !is_declaration);
            let is_early =
                effects.read.iter().chain(&effects.assigned).chain(made).all(|var| !late.contains(var));
            let only_computes = effects.changed.is_empty() && effects.jumps.is_empty() && !effects.has_loops;
            match stmt {
                // The host must know each count before the first launch.
                Stmt::For(root) if mentions_any(&root.count, &late) => return None,
                _ if is_loop(&stmt) => body.push(stmt),
                _ if !only_computes || !effects.loaded.is_disjoint(&whole.changed) => return None,
                Stmt::DeclareArray(_) => return None,
                _ if is_early => self.setup.push(stmt),
                _ if effects.may_fault => return None,
                _ => body.push(stmt),
            }
        }
        let declared: Vec<_> =
            self.setup.iter().flat_map(Stmt::defined).copied().filter(|var| late.contains(var)).collect();
        let starts = declared.into_iter().map(|var| (var, self.start_of(var))).collect();
        Some(Scalars { late, starts, pending: Vec::new() })
    }

    /// Gives a loop the late values that it reads, and sends those that it reduces to cells, unless it
    /// `is_for_host` alone. Absent if one of those is not a plain reduction.
    pub(super) fn stage(
        &mut self,
        mut root: For,
        scalars: &mut Scalars,
        is_for_host: impl Fn(VarId) -> bool,
    ) -> Option<Stage> {
        self.assume_inner_orders(&mut root);
        let is_pending = |var| super::edit::uses(&scalars.pending, var) || !scalars.starts.contains_key(&var);
        let (totals, others): (Vec<_>, Vec<_>) =
            self.carried(&root).into_iter().partition(|&var| is_for_host(var) && !is_pending(var));
        let mut parts = Vec::new();
        for var in others {
            let start = scalars.early_value(var);
            let name = self.name(var).to_owned();
            let part = self.host_var(&name, start.clone().unwrap_or(Expr::Const(self.ty(var), 0)));
            rename(&mut root.body, var, part);
            parts.push((var, part, start.is_some()));
        }
        totals.iter().for_each(|var| _ = scalars.starts.remove(var));
        self.prefix(&mut root, scalars);

        let checks = self.finish.len();
        self.expose_updates(&mut root);
        self.recognise_selections(&mut root).ok()?;
        self.recognise_folds(&mut root);
        self.privatise_variables(&mut root);
        self.restore_snapshots(&mut root);
        self.confirm_first_items(&mut root)?;
        (self.carried(&root).is_empty() && self.finish.len() == checks).then_some(())?;

        let mut cells = Vec::new();
        for (var, part, has_start) in parts {
            let id = self.totals.iter().position(|total| *total == part)?;
            let ReductionKind::Fold(reducer) = self.draft.kernel.reductions[id].kind else { return None };
            let cell = self.cell(var);
            self.draft.kernel.reductions[id].resident = Some(cell.array);
            let mut value = self.draft.define(cell.load(), &mut scalars.pending);
            if !has_start {
                self.setup.push(Stmt::Assign(part, Expr::identity(reducer, cell.ty)));
                let before = self.draft.define(Expr::Var(var), &mut scalars.pending);
                value = self.draft.define(before.combine(reducer, value), &mut scalars.pending);
            }
            scalars.pending.push(Stmt::Assign(var, value));
            cells.push(cell.array);
        }
        Some(Stage { root, cells, names: Vec::new() })
    }

    /// Starts each iteration with what it needs of the pending code.
    fn prefix(&mut self, root: &mut For, scalars: &Scalars) {
        let declarations = scalars.starts.iter().map(|(&var, start)| Stmt::Declare(var, start.clone()));
        // No loop needs what becomes of a total that is the host's, and none may change it.
        let totals = Effects::of(&scalars.pending)
            .assigned
            .into_iter()
            .filter(|var| !scalars.starts.contains_key(var));
        let stand_ins = totals.map(|var| Stmt::Declare(var, Expr::Const(self.ty(var), 0)));
        let body: Vec<_> = declarations
            .chain(stand_ins)
            .chain(scalars.pending.iter().cloned())
            .chain(root.body.drain(..))
            .collect();
        root.body = duplicate(&mut self.draft, &body);
        self.tidy(root, Draft::simplify);
    }

    fn cell(&mut self, var: VarId) -> Place {
        let (name, ty) = (format!("{}_cell", self.name(var)), self.ty(var));
        self.traits.has_cells = true;
        Place::element(self.scratch(name, Type::Scalar(ty), Expr::usize(1)), Expr::usize(0), ty)
    }

    /// Gives a cell to each variable that a time loop passes from one step to the next.
    pub(super) fn state(&mut self, scalars: &Scalars) -> Vec<(VarId, Place)> {
        scalars.starts.keys().map(|&var| (var, self.cell(var))).collect()
    }

    /// Code that takes the variables of the `state` from their cells.
    pub(super) fn load_state(&mut self, state: &[(VarId, Place)]) -> Vec<Stmt> {
        let mut code = Vec::new();
        for (var, cell) in state {
            let value = self.draft.define(cell.load(), &mut code);
            code.push(Stmt::Assign(*var, value));
        }
        code
    }

    /// A loop of one iteration that stores the `state`, and the pairs of cells to exchange after it: a variable that
    /// is just one of the `results` takes that result's cell.
    pub(super) fn store_state(
        &mut self,
        state: &[(VarId, Place)],
        scalars: &Scalars,
        results: &[ArrayId],
    ) -> (For, Vec<[ArrayId; 2]>) {
        let mut body = Vec::new();
        for (var, cell) in state {
            let value = self.draft.define(Expr::Var(*var), &mut body);
            body.push(Stmt::Store(cell.clone(), value));
        }
        let counter = self.draft.var("once", crate::types::Scalar::U64);
        let (mut root, mut swaps) =
            (For::new(self.draft.label(), counter, Expr::usize(1), body), Vec::<[ArrayId; 2]>::new());
        self.prefix(&mut root, scalars);
        let definitions = super::edit::Definitions::of(&root.body);
        root.body.retain(|stmt| match stmt {
            Stmt::Store(cell, value) => match definitions.meaning(value) {
                Expr::Load(source)
                    if results.contains(&source.array)
                        && swaps.iter().all(|swap| swap[1] != source.array) =>
                {
                    swaps.push([cell.array, source.array]);
                    false
                }
                _ => true,
            },
            _ => true,
        });
        self.tidy(&mut root, Draft::sweep);
        (root, swaps)
    }

    pub(super) fn capture_of(&self, array: ArrayId) -> Option<crate::ir::CaptureId> {
        if let Space::Global(capture) = self.draft.kernel.arrays[array.0].space {
            Some(capture)
        } else {
            None
        }
    }
}

impl Scalars {
    /// What a variable holds now, if the host knows that before the region.
    fn early_value(&self, var: VarId) -> Option<Expr> {
        let sets = |stmt: &&Stmt| stmt.defined() == [var] || Effects::of_one(stmt).assigned.contains(&var);
        match self.pending.iter().rfind(sets) {
            Some(Stmt::Declare(_, value) | Stmt::Assign(_, value)) => {
                let late = self.pending.iter().flat_map(Stmt::defined).chain(&self.late).copied().collect();
                Some(value.clone()).filter(|value| !mentions_any(value, &late))
            }
            Some(_) => None,
            None => self.starts.get(&var).cloned(),
        }
    }
}
