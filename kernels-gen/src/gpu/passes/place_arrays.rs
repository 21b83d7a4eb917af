//! Finds a home for each array that a gang declares and that its `vector` loops write: registers if each lane
//! touches only its own part, otherwise local memory, or global memory if that is too small.

use crate::gpu::code::build::div;
use crate::gpu::code::flow::{Definitions, substitute};
use crate::gpu::code::jam::duplicate;
use crate::gpu::code::{self, Access, Code, For, Home, Stmt};
use crate::gpu::nest::shared_loops::{carried, collapse};
use crate::gpu::schedule::Machine;
use crate::low::{ArrayId, Expr, Place, VarId};
use crate::types::Scalar;
use std::ops::Range;

/// Local memory that drivers and the noting of faults take.
const OVERHEAD: u64 = 64;
/// The most scalars of one array that are worth a lane's registers.
const MOST_IN_REGISTERS: u64 = 128;
/// The most iterations of a constant `vector` loop that a lane takes in unrolled rounds.
pub const MOST_ROUNDS: u64 = 16;

/// The `vector` loops must be marked.
pub fn place_arrays(code: &mut Code, body: &mut Vec<Stmt>, lanes: u64, machine: &Machine) {
    let (mut declared, mut written, mut folds) = (Vec::new(), Vec::new(), code.kernel.reductions.len());
    gang_level(body, &mut |stmt| match stmt {
        Stmt::DeclareArray(array) => declared.push(*array),
        Stmt::For(inner) if inner.clauses.vector => {
            written.extend(code::changed_arrays(&inner.body));
            folds += carried(inner).map_or(0, |folds| folds.len());
        }
        _ => {}
    });
    let mut room = machine.local_bytes.saturating_sub(OVERHEAD + 2 * 8 * lanes * folds.min(4) as u64);
    declared.retain(|array| written.contains(array));
    separate_fills(code, body, &declared);
    for array in declared {
        let Home::Private(len) = *code.home(array) else { continue };
        let bytes = (len * code.arrays[array.0].element.size()).next_multiple_of(16) as u64;
        code.arrays[array.0].home = if let Some((part, rounds)) = own_part(body, array, len as u64, lanes) {
            keep_own_part(code, body, array, (part, rounds), lanes);
            Home::Private((part * rounds) as usize)
        } else if bytes <= room {
            room -= bytes;
            Home::Local(len)
        } else {
            let name = &code.arrays[array.0].name;
            code.warnings.push(format!(
                "`{name}` takes {bytes} bytes, more than is left of the device's {} bytes of local memory, so it \
                 lives in global memory",
                machine.local_bytes
            ));
            Home::Spilled(len)
        };
        if !matches!(code.home(array), Home::Private(_)) {
            share_fills(code, body, array);
        }
    }
}

/// Visits the statements that all lanes run, the shared loops included.
fn gang_level(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in body {
        visit(stmt);
        if !matches!(stmt, Stmt::For(inner) if inner.clauses.vector) {
            stmt.blocks_mut().for_each(|block| gang_level(block, visit));
        }
    }
}

/// Splits a loop that fills several of `arrays` into one for each, since their homes may differ.
fn separate_fills(code: &mut Code, body: &mut Vec<Stmt>, arrays: &[ArrayId]) {
    for mut stmt in std::mem::take(body) {
        let other = |stmt: &Stmt| match stmt {
            Stmt::For(inner) => inner.clauses.vector,
            Stmt::Store(place, _) => !arrays.contains(&place.array),
            _ => !matches!(stmt, Stmt::Let(_, value) if !matches!(value, Expr::Load(_))),
        };
        if matches!(stmt, Stmt::For(_)) && !code::any(stmt.alone(), &other) {
            for array in code::changed_arrays(stmt.alone()) {
                let mut fill = duplicate(code, stmt.alone());
                code::expand(&mut fill, &mut |stmt, out| {
                    out.extend(
                        (!matches!(&stmt, Stmt::Store(place, _) if place.array != array)).then_some(stmt),
                    );
                });
                body.extend(fill);
            }
            continue;
        }
        if !matches!(&stmt, Stmt::For(inner) if inner.clauses.vector) {
            stmt.blocks_mut().for_each(|block| separate_fills(code, block, arrays));
        }
        body.push(stmt);
    }
}

/// How far a loop's accesses to `array` move with each iteration, and the elements that the first may touch.
fn reach(inner: &For, array: ArrayId) -> Option<(u64, Range<u64>)> {
    let definitions = Definitions::new(&inner.body);
    let mut places = code::accesses(&inner.body).into_iter().filter(|(place, _)| place.array == array);
    let of = |(place, _): (&Place, Access)| {
        let mut index = definitions.close(&place.index)?;
        let (factor, greatest) = definitions.split(&index, inner.counter)?;
        // All that `split` has let through are counters, and the index rises with each.
        index.rewrite(&mut |part| {
            if matches!(part, Expr::Var(_)) {
                *part = Expr::Const(Scalar::U64, 0);
            }
        });
        Some((factor, definitions.split(&index, inner.counter)?.1..greatest.checked_add(1)?))
    };
    let first = of(places.next()?)?;
    places.try_fold(first, |(factor, all), access| {
        let (_, one) = of(access).filter(|(other, _)| *other == factor)?;
        Some((factor, all.start.min(one.start)..all.end.max(one.end)))
    })
}

