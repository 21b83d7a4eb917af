//! A transpose: no order of the loops makes both the reads and the writes contiguous.

use super::{array_case, input};
use crate::Result;
use crate::common::twin::{Program, read, write};
use crate::compare::case::{Setup, Versions, Work};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

#[offload]
fn transpose(a: &[f32], b: &mut [f32], n: usize) {
    for j in 0..n {
        for i in 0..n {
            b[j * n + i] = a[i * n + j];
        }
    }
}

fn with_rayon(a: &[f32], b: &mut [f32], n: usize) {
    b.par_chunks_mut(n).enumerate().for_each(|(j, row)| {
        row.iter_mut().enumerate().for_each(|(i, b)| *b = a[i * n + j]);
    });
}

const RUST: &str = include_str!("transpose.rs");
const TWIN: &str = include_str!("transpose.cl");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, matrix) = (setup.size, 4.0 * (setup.size as f64).powi(2));
    setup.require_memory(&[matrix], &[matrix])?;
    let shared = input::<f32>(n * n, 1);
    let mut case = array_case(setup, Work::streaming(format!("{n}² f32"), 2.0 * matrix), n * n);
    let a = shared.clone();
    case.offloaded(lines::functions(RUST, &["transpose"]), move |b| transpose(&a, b, n))?;
    let a = shared.clone();
    case.rayon(lines::functions(RUST, &["with_rayon"]), move |b| with_rayon(&a, b, n))?;
    for (tile, rows) in [(32, 4), (64, 4)] {
        let a = shared.clone();
        case.hand_written(&format!("tiles of {tile}"), lines::file(TWIN), || {
            let kernel = Program::build::<f32>(TWIN, &[("N", n), ("TILE", tile), ("ROWS", rows)])?
                .kernel("transpose")?;
            // SAFETY: the arguments match and are N × N, edges are guarded, and one item writes each element.
            Ok(move |b: &mut Buffer<f32>| unsafe {
                kernel.launch([n, n.div_ceil(tile) * rows], [tile, rows], [read(&*a), write(b)])
            })
        })?;
    }
    Ok(case.finish())
}
