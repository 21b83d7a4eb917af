//! `h[f(i)] += x` without atomics: each part of the outermost loop combines into its own copy of `h`, and the copies
//! are then merged in order. So float sums repeat exactly, unless the array is so large that there can only be a copy
//! for each thread.

use super::{Draft, Occasion, Pipeline, parts};
use crate::analysis::effects::{Access, accesses};
use crate::cpu::layout::Layout;
use crate::cpu::{Hints, Nest};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, ArrayId, Expr, For, Kernel, Place, Stmt};
use crate::types::{Scalar, Type};

const MOST_COPIES: u64 = 64;
/// The most memory that the copies may take.
const MOST_BYTES: u64 = 256 << 20;
/// The cycles of a part, at least.
const SHORTEST_PART: f64 = 2e4;
/// Copies that take up to this many bytes for each cycle of the launch cost next to nothing, and up to this many less
/// than atomics would.
const BYTES_A_CYCLE: [f64; 2] = [0.5, 16.0];

/// The cycles of an update of an array that is too large to copy: a plain one, whose misses overlap, and an atomic.
const MISS_CYCLES: [f64; 2] = [30.0, 300.0];

/// An array that is only combined into, in one way.
struct Target {
    array: ArrayId,
    reducer: Reducer,
    ty: Scalar,
    /// The values of that type from one copy to the next.
    pitch: u64,
}

pub fn privatise(Occasion { nest, cycles, threads, is_forced }: Occasion) -> Option<Pipeline> {
    let kernel = nest.kernel;
    let targets = targets(kernel, &nest.profile.ends)?;
    let bytes = targets.iter().map(|target| target.pitch.saturating_mul(target.ty.bytes() as u64));
    let bytes = bytes.fold(0, u64::saturating_add);
    let [cheap, affordable] = BYTES_A_CYCLE.map(|rate| ((cycles * rate) as u64).min(MOST_BYTES) / bytes);
    let most = MOST_COPIES.min((cycles / SHORTEST_PART) as u64);
    let copies = match is_forced {
        true => 3.min(MOST_BYTES / bytes),
        false if cheap >= most.min(16) => cheap.min(most),
        false => affordable.min(threads() as u64),
    };
    if copies < 2 {
        return (!is_forced && most >= 2).then(|| alone(nest, &targets, cycles, threads() as f64)).flatten();
    }

    let (mut draft, mut outer) = Draft::new(nest);
    let mut head = std::mem::take(&mut draft.kernel.body);
    let count = draft.define("count", outer.count.clone(), &mut head);
    let step = draft.define(
        "step",
        parts(count.clone(), Expr::usize(copies)).combine(Reducer::Max, Expr::usize(1)),
        &mut head,
    );
    let used = draft.define("copies", parts(count.clone(), step.clone()), &mut head);
    (draft.kernel.body, outer.count) = (head, count);
    let allocate = |target: &Target| {
        draft.scratch("copies", Type::Scalar(target.ty), Expr::usize(copies * target.pitch))
    };
    let owned: Vec<_> = targets.iter().map(allocate).collect();

    let scatter = draft.repeat(true, used.clone(), |draft, copy| {
        let slot = |n: usize, at| {
            Place::element(owned[n], copy.clone() * Expr::usize(targets[n].pitch) + at, targets[n].ty)
        };
        low::walk_mut(&mut outer.body, &mut |stmt| {
            if let Stmt::Atomic(_, place, _) = stmt
                && let Some(n) = targets.iter().position(|target| target.array == place.array)
            {
                let (layout, values) =
                    (Layout::of(kernel, place), |bytes| Expr::usize((bytes / place.ty.bytes()) as u64));
                let terms = layout.indices.iter().map(|&(index, bytes)| index.clone() * values(bytes));
                *place = slot(n, terms.fold(values(layout.offset), |sum, term| term + sum));
            }
        });
        // A part fills its own copy, which is then in its core's cache.
        let fill = |(n, target): (usize, &Target)| {
            let mut fill = draft.empty_loop(false, Expr::usize(target.pitch));
            fill.body.push(Stmt::Store(
                slot(n, Expr::Var(fill.counter)),
                Expr::identity(target.reducer, target.ty),
            ));
            Stmt::For(fill)
        };
        let mut body: Vec<_> = targets.iter().enumerate().map(fill).collect();
        body.push(Stmt::For(draft.part_of(outer, copy * step.clone(), step)));
        body
    });
    let merges = targets
        .iter()
        .zip(&owned)
        .map(|(target, &own)| (merge(draft.clone(), target, own, &used), Hints::default()));
    let scatter = (draft.finish("scatter", scatter), Hints { owned: owned.clone(), ..Hints::default() });
    Some(Pipeline { stages: [scatter].into_iter().chain(merges).collect(), scratch: draft.scratch })
}

