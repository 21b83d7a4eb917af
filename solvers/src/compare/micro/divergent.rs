//! Lengths of Collatz sequences: neighbouring iterations branch differently and stop at different times.

use crate::Result;
use crate::common::twin::{Program, write};
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::{Buffer, offload};
use rayon::prelude::*;

/// No sequence that starts at or below this leaves 32 bits.
const STARTS: u32 = 1 << 17;

#[offload]
fn collatz(lengths: &mut [u32]) {
    for i in 0..lengths.len() {
        let (mut x, mut length) = (i as u32 % STARTS + 1, 0);
        while x != 1 {
            x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
            length += 1;
        }
        lengths[i] = length;
    }
}

fn with_rayon(lengths: &mut [u32]) {
    lengths.par_iter_mut().enumerate().for_each(|(i, out)| {
        let (mut x, mut length) = (i as u32 % STARTS + 1, 0);
        while x != 1 {
            x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
            length += 1;
        }
        *out = length;
    });
}

const RUST: &str = include_str!("divergent.rs");
const TWIN: &str = include_str!("divergent.cl");

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, count) = (setup.size, setup.size as f64);
    setup.require_memory(&[], &[4.0 * count])?;
    let work = Work {
        shape: format!("{n} u32"),
        amount: (count, "seq"),
        operations: 500.0 * count,
        ..Work::default()
    };
    let mut case = Case::new(setup, work, || Ok(Buffer::filled(0u32, n)), |a, b| difference(a, b));
    case.offloaded(lines::functions(RUST, &["collatz"]), collatz)?;
    case.rayon(lines::functions(RUST, &["with_rayon"]), |lengths| with_rayon(lengths))?;
    case.hand_written("branch-free", lines::file(TWIN), || {
        let kernel =
            Program::build::<f32>(TWIN, &[("N", n), ("STARTS", STARTS as usize)])?.kernel("collatz")?;
        // SAFETY: the argument matches and has N elements, and an item writes only its own.
        Ok(move |lengths: &mut Buffer<u32>| unsafe { kernel.launch([n], [128], [write(lengths)]) })
    })?;
    Ok(case.finish())
}
