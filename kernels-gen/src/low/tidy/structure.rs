//! Finds structured control flow again: jumps to the end of a block become `else`, `break` and `continue`,
//! and a small `if` that only computes becomes a `Select`.

use super::Draft;
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{self, Expr, Intrinsic, Label, Math, Stmt, VarId};
use crate::types::Scalar;
use std::collections::HashMap;

/// The most operations in an arm that are worth doing whether or not the arm is taken.
const SPECULATED: usize = 8;

pub fn structure(draft: &mut Draft) {
    let body = std::mem::take(&mut draft.kernel.body);
    draft.kernel.body = Structure { draft, depth: 0, declared: HashMap::new() }.block(body, None);
}

struct Structure<'a> {
    draft: &'a mut Draft,
    /// How many loops are around the code at hand, and around each mutable variable.
    depth: usize,
    declared: HashMap<VarId, usize>,
}

impl Structure<'_> {
    /// `repeats` is the loop that this is the body of.
    fn block(&mut self, body: Vec<Stmt>, repeats: Option<Label>) -> Vec<Stmt> {
        let (mut out, len) = (Vec::with_capacity(body.len()), body.len());
        for (n, stmt) in body.into_iter().enumerate() {
            match stmt {
                Stmt::If { condition, then, otherwise } => {
                    let (then, otherwise) = (self.block(then, None), self.block(otherwise, None));
                    self.conditional(condition, then, otherwise, &mut out);
                }
                Stmt::Block(label, body) => {
                    let body = self.block(body, None);
                    let mut body = self.fall_through(body, label);
                    if let Some(repeats) = repeats.filter(|_| n + 1 == len) {
                        redirect(&mut body, label, Stmt::Continue(repeats));
                    }
                    if leaves(&body, label) { out.push(Stmt::Block(label, body)) } else { out.extend(body) }
                }
                mut stmt => {
                    match &mut stmt {
                        Stmt::Declare(var, _) => _ = self.declared.insert(*var, self.depth),
                        Stmt::For(low::For { label, body, .. }) | Stmt::Loop(label, body) => {
                            self.depth += 1;
                            *body = self.block(std::mem::take(body), Some(*label));
                            self.depth -= 1;
                        }
                        _ => {}
                    }
                    out.push(stmt);
                }
            }
        }
        out
    }

    /// Removes what jumps to `end` it can from `body`, after which comes `end`.
    fn fall_through(&mut self, mut body: Vec<Stmt>, end: Label) -> Vec<Stmt> {
        body.pop_if(|last| matches!(last, Stmt::Break(label) if *label == end));
        // A parallel level must not move under a condition.
        let holds_level = matches!(body.last(), Some(Stmt::For(inner)) if inner.parallel);
        let forks = |stmt: &Stmt| {
            matches!(stmt, Stmt::If { .. })
                && stmt.blocks().any(|arm| jumps(arm))
                && leaves(std::slice::from_ref(stmt), end)
        };
        let fork = body.iter().position(forks).filter(|_| !holds_level);
        let rest = body.split_off(fork.map_or(body.len(), |fork| fork + 1));
        match body.pop() {
            Some(Stmt::If { condition, mut then, mut otherwise }) => {
                if jumps(&then) {
                    otherwise.extend(rest)
                } else {
                    then.extend(rest)
                }
                let (then, otherwise) = (self.fall_through(then, end), self.fall_through(otherwise, end));
                self.conditional(condition, then, otherwise, &mut body);
            }
            Some(mut last) => {
                if let Stmt::For(low::For { label, body, .. })
                | Stmt::Loop(label, body)
                | Stmt::Block(label, body) = &mut last
                {
                    redirect(body, end, Stmt::Break(*label));
                }
                body.push(last);
            }
            None => {}
        }
        body
    }

    /// Appends the simplest form of an `if`.
    fn conditional(
        &mut self,
        condition: Expr,
        mut then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
        out: &mut Vec<Stmt>,
    ) {
        let opposite = Expr::Unary(UnaryOp::Not, condition.clone().into());
        if then.is_empty() && !otherwise.is_empty() || panics(&otherwise) && !panics(&then) {
            return self.conditional(opposite, otherwise, then, out);
        }
        if panics(&then) && !otherwise.is_empty() {
            self.conditional(condition, then, Vec::new(), out);
            return out.extend(otherwise);
        }
        if self.is_worth_selecting(&then, &otherwise) {
            return self.select(condition, then, otherwise, out);
        }
        // `if a { if b { .. } }` is `if a & b { .. }`.
        if let [before @ .., Stmt::If { otherwise: inner, .. }] = &then[..]
            && otherwise.is_empty()
            && inner.is_empty()
            && self.assigned_by_speculation(before).is_some_and(|assigned| assigned.is_empty())
            && let Some(Stmt::If { condition: inner, then: body, .. }) = then.pop()
        {
            speculate(then, &opposite, out);
            return out.push(Stmt::If {
                condition: binary(BinaryOp::BitAnd, condition, inner),
                then: body,
                otherwise,
            });
        }
        out.push(Stmt::If { condition, then, otherwise });
    }

    /// A variable of the user's is selected only where that may turn an index into plain arithmetic.
    fn is_worth_selecting(&self, then: &[Stmt], otherwise: &[Stmt]) -> bool {
        let Some((then, otherwise)) =
            self.assigned_by_speculation(then).zip(self.assigned_by_speculation(otherwise))
        else {
            return false;
        };
        let mut users = then.iter().chain(&otherwise).filter(|var| self.draft.written[var.0]);
        users.next().is_none_or(|first| {
            self.draft.kernel.vars[first.0].ty.is_integer()
                && self.declared[first] == self.depth
                && users.all(|var| var == first)
        })
    }

    /// The outer variables that `arm` assigns, if it is safe and cheap to run unconditionally.
    fn assigned_by_speculation(&self, arm: &[Stmt]) -> Option<Vec<VarId>> {
        let (mut assigned, mut inner, mut cost) = (Vec::new(), Vec::new(), 0);
        for stmt in arm {
            match stmt {
                Stmt::Let(var, value) => cost += self.cost(*var, value)?,
                Stmt::Declare(var, _) => inner.push(*var),
                Stmt::Assign(var, _) if !inner.contains(var) => assigned.push(*var),
                Stmt::Assign(..) | Stmt::Check { .. } => {}
                _ => return None,
            }
        }
        (cost <= SPECULATED || panics(arm)).then_some(assigned)
    }

    /// Absent if the value may be computed only where it is. Conditions are free, so that overflow checks
    /// do not change the shape of the code.
    fn cost(&self, var: VarId, value: &Expr) -> Option<usize> {
        let ty = self.draft.kernel.vars[var.0].ty;
        match value {
            Expr::Load(_) => None,
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) if ty.is_integer() => {
                matches!(**divisor, Expr::Const(_, leaf) if leaf != 0 && leaf != u64::MAX).then_some(1)
            }
            Expr::Call(Intrinsic::Math(function), _)
                if !matches!(function, Math::Abs | Math::Copysign | Math::MulAdd | Math::Floor) =>
            {
                Some(SPECULATED)
            }
            Expr::Var(_) | Expr::Select(_) => Some(0),
            _ => Some(usize::from(ty != Scalar::Bool)),
        }
    }

    fn select(&mut self, condition: Expr, then: Vec<Stmt>, otherwise: Vec<Stmt>, out: &mut Vec<Stmt>) {
        let opposite = Expr::Unary(UnaryOp::Not, condition.clone().into());
        let arms = [speculate(then, &opposite, out), speculate(otherwise, &condition, out)];
        let mut vars: Vec<_> = arms.iter().flat_map(HashMap::keys).copied().collect();
        vars.sort();
        vars.dedup();
        for var in vars {
            let [then, otherwise] = [0, 1].map(|arm| {
                arms[arm].get(&var).cloned().unwrap_or_else(|| self.draft.define(Expr::Var(var), out))
            });
            let value = match (then, otherwise) {
                (Expr::TRUE, Expr::FALSE) => condition.clone(),
                (Expr::FALSE, Expr::TRUE) => opposite.clone(),
                (then, Expr::FALSE) => binary(BinaryOp::BitAnd, condition.clone(), then),
                (Expr::TRUE, otherwise) => binary(BinaryOp::BitOr, condition.clone(), otherwise),
                (then, otherwise) => Expr::Select([condition.clone(), then, otherwise].into()),
            };
            let value = self.draft.define(value, out);
            out.push(Stmt::Assign(var, value));
        }
    }
}

