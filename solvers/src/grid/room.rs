//! The memory that a run on a grid needs, checked before any of it is allocated.

use crate::common::memory;
use crate::common::target::OpenCl;
use crate::{Float, Result};
use hetdsl::fft::passes::{padding, spectrum_share};

/// Checks that there is room for `arrays` of so many bytes, for a transform with so many `spectra` and tables of
/// `gains`, and on the `host` for so many bytes more.
pub fn require_memory<T: Float>(
    shape: &[usize],
    mut arrays: Vec<f64>,
    (spectra, gains): (usize, usize),
    host: f64,
) -> Result<()> {
    // A shape is worth factorising only once it is known not to be absurd.
    memory::require(&arrays, host)?;
    let (cells, device) = (shape.iter().map(|&n| n as f64).product::<f64>(), OpenCl::current());
    // The complex numbers for each cell: in a spectrum, and in its padded lines.
    let (spectrum, padded) = match device {
        Some(_) => (spectrum_share::<T>(shape), spectrum_share::<T>(shape) * padding(shape)),
        None => (shape.last().map_or(1.0, |&n| (n / 2 + 1) as f64 / n as f64), 0.0),
    };
    // A GPU's arrays have copies on the host.
    let copies = if device.is_some_and(|device| device.is_gpu) { arrays.iter().sum() } else { 0.0 };
    let shares = [vec![2.0 * spectrum * spectra as f64, 2.0 * padded], vec![spectrum; gains]].concat();
    arrays.extend(shares.iter().map(|share| share * cells * size_of::<T>() as f64));
    let lines: f64 = shape.iter().map(|&n| line_room(n, cells)).sum();
    memory::require(&arrays, host + copies + lines * size_of::<T>() as f64)
}

/// The numbers in the tables of an axis of `n` cells, and in the copies of its lines that threads work on. They
/// matter only if the axis is most of the grid. A large prime factor is transformed by a longer convolution.
fn line_room(n: usize, cells: f64) -> f64 {
    let (lines, threads) = (cells / n as f64, rayon::current_num_threads() as f64);
    let convolution = if padding(&[n]) > 0.0 { 24.0 + 8.0 * lines.min(threads) } else { 0.0 };
    n as f64 * (6.0 + 4.0 * lines.min(16.0 * threads) + convolution)
}
