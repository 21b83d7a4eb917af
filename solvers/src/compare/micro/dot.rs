//! A dot product: a reduction of the whole array to a number that the host waits for.

use super::{Finish, GROUP, REDUCE, input};
use crate::Result;
use crate::common::twin::{Program, read, write};
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::offload;
use rayon::prelude::*;

#[offload]
fn dot(x: &[f32], y: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    sum
}

fn with_rayon(x: &[f32], y: &[f32]) -> f32 {
    x.par_iter().zip(y).map(|(x, y)| x * y).sum()
}

const RUST: &str = include_str!("dot.rs");
const TWIN: &str = include_str!("dot.cl");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, array) = (setup.size, 4.0 * setup.size as f64);
    setup.require_memory(&[array; 2], &[])?;
    let inputs = (input::<f32>(n, 1), input::<f32>(n, 2));
    let work = Work::streaming(format!("{n} f32"), 2.0 * array);
    let mut case = Case::new(setup, work, || Ok(f32::NAN), |a, b| difference(&[*a], &[*b]));
    let (x, y) = inputs.clone();
    case.offloaded(lines::functions(RUST, &["dot"]), move |sum| *sum = dot(&x, &y))?;
    let (x, y) = inputs.clone();
    case.rayon(lines::functions(RUST, &["with_rayon"]), move |sum| *sum = with_rayon(&x, &y))?;
    let source = ["#define COMBINE(a, b) ((a) + (b))\n", REDUCE, TWIN].concat();
    for turns in [16, 32] {
        let (x, y) = inputs.clone();
        case.hand_written(&format!("{turns} float4 an item"), lines::file(&source), || {
            let groups = n.div_ceil(4 * GROUP * turns);
            let constants = [("N", n), ("TURNS", turns), ("GROUP", GROUP), ("GROUPS", groups)];
            let program = Program::build::<f32>(&source, &constants)?;
            let (kernel, mut finish) = (program.kernel("partial_dot")?, Finish::new(&program, groups)?);
            Ok(move |sum: &mut f32| {
                // SAFETY: the arguments match, the inputs have N elements, and a group writes one value.
                unsafe {
                    kernel.launch(
                        [groups * GROUP],
                        [GROUP],
                        [read(&*x), read(&*y), write(&mut finish.partial)],
                    )
                }?;
                finish.result().map(|result| *sum = result)
            })
        })?;
    }
    Ok(case.finish())
}
