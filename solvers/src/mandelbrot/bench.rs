//! The Mandelbrot row of the comparison: the default window in `f32`.

use super::Params;
use super::escape::{self, Window, coordinate, escape_time};
use super::twin::{self, Twin};
use crate::Result;
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::Buffer;
use rayon::prelude::*;

const LIMIT: u32 = 1000;
/// The set covers about a tenth of the window, and an iteration is ten operations.
const OPERATIONS_A_PIXEL: f64 = LIMIT as f64;

fn plain_row(counts: &mut [u32], row: usize, window: Window<f32>, limit: u32) {
    let Window { width, height, center, half_step, .. } = window;
    let im = coordinate(row, height, center.1, half_step.1);
    for (column, count) in counts.iter_mut().enumerate() {
        *count = escape_time((coordinate(column, width, center.0, half_step.0), im), limit);
    }
}

fn serially(counts: &mut [u32], window: Window<f32>, limit: u32) {
    counts
        .chunks_mut(window.width)
        .enumerate()
        .for_each(|(row, counts)| plain_row(counts, row, window, limit));
}

fn with_rayon(counts: &mut [u32], window: Window<f32>, limit: u32) {
    counts
        .par_chunks_mut(window.width)
        .enumerate()
        .for_each(|(row, counts)| plain_row(counts, row, window, limit));
}

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, pixels) = (setup.size, (setup.size as f64).powi(2));
    setup.require_memory(&[], &[4.0 * pixels])?;
    let window = Params { width: n, ..Params::default() }.window::<f32>()?;
    let operations = OPERATIONS_A_PIXEL * pixels;
    let work = Work { shape: format!("{n}² f32"), amount: (pixels, "pixel"), operations, ..Work::default() };
    let mut case = Case::new(setup, work, || Ok(Buffer::filled(0u32, n * n)), |a, b| difference(a, b));

    let shared =
        lines::functions(include_str!("escape.rs"), &["coordinate", "step", "is_inside", "escape_time"]);
    let plain = |name| shared + lines::functions(include_str!("bench.rs"), &["plain_row", name]);
    case.serial(plain("serially"), move |counts| serially(counts, window, LIMIT))?;
    case.rayon(plain("with_rayon"), move |counts| with_rayon(counts, window, LIMIT))?;
    let single_source =
        ["coordinate", "step", "is_inside", "escape_time", "uniform_escape_time", "escape_counts"];
    case.single_source(lines::functions(include_str!("escape.rs"), &single_source), move |counts| {
        escape::escape_counts(counts, window, 0..n, LIMIT, false)
    })?;
    case.hand_written("", lines::file(twin::SOURCE), || {
        let twin = Twin::new(window, false)?;
        Ok(move |counts: &mut Buffer<u32>| twin.escape_counts(counts, window, 0..n, LIMIT))
    })?;
    Ok(case.finish())
}
