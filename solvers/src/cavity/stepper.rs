//! The populations on the current device, and the choice among the kernels that advance them.

use super::in_place::{self, Slots};
use super::lattice::{self, Fluid, Q};
use super::local;
use super::twin::Twin;
use super::{Case, Grid, Streaming};
use crate::{Float, Kernels, Result};
use hetdsl::Buffer;

/// Between calls of [`Stepper::advance`] the populations lie alike, whichever way they stream.
pub struct Stepper<T: Float> {
    pub grid: Grid,
    pub fluid: Fluid<T>,
    pub now: Buffer<T>,
    /// Absent when streaming in place.
    pub next: Option<Buffer<T>>,
    links: Buffer<u8>,
    streaming: Streaming,
    twin: Option<Twin<T>>,
}

impl<T: Float> Stepper<T> {
    /// A fluid at rest.
    pub fn new(case: &Case, streaming: Streaming, kernels: Kernels) -> Result<Self> {
        let needs_margin = streaming == Streaming::InPlace && kernels == Kernels::SingleSource;
        let grid =
            if needs_margin { Grid::with_margin(case.nx, case.ny) } else { Grid::new(case.nx, case.ny) };
        let fluid = case.fluid();
        let at_rest = || Buffer::filled(T::zero(), Q * grid.plane);
        let twin = (kernels == Kernels::HandWritten)
            .then(|| Twin::new(streaming, grid, fluid, case.has_obstacles()));
        Ok(Self {
            grid,
            fluid,
            now: at_rest(),
            next: (streaming != Streaming::InPlace).then(at_rest),
            links: Buffer::from(case.links(grid)),
            streaming,
            twin: twin.transpose()?,
        })
    }

    /// Takes `steps` steps, without waiting for the device.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        if self.next.is_none() && !steps.is_multiple_of(2) {
            in_place::stream(&mut self.now, &self.links, self.grid);
        }
        (0..steps).rev().try_for_each(|left| self.step([Slots::Near, Slots::Far][left as usize % 2]))
    }

    /// In place, the slots must alternate, beginning with the far ones.
    pub fn step(&mut self, slots: Slots) -> Result<()> {
        let Self { grid, fluid, now, next, links, streaming, twin } = self;
        match (twin, &mut *next) {
            (None, Some(next)) => match streaming {
                Streaming::LocalRows => local::by_rows(now, next, links, *grid, *fluid),
                Streaming::LocalTiles => local::by_tiles(now, next, links, *grid, *fluid),
                _ => lattice::stream_and_collide(now, next, links, *grid, *fluid),
            },
            (Some(twin), Some(next)) => twin.stream_and_collide(now, next, links)?,
            (None, None) => in_place::step(now, links, slots, *grid, *fluid),
            // SAFETY: `Case::links` closes a link from both ends or from neither.
            (Some(twin), None) => unsafe { twin.step_in_place(now, links, slots) }?,
        }
        if let Some(next) = next {
            std::mem::swap(now, next);
        }
        Ok(())
    }
}
