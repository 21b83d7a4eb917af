//! The Mandelbrot set: work that is uneven from pixel to pixel, with a result that is the same everywhere.
//!
//! `escape.rs` holds the numerics and `twin.cl` their hand-written twin.

pub(crate) mod bench;
mod escape;
pub(crate) mod load;
mod output;
mod params;
#[cfg(feature = "serve")]
mod served;
mod twin;

pub use params::Params;

use crate::common::{Progress, in_precision, memory, three_digits};
use crate::{Float, Kernels, Precision, Result, Run, Solver};
use hetdsl::{Buffer, cluster};
use std::collections::BTreeSet;
use std::time::Instant;
use twin::Twin;

const BANDS_OVER_RANKS: usize = 32;
/// Enough for the compiler to treat the loop over iterations as a long one.
const WARM_UP_ITERATIONS: u32 = 256;

/// The iterations that each pixel took.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Counts {
    /// Each pixel's sum over its points, in rows from the lowest imaginary part up.
    pub totals: Buffer<u32>,
    /// The time to compute them, without compiling the kernel or fetching them from the device.
    pub seconds: f64,
}

/// Computes a picture on the current device.
///
/// ```
/// use hetsolve::Kernels;
/// use hetsolve::mandelbrot::{Params, count};
///
/// let one_point = Params { width: 1, center: (1.0, 0.0), ..Params::default() };
/// assert_eq!(count::<f64>(&one_point, Kernels::SingleSource)?.totals[0], 3, "z is 1, 2 and then 5");
/// # Ok::<(), hetsolve::Error>(())
/// ```
#[doc(hidden)]
pub fn count<T: Float>(params: &Params, kernels: Kernels) -> Result<Counts> {
    let window = check::<T>(params)?;
    let twin = (kernels == Kernels::HandWritten).then(|| Twin::new(window, params.uniform)).transpose()?;
    let mut totals = Buffer::filled(0, window.width * window.height);
    let band = band_rows(params);
    let progress = Progress::new("mandelbrot");
    let compute = |totals: &mut Buffer<u32>, window: escape::Window<T>, first: usize, limit| {
        let rows = first..window.height.min(first + band);
        match &twin {
            Some(twin) => twin.escape_counts(totals, window, rows, limit)?,
            None => escape::escape_counts(totals, window, rows, limit, params.uniform),
        }
        hetdsl::wait();
        Result::Ok(())
    };
    // A kernel is compiled for its sizes and its limit, which must not be timed. So the first and the last band are
    // computed beforehand, in a window where every point escapes at once. Uniform points would not stop there.
    let outside =
        escape::Window { center: (T::of(4.0), T::zero()), half_step: (T::zero(), T::zero()), ..window };
    let limit = if params.uniform { params.iterations.min(WARM_UP_ITERATIONS) } else { params.iterations };
    for first in BTreeSet::from([0, (window.height - 1) / band * band]) {
        compute(&mut totals, outside, first, limit)?;
    }
    let start = Instant::now();
    for first in (0..window.height).step_by(band) {
        progress.set(first as f64 / window.height as f64, String::new());
        if first > 0 {
            progress.show(|| output::show::<T>(params, &totals[..first * window.width]));
        }
        compute(&mut totals, window, first, params.iterations)?;
    }
    // No rank is done until all are.
    cluster::broadcast(true);
    Ok(Counts { totals, seconds: start.elapsed().as_secs_f64() })
}

/// Refuses whatever cannot run on the current device, at once and without allocating.
fn check<T: Float>(params: &Params) -> Result<escape::Window<T>> {
    let window = params.window::<T>()?;
    let pixels = (window.width * window.height) as f64;
    // The host holds the counts, their means, and the logarithms for the picture.
    memory::require(&[4.0 * pixels], (4 + 2 * size_of::<T>()) as f64 * pixels)?;
    Ok(window)
}

/// The rows to compute at once. A long picture goes in bands, to show progress, but each band has pixels
/// enough to fill a GPU and work enough to hide the wait for it.
fn band_rows(params: &Params) -> usize {
    // Ranks take equal slabs of each band, so thin bands give each a share of the costly rows.
    if cluster::size() > 1 {
        return params.height().div_ceil(BANDS_OVER_RANKS).next_multiple_of(cluster::size());
    }
    let most_for_a_pixel = params.samples * params.samples * params.iterations as usize;
    (Progress::batch(1 << 36) / most_for_a_pixel).max(1 << 19).div_ceil(params.width)
}

impl Solver for Params {
    const NAME: &str = "mandelbrot";
    const FILES: &[&str] = &["iterations.npy", "mandelbrot.vtk", "mandelbrot.png"];
    const SPANS_RANKS: bool = true;

    fn solve(&self, precision: Precision, run: &mut Run) -> Result<()> {
        in_precision!(precision, T => self.drive::<T>(run))
    }
}

impl Params {
    fn drive<T: Float>(&self, run: &mut Run) -> Result<()> {
        let Counts { totals, seconds } = count::<T>(self, run.kernels)?;
        let Some(totals) = cluster::gather(&totals) else { return Ok(()) };
        let (width, height, points) = (self.width, self.height(), self.samples * self.samples);
        let total: u64 = totals.iter().map(|&n| u64::from(n)).sum();
        let inside = totals.iter().filter(|&&n| n == self.iterations * points as u32).count();
        let summary = &mut run.summary;
        summary.extend(serde_json::json!({
            "height": height, "seconds": seconds, "total_iterations": total, "pixels_inside": inside,
        }));
        summary.say(format!("{width} × {height} pixels, {inside} of them wholly inside the set"));
        summary.say(format!("{total} iterations counted in {:.2} ms", 1e3 * seconds));
        summary.rate = format!("{} million iterations/s", three_digits(total as f64 / seconds / 1e6));
        output::write::<T>(&mut run.folder, self, totals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_band_fills_its_own_rows_of_the_picture() {
        let window = Params { width: 9, ..Params::default() }.window::<f32>().unwrap();
        let (mut whole, mut band) = ([0; 81], [0; 81]);
        escape::escape_counts(&mut whole, window, 0..9, 50, false);
        escape::escape_counts(&mut band, window, 2..5, 50, false);
        assert_eq!(band[..], [&[0; 18], &whole[18..45], &[0; 36]].concat());
    }
}
