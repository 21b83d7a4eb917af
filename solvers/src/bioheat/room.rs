//! The memory that a treatment needs, checked before any of it is allocated.

use super::domain::Domain;
use super::physics::Terms;
use crate::{Float, Result, grid};

/// Checks that there is room for `real_fields`, the spectra of `terms` and `readings` of sensors, and on the host
/// for `inputs` more fields in `f64`.
pub fn require_memory<T: Float>(
    domain: &Domain,
    real_fields: usize,
    terms: Terms,
    readings: f64,
    inputs: usize,
) -> Result<()> {
    let (field, record) = (domain.cells() * size_of::<T>() as f64, readings * size_of::<T>() as f64);
    let arrays = [vec![field; real_fields], vec![record]].concat();
    // The results are copied once for the files, and again inside the HDF5 writer.
    let host = 7.0 * field + record + (inputs * size_of::<f64>()) as f64 * domain.cells();
    grid::require_memory::<T>(&domain.shape(), arrays, (terms.fields(), 1), host)
}
