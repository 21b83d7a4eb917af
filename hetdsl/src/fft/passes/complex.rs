//! Passes from complex to complex: a tile's way in from the array and out to it, at either end of its stages.

use super::butterfly::{zero, zeros};
use super::stages::{gather, middle_stage, row_spectrum, scatter, set_row_spectrum};
use super::tile::Kind::{Column, Row};
use super::tile::{Gang, Pass, Strand, lanes};
use crate::Real;
use crate::fft::Direction;
use hetdsl_macros::offload;
use num_complex::Complex;

/// Where the roots have the factor that joins a column's `k`-th point to the earlier passes along its axis.
#[offload(routine)]
fn joint(column: Strand, k: usize) -> usize {
    let pass = column.gang.pass;
    let group = column.array_line() / pass.inner % pass.groups;
    pass.mids * pass.cols + (1 + group) * pass.points() + column.point(k)
}

/// Takes a gang's lines, of the array that begins at `data[start]`, through all but the last stage.
#[offload(routine)]
pub fn load<T: Real>(
    tile: &mut [Complex<T>],
    data: &[Complex<T>],
    start: usize,
    gang: Gang,
    roots: &[Complex<T>],
) {
    #[offload(vector)]
    for item in 0..gang.strands(Column) {
        let (column, mut x) = (gang.strand(Column, item), zeros::<T>());
        if column.is_inside() {
            for k in 0..column.len {
                let z = data[start + column.place(k)];
                x[k] = if gang.pass.groups > 1 { z * roots[joint(column, k)] } else { z };
            }
        }
        scatter(tile, column, roots, x);
    }
    middle_stage(tile, gang, roots, Direction::Forward);
}

/// The inverse of [`load()`]. It uses up the tile.
#[offload(routine)]
pub fn store<T: Real>(
    tile: &mut [Complex<T>],
    data: &mut [Complex<T>],
    start: usize,
    gang: Gang,
    roots: &[Complex<T>],
) {
    middle_stage(tile, gang, roots, Direction::Inverse);
    #[offload(vector)]
    for item in 0..gang.strands(Column) {
        let column = gang.strand(Column, item);
        if column.is_inside() {
            let x = gather(tile, column, roots);
            for k in 0..column.len {
                data[start + column.place(k)] =
                    if gang.pass.groups > 1 { x[k] * roots[joint(column, k)].conj() } else { x[k] };
            }
        }
    }
}

/// The half of a transform that reads the array.
#[offload(routine)]
fn begin<T: Real>(
    tile: &mut [Complex<T>],
    data: &[Complex<T>],
    gang: Gang,
    roots: &[Complex<T>],
    direction: Direction,
) {
    if matches!(direction, Direction::Forward) {
        load(tile, data, 0, gang, roots);
    } else {
        #[offload(vector)]
        for item in 0..gang.strands(Row) {
            let (row, mut y) = (gang.strand(Row, item), zeros::<T>());
            if row.is_inside() {
                for k in 0..row.len {
                    y[k] = data[row.place(k)];
                }
            }
            set_row_spectrum(tile, row, y);
        }
    }
}

/// The half that writes it.
#[offload(routine)]
fn end<T: Real>(
    tile: &mut [Complex<T>],
    data: &mut [Complex<T>],
    gang: Gang,
    roots: &[Complex<T>],
    direction: Direction,
) {
    if matches!(direction, Direction::Inverse) {
        store(tile, data, 0, gang, roots);
    } else {
        #[offload(vector)]
        for item in 0..gang.strands(Row) {
            let row = gang.strand(Row, item);
            if row.is_inside() {
                let y = row_spectrum(tile, row);
                for k in 0..row.len {
                    data[row.place(k)] = y[k];
                }
            }
        }
    }
}

/// Transforms the first `size` numbers of `data`.
#[offload(fast_math)]
pub fn transform<T: Real, const TILE: usize>(
    data: &mut [Complex<T>],
    size: usize,
    roots: &[Complex<T>],
    (pass, direction): (Pass, Direction),
) {
    // SAFETY: each gang keeps to its own lines.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, direction), unsafe(independent))]
    for block in 0..pass.blocks(size) {
        let (gang, mut tile) = (pass.gang(block, size), [zero::<T>(); TILE]);
        begin(&mut tile, data, gang, roots, direction);
        end(&mut tile, &mut data[..], gang, roots, direction);
    }
}

/// Like [`transform`], from one array to another.
#[offload(fast_math)]
pub fn transform_into<T: Real, const TILE: usize>(
    target: &mut [Complex<T>],
    source: &[Complex<T>],
    roots: &[Complex<T>],
    (pass, direction): (Pass, Direction),
) {
    let size = source.len();
    // SAFETY: each gang keeps to its own lines.
    #[offload(gang, vector_length(lanes(TILE)), constant(pass, direction), unsafe(independent))]
    for block in 0..pass.blocks(size) {
        let (gang, mut tile) = (pass.gang(block, size), [zero::<T>(); TILE]);
        begin(&mut tile, source, gang, roots, direction);
        end(&mut tile, &mut target[..], gang, roots, direction);
    }
}
