//! Cuts an iteration down to the code that decides some values, so that it can run before the iteration itself.
//!
//! Such a slice changes nothing and cannot fault. Where the iteration would, the slice ends, and the iteration faults later.

use super::edit::{Definitions, defines, duplicate, once, rewrite_places, substitute};
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Effects, accesses, mentions_any, tainted};
use crate::ir::Reducer;
use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, Expr, For, Label, Stmt, VarId};
use std::collections::{BTreeMap, BTreeSet};

impl Planner<'_> {
    /// Code that works out what an iteration combines into `var`, and that value.
    pub(super) fn terms(
        &mut self,
        root: &For,
        carried: &BTreeSet<VarId>,
        var: VarId,
        reducer: Reducer,
    ) -> Option<(Vec<Stmt>, Expr)> {
        let (identity, sum) = (Expr::identity(reducer, self.ty(var)), self.draft.var("term", self.ty(var)));
        let mut adding = root.clone();
        low::walk_mut(&mut adding.body, &mut |stmt| match stmt {
            Stmt::Assign(own, value) if *own == var => {
                *stmt = Stmt::Assign(sum, Expr::Var(sum).combine(reducer, substitute(value, var, &identity)))
            }
            _ => {}
        });
        let slice = self.slice(adding, carried)?;
        Some(([vec![Stmt::Declare(sum, identity)], slice].concat(), Expr::Var(sum)))
    }

    /// What an iteration needs for its assignments to outer variables, but for the `carried` ones. Absent if it needs those.
    pub(super) fn slice(&mut self, mut slice: For, carried: &BTreeSet<VarId>) -> Option<Vec<Stmt>> {
        let wanted = &self.carried(&slice) - carried;
        while slice.body.pop_if(|last| Effects::of_one(last).assigned.is_disjoint(&wanted)).is_some() {}
        slice.body = duplicate(&mut self.draft, &once(slice.label, slice.body));
        self.restore_snapshots(&mut slice);
        // A value that the iteration has just stored is at hand.
        self.tidy(&mut slice, Draft::forward_stores);
        let (stale, end) = (loads_after_stores(&slice.body), self.draft.label());
        low::expand(&mut slice.body, &mut |stmt, out| match stmt {
            Stmt::Assign(other, _) if carried.contains(&other) => {}
            Stmt::Store(ref place, _) if !self.is_global(place.array) => out.push(stmt),
            Stmt::Store(..) | Stmt::Atomic(..) | Stmt::Reduce(..) | Stmt::Best { .. } => {}
            _ => out.push(stmt),
        });
        let mut with_checks = slice.body.clone();
        end_at_checks(&mut slice.body, None, &BTreeSet::new());
        self.tidy(&mut slice, Draft::sweep);
        stale
            .iter()
            .all(|&(load, array)| !self.is_global(array) || !defines(&slice.body, load))
            .then_some(())?;
        // A check stays if it needs nothing more than the slice does.
        let (needed, mut unknown) = (Definitions::of(&slice.body), carried.clone());
        low::walk(&with_checks, &mut |stmt| match stmt {
            Stmt::Let(own, Expr::Load(_)) if *needed.meaning(&Expr::Var(*own)) == Expr::Var(*own) => {
                _ = unknown.insert(*own)
            }
            _ => {}
        });
        let unknown = &tainted(&with_checks, |expr| mentions_any(expr, &unknown)) | &unknown;
        end_at_checks(&mut with_checks, Some(end), &unknown);
        slice.body = vec![Stmt::Block(end, with_checks)];
        self.tidy(&mut slice, Draft::sweep);
        Effects::of(&slice.body).read.is_disjoint(carried).then_some(())?;
        self.copy_private_arrays(&mut slice.body);
        Some(slice.body)
    }

    /// Makes a kernel of slices, to run before the loop. Absent if they would miss what an earlier iteration stores.
    pub(super) fn run_ahead(&mut self, root: &For, body: Vec<Stmt>, suffix: &str) -> Option<()> {
        let (definitions, mut forms) =
            (Definitions::of(&root.body), Forms::exact(&self.draft.kernel, &root.body));
        for array in &Effects::of(&body).loaded & &Effects::of(&root.body).changed {
            let places = accesses(&root.body).into_iter().filter(|access| access.0.array == array);
            let indices: Vec<_> = places.map(|access| &access.0.index).collect();
            let is_own_element = definitions.lift(indices[0], &[]).is_some()
                && forms.stride(indices[0], root.counter)?.as_constant()? != 0
                && indices.iter().all(|index| forms.of(index) == forms.of(indices[0]));
            is_own_element.then_some(())?;
        }
        let mut ahead = For { body, ..root.clone() };
        self.restore_snapshots(&mut ahead);
        self.emit(ahead, Some(suffix)).ok()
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
        rewrite_places(body, &mut |place| place.array = *copies.get(&place.array).unwrap_or(&place.array));
    }
}

/// Makes each check a jump to the `end`. Drops it if there is none, or if it or a test around it is `unknown`.
fn end_at_checks(body: &mut Vec<Stmt>, end: Option<Label>, unknown: &BTreeSet<VarId>) {
    body.retain_mut(|stmt| {
        let mut is_known = true;
        stmt.exprs(&mut |expr| is_known &= !mentions_any(expr, unknown));
        match (&*stmt, end) {
            (Stmt::Check { holds, .. }, Some(end)) if !mentions_any(holds, unknown) => {
                *stmt =
                    Stmt::If { condition: holds.clone(), then: Vec::new(), otherwise: vec![Stmt::Break(end)] }
            }
            (Stmt::Check { .. }, _) => return false,
            _ => stmt.blocks_mut().for_each(|block| end_at_checks(block, end.filter(|_| is_known), unknown)),
        }
        true
    });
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
