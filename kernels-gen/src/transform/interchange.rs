//! Moves an inner loop outside everything round it, joining the loops of the same count that stand side by side.
//!
//! `for j { c[j] = 0 } for k { for j { c[j] += .. } }` becomes `for j { c[j] = 0; for k { c[j] += .. } }`. For any one
//! `j` the statements keep their order, so the result is right if its iterations are independent. No other test is needed.

use super::edit::{Definitions, breaks, once};
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Access, Effects, accesses};
use crate::analysis::prove::Conflict;
use crate::ir::BinaryOp;
use crate::low::{self, Expr, For, Stmt, VarId};

/// How many loops that might be moved can be passed over for one inside them.
pub const DEEPEST: usize = 2;

struct Hoister<'h> {
    forms: Forms,
    definitions: &'h Definitions,
    /// The counters of the loops that it has gone into.
    crossed: Vec<(VarId, Expr)>,
    /// The new loop's counter and count.
    axis: Option<(VarId, Expr)>,
    joined: usize,
    is_nested: bool,
    /// Whether it has assumed that some loop has the new one's count.
    has_assumed: bool,
}

impl Planner<'_> {
    /// A loop that is not independent may hold one that is, such as that over the columns that it sums.
    pub(super) fn interchange_root(&mut self, mut root: For, _: &[Conflict]) -> Option<()> {
        let mut forms = Forms::exact(&self.draft.kernel, &root.body);
        // If no element that it touches depends on its counter, this is a time loop, and is left alone.
        let is_swept = |(place, _): &(&low::Place, Access)| {
            let element = forms.of(&place.load());
            self.is_global(place.array) && forms.varies_with(&element, root.counter)
        };
        accesses(&root.body).iter().any(is_swept).then_some(())?;
        self.strip_checks(&mut root)?;
        let body = [Stmt::For(For { parallel: false, ..root.clone() })];
        let outer = (0..=DEEPEST).find_map(|depth| {
            self.attempt(&root, |this, _| {
                let (check, outer) = this.hoist(&body, &body, depth, true)?;
                (check.is_none() || this.value(&outer.count) != Some(0)).then_some(())?;
                this.setup.extend(check);
                this.conflicts(&outer).is_empty().then_some(())?;
                this.confirms(&outer).map(|()| outer)
            })
        })?;
        self.traits.is_transformed = true;
        self.notes.push("an inner loop has been moved outside it, since that one is independent".into());
        self.show("interchange", &outer);
        self.launch(outer).ok()
    }

    /// One loop that does the work of `body`, made of those that are `depth` below the outermost that could be moved.
    /// `scope` is all the code that defines their variables. If `is_root`, the body is a loop that stays inside.
    /// What the new loop assumes is checked only if it runs, so it may come with a check of that, to stand before it.
    pub(super) fn hoist(
        &mut self,
        body: &[Stmt],
        scope: &[Stmt],
        depth: usize,
        is_root: bool,
    ) -> Option<(Option<Stmt>, For)> {
        let keeps_order = |stmt: &Stmt| match stmt {
            Stmt::For(For { clauses, .. }) => clauses.seq || clauses.gang || clauses.vector,
            _ => matches!(stmt, Stmt::Best { .. } | Stmt::Scan { .. }),
        };
        (!low::any(body, &keeps_order) && Effects::of(body).jumps.is_empty()).then_some(())?;
        let (forms, definitions) = (Forms::exact(&self.draft.kernel, scope), &Definitions::of(body));
        let mut hoister = Hoister {
            forms,
            definitions,
            crossed: Vec::new(),
            axis: None,
            joined: 0,
            is_nested: false,
            has_assumed: false,
        };
        let body = self.sink(body, &mut hoister, depth, is_root)?;
        let (counter, count) = hoister.axis.filter(|_| hoister.joined > 1 || hoister.is_nested)?;
        let runs =
            hoister.has_assumed.then(|| self.assume(Expr::usize(0).binary(BinaryOp::Lt, count.clone())));
        Some((runs, For { parallel: true, ..For::new(self.draft.label(), counter, count, body) }))
    }

    /// `body` as one iteration of the new loop. What stands outside the old ones is done again in each.
    fn sink(
        &mut self,
        body: &[Stmt],
        hoister: &mut Hoister,
        depth: usize,
        is_root: bool,
    ) -> Option<Vec<Stmt>> {
        let mut out = Vec::new();
        for stmt in body {
            let effects = Effects::of_one(stmt);
            match stmt {
                _ if !self.acts(&effects) => out.push((!effects.has_loops).then(|| stmt.clone())?),
                Stmt::For(inner) => {
                    let is_axis = !is_root && self.is_axis(inner, &effects, &mut hoister.forms);
                    if is_axis && depth == 0 {
                        self.join(inner, hoister, &mut out)?;
                    } else {
                        hoister.crossed.push((inner.counter, Expr::usize(0)));
                        let body = self.sink(&inner.body, hoister, depth - usize::from(is_axis), false)?;
                        hoister.is_nested = true;
                        out.push(Stmt::For(For { body, parallel: false, ..inner.clone() }));
                    }
                }
                Stmt::If { condition, then, otherwise } => {
                    let [then, otherwise] =
                        [then, otherwise].map(|branch| self.sink(branch, hoister, depth, false));
                    out.push(Stmt::If { condition: condition.clone(), then: then?, otherwise: otherwise? });
                }
                Stmt::Block(label, body) => {
                    out.push(Stmt::Block(*label, self.sink(body, hoister, depth, false)?))
                }
                _ => return None,
            }
        }
        Some(out)
    }

    /// Whether a loop passes nothing on in variables, and stores to other elements in each iteration.
    fn is_axis(&self, inner: &For, effects: &Effects, forms: &mut Forms) -> bool {
        let mut stores = accesses(&inner.body)
            .into_iter()
            .filter(|access| access.1 == Access::Store && self.is_global(access.0.array));
        let is_closed =
            effects.assigned.is_empty() && effects.changed.iter().all(|&array| self.is_global(array));
        is_closed
            && effects.jumps.is_empty()
            && !breaks(&inner.body, inner.label)
            && stores.all(|(place, _)| {
                let element = forms.of(&place.load());
                forms.varies_with(&element, inner.counter)
            })
    }

    fn join(&mut self, inner: &For, hoister: &mut Hoister, out: &mut Vec<Stmt>) -> Option<()> {
        if hoister.axis.is_none() {
            hoister.axis = Some((
                self.draft.var_like(inner.counter),
                hoister.definitions.lift(&inner.count, &hoister.crossed)?,
            ));
        }
        let (counter, count) = hoister.axis.clone()?;
        if hoister.forms.of(&inner.count) != hoister.forms.of(&count) {
            let form = hoister.forms.of(&inner.count);
            hoister.crossed.iter().all(|outer| !hoister.forms.varies_with(&form, outer.0)).then_some(())?;
            hoister.has_assumed = true;
            out.push(self.assume(inner.count.clone().binary(BinaryOp::Eq, count)));
        }
        hoister.joined += 1;
        out.push(Stmt::Let(inner.counter, Expr::Var(counter)));
        out.extend(once(inner.label, inner.body.clone()));
        Some(())
    }
}
