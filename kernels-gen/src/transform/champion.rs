//! Gives a key to a search that keeps only the best position, as in `if a[i] > a[best] { best = i }`.
//!
//! What each iteration works out from `best` is what the winner has just worked out for itself. So a variable can carry
//! that instead, and the loop becomes an ordinary selection.

use super::edit::{Definitions, duplicate, reads, rename, substitute, uses};
use super::planner::Planner;
use crate::analysis::effects::{Effects, mentions_any, tainted};
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Stmt, VarId};

impl Planner<'_> {
    pub(super) fn carry_champions_keys(&mut self, root: &mut For) {
        for best in self.carried(root) {
            if let Some(keyed) = self.attempt(root, |this, root| this.carry_key(root, best)) {
                *root = keyed;
            }
        }
    }

    fn carry_key(&mut self, mut root: For, best: VarId) -> Option<For> {
        let (definitions, whole) = (Definitions::of(&root.body), Effects::of(&root.body));
        let has_arrays = low::any(&root.body, &|stmt| matches!(stmt, Stmt::DeclareArray(_)));
        (whole.changed.is_empty() && !whole.reduces && !has_arrays && !self.is_seeded(best)).then_some(())?;
        let mut derived = tainted(&root.body, |expr| *expr == Expr::Var(best));
        derived.insert(best);

        let (block, before) = block_of_contest(&mut root.body, best, Vec::new())?;
        let later = block.split_off(block.iter().position(|stmt| assigns(stmt, best))? + 1);
        let Stmt::If { condition: Expr::Binary(order, left, right), mut then, otherwise } = block.pop()?
        else {
            return None;
        };
        let crowning = then.iter().position(|stmt| matches!(stmt, Stmt::Assign(var, _) if *var == best))?;
        let Stmt::Assign(_, winner) = then.remove(crowning) else { unreachable!("it has just been found") };
        let (order, own, rival) = match mentions_any(&left, &derived) {
            _ if !order.is_comparison() => return None,
            true => (order.mirrored(), *right, *left),
            false => (order, *left, *right),
        };
        let is_of_rival = |stmt: &mut Stmt| {
            matches!(stmt, Stmt::Let(..) | Stmt::Check { .. }) && derived.iter().any(|&var| reads(stmt, var))
        };
        let mut recipe: Vec<_> = block.extract_if(.., is_of_rival).collect();
        recipe.push(Stmt::Assign(best, rival.clone()));
        let mut recipe = with_invariants(recipe, &[&before[..], block].concat());

        // The key must depend on nothing else that changes, and be all that the loop wants of `best`.
        let written_out = |expr: &Expr| definitions.expand(expr, &|_| true);
        let (mut own_key, place) = (written_out(&own)?, written_out(&winner)?);
        own_key.simplify();
        let is_same =
            substitute(&written_out(&rival)?, best, &place) == own_key && !definitions.may_change(&own_key);
        let is_steady = |&var: &VarId| {
            var == best || whole.read.contains(&var) && var != root.counter && !whole.assigned.contains(&var)
        };
        let rest = Effects::of(&[&block[..], &then, &otherwise, &later].concat());
        let is_all = rest.read.is_disjoint(&derived)
            && !rest.assigned.contains(&best)
            && !definitions.may_change(&place);
        (is_same && is_all && Effects::of(&recipe).read.iter().all(is_steady)).then_some(())?;

        // Rust works a key out only if there is a next iteration, so a check that fails leaves the loop to the host.
        self.speculate(&mut recipe, true)?;
        let mut first = duplicate(&mut self.draft, &recipe);
        let Some(Stmt::Assign(_, start)) = first.pop() else { unreachable!("the key was put last") };
        self.setup.append(&mut first);
        let (key, place) = (self.host_var("", start), self.draft.var_like(best));
        let mut checks = duplicate(&mut self.draft, &recipe[..recipe.len() - 1]);
        rename(&mut checks, best, place);
        then.push(Stmt::Let(place, winner));
        then.append(&mut checks);
        then.extend([Stmt::Assign(best, Expr::Var(place)), Stmt::Assign(key, own.clone())]);
        block.push(Stmt::If { condition: own.binary(order, Expr::Var(key)), then, otherwise });
        block.extend(later);
        self.tidy(&mut root, Draft::sweep);
        Some(root)
    }
}

fn assigns(stmt: &Stmt, var: VarId) -> bool {
    Effects::of_one(stmt).assigned.contains(&var)
}

/// The block with the first `if` that directly assigns `best`, and what comes before that block. Absent if the blocks
/// around it have another use for `best`.
fn block_of_contest(
    body: &mut Vec<Stmt>,
    best: VarId,
    mut before: Vec<Stmt>,
) -> Option<(&mut Vec<Stmt>, Vec<Stmt>)> {
    let position = body.iter().position(|stmt| assigns(stmt, best))?;
    if body[position].blocks().flatten().any(|stmt| matches!(stmt, Stmt::Assign(var, _) if *var == best)) {
        return Some((body, before));
    }
    let (earlier, [outer, later @ ..]) = body.split_at_mut(position) else { return None };
    (!uses(earlier, best) && !uses(later, best) && !reads(outer, best)).then_some(())?;
    before.extend_from_slice(earlier);
    let mut blocks = outer.blocks_mut().filter(|block| uses(block, best));
    let (Some(inner), None) = (blocks.next(), blocks.next()) else { return None };
    block_of_contest(inner, best, before)
}

/// `recipe`, after the `Let`s of `before` that it needs.
fn with_invariants(mut recipe: Vec<Stmt>, before: &[Stmt]) -> Vec<Stmt> {
    let mut needed = Effects::of(&recipe).read;
    for stmt in before.iter().rev() {
        // A load or a division may rest on a check that stays behind.
        if let Stmt::Let(var, value) = stmt
            && needed.contains(var)
            && Definitions::of(&[]).lift(value, &[]).is_some()
        {
            value.each_var(&mut |read| _ = needed.insert(read));
            recipe.insert(0, stmt.clone());
        }
    }
    recipe
}
