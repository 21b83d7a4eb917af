//! Recognises the variables that a loop only combines terms into, and those that it always writes before it reads.

use super::edit::{reads, reducer_of, rename, substitute, track, uses};
use super::obstacle::Tie;
use super::planner::Planner;
use crate::analysis::effects::Effects;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, For, ReductionKind, Stmt, VarId};
use crate::types::Scalar;

impl Planner<'_> {
    /// The one operator with which the statements update a variable.
    pub(super) fn reducer(&self, body: &[Stmt], var: VarId) -> Result<Reducer, Tie> {
        let mut found = Vec::new();
        low::walk(body, &mut |stmt| match stmt {
            Stmt::Assign(assigned, value) if *assigned == var => found.push(match value {
                Expr::Const(Scalar::Bool, 0) => Some(Reducer::And),
                Expr::Const(Scalar::Bool, _) => Some(Reducer::Or),
                _ => reducer_of(value, var).flatten(),
            }),
            _ => {}
        });
        let all: Vec<_> = found.into_iter().collect::<Option<_>>().ok_or(Tie::Recurrence)?;
        all.first().copied().filter(|first| all.iter().all(|other| other == first)).ok_or(Tie::MixedUpdates)
    }

    pub(super) fn is_overflow_check(&self, stmt: &Stmt, var: VarId) -> bool {
        matches!(stmt, Stmt::Check { fault, .. } if self.draft.kernel.faults[fault.0].is_overflow())
            && reads(stmt, var)
    }

    /// That operator, if the statements do nothing else with the variable.
    pub(super) fn fold_of(&self, body: &[Stmt], var: VarId) -> Option<Reducer> {
        let is_own = |stmt: &Stmt| {
            matches!(stmt, Stmt::Assign(own, _) if *own == var) || self.is_overflow_check(stmt, var)
        };
        self.reducer(body, var).ok().filter(|_| !low::any(body, &|stmt| reads(stmt, var) && !is_own(stmt)))
    }

    pub(super) fn recognise_folds(&mut self, root: &mut For) {
        for var in self.carried(root) {
            if let Some(reducer) = self.fold_of(&root.body, var) {
                self.check_total_exactly(root, var, reducer);
                self.fold(root, var, reducer);
                self.traits.reduced.push((self.name(var).into(), reducer));
                if !self.name(var).is_empty() {
                    self.notes.push(format!("reduces `{}` with `{}`", self.name(var), reducer.symbol()));
                }
            }
        }
    }

    pub(super) fn fold(&mut self, root: &mut For, var: VarId, reducer: Reducer) {
        let (identity, reduction) =
            (Expr::identity(reducer, self.ty(var)), self.reduction(var, ReductionKind::Fold(reducer)));
        if self.is_seeded(var) {
            self.setup.push(Stmt::Assign(var, identity.clone()));
        }
        low::walk_mut(&mut root.body, &mut |stmt| match stmt {
            Stmt::Assign(own, value) if *own == var => {
                *stmt = Stmt::Reduce(reduction, substitute(value, var, &identity))
            }
            _ => {}
        });
    }

    /// Gives each iteration its own copy of a variable that it writes before it reads. The host gets the last value.
    pub(super) fn privatise_variables(&mut self, root: &mut For) {
        for var in self.carried(root) {
            if !is_written_first(&root.body, var) {
                continue;
            }
            let (body, own) = (narrowest(&mut root.body, var), self.draft.var_like(var));
            rename(body, var, own);
            body.insert(0, Stmt::Declare(own, Expr::Const(self.ty(var), 0)));
            if self.nest.names.is_empty()
                && self.origin(var).is_some_and(|param| self.nest.unread.contains(&param.capture))
            {
                continue;
            }
            // All keys are equal, so the last wins.
            let turn = self.host_var(&format!("{}_turn", self.name(var)), Expr::Const(Scalar::U32, 0));
            let key = self.reduction(turn, ReductionKind::Key(BinaryOp::Ge));
            let payload = vec![(self.reduction(var, ReductionKind::Payload(key)), Expr::Var(own))];
            let last = Stmt::Best { key, value: Expr::Const(Scalar::U32, 0), payload };
            if track(body, own, &mut |_, _| {}).is_some_and(|end| end.must)
                && Effects::of(body).jumps.is_empty()
            {
                body.push(last);
            } else {
                low::expand(body, &mut |stmt, out| {
                    let assigns = matches!(stmt, Stmt::Assign(assigned, _) if assigned == own);
                    out.extend([stmt].into_iter().chain(assigns.then(|| last.clone())));
                });
            }
            self.notes.push(format!("keeps the last value of `{}`", self.name(var)));
        }
    }
}

fn is_written_first(body: &[Stmt], var: VarId) -> bool {
    let mut is_so = true;
    track(body, var, &mut |stmt, now| is_so &= now.must || !reads(stmt, var));
    is_so
}

/// The innermost loop's body that holds every use of a variable, and writes it first too.
fn narrowest(body: &mut Vec<Stmt>, var: VarId) -> &mut Vec<Stmt> {
    let users: Vec<_> = (0..body.len()).filter(|&n| uses(&body[n..=n], var)).collect();
    match users[..] {
        [only] if matches!(&body[only], Stmt::For(inner) if is_written_first(&inner.body, var)) => {
            narrowest(body[only].blocks_mut().next().expect("a loop has a body"), var)
        }
        _ => body,
    }
}
