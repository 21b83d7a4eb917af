//! A matrix product: bound by arithmetic only if operands are reused from registers and local memory.

use super::{array_case, input};
use crate::Result;
use crate::common::twin::{Program, read, write};
use crate::compare::case::{Setup, Versions, Work};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

#[offload(fast_math)]
fn matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    for j in 0..n {
        for i in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[j * n + k] * b[k * n + i];
            }
            c[j * n + i] = sum;
        }
    }
}

/// The baselines swap the inner loops, as anyone writing for a CPU would.
fn product_row(a_row: &[f32], b: &[f32], c_row: &mut [f32]) {
    c_row.fill(0.0);
    for (a, b_row) in a_row.iter().zip(b.chunks(c_row.len())) {
        c_row.iter_mut().zip(b_row).for_each(|(c, b)| *c += a * b);
    }
}

fn serially(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    c.chunks_mut(n).zip(a.chunks(n)).for_each(|(c_row, a_row)| product_row(a_row, b, c_row));
}

fn with_rayon(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    c.par_chunks_mut(n).zip(a.par_chunks(n)).for_each(|(c_row, a_row)| product_row(a_row, b, c_row));
}

const RUST: &str = include_str!("matmul.rs");
const TWIN: &str = include_str!("matmul.cl");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, side) = (setup.size, setup.size as f64);
    setup.require_memory(&[4.0 * side * side; 2], &[4.0 * side * side])?;
    let inputs = (input::<f32>(n * n, 1), input::<f32>(n * n, 2));
    let operations = 2.0 * side.powi(3);
    let work =
        Work { shape: format!("{n}² f32"), amount: (operations, "FLOP"), operations, ..Work::default() };
    let mut case = array_case(setup, work, n * n);
    let (a, b) = inputs.clone();
    case.serial(lines::functions(RUST, &["product_row", "serially"]), move |c| serially(&a, &b, c, n))?;
    let (a, b) = inputs.clone();
    case.rayon(lines::functions(RUST, &["product_row", "with_rayon"]), move |c| with_rayon(&a, &b, c, n))?;
    let (a, b) = inputs.clone();
    case.single_source(lines::functions(RUST, &["matmul"]), move |c| matmul(&a, &b, c, n))?;
    for (rows, depth) in [(8, 16), (16, 16)] {
        let (a, b) = inputs.clone();
        case.hand_written(&format!("{rows} × 8 an item"), lines::file(TWIN), || {
            let kernel = Program::build::<f32>(TWIN, &[("N", n), ("ROWS", rows), ("DEPTH", depth)])?
                .kernel("matmul")?;
            let (tiles, group) = (n.div_ceil(128), 128 * 128 / (rows * 8));
            // SAFETY: the arguments match and are N × N, edges are guarded, and items write disjoint blocks.
            Ok(move |c: &mut Buffer<f32>| unsafe {
                kernel.launch([tiles * group, tiles], [group, 1], [read(&*a), read(&*b), write(c)])
            })
        })?;
    }
    Ok(case.finish())
}
