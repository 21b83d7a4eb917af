//! Keeps an element that an inner loop updates in a variable, loading it before the loop and storing it after.

use super::edit::{Definitions, each_block};
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Access, Effects, accesses};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, For, Label, Place, Step, Stmt};

impl Planner<'_> {
    pub(super) fn promote_elements(&mut self, root: &mut For) {
        // Outer loops first, so that a whole nest sums into one variable.
        let mut labels = Vec::new();
        low::walk(&root.body, &mut |stmt| match stmt {
            Stmt::For(inner) if !inner.parallel && !inner.clauses.vector => labels.push(inner.label),
            _ => {}
        });
        let mut is_changed = false;
        for label in labels {
            let mut tried = 0;
            while let Some(candidate) = self.candidates(root, label).into_iter().nth(tried) {
                let promoted = self.attempt(root, |this, mut root| {
                    this.promote(&mut root, label, &candidate)?;
                    // The store now happens even if the loop is empty, where it might meet another iteration's.
                    this.confirms(&root).filter(|()| this.is_independent(&root)).map(|()| root)
                });
                match promoted {
                    Some(promoted) => (*root, is_changed) = (promoted, true),
                    None => tried += 1,
                }
            }
        }
        if is_changed {
            self.drop_overwritten_stores(root);
            self.show("promote_elements", root);
        }
    }

    /// The global elements that the loop stores to whatever its counter, each with an index for outside the loop.
    fn candidates(&self, root: &For, label: Label) -> Vec<(Place, Place)> {
        let mut found = Vec::new();
        low::walk(&root.body, &mut |stmt| {
            let Stmt::For(inner) = stmt else { return };
            if inner.label != label || !Effects::of_one(stmt).jumps.is_empty() {
                return;
            }
            let definitions = Definitions::of(std::slice::from_ref(stmt));
            for (place, _) in accesses(&inner.body)
                .into_iter()
                .filter(|access| access.1 == Access::Store && self.is_global(access.0.array))
            {
                let is_fixed = place.has_constant_path();
                let index = definitions.lift(&place.index, &[]).filter(|_| is_fixed);
                found.extend(index.map(|index| (place.clone(), Place { index, ..place.clone() })));
            }
        });
        found
    }

    fn promote(&mut self, root: &mut For, label: Label, (inside, outside): &(Place, Place)) -> Option<()> {
        let mut forms = Forms::exact(&self.draft.kernel, &root.body);
        let (element, span) = (forms.of(&inside.index), self.span(inside.array));
        let total =
            self.draft.var(format!("{}_item", self.draft.kernel.arrays[inside.array.0].name), inside.ty);
        let mut is_sound = true;
        low::expand(&mut root.body, &mut |mut stmt, out| {
            let inner = match &mut stmt {
                Stmt::For(inner) if inner.label == label => inner,
                _ => return out.push(stmt),
            };
            low::expand(&mut inner.body, &mut |stmt, out| {
                let place = match &stmt {
                    Stmt::Let(_, Expr::Load(place)) => &**place,
                    Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => place,
                    _ => return out.push(stmt),
                };
                let differs = |(a, b): (&Step, &Step)| {
                    a != b && !matches!(b, Step::Element(index) if index.leaf().is_none())
                };
                if place.array != inside.array || inside.path.iter().zip(&place.path).any(differs) {
                    return out.push(stmt);
                }
                if forms.of(&place.index) != element {
                    out.push(self.assume(place.index.clone().binary(BinaryOp::Ne, outside.index.clone())));
                    return out.push(stmt);
                }
                is_sound &= place.path == inside.path && !matches!(stmt, Stmt::Atomic(..));
                out.push(match stmt {
                    Stmt::Store(_, value) => Stmt::Assign(total, value),
                    _ => Stmt::Let(stmt.defined().first().copied().unwrap_or(total), Expr::Var(total)),
                });
            });
            out.push(self.assume(outside.index.clone().binary(BinaryOp::Lt, span.clone())));
            let start = self.draft.define(outside.load(), out);
            out.extend([Stmt::Declare(total, start), stmt]);
            let end = self.draft.define(Expr::Var(total), out);
            out.push(Stmt::Store(outside.clone(), end));
        });
        is_sound.then_some(())
    }

    /// Adds up what an inner loop adds atomically to one element, which then takes one atomic after the loop.
    pub(super) fn promote_atomics(&mut self, root: &mut For) {
        low::expand(&mut root.body, &mut |mut stmt, out| {
            if !matches!(stmt, Stmt::For(_)) || !Effects::of_one(&stmt).jumps.is_empty() {
                return out.push(stmt);
            }
            let (definitions, mut totals) = (Definitions::of(std::slice::from_ref(&stmt)), Vec::new());
            low::walk_mut(std::slice::from_mut(&mut stmt), &mut |stmt| {
                if let Stmt::Atomic(Reducer::Add, place, term) = stmt
                    && place.has_constant_path()
                    && let Some(index) = definitions.lift(&place.index, &[])
                {
                    let name = format!("{}_term", self.draft.kernel.arrays[place.array.0].name);
                    let total = self.draft.var(name, place.ty);
                    totals.push((total, Place { index, ..place.clone() }));
                    *stmt = Stmt::Assign(total, Expr::Var(total) + term.clone());
                }
            });
            let nothing = |place: &Place| Expr::identity(Reducer::Add, place.ty);
            out.extend(totals.iter().map(|(total, place)| Stmt::Declare(*total, nothing(place))));
            out.push(stmt);
            for (total, place) in totals {
                // An element that the loop has not added to may not be there at all.
                let total = self.draft.define(Expr::Var(total), out);
                let is_touched =
                    total.clone().bits(place.ty).binary(BinaryOp::Ne, nothing(&place).bits(place.ty));
                let is_within = place.index.clone().binary(BinaryOp::Lt, self.span(place.array));
                out.push(Stmt::when(is_touched & is_within, vec![Stmt::Atomic(Reducer::Add, place, total)]));
            }
        });
    }

    /// `c[k] = 0.0` before a sum into `c[k]` is no longer needed once the sum starts from that value.
    pub(super) fn drop_overwritten_stores(&mut self, root: &mut For) {
        let mut forms = Forms::exact(&self.draft.kernel, &root.body);
        each_block(&mut root.body, &mut |block| {
            // The places that are stored to further on, with no way to look at them or to leave in between.
            let mut doomed: Vec<(Place, _)> = Vec::new();
            for n in (0..block.len()).rev() {
                if let Stmt::Let(var, Expr::Load(place)) = &block[n]
                    && let Some(value) = last_stored(&block[..n], place, &mut forms)
                {
                    block[n] = Stmt::Let(*var, value);
                }
                let effects = Effects::of_one(&block[n]);
                doomed
                    .retain(|(place, _)| effects.jumps.is_empty() && !effects.loaded.contains(&place.array));
                if let Stmt::Store(place, _) = &block[n] {
                    let element = forms.of(&place.load());
                    if doomed.iter().any(|known| known.1 == element) {
                        block.remove(n);
                    } else {
                        doomed.push((place.clone(), element));
                    }
                }
            }
        });
    }
}

/// What the last of some statements to change the array stored at `place`, if it stored there.
fn last_stored(before: &[Stmt], place: &Place, forms: &mut Forms) -> Option<Expr> {
    let last = before.iter().rfind(|stmt| Effects::of_one(stmt).changed.contains(&place.array))?;
    let Stmt::Store(stored, value) = last else { return None };
    let mut element = |place: &Place| forms.of(&place.load());
    (element(stored) == element(place)).then(|| value.clone())
}
