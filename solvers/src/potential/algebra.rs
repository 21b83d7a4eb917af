//! The loops of the iterative solvers. Vectors stay on the device; only a few numbers a step come back.

use hetdsl::{Real, offload};

/// y = Ax, for a matrix in rows.
#[offload]
pub fn product<T: Real>(a: &[T], x: &[T], y: &mut [T]) {
    let n = x.len();
    for i in 0..y.len() {
        let mut sum = T::zero();
        for j in 0..n {
            sum += a[i * n + j] * x[j];
        }
        y[i] = sum;
    }
}

/// y += factor·Σ weights\[k\]·rows\[k\]
#[offload]
pub fn add_rows<T: Real>(rows: &[T], weights: &[T], factor: T, y: &mut [T]) {
    let n = y.len();
    for i in 0..n {
        let mut sum = T::zero();
        for k in 0..weights.len() {
            sum += weights[k] * rows[k * n + i];
        }
        y[i] += factor * sum;
    }
}

#[offload]
pub fn norm<T: Real>(x: &[T]) -> T {
    let mut squares = T::zero();
    for i in 0..x.len() {
        squares += x[i] * x[i];
    }
    squares.sqrt()
}

/// y = factor·x
#[offload]
pub fn scale<T: Real>(x: &[T], factor: T, y: &mut [T]) {
    for i in 0..y.len() {
        y[i] = factor * x[i];
    }
}

/// y += factor·x
#[offload]
pub fn add<T: Real>(x: &[T], factor: T, y: &mut [T]) {
    for i in 0..y.len() {
        y[i] += factor * x[i];
    }
}

/// Turns `r` from Ax into b − Ax, and returns its norm.
#[offload]
pub fn subtract_from<T: Real>(b: &[T], r: &mut [T]) -> T {
    let mut squares = T::zero();
    for i in 0..r.len() {
        let rest = b[i] - r[i];
        r[i] = rest;
        squares += rest * rest;
    }
    squares.sqrt()
}
