//! Finds what differs between iterations that run together: which values, and which paths through the body.

use crate::low::{ArrayId, Expr, Label, Stmt, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where a jump leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// Past a loop or a block.
    After(Label),
    /// To a loop's next iteration.
    Next(Label),
}

impl Target {
    pub fn of(stmt: &Stmt) -> Option<Target> {
        match *stmt {
            Stmt::Break(label) => Some(Target::After(label)),
            Stmt::Continue(label) => Some(Target::Next(label)),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Divergence {
    varying: FxHashSet<VarId>,
    /// The private arrays of which each iteration has its own.
    private: FxHashSet<ArrayId>,
    /// Those that iterations may reach at different times.
    targets: FxHashSet<Target>,
    /// By address: the `If`s and `For`s at which iterations may part, and the `Check`s that only some may fail.
    forks: FxHashSet<usize>,
}

impl Divergence {
    /// Of iterations of `body` that differ in the variables `seeds`. A condition that varies by `others` parts them too.
    pub fn of(
        label: Label,
        body: &[Stmt],
        seeds: impl IntoIterator<Item = VarId>,
        others: &Divergence,
    ) -> Divergence {
        let found = Divergence { varying: seeds.into_iter().collect(), ..Divergence::default() };
        let mut finder = Finder { found, others, path: Vec::new(), depths: FxHashMap::default() };
        let size = |found: &Divergence| found.varying.len() + found.targets.len();
        loop {
            let known = size(&finder.found);
            finder.inside(Target::Next(label), body);
            if size(&finder.found) == known {
                return finder.found;
            }
        }
    }

    pub fn var_varies(&self, var: VarId) -> bool {
        self.varying.contains(&var)
    }

    pub fn varies(&self, expr: &Expr) -> bool {
        expr.any(|part| match part {
            Expr::Var(var) => self.varying.contains(var),
            Expr::Load(place) => self.private.contains(&place.array),
            _ => false,
        })
    }

    pub fn owns(&self, array: ArrayId) -> bool {
        self.private.contains(&array)
    }

    pub fn gathers_at(&self, target: Target) -> bool {
        self.targets.contains(&target)
    }

    pub fn forks_at(&self, stmt: &Stmt) -> bool {
        self.forks.contains(&std::ptr::from_ref(stmt).addr())
    }
}

struct Finder<'a> {
    found: Divergence,
    others: &'a Divergence,
    /// The constructs around the statement: a jump's target, if it is one, and whether some iterations are held back.
    path: Vec<(Option<Target>, bool)>,
    /// How long the path was at each mutable variable's declaration.
    depths: FxHashMap<VarId, usize>,
}

impl Finder<'_> {
    fn inside(&mut self, target: Target, body: &[Stmt]) {
        self.path.push((Some(target), self.found.gathers_at(target)));
        body.iter().for_each(|stmt| self.stmt(stmt));
        self.path.pop();
    }

    /// Whether some iterations that came to the construct at this depth may be elsewhere now.
    fn has_parted_since(&self, depth: usize) -> bool {
        self.path[depth..].iter().any(|&(_, holds_back)| holds_back)
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let (mut varies, mut forks) = (matches!(stmt, Stmt::Scan { .. }), false);
        stmt.exprs(&mut |expr| varies = varies || self.found.varies(expr));
        match stmt {
            Stmt::If { condition: test, .. }
            | Stmt::Check { holds: test, .. }
            | Stmt::For(crate::low::For { count: test, .. }) => {
                forks = self.found.varies(test) || self.others.varies(test);
                forks |= matches!(stmt, Stmt::Check { .. }) && self.has_parted_since(0);
                self.found.forks.extend(forks.then(|| std::ptr::from_ref(stmt).addr()));
            }
            Stmt::Assign(var, _)
                if varies || self.has_parted_since(self.depths.get(var).copied().unwrap_or(0)) =>
            {
                self.found.varying.insert(*var);
            }
            Stmt::DeclareArray(array) => _ = self.found.private.insert(*array),
            Stmt::Declare(var, _) => _ = self.depths.insert(*var, self.path.len()),
            _ => {}
        }
        match (stmt, stmt.label(), Target::of(stmt)) {
            (_, _, Some(target)) => {
                let depth = self.path.iter().rposition(|(own, _)| *own == Some(target));
                if self.has_parted_since(depth.unwrap_or(0)) {
                    self.found.targets.insert(target);
                }
            }
            (Stmt::If { then, otherwise, .. }, ..) => {
                self.path.push((None, forks));
                then.iter().chain(otherwise).for_each(|stmt| self.stmt(stmt));
                self.path.pop();
            }
            (Stmt::Block(label, body), ..) => self.inside(Target::After(*label), body),
            (_, Some(label), _) => {
                self.found.targets.extend(forks.then_some(Target::After(label)));
                self.path.push((Some(Target::After(label)), self.found.gathers_at(Target::After(label))));
                stmt.blocks().for_each(|body| self.inside(Target::Next(label), body));
                self.path.pop();
            }
            _ if varies => self.found.varying.extend(stmt.defined()),
            _ => {}
        }
    }
}
