//! Builds and launches `twin.cl`.

use super::Grid;
use super::lattice::{Fluid, Q, W};
use crate::common::twin::{Kernel, Program, read, value, write};
use crate::{Float, Result};
use hetdsl::Buffer;

pub const SOURCE: &str = include_str!("twin.cl");
const GROUP: usize = 128;

pub struct Twin<T> {
    kernel: Kernel,
    grid: Grid,
    fluid: Fluid<T>,
}

impl<T: Float> Twin<T> {
    pub fn new(grid: Grid, fluid: Fluid<T>) -> Result<Self> {
        let Grid { nx, ny, pitch, plane } = grid;
        let constants = [("NX", nx), ("NY", ny), ("PITCH", pitch), ("PLANE", plane)];
        let program = Program::build::<T>(SOURCE, &constants)?;
        Ok(Self { kernel: program.kernel("stream_and_collide")?, grid, fluid })
    }

    pub fn stream_and_collide(&self, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<()> {
        let Fluid { omega, rho0, lid } = self.fluid;
        let push = T::of(6.0 * W[8]) * rho0 * lid;
        assert!(from.len() == Q * self.grid.plane && to.len() == from.len());
        let arguments = [read(from), write(to), value(&omega), value(&rho0), value(&push)];
        // SAFETY: the arguments match the kernel's. It stays within the grid's nine padded planes, which
        // both buffers hold, and each item writes only its own four cells.
        unsafe { self.kernel.launch([self.grid.nx.div_ceil(4), self.grid.ny], [GROUP, 1], arguments) }
    }
}
