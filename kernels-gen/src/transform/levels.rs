//! Finds how many loops of a nest can be flattened into one parallel index space, reordering them if that gives more.

use super::edit::breaks;
use super::interchange::DEEPEST;
use super::planner::Planner;
use crate::analysis::effects::{Effects, mentions_any, tainted};
use crate::ir::BinaryOp;
use crate::low::{self, Expr, For, Label, Stmt};

impl Planner<'_> {
    pub(super) fn collapse_levels(&mut self, root: &mut For) {
        root.parallel = true;
        let has_scan = root.has_scan();
        let (mut asked, mut has_gang) = (0, false);
        for depth in (1..).take_while(|_| !has_scan) {
            let level = innermost(root);
            asked = asked.max(depth - 1 + level.clauses.collapse.unwrap_or(0).max(level.clauses.tile.len()));
            has_gang |= level.clauses.gang;
            if has_gang && depth >= asked || !Effects::of(&level.body).has_loops {
                break;
            }
            let as_written = self.attempt(root, |this, root| this.add_level(root, depth < asked));
            let reordered = || {
                (0..=DEEPEST).find_map(|skipped| {
                    self.attempt(root, |this, root| this.add_reordered_level(root, skipped))
                })
            };
            match as_written.or_else(reordered) {
                Some(deeper) => *root = deeper,
                None => break,
            }
        }
        self.show("collapse_levels", root);
    }

    /// Makes a level of the loop that ends the innermost one.
    fn add_level(&mut self, mut root: For, is_asked: bool) -> Option<For> {
        let data = tainted(&root.body, |expr| matches!(expr, Expr::Load(_)));
        let outer = innermost(&mut root);
        let (last, before) = outer.body.split_last_mut()?;
        let (own, head) = (Effects::of_one(last), Effects::of(before));
        let Stmt::For(inner) = last else { return None };
        // Every work-item repeats what stands between the levels.
        let is_light = !self.acts(&head) && head.jumps.is_empty() && (is_asked || !head.has_loops);
        let is_closed = own.assigned.is_empty()
            && own.jumps.is_empty()
            && own.changed.iter().all(|&array| self.is_global(array));
        let is_bounded = !mentions_any(&inner.count, &data) && !breaks(&inner.body, inner.label);
        (is_light && is_closed && is_bounded && !inner.clauses.seq && !inner.clauses.vector).then_some(())?;
        inner.parallel = true;
        self.conflicts(&root).is_empty().then_some(root)
    }

    fn add_reordered_level(&mut self, mut root: For, skipped: usize) -> Option<For> {
        let scope = root.body.clone();
        // Whether the shape allows it is quicker to see than whether the loop can fault.
        self.clone().hoist(&innermost(&mut root).body, &scope, skipped, false)?;
        let safe = self.strip_checks(&mut root).is_none().then(|| self.check_before_loops(&mut root));
        let scope = root.body.clone();
        let outer = innermost(&mut root);
        let (mut check, hoisted) = self.hoist(&outer.body, &scope, skipped, false)?;
        if let Some(safe) = safe {
            let kept = loops(&hoisted.body);
            loops(&outer.body)
                .iter()
                .all(|label| kept.contains(label) || safe.contains(label))
                .then_some(())?;
            // The other checks are now made only if the new loop runs.
            check = Some(self.assume(Expr::usize(0).binary(BinaryOp::Lt, hoisted.count.clone())));
        }
        outer.body = check.into_iter().chain([Stmt::For(For { parallel: false, ..hoisted })]).collect();
        let root = self.add_level(root, false)?;
        self.notes.push("its inner loops have been interchanged".into());
        self.confirms(&root).map(|()| root)
    }
}

fn loops(body: &[Stmt]) -> Vec<Label> {
    let mut labels = Vec::new();
    low::walk(body, &mut |stmt| labels.extend(stmt.label().filter(|_| matches!(stmt, Stmt::For(_)))));
    labels
}

fn innermost(level: &mut For) -> &mut For {
    if !low::any(
        &level.body[level.body.len().saturating_sub(1)..],
        &|stmt| matches!(stmt, Stmt::For(inner) if inner.parallel),
    ) {
        return level;
    }
    match level.body.last_mut() {
        Some(Stmt::For(inner)) => innermost(inner),
        _ => unreachable!("a level is the last statement of the one before"),
    }
}
