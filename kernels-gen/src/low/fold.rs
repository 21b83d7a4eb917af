//! Evaluates the low form's operations on leaves, exactly as Rust does.
//!
//! In each function `ty` is the type of the first operand.

use super::{Expr, Intrinsic, Kernel, VarId};
use crate::ir::{BinaryOp, Reducer, UnaryOp};
use crate::types::Scalar;

/// The value of an integer's or a `bool`'s leaf.
pub fn integer(ty: Scalar, leaf: u64) -> i128 {
    if ty.is_signed() { (leaf as i64).into() } else { leaf.into() }
}

/// The leaf of `value as ty`, for an integer type or `bool`.
pub fn wrap(ty: Scalar, value: i128) -> u64 {
    let unused = if ty == Scalar::Bool { 63 } else { 64 - 8 * ty.bytes() };
    let high = (value as u64) << unused;
    if ty.is_signed() { (high as i64 >> unused) as u64 } else { high >> unused }
}

/// The value of a float's leaf. Widening an `f32` loses nothing.
pub fn float(ty: Scalar, leaf: u64) -> f64 {
    if ty == Scalar::F32 { f32::from_bits(leaf as u32).into() } else { f64::from_bits(leaf) }
}

/// The leaf of `value as ty`, for a float type.
pub fn round(ty: Scalar, value: f64) -> u64 {
    if ty == Scalar::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub fn unary(op: UnaryOp, ty: Scalar, leaf: u64) -> u64 {
    match op {
        UnaryOp::Neg if ty.is_float() => leaf ^ (1 << (8 * ty.bytes() - 1)),
        UnaryOp::Neg => wrap(ty, -integer(ty, leaf)),
        UnaryOp::Not => wrap(ty, !integer(ty, leaf)),
    }
}

/// An integer divided by zero, which a `Check` rules out, gives zero.
pub fn binary(op: BinaryOp, ty: Scalar, left: u64, right: u64) -> u64 {
    use BinaryOp::*;
    if ty.is_float() {
        // An `f64` has over twice an `f32`'s digits, so rounding twice gives what rounding once would.
        let (a, b) = (float(ty, left), float(ty, right));
        return match op {
            Add => round(ty, a + b),
            Sub => round(ty, a - b),
            Mul => round(ty, a * b),
            Div => round(ty, a / b),
            Rem => round(ty, a % b),
            _ => compare(op, a, b).into(),
        };
    }
    let (a, b) = (integer(ty, left), integer(ty, right));
    let amount = right % (8 * ty.bytes() as u64);
    match op {
        Add => wrap(ty, a + b),
        Sub => wrap(ty, a - b),
        Mul => wrap(ty, a.wrapping_mul(b)),
        Div => wrap(ty, a.checked_div(b).unwrap_or(0)),
        Rem => wrap(ty, a.checked_rem(b).unwrap_or(0)),
        BitAnd => left & right,
        BitOr => left | right,
        BitXor => left ^ right,
        Shl => wrap(ty, a << amount),
        Shr => wrap(ty, a >> amount),
        _ => compare(op, a, b).into(),
    }
}

fn compare<T: PartialOrd>(op: BinaryOp, a: T, b: T) -> bool {
    match op {
        BinaryOp::Eq => a == b,
        BinaryOp::Ne => a != b,
        BinaryOp::Lt => a < b,
        BinaryOp::Le => a <= b,
        BinaryOp::Gt => a > b,
        BinaryOp::Ge => a >= b,
        _ => unreachable!("{op:?} is not a comparison"),
    }
}

pub fn cast(from: Scalar, to: Scalar, leaf: u64) -> u64 {
    match (from.is_float(), to) {
        (true, Scalar::F32 | Scalar::F64) => round(to, float(from, leaf)),
        (true, _) => wrap(to, (float(from, leaf) as i128).clamp(to.limits().0, to.limits().1)),
        (false, Scalar::F32) => (integer(from, leaf) as f32).to_bits().into(),
        (false, Scalar::F64) => (integer(from, leaf) as f64).to_bits(),
        (false, _) => wrap(to, integer(from, leaf)),
    }
}

pub fn call(intrinsic: Intrinsic, ty: Scalar, args: &[u64]) -> u64 {
    let unused = 64 - 8 * ty.bytes() as u32;
    let bits = args[0] << unused >> unused;
    match intrinsic {
        Intrinsic::Min if ty.is_float() => round(ty, float(ty, args[0]).min(float(ty, args[1]))),
        Intrinsic::Max if ty.is_float() => round(ty, float(ty, args[0]).max(float(ty, args[1]))),
        Intrinsic::Min => wrap(ty, integer(ty, args[0]).min(integer(ty, args[1]))),
        Intrinsic::Max => wrap(ty, integer(ty, args[0]).max(integer(ty, args[1]))),
        Intrinsic::Overflows(op) => {
            let (a, b) = (integer(ty, args[0]), integer(ty, args[1]));
            let exact = match op {
                BinaryOp::Add => a + b,
                BinaryOp::Sub => a - b,
                _ => a.saturating_mul(b),
            };
            (exact < ty.limits().0 || exact > ty.limits().1).into()
        }
        Intrinsic::CountOnes => bits.count_ones().into(),
        Intrinsic::LeadingZeros => (bits.leading_zeros() - unused).into(),
        Intrinsic::TrailingZeros => bits.trailing_zeros().min(64 - unused).into(),
        Intrinsic::Reinterpret(to) => wrap(to, bits.into()),
        Intrinsic::Math(function) if ty == Scalar::F32 => {
            function.of_f32(|n| f32::from_bits(args[n] as u32)).to_bits().into()
        }
        Intrinsic::Math(function) => function.of_f64(|n| f64::from_bits(args[n])).to_bits(),
        Intrinsic::Rank => unreachable!("a rank depends on the other iterations"),
    }
}

/// Combines two partial results of a reduction.
pub fn reduce(reducer: Reducer, ty: Scalar, left: u64, right: u64) -> u64 {
    match reducer {
        Reducer::Add => binary(BinaryOp::Add, ty, left, right),
        Reducer::Mul => binary(BinaryOp::Mul, ty, left, right),
        Reducer::And => left & right,
        Reducer::Or => left | right,
        Reducer::Xor => left ^ right,
        Reducer::Min => call(Intrinsic::Min, ty, &[left, right]),
        Reducer::Max => call(Intrinsic::Max, ty, &[left, right]),
    }
}

/// What leaves every value as it is under [`reduce`]. For a float's `Min` and `Max` that is a NaN.
pub fn identity(reducer: Reducer, ty: Scalar) -> u64 {
    match reducer {
        Reducer::Add if ty.is_float() => round(ty, -0.0),
        Reducer::Mul if ty.is_float() => round(ty, 1.0),
        _ if ty.is_float() => round(ty, f64::NAN),
        Reducer::Add | Reducer::Or | Reducer::Xor => 0,
        Reducer::Mul => 1,
        Reducer::And => wrap(ty, -1),
        Reducer::Min => wrap(ty, ty.limits().1),
        Reducer::Max => wrap(ty, ty.limits().0),
    }
}

/// The leaf of `expr`, unless it needs a load or a variable that `vars` does not know.
pub fn evaluate(
    kernel: &Kernel,
    expr: &Expr,
    params: &[u64],
    vars: &dyn Fn(VarId) -> Option<u64>,
) -> Option<u64> {
    let leaf = |expr| evaluate(kernel, expr, params, vars);
    Some(match expr {
        Expr::Const(_, leaf) => *leaf,
        Expr::Var(var) => vars(*var)?,
        Expr::Param(param) => params[param.0],
        Expr::Load(_) => return None,
        Expr::Unary(op, operand) => unary(*op, kernel.type_of(operand), leaf(operand)?),
        Expr::Binary(op, left, right) => binary(*op, kernel.type_of(left), leaf(left)?, leaf(right)?),
        Expr::Cast(to, operand) => cast(kernel.type_of(operand), *to, leaf(operand)?),
        Expr::Select(parts) => leaf(&parts[if leaf(&parts[0])? != 0 { 1 } else { 2 }])?,
        Expr::Call(intrinsic, args) => {
            let mut leaves = [0; 3];
            for (slot, arg) in leaves.iter_mut().zip(args) {
                *slot = leaf(arg)?;
            }
            call(*intrinsic, kernel.type_of(&args[0]), &leaves)
        }
    })
}
