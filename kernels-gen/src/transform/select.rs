//! Recognises the loops that pick one iteration's values: the best by some key, or the first that passes a test.
//!
//! Whether an iteration wins depends on the others, so a kernel works out what each would give. That runs code which
//! Rust may skip. If such code faults or seems not to end, the kernel gives up and the host runs the user's own loop.

use super::edit::breaks;
use super::obstacle::{Obstacle, Tie};
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Effects, mentions_any};
use crate::ir::{BinaryOp, Reducer, UnaryOp};
use crate::low::{self, Expr, Fault, For, ReductionId, ReductionKind, Stmt, VarId, fold};
use crate::types::Scalar;
use std::collections::{BTreeMap, BTreeSet};

/// How many steps a loop without a count may take where Rust might not run it at all.
const MOST_STEPS: u64 = 1 << 12;

/// `value <order> key`. A flag's is its change to the one value that it can take.
#[derive(Clone)]
pub struct Contest {
    pub key: VarId,
    pub order: BinaryOp,
    pub value: Option<Expr>,
}

/// The reductions of each key so far, with its order.
type Keys = BTreeMap<VarId, (BinaryOp, ReductionId, BTreeMap<VarId, ReductionId>)>;

struct Selector {
    carried: BTreeSet<VarId>,
    forms: Forms,
    keys: Keys,
    /// Whether the loop could be run again after a fault.
    is_repeatable: bool,
}

