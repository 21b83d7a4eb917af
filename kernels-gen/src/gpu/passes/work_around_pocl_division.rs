//! Hides quotients from a compiler that packs work-items into vectors.
//!
//! Where an address steps from lane to lane, LLVM 15 works it out for the first lane alone. If that takes a division
//! by a variable, which it may not move out of a branch, and the first lane skips the branch, all lanes get a wild
//! address. After `^ zero` it sees no step, unless it could move the division out.

use crate::gpu::code::{self, Code, Input, Stmt};
use crate::ir::BinaryOp;
use crate::low::Expr;
use crate::types::Scalar;

pub fn work_around_pocl_division(code: &mut Code, body: &mut [Stmt]) {
    let zero = code.input(Input::Zero, "zero", Scalar::U32);
    code::rewrite_exprs(body, &mut |expr| {
        if code.may_trap(expr) {
            let zero = code.cast(code.type_of(expr), zero.clone());
            *expr = Expr::Binary(BinaryOp::BitXor, Box::new(expr.clone()), Box::new(zero));
        }
    });
}
