//! Proves that iterations keep apart where they store at running counters, as in `out[count] = x; count += 1`.
//!
//! A counter that moves one way never returns to the places that it has stepped over. Several may fill one array, as in a
//! partition. Their ends are then counted first, and if their stretches overlap, the host runs the user's own loop.

use super::edit::{defines, each_block};
use super::planner::Planner;
use crate::analysis::affine::{Forms, Polynomial};
use crate::analysis::effects::{Access, Effects, accesses};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, ArrayId, Expr, For, Place, Stmt, VarId};
use crate::types::Scalar;

/// A block that moves a counter on from `start` by `step`.
struct Run {
    start: VarId,
    step: Expr,
    block: Vec<Stmt>,
}

struct Counter {
    var: VarId,
    runs: Vec<Run>,
    is_falling: bool,
}

/// Where a store lies, with the counter's lower value in its run taken as 0.
struct Margins {
    /// Elements for each unit of the counter.
    scale: i64,
    first: i64,
    /// Its last element, counted from the counter's higher value.
    last: i64,
}

impl Planner<'_> {
    /// Vouches for each array that is only stored to, and only where the `counters` step.
    pub(super) fn keep_stores_apart(&mut self, root: &mut For, counters: &[VarId]) {
        for &var in counters {
            for array in Effects::of(&root.body).changed {
                _ = self
                    .attempt(root, |this, root| this.compact_from_copy(root, array, var))
                    .map(|copied| *root = copied);
            }
        }
        let counters: Vec<_> = counters.iter().filter_map(|&var| self.counter(&mut root.body, var)).collect();
        for array in Effects::of(&root.body).changed {
            let all = accesses(&root.body).into_iter().filter(|access| access.0.array == array).count();
            let fillers: Vec<_> = counters
                .iter()
                .filter_map(|counter| Some((counter, self.margins(&root.body, counter, array)?)))
                .filter(|(_, stores)| !stores.is_empty())
                .collect();
            let stores: Vec<_> = fillers.iter().flat_map(|filler| &filler.1).collect();
            let are_apart = stores.len() == all
                && stores.iter().all(|a| stores.iter().all(|b| a.scale == b.scale && a.last < b.first));
            let separate =
                |this: &mut Self, root| this.check_stretches(&root, fillers.iter().map(|filler| filler.0));
            if are_apart && (fillers.len() == 1 || self.attempt(root, separate).is_some()) {
                self.vouched.push(array);
            }
        }
    }

    /// Has each block update a counter once, at its end. Absent if the counter may move both ways.
    fn counter(&mut self, body: &mut Vec<Stmt>, var: VarId) -> Option<Counter> {
        let mut runs = Vec::new();
        each_block(body, &mut |block| {
            if let Some(step) = self.step(block, var) {
                let (start, mut rest) = (self.draft.var_like(var), std::mem::take(block));
                self.unroll_updates(&mut rest, var, Expr::Var(start));
                runs.push(Run { start, step: step.clone(), block: rest.clone() });
                *block = [
                    &[Stmt::Let(start, Expr::Var(var))],
                    &rest[..],
                    &[Stmt::Assign(var, Expr::Var(var) + step)],
                ]
                .concat();
            }
        });
        let (mut forms, mut updates) = (Forms::likely(&self.draft.kernel, body), 0);
        low::walk(body, &mut |stmt| {
            updates += usize::from(matches!(stmt, Stmt::Assign(own, _) if *own == var))
        });
        let steps: Vec<_> = runs.iter().map(|run| forms.of(&run.step)).collect();
        let is_rising = steps.iter().all(|step| {
            step.terms().all(|term| term.1 > 0) && (step.as_constant().is_some() || !self.ty(var).is_signed())
        });
        let is_falling = steps.iter().all(|step| step.as_constant().is_some_and(|step| step < 0));
        (updates == runs.len() && (is_rising || is_falling)).then_some(Counter { var, runs, is_falling })
    }

    /// Those of each store to an array in a counter's runs. Absent if one is not at the counter.
    fn margins(&self, body: &[Stmt], counter: &Counter, array: ArrayId) -> Option<Vec<Margins>> {
        let (mut forms, mut loops) = (Forms::likely(&self.draft.kernel, body), Vec::new());
        low::walk(body, &mut |stmt| {
            loops.extend(if let Stmt::For(inner) = stmt { Some(inner) } else { None })
        });
        let mut of = |run: &Run, place: &Place| {
            let (scale, rest) = forms.of(&place.index).along(forms.var(run.start))?;
            let (mut first, mut last) = (rest.clone(), rest);
            for inner in loops.iter().filter(|inner| defines(&run.block, inner.counter)) {
                let (stride, others) = first.along(forms.var(inner.counter))?;
                let by = Polynomial::constant(stride.as_constant().filter(|stride| *stride >= 0)?);
                let steps = forms.of(&inner.count).minus(&Polynomial::constant(1));
                (first, last) = (others, last.along(forms.var(inner.counter))?.1.plus(&by.times(&steps)));
            }
            let ahead = if counter.is_falling { &mut first } else { &mut last };
            *ahead = ahead.minus(&scale.times(&forms.of(&run.step)));
            let scale = scale.as_constant().filter(|scale| *scale > 0)?;
            Some(Margins { scale, first: first.as_constant()?, last: last.as_constant()? })
        };
        let mut margins = Vec::new();
        for run in &counter.runs {
            let own: Vec<_> =
                accesses(&run.block).into_iter().filter(|access| access.0.array == array).collect();
            // Only its stores show that a step from the data does not wrap round to go backwards.
            (!own.is_empty() || run.step.leaf().is_some()).then_some(())?;
            for (place, access) in own {
                margins.push(of(run, place).filter(|_| access == Access::Store)?);
            }
        }
        Some(margins)
    }

    fn check_stretches<'c>(&mut self, root: &For, counters: impl Iterator<Item = &'c Counter>) -> Option<()> {
        let (mut stretches, mut are_apart) = (Vec::<[Expr; 2]>::new(), Expr::TRUE);
        for &Counter { var, is_falling, .. } in counters {
            let (start, terms) =
                (self.start_of(var), self.terms(root, &self.carried(root), var, Reducer::Add)?);
            let end = self.count_first(root, start.clone(), &terms).ok()?;
            let ends = if is_falling { [end, start] } else { [start, end] };
            let [low, high] = ends.map(|end| self.draft.kernel.cast(Scalar::I64, end));
            let at_most = |a: &Expr, b: &Expr| a.clone().binary(BinaryOp::Le, b.clone());
            are_apart = stretches.iter().fold(are_apart & at_most(&low, &high), |all, [from, to]| {
                all & (at_most(&high, from) | at_most(to, &low))
            });
            stretches.push([low, high]);
        }
        let check = self.repeat(&Expr::usize(1), |this, _, body| body.push(this.give_up_unless(are_apart)));
        self.emit(check, Some("apart")).ok()
    }
}
