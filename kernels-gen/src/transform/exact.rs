//! Makes an integer reduction in a debug build panic if its exact total does not fit.
//!
//! Rust checks each partial sum, but a kernel has none of those. So beside the wrapping total it keeps wider ones,
//! from which the host tells whether that wrapped.

use super::planner::Planner;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, FaultId, For, Intrinsic, Kernel, Math, Stmt, VarId};
use crate::types::Scalar;

impl Planner<'_> {
    /// Replaces the overflow checks of a variable's updates by one check after the loop.
    pub(super) fn check_total_exactly(&mut self, root: &mut For, var: VarId, reducer: Reducer) {
        let mut fault = None;
        low::expand(&mut root.body, &mut |stmt, out| match stmt {
            Stmt::Check { fault: own, .. } if self.is_overflow_check(&stmt, var) => fault = Some(own),
            _ => out.push(stmt),
        });
        let Some(fault) = fault else { return };
        let start = self.start_of(var);
        let mut totals = Vec::new();
        for digit in 0..digits(self.ty(var), reducer) {
            let total = self.host_var("exact", widen(&self.draft.kernel, start.clone(), reducer, digit));
            low::expand(&mut root.body, &mut |stmt, out| {
                if let Stmt::Assign(own, value) = &stmt
                    && *own == var
                {
                    let wide =
                        widen_update(&self.draft.kernel, value, var, &Expr::Var(total), reducer, digit);
                    out.push(Stmt::Assign(total, wide));
                }
                out.push(stmt);
            });
            self.fold(root, total, reducer);
            totals.push(Expr::Var(total));
        }
        self.finish.push(fits(&self.draft.kernel, Expr::Var(var), &totals, reducer, fault));
    }
}

/// How many wider totals it takes. A sum of 64-bit integers has one for each half.
pub fn digits(ty: Scalar, reducer: Reducer) -> usize {
    if reducer == Reducer::Add && ty.bytes() == 8 { 2 } else { 1 }
}

/// One digit of a term. A product is followed roughly, in floats.
pub fn widen(kernel: &Kernel, term: Expr, reducer: Reducer, digit: usize) -> Expr {
    let ty = kernel.type_of(&term);
    match (reducer, digits(ty, reducer), digit) {
        (Reducer::Mul, ..) => kernel.cast(Scalar::F32, term),
        (_, 1, _) => kernel.cast(Scalar::I64, term),
        (.., 0) => kernel.cast(Scalar::I64, term & Expr::Const(ty, u32::MAX.into())),
        _ => kernel.cast(Scalar::I64, term >> Expr::Const(ty, 32)),
    }
}

/// An update of `var` as the same update of one digit's `total`.
pub fn widen_update(
    kernel: &Kernel,
    update: &Expr,
    var: VarId,
    total: &Expr,
    reducer: Reducer,
    digit: usize,
) -> Expr {
    let wide = |part: &Expr| widen_update(kernel, part, var, total, reducer, digit);
    match update {
        _ if !update.mentions(var) => widen(kernel, update.clone(), reducer, digit),
        Expr::Binary(op, left, right) => wide(left).binary(*op, wide(right)),
        Expr::Select(parts) => parts[0].clone().select(wide(&parts[1]), wide(&parts[2])),
        _ => total.clone(),
    }
}

/// The check that the `wrapped` total is the exact one.
pub fn fits(kernel: &Kernel, wrapped: Expr, totals: &[Expr], reducer: Reducer, fault: FaultId) -> Stmt {
    let ty = kernel.type_of(&wrapped);
    let own = |digit| widen(kernel, wrapped.clone(), reducer, digit);
    let holds = match totals {
        // A product that has wrapped is off by a multiple of its type's range, and a NaN has had a factor of zero.
        [rough] if reducer == Reducer::Mul => {
            let gap = Expr::Call(Intrinsic::Math(Math::Abs), vec![rough.clone() - own(0)]);
            let bound = low::fold::round(Scalar::F32, 2f64.powi(8 * ty.bytes() as i32 - 1));
            !gap.binary(BinaryOp::Gt, Expr::Const(Scalar::F32, bound))
        }
        [low, high] => {
            (high.clone() + (low.clone() >> Expr::Const(Scalar::I64, 32))).binary(BinaryOp::Eq, own(1))
        }
        _ => totals[0].clone().binary(BinaryOp::Eq, own(0)),
    };
    Stmt::Check { holds, fault, values: Vec::new() }
}
