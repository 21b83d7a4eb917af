//! Weaves several iterations into the code of one work-item, statement by statement.
//!
//! All the copies' loads then come before their stores, which keeps more of them in flight, and what copies
//! have in common is computed once: in a tiled loop, that is register blocking.

use crate::gpu::code::{self, Code, Home, Stmt};
use crate::low::{ArrayId, Expr, VarId};
use std::collections::{HashMap, HashSet};

/// A variable that is free in the body, and its value in each copy along one axis.
pub type Seed = (VarId, Vec<Expr>);

/// One bit for each seed that something depends on.
type Mask = usize;

/// Gives the copies of `body` for every combination of the seeds' values. They must be independent.
pub fn jam(code: &mut Code, body: &[Stmt], seeds: &[Seed]) -> Vec<Stmt> {
    let counts = seeds.iter().map(|(_, values)| values.len()).collect();
    let (masks, vars, declared, arrays) = Default::default();
    let mut jammer = Jammer { code, counts, masks, vars, declared, arrays };
    let mut out = Vec::new();
    for (axis, (var, values)) in seeds.iter().enumerate() {
        let mask = usize::from(values.len() > 1) << axis;
        for (copy, value) in jammer.copies(mask).into_iter().zip(values) {
            out.push(Stmt::Let(jammer.define(*var, mask, &copy), value.clone()));
        }
    }
    out.extend(jammer.block(body));
    out
}

/// [`jam`] in which the statements of `common` stand once, each in the place of the next empty `Phase` of `body`.
pub fn jam_around(code: &mut Code, body: &[Stmt], seeds: &[Seed], common: Vec<Vec<Stmt>>) -> Vec<Stmt> {
    let (mut jammed, mut common) = (jam(code, body, seeds), common.into_iter());
    code::expand(&mut jammed, &mut |stmt, out| match stmt {
        Stmt::Phase(empty) if empty.is_empty() => {
            out.extend(common.next().expect("each gap has its statements"))
        }
        _ => out.push(stmt),
    });
    jammed
}

/// A copy of `body` with variables of its own.
pub fn duplicate(code: &mut Code, body: &[Stmt]) -> Vec<Stmt> {
    jam(code, body, &[])
}

/// A position along each seed's axis.
type Position = Vec<usize>;

struct Jammer<'a> {
    code: &'a mut Code,
    counts: Vec<usize>,
    masks: HashMap<VarId, Mask>,
    vars: HashMap<(VarId, Position), VarId>,
    /// The arrays that each copy has its own of.
    declared: HashSet<ArrayId>,
    arrays: HashMap<(ArrayId, Position), ArrayId>,
}

