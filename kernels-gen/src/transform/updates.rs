//! Brings each update of a carried variable to the form `s = f(s, ..)`, however it was spelled.
//!
//! The linker reads a variable into a snapshot, computes on that through any number of temporaries, and assigns the
//! result. Here the variable is written directly in the assignments, conditions and checks that use its present value.
//! A snapshot that is left afterwards means that the loop looks at the running value.

use super::edit::{Definitions, each_block, reads, rename, track, uses};
use super::planner::Planner;
use crate::analysis::effects::{Effects, mentions_any, tainted};
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Stmt, VarId};
use std::collections::{BTreeMap, BTreeSet};

impl Planner<'_> {
    pub(super) fn expose_updates(&mut self, root: &mut For) {
        let carried = self.carried(root);
        if carried.is_empty() {
            return;
        }
        each_block(&mut root.body, &mut |block| while merge_copy(block, &carried).is_some() {});
        branch_on_selects(&mut root.body, &carried);
        let definitions = Definitions::of(&root.body);
        let dependent = tainted(&root.body, |expr| matches!(expr, Expr::Var(var) if carried.contains(var)));
        Exposer { definitions, carried, dependent }.block(&mut root.body, &mut BTreeMap::new());
        self.tidy(root, Draft::sweep);
        self.show("expose_updates", root);
    }

    /// Undoes the exposing, for the variables that iterations now have to themselves.
    pub(super) fn restore_snapshots(&mut self, root: &mut For) {
        let mut mutable = BTreeSet::<VarId>::new();
        low::walk(&root.body, &mut |stmt| {
            mutable.extend(stmt.defined().iter().filter(|_| matches!(stmt, Stmt::Declare(..))))
        });
        low::expand(&mut root.body, &mut |mut stmt, out| {
            if !matches!(stmt, Stmt::Let(_, Expr::Var(_))) {
                stmt.exprs_mut(&mut |expr| {
                    expr.rewrite(&mut |part| match part {
                        Expr::Var(var) if mutable.contains(var) => {
                            *part = self.draft.define(part.clone(), out)
                        }
                        _ => {}
                    });
                });
            }
            out.push(stmt);
        });
        self.show("break_carried_variables", root);
    }
}

/// Makes one variable of a carried one and a temporary that only brings it a value: that of an `if`, or the total of an
/// inner `fold` that started from it.
fn merge_copy(block: &mut Vec<Stmt>, carried: &BTreeSet<VarId>) -> Option<()> {
    let snapshot = |of: VarId| {
        block.iter().enumerate().find_map(|(at, stmt)| match stmt {
            Stmt::Let(var, Expr::Var(source)) if *var == of => Some((at, *source)),
            _ => None,
        })
    };
    let (declared, assigned, cell, target) = block.iter().enumerate().find_map(|(assigned, stmt)| {
        let &Stmt::Assign(target, Expr::Var(value)) = stmt else { return None };
        let (read, cell) = snapshot(value).filter(|_| carried.contains(&target))?;
        let declared = block.iter().position(|stmt| matches!(stmt, Stmt::Declare(var, _) if *var == cell))?;
        let (Stmt::Declare(_, start), between) = (&block[declared], &block[declared + 1..assigned]) else {
            return None;
        };
        let effects = Effects::of(between);
        let is_copy = matches!(*start, Expr::Var(start) if snapshot(start).is_some_and(|(at, source)| {
            source == target && !Effects::of(&block[at..declared]).assigned.contains(&target)
        }));
        let mut is_sound = effects.jumps.is_empty()
            && !effects.assigned.contains(&target)
            && !uses(&block[read + 1..], cell);
        track(between, cell, &mut |stmt, now| {
            is_sound &= !(now.may && reads(stmt, target)) && (is_copy || now.must || !reads(stmt, cell));
        });
        is_sound.then_some((declared, assigned, cell, target))
    })?;
    block.remove(assigned);
    block.remove(declared);
    rename(block, cell, target);
    Some(())
}

/// Makes an `if` again of the choices that depend on a carried variable.
fn branch_on_selects(body: &mut Vec<Stmt>, carried: &BTreeSet<VarId>) {
    let definitions = Definitions::of(body);
    let dependent = tainted(body, |expr| matches!(expr, Expr::Var(var) if carried.contains(var)));
    low::expand(body, &mut |stmt, out| {
        let Stmt::Assign(var, value) = &stmt else { return out.push(stmt) };
        let Expr::Select(parts) = definitions.meaning(value) else { return out.push(stmt) };
        let [test, taken, other] = (**parts).clone();
        if !carried.contains(var) || !mentions_any(&test, &dependent) {
            return out.push(stmt);
        }
        // An earlier choice by the same test joins this one, past what does not look at its outcome.
        let earlier = out.iter().rposition(|stmt| !matches!(stmt, Stmt::Let(..))).filter(|&at| {
            let is_seen = !Effects::of(&out[at + 1..]).read.is_disjoint(&Effects::of_one(&out[at]).assigned);
            let only_assigns = out[at].blocks().flatten().all(|stmt| matches!(stmt, Stmt::Assign(..)));
            matches!(&out[at], Stmt::If { condition, .. } if *condition == test) && only_assigns && !is_seen
        });
        let choice = earlier.map_or_else(|| Stmt::when(test, Vec::new()), |at| out.remove(at));
        out.push(choice);
        if let Some(Stmt::If { then, otherwise, .. }) = out.last_mut() {
            then.push(Stmt::Assign(*var, taken));
            otherwise.push(Stmt::Assign(*var, other));
        }
    });
}

struct Exposer {
    definitions: Definitions,
    carried: BTreeSet<VarId>,
    dependent: BTreeSet<VarId>,
}

impl Exposer {
    /// `current` has the snapshots whose variables have not been assigned since.
    fn block(&self, body: &mut Vec<Stmt>, current: &mut BTreeMap<VarId, VarId>) {
        body.retain_mut(|stmt| {
            match stmt {
                Stmt::Let(var, Expr::Var(source)) if self.carried.contains(source) => {
                    _ = current.insert(*var, *source)
                }
                Stmt::Assign(var, value) if self.carried.contains(var) => {
                    self.expose(value, current);
                    if *value == Expr::Var(*var) {
                        return false;
                    }
                    current.retain(|_, source| source != var);
                }
                Stmt::Check { holds, .. } => self.expose(holds, current),
                Stmt::If { condition, .. } => self.expose(condition, current),
                _ => {}
            }
            if stmt.blocks().next().is_some() {
                let assigned = Effects::of_one(stmt).assigned;
                let before = current.clone();
                current.retain(|_, source| !assigned.contains(source));
                let inside = if matches!(stmt, Stmt::For(_) | Stmt::Loop(..)) { &*current } else { &before };
                stmt.blocks_mut().for_each(|block| self.block(block, &mut inside.clone()));
            }
            true
        });
    }

    fn expose(&self, expr: &mut Expr, current: &BTreeMap<VarId, VarId>) {
        let is_computed = |var| {
            self.dependent.contains(&var)
                && !matches!(self.definitions.meaning(&Expr::Var(var)), Expr::Var(_) | Expr::Load(_))
        };
        if let Some(expanded) = self.definitions.expand(expr, &is_computed) {
            *expr = expanded;
        }
        expr.rewrite(&mut |part| match part {
            Expr::Var(var) if current.contains_key(var) => *var = current[var],
            _ => {}
        });
    }
}
