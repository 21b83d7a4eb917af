//! A sum of Gaussians at every point: bound by `exp`.

use super::{array_case, input};
use crate::Result;
use crate::common::twin::{Program, read, write};
use crate::compare::case::{Setup, Versions, Work};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

const TERMS: usize = 32;

#[offload]
fn gaussians(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        let mut sum = 0.0;
        for k in 0..TERMS {
            let distance = x[i] - 0.125 * k as f32;
            sum += (-distance * distance).exp();
        }
        y[i] = sum;
    }
}

fn with_rayon(x: &[f32], y: &mut [f32]) {
    y.par_iter_mut().zip(x).for_each(|(y, x)| {
        *y = (0..TERMS).map(|k| x - 0.125 * k as f32).map(|distance| (-distance * distance).exp()).sum();
    });
}

const RUST: &str = include_str!("exp.rs");
const TWIN: &str = include_str!("exp.cl");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, terms) = (setup.size, setup.size as f64 * TERMS as f64);
    setup.require_memory(&[4.0 * n as f64], &[4.0 * n as f64])?;
    let shared = input::<f32>(n, 1);
    let (shape, amount) = (format!("{n} × {TERMS} f32"), (terms, "exp"));
    let work = Work { shape, amount, operations: 10.0 * terms, tolerance: 1e-5, ..Work::default() };
    let mut case = array_case(setup, work, n);
    let x = shared.clone();
    case.offloaded(lines::functions(RUST, &["gaussians"]), move |y| gaussians(&x, y))?;
    let x = shared.clone();
    case.rayon(lines::functions(RUST, &["with_rayon"]), move |y| with_rayon(&x, y))?;
    case.hand_written("float4", lines::file(TWIN), || {
        let kernel = Program::build::<f32>(TWIN, &[("N", n), ("TERMS", TERMS)])?.kernel("gaussians")?;
        // SAFETY: the arguments match and have N elements, and an item writes only its own four.
        Ok(move |y: &mut Buffer<f32>| unsafe {
            kernel.launch([n.div_ceil(4)], [128], [read(&*shared), write(y)])
        })
    })?;
    Ok(case.finish())
}
