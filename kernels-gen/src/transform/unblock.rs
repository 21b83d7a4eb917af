//! Undoes blocking by hand, as in `for ii in (0..n).step_by(64) { .. for i in ii..n.min(ii + 64) { .. } }`, so that a
//! back end can choose the blocks that suit its device.
//!
//! Each loop over blocks is dropped, and the loop within a block takes the whole range. That changes the order of the
//! iterations, but not along any one loop. So it is right if at most one of the loops that are left has a dependence.

use super::edit::Definitions;
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::Effects;
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{Expr, For, Intrinsic, Stmt};

/// A loop over blocks and a loop within one, by their depths.
struct Pair {
    blocks: usize,
    within: usize,
    /// Where the inner loop defines its index, what that starts from, and how many values it takes in all the blocks.
    definition: usize,
    first: Expr,
    count: Expr,
}

impl Planner<'_> {
    /// One pair alone is just as well a row and a column.
    pub(super) fn is_blocked(&self, root: &For) -> bool {
        self.has_sizes()
            && band(root).len() >= 4
            && self.pairs(root).len() >= 2
            && self.carried(root).is_empty()
    }

    pub(super) fn unblock(&mut self, mut root: For) -> Option<For> {
        self.strip_checks(&mut root)?;
        self.tidy(&mut root, Draft::sweep);
        let (pairs, mut loops) = (self.pairs(&root), band(&root));
        (pairs.len() >= 2).then_some(())?;
        loops.truncate(pairs.iter().map(|pair| pair.within + 1).max()?);
        let (last, changed) = (loops.len() - 1, Effects::of(&root.body).changed);
        for outer in &mut loops[..last] {
            outer.body.pop();
            let only_defines = outer.body.iter().all(|stmt| matches!(stmt, Stmt::Let(..)));
            (only_defines && Effects::of(&outer.body).loaded.is_disjoint(&changed)).then_some(())?;
        }
        for Pair { within, definition, first, count, .. } in &pairs {
            let inner = &mut loops[*within];
            let index = inner.body[*definition].defined()[0];
            (inner.body[*definition], inner.count) =
                (Stmt::Let(index, first.clone() + Expr::Var(inner.counter)), count.clone());
        }
        let body: Vec<_> = loops.iter_mut().flat_map(|each| std::mem::take(&mut each.body)).collect();
        let is_over_blocks = |depth: &usize| pairs.iter().any(|pair| pair.blocks == *depth);
        let kept: Vec<_> =
            (0..=last).filter(|depth| !is_over_blocks(depth)).map(|depth| loops[depth].clone()).collect();

        let definitions = Definitions::of(&[Stmt::For(root)]);
        let mut nested = |order: &mut dyn Iterator<Item = &For>| {
            let mut heads = Vec::from_iter(order).into_iter().rev().map(|each| {
                let count = definitions.lift(&each.count, &[])?;
                Some(For::new(each.label, each.counter, count, Vec::new()))
            });
            let innermost = For { body: body.clone(), ..heads.next()?? };
            let mut whole = heads
                .try_fold(innermost, |inner, head| Some(For { body: vec![Stmt::For(inner)], ..head? }))?;
            self.tidy(&mut whole, Draft::sweep);
            let effects = Effects::of(&whole.body);
            let is_closed = effects.jumps.is_empty()
                && pairs.iter().all(|pair| !effects.read.contains(&loops[pair.blocks].counter));
            is_closed.then(|| (self.conflicts(&whole).is_empty(), whole))
        };
        let mut dependent = Vec::new();
        for (depth, outermost) in kept.iter().enumerate() {
            let (is_independent, _) =
                nested(&mut [outermost].into_iter().chain(&kept[..depth]).chain(&kept[depth + 1..]))?;
            dependent.extend((!is_independent).then_some(depth));
        }
        (dependent.len() <= 1).then_some(())?;
        // The others become levels, which each launch then shows to be independent.
        let order = (0..kept.len()).filter(|depth| !dependent.contains(depth)).chain(dependent.clone());
        let (_, whole) = nested(&mut order.map(|depth| &kept[depth]))?;
        let mut levels = whole.clone();
        (1..kept.len() - dependent.len()).try_fold(&mut levels, |level, _| {
            match level.body.last_mut()? {
                Stmt::For(inner) => {
                    inner.parallel = true;
                    Some(inner)
                }
                _ => None,
            }
        })?;
        self.require_independence(&levels)?;
        self.notes.push("its blocks have been joined".into());
        Some(For { parallel: true, ..whole })
    }

    fn pairs(&self, root: &For) -> Vec<Pair> {
        let (loops, whole) = (band(root), [Stmt::For(root.clone())]);
        let (definitions, mut forms) = (Definitions::of(&whole), Forms::exact(&self.draft.kernel, &whole));
        let mut pairs = Vec::<Pair>::new();
        for (within, blocks) in
            (0..loops.len()).flat_map(|within| (0..within).map(move |blocks| (within, blocks)))
        {
            let is_taken = pairs
                .iter()
                .any(|pair| [pair.blocks, pair.within].iter().any(|it| [blocks, within].contains(it)));
            let found = (!is_taken)
                .then(|| joined(&loops[blocks], &loops[within], &definitions, &mut forms))
                .flatten();
            pairs.extend(found.map(|(definition, first, count)| Pair {
                blocks,
                within,
                definition,
                first,
                count,
            }));
        }
        pairs
    }
}

