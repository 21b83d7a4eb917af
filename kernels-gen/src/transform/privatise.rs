//! Gives each iteration its own copy of a scratch array, which it writes before it reads. The last iteration's copy
//! goes to the array itself.

use super::edit::{Definitions, rewrite_places};
use super::planner::Planner;
use crate::analysis::affine::{Forms, Polynomial};
use crate::analysis::effects::{Access, Effects, accesses, mentions_any, tainted};
use crate::analysis::prove::Conflict;
use crate::ir::BinaryOp;
use crate::low::{self, ArrayId, Expr, For, Place, Space, Stmt};
use crate::types::{Scalar, Type};

/// An array is not copied for a few iterations if it is longer than this. The loops over it are kernels instead.
const SHORT: u64 = 4096;

/// Consecutive elements, in expressions that can be evaluated before the loop.
#[derive(Clone)]
struct Run {
    start: Expr,
    len: Expr,
}

impl Planner<'_> {
    pub(super) fn privatise_arrays(&mut self, mut root: For, conflicts: &[Conflict]) -> Option<()> {
        let effects = Effects::of(&root.body);
        let is_result = |array: &ArrayId| conflicts.iter().all(|conflict| conflict.array != *array);
        (effects.reduces || effects.changed.iter().any(is_result)).then_some(())?;
        let mut is_changed = false;
        for &Conflict { array, .. } in
            conflicts.iter().filter(|conflict| effects.loaded.contains(&conflict.array))
        {
            let private = self.attempt(&root, |this, mut root| {
                let whole = root.clone();
                this.privatise(&whole, &mut root, array, Expr::TRUE, Expr::usize(1))?;
                this.confirms(&root).map(|()| root)
            });
            is_changed |= private.map(|private| root = private).is_some();
        }
        is_changed.then_some(())?;
        self.traits.is_transformed = true;
        self.show("privatise_arrays", &root);
        self.schedule(root).ok()
    }

    /// `is_last` says that the loops round `repeat` are in their last iterations, of which there are `outer` in all.
    fn privatise(
        &mut self,
        root: &For,
        repeat: &mut For,
        array: ArrayId,
        is_last: Expr,
        outer: Expr,
    ) -> Option<()> {
        let all = Definitions::of(&[Stmt::For(root.clone())]);
        let count = all.lift(&repeat.count, &[]).filter(|_| Effects::of(&repeat.body).jumps.is_empty())?;
        let is_last =
            is_last & (Expr::Var(repeat.counter) + Expr::usize(1)).binary(BinaryOp::Eq, count.clone());
        let outer = outer * count;
        let touches =
            |stmt: &Stmt| accesses(std::slice::from_ref(stmt)).iter().any(|access| access.0.array == array);
        let mut users = repeat.body.iter_mut().filter(|stmt| touches(stmt));
        if let (Some(Stmt::For(inner)), None) = (users.next(), users.next()) {
            return self.privatise(root, inner, array, is_last, outer);
        }
        let mut paths: Vec<Place> = Vec::new();
        for (place, access) in accesses(&repeat.body).into_iter().filter(|access| access.0.array == array) {
            (access != Access::Atomic && place.has_constant_path()).then_some(())?;
            paths.extend(paths.iter().all(|known| known.path != place.path).then(|| place.clone()));
        }
        let name = self.draft.kernel.arrays[array.0].name.clone();
        self.notes.push(format!("gives each iteration its own `{name}`"));
        paths
            .iter()
            .try_for_each(|like| self.privatise_path(root, &all, &mut repeat.body, like, &is_last, &outer))
    }

    fn privatise_path(
        &mut self,
        root: &For,
        all: &Definitions,
        body: &mut Vec<Stmt>,
        like: &Place,
        is_last: &Expr,
        outer: &Expr,
    ) -> Option<()> {
        let is_own = |place: &Place| place.array == like.array && place.path == like.path;
        let mut forms = Forms::exact(&self.draft.kernel, &root.body);
        let (data, span) =
            (tainted(&root.body, |value| matches!(value, Expr::Load(_))), self.span(like.array));
        let inside = |run: &Run, index: &Expr| match mentions_any(index, &data) {
            // Only its bounds check says where such an element is.
            true => {
                run.start.clone().binary(BinaryOp::Eq, Expr::usize(0))
                    & span.clone().binary(BinaryOp::Le, run.len.clone())
            }
            false => (index.clone() - run.start.clone()).binary(BinaryOp::Lt, run.len.clone()),
        };
        let mut written: Option<Run> = None;
        for stmt in body.iter_mut() {
            let mut known = Vec::new();
            let mut block = vec![stmt.clone()];
            self.guard_loads(&mut block, &is_own, &mut known, &mut forms, &|index| {
                written.as_ref().map(|run| inside(run, index))
            })?;
            if let Some(run) = covered(stmt, &is_own, all, &mut forms) {
                written = Some(match written {
                    Some(before)
                        if forms.of(&(before.start.clone() + before.len.clone())) == forms.of(&run.start) =>
                    {
                        Run { len: before.len + run.len, ..before }
                    }
                    before => before.unwrap_or(run),
                });
            }
            *stmt = if block.len() == 1 { block.remove(0) } else { Stmt::when(Expr::TRUE, block) };
        }
        splice_unconditional(body);
        let mut written = written?;
        written.len.simplify();
        let len = self.value(&written.len).unwrap_or(SHORT);
        (len <= SHORT || self.value(outer).is_some_and(|iterations| iterations >= len / 16)).then_some(())?;
        let room = written.len.leaf().unwrap_or(len.checked_next_power_of_two()?).max(1);
        let name = format!("{}_own", self.draft.kernel.arrays[like.array.0].name);
        let own = self.array(name, Type::Scalar(like.ty), Space::Private(room as usize));
        low::expand(body, &mut |stmt, out| {
            if let Stmt::Store(place, _) = &stmt
                && is_own(place)
            {
                out.push(self.assume(inside(&written, &place.index)));
            }
            out.push(stmt);
        });
        rewrite_places(body, &mut |place| {
            if is_own(place) {
                *place = Place::element(own, place.index.clone() - written.start.clone(), like.ty);
            }
        });
        let (counter, mut copy) = (self.draft.var("index", Scalar::U64), Vec::new());
        let value =
            self.draft.define(Expr::Load(Place::element(own, Expr::Var(counter), like.ty).into()), &mut copy);
        copy.push(Stmt::Store(Place { index: written.start + Expr::Var(counter), ..like.clone() }, value));
        let copy = For::new(self.draft.label(), counter, written.len.clone(), copy);
        let fits = self.assume(written.len.binary(BinaryOp::Le, Expr::usize(room)));
        body.splice(0..0, [fits, Stmt::DeclareArray(own)]);
        body.push(Stmt::when(is_last.clone(), vec![Stmt::For(copy)]));
        Some(())
    }

    /// Assumes of each load that its element has been written, unless the same statements have just stored to it.
    fn guard_loads(
        &mut self,
        body: &mut Vec<Stmt>,
        is_own: &dyn Fn(&Place) -> bool,
        stored: &mut Vec<Polynomial>,
        forms: &mut Forms,
        is_written: &dyn Fn(&Expr) -> Option<Expr>,
    ) -> Option<()> {
        let enclosing = stored.len();
        for mut stmt in std::mem::take(body) {
            match &stmt {
                Stmt::Store(place, _) if is_own(place) => stored.push(forms.of(&place.index)),
                Stmt::Let(_, Expr::Load(place))
                    if is_own(place) && !stored.contains(&forms.of(&place.index)) =>
                {
                    body.push(self.assume(is_written(&place.index)?));
                }
                _ => {}
            }
            stmt.blocks_mut()
                .try_for_each(|block| self.guard_loads(block, is_own, stored, forms, is_written))?;
            body.push(stmt);
        }
        stored.truncate(enclosing);
        Some(())
    }
}