impl Planner<'_> {
    /// A loop that does nothing but `break` with some values is a search for the first iteration that does so.
    pub(super) fn recognise_search(&mut self, root: &mut For) -> Result<(), Obstacle> {
        if !breaks(&root.body, root.label) {
            return Ok(());
        }
        let reason = "this loop ends early, at a `break` or where a filtered iterator is cut off, so each iteration depends on every earlier iteration";
        let obstacle = Obstacle::new(reason, "use `continue` and record the outcome in a reduction");
        let (carried, effects) = (self.carried(root), Effects::of(&root.body));
        if self.acts(&effects) || !effects.read.is_disjoint(&carried) {
            return Err(obstacle);
        }
        let found = self.host_var("found", Expr::FALSE);
        let key = self.reduction(found, ReductionKind::Key(BinaryOp::Gt));
        let unchanged: Vec<_> = carried
            .iter()
            .map(|&var| (var, self.reduction(var, ReductionKind::Payload(key)), self.start_of(var)))
            .collect();
        super::edit::each_block(&mut root.body, &mut |block| {
            if block.pop_if(|last| matches!(last, Stmt::Break(label) if *label == root.label)).is_some() {
                let leaves = |stmt: &Stmt| !Effects::of_one(stmt).jumps.is_empty();
                let mut tail = block.split_off(block.iter().rposition(leaves).map_or(0, |at| at + 1));
                let assigned = take_assignments(&mut tail, &carried);
                let value = |(var, id, start): &(VarId, ReductionId, Expr)| {
                    (*id, assigned.get(var).unwrap_or(start).clone())
                };
                let payload = unchanged.iter().map(value).collect();
                block.extend(
                    tail.into_iter()
                        .chain([Stmt::Best { key, value: Expr::TRUE, payload }, Stmt::Continue(root.label)]),
                );
            }
        });
        self.until = Some(key);
        self.notes.push("searches for the first iteration that ends it".into());
        self.speculate(&mut root.body, true).filter(|()| self.carried(root).is_empty()).ok_or(obstacle)
    }

    pub(super) fn recognise_selections(&mut self, root: &mut For) -> Result<(), Obstacle> {
        let carried = self.carried(root);
        if carried.is_empty() {
            return Ok(());
        }
        let (forms, is_repeatable) =
            (Forms::exact(&self.draft.kernel, &root.body), !self.acts(&Effects::of(&root.body)));
        let mut selector = Selector { carried, forms, keys: Keys::new(), is_repeatable };
        self.select_in(&mut root.body, &mut selector)?;
        for (&key, (order, _, payload)) in &selector.keys {
            if let Some(&var) = payload.keys().chain([&key]).find(|&&var| super::edit::uses(&root.body, var))
            {
                return Err(self.blame_variable(var, Tie::Recurrence));
            }
            self.seed(key, *order);
            let reducer = reducer_of_order(*order);
            self.traits.reduced.push((self.name(key).into(), reducer));
            let with = reducer.symbol();
            let named = |var: &VarId| Some(self.name(*var).to_owned()).filter(|name| !name.is_empty());
            let kept = payload
                .keys()
                .filter_map(named)
                .map(|name| format!("keeps the `{name}` of the best iteration"));
            let notes: Vec<_> = named(&key)
                .map(|name| format!("reduces `{name}` with `{with}`"))
                .into_iter()
                .chain(kept)
                .collect();
            self.notes.extend(notes);
        }
        Ok(())
    }

    /// Starts a key that has no value from the worst there is. An item that is no better would be missed.
    fn seed(&mut self, key: VarId, order: BinaryOp) {
        if self.is_seeded(key) {
            let (ty, is_least) = (self.ty(key), matches!(order, BinaryOp::Lt | BinaryOp::Le));
            let worst = match ty.is_float() {
                true => {
                    Expr::Const(ty, fold::round(ty, if is_least { f64::INFINITY } else { f64::NEG_INFINITY }))
                }
                false => Expr::identity(reducer_of_order(order), ty),
            };
            self.setup.push(Stmt::Assign(key, worst.clone()));
            if matches!(order, BinaryOp::Lt | BinaryOp::Gt) {
                let check = self.give_up_unless(Expr::Var(key).binary(BinaryOp::Ne, worst));
                self.finish.push(check);
            }
        }
    }

    fn select_in(&mut self, body: &mut Vec<Stmt>, selector: &mut Selector) -> Result<(), Obstacle> {
        for mut stmt in std::mem::take(body) {
            match &mut stmt {
                Stmt::If { condition, then, otherwise } if mentions_any(condition, &selector.carried) => {
                    if let Some(selection) = self.selection(condition, then, otherwise, selector)? {
                        stmt = selection;
                    }
                }
                // What follows `ok &&` has already been taken out of its branch, with its checks under the condition.
                Stmt::Check { holds: Expr::Binary(BinaryOp::BitOr, skipped, holds), fault, values } => {
                    let is_flag = |part: &Expr| matches!(part, Expr::Var(var) if selector.carried.contains(var) && self.ty(*var) == Scalar::Bool);
                    let is_contest = skipped.any(is_flag)
                        || mentions_any(skipped, &selector.carried)
                            && !mentions_any(holds, &selector.carried);
                    if is_contest && !self.draft.kernel.faults[fault.0].is_assumption() {
                        let mut check = vec![Stmt::Check {
                            holds: (**holds).clone(),
                            fault: *fault,
                            values: values.clone(),
                        }];
                        self.speculate(&mut check, selector.is_repeatable);
                        self.select_in(&mut check, selector)?;
                        body.extend(check);
                        continue;
                    }
                }
                _ => {}
            }
            stmt.blocks_mut().try_for_each(|block| self.select_in(block, selector))?;
            body.push(stmt);
        }
        Ok(())
    }

    /// An `if` that tests a carried variable, as one that does not.
    fn selection(
        &mut self,
        condition: &Expr,
        then: &[Stmt],
        otherwise: &[Stmt],
        selector: &mut Selector,
    ) -> Result<Option<Stmt>, Obstacle> {
        // `ok && x` is `if ok { x } else { false }`.
        let confirms = |branch: &[Stmt], condition: Expr| match branch {
            [Stmt::Assign(flag, Expr::Const(Scalar::Bool, value))] => {
                condition == if *value == 0 { !Expr::Var(*flag) } else { Expr::Var(*flag) }
            }
            _ => branch.is_empty(),
        };
        let (condition, mut branch) =
            match (confirms(otherwise, !condition.clone()), confirms(then, condition.clone())) {
                (true, _) => (condition.clone(), then.to_vec()),
                (_, true) => (!condition.clone(), otherwise.to_vec()),
                _ => return Ok(None),
            };
        let (tests, guards): (Vec<_>, Vec<_>) =
            conjuncts(condition).into_iter().partition(|part| mentions_any(part, &selector.carried));
        let effects = Effects::of(&branch);
        let is_quiet = !self.acts(&effects) && effects.changed.is_empty() && effects.jumps.is_empty();
        let ([test], true) = (&tests[..], is_quiet && effects.assigned.is_subset(&selector.carried)) else {
            return Ok(None);
        };
        let Some(contest) = self.contest(test, &selector.carried, &effects)? else { return Ok(None) };
        let is_done = self
            .enter(&mut branch, &contest, selector)
            .and_then(|()| self.speculate(&mut branch, selector.is_repeatable));
        Ok(is_done
            .map(|()| Stmt::when(guards.into_iter().fold(Expr::TRUE, |all, guard| all & guard), branch)))
    }

    pub(super) fn contest(
        &self,
        test: &Expr,
        carried: &BTreeSet<VarId>,
        branch: &Effects,
    ) -> Result<Option<Contest>, Obstacle> {
        let (test, is_negated) =
            if let Expr::Unary(UnaryOp::Not, test) = test { (&**test, true) } else { (test, false) };
        let is_key =
            |var: &VarId, value: &Expr| branch.assigned.contains(var) && !mentions_any(value, carried);
        let (key, order, value) = match test {
            Expr::Var(flag) => {
                return Ok(Some(Contest {
                    key: *flag,
                    order: if is_negated { BinaryOp::Gt } else { BinaryOp::Lt },
                    value: None,
                }));
            }
            Expr::Binary(BinaryOp::Eq | BinaryOp::Ne, ..) => return Ok(None),
            Expr::Binary(order, left, right) if order.is_comparison() => match (&**left, &**right) {
                (value, Expr::Var(key)) if is_key(key, value) => (*key, *order, value),
                (Expr::Var(key), value) if is_key(key, value) => (*key, order.mirrored(), value),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        if is_negated && self.ty(key).is_float() {
            return Err(self.blame_variable(key, Tie::ForgetsNan));
        }
        Ok(Some(Contest {
            key,
            order: if is_negated { order.negated() } else { order },
            value: Some(value.clone()),
        }))
    }

    /// Makes the assignments of a winning iteration an entry in the contest.
    fn enter(&mut self, branch: &mut Vec<Stmt>, contest: &Contest, selector: &mut Selector) -> Option<()> {
        let mut assigned = take_assignments(branch, &selector.carried);
        let is_clean = |stmt: &Stmt| Effects::of_one(stmt).read.is_disjoint(&selector.carried);
        (branch.iter().all(is_clean)
            && assigned.values().all(|value| !mentions_any(value, &selector.carried)))
        .then_some(())?;
        for stmt in branch
            .iter_mut()
            .filter(|stmt| !Effects::of_one(stmt).assigned.is_disjoint(&selector.carried))
            .collect::<Vec<_>>()
        {
            (assigned.is_empty() && matches!(stmt, Stmt::If { .. })).then_some(())?;
            stmt.blocks_mut().try_for_each(|block| self.enter(block, contest, selector))?;
        }
        if assigned.is_empty() {
            return Some(());
        }
        let (key, order, value) = (contest.key, contest.order, assigned.remove(&contest.key)?);
        let is_least = matches!(order, BinaryOp::Lt | BinaryOp::Le);
        match &contest.value {
            Some(tested) => selector.forms.of(tested) == selector.forms.of(&value),
            None => assigned.is_empty() || value.leaf() == Some(u64::from(!is_least)),
        }
        .then_some(())?;
        if assigned.is_empty() && !self.ty(key).is_float() {
            let reducers = if self.ty(key) == Scalar::Bool {
                [Reducer::Or, Reducer::And]
            } else {
                [Reducer::Max, Reducer::Min]
            };
            branch.push(Stmt::Assign(key, Expr::Var(key).combine(reducers[usize::from(is_least)], value)));
            return Some(());
        }
        let (known, key, ids) = selector.keys.entry(key).or_insert_with(|| {
            let id = self.reduction(key, ReductionKind::Key(order));
            (
                order,
                id,
                assigned.keys().map(|&var| (var, self.reduction(var, ReductionKind::Payload(id)))).collect(),
            )
        });
        let is_shared = |var: &VarId| self.totals.iter().filter(|total| *total == var).count() > 1;
        (*known == order && ids.keys().eq(assigned.keys()) && !ids.keys().any(is_shared)).then_some(())?;
        branch.push(Stmt::Best {
            key: *key,
            value,
            payload: ids.values().copied().zip(assigned.into_values()).collect(),
        });
        Some(())
    }

    /// Readies code to run where Rust would not run it. If the loop cannot be run again, the code must be safe.
    pub(super) fn speculate(&mut self, body: &mut Vec<Stmt>, is_repeatable: bool) -> Option<()> {
        let fault = self.fault(if is_repeatable { Fault::GIVES_UP } else { Fault::ASSUMPTION });
        let mut is_bounded = true;
        low::expand(body, &mut |mut stmt, out| {
            match &mut stmt {
                Stmt::Check { holds, .. } => {
                    stmt = Stmt::Check { holds: holds.clone(), fault, values: Vec::new() }
                }
                Stmt::Call { function, .. } => {
                    is_bounded &= !Effects::of(&self.draft.kernel.functions[function.0].code.body).may_hang
                }
                Stmt::Loop(_, steps) => {
                    let taken = self.draft.var("steps", Scalar::U64);
                    out.push(Stmt::Declare(taken, Expr::usize(0)));
                    let holds = Expr::Var(taken).binary(BinaryOp::Lt, Expr::usize(MOST_STEPS));
                    let count = [
                        Stmt::Check { holds, fault, values: Vec::new() },
                        Stmt::Assign(taken, Expr::Var(taken) + Expr::usize(1)),
                    ];
                    steps.splice(0..0, count);
                }
                _ => {}
            }
            out.push(stmt);
        });
        is_bounded.then_some(())
    }
}

pub fn reducer_of_order(order: BinaryOp) -> Reducer {
    if matches!(order, BinaryOp::Lt | BinaryOp::Le) { Reducer::Min } else { Reducer::Max }
}

pub fn conjuncts(condition: Expr) -> Vec<Expr> {
    match condition {
        Expr::Binary(BinaryOp::BitAnd, left, right) => [conjuncts(*left), conjuncts(*right)].concat(),
        _ => vec![condition],
    }
}

/// Removes the block's own assignments to the `carried` variables, and returns the last value of each.
fn take_assignments(block: &mut Vec<Stmt>, carried: &BTreeSet<VarId>) -> BTreeMap<VarId, Expr> {
    let mut assigned = BTreeMap::new();
    block.retain(|stmt| match stmt {
        Stmt::Assign(var, value) if carried.contains(var) => {
            assigned.insert(*var, value.clone());
            false
        }
        _ => true,
    });
    assigned
}
