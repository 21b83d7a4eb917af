//! Shares a scan among threads: each part of the loop adds up its terms, a short scan of those sums gives each part its
//! starting values, and the parts then run side by side.

use super::{Draft, Occasion, Pipeline, parts};
use crate::analysis::effects::Effects;
use crate::cpu::schedule::Hints;
use crate::ir::Reducer;
use crate::low::{ArrayId, Clauses, Expr, For, Place, ReductionId, ReductionKind, Stmt, VarId};
use crate::types::{Scalar, Type};

/// The iterations in a part. It is fixed, so that float sums are grouped alike on any number of threads.
/// Parts that run together would compete for the same cache sets if it were a power of two.
const PART: u64 = (1 << 13) + 64;
const FEWEST_PARTS: u64 = 16;

/// A running total, with an element of `sums` for each part.
struct Total {
    reduction: ReductionId,
    reducer: Reducer,
    ty: Scalar,
    running: VarId,
    sums: ArrayId,
}

pub fn scan(Occasion { nest, is_forced, .. }: Occasion) -> Option<Pipeline> {
    let (mut draft, outer) = Draft::new(nest);
    let last = outer.body.iter().rposition(|stmt| matches!(stmt, Stmt::Scan { .. }))?;
    let is_long = nest.profile.trips(outer.label)? >= PART * FEWEST_PARTS;
    // A fault among the terms would be found before an earlier iteration's.
    ((is_long || is_forced) && !Effects::of(&outer.body[..=last]).may_fault).then_some(())?;
    let size = if is_forced { 3 } else { PART };
    let whole = draft.empty_loop(true, parts(outer.count.clone(), Expr::usize(size)));
    let (number, hints) =
        (Expr::Var(whole.counter), Hints { trips: vec![(outer.label, size)], ..Hints::default() });

    // Where lanes can scan, a part scans by itself. Otherwise it carries its totals, and parts may share lanes.
    let has_lanes = nest.profile.reductions(outer.label).is_some();
    let (mut totals, mut carrying, mut scanning) = (Vec::<Total>::new(), Vec::new(), Vec::new());
    let mut terms_end = 0;
    for stmt in outer.body.iter().cloned() {
        let Stmt::Scan { before, reduction, term } = stmt else {
            carrying.push(stmt.clone());
            scanning.push(stmt);
            continue;
        };
        let (kind, ty) = (nest.kernel.reductions[reduction.0].kind, nest.kernel.reductions[reduction.0].ty);
        let ReductionKind::Fold(reducer) = kind else { return None };
        totals.iter().all(|total| total.reduction != reduction).then_some(())?;
        let (running, within) = (draft.kernel.var("running", ty), draft.kernel.var("within", ty));
        scanning.extend([
            Stmt::Scan { before: within, reduction, term: term.clone() },
            Stmt::Let(before, Expr::Var(running).combine(reducer, Expr::Var(within))),
        ]);
        carrying.extend([
            Stmt::Let(before, Expr::Var(running)),
            Stmt::Assign(running, Expr::Var(before).combine(reducer, term)),
        ]);
        let sums = draft.scratch("sums", Type::Scalar(ty), whole.count.clone());
        totals.push(Total { reduction, reducer, ty, running, sums });
        terms_end = carrying.len();
    }
    let place = |total: &Total| Place::element(total.sums, number.clone(), total.ty);
    let part = |draft: &mut Draft, body, independent| {
        let clauses = Clauses { independent, ..Clauses::default() };
        let own = For { body, parallel: false, clauses, ..outer.clone() };
        Stmt::For(draft.part_of(own, number.clone() * Expr::usize(size), Expr::usize(size)))
    };

    let (mut adding, mut starting, mut running) = (Vec::new(), Vec::new(), Vec::new());
    for total in &totals {
        adding.push(Stmt::Declare(total.running, Expr::identity(total.reducer, total.ty)));
        let start = draft.define("start", place(total).load(), &mut running);
        running.push(Stmt::Declare(total.running, start));
    }
    adding.push(part(&mut draft, carrying[..terms_end].to_vec(), false));
    running.push(part(&mut draft, if has_lanes { scanning } else { carrying }, has_lanes));
    let mut stores = Vec::new();
    for total in &totals {
        adding.push(Stmt::Store(place(total), Expr::Var(total.running)));
        let (term, before) =
            (draft.define("sum", place(total).load(), &mut starting), draft.kernel.var("before", total.ty));
        starting.push(Stmt::Scan { before, reduction: total.reduction, term });
        stores.push(Stmt::Store(place(total), Expr::Var(before)));
    }
    starting.extend(stores);
    let stage = |(step, body)| (draft.finish(step, Stmt::For(For { body, ..whole.clone() })), hints.clone());
    let stages = [("sums", adding), ("starts", starting), ("by parts", running)].map(stage).into();
    Some(Pipeline { stages, scratch: draft.scratch })
}
