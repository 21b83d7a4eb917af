//! A second, tiny kernel that combines a reduction's rows where there are too many to read back.
//!
//! It is itself a reduction over those rows, so it is compiled like any other.

use super::{Axis, Machine, Mapping, Schedule, Walk};
use crate::gpu::code::build::{add, element, load, mul, uint};
use crate::gpu::code::{Home, Input, Stmt};
use crate::gpu::nest::{Level, Nest};
use crate::gpu::partials::{payloads, row_len};
use crate::ir::CaptureId;
use crate::low::{Clauses, Expr, ParamId, ReductionId, ReductionKind};
use crate::types::{Scalar, Type};

/// Its one array holds the rows of `first`, and its one parameter is their number.
pub fn finish(first: &Nest, machine: &Machine) -> (Nest, Schedule) {
    let mut code = first.code.clone();
    code.kernel.name += "_finish";
    code.inputs.clear();
    let rows = code.array("rows", Type::Scalar(Scalar::U64), Home::Global(CaptureId(0)));
    let (counter, count) =
        (code.var("row", Scalar::U32), code.input(Input::Param(ParamId(0)), "row_count", Scalar::U32));
    let (reductions, mut body) = (code.kernel.reductions.clone(), Vec::new());
    let start = mul(&Expr::Var(counter), &uint(row_len(&code.kernel) as u64));
    let mut rank = reductions.len();
    for (index, reduction) in reductions.iter().enumerate() {
        let into: Vec<_> = std::iter::once(index).chain(payloads(&code.kernel, index)).collect();
        let mut columns: Vec<_> = into.iter().map(|&part| (part, reductions[part].ty)).collect();
        match reduction.kind {
            ReductionKind::Fold(_) => {}
            ReductionKind::Key(_) => {
                columns.insert(1, (rank, Scalar::U64));
                rank += 1;
            }
            ReductionKind::Payload(_) => continue,
        }
        let values = columns.into_iter().map(|(column, ty)| {
            let value =
                code.value_of(load(element(rows, add(&start, &uint(column as u64)), Scalar::U64)), ty);
            code.define("part", value, &mut body)
        });
        let reduce = Stmt::Reduce(into.into_iter().map(ReductionId).collect(), values.collect());
        body.push(reduce);
    }
    let levels = vec![Level { counter, count, clauses: Clauses::default() }];
    let axes = vec![Axis { level: 0, lanes: machine.max_lanes.min(256), copies: 1 }];
    let schedule = Schedule {
        mapping: Mapping::Items,
        axes,
        walk: Walk::Strided(64),
        skew: 0,
        realigned: false,
        screened: false,
        unroll: 1,
        privatised: Vec::new(),
    };
    (Nest { code, levels, body, rank: uint(0) }, schedule)
}
