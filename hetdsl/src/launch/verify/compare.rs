//! Compares a kernel's output with the serial body's, allowing only the differences that the language allows.

use kernels_gen::ir::{BinaryOp, Reducer};
use kernels_gen::low::{self, Expr, Intrinsic, Stmt, fold};
use kernels_gen::transform::Region;
use kernels_gen::types::Scalar;

/// What approximate functions, and the arithmetic that follows them, may add up to.
const ULPS: f64 = 1024.0;
/// However long a sum is, a larger relative error than this is reported.
const MAX_ERROR: f64 = 0.05;

pub(super) struct Tolerance {
    /// Whether any float that the kernel computes may differ from Rust's.
    is_approximate: bool,
    /// Whether it has float sums over its iterations, and whether some go into arrays.
    sums: (bool, bool),
    /// A bound on the number of terms in a sum.
    terms: f64,
    largest_input: f64,
}

impl Tolerance {
    pub fn new(region: &Region, terms: f64, largest_input: f64) -> Tolerance {
        let any = |test: &dyn Fn(&low::Kernel, &Stmt) -> bool| {
            region.launches().any(|it| low::any(&it.kernel.body, &|stmt| test(&it.kernel, stmt)))
        };
        let is_approximate = |kernel: &low::Kernel, stmt: &Stmt| {
            let mut found =
                kernel.fast_math || is_inner_reduction(kernel, stmt) || matches!(stmt, Stmt::Call { .. });
            let is_inexact = |expr: &Expr| matches!(expr, Expr::Call(Intrinsic::Math(function), _) if !function.is_exact());
            stmt.exprs(&mut |expr| found |= expr.any(is_inexact));
            found
        };
        let is_summed =
            region.traits.reduced.iter().any(|(_, reducer)| matches!(reducer, Reducer::Add | Reducer::Mul));
        let sums = is_summed || any(&|_, stmt| matches!(stmt, Stmt::Scan { .. }));
        let stores_sums = !region.finish.is_empty() && is_summed
            || any(&|_, stmt| matches!(stmt, Stmt::Atomic(..) | Stmt::Scan { .. }));
        Tolerance { is_approximate: any(&is_approximate), sums: (sums, stores_sums), terms, largest_input }
    }

    /// The index of the first leaf that is too far off. `types` are those of one element's leaves.
    pub fn first_difference(
        &self,
        is_value: bool,
        types: &[Scalar],
        got: &[u64],
        expected: &[u64],
    ) -> Option<usize> {
        // Cancellation makes an error large beside the result, so it is measured against what went into it.
        let (ulps, scale) = match self.sums {
            (sums, into_arrays) if sums && (is_value || into_arrays) => {
                (ULPS + self.terms, largest(types, expected).max(self.largest_input))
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
