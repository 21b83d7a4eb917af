//! Counts a loop in 32 bits if its bounds are 32-bit numbers, as they often are where they come from an array.
//! The range analysis cannot tell, since it asks for an `i32`.

use crate::gpu::code::build::{add, sub, uint};
use crate::gpu::code::flow::bounds;
use crate::gpu::code::{self, Code, Stmt};
use crate::low::{Expr, VarId};
use crate::types::Scalar;
use std::collections::HashSet;

/// If `may_move`, a loop need not count from zero afterwards.
pub fn narrow_counters(code: &mut Code, body: &mut [Stmt], may_move: bool) {
    let mut short = HashSet::new();
    code::walk(body, &mut |stmt| match stmt {
        Stmt::Let(var, value) if is_short(code, value, &short) => _ = short.insert(*var),
        _ => {}
    });
    code::rewrite(body, &mut |stmt| match stmt {
        Stmt::For(inner)
            if code.ty(inner.counter) == Scalar::U64
                && inner.start.leaf() == Some(0)
                && is_short(code, &inner.end, &short) =>
        {
            let (counter, bounds) =
                (code.var(code.name(inner.counter).to_owned(), Scalar::U32), bounds(&inner.end));
            // With the user's own bounds, the device's compiler keeps one counter and not two.
            let own = bounds.clone().filter(|_| may_move).unwrap_or([uint(0), inner.end.clone()]);
            let [start, end] = own.map(|bound| code.cast(Scalar::U32, bound));
            let turn = sub(&Expr::Var(counter), &start);
            if let Some([first, _]) = bounds {
                let wide = add(&first, &Expr::Var(inner.counter));
                let narrow =
                    if may_move { Expr::Var(counter) } else { add(&code.cast(Scalar::U32, first), &turn) };
                code::rewrite_exprs(&mut inner.body, &mut |expr| {
                    if *expr == wide {
                        *expr = code.cast(Scalar::U64, narrow.clone());
                    }
                });
            }
            inner.body.insert(0, Stmt::Let(inner.counter, code.cast(Scalar::U64, turn)));
            (inner.counter, inner.start, inner.end, inner.step) = (counter, start, end, uint(1));
        }
        _ => {}
    });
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
