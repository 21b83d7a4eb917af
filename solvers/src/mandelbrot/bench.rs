//! The Mandelbrot row of the comparison: the default window in `f32`.

use super::Params;
use super::escape::{self, Window, coordinate};
use super::twin::{self, Twin};
use crate::Result;
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::Buffer;
use rayon::prelude::*;

const LIMIT: u32 = 1000;
/// The set covers about a tenth of the window, and an iteration is ten operations.
const OPERATIONS_A_PIXEL: f64 = LIMIT as f64;

fn with_rayon(counts: &mut [u32], window: Window<f32>, limit: u32) {
    let Window { width, height, center, half_step, .. } = window;
    counts.par_chunks_mut(width).enumerate().for_each(|(row, counts)| {
        let im = coordinate(row, height, center.1, half_step.1);
        for (column, count) in counts.iter_mut().enumerate() {
            let re = coordinate(column, width, center.0, half_step.0);
            let (mut x, mut y, mut n) = (0.0, 0.0, 0);
            while n < limit && x * x + y * y <= 4.0 {
                (x, y) = (x * x - y * y + re, 2.0 * (x * y) + im);
                n += 1;
            }
            *count = n;
        }
    });
}

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, pixels) = (setup.size, (setup.size as f64).powi(2));
    setup.require_memory(&[], &[4.0 * pixels])?;
    let window = Params { width: n, ..Params::default() }.window::<f32>()?;
    let operations = OPERATIONS_A_PIXEL * pixels;
    let work = Work { shape: format!("{n}² f32"), amount: (pixels, "pixel"), operations, ..Work::default() };
    let mut case = Case::new(setup, work, || Ok(Buffer::filled(0u32, n * n)), |a, b| difference(a, b));

    let lines = lines::functions(include_str!("escape.rs"), &["coordinate", "escape_counts"]);
    case.offloaded(lines, move |counts| escape::escape_counts(counts, window, 0..n, LIMIT, false))?;
    let lines = lines::functions(include_str!("bench.rs"), &["with_rayon"]);
    case.rayon(lines, move |counts| with_rayon(counts, window, LIMIT))?;
    for block in [1, twin::BLOCK] {
        case.hand_written(&format!("a test in {block}"), lines::file(twin::SOURCE), || {
            let twin = Twin::new(window, false, block)?;
            Ok(move |counts: &mut Buffer<u32>| twin.escape_counts(counts, 0..n, LIMIT))
        })?;
    }
    Ok(case.finish())
}
