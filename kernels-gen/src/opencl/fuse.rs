//! What `fast_math` allows: fused multiply-adds, and reciprocal square roots.
//!
//! The device's compiler is never left to fuse, because it might do so differently in two variants of a kernel.

use super::code::{self, Code, Stmt};
use super::tidy;
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Intrinsic, VarId, fold};
use std::collections::{HashMap, HashSet};

pub fn fuse(code: &Code, body: &mut [Stmt]) {
    let uses = tidy::uses(code, body);
    let (mut lets, mut mutable) = (HashMap::new(), HashSet::new());
    code::walk(body, &mut |stmt| match stmt {
        Stmt::Declare(var, _) => _ = mutable.insert(*var),
        Stmt::Let(var, value)
            if !value.any(|part| matches!(part, Expr::Var(var) if mutable.contains(var))) =>
        {
            lets.insert(*var, value.clone());
        }
        _ => {}
    });
    code::rewrite_exprs(body, &mut |expr| {
        if code.type_of(expr).is_float()
            && let Some(fused) = fused(expr, &lets, &uses)
        {
            *expr = fused;
        }
    });
}

fn fused(expr: &Expr, lets: &HashMap<VarId, Expr>, uses: &[u32]) -> Option<Expr> {
    let Expr::Binary(op, left, right) = expr else { return None };
    let factors = |term: &Expr| {
        let term = match term {
            Expr::Var(var) if uses[var.0] == 1 => lets.get(var)?,
            _ => term,
        };
        let Expr::Binary(BinaryOp::Mul, a, b) = term else { return None };
        Some(((**a).clone(), (**b).clone()))
    };
    let negated =
        |term: Expr| if *op == BinaryOp::Sub { Expr::Unary(UnaryOp::Neg, Box::new(term)) } else { term };
    let call = |name, args| Expr::Call(Intrinsic::Math(name), args);
    match op {
        BinaryOp::Add | BinaryOp::Sub => factors(right)
            .map(|(a, b)| call("fma", vec![negated(a), b, (**left).clone()]))
            .or_else(|| factors(left).map(|(a, b)| call("fma", vec![a, b, negated((**right).clone())]))),
        BinaryOp::Div => {
            let divisor = if let Expr::Var(var) = &**right { lets.get(var)? } else { right };
            let Expr::Call(Intrinsic::Math("sqrt"), square) = divisor else { return None };
            let inverse = call("rsqrt", square.clone());
            Some(match **left {
                Expr::Const(ty, leaf) if fold::float(ty, leaf) == 1.0 => inverse,
                _ => Expr::Binary(BinaryOp::Mul, left.clone(), Box::new(inverse)),
            })
        }
        _ => None,
    }
}
