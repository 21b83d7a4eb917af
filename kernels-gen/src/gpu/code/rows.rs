//! The row of `u64`s in which a work-group leaves its share of a kernel's reductions.

use crate::low::{Kernel, ReductionId, ReductionKind};
use crate::types::Scalar;

/// The reductions that are set together with a key.
pub fn payloads(kernel: &Kernel, key: usize) -> impl Iterator<Item = usize> {
    let all = kernel.reductions.iter().enumerate();
    all.filter(move |(_, other)| other.kind == ReductionKind::Payload(ReductionId(key)))
        .map(|(index, _)| index)
}

/// A row holds each reduction, and then the rank of each key.
pub fn row_len(kernel: &Kernel) -> u64 {
    let keys = kernel.reductions.iter().filter(|reduction| matches!(reduction.kind, ReductionKind::Key(_)));
    (kernel.reductions.len() + keys.count()) as u64
}

/// A place in a row, and the type of what it holds.
pub type Column = (u64, Scalar);

/// Each fold, and each key with its payloads, and their columns in the order of a [`Reduce`](super::Stmt::Reduce).
pub fn columns(kernel: &Kernel) -> Vec<(Vec<ReductionId>, Vec<Column>)> {
    let (mut all, mut ranks) = (Vec::new(), kernel.reductions.len() as u64..);
    for (index, reduction) in kernel.reductions.iter().enumerate() {
        let into: Vec<_> = std::iter::once(index).chain(payloads(kernel, index)).map(ReductionId).collect();
        let mut columns: Vec<_> =
            into.iter().map(|part| (part.0 as u64, kernel.reductions[part.0].ty)).collect();
        match reduction.kind {
            ReductionKind::Fold(_) => {}
            ReductionKind::Key(_) => columns.insert(1, (ranks.next().unwrap_or(0), Scalar::U64)),
            ReductionKind::Payload(_) => continue,
        }
        all.push((into, columns));
    }
    all
}
