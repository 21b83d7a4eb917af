//! Builds and launches the twins, each of which is `shared.cl` and a file of its own.

mod halves;
mod text;

pub use halves::{Halves, Pair, Partition};
pub use text::source;

use super::in_place::Slots;
use super::lattice::{Fluid, Q};
use super::{Grid, Streaming};
use crate::common::twin::{Argument, Kernel, Program, read, value, write};
use crate::{Float, Result};
use hetdsl::Buffer;
use text::{FUSED_GROUP, constants, fluid_arguments};

pub struct Twin<T> {
    /// In place, those for the far and the near slots.
    kernels: Vec<Kernel>,
    group: [usize; 2],
    grid: Grid,
    fluid: [T; 4],
    has_obstacles: bool,
}

impl<T: Float> Twin<T> {
    pub fn new(streaming: Streaming, grid: Grid, fluid: Fluid<T>, has_obstacles: bool) -> Result<Self> {
        let group = match streaming {
            Streaming::TwoArrays | Streaming::LocalRows => FUSED_GROUP,
            // In `f64` this tile fills the 32 KB of local memory that every device has.
            Streaming::LocalTiles => [64, 2],
            Streaming::InPlace => [256, 1],
        };
        let program = Program::build::<T>(&source(streaming), &constants(grid, 0, has_obstacles, group))?;
        let names: &[&str] = match streaming {
            Streaming::InPlace => &["in_far_slots", "in_near_slots"],
            _ => &["stream_and_collide"],
        };
        let kernels = names.iter().map(|name| program.kernel(name)).collect::<Result<_>>()?;
        Ok(Self { kernels, group, grid, fluid: fluid_arguments(fluid), has_obstacles })
    }

    pub fn stream_and_collide(&self, from: &Buffer<T>, to: &mut Buffer<T>, links: &Buffer<u8>) -> Result<()> {
        assert!(self.kernels.len() == 1 && from.len() == Q * self.grid.plane && to.len() == from.len());
        // SAFETY: the arguments match the kernel's. It stays within the grid's nine padded planes, which
        // both buffers hold, and each item writes only its own four cells.
        unsafe { self.launch(0, 4, vec![read(from), write(to)], links) }
    }

    /// # Safety
    /// Both ends of each link must agree on whether it is closed.
    pub unsafe fn step_in_place(
        &self,
        populations: &mut Buffer<T>,
        links: &Buffer<u8>,
        slots: Slots,
    ) -> Result<()> {
        assert!(self.kernels.len() == 2 && populations.len() == Q * self.grid.plane);
        let (kernel, cells) = if slots == Slots::Far { (0, 1) } else { (1, 4) };
        // SAFETY: the arguments match the kernel's, and it stays within the planes. The cells at a link's ends take
        // a slot each, because they agree.
        unsafe { self.launch(kernel, cells, vec![write(populations)], links) }
    }

    /// Each item takes `cells` of a row. As for [`Kernel::launch`], the caller vouches for `arguments`.
    unsafe fn launch<'a>(
        &'a self,
        kernel: usize,
        cells: usize,
        mut arguments: Vec<Argument<'a>>,
        links: &'a Buffer<u8>,
    ) -> Result<()> {
        let Grid { nx, ny, pitch, .. } = self.grid;
        assert!(!self.has_obstacles || links.len() == pitch * ny);
        arguments.push(read(links));
        arguments.extend(self.fluid.iter().map(value));
        // SAFETY: the caller's promises; `links` is read only if there are obstacles, and then covers the rows.
        unsafe { self.kernels[kernel].launch([nx.div_ceil(cells), ny], self.group, arguments) }
    }
}
