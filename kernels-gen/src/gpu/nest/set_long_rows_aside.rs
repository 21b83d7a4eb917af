//! Balances a nest whose inner loop takes its count from the data, as the rows of a sparse matrix do.
//!
//! An iteration whose loop turns out to be long only puts itself on a list. Later kernels run the listed iterations
//! with many more lanes each. How an iteration is run depends on the counts alone, so its float sums repeat exactly.

use super::{Level, Nest};
use crate::gpu::code::build::{add, at_most, div, less, load, mul, rem, sub, uint};
use crate::gpu::code::{self, Code, Input, Scratch, Stmt, Trips};
use crate::low::{Expr, Label, ReductionId, ReductionKind};
use crate::types::Scalar;

/// The most iterations that count as very long. If there are more, they fill the device without being split.
pub const MOST_LONGEST: u64 = 4096;

pub struct Tiers {
    pub short: Nest,
    pub long: Nest,
    /// The few whose loop is worth several work-groups.
    pub longest: Option<Nest>,
    /// Makes the float reductions, whose grouping must not depend on the order of the lists.
    pub sums: Option<Nest>,
}

/// Whether the loop with this label stands directly in the body, with nothing before it that cannot be run twice.
pub fn can_set_aside(nest: &Nest, label: Label) -> bool {
    let at = nest.body.iter().position(|stmt| stmt.label() == Some(label));
    at.is_some_and(|at| !code::has_effects(&nest.body[..at]))
        && nest.inside == Expr::TRUE
        && nest.iterations() <= 1 << 31
}

/// A loop is long if it has more steps than `short`, and very long if more than `long`.
pub fn set_long_rows_aside(nest: &Nest, label: Label, short: u64, long: Option<u64>) -> Tiers {
    let mut nest = nest.clone();
    let Stmt::Let(rank, _) = nest.body[0] else { unreachable!("a body defines its rank first") };
    let (total, rank) = (nest.most_iterations(), nest.code.cast(Scalar::U32, Expr::Var(rank)));
    let mut sums = defer_float_reductions(&mut nest, &total, &rank);
    let code = &mut nest.code;
    // The long rows fill the list from its start, and the very long from its end.
    let list = code.scratch("long_rows", Scalar::U32, total.clone(), Scratch::Relay);
    let from_end = |place: &Expr| sub(&sub(&total, &uint(1)), place);
    // Each launch has two counters, and resets those of the next.
    let (counters, parity) = (
        code.scratch("listed", Scalar::U32, uint(4), Scratch::Counters),
        code.input(Input::Parity, "parity", Scalar::U32),
    );
    let counter =
        |code: &Code, parity: &Expr, tier: Expr| code.element(counters, add(&mul(parity, &uint(2)), &tier));
    let once =
        [0, 1].map(|tier| Stmt::Store(counter(code, &sub(&uint(1), &parity), uint(tier)), uint(0))).to_vec();
    let [longs, longests] = [0, 1].map(|tier| load(counter(code, &parity, uint(tier))));

    let mut body = nest.body.clone();
    let rest = body.split_off(
        body.iter().position(|stmt| stmt.label() == Some(label)).expect("the loop is in the body"),
    );
    let (count, place) =
        (rest[0].as_for().expect("it is a `for`").end.clone(), code.var("place", Scalar::U32));
    let is_longest = long.map_or(Expr::FALSE, |long| less(&code.number(long, &count), &count));
    let append = vec![
        Stmt::Ticket(place, counter(code, &parity, code.cast(Scalar::U32, is_longest.clone()))),
        Stmt::Store(
            code.element(list, is_longest.select(from_end(&Expr::Var(place)), Expr::Var(place))),
            rank,
        ),
    ];
    body.push(Stmt::If(at_most(&count, &code.number(short, &count)), rest, append));

    let entry = code.var("entry", Scalar::U32);
    let are_few = at_most(&longests, &uint(MOST_LONGEST));
    let place =
        less(&Expr::Var(entry), &longs).select(Expr::Var(entry), from_end(&sub(&Expr::Var(entry), &longs)));
    let row = code.var("listed_row", Scalar::U32);
    let listed = |count: Expr, most: Expr, likely: u64, place: Expr, steps: u64| {
        let mut listed =
            Nest { levels: vec![Level { most, ..Level::new(entry, count, likely) }], ..nest.clone() };
        let (mut rest, mut start) =
            (Expr::Var(row), vec![Stmt::Let(row, load(nest.code.element(list, place)))]);
        for (depth, level) in nest.levels.iter().enumerate().rev() {
            let side = nest.code.cast(Scalar::U32, level.count.clone());
            let own = if depth == 0 { rest.clone() } else { rem(&rest, &side) };
            start.push(Stmt::Let(level.counter, nest.code.cast(nest.code.ty(level.counter), own)));
            rest = div(&rest, &side);
        }
        code::rewrite(&mut listed.body, &mut |stmt| match stmt {
            Stmt::For(inner) if inner.label == label => inner.trips = Trips { likely: steps, ..inner.trips },
            _ => {}
        });
        listed.body.splice(..0, start);
        listed
    };
    let longest = long.map(|long| {
        listed(
            are_few.clone().select(longests.clone(), uint(0)),
            uint(MOST_LONGEST),
            16,
            from_end(&Expr::Var(entry)),
            16 * long,
        )
    });
    let long = listed(
        add(&longs, &are_few.select(uint(0), longests)),
        total.clone(),
        nest.iterations().div_ceil(64),
        place,
        4 * short,
    );
    sums.iter_mut().for_each(|sums| sums.code = nest.code.clone());
    Tiers { short: Nest { body, once, ..nest }, long, longest, sums }
}

/// Has each iteration store its share of the float sums and products, and gives the nest that combines the shares.
fn defer_float_reductions(nest: &mut Nest, total: &Expr, rank: &Expr) -> Option<Nest> {
    let (code, mut sums) = (&mut nest.code, Vec::new());
    let iteration = code.var("iteration", Scalar::U32);
    for (index, reduction) in code.kernel.reductions.clone().into_iter().enumerate() {
        let (ReductionKind::Fold(reducer), true) = (reduction.kind, reduction.ty.is_float()) else {
            continue;
        };
        let (into, share) =
            (vec![ReductionId(index)], code.var(format!("{}_share", reduction.name), reduction.ty));
        let shares =
            code.scratch(format!("{}_shares", reduction.name), reduction.ty, total.clone(), Scratch::Relay);
        code::rewrite(&mut nest.body, &mut |stmt| match stmt {
            Stmt::Reduce(other, values) if *other == into => {
                *stmt = Stmt::Assign(share, Expr::Var(share).combine(reducer, values.remove(0)))
            }
            _ => {}
        });
        nest.body.insert(1, Stmt::Declare(share, Expr::identity(reducer, reduction.ty)));
        nest.body.push(Stmt::Store(code.element(shares, rank.clone()), Expr::Var(share)));
        let value = code.define("", load(code.element(shares, Expr::Var(iteration))), &mut sums);
        sums.push(Stmt::Reduce(into, vec![value]));
    }
    let levels = vec![Level::new(iteration, total.clone(), nest.iterations())];
    (!sums.is_empty()).then(|| {
        let sums = Nest::boxed(nest.code.clone(), levels, |_| sums);
        nest.code = sums.code.clone();
        sums
    })
}
