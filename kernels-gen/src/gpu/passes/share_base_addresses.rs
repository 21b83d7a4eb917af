//! Lets accesses that lie a constant distance apart share one address.
//!
//! A GPU adds a constant to an address for nothing. But a 32-bit index may wrap, for all that the device's
//! compiler knows, so it would widen and scale each one apart.

use crate::gpu::code::build::{add, binary, uint};
use crate::gpu::code::{self, Code, Home, Stmt};
use crate::ir::BinaryOp;
use crate::low::{Expr, Place, VarId};
use crate::types::Scalar;
use std::collections::{HashMap, HashSet};

/// The largest constant that is taken out of an index, so that the distance between two fits an `i32`.
const FARTHEST: u32 = (1 << 30) - 1;

/// A `U32` as the sum of an expression and a constant.
type Parts = (Expr, i32);

pub fn share_base_addresses(code: &mut Code, body: &mut Vec<Stmt>) {
    let (sums, equals, mutable) = Default::default();
    let (mut displacer, mut firsts) = (Displacer { code, sums, equals, mutable }, HashMap::new());
    code::walk(body, &mut |stmt| match stmt {
        Stmt::Declare(var, _) => _ = displacer.mutable.insert(*var),
        Stmt::Let(var, value) => {
            let Some(parts) = displacer.settled(value) else { return };
            let first = *firsts.entry(displacer.key(value)).or_insert(*var);
            displacer.equals.insert(*var, first);
            displacer.sums.extend((parts.1 != 0).then_some((*var, parts)));
        }
        _ => {}
    });
    displacer.block(body);
}

struct Displacer<'a> {
    code: &'a mut Code,
    /// The variables that have a constant part.
    sums: HashMap<VarId, Parts>,
    /// For each variable, the first that is defined in the same way.
    equals: HashMap<VarId, VarId>,
    mutable: HashSet<VarId>,
}

impl Displacer<'_> {
    /// The same for expressions that differ only in which of some equal variables they use.
    fn key(&self, expr: &Expr) -> Expr {
        let mut key = expr.clone();
        key.rewrite(&mut |part| {
            if let Expr::Var(var) = part {
                *var = *self.equals.get(var).unwrap_or(var);
            }
        });
        key
    }

    fn split(&self, expr: &Expr) -> Parts {
        match expr {
            Expr::Const(_, leaf) => (uint(0), *leaf as i32),
            Expr::Var(var) if self.sums.contains_key(var) => self.sums[var].clone(),
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
                let ((left, a), (right, b)) = (self.split(left), self.split(right));
                let offset = if *op == BinaryOp::Add { a.wrapping_add(b) } else { a.wrapping_sub(b) };
                (binary(*op, left, right), offset)
            }
            Expr::Binary(BinaryOp::Mul, left, right) => {
                let (term, factor) = if left.leaf().is_some() { (right, left) } else { (left, right) };
                let Some(by) = factor.leaf() else { return (expr.clone(), 0) };
                let (term, offset) = self.split(term);
                (binary(BinaryOp::Mul, term, uint(by)), offset.wrapping_mul(by as i32))
            }
            _ => (expr.clone(), 0),
        }
    }

    /// The parts of a `U32` that has the same value wherever it is worked out.
    fn settled(&self, expr: &Expr) -> Option<Parts> {
        let changes = |part: &Expr| match part {
            Expr::Var(var) => self.mutable.contains(var),
            _ => matches!(part, Expr::Load(_)),
        };
        (self.code.type_of(expr) == Scalar::U32 && !expr.any(changes)).then(|| self.split(expr))
    }

    fn parts(&self, place: &Place) -> Option<Parts> {
        let in_memory = matches!(self.code.home(place.array), Home::Global(_) | Home::Local(_));
        let worthwhile = |(rest, offset): &Parts| rest.leaf().is_none() && offset.unsigned_abs() <= FARTHEST;
        self.settled(&place.index).filter(|parts| in_memory && worthwhile(parts))
    }

    fn block(&mut self, body: &mut Vec<Stmt>) {
        // The least and the greatest constant that go with each expression.
        let mut spans = HashMap::new();
        for (rest, offset) in
            body.iter().flat_map(code::own_accesses).filter_map(|(place, _)| self.parts(place))
        {
            let (least, greatest) = spans.entry(self.key(&rest)).or_insert((offset, offset));
            (*least, *greatest) = (offset.min(*least), offset.max(*greatest));
        }
        let mut bases = HashMap::new();
        for mut stmt in std::mem::take(body) {
            stmt.blocks_mut().for_each(|block| self.block(block));
            code::rewrite_own_places(&mut stmt, &mut |place| {
                let Some((rest, offset)) = self.parts(place) else { return };
                let key = self.key(&rest);
                let Some(&(least, _)) = spans.get(&key).filter(|(least, greatest)| least < greatest) else {
                    return;
                };
                // An index is a `U32` only if an `i32` holds it. So does the base, which may be below zero.
                let base = bases.entry(key).or_insert_with(|| {
                    let first = self.code.cast(Scalar::I32, add(&rest, &uint((least as u32).into())));
                    self.code.define("at", self.code.cast(Scalar::U64, first), body)
                });
                place.index = add(base, &Expr::Const(Scalar::U64, (offset - least) as u64));
            });
            body.push(stmt);
        }
    }
}
