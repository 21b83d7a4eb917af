//! Breaks the dependence on the best so far, in a loop that uses it as it goes: `if x > top { top = x; at = i } out[i] = at`.
//!
//! A scan with `max` tells each iteration whether it takes the lead, and one that does writes down what it assigns. A
//! second scan finds the last leader before each iteration, which starts from that one's values. So they keep their bits.

use super::edit::substitute;
use super::planner::Planner;
use super::select::{conjuncts, reducer_of_order};
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Effects, mentions_any, tainted};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, For, Stmt, VarId};
use crate::types::Scalar;

/// The one `if` that changes a key.
struct Lead {
    then: Vec<Stmt>,
    test: Expr,
    /// What else its condition asks.
    guard: Expr,
    reducer: Reducer,
    value: Expr,
    /// The key, and the variables that change only with it.
    kept: Vec<VarId>,
}

impl Planner<'_> {
    /// Absent if the loop has no such key.
    pub(super) fn follow_leaders(&mut self, root: &mut For) -> Option<()> {
        let effects = Effects::of(&root.body);
        (!effects.changed.is_empty() && !effects.has_loops).then_some(())?;
        self.expose_updates(root);
        let leads: Vec<_> = self.carried(root).into_iter().filter_map(|key| self.lead(root, key)).collect();
        (!leads.is_empty()).then_some(())?;
        self.require(root.count.clone().binary(BinaryOp::Lt, Expr::usize(u32::MAX.into())))?;
        let starts: Vec<_> =
            leads.iter().map(|lead| self.start_from_leader(root, lead)).collect::<Option<_>>()?;
        root.body.splice(0..0, starts.concat());
        self.privatise_variables(root);
        self.restore_snapshots(root);
        Some(())
    }

    fn lead(&self, root: &For, key: VarId) -> Option<Lead> {
        let (carried, mut assigned, mut choice) = (self.carried(root), Vec::new(), None);
        low::walk(&root.body, &mut |stmt| match stmt {
            Stmt::Assign(var, _) => assigned.push(*var),
            _ if is_choice(stmt, key) => choice = Some(stmt),
            _ => {}
        });
        let Stmt::If { condition, then, .. } = choice? else { return None };
        let (tests, guards): (Vec<_>, Vec<_>) =
            conjuncts(condition.clone()).into_iter().partition(|part| mentions_any(part, &carried));
        let ([test], branch) = (<[Expr; 1]>::try_from(tests).ok()?, Effects::of(then));
        let contest = self.contest(&test, &carried, &branch).ok()?.filter(|contest| contest.key == key)?;
        let dependent = &tainted(&root.body, |expr| mentions_any(expr, &carried)) | &carried;
        let (value, mut forms) = (contest.value?, Forms::exact(&self.draft.kernel, &root.body));
        let is_kept = |var: VarId, new: &Expr| {
            carried.contains(&var)
                && assigned.iter().filter(|other| **other == var).count() == 1
                && !mentions_any(new, &dependent)
                && !self.is_seeded(var)
        };
        let mut kept = Vec::new();
        for stmt in then {
            match stmt {
                Stmt::Assign(var, new) if *var == key && forms.of(new) != forms.of(&value) => return None,
                Stmt::Assign(var, new) if is_kept(*var, new) => kept.push(*var),
                _ => {}
            }
        }
        kept.sort_by_key(|var| *var != key);
        (kept.first() == Some(&key) && branch.jumps.is_empty()).then(|| Lead {
            then: then.clone(),
            test,
            guard: guards.into_iter().fold(Expr::TRUE, |all, guard| all & guard),
            reducer: reducer_of_order(contest.order),
            value,
            kept,
        })
    }

    /// Gives code that sets the kept variables as the earlier iterations have left them.
    fn start_from_leader(&mut self, root: &For, lead: &Lead) -> Option<Vec<Stmt>> {
        let (item, none) = (Expr::Var(root.counter), Expr::Const(Scalar::U32, 0));
        let (mut ahead, turn, values) = self.try_for_lead(root, lead)?;
        let (turns, mut stores, mut code) =
            (self.column("turn", Scalar::U32, &root.count), Vec::new(), Vec::new());

        // Turns are counted from 1.
        let leader = self.host_var("", none.clone());
        let (last, own) =
            (self.draft.define(Expr::Var(leader), &mut code), self.fetch(turns, &item, &mut code));
        code.push(Stmt::Assign(leader, Expr::Var(leader).combine(Reducer::Max, own)));
        let place = self.draft.kernel.cast(Scalar::U64, last.clone()).combine(Reducer::Max, Expr::usize(1));
        for (&var, value) in lead.kept.iter().zip(values) {
            let column = self.column(&format!("{}_led", self.name(var)), self.ty(var), &root.count);
            stores.push(Stmt::Store(column.at(&item), Expr::Var(value)));
            let (start, led) =
                (self.start_of(var), self.fetch(column, &(place.clone() - Expr::usize(1)), &mut code));
            let now = self
                .draft
                .define(last.clone().binary(BinaryOp::Eq, none.clone()).select(start, led), &mut code);
            code.push(Stmt::Assign(var, now));
        }
        ahead.push(Stmt::Store(turns.at(&item), Expr::Var(turn)));
        ahead.push(Stmt::when(Expr::Var(turn).binary(BinaryOp::Ne, none), stores));
        self.notes.push(format!("follows the best `{}` so far by two scans", self.name(lead.kept[0])));
        self.run_ahead(root, ahead, "leaders").map(|()| code)
    }

    /// The first scan, and the iteration's try. If it takes the lead, it sets its turn and its copies of the kept variables.
    fn try_for_lead(&mut self, root: &For, lead: &Lead) -> Option<(Vec<Stmt>, VarId, Vec<VarId>)> {
        let (key, carried) = (lead.kept[0], self.carried(root));
        let entry = Stmt::Assign(key, Expr::Var(key).combine(lead.reducer, lead.value.clone()));
        let entering = replaced(root, key, Stmt::when(lead.guard.clone(), vec![entry]));
        let (mut code, term) = self.terms(&entering, &carried, key, lead.reducer)?;
        let (start, before) = (self.start_of(key), self.scan(lead.reducer, term, &mut code));
        // Nothing beats a NaN that was there at the start.
        let is_number = start.clone().binary(BinaryOp::Eq, start.clone());
        let to_beat = self
            .draft
            .define(is_number.select(before.combine(lead.reducer, start.clone()), start), &mut code);

        let (turn, mut then, mut values) =
            (self.draft.var("turn", Scalar::U32), lead.then.clone(), Vec::new());
        code.push(Stmt::Declare(turn, Expr::Const(Scalar::U32, 0)));
        for &var in &lead.kept {
            let own = self.draft.var_like(var);
            code.push(Stmt::Declare(own, Expr::Const(self.ty(var), 0)));
            then.iter_mut().for_each(|stmt| match stmt {
                Stmt::Assign(assigned, _) if *assigned == var => *assigned = own,
                _ => {}
            });
            values.push(own);
        }
        then.push(Stmt::Assign(
            turn,
            self.draft.kernel.cast(Scalar::U32, Expr::Var(root.counter) + Expr::usize(1)),
        ));
        let wins = lead.guard.clone() & substitute(&lead.test, key, &to_beat);
        code.extend(self.slice(replaced(root, key, Stmt::when(wins, then)), &carried)?);
        Some((code, turn, values))
    }
}

fn is_choice(stmt: &Stmt, key: VarId) -> bool {
    let sets_key = |stmt: &Stmt| matches!(stmt, Stmt::Assign(var, _) if *var == key);
    matches!(stmt, Stmt::If { then, .. } if then.iter().any(sets_key))
}

/// The loop with `new` in place of the `if` that changes the key.
fn replaced(root: &For, key: VarId, new: Stmt) -> For {
    let mut root = root.clone();
    low::walk_mut(&mut root.body, &mut |stmt| {
        if is_choice(stmt, key) {
            *stmt = new.clone();
        }
    });
    root
}
