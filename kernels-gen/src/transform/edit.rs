//! Ways to look into and rewrite a draft's statements, which several passes share.

use crate::analysis::effects::{Effects, mentions_any};
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{self, Expr, Intrinsic, Label, Place, Stmt, VarId};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The most nodes in an expression that is put together from `Let`s. Sharing can make one exponential.
const LARGEST: usize = 200;

/// What some statements define.
pub struct Definitions {
    lets: HashMap<VarId, Expr>,
    others: BTreeSet<VarId>,
    assigned: BTreeSet<VarId>,
}

impl Definitions {
    pub fn of(body: &[Stmt]) -> Self {
        let mut all =
            Definitions { lets: HashMap::new(), others: BTreeSet::new(), assigned: BTreeSet::new() };
        low::walk(body, &mut |stmt| match stmt {
            Stmt::Let(var, value) => _ = all.lets.insert(*var, value.clone()),
            Stmt::Assign(var, _) => _ = all.assigned.insert(*var),
            _ => all.others.extend(stmt.defined()),
        });
        all
    }

    /// The value of the `Let` that an expression names, or else the expression.
    pub fn meaning<'e>(&'e self, expr: &'e Expr) -> &'e Expr {
        match expr {
            Expr::Var(var) => self.lets.get(var).unwrap_or(expr),
            _ => expr,
        }
    }

    /// Whether the statements give a variable its value otherwise than by a `Let`.
    pub fn is_opaque(&self, var: VarId) -> bool {
        self.others.contains(&var) || self.assigned.contains(&var)
    }

    /// Whether an expression names a variable that the statements assign.
    pub fn may_change(&self, expr: &Expr) -> bool {
        mentions_any(expr, &self.assigned)
    }

    /// `expr` with the values of the `wanted` variables written out, and theirs in turn.
    pub fn expand(&self, expr: &Expr, wanted: &dyn Fn(VarId) -> bool) -> Option<Expr> {
        let (mut expanded, mut size) = (expr.clone(), 0);
        self.expand_within(&mut expanded, wanted, &mut size);
        (size <= LARGEST).then_some(expanded)
    }

    fn expand_within(&self, expr: &mut Expr, wanted: &dyn Fn(VarId) -> bool, size: &mut usize) {
        *size += 1;
        match expr {
            _ if *size > LARGEST => {}
            Expr::Var(var) if wanted(*var) && self.lets.contains_key(var) => {
                *expr = self.lets[var].clone();
                self.expand_within(expr, wanted, size);
            }
            _ => expr.children_mut(&mut |child| self.expand_within(child, wanted, size)),
        }
    }

    /// `expr` in a form that can be evaluated before the statements, if it has one. The `given` variables, such as a
    /// loop's counter, have those values there.
    pub fn lift(&self, expr: &Expr, given: &[(VarId, Expr)]) -> Option<Expr> {
        let lifted = self.expand(expr, &|_| true)?;
        let is_given = |var: &VarId| given.iter().any(|known| known.0 == *var);
        let stays = lifted.any(|part| match part {
            Expr::Var(var) => !is_given(var) && self.is_opaque(*var),
            // The check that rules out a zero would stay behind.
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => divisor.leaf().is_none(),
            _ => matches!(part, Expr::Load(_)),
        });
        (!stays).then(|| given.iter().fold(lifted, |lifted, (var, value)| substitute(&lifted, *var, value)))
    }
}

/// Whether the statement's own expressions read the variable.
pub fn reads(stmt: &Stmt, var: VarId) -> bool {
    let mut found = false;
    stmt.exprs(&mut |expr| found |= expr.mentions(var));
    found
}

/// Whether the statements read or assign the variable.
pub fn uses(body: &[Stmt], var: VarId) -> bool {
    low::any(body, &|stmt| reads(stmt, var) || matches!(stmt, Stmt::Assign(assigned, _) if *assigned == var))
}

pub fn defines(body: &[Stmt], var: VarId) -> bool {
    low::any(body, &|stmt| stmt.defined().contains(&var))
}

pub fn substitute(expr: &Expr, var: VarId, value: &Expr) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |part| {
        if *part == Expr::Var(var) {
            *part = value.clone();
        }
    });
    expr.simplify();
    expr
}

/// Makes the statements read and assign `to` in place of `from`.
pub fn rename(body: &mut [Stmt], from: VarId, to: VarId) {
    low::rewrite_exprs(body, &mut |expr| {
        if *expr == Expr::Var(from) {
            *expr = Expr::Var(to);
        }
    });
    low::walk_mut(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) if *var == from => *var = to,
        _ => {}
    });
}

/// Lets `visit` change each place in `body`.
pub fn rewrite_places(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Place)) {
    low::walk_mut(body, &mut |stmt| match stmt {
        Stmt::Let(_, Expr::Load(place)) => visit(place),
        Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => visit(place),
        _ => {}
    });
}

/// Lets `visit` change `body` and each block inside it, outermost first.
pub fn each_block(body: &mut Vec<Stmt>, visit: &mut dyn FnMut(&mut Vec<Stmt>)) {
    visit(body);
    body.iter_mut().flat_map(Stmt::blocks_mut).for_each(|block| each_block(block, visit));
}

/// A copy of `body` with variables and labels of its own. Private arrays stay the same.
pub fn duplicate(draft: &mut Draft, body: &[Stmt]) -> Vec<Stmt> {
    let (mut vars, mut labels, mut copy) = (BTreeMap::new(), BTreeMap::new(), body.to_vec());
    low::walk(body, &mut |stmt| {
        vars.extend(stmt.defined().iter().map(|&var| (var, draft.var_like(var))));
        labels.extend(stmt.label().map(|label| (label, draft.label())));
    });
    renumber(&mut copy, &|var| *vars.get(&var).unwrap_or(&var), &|label| {
        *labels.get(&label).unwrap_or(&label)
    });
    copy
}

