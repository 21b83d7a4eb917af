//! Decides which inner loops the lanes of a gang share, and flattens those that are to be collapsed.
//!
//! The prover answers for a loop's arrays. What is left to see here is that no iteration ends the loop early,
//! and that the variables that it carries are plain sums, products or the like.

use crate::gpu::code::build::{div, mul, rem};
use crate::gpu::code::flow::Definitions;
use crate::gpu::code::{self, Access, Code, For, Stmt, Trips, has_checks};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{Expr, Intrinsic, Label, Math, VarId};
use crate::types::Scalar;
use std::collections::{BTreeMap, HashSet};

/// Leaves `vector` set on just the loops that will be shared: the outermost that are marked or in `chosen`.
pub fn mark_shared_loops(code: &mut Code, body: &mut [Stmt], chosen: &[Label]) {
    for stmt in body {
        if let Stmt::For(inner) = stmt
            && (inner.clauses.vector || chosen.contains(&inner.label))
        {
            inner.clauses.vector = carried(inner).is_some();
            if inner.clauses.vector {
                collapse(code, inner);
                code::rewrite(&mut inner.body, &mut |nested| {
                    if let Stmt::For(nested) = nested {
                        nested.clauses.vector = false;
                    }
                });
                continue;
            }
            let name = code.name(inner.counter);
            code.warnings.push(format!(
                "the `vector` loop over `{name}` runs in order, because it can end early or one iteration hands a \
                 value to the next"
            ));
        }
        stmt.blocks_mut().for_each(|block| mark_shared_loops(code, block, chosen));
    }
}

/// Whether lanes or work-groups could share a loop's steps.
pub fn is_shareable(inner: &For) -> bool {
    let only_accumulates = || {
        code::accesses(&inner.body).iter().all(|(place, access)| {
            let is_own = |stmt: &Stmt| matches!(stmt, Stmt::DeclareArray(own) if *own == place.array);
            *access != Access::Store || code::any(&inner.body, &is_own)
        })
    };
    !inner.clauses.seq && (inner.independent || only_accumulates()) && carried(inner).is_some()
}

/// The outer variables that a loop accumulates into, if lanes can share it.
pub fn carried(inner: &For) -> Option<BTreeMap<VarId, Reducer>> {
    let ordered = |stmt: &Stmt| matches!(stmt, Stmt::Reduce(_, values) if values.len() > 1);
    if code::jumps_out(&inner.body) || code::any(&inner.body, &ordered) {
        return None;
    }
    let (mut own, mut updates) = (HashSet::<VarId>::new(), Vec::new());
    code::walk(&inner.body, &mut |stmt| match stmt {
        Stmt::Assign(var, value) if !own.contains(var) => updates.push((*var, value)),
        _ => own.extend(stmt.defined()),
    });
    let mut folds = BTreeMap::new();
    for &(var, value) in &updates {
        let reducer = reducer(value, var)?;
        if folds.insert(var, reducer).is_some_and(|other| other != reducer) {
            return None;
        }
    }
    // Each update reads its variable once, so one more read would be of a partial result.
    let mut reads = 0;
    code::walk_exprs(&inner.body, &mut |expr| {
        reads += usize::from(matches!(expr, Expr::Var(var) if folds.contains_key(var)))
    });
    (reads == updates.len()).then_some(folds)
}

/// The one operator by which `value` combines `var` with other things.
fn reducer(value: &Expr, var: VarId) -> Option<Reducer> {
    let (outer, operands): (_, Vec<&Expr>) = match value {
        Expr::Binary(BinaryOp::Sub, left, _) => (Reducer::Add, vec![left]),
        Expr::Binary(BinaryOp::Add, left, right) => (Reducer::Add, vec![left, right]),
        Expr::Binary(BinaryOp::Mul, left, right) => (Reducer::Mul, vec![left, right]),
        Expr::Binary(BinaryOp::BitAnd, left, right) => (Reducer::And, vec![left, right]),
        Expr::Binary(BinaryOp::BitOr, left, right) => (Reducer::Or, vec![left, right]),
        Expr::Binary(BinaryOp::BitXor, left, right) => (Reducer::Xor, vec![left, right]),
        Expr::Call(Intrinsic::Min, args) => (Reducer::Min, args.iter().collect()),
        Expr::Call(Intrinsic::Max, args) => (Reducer::Max, args.iter().collect()),
        Expr::Call(Intrinsic::Math(Math::MulAdd), args) => (Reducer::Add, vec![&args[2]]),
        _ => return None,
    };
    let leads = |operand: &Expr| *operand == Expr::Var(var) || reducer(operand, var) == Some(outer);
    operands.into_iter().any(leads).then_some(outer)
}

/// Merges a loop with those inside it that its `collapse` clause covers or that are `vector` loops too.
pub fn collapse(code: &mut Code, outer: &mut For) {
    let mut left = outer.clauses.collapse.unwrap_or(1);
    while let Some((Stmt::For(inner), between)) = outer.body.split_last() {
        left = left.saturating_sub(1);
        let plain = between.iter().all(|stmt| matches!(stmt, Stmt::Let(..))) && !has_checks(between);
        let width =
            Definitions::new(&outer.body).close(&inner.end).filter(|end| !end.mentions(outer.counter));
        let asked = (left > 0 || inner.clauses.vector) && !inner.clauses.seq;
        let Some(width) = width.filter(|_| asked && plain && carried(inner).is_some()) else { return };
        let small = matches!((&outer.end, &width), (Expr::Const(_, 0..0x8000), Expr::Const(_, 0..0x8000)));
        let ty = if small { Scalar::U32 } else { Scalar::U64 };
        let both = code.var(format!("{}_{}", code.name(outer.counter), code.name(inner.counter)), ty);
        let (width, flat) = (code.cast(ty, width), Expr::Var(both));
        let counters = [(outer.counter, div(&flat, &width)), (inner.counter, rem(&flat, &width))];
        let counters =
            counters.map(|(counter, value)| Stmt::Let(counter, code.cast(code.ty(counter), value)));
        let likely = outer.trips.likely.saturating_mul(inner.trips.likely);
        outer.body = [&counters, between, &inner.body].concat();
        (outer.counter, outer.end) = (both, mul(&code.cast(ty, outer.end.clone()), &width));
        outer.trips = outer.end.leaf().map_or(Trips { likely, ..Trips::default() }, Trips::exactly);
        (outer.start, outer.step) = (Expr::Const(ty, 0), Expr::Const(ty, 1));
    }
}