impl Jammer<'_> {
    fn every_axis(&self) -> Mask {
        self.counts.iter().enumerate().map(|(axis, &count)| usize::from(count > 1) << axis).sum()
    }

    /// The copies that differ along the axes of `mask`.
    fn copies(&self, mask: Mask) -> Vec<Position> {
        let mut all = vec![vec![0; self.counts.len()]];
        for (axis, &count) in self.counts.iter().enumerate().filter(|(axis, _)| mask >> axis & 1 == 1) {
            let moved = |at| {
                all.iter().map(move |copy: &Position| [&copy[..axis], &[at], &copy[axis + 1..]].concat())
            };
            all = (0..count).flat_map(moved).collect();
        }
        all
    }

    fn define(&mut self, var: VarId, mask: Mask, copy: &Position) -> VarId {
        let places = copy.iter().enumerate().rev().filter(|(axis, _)| mask >> axis & 1 == 1);
        let suffix: String = places.map(|(_, at)| format!("_{at}")).collect();
        let name = self.code.name(var);
        let name = if super::tidy::is_temporary(self.code, var) {
            name.to_owned()
        } else {
            format!("{name}{suffix}")
        };
        let version = self.code.var(name, self.code.ty(var));
        self.masks.insert(var, mask);
        self.vars.insert((var, copy.clone()), version);
        version
    }

    fn version(&self, var: VarId, copy: &Position) -> VarId {
        let Some(mask) = self.masks.get(&var) else { return var };
        let own = copy.iter().enumerate().map(|(axis, &at)| at * (mask >> axis & 1));
        self.vars[&(var, own.collect())]
    }

    /// The axes along which a statement's own part differs.
    fn mask(&self, stmt: &Stmt) -> Mask {
        let private = |array| self.declared.contains(&array);
        let shared =
            |array| matches!(self.code.home(array), Home::Local(_) | Home::Private(_)) && !private(array);
        let mut mask = match stmt {
            Stmt::Store(place, _) if shared(place.array) => 0,
            Stmt::Let(..) | Stmt::Call(..) | Stmt::If(..) | Stmt::For(_) | Stmt::Phase(_) => 0,
            _ => self.every_axis(),
        };
        stmt.exprs(&mut |expr| {
            expr.walk(&mut |part| match part {
                Expr::Var(var) => mask |= self.masks.get(var).unwrap_or(&0),
                Expr::Load(place) if private(place.array) => mask = self.every_axis(),
                _ => {}
            });
        });
        mask
    }

    fn block(&mut self, body: &[Stmt]) -> Vec<Stmt> {
        let mut out = Vec::new();
        // A copy's stores to the parts of one element stay side by side, where the device's compiler can merge them.
        let together = |a: &Stmt, b: &Stmt| {
            matches!((a, b), (Stmt::Store(a, _), Stmt::Store(b, _))
            if self.code.is_global(a.array) && (a.array, &a.index) == (b.array, &b.index))
        };
        let runs: Vec<_> = body.chunk_by(together).collect();
        for run in runs {
            let stmt = &run[0];
            let nested = stmt.blocks().next().is_some();
            let mask = self.mask(stmt);
            if nested && mask == 0 && !stmt.blocks().any(|block| code::jumps_out(block)) {
                let mut shared = self.copy_own(stmt, 0, &vec![0; self.counts.len()]);
                shared.blocks_mut().for_each(|block| *block = self.block(block));
                out.push(shared);
            } else {
                let mask = if nested { self.every_axis() } else { mask };
                for copy in self.copies(mask) {
                    out.extend(run.iter().map(|stmt| self.copy_whole(stmt, mask, &copy)));
                }
            }
        }
        out
    }

    fn copy_whole(&mut self, stmt: &Stmt, mask: Mask, copy: &Position) -> Stmt {
        let mut stmt = self.copy_own(stmt, mask, copy);
        for inner in stmt.blocks_mut().flatten() {
            *inner = self.copy_whole(inner, mask, copy);
        }
        stmt
    }

    /// One copy of a statement, with its blocks as they were.
    fn copy_own(&mut self, stmt: &Stmt, mask: Mask, copy: &Position) -> Stmt {
        let mut stmt = stmt.clone();
        let array = |array: ArrayId| self.arrays.get(&(array, copy.clone())).copied().unwrap_or(array);
        stmt.exprs_mut(&mut |expr| {
            expr.rewrite(&mut |part| match part {
                Expr::Var(var) => *var = self.version(*var, copy),
                Expr::Load(place) => place.array = array(place.array),
                _ => {}
            });
        });
        match &mut stmt {
            Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => place.array = array(place.array),
            Stmt::Assign(var, _) => *var = self.version(*var, copy),
            Stmt::DeclareArray(id) => {
                self.declared.insert(*id);
                let array = self.code.arrays[id.0].clone();
                let version = self.code.array(array.name, array.element, array.home);
                self.arrays.insert((std::mem::replace(id, version), copy.clone()), version);
            }
            other => other.defined_mut().iter_mut().for_each(|var| *var = self.define(*var, mask, copy)),
        }
        stmt
    }
}
