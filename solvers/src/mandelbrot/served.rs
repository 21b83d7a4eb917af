//! What the service needs to know of this solver.

use super::Params;
use crate::serve::{Served, grid_fits};
use crate::{Float, Kernels, Result};

impl Served for Params {
    const SIZE: &str = "width";
    const SOURCES: &[(&str, &str)] = &[("mandelbrot/escape.rs", include_str!("escape.rs"))];

    fn admit<T: Float>(&self, _: Kernels) -> Result<()> {
        grid_fits(&[("width", self.width), ("height", self.height())])?;
        super::check::<T>(self).map(drop)
    }

    fn demonstrate() -> Result<()> {
        super::load::picture(64, false)?(&mut hetdsl::Buffer::filled(0, 64 * 64));
        Ok(())
    }
}
