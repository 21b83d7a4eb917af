//! What the service needs to know of this solver.

use super::Params;
use super::case::Case;
use super::wave::Wave;
use crate::serve::{Served, grid_fits};
use crate::{Float, Kernels, Result};

impl Served for Params {
    const SIZE: &str = "shape";
    const SOURCES: &[(&str, &str)] = &[("acoustic/physics.rs", include_str!("physics.rs"))];

    fn admit<T: Float>(&self, _: Kernels) -> Result<()> {
        grid_fits(&self.shape.iter().map(|&length| ("shape", length)).collect::<Vec<_>>())?;
        self.checked_shape::<T>().map(drop)
    }

    fn demonstrate() -> Result<()> {
        Wave::<f32>::new(&Case::skull(&[16, 16], Some(1)), Kernels::SingleSource)?.step()
    }
}
