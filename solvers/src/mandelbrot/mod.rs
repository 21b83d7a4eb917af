//! The Mandelbrot set: work that is uneven from pixel to pixel, with a result that is the same everywhere.
//!
//! `escape.rs` holds the numerics and `twin.cl` their hand-written twin.

pub(crate) mod bench;
mod escape;
mod output;
mod params;
mod twin;

pub use params::Params;

use crate::common::memory;
use crate::{Float, Kernels, Result, Run, Solver};
use hetdsl::Buffer;
use std::time::Instant;
use twin::Twin;

/// The iterations that each pixel took.
#[derive(Clone, Debug)]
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
pub fn count<T: Float>(params: &Params, kernels: Kernels) -> Result<Counts> {
    let window = params.window::<T>()?;
    let pixels = window.width * window.height;
    // The host holds the counts, their means, and the logarithms for the picture.
    memory::require(&[4.0 * pixels as f64], (4 + 2 * size_of::<T>()) as f64 * pixels as f64)?;

    let twin = (kernels == Kernels::HandWritten)
        .then(|| Twin::new(window, params.uniform, twin::BLOCK))
        .transpose()?;
    let mut totals = Buffer::filled(0, pixels);
    let mut timed = |limit| -> Result<f64> {
        let start = Instant::now();
        match &twin {
            Some(twin) => twin.escape_counts(&mut totals, limit)?,
            None => escape::escape_counts(&mut totals, window, limit, params.uniform),
        }
        hetdsl::wait();
        Ok(start.elapsed().as_secs_f64())
    };
    // A short pass first, so that the real one is not charged for compiling.
    timed(1)?;
    let seconds = timed(params.iterations)?;
    Ok(Counts { totals, seconds })
}

impl Solver for Params {
    const NAME: &str = "mandelbrot";

    fn solve<T: Float>(&self, run: &mut Run) -> Result<()> {
        let Counts { totals, seconds } = count::<T>(self, run.kernels)?;
        let (width, height, points) = (self.width, self.height(), self.samples * self.samples);
        let total: u64 = totals.iter().map(|&n| u64::from(n)).sum();
        let inside = totals.iter().filter(|&&n| n == self.iterations * points as u32).count();
        let summary = &mut run.summary;
        summary.extend(serde_json::json!({
            "height": height, "seconds": seconds, "total_iterations": total, "pixels_inside": inside,
        }));
        summary.say(format!("{width} × {height} pixels, {inside} of them wholly inside the set"));
        summary.say(format!("{total} iterations counted in {:.2} ms", 1e3 * seconds));

        let means: Vec<T> = totals.iter().map(|&n| T::of(f64::from(n) / points as f64)).collect();
        output::write(&mut run.folder, self, &means)
    }
}