/// The loop as one part that has the arrays themselves, unless these threads would be faster with atomics.
fn alone(nest: Nest, targets: &[Target], cycles: f64, threads: f64) -> Option<Pipeline> {
    let trips = |level: &&For| nest.profile.trips(level.label).unwrap_or(0) as f64;
    let updates: f64 = nest.kernel.levels().iter().map(trips).product();
    let [plain, atomic] = MISS_CYCLES.map(|each| cycles + each * updates);
    (plain < atomic / threads).then_some(())?;
    let (mut draft, outer) = Draft::new(nest);
    let whole = draft.repeat(true, Expr::usize(1), |_, _| vec![Stmt::For(outer)]);
    let hints = Hints { owned: targets.iter().map(|target| target.array).collect(), ..Hints::default() };
    Some(Pipeline { stages: vec![(draft.finish("alone", whole), hints)], scratch: Vec::new() })
}

/// All the global arrays that have atomics, if there are any and each can be copied.
fn targets(kernel: &Kernel, ends: &[u64]) -> Option<Vec<Target>> {
    let (mut targets, mut is_possible) = (Vec::<Target>::new(), true);
    low::walk(&kernel.body, &mut |stmt| {
        let Stmt::Atomic(reducer, place @ Place { array, ty, .. }, _) = stmt else { return };
        let (layout, values) =
            (Layout::of(kernel, place), kernel.arrays[array.0].element.size() / ty.bytes());
        let pitch = ends[array.0].next_multiple_of(64).saturating_mul(values as u64);
        match targets.iter().find(|target| target.array == *array) {
            _ if !kernel.is_global(*array) => return,
            Some(known) => is_possible &= (known.reducer, known.ty) == (*reducer, *ty),
            None => targets.push(Target { array: *array, reducer: *reducer, ty: *ty, pitch }),
        }
        is_possible &= layout
            .indices
            .iter()
            .map(|&(_, bytes)| bytes)
            .chain([layout.offset])
            .all(|bytes| bytes % ty.bytes() == 0);
    });
    let is_other = |(place, access): &(&Place, Access)| {
        *access != Access::Atomic && targets.iter().any(|target| target.array == place.array)
    };
    (is_possible && !targets.is_empty() && !accesses(&kernel.body).iter().any(is_other)).then_some(targets)
}

/// Sees an array as so many values of the target's type, and touches only those that have been combined into, since the
/// others may be another field's, or another view's, or past the array's end.
fn merge(
    mut draft: Draft,
    &Target { array, reducer, ty, pitch }: &Target,
    own: ArrayId,
    copies: &Expr,
) -> Kernel {
    draft.kernel.arrays[array.0].element = Type::Scalar(ty);
    let (pitch, identity) = (Expr::usize(pitch), Expr::identity(reducer, ty));
    let merge = draft.repeat(true, pitch.clone(), |draft, at| {
        let (total, place) = (draft.kernel.var("total", ty), Place::element(array, at.clone(), ty));
        let mut then = Vec::new();
        let sum = draft.repeat(false, copies.clone(), |draft, copy| {
            let mut body = Vec::new();
            let term = draft.define(
                "term",
                Expr::Load(Place::element(own, copy * pitch + at, ty).into()),
                &mut body,
            );
            body.push(Stmt::Assign(total, Expr::Var(total).combine(reducer, term)));
            body
        });
        let old = draft.define("old", Expr::Load(place.clone().into()), &mut then);
        then.push(Stmt::Store(place, old.combine(reducer, Expr::Var(total))));
        let is_touched = Expr::Var(total).bits(ty).binary(BinaryOp::Ne, identity.clone().bits(ty));
        vec![Stmt::Declare(total, identity), sum, Stmt::when(is_touched, then)]
    });
    draft.finish("merge", merge)
}
