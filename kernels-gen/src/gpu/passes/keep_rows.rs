//! Keeps each lane's part of a row in registers across the loops of a gang. One more shared loop loads it before the
//! first of them, and another stores it after the last that writes it.

use crate::gpu::code::build::{div, load, rem};
use crate::gpu::code::flow::{self, Definitions, substitute};
use crate::gpu::code::{self, Code, For, Home, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::schedule::Gang;
use crate::gpu::schedule::kept_rows::kept_rows;
use crate::low::{Expr, Place, VarId};
use crate::types::{Scalar, Type};

/// The shared loops must be marked, and their arrays placed.
pub fn keep_rows(nest: &mut Nest, gang: &Gang) {
    let before = nest.clone();
    let (code, definitions) = (&mut nest.code, Definitions::new(&before.body));
    for row in kept_rows(&before, &gang.shared) {
        let (first, name) = (row.loops[0], format!("{}_row", code.arrays[row.place.array.0].name));
        let rounds =
            row.loops.iter().filter_map(|inner| inner.trips.most).max().unwrap_or(0).div_ceil(gang.width);
        let registers = code.array(name, Type::Scalar(row.place.ty), Home::Private(rounds as usize));
        // Dealing the steps turns this index into the round.
        let held = |code: &Code, counter: VarId| {
            code.element(registers, div(&Expr::Var(counter), &Expr::Const(code.ty(counter), gang.width)))
        };
        let transfer = |code: &mut Code, loads: bool| {
            let count = definitions.close(&first.end).expect("a kept row's count is closed");
            let own = code.repeat(code.name(first.counter).to_owned().as_str(), count, |_, _| Vec::new());
            let (counter, width) = (Expr::Var(own.counter), code.number(gang.width, &own.end));
            let at = |step: Expr| substitute(&row.place.index, &[(first.counter, step)]);
            // Every round then adds a constant to one address. An index is a `U32` only if an `i32` holds it.
            let stride = flow::forms(code, &[])
                .stride(&row.place.index, first.counter)
                .and_then(|stride| stride.as_constant());
            let index = match stride.filter(|_| code.type_of(&row.place.index) == Scalar::U32) {
                Some(stride) => {
                    let (start, round) = (
                        code.cast(Scalar::I32, at(rem(&counter, &width))),
                        code.cast(Scalar::U64, div(&counter, &width)),
                    );
                    code.cast(Scalar::U64, start)
                        + round * Expr::usize((stride as u64).wrapping_mul(gang.width))
                }
                None => at(counter),
            };
            let global = Place { index, ..row.place.clone() };
            let (to, from) =
                if loads { (held(code, own.counter), global) } else { (global, held(code, own.counter)) };
            Stmt::For(For {
                body: vec![Stmt::Store(to, load(from))],
                clauses: first.clauses.clone(),
                trips: first.trips,
                ..own
            })
        };
        for mut stmt in std::mem::take(&mut nest.body) {
            let label = stmt.label().filter(|label| row.loops.iter().any(|inner| inner.label == *label));
            if label == Some(first.label) {
                nest.body.push(Stmt::DeclareArray(registers));
                nest.body.extend(row.is_loaded.then(|| transfer(code, true)));
            }
            if let (Stmt::For(inner), Some(_)) = (&mut stmt, label) {
                let own = held(code, inner.counter);
                code::rewrite_places(&mut inner.body, &mut |place| {
                    if row.places.contains(&&*place) {
                        *place = own.clone();
                    }
                });
            }
            nest.body.push(stmt);
            nest.body.extend((label.is_some() && label == row.stored_by).then(|| transfer(code, false)));
        }
    }
}
