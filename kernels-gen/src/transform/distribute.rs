//! Splits a nest in two, so that the stores to one array can have another loop order than the rest.
//!
//! A nest that sums the rows and the columns of a matrix becomes a kernel over the rows and one over the columns.

use super::planner::Planner;
use crate::analysis::effects::Effects;
use crate::analysis::prove::Conflict;
use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, Expr, For, Place, Stmt};
use crate::types::Type;

impl Planner<'_> {
    pub(super) fn distribute(&mut self, mut root: For, conflicts: &[Conflict]) -> Option<()> {
        let array = conflicts[0].array;
        let whole = Effects::of(&root.body);
        let is_preparation = |stmt: &Stmt| {
            Some(Effects::of_one(stmt))
                .is_some_and(|effects| effects.has_loops && !effects.changed.contains(&array))
        };
        let has_rest = whole.reduces || whole.changed.len() > 1 || root.body.iter().any(is_preparation);
        (has_rest && whole.has_loops && !low::any(&root.body, &|stmt| matches!(stmt, Stmt::Scan { .. })))
            .then_some(())?;
        self.strip_checks(&mut root)?;
        let is_own = |stmt: &Stmt| matches!(stmt, Stmt::Store(place, _) if place.array == array);
        let (mut own, mut rest) = (self.keep(&root, &is_own), root.clone());
        let is_handed = self.hand_over(&root, &mut own, &mut rest, array)?;
        let rest = self.keep(&rest, &|stmt| !is_own(stmt));
        let (needs, gives) = (Effects::of(&own.body), Effects::of(&rest.body));
        let shared: Vec<_> =
            needs.loaded.intersection(&gives.changed).filter(|array| whole.changed.contains(array)).collect();
        let is_contended = |array: &&ArrayId| conflicts.iter().any(|conflict| conflict.array == **array);
        (!gives.loaded.contains(&array) && !shared.iter().any(is_contended)).then_some(())?;
        // No two iterations meet in what the halves share, so only the order within one iteration matters.
        let positions = |wanted: &dyn Fn(&Stmt) -> bool| -> Vec<_> {
            (0..root.body.len()).filter(|&n| low::any(&root.body[n..=n], wanted)).collect()
        };
        let is_needed = |var| low::any(&own.body, &|stmt| stmt.defined() == [var]);
        let loads = positions(
            &|stmt| matches!(stmt, Stmt::Let(var, Expr::Load(place)) if shared.contains(&&place.array) && is_needed(*var)),
        );
        let stores =
            positions(&|stmt| matches!(stmt, Stmt::Store(place, _) if shared.contains(&&place.array)));
        self.notes.push(format!("`{}` has a kernel of its own", self.draft.kernel.arrays[array.0].name));
        if shared.is_empty() || stores.last() < loads.first() {
            self.schedule(rest).ok()?;
            self.interchange_root(own, conflicts)
        } else {
            (loads.last() < stores.first() && !is_handed).then_some(())?;
            self.interchange_root(own, conflicts)?;
            self.schedule(rest).ok()
        }
    }

    /// The loop with only the `wanted` ones among its stores to global arrays and its reductions, and what they need.
    fn keep(&mut self, root: &For, wanted: &dyn Fn(&Stmt) -> bool) -> For {
        let mut kept = root.clone();
        low::expand(&mut kept.body, &mut |stmt, out| {
            let is_effect = stmt.blocks().next().is_none() && self.acts(&Effects::of_one(&stmt));
            out.extend((!is_effect || wanted(&stmt)).then_some(stmt));
        });
        self.tidy(&mut kept, Draft::sweep);
        kept
    }

    /// Has `rest` store what its loops work out for `own`, which would repeat that work for each element of `array`.
    /// Says whether there was any.
    fn hand_over(&mut self, root: &For, own: &mut For, rest: &mut For, array: ArrayId) -> Option<bool> {
        let mut is_handed = false;
        for stmt in std::mem::take(&mut own.body) {
            let effects = Effects::of_one(&stmt);
            if !effects.has_loops || effects.changed.contains(&array) {
                own.body.push(stmt);
                continue;
            }
            (effects.changed.is_empty() && effects.jumps.is_empty()).then_some(())?;
            let position = rest
                .body
                .iter()
                .position(|other| other.label().is_some() && other.label() == stmt.label())?;
            for var in effects.assigned {
                let ty = self.ty(var);
                let scratch = self.scratch(self.name(var).to_owned(), Type::Scalar(ty), root.count.clone());
                let (place, mut store) = (Place::element(scratch, Expr::Var(root.counter), ty), Vec::new());
                let value = self.draft.define(Expr::Var(var), &mut store);
                store.push(Stmt::Store(place.clone(), value));
                rest.body.splice(position + 1..position + 1, store);
                let value = self.draft.define(Expr::Load(place.into()), &mut own.body);
                own.body.push(Stmt::Assign(var, value));
                is_handed = true;
            }
        }
        self.tidy(own, Draft::sweep);
        Some(is_handed)
    }
}