/// The length of the slices of `array` that a loop's iterations keep to, the n-th to the n-th.
fn slice_len(inner: &For, array: ArrayId) -> Option<u64> {
    reach(inner, array).filter(|(factor, first)| first.end <= *factor).map(|(factor, _)| factor)
}

/// Whether a loop does nothing but store to `array`, each iteration to elements of its own.
fn only_stores(inner: &For, array: ArrayId) -> bool {
    let other = |stmt: &Stmt| match stmt {
        Stmt::Store(place, _) => place.array != array,
        _ => !matches!(stmt, Stmt::Let(..) | Stmt::For(_)),
    };
    !code::any(&inner.body, &other)
        && reach(inner, array).is_some_and(|(factor, first)| first.end - first.start <= factor)
}

/// The period of a loop that fills all of `array` with one pattern.
fn fill_period(inner: &For, array: ArrayId, len: u64) -> Option<u64> {
    let definitions = Definitions::new(&inner.body);
    let varies = |stmt: &Stmt| match stmt {
        Stmt::Store(_, value) => definitions.close(value).is_none_or(|value| value.mentions(inner.counter)),
        _ => false,
    };
    let loads = code::accesses(&inner.body).iter().any(|(_, access)| *access == Access::Load);
    let period = slice_len(inner, array)
        .filter(|_| only_stores(inner, array) && !loads && !code::any(&inner.body, &varies))?;
    (inner.end.leaf()? * period == len).then_some(period)
}

/// The length of an iteration's part of `array` and how many of them a lane has, if no lane touches another's.
fn own_part(body: &[Stmt], array: ArrayId, len: u64, lanes: u64) -> Option<(u64, u64)> {
    fn gather(
        body: &[Stmt],
        array: ArrayId,
        len: u64,
        parts: &mut Vec<(u64, Option<u64>)>,
        periods: &mut Vec<u64>,
    ) -> Option<()> {
        let touches =
            |accesses: Vec<(&Place, Access)>| accesses.iter().any(|(place, _)| place.array == array);
        for stmt in body.iter().filter(|stmt| touches(code::accesses(stmt.alone()))) {
            match stmt {
                Stmt::For(inner) if inner.clauses.vector => {
                    parts.push((slice_len(inner, array)?, inner.end.leaf()))
                }
                Stmt::For(inner) if fill_period(inner, array, len).is_some() => {
                    periods.push(slice_len(inner, array)?)
                }
                _ if touches(code::own_accesses(stmt)) => return None,
                _ => stmt.blocks().try_for_each(|block| gather(block, array, len, parts, periods))?,
            }
        }
        Some(())
    }
    let (mut parts, mut periods) = (Vec::new(), Vec::new());
    gather(body, array, len, &mut parts, &mut periods)?;
    let (part, _) = *parts.first()?;
    let alike =
        parts.iter().all(|&(other, _)| other == part) && periods.iter().all(|period| part % period == 0);
    let longest = parts.iter().try_fold(1, |longest, (_, count)| count.map(|count| count.max(longest)));
    // In so short an array, an iteration past the last lane would fall outside it.
    let rounds = if len <= part * lanes { 1 } else { longest?.div_ceil(lanes) };
    let most = if rounds == 1 { MOST_IN_REGISTERS } else { MOST_IN_REGISTERS / 4 };
    (alike && rounds <= MOST_ROUNDS && part * rounds <= most).then_some((part, rounds))
}

fn keep_own_part(code: &Code, body: &mut [Stmt], array: ArrayId, (part, rounds): (u64, u64), lanes: u64) {
    let Home::Private(len) = *code.home(array) else { return };
    let round = |counter: VarId| match (rounds, code.ty(counter)) {
        (1, ty) => [(counter, Expr::Const(ty, 0))],
        (_, ty) => [(counter, div(&Expr::Var(counter), &Expr::Const(ty, lanes)))],
    };
    gang_level(body, &mut |stmt| {
        let Stmt::For(inner) = stmt else { return };
        if inner.clauses.vector {
            let before = inner.body.clone();
            let definitions = Definitions::new(&before);
            code::rewrite_places(&mut inner.body, &mut |place| {
                if let Some(index) = definitions.close(&place.index).filter(|_| place.array == array) {
                    place.index = substitute(&index, &round(inner.counter));
                }
            });
        } else if let Some(period) = fill_period(inner, array, len as u64) {
            inner.end = code.number(rounds * part / period, &inner.end);
            inner.unroll = rounds * part / period;
        }
    });
}

/// Lets the lanes share the loops that give a shared array its first values.
fn share_fills(code: &mut Code, body: &mut [Stmt], array: ArrayId) {
    gang_level(body, &mut |stmt| {
        if let Stmt::For(inner) = stmt
            && !inner.clauses.vector
            && !code::has_vector_loop(&inner.body)
            && only_stores(inner, array)
        {
            inner.clauses.vector = true;
            // The loops of an array of arrays are shared as one, since the outer may be very short.
            inner.clauses.collapse = Some(usize::MAX);
            collapse(code, inner);
        }
    });
}
