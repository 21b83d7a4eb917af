//! Turns what passes between iterations through memory into variables, where the passes for those can deal with it.

use super::accumulate::Accumulations;
use super::edit::Definitions;
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Access, Effects, accesses};
use crate::low::{self, Expr, For, Place, Stmt};

/// More elements than this are left to atomics.
const MOST_ELEMENTS: usize = 64;

impl Planner<'_> {
    /// `sums[0] += x` is a reduction, whose total the host stores.
    pub(super) fn reduce_into_fixed_elements(&mut self, root: &mut For) {
        for array in Effects::of(&root.body)
            .changed
            .into_iter()
            .filter(|&array| self.is_global(array))
            .collect::<Vec<_>>()
        {
            let definitions = Definitions::of(&root.body);
            let mut forms = Forms::exact(&self.draft.kernel, &root.body);
            let mut elements: Vec<(Place, _)> = Vec::new();
            let mut positions = Vec::new();
            let own = accesses(&root.body).into_iter().filter(|access| access.0.array == array);
            let are_fixed = own.map(|access| access.0).all(|place| {
                let Some(index) =
                    definitions.lift(&place.index, &[]).filter(|index| !index.mentions(root.counter))
                else {
                    return false;
                };
                let form = forms.of(&place.index);
                let known = elements.iter().position(|(known, at)| *at == form && known.path == place.path);
                positions.push(known.unwrap_or(elements.len()));
                // Elements that are a constant apart are surely not the same.
                let is_apart =
                    elements.first().is_none_or(|(_, first)| form.minus(first).as_constant().is_some());
                elements.extend(known.is_none().then(|| (Place { index, ..place.clone() }, form)));
                is_apart && place.has_constant_path() && elements.len() <= MOST_ELEMENTS
            });
            if !are_fixed || Accumulations::find(self, root.clone(), array).is_none() {
                continue;
            }
            let name = self.draft.kernel.arrays[array.0].name.clone();
            let mut totals = Vec::new();
            for (place, _) in elements {
                let start = self.draft.define(place.load(), &mut self.setup);
                totals.push(self.host_var(&name, start));
                self.stores.push(Stmt::Store(place, Expr::Var(totals[totals.len() - 1])));
            }
            let mut totals = positions.into_iter().map(|position| totals[position]);
            low::walk_mut(&mut root.body, &mut |stmt| match stmt {
                Stmt::Let(var, Expr::Load(place)) if place.array == array => {
                    *stmt = Stmt::Let(*var, Expr::Var(totals.next().expect(LISTED)))
                }
                Stmt::Store(place, value) if place.array == array => {
                    *stmt = Stmt::Assign(totals.next().expect(LISTED), value.clone())
                }
                _ => {}
            });
        }
    }

    /// `a[i] += a[i - 1]` keeps a running total. Absent if no iteration loads just what the one before it stored.
    pub(super) fn carry_previous_elements(&mut self, root: &mut For) -> Option<()> {
        let effects = Effects::of(&root.body);
        let (definitions, mut forms) =
            (Definitions::of(&root.body), Forms::exact(&self.draft.kernel, &root.body));
        let mut found = Vec::new();
        for (stored, stmt) in root.body.iter().enumerate().filter(|_| effects.jumps.is_empty()) {
            let Stmt::Store(place, _) = stmt else { continue };
            let is_alike = |other: &Place| other.array == place.array && other.path == place.path;
            let stores = accesses(&root.body)
                .into_iter()
                .filter(|access| is_alike(access.0) && access.1 != Access::Load);
            let is_regular = stores.count() == 1
                && definitions.lift(&place.index, &[]).is_some()
                && self.is_global(place.array);
            let is_plain = place.has_constant_path();
            let Some(stride) = forms.stride(&place.index, root.counter).filter(|_| is_regular && is_plain)
            else {
                continue;
            };
            let previous = forms.of(&place.index).minus(&stride);
            for (loaded, stmt) in root.body[..stored].iter().enumerate() {
                match stmt {
                    Stmt::Let(_, Expr::Load(other))
                        if is_alike(other)
                            && stride.as_constant() != Some(0)
                            && forms.of(&other.index) == previous =>
                    {
                        let index = definitions.lift(&other.index, &[(root.counter, Expr::usize(0))])?;
                        found.push((loaded, stored, Place { index, ..(**other).clone() }));
                    }
                    _ => {}
                }
            }
        }
        (!found.is_empty()).then_some(())?;
        let mut updates = Vec::new();
        for (loaded, stored, first) in found {
            let name = self.draft.kernel.arrays[first.array.0].name.clone();
            let start = self.draft.define(Expr::Load(first.into()), &mut self.setup);
            let running = self.host_var(&name, start);
            if let Stmt::Let(_, value) = &mut root.body[loaded] {
                *value = Expr::Var(running);
            }
            if let Stmt::Store(_, value) = &root.body[stored] {
                updates.push(Stmt::Assign(running, value.clone()));
            }
        }
        root.body.extend(updates);
        Some(())
    }
}

const LISTED: &str = "each access was listed";
