//! What some statements read, change and may do besides.

use crate::low::{self, ArrayId, Expr, Label, Place, Stmt, VarId};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

/// Every access to an array in `body`, in order.
pub fn accesses(body: &[Stmt]) -> Vec<(&Place, Access)> {
    let mut found = Vec::new();
    low::walk(body, &mut |stmt| match stmt {
        Stmt::Let(_, Expr::Load(place)) => found.push((&**place, Access::Load)),
        Stmt::Store(place, _) => found.push((place, Access::Store)),
        Stmt::Atomic(_, place, _) => found.push((place, Access::Atomic)),
        _ => {}
    });
    found
}

/// The variables whose values depend on an expression that `is_source`, leaving control flow aside.
pub fn tainted(body: &[Stmt], is_source: impl Fn(&Expr) -> bool) -> BTreeSet<VarId> {
    let mut found = BTreeSet::new();
    loop {
        let before = found.len();
        low::walk(body, &mut |stmt| {
            let mut is_tainted = false;
            stmt.exprs(&mut |expr| {
                is_tainted |=
                    expr.any(|part| is_source(part) || matches!(part, Expr::Var(var) if found.contains(var)))
            });
            match stmt {
                Stmt::Assign(var, _) if is_tainted => _ = found.insert(*var),
                _ if is_tainted => found.extend(stmt.defined()),
                _ => {}
            }
        });
        if found.len() == before {
            return found;
        }
    }
}

pub fn mentions_any(expr: &Expr, vars: &BTreeSet<VarId>) -> bool {
    expr.any(|part| matches!(part, Expr::Var(var) if vars.contains(var)))
}

/// The effects of some statements as they are seen from outside: their own variables, arrays and labels are left out.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub read: BTreeSet<VarId>,
    pub assigned: BTreeSet<VarId>,
    pub loaded: BTreeSet<ArrayId>,
    /// By a store or an atomic.
    pub changed: BTreeSet<ArrayId>,
    /// The targets of `Break` and `Continue`.
    pub jumps: BTreeSet<Label>,
    /// Whether there is a `Reduce`, a `Best` or a `Scan`.
    pub reduces: bool,
    pub may_fault: bool,
    pub has_loops: bool,
    /// Whether there is a loop without a count, or a call, which might never end.
    pub may_hang: bool,
}

impl Effects {
    pub fn of(body: &[Stmt]) -> Self {
        let mut all = Self::default();
        let (mut vars, mut arrays, mut labels) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        low::walk(body, &mut |stmt| {
            vars.extend(stmt.defined());
            labels.extend(stmt.label());
            stmt.exprs(&mut |expr| expr.each_var(&mut |var| _ = all.read.insert(var)));
            match stmt {
                Stmt::Assign(var, _) => _ = all.assigned.insert(*var),
                Stmt::DeclareArray(array) => _ = arrays.insert(*array),
                Stmt::Let(_, Expr::Load(place)) => _ = all.loaded.insert(place.array),
                Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => _ = all.changed.insert(place.array),
                Stmt::Break(label) | Stmt::Continue(label) => _ = all.jumps.insert(*label),
                Stmt::Reduce(..) | Stmt::Best { .. } | Stmt::Scan { .. } => all.reduces = true,
                Stmt::Check { .. } => all.may_fault = true,
                Stmt::For(_) => all.has_loops = true,
                Stmt::Loop(..) | Stmt::Call { .. } => (all.has_loops, all.may_hang) = (true, true),
                _ => {}
            }
        });
        Self {
            read: &all.read - &vars,
            assigned: &all.assigned - &vars,
            loaded: &all.loaded - &arrays,
            changed: &all.changed - &arrays,
            jumps: &all.jumps - &labels,
            ..all
        }
    }

    pub fn of_one(stmt: &Stmt) -> Self {
        Self::of(std::slice::from_ref(stmt))
    }

    /// Whether the statements leave everything outside them as it was, and come to their end unless they fault.
    pub fn changes_nothing(&self) -> bool {
        self.assigned.is_empty() && self.changed.is_empty() && self.jumps.is_empty() && !self.reduces
    }
}