/// Appends an arm to run even when it is `skipped`, and returns what it would assign to outer variables.
fn speculate(arm: Vec<Stmt>, skipped: &Expr, out: &mut Vec<Stmt>) -> HashMap<VarId, Expr> {
    let (mut assigned, mut inner) = (HashMap::new(), Vec::new());
    for mut stmt in arm {
        match &mut stmt {
            Stmt::Declare(var, _) => inner.push(*var),
            Stmt::Assign(var, value) if !inner.contains(var) => {
                assigned.insert(*var, value.clone());
                continue;
            }
            Stmt::Let(_, value) => {
                if let Expr::Var(var) = value
                    && let Some(current) = assigned.get(var)
                {
                    *value = current.clone();
                }
            }
            Stmt::Check { holds: holds @ Expr::FALSE, .. } => *holds = skipped.clone(),
            Stmt::Check { holds, .. } => *holds = binary(BinaryOp::BitOr, skipped.clone(), holds.clone()),
            _ => {}
        }
        out.push(stmt);
    }
    assigned
}

fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    Expr::Binary(op, left.into(), right.into())
}

fn panics(arm: &[Stmt]) -> bool {
    matches!(arm.last(), Some(Stmt::Check { holds: Expr::FALSE, .. }))
}

fn jumps(arm: &[Stmt]) -> bool {
    matches!(arm.last(), Some(Stmt::Break(_) | Stmt::Continue(_)))
}

fn leaves(body: &[Stmt], block: Label) -> bool {
    low::any(body, &|stmt| matches!(stmt, Stmt::Break(label) if *label == block))
}

fn redirect(body: &mut [Stmt], block: Label, jump: Stmt) {
    low::walk_mut(body, &mut |stmt| {
        if matches!(stmt, Stmt::Break(label) if *label == block) {
            *stmt = jump.clone();
        }
    });
}
