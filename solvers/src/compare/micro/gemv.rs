//! A matrix times a vector: an inner reduction along contiguous memory.

use super::{GROUP, REDUCE, array_case, input};
use crate::Result;
use crate::common::twin::{Program, read, write};
use crate::compare::case::{Setup, Versions, Work};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

#[offload]
fn gemv(a: &[f64], x: &[f64], y: &mut [f64]) {
    let n = x.len();
    for j in 0..y.len() {
        let mut sum = 0.0;
        for i in 0..n {
            sum += a[j * n + i] * x[i];
        }
        y[j] = sum;
    }
}

fn with_rayon(a: &[f64], x: &[f64], y: &mut [f64]) {
    y.par_iter_mut().zip(a.par_chunks(x.len())).for_each(|(y, row)| {
        *y = row.iter().zip(x).map(|(a, x)| a * x).sum();
    });
}

const RUST: &str = include_str!("gemv.rs");
const TWIN: &str = include_str!("gemv.cl");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, matrix) = (setup.size, 8.0 * (setup.size as f64).powi(2));
    setup.require_memory(&[matrix], &[])?;
    let inputs = (input::<f64>(n * n, 1), input::<f64>(n, 2));
    let mut case = array_case(setup, Work::streaming(format!("{n}² f64"), matrix + 16.0 * n as f64), n);
    let (a, x) = inputs.clone();
    case.offloaded(lines::functions(RUST, &["gemv"]), move |y| gemv(&a, &x, y))?;
    let (a, x) = inputs.clone();
    case.rayon(lines::functions(RUST, &["with_rayon"]), move |y| with_rayon(&a, &x, y))?;
    let source = ["#define COMBINE(a, b) ((a) + (b))\n", REDUCE, TWIN].concat();
    for (variant, name, per_row) in [("a group a row", "by_group", GROUP), ("an item a row", "by_item", 1)] {
        let (a, x) = inputs.clone();
        case.hand_written(variant, lines::file(&source), || {
            let constants = [("N", n), ("GROUP", GROUP), ("GROUPS", n)];
            let kernel = Program::build::<f64>(&source, &constants)?.kernel(name)?;
            // SAFETY: the arguments match and have N × N, N and N elements, and one item writes each of y.
            Ok(move |y: &mut Buffer<f64>| unsafe {
                kernel.launch([n * per_row], [per_row.max(32)], [read(&*a), read(&*x), write(y)])
            })
        })?;
    }
    Ok(case.finish())
}
