//! Counts a loop in 32 bits if its bounds are 32-bit numbers, as they often are where they come from an array.
//! The range analysis cannot tell, since it asks for an `i32`.

use crate::gpu::code::build::{sub, uint};
use crate::gpu::code::{self, Code, Stmt};
use crate::ir::BinaryOp;
use crate::low::{Expr, Intrinsic, VarId};
use crate::types::Scalar;
use std::collections::HashSet;

/// Each loop must still count by ones from zero. If `may_move`, it need not afterwards.
pub fn narrow_counters(code: &mut Code, body: &mut [Stmt], may_move: bool) {
    let mut short = HashSet::new();
    code::walk(body, &mut |stmt| match stmt {
        Stmt::Let(var, value) if is_short(code, value, &short) => _ = short.insert(*var),
        _ => {}
    });
    code::rewrite(body, &mut |stmt| match stmt {
        Stmt::For(inner) if code.ty(inner.counter) == Scalar::U64 && is_short(code, &inner.end, &short) => {
            // With the user's own bounds, the device's compiler keeps one counter and not two.
            let bounds = bounds(&inner.end).filter(|_| may_move).unwrap_or([uint(0), inner.end.clone()]);
            let [start, end] = bounds.map(|bound| code.cast(Scalar::U32, bound));
            let counter = code.var(code.name(inner.counter).to_owned(), Scalar::U32);
            let turn = code.cast(Scalar::U64, sub(&Expr::Var(counter), &start));
            inner.body.insert(0, Stmt::Let(inner.counter, turn));
            (inner.counter, inner.start, inner.end, inner.step) = (counter, start, end, uint(1));
        }
        _ => {}
    });
}

/// The start and the end of a range, from its count `max(end, start) - start`.
fn bounds(count: &Expr) -> Option<[Expr; 2]> {
    let Expr::Binary(BinaryOp::Sub, greater, start) = count else { return None };
    let Expr::Call(Intrinsic::Max, ends) = &**greater else { return None };
    (ends[1] == **start).then(|| [ends[1].clone(), ends[0].clone()])
}

/// Whether a `u32` holds the value, given the variables of which that is so.
fn is_short(code: &Code, expr: &Expr, short: &HashSet<VarId>) -> bool {
    let holds = |expr: &Expr| is_short(code, expr, short);
    match expr {
        _ if matches!(code.type_of(expr), Scalar::U8 | Scalar::U16 | Scalar::U32) => true,
        Expr::Const(Scalar::U64, leaf) => u32::try_from(*leaf).is_ok(),
        Expr::Var(var) => short.contains(var),
        Expr::Cast(Scalar::U64, operand) => holds(operand),
        _ => bounds(expr).is_some_and(|bounds| bounds.iter().all(holds)),
    }
}
