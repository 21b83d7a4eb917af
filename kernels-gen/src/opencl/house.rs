//! Finds a home for each array that a gang declares and that its `vector` loops write: registers if each lane
//! touches only its own part, otherwise local memory, or global memory if that is too small.

use super::build::constant;
use super::code::{self, Access, Code, For, Home, Stmt};
use super::flow::{Definitions, mentions, substitute};
use super::jam::duplicate;
use super::schedule::Target;
use super::spread::carried;
use crate::low::{ArrayId, Expr, Place, VarId};

/// Local memory that drivers and the noting of faults take.
const OVERHEAD: u64 = 64;
/// The most scalars of one array that are worth a lane's registers.
const MOST_IN_REGISTERS: u64 = 128;

/// The `vector` loops must be [marked](super::spread::mark).
pub fn house(code: &mut Code, body: &mut Vec<Stmt>, lanes: u64, target: &Target) {
    let (mut declared, mut written, mut folds) = (Vec::new(), Vec::new(), code.kernel.reductions.len());
    gang_level(body, &mut |stmt| match stmt {
        Stmt::DeclareArray(array) => declared.push(*array),
        Stmt::For(inner) if inner.clauses.vector => {
            written.extend(code::changed_arrays(&inner.body));
            folds += carried(inner).map_or(0, |folds| folds.len());
        }
        _ => {}
    });
    let mut room = target.local_bytes.saturating_sub(OVERHEAD + 2 * 8 * lanes * folds.min(4) as u64);
    declared.retain(|array| written.contains(array));
    separate_fills(code, body, &declared);
    for array in declared {
        let Home::Private(len) = *code.home(array) else { continue };
        let bytes = (len * code.arrays[array.0].element.size()).next_multiple_of(16) as u64;
        code.arrays[array.0].home = if let Some(part) = own_part(body, array, len as u64, lanes) {
            keep_own_part(code, body, array, part);
            Home::Private(part as usize)
        } else if bytes <= room {
            room -= bytes;
            Home::Local(len)
        } else {
            let name = &code.arrays[array.0].name;
            code.warnings.push(format!(
                "`{name}` takes {bytes} bytes, more than is left of the device's {} bytes of local memory, so it \
                 lives in global memory",
                target.local_bytes
            ));
            Home::Spilled(len)
        };
        if !matches!(code.home(array), Home::Private(_)) {
            share_fills(body, array);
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

/// The length of the slices of `array` that a loop's iterations keep to, the n-th to the n-th.
fn slice_len(inner: &For, array: ArrayId) -> Option<u64> {
    let definitions = Definitions::new(&inner.body);
    let mut lens = code::accesses(&inner.body).into_iter().filter(|(place, _)| place.array == array).map(
        |(place, _)| {
            let (factor, rest) = definitions.split(&definitions.close(&place.index)?, inner.counter)?;
            (rest < factor).then_some(factor)
        },
    );
    let first = lens.next()??;
    lens.all(|len| len == Some(first)).then_some(first)
}

/// Whether a loop does nothing but store to `array`, a slice an iteration.
fn only_stores(inner: &For, array: ArrayId) -> bool {
    let other = |stmt: &Stmt| match stmt {
        Stmt::Store(place, _) => place.array != array,
        _ => !matches!(stmt, Stmt::Let(..) | Stmt::For(_)),
    };
    !code::any(&inner.body, &other) && slice_len(inner, array).is_some()
}

/// The period of a loop that fills all of `array` with one pattern.
fn fill_period(inner: &For, array: ArrayId, len: u64) -> Option<u64> {
    let definitions = Definitions::new(&inner.body);
    let varies = |stmt: &Stmt| match stmt {
        Stmt::Store(_, value) => definitions.close(value).is_none_or(|value| mentions(&value, inner.counter)),
        _ => false,
    };
    let loads = code::accesses(&inner.body).iter().any(|(_, access)| *access == Access::Read);
    let period = slice_len(inner, array)
        .filter(|_| only_stores(inner, array) && !loads && !code::any(&inner.body, &varies))?;
    (constant(&inner.end)? * period == len).then_some(period)
}

/// The length of each lane's part of `array`, if no lane touches another's.
fn own_part(body: &[Stmt], array: ArrayId, len: u64, lanes: u64) -> Option<u64> {
    fn gather(
        body: &[Stmt],
        array: ArrayId,
        len: u64,
        parts: &mut Vec<u64>,
        periods: &mut Vec<u64>,
    ) -> Option<()> {
        let touches =
            |accesses: Vec<(&Place, Access)>| accesses.iter().any(|(place, _)| place.array == array);
        for stmt in body.iter().filter(|stmt| touches(code::accesses(stmt.alone()))) {
            match stmt {
                Stmt::For(inner) if inner.clauses.vector => parts.push(slice_len(inner, array)?),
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
    let part = *parts.first()?;
    let alike = parts.iter().all(|&other| other == part) && periods.iter().all(|period| part % period == 0);
    // An iteration past the last lane would fall outside the array, so iteration n runs in lane n.
    (alike && len <= part * lanes && part <= MOST_IN_REGISTERS).then_some(part)
}

fn keep_own_part(code: &Code, body: &mut [Stmt], array: ArrayId, part: u64) {
    let Home::Private(len) = *code.home(array) else { return };
    let zero = |counter: VarId| [(counter, Expr::Const(code.ty(counter), 0))];
    gang_level(body, &mut |stmt| {
        let Stmt::For(inner) = stmt else { return };
        if inner.clauses.vector {
            let before = inner.body.clone();
            let definitions = Definitions::new(&before);
            code::rewrite_places(&mut inner.body, &mut |place| {
                if let Some(index) = definitions.close(&place.index).filter(|_| place.array == array) {
                    place.index = substitute(&index, &zero(inner.counter));
                }
            });
        } else if let Some(period) = fill_period(inner, array, len as u64) {
            inner.end = code.number(part / period, &inner.end);
        }
    });
}

/// Lets the lanes share the loops that give a shared array its first values.
fn share_fills(body: &mut [Stmt], array: ArrayId) {
    gang_level(body, &mut |stmt| {
        if let Stmt::For(inner) = stmt {
            let nested =
                code::any(&inner.body, &|stmt| matches!(stmt, Stmt::For(nested) if nested.clauses.vector));
            inner.clauses.vector |= !nested && only_stores(inner, array);
        }
    });
}
