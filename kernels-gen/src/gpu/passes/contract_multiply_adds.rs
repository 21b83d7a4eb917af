//! What `fast_math` allows: fused multiply-adds, and reciprocal square roots.
//!
//! The device's compiler is never left to fuse, because it might do so differently in two variants of a kernel.

use crate::gpu::code::build::{div, mul};
use crate::gpu::code::tidy;
use crate::gpu::code::{self, Code, Stmt};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Intrinsic, Math, VarId, fold};
use std::collections::{HashMap, HashSet};

pub fn contract_multiply_adds(code: &Code, body: &mut [Stmt]) {
    if !code.kernel.fast_math {
        return;
    }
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
            && let Some(fused) = fused(code, expr, &lets, &uses)
        {
            *expr = fused;
        }
    });
}

fn fused(code: &Code, expr: &Expr, lets: &HashMap<VarId, Expr>, uses: &[u32]) -> Option<Expr> {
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
    let mul_add = |args| Expr::Call(Intrinsic::Math(Math::MulAdd), args);
    match op {
        BinaryOp::Add | BinaryOp::Sub => factors(right)
            .map(|(a, b)| mul_add(vec![negated(a), b, (**left).clone()]))
            .or_else(|| factors(left).map(|(a, b)| mul_add(vec![a, b, negated((**right).clone())]))),
        BinaryOp::Div => {
            let divisor = if let Expr::Var(var) = &**right { lets.get(var)? } else { right };
            let Expr::Call(Intrinsic::Math(Math::Sqrt), _) = divisor else { return None };
            let ty = code.type_of(expr);
            let one = Expr::Const(ty, fold::round(ty, 1.0));
            // The printer gives this quotient the device's own instruction.
            let inverse = div(&one, divisor);
            Some(if **left == one { inverse } else { mul(left, &inverse) })
        }
        _ => None,
    }
}
