//! A Jacobi sweep with its residual: a stencil and a reduction in one loop.

use super::{Finish, GROUP, REDUCE, input};
use crate::Result;
use crate::common::twin::{Program, read, write};
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

#[offload]
fn sweep(a: &[f32], b: &mut [f32], n: usize) -> f32 {
    let mut change = 0.0f32;
    for j in 1..n - 1 {
        for i in 1..n - 1 {
            let k = j * n + i;
            b[k] = 0.25 * (a[k - 1] + a[k + 1] + a[k - n] + a[k + n]);
            change = change.max((b[k] - a[k]).abs());
        }
    }
    change
}

fn with_rayon(a: &[f32], b: &mut [f32], n: usize) -> f32 {
    let row = |(j, b): (usize, &mut [f32])| {
        let [below, here, above] = [j - 1, j, j + 1].map(|j| &a[j * n..][..n]);
        (1..n - 1).fold(0.0f32, |change, i| {
            b[i] = 0.25 * (here[i - 1] + here[i + 1] + below[i] + above[i]);
            change.max((b[i] - here[i]).abs())
        })
    };
    b.par_chunks_mut(n).enumerate().take(n - 1).skip(1).map(row).reduce(|| 0.0, f32::max)
}

const RUST: &str = include_str!("jacobi.rs");
const TWIN: &str = include_str!("jacobi.cl");

/// The new grid and the residual.
type State = (Buffer<f32>, f32);

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, grid) = (setup.size, 4.0 * (setup.size as f64).powi(2));
    setup.require_memory(&[grid], &[grid])?;
    let shared = input::<f32>(n * n, 1);
    let differ = |a: &State, b: &State| difference(&a.0, &b.0).max(difference(&[a.1], &[b.1]));
    let work = Work::streaming(format!("{n}² f32"), 2.0 * grid);
    let mut case = Case::new(setup, work, || Ok((Buffer::filled(0.0, n * n), f32::NAN)), differ);
    let a = shared.clone();
    case.offloaded(lines::functions(RUST, &["sweep"]), move |(b, change)| *change = sweep(&a, b, n))?;
    let a = shared.clone();
    case.rayon(lines::functions(RUST, &["with_rayon"]), move |(b, change)| *change = with_rayon(&a, b, n))?;
    let source = ["#define COMBINE fmax\n", REDUCE, TWIN].concat();
    for rows in [4, 8] {
        let a = shared.clone();
        case.hand_written(&format!("{rows} rows an item"), lines::file(&source), || {
            let width = if n.is_multiple_of(4) { 4 } else { 1 };
            let (across, down) = (n.div_ceil(width * GROUP), (n - 2).div_ceil(rows));
            let constants = [("N", n), ("WIDTH", width), ("ROWS", rows), ("GROUP", GROUP), ("GROUPS", GROUP)];
            let program = Program::build::<f32>(&source, &constants)?;
            let (kernel, mut finish) = (program.kernel("sweep")?, Finish::new(&program, GROUP)?);
            Ok(move |(b, change): &mut State| {
                let arguments = [read(&*a), write(b), write(&mut finish.partial)];
                // SAFETY: the arguments match, the grids are N × N, edges are guarded, items write disjoint
                // cells, and the partial values are updated atomically.
                unsafe { kernel.launch([across * GROUP, down], [GROUP, 1], arguments) }?;
                finish.result().map(|result| *change = result)
            })
        })?;
    }
    Ok(case.finish())
}
