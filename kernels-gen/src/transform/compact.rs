//! Lets a loop compact an array in place, as in `if keep(a[i]) { a[kept] = a[i]; kept += 1 }`.
//!
//! The stores never overtake the loads, so every load sees the array as it was before the loop, and can read a copy.

use super::edit::{Definitions, rewrite_places, substitute};
use super::planner::Planner;
use crate::analysis::affine::{Forms, Polynomial};
use crate::analysis::effects::Effects;
use crate::ir::BinaryOp;
use crate::low::{self, ArrayId, Expr, For, Stmt, VarId};
use crate::types::Scalar;

impl Planner<'_> {
    pub(super) fn compact_from_copy(&mut self, mut root: For, array: ArrayId, kept: VarId) -> Option<For> {
        let (effects, whole) = (Effects::of(&root.body), [Stmt::For(root.clone())]);
        let suits = !effects.has_loops
            && effects.loaded.contains(&array)
            && self.is_global(array)
            && self.ty(kept) == Scalar::U64;
        suits.then_some(())?;
        let (definitions, mut forms) = (Definitions::of(&whole), Forms::exact(&self.draft.kernel, &whole));
        let (mut firsts, mut has_stored, mut has_stepped, mut is_so) = (Vec::new(), false, false, true);
        low::walk(&root.body, &mut |stmt| match stmt {
            Stmt::Let(_, Expr::Load(place)) if place.array == array => {
                is_so &=
                    !has_stored && forms.stride(&place.index, root.counter) == Some(Polynomial::constant(1));
                firsts.push(definitions.lift(&place.index, &[(root.counter, Expr::usize(0))]));
            }
            Stmt::Store(place, _) if place.array == array => {
                is_so &= !has_stepped && *definitions.meaning(&place.index) == Expr::Var(kept);
                has_stored = true;
            }
            Stmt::Assign(var, value) if *var == kept => {
                is_so &= !has_stepped && substitute(value, kept, &Expr::usize(0)).leaf() == Some(1);
                has_stepped = true;
            }
            _ => {}
        });
        is_so.then_some(())?;
        for first in firsts {
            let is_behind = self.start_of(kept).binary(BinaryOp::Le, first?);
            let check = self.assume(is_behind);
            self.setup.push(check);
        }
        let copy = self.copy_of(&root, array)?;
        low::walk_mut(&mut root.body, &mut |stmt| {
            if matches!(stmt, Stmt::Let(..)) {
                rewrite_places(std::slice::from_mut(stmt), &mut |place| {
                    place.array = if place.array == array { copy } else { place.array }
                });
            }
        });
        Some(root)
    }
}
