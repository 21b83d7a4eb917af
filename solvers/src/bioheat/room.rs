//! The memory that a treatment needs, checked before any of it is allocated.

use super::domain::Domain;
use super::engine::Sample;
use super::fft::plan;
use super::physics::Terms;
use super::{cpu, opencl};
use crate::Result;
use crate::common::memory;
use crate::common::target::OpenCl;

/// Checks that there is room for `real_fields`, the spectra of `terms` and `readings` of sensors, and on the host
/// for `inputs` more fields in `f64`.
pub fn require_memory<T: Sample>(
    domain: &Domain,
    real_fields: usize,
    terms: Terms,
    readings: f64,
    inputs: usize,
) -> Result<()> {
    let (field, record) = (domain.cells() * size_of::<T>() as f64, readings * size_of::<T>() as f64);
    let mut arrays = [vec![field; real_fields], vec![record]].concat();
    // The results are copied once for the files, and again inside the HDF5 writer.
    let host = 7.0 * field + record + (inputs * size_of::<f64>()) as f64 * domain.cells();
    // A shape is worth factorising only once it is known not to be absurd.
    memory::require(&arrays, host)?;
    let (shape, device) = (domain.shape(), OpenCl::current());
    let (spectrum, scratch) =
        if device.is_some() { opencl::room::<T>(&shape) } else { (cpu::room(&shape), 0.0) };
    // A GPU's arrays have copies on the host.
    let copies = if device.is_some_and(|device| device.is_gpu) { arrays.iter().sum() } else { 0.0 };
    arrays
        .extend([2.0 * spectrum * terms.fields() as f64, spectrum, 2.0 * scratch].map(|share| share * field));
    let lines: f64 = shape.iter().map(|&n| line_room(n, domain.cells())).sum();
    memory::require(&arrays, host + copies + lines * size_of::<T>() as f64)
}

/// The numbers in the tables of an axis of `n` cells, and in the copies of its lines that threads work on. They
/// matter only if the axis is most of the grid. A large prime factor is transformed by a longer convolution.
fn line_room(n: usize, cells: f64) -> f64 {
    let (lines, threads) = (cells / n as f64, rayon::current_num_threads() as f64);
    let convolution = if plan::padding(&[n]) > 0.0 { 24.0 + 8.0 * lines.min(threads) } else { 0.0 };
    n as f64 * (6.0 + 4.0 * lines.min(16.0 * threads) + convolution)
}