/// A statement that became several stands under a condition that always holds, until it is spliced in here.
fn splice_unconditional(body: &mut Vec<Stmt>) {
    for stmt in std::mem::take(body) {
        match stmt {
            Stmt::If { condition: Expr::TRUE, then, .. } => body.extend(then),
            _ => body.push(stmt),
        }
    }
}

/// The elements that a statement is sure to store to.
fn covered(
    stmt: &Stmt,
    is_own: &dyn Fn(&Place) -> bool,
    all: &Definitions,
    forms: &mut Forms,
) -> Option<Run> {
    fn find<'s>(
        stmt: &'s Stmt,
        is_own: &dyn Fn(&Place) -> bool,
        loops: &mut Vec<&'s For>,
    ) -> Option<&'s Place> {
        match stmt {
            Stmt::Store(place, _) => Some(place).filter(|place| is_own(place)),
            Stmt::For(inner) if Effects::of(&inner.body).jumps.is_empty() => {
                let place = inner.body.iter().find_map(|stmt| find(stmt, is_own, loops))?;
                loops.push(inner);
                Some(place)
            }
            _ => None,
        }
    }
    let mut loops = Vec::new();
    let (place, mut len) = (find(stmt, is_own, &mut loops)?, Expr::usize(1));
    for inner in &loops {
        (forms.stride(&place.index, inner.counter)? == forms.of(&len)).then_some(())?;
        len = len * all.lift(&inner.count, &[])?;
    }
    let first: Vec<_> = loops.iter().map(|inner| (inner.counter, Expr::usize(0))).collect();
    Some(Run { start: all.lift(&place.index, &first)?, len })
}
