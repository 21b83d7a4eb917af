//! Keeps in variables what a recurrence stores and its next steps load again, as `b[i] = a[i] + b[i - 1]` does.
//!
//! A step then waits for an addition and not for memory, and touches only its own element, so it can be tiled.

use crate::analysis::affine::Polynomial;
use crate::gpu::code::build::{less, load};
use crate::gpu::code::flow::{self, Definitions, substitute};
use crate::gpu::code::{self, Access, Code, For, Stmt, has_checks};
use crate::low::{ArrayId, Expr, Place};

/// The most steps that a value is carried for.
const FARTHEST: i64 = 4;

pub fn carry_stored_values(code: &mut Code, body: &mut Vec<Stmt>) {
    code::expand(body, &mut |mut stmt, out| {
        if let Stmt::For(inner) = &mut stmt
            && !(inner.independent
                || inner.clauses.vector
                || has_checks(&inner.body)
                || code::jumps_out(&inner.body))
        {
            for array in code::changed_arrays(&inner.body) {
                carry(code, inner, array, out);
            }
        }
        out.push(stmt);
    });
}

fn carry(code: &mut Code, inner: &mut For, array: ArrayId, before: &mut Vec<Stmt>) -> Option<()> {
    let changes = code::accesses(&inner.body)
        .into_iter()
        .filter(|(place, access)| place.array == array && *access != Access::Load);
    let at = inner.body.iter().position(|stmt| matches!(stmt, Stmt::Store(place, _) if place.array == array));
    let at = at.filter(|_| code.is_global(array) && changes.count() == 1)?;
    let Stmt::Store(stored, _) = inner.body[at].clone() else { return None };
    let lags = lags(code, inner, &stored, at)?;
    let name = format!("{}_earlier", code.arrays[array.0].name);
    let mut carried = Vec::new();
    for lag in 1..=lags.iter().map(|(_, lag, _)| *lag).max()? {
        // The first load to reach this far back tells the element, and whether the loop gets as far as loading it.
        let (_, reach, index) =
            lags.iter().filter(|(_, reach, _)| *reach >= lag).min_by_key(|(_, reach, _)| *reach)?;
        let step = code.number(reach - lag, &inner.end);
        let is_loaded = if reach - lag < inner.trips.least { Expr::TRUE } else { less(&step, &inner.end) };
        let first = load(Place { index: substitute(index, &[(inner.counter, step)]), ..stored.clone() });
        let first = code.define("", is_loaded.select(first, Expr::Const(stored.ty, 0)), before);
        carried.push(code.var(&name, stored.ty));
        before.push(Stmt::Declare(carried[lag as usize - 1], first));
    }
    for (position, lag, _) in lags {
        if let Stmt::Let(_, value) = &mut inner.body[position] {
            *value = Expr::Var(carried[lag as usize - 1]);
        }
    }
    let Stmt::Store(_, value) = inner.body[at].clone() else { return None };
    let mut store = Vec::new();
    let value = code.define("", value, &mut store);
    store.push(Stmt::Store(stored, value.clone()));
    inner.body.splice(at..=at, store);
    inner.body.extend(carried.windows(2).rev().map(|pair| Stmt::Assign(pair[1], Expr::Var(pair[0]))));
    inner.body.push(Stmt::Assign(carried[0], value));
    Some(())
}

/// Each load of what the store at `at` wrote some steps earlier: its position, that number, and its closed index.
fn lags(code: &Code, inner: &For, stored: &Place, at: usize) -> Option<Vec<(usize, u64, Expr)>> {
    let (definitions, mut forms) = (Definitions::new(&inner.body), flow::forms(code, &[]));
    let index = definitions.close(&stored.index)?;
    let (stride, stored_form) = (forms.stride(&index, inner.counter)?, forms.of(&index));
    // If every step stored to one element, a load would still see the latest store, but no older one.
    let moves = code.is_nonzero(&forms, &stride);
    let is_fixed = |path: &[_]| {
        !path.iter().any(|step| matches!(step, crate::low::Step::Element(at) if at.leaf().is_none()))
    };
    let lag = |(position, stmt): (usize, &Stmt)| {
        let Stmt::Let(_, Expr::Load(place)) = stmt else { return None };
        let is_alike = (place.array, &place.path) == (stored.array, &stored.path) && is_fixed(&place.path);
        let own = definitions
            .close(&place.index)
            .filter(|own| is_alike && code.is_harmless(own) && code.type_of(own) == code.type_of(&index))?;
        let gap = stored_form.minus(&forms.of(&own));
        let lag = (1..=FARTHEST).find(|&lag| gap == stride.times(&Polynomial::constant(lag)))?;
        (moves || lag == 1 && position < at).then_some((position, lag as u64, own))
    };
    Some(inner.body.iter().enumerate().filter_map(lag).collect())
}
