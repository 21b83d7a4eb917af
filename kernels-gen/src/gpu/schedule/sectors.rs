//! Starts each row's blocks where a sector of the stored array starts, if its rows do not all start one.
//!
//! A GPU's cache writes memory in sectors, and is slow to write one in two parts that come from two work-groups.

use crate::gpu::code::build::{rem, sub, uint};
use crate::gpu::code::flow::{Definitions, Stride, Strides, substitute};
use crate::gpu::code::{Home, Stmt};
use crate::gpu::nest::Nest;
use crate::low::{Expr, Place};
use crate::types::Scalar;

/// In bytes.
const SECTOR: u64 = 32;

/// How many of the elements that the rows along a level store fill a sector, if they can be realigned.
pub fn period(nest: &Nest, level: usize) -> Option<u64> {
    let bytes = nest.code.arrays[row_store(nest, level)?.array.0].element.size() as u64;
    (bytes.is_power_of_two() && bytes < SECTOR).then(|| SECTOR / bytes)
}

/// How many places, from one to `period`, a row's blocks start after those of the group. It is a `U32` that is
/// safe to work out from any values of the other counters.
pub fn shift(nest: &Nest, level: usize, period: u64) -> Expr {
    let (code, counter) = (&nest.code, nest.levels[level].counter);
    let store = row_store(nest, level).expect("a schedule realigns only what has a period");
    let start = substitute(&store.index, &[(counter, Expr::Const(code.ty(counter), 0))]);
    sub(&uint(period), &rem(&code.cast(Scalar::U32, start), &uint(period)))
}

/// What every iteration stores to, next to its neighbour along a level, with a closed index.
fn row_store(nest: &Nest, level: usize) -> Option<Place> {
    let (definitions, strides) =
        (Definitions::new(&nest.body), Strides::new(&nest.body, nest.levels[level].counter));
    nest.body.iter().find_map(|stmt| match stmt {
        Stmt::Store(place, _)
            if matches!(nest.code.home(place.array), Home::Global(_))
                && strides.of_place(place) == Stride::Step(1) =>
        {
            let index = definitions.close(&place.index).filter(|index| nest.code.is_harmless(index))?;
            Some(Place { index, ..place.clone() })
        }
        _ => None,
    })
}