pub fn renumber(body: &mut [Stmt], var: &dyn Fn(VarId) -> VarId, label: &dyn Fn(Label) -> Label) {
    low::rewrite_exprs(body, &mut |expr| {
        if let Expr::Var(read) = expr {
            *read = var(*read);
        }
    });
    low::walk_mut(body, &mut |stmt| match stmt {
        Stmt::Let(own, _) | Stmt::Declare(own, _) | Stmt::Assign(own, _) | Stmt::Scan { before: own, .. } => {
            *own = var(*own)
        }
        Stmt::Call { results, .. } => results.iter_mut().for_each(|own| *own = var(*own)),
        Stmt::For(inner) => (inner.counter, inner.label) = (var(inner.counter), label(inner.label)),
        Stmt::Loop(own, _) | Stmt::Block(own, _) | Stmt::Break(own) | Stmt::Continue(own) => {
            *own = label(*own)
        }
        _ => {}
    });
}

/// The body of a loop as code that runs once, with what went on to the next iteration going to its end.
pub fn once(label: Label, mut body: Vec<Stmt>) -> Vec<Stmt> {
    if !Effects::of(&body).jumps.contains(&label) {
        return body;
    }
    low::walk_mut(&mut body, &mut |stmt| {
        if matches!(stmt, Stmt::Continue(target) if *target == label) {
            *stmt = Stmt::Break(label);
        }
    });
    vec![Stmt::Block(label, body)]
}

pub fn breaks(body: &[Stmt], label: Label) -> bool {
    low::any(body, &|stmt| matches!(stmt, Stmt::Break(target) if *target == label))
}

/// How an expression combines a variable, which it mentions once, with other things. That is `Some(None)` if it is
/// just the variable.
pub fn reducer_of(expr: &Expr, var: VarId) -> Option<Option<Reducer>> {
    let agree =
        |a: Option<Reducer>, b: Option<Reducer>| (a.is_none() || b.is_none() || a == b).then_some(a.or(b));
    let (reducer, left, right) = match expr {
        Expr::Var(_) if expr.mentions(var) => return Some(None),
        Expr::Select(parts) if !parts[0].mentions(var) => {
            return agree(reducer_of(&parts[1], var)?, reducer_of(&parts[2], var)?);
        }
        Expr::Binary(BinaryOp::Sub, _, right) if right.mentions(var) => return None,
        Expr::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => (Reducer::Add, &**left, &**right),
        Expr::Binary(BinaryOp::Mul, left, right) => (Reducer::Mul, &**left, &**right),
        Expr::Binary(BinaryOp::BitAnd, left, right) => (Reducer::And, &**left, &**right),
        Expr::Binary(BinaryOp::BitOr, left, right) => (Reducer::Or, &**left, &**right),
        Expr::Binary(BinaryOp::BitXor, left, right) => (Reducer::Xor, &**left, &**right),
        Expr::Call(Intrinsic::Min, args) => (Reducer::Min, &args[0], &args[1]),
        Expr::Call(Intrinsic::Max, args) => (Reducer::Max, &args[0], &args[1]),
        _ => return None,
    };
    let own = match (left.mentions(var), right.mentions(var)) {
        (true, false) => left,
        (false, true) => right,
        _ => return None,
    };
    agree(reducer_of(own, var)?, Some(reducer))
}

/// Whether a variable has been assigned on some way to a point, and on every way.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Assigned {
    pub may: bool,
    pub must: bool,
}

/// Tells `visit` how `var` stands before each statement, and returns how it does at the end, if that is reached.
pub fn track(body: &[Stmt], var: VarId, visit: &mut dyn FnMut(&Stmt, Assigned)) -> Option<Assigned> {
    Tracker { var, visit, exits: Vec::new() }.block(body, Some(Assigned::default()))
}

struct Tracker<'v> {
    var: VarId,
    visit: &'v mut dyn FnMut(&Stmt, Assigned),
    exits: Vec<(Label, Assigned)>,
}

fn join(a: Option<Assigned>, b: Option<Assigned>) -> Option<Assigned> {
    a.zip(b).map(|(a, b)| Assigned { may: a.may || b.may, must: a.must && b.must }).or(a).or(b)
}

impl Tracker<'_> {
    fn block(&mut self, body: &[Stmt], start: Option<Assigned>) -> Option<Assigned> {
        body.iter().try_fold(start?, |now, stmt| self.stmt(stmt, now))
    }

    fn stmt(&mut self, stmt: &Stmt, now: Assigned) -> Option<Assigned> {
        (self.visit)(stmt, now);
        match stmt {
            Stmt::Assign(var, _) if *var == self.var => Some(Assigned { may: true, must: true }),
            Stmt::If { then, otherwise, .. } => {
                join(self.block(then, Some(now)), self.block(otherwise, Some(now)))
            }
            Stmt::For(low::For { body, .. }) | Stmt::Loop(_, body) => {
                let any_time =
                    Assigned { may: now.may || Effects::of(body).assigned.contains(&self.var), ..now };
                self.block(body, Some(any_time));
                Some(any_time)
            }
            Stmt::Block(label, body) => {
                let end = self.block(body, Some(now));
                self.exits
                    .iter()
                    .filter(|exit| exit.0 == *label)
                    .fold(end, |all, exit| join(all, Some(exit.1)))
            }
            Stmt::Break(label) | Stmt::Continue(label) => {
                self.exits.push((*label, now));
                None
            }
            _ => Some(now),
        }
    }
}
