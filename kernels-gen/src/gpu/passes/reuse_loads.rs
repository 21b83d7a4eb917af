//! Drops a load whose element an earlier load has fetched, as neighbouring copies of a stencil's do.
//!
//! Indices are compared as polynomials, since the device's compiler does not see that `(j + 1) * n + i - n`
//! is `j * n + i`. Wrapping arithmetic obeys the same laws, so equal polynomials are equal indices.

use crate::gpu::code::{self, Code, Home, Stmt};
use crate::ir::BinaryOp;
use crate::low::{Expr, VarId};
use std::collections::{BTreeMap, HashMap};

/// The factor of each product of variables, modulo 2^64.
type Polynomial = BTreeMap<Vec<VarId>, u64>;

const MOST_TERMS: usize = 16;

/// Looks at the statements of `body` itself, not at those of its blocks.
pub fn reuse_loads(code: &Code, body: &mut [Stmt]) {
    let written = code::changed_arrays(body);
    // A variable that may change has no polynomial.
    let mut values: HashMap<VarId, Option<Polynomial>> = HashMap::new();
    let mut loaded = HashMap::new();
    for stmt in body {
        match stmt {
            Stmt::Declare(var, _) => _ = values.insert(*var, None),
            Stmt::Let(var, Expr::Load(place)) => {
                let fixed =
                    matches!(code.home(place.array), Home::Global(_)) && !written.contains(&place.array);
                let Some(index) =
                    polynomial(&place.index, &values).filter(|_| fixed && place.path.is_empty())
                else {
                    continue;
                };
                let first = *loaded.entry((place.array, code.type_of(&place.index), index)).or_insert(*var);
                if first != *var {
                    *stmt = Stmt::Let(*var, Expr::Var(first));
                }
            }
            Stmt::Let(var, value) if code.ty(*var).is_integer() => {
                if let Some(known) = polynomial(value, &values) {
                    values.insert(*var, Some(known));
                }
            }
            _ => {}
        }
    }
}

fn polynomial(expr: &Expr, values: &HashMap<VarId, Option<Polynomial>>) -> Option<Polynomial> {
    let terms: Vec<(Vec<VarId>, u64)> = match expr {
        Expr::Const(_, leaf) => vec![(Vec::new(), *leaf)],
        Expr::Var(var) => return values.get(var).cloned().unwrap_or_else(|| Some([(vec![*var], 1)].into())),
        Expr::Binary(op, left, right) => {
            let (left, right) = (polynomial(left, values)?, polynomial(right, values)?);
            let pairs = || left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
            match op {
                BinaryOp::Mul => {
                    pairs().map(|((a, x), (b, y))| ([&a[..], b].concat(), x.wrapping_mul(*y))).collect()
                }
                BinaryOp::Add => left.into_iter().chain(right).collect(),
                BinaryOp::Sub => left
                    .into_iter()
                    .chain(right.into_iter().map(|(vars, by)| (vars, by.wrapping_neg())))
                    .collect(),
                _ => return None,
            }
        }
        _ => return None,
    };
    let mut sum = Polynomial::new();
    for (mut vars, factor) in terms {
        vars.sort_unstable();
        let total = sum.entry(vars).or_default();
        *total = total.wrapping_add(factor);
    }
    sum.retain(|_, factor| *factor != 0);
    (sum.len() <= MOST_TERMS && sum.keys().all(|vars| vars.len() <= MOST_TERMS)).then_some(sum)
}