/// The loops without clauses of which each ends the one before.
fn band(root: &For) -> Vec<For> {
    fn inner(outer: &For) -> Option<&For> {
        if let Some(Stmt::For(inner)) = outer.body.last() { Some(inner) } else { None }
    }
    let is_plain = |each: &&For| {
        !(each.clauses.seq || each.clauses.gang || each.clauses.vector || each.clauses.independent)
    };
    std::iter::successors(Some(root), |outer| inner(outer)).take_while(is_plain).cloned().collect()
}

/// The parts of a [`Pair`], if the inner loop's index runs on from each block to the next.
fn joined(
    blocks: &For,
    within: &For,
    definitions: &Definitions,
    forms: &mut Forms,
) -> Option<(usize, Expr, Expr)> {
    let mut users =
        (0..within.body.len()).filter(|&n| Effects::of(&within.body[n..=n]).read.contains(&within.counter));
    let (definition, None) = (users.next()?, users.next()) else { return None };
    let Stmt::Let(_, index @ Expr::Binary(BinaryOp::Add, _, counter)) = &within.body[definition] else {
        return None;
    };
    (**counter == Expr::Var(within.counter)).then_some(())?;
    let at = |block| definitions.lift(index, &[(blocks.counter, block), (within.counter, Expr::usize(0))]);
    let (first, start) = (at(Expr::usize(0))?, at(Expr::Var(blocks.counter))?);
    let size = at(Expr::usize(1))? - first.clone();
    let is_run = forms.of(index)
        == forms.of(&(first.clone() + Expr::Var(blocks.counter) * size.clone() + Expr::Var(within.counter)));
    let all = is_run.then(|| Some(definitions.lift(&blocks.count, &[])? * size.clone()))??;
    if forms.of(&within.count) == forms.of(&size) {
        return Some((definition, first, all));
    }
    // The last block is cut short: `max(min(start + size, end), start) - start`.
    let count = definitions.expand(&within.count, &|_| true)?;
    let Expr::Binary(BinaryOp::Sub, stop, from) = &count else { return None };
    let Expr::Call(Intrinsic::Max, stop) = &**stop else { return None };
    let Expr::Call(Intrinsic::Min, ends) = &stop[0] else { return None };
    let own = ends.iter().position(|end| forms.of(end) == forms.of(&(start.clone() + size.clone())))?;
    [&**from, &stop[1]].iter().all(|it| forms.of(it) == forms.of(&start)).then_some(())?;
    let left = definitions.lift(&ends[1 - own], &[])?.combine(Reducer::Max, first.clone()) - first.clone();
    Some((definition, first, left.combine(Reducer::Min, all)))
}
