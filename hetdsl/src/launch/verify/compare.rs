//! Compares a kernel's output with the serial body's, allowing only the differences that the language allows.

use kernels_gen::ir::{BinaryOp, Reducer, Role};
use kernels_gen::low::{self, Expr, Intrinsic, Stmt, fold};
use kernels_gen::types::Scalar;

/// What approximate functions, and the arithmetic that follows them, may add up to.
const ULPS: f64 = 1024.0;
/// However long a sum is, a larger relative error than this is reported.
const MAX_ERROR: f64 = 0.05;

pub(super) struct Tolerance {
    /// Whether any float that the kernel computes may differ from Rust's.
    is_approximate: bool,
    /// A bound on the number of terms in a sum.
    terms: f64,
}

impl Tolerance {
    pub fn new(kernel: &low::Kernel, terms: f64) -> Tolerance {
        let is_approximate = |stmt: &Stmt| {
            let mut found = is_inner_reduction(kernel, stmt);
            let is_inexact = |expr: &Expr| matches!(expr, Expr::Call(Intrinsic::Math(function), _) if !function.is_exact());
            stmt.exprs(&mut |expr| found |= expr.any(is_inexact));
            found
        };
        Tolerance { is_approximate: kernel.fast_math || low::any(&kernel.body, &is_approximate), terms }
    }

    /// The index of the first leaf that is too far off. `types` are those of one element's leaves, and
    /// `largest_input` gives the largest float that the kernel was given.
    pub fn first_difference(
        &self,
        role: Role,
        types: &[Scalar],
        got: &[u64],
        expected: &[u64],
        largest_input: impl FnOnce() -> f64,
    ) -> Option<usize> {
        if got == expected {
            return None;
        }
        // Cancellation makes an error large beside the result, so it is measured against what went into it.
        let (ulps, scale) = match role {
            Role::Reduced(reducer) | Role::Accumulated(reducer)
                if matches!(reducer, Reducer::Add | Reducer::Mul) =>
            {
                (ULPS + self.terms, largest(types, expected).max(largest_input()))
            }
            _ if self.is_approximate => (ULPS, largest(types, expected)),
            _ => (0.0, 0.0),
        };
        let differs = |((&got, &expected), &ty): ((&u64, &u64), &Scalar)| {
            if !ty.is_float() {
                return got != expected;
            }
            let (got, expected) = (fold::float(ty, got), fold::float(ty, expected));
            let epsilon = if ty == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON };
            let is_close = (got - expected).abs() <= (ulps * epsilon).min(MAX_ERROR) * scale;
            !(got == expected || is_close || (got.is_nan() && expected.is_nan()))
        };
        got.iter().zip(expected).zip(types.iter().cycle()).position(differs)
    }
}

/// Whether this may be a step of a float sum or product within one iteration, which a device may regroup.
fn is_inner_reduction(kernel: &low::Kernel, stmt: &Stmt) -> bool {
    let Stmt::Assign(var, Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..)) = stmt else {
        return false;
    };
    kernel.vars[var.0].ty.is_float()
}

/// The largest finite magnitude among the floats.
pub(super) fn largest(types: &[Scalar], leaves: &[u64]) -> f64 {
    let floats = leaves.iter().zip(types.iter().cycle()).filter(|(_, ty)| ty.is_float());
    floats
        .map(|(leaf, ty)| fold::float(*ty, *leaf).abs())
        .filter(|value| value.is_finite())
        .fold(0.0, f64::max)
}
