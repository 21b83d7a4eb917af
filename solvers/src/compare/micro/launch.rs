//! A loop so small that only the cost of launching it shows, on data that is already on the device.

use crate::Result;
use crate::common::twin::{Program, write};
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

#[offload]
fn count(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] += 1.0;
    }
}

fn with_rayon(a: &mut [f32]) {
    a.par_iter_mut().for_each(|a| *a += 1.0);
}

const RUST: &str = include_str!("launch.rs");
const TWIN: &str = "
kernel void count(global float *a) {
    if (get_global_id(0) < N) a[get_global_id(0)] += 1;
}";
/// The twin sets its argument once for this many launches, so it pays for the driver's call alone.
const LAUNCHES: usize = 200;

pub fn versions(setup: &Setup) -> Result<Versions> {
    let n = setup.size;
    setup.require_memory(&[], &[4.0 * n as f64])?;
    let work =
        Work { shape: format!("{n} f32"), amount: (1.0, "launch"), repeats: LAUNCHES, ..Work::default() };
    let mut case = Case::new(setup, work, || Ok(Buffer::filled(0.0f32, n)), |a, b| difference(a, b));
    case.offloaded(lines::functions(RUST, &["count"]), |a| (0..LAUNCHES).for_each(|_| count(a)))?;
    case.rayon(lines::functions(RUST, &["with_rayon"]), |a| (0..LAUNCHES).for_each(|_| with_rayon(a)))?;
    case.hand_written("raw ocl", lines::file(TWIN), || {
        let kernel = Program::build::<f32>(TWIN, &[("N", n)])?.kernel("count")?;
        // SAFETY: the argument matches and has N elements, and an item writes only its own.
        Ok(move |a: &mut Buffer<f32>| unsafe { kernel.launch_repeatedly(LAUNCHES, [n], [256], [write(a)]) })
    })?;
    Ok(case.finish())
}
