//! STREAM's triad: memory bandwidth and nothing else.

use super::{array_case, input};
use crate::Result;
use crate::common::twin::{Program, read, value, write};
use crate::compare::case::{Setup, Versions, Work};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

#[offload]
fn triad(a: &mut [f32], b: &[f32], c: &[f32], s: f32) {
    for i in 0..a.len() {
        a[i] = b[i] + s * c[i];
    }
}

fn with_rayon(a: &mut [f32], b: &[f32], c: &[f32], s: f32) {
    a.par_iter_mut().zip(b).zip(c).for_each(|((a, b), c)| *a = b + s * c);
}

const RUST: &str = include_str!("triad.rs");
const TWIN: &str = include_str!("triad.cl");
const S: f32 = 0.3;

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, array) = (setup.size, 4.0 * setup.size as f64);
    setup.require_memory(&[array; 2], &[array])?;
    let inputs = (input::<f32>(n, 1), input::<f32>(n, 2));
    let mut case = array_case(setup, Work::streaming(format!("{n} f32"), 3.0 * array), n);
    let (b, c) = inputs.clone();
    case.offloaded(lines::functions(RUST, &["triad"]), move |a| triad(a, &b, &c, S))?;
    let (b, c) = inputs.clone();
    case.rayon(lines::functions(RUST, &["with_rayon"]), move |a| with_rayon(a, &b, &c, S))?;
    case.hand_written("float4", lines::file(TWIN), || {
        let (kernel, (b, c)) = (Program::build::<f32>(TWIN, &[("N", n)])?.kernel("triad")?, inputs);
        // SAFETY: the arguments match, each array has N elements, and an item writes only its own four.
        Ok(move |a: &mut Buffer<f32>| unsafe {
            kernel.launch([n.div_ceil(4)], [256], [write(a), read(&*b), read(&*c), value(&S)])
        })
    })?;
    Ok(case.finish())
}
