//! Gives each work-group a local copy of a small array that is accumulated into, and adds the copy to the
//! array at the end. The groups then do not contend for the same few addresses.

use super::grid::Grid;
use crate::gpu::code::build::{load, uint, unequal};
use crate::gpu::code::{self, Code, For, Home, Input, Stmt};
use crate::low::{ArrayId, Expr, Place};
use crate::types::{Scalar, Type};

pub fn privatise_atomics(code: &mut Code, grid: &Grid, body: &mut Vec<Stmt>) {
    for &(array, len) in &grid.schedule.privatised {
        privatise(code, grid, body, array, len);
    }
}

/// The array's elements are scalars, and `len` is at least the end of what the launch writes.
fn privatise(code: &mut Code, grid: &Grid, body: &mut Vec<Stmt>, array: ArrayId, len: usize) {
    let (name, ty) = (code.arrays[array.0].name.clone(), code.arrays[array.0].element.leaves()[0]);
    let copy = code.array(format!("{name}_local"), Type::Scalar(ty), Home::Local(len));
    let mut used = None;
    code::rewrite(body, &mut |stmt| match stmt {
        Stmt::Atomic(reducer, place, _) if place.array == array => {
            (place.array, used) = (copy, Some(*reducer))
        }
        _ => {}
    });
    let Some(reducer) = used else { return };
    let end = code.input(Input::WrittenEnd(array), format!("{name}_end"), Scalar::U32);
    let [first, second] = [(); 2].map(|()| code.var("at", Scalar::U32));
    let clear = Stmt::Store(Place::element(copy, Expr::Var(first), ty), Expr::identity(reducer, ty));
    // Bits are compared, because a float's identity is -0.0 or a NaN.
    let total = load(Place::element(copy, Expr::Var(second), ty));
    let touched = unequal(&code.leaf(total.clone()), &code.leaf(Expr::identity(reducer, ty)));
    let flush =
        Stmt::when(touched, vec![Stmt::Atomic(reducer, Place::element(array, Expr::Var(second), ty), total)]);
    let [clear, flush] = [(first, clear), (second, flush)].map(|(at, stmt)| {
        let all = code.range(at, grid.lane.clone(), end.clone(), uint(grid.schedule.lanes()));
        Stmt::Phase(vec![Stmt::For(For { body: vec![stmt], ..all })])
    });
    body.insert(0, clear);
    body.push(flush);
}
