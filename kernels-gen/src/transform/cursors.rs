//! Plans a loop that deals its items into bins, as in `out[next[bin]] = x; next[bin] += 1`.
//!
//! An iteration finds its bin's cursor moved once by each earlier iteration of that bin, and a stable sort by bin tells
//! how many those are. Nothing shows that the bins keep apart, so where stores meet, the last iteration's is made.

use super::edit::{Definitions, duplicate, each_block};
use super::planner::Planner;
use super::radix::Column;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Access, Effects, accesses, mentions_any, tainted};
use crate::analysis::prove::Conflict;
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, Expr, For, Place, Stmt};
use crate::types::Scalar;

/// An array of which an iteration reads at most one element, and then moves that by a constant step.
struct Cursors {
    array: ArrayId,
    ty: Scalar,
    direction: BinaryOp,
    step: Expr,
}

impl Planner<'_> {
    pub(super) fn deal_into_bins(&mut self, mut root: For, conflicts: &[Conflict]) -> Option<()> {
        self.tidy(&mut root, Draft::forward_stores);
        let cursors = conflicts.iter().find_map(|conflict| self.cursors(&root, conflict.array))?;
        let effects = Effects::of(&root.body);
        let is_simple =
            effects.loaded.intersection(&effects.changed).eq([&cursors.array]) && !effects.may_hang;
        (is_simple && !low::any(&root.body, &|stmt| matches!(stmt, Stmt::Scan { .. }))).then_some(())?;
        let moved =
            tainted(&root.body, |expr| matches!(expr, Expr::Load(place) if place.array == cursors.array));

        // An iteration that has no bin has the key 0.
        let (bin, mut keys) = (self.draft.var("bin", Scalar::U64), root.clone());
        low::expand(&mut keys.body, &mut |stmt, out| match stmt {
            Stmt::Check { ref holds, .. } if mentions_any(holds, &moved) => {}
            Stmt::Store(place, _) if place.array == cursors.array => {
                out.push(Stmt::Assign(bin, place.index + Expr::usize(1)))
            }
            _ => out.push(stmt),
        });
        keys.body = [vec![Stmt::Declare(bin, Expr::usize(0))], self.rehearsal(&keys, None)].concat();
        let key = self.draft.define(Expr::Var(bin), &mut keys.body);
        let bins = self.span(cursors.array);
        self.require(bins.binary(BinaryOp::Lt, Expr::usize(u32::MAX.into())))?;
        let word = self.note_word(&root, self.draft.kernel.cast(Scalar::U32, key), &mut keys.body);
        self.tidy(&mut keys, Draft::sweep);
        (!Effects::of(&keys.body).loaded.contains(&cursors.array)).then_some(())?;
        self.emit(keys, Some("bins")).ok()?;
        let order = self.order_by(&[word], &root.count)?;
        let earlier = self.count_earlier(word.column, order, &root.count)?;

        let item = Expr::Var(root.counter);
        low::expand(&mut root.body, &mut |stmt, out| match stmt {
            Stmt::Let(var, Expr::Load(place)) if place.array == cursors.array => {
                let (first, turns) = (self.draft.define(place.load(), out), self.fetch(earlier, &item, out));
                out.push(Stmt::Let(var, self.advanced(&cursors, first, turns)));
            }
            Stmt::Store(place, _) if place.array == cursors.array => {}
            _ => out.push(stmt),
        });
        for array in conflicts.iter().map(|conflict| conflict.array).filter(|&array| array != cursors.array) {
            let own: Vec<_> =
                accesses(&root.body).into_iter().filter(|access| access.0.array == array).collect();
            if own
                .iter()
                .all(|(place, access)| *access == Access::Store && mentions_any(&place.index, &moved))
            {
                self.let_last_store_win(&mut root, array)?;
            }
        }
        let name = &self.draft.kernel.arrays[cursors.array.0].name;
        self.notes.push(format!("finds each iteration's `{name}` by a stable sort"));
        self.traits.is_transformed = true;
        let count = root.count.clone();
        self.schedule(root).ok()?;
        self.advance_cursors(&cursors, [word.column, order, earlier], &count)
    }

    fn cursors(&self, root: &For, array: ArrayId) -> Option<Cursors> {
        let own: Vec<_> = accesses(&root.body).into_iter().filter(|access| access.0.array == array).collect();
        let [(loaded, Access::Load), (stored, Access::Store)] = own[..] else { return None };
        let (definitions, mut forms) =
            (Definitions::of(&root.body), Forms::exact(&self.draft.kernel, &root.body));
        let is_plain = stored.ty.is_integer() && stored.path.is_empty() && self.is_global(array);
        (is_plain && forms.of(&loaded.index) == forms.of(&stored.index)).then_some(())?;

        // Both accesses stand in one block that is in no inner loop, with no way out between them.
        let (mut block, touches) = (&root.body, |stmt: &Stmt| {
            accesses(std::slice::from_ref(stmt)).iter().any(|it| it.0.array == array)
        });
        while let [only @ (Stmt::If { .. } | Stmt::Block(..))] =
            Vec::from_iter(block.iter().filter(|stmt| touches(stmt)))[..]
        {
            block = only.blocks().find(|inner| inner.iter().any(touches))?;
        }
        let between = &block[block.iter().position(touches)?..=block.iter().rposition(touches)?];
        let [Stmt::Let(old, _), .., Stmt::Store(_, new)] = between else { return None };
        match definitions.meaning(new) {
            Expr::Binary(direction @ (BinaryOp::Add | BinaryOp::Sub), from, step)
                if **from == Expr::Var(*old) && step.leaf().is_some() =>
            {
                Effects::of(between).jumps.is_empty().then(|| Cursors {
                    array,
                    ty: stored.ty,
                    direction: *direction,
                    step: (**step).clone(),
                })
            }
            _ => None,
        }
    }

    fn advanced(&self, cursors: &Cursors, first: Expr, turns: Expr) -> Expr {
        first.binary(cursors.direction, self.draft.kernel.cast(cursors.ty, turns) * cursors.step.clone())
    }

    /// A loop's body without its effects, apart from those on the array that is `kept`. It ends where it would panic.
    fn rehearsal(&mut self, root: &For, kept: Option<ArrayId>) -> Vec<Stmt> {
        let (end, mut body) = (self.draft.label(), super::edit::once(root.label, root.body.clone()));
        low::expand(&mut body, &mut |stmt, out| match stmt {
            Stmt::Check { holds, .. } => {
                out.push(Stmt::If { condition: holds, then: Vec::new(), otherwise: vec![Stmt::Break(end)] })
            }
            Stmt::Store(ref place, _) | Stmt::Atomic(_, ref place, _)
                if self.is_global(place.array) && Some(place.array) != kept => {}
            Stmt::Reduce(..) | Stmt::Best { .. } => {}
            _ => out.push(stmt),
        });
        duplicate(&mut self.draft, &[Stmt::Block(end, body)])
    }

    /// For each iteration, how many earlier ones have its key.
    fn count_earlier(&mut self, keys: Column, order: Column, count: &Expr) -> Option<Column> {
        let earlier = self.column("earlier", Scalar::U32, count);
        let kernel = self.repeat(count, |this, place, body| {
            let before = place.clone().combine(Reducer::Max, Expr::usize(1)) - Expr::usize(1);
            let items = [&before, place].map(|place| this.fetch_index(order, place, body));
            let [previous, key] = items.each_ref().map(|item| this.fetch(keys, item, body));
            let place = this.draft.kernel.cast(Scalar::U32, place.clone());
            let start = this.draft.define(
                key.binary(BinaryOp::Ne, previous).select(place.clone(), Expr::Const(Scalar::U32, 0)),
                body,
            );
            let first = this.scan(Reducer::Max, start.clone(), body).combine(Reducer::Max, start);
            body.push(Stmt::Store(earlier.at(&items[1]), place - first));
        });
        self.emit(kernel, Some("ranks")).ok().map(|()| earlier)
    }

    /// Has each store to an array made only by the last iteration that would make it.
    fn let_last_store_win(&mut self, root: &mut For, array: ArrayId) -> Option<()> {
        let (is_own, mut blocks) =
            (|stmt: &Stmt| matches!(stmt, Stmt::Store(place, _) if place.array == array), 0);
        each_block(&mut root.body, &mut |block| blocks += usize::from(block.iter().any(is_own)));
        (blocks == 1
            || accesses(&root.body).iter().all(|access| access.0.array != array || access.0.path.is_empty()))
        .then_some(())?;

        let (len, turn) = (self.span(array), self.draft.kernel.cast(Scalar::U32, Expr::Var(root.counter)));
        let last = self.column("last", Scalar::U32, &len);
        let clear = self.repeat(&len, |_, index, body| {
            body.push(Stmt::Store(last.at(index), Expr::Const(Scalar::U32, 0)))
        });
        self.emit(clear, Some("clear")).ok()?;
        let mut claims = root.clone();
        low::walk_mut(&mut claims.body, &mut |stmt| match stmt {
            Stmt::Store(place, _) if place.array == array => {
                *stmt = Stmt::Atomic(Reducer::Max, last.at(&place.index), turn.clone())
            }
            _ => {}
        });
        claims.body = self.rehearsal(&claims, Some(last.0));
        self.tidy(&mut claims, Draft::sweep);
        self.emit(claims, Some("claims")).ok()?;

        low::expand(&mut root.body, &mut |stmt, out| match &stmt {
            Stmt::Store(place, _) if place.array == array => {
                let winner = self.fetch(last, &place.index, out);
                out.push(Stmt::when(winner.binary(BinaryOp::Eq, turn.clone()), vec![stmt]));
            }
            _ => out.push(stmt),
        });
        self.vouched.push(array);
        Some(())
    }

    /// The last iteration of each bin moves its cursor for all.
    fn advance_cursors(
        &mut self,
        cursors: &Cursors,
        [keys, order, earlier]: [Column; 3],
        count: &Expr,
    ) -> Option<()> {
        let kernel = self.repeat(count, |this, place, body| {
            let after = place.clone() + Expr::usize(1);
            let next = after.clone().combine(Reducer::Min, count.clone() - Expr::usize(1));
            let items = [place, &next].map(|place| this.fetch_index(order, place, body));
            let [key, following] = items.each_ref().map(|item| this.fetch_index(keys, item, body));
            let (cursor, mut advance) =
                (Place::element(cursors.array, key.clone() - Expr::usize(1), cursors.ty), Vec::new());
            let (first, turns) = (
                this.draft.define(cursor.load(), &mut advance),
                this.fetch(earlier, &items[0], &mut advance),
            );
            advance.push(Stmt::Store(
                cursor,
                this.advanced(cursors, first, turns + Expr::Const(Scalar::U32, 1)),
            ));
            let is_last =
                key.clone().binary(BinaryOp::Ne, following) | after.binary(BinaryOp::Eq, count.clone());
            body.push(Stmt::when(is_last & key.binary(BinaryOp::Gt, Expr::usize(0)), advance));
        });
        self.emit(kernel, Some("cursors")).ok()
    }
}
