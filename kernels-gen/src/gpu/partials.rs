//! The row of partial results that each work-group leaves of a kernel's reductions, and how the host combines them.

use crate::ir::{BinaryOp, Reducer};
use crate::low::{Kernel, ReductionId, ReductionKind, fold};
use crate::types::Scalar;

/// The rank of a key that has seen no value.
pub const NO_RANK: u64 = u64::MAX;

/// The strict form of a key's order, and the order of ranks that wins among equal keys.
pub fn tie_break(order: BinaryOp) -> (BinaryOp, BinaryOp) {
    match order {
        BinaryOp::Le => (BinaryOp::Lt, BinaryOp::Ge),
        BinaryOp::Ge => (BinaryOp::Gt, BinaryOp::Ge),
        _ => (order, BinaryOp::Lt),
    }
}

/// The reductions that are set together with a key.
pub fn payloads(kernel: &Kernel, key: usize) -> impl Iterator<Item = usize> {
    let all = kernel.reductions.iter().enumerate();
    all.filter(move |(_, other)| other.kind == ReductionKind::Payload(ReductionId(key)))
        .map(|(index, _)| index)
}

/// How many leaves a work-group stores: each reduction, and then the rank of each key.
pub fn row_len(kernel: &Kernel) -> usize {
    let keys = kernel.reductions.iter().filter(|reduction| matches!(reduction.kind, ReductionKind::Key(_)));
    kernel.reductions.len() + keys.count()
}

/// Folds the work-groups' rows into `results`, which holds the leaves that the reductions start from.
pub fn combine_rows(kernel: &Kernel, partials: &[u64], results: &mut [u64]) {
    let rows = || partials.chunks_exact(row_len(kernel));
    let mut rank = kernel.reductions.len();
    for (index, reduction) in kernel.reductions.iter().enumerate() {
        let ty = reduction.ty;
        match reduction.kind {
            ReductionKind::Fold(Reducer::Add) if ty.is_float() => {
                let sum = rows().fold(-0.0, |sum, row| sum + fold::float(ty, row[index]));
                results[index] = fold::round(ty, fold::float(ty, results[index]) + sum);
            }
            ReductionKind::Fold(reducer) => {
                results[index] =
                    rows().fold(results[index], |all, row| fold::reduce(reducer, ty, all, row[index]));
            }
            ReductionKind::Key(order) => {
                let holds = |op, ty, left, right| fold::binary(op, ty, left, right) != 0;
                let (strictly, tie) = tie_break(order);
                let best = rows().filter(|row| row[rank] != NO_RANK).reduce(|best, row| {
                    let tied = holds(BinaryOp::Eq, ty, row[index], best[index])
                        && holds(tie, Scalar::U64, row[rank], best[rank]);
                    if tied || holds(strictly, ty, row[index], best[index]) { row } else { best }
                });
                if let Some(best) = best.filter(|best| holds(order, ty, best[index], results[index])) {
                    payloads(kernel, index).chain([index]).for_each(|part| results[part] = best[part]);
                }
                rank += 1;
            }
            ReductionKind::Payload(_) => {}
        }
    }
}
