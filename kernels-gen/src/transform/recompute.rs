//! Has a stencil work out what it reads of a cheap loop's results, so that it no longer waits for that loop. The two can
//! then be fused, and an array that only passed between them never reaches memory.

use super::edit::{Definitions, duplicate, substitute};
use super::fuse::Rectangle;
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Access, Effects, accesses};
use crate::ir::BinaryOp;
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Intrinsic, Stmt, VarId};

/// What the copies of the first loop's body may add to an iteration of the second.
const MOST_LOADS: usize = 14;
const MOST_FLOAT_OPERATIONS: usize = 40;
/// How far a stencil reaches along an axis of a nest.
const REACH: u64 = 2;

impl Planner<'_> {
    /// `second` without its loads of what `first` stores. Absent if that would be wrong, or would not pay.
    pub(super) fn recompute(&mut self, first: &For, second: &For) -> Option<For> {
        let [a, b] = [first, second].map(|root| Effects::of(&root.body));
        let is_apart = a.loaded.is_disjoint(&(&a.changed | &b.changed)) && a.changed.is_disjoint(&b.changed);
        let uses = accesses(&second.body).iter().filter(|access| a.changed.contains(&access.0.array)).count();
        (is_apart && uses > 0).then_some(())?;
        let (mut first, mut second) = (first.clone(), second.clone());
        self.assume_faultless(&mut first).then_some(())?;
        let (producer, consumer) = (self.rectangle(first)?, self.rectangle(second.clone())?);
        self.is_cheap(&producer.body, uses).then_some(())?;
        let whole = self.nest_of(producer.clone());
        self.require_independence(&whole)?;

        let (definitions, mut is_whole) = (Definitions::of(&second.body), true);
        low::expand(&mut second.body, &mut |stmt, out| match &stmt {
            Stmt::Let(var, Expr::Load(place)) if a.changed.contains(&place.array) => {
                let index = written_out(&definitions, &place.index);
                let code = index.and_then(|index| {
                    self.work_out(*var, &low::Place { index, ..(**place).clone() }, &producer, &consumer)
                });
                is_whole &= code.is_some();
                out.extend(code.unwrap_or_default());
            }
            _ => out.push(stmt),
        });
        is_whole.then_some(())?;
        self.tidy(&mut second, Draft::simplify);
        self.confirms(&second).map(|()| second)
    }

    /// Whether these are statements in a straight line, of which this many copies cost less than a trip through memory.
    fn is_cheap(&self, body: &[Stmt], copies: usize) -> bool {
        let mut operations = 0;
        for stmt in body {
            stmt.exprs(&mut |whole| {
                whole.walk(&mut |expr| {
                    operations += match expr {
                        Expr::Call(Intrinsic::Math(function), _) if !function.is_exact() => {
                            MOST_FLOAT_OPERATIONS
                        }
                        Expr::Binary(BinaryOp::Div | BinaryOp::Rem, ..)
                        | Expr::Call(Intrinsic::Math(_), _) => 8,
                        Expr::Binary(..) | Expr::Call(..) => {
                            usize::from(self.draft.kernel.type_of(expr).is_float())
                        }
                        _ => 0,
                    }
                });
            });
        }
        let loads = accesses(body).iter().filter(|access| access.1 == Access::Load).count();
        body.iter().all(|stmt| matches!(stmt, Stmt::Let(..) | Stmt::Store(..) | Stmt::Check { .. }))
            && loads * copies <= MOST_LOADS
            && operations * copies <= MOST_FLOAT_OPERATIONS
    }

    /// Code that defines `var` as what the producer leaves in `place`, whose index is in terms of the consumer's counters.
    fn work_out(
        &mut self,
        var: VarId,
        place: &low::Place,
        producer: &Rectangle,
        consumer: &Rectangle,
    ) -> Option<Vec<Stmt>> {
        let mut stores = producer.body.iter().filter_map(|stmt| match stmt {
            Stmt::Store(stored, value)
                if stored.array == place.array
                    && (stored.path == place.path || !stored.has_constant_path()) =>
            {
                Some((stored, value))
            }
            _ => None,
        });
        let (stored, value) =
            stores.next().filter(|(stored, _)| stored.has_constant_path() && stores.next().is_none())?;
        let index = written_out(&Definitions::of(&producer.body), &stored.index)?;
        let counters = self.iteration_that_stores(&index, &place.index, producer, consumer)?;

        let (mut code, result) = (Vec::new(), self.draft.var_like(var));
        for (axis, counter) in producer.axes.iter().zip(counters) {
            code.push(Stmt::Let(axis.counter, counter));
            code.push(self.assume(Expr::Var(axis.counter).binary(BinaryOp::Lt, axis.count.clone())));
        }
        code.extend(producer.body.iter().filter(|stmt| !matches!(stmt, Stmt::Store(..))).cloned());
        code.push(Stmt::Let(result, value.clone()));
        let mut code = duplicate(&mut self.draft, &code);
        code.push(Stmt::Let(var, Expr::Var(*code.last()?.defined().first()?)));
        Some(code)
    }

    /// The producer's counters at which `stored` is `wanted`.
    fn iteration_that_stores(
        &self,
        stored: &Expr,
        wanted: &Expr,
        producer: &Rectangle,
        consumer: &Rectangle,
    ) -> Option<Vec<Expr>> {
        let mut forms = Forms::exact(&self.draft.kernel, &self.setup);
        let goal = forms.of(wanted);
        let mut hits = |counters: &Vec<Expr>| {
            let pairs = producer.axes.iter().zip(counters);
            forms.of(&pairs.fold(stored.clone(), |index, (axis, at)| substitute(&index, axis.counter, at)))
                == goal
        };
        if let [only] = &producer.axes[..] {
            return Some(vec![wanted.clone() - substitute(stored, only.counter, &Expr::usize(0))])
                .filter(hits);
        }
        (producer.axes.len() == consumer.axes.len() && producer.axes.len() <= 3).then_some(())?;
        let mut choices = vec![Vec::new()];
        for (own, other) in producer.axes.iter().zip(&consumer.axes) {
            let (counter, back) = (Expr::Var(other.counter), own.start + REACH);
            let near = (other.start..=other.start + 2 * REACH).map(|ahead| match ahead.checked_sub(back) {
                Some(offset) => counter.clone() + Expr::usize(offset),
                None => counter.clone() - Expr::usize(back - ahead),
            });
            choices = near
                .flat_map(|at| {
                    choices.iter().map(move |outer| [&outer[..], std::slice::from_ref(&at)].concat())
                })
                .collect();
        }
        choices.into_iter().find(&mut hits)
    }
}

/// An index in terms of counters, unless it comes from data.
fn written_out(definitions: &Definitions, index: &Expr) -> Option<Expr> {
    definitions.expand(index, &|_| true).filter(|index| !index.any(|part| matches!(part, Expr::Load(_))))
}
