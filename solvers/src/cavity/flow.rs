//! A cavity's state: its populations, its velocity when last measured, and their way into a checkpoint and back.

use super::lattice::{self, Q};
use super::stepper::Stepper;
use super::{Case, Grid, Params, Streaming, Velocity, resolution};
use crate::common::memory;
use crate::common::target::OpenCl;
use crate::io::checkpoint::{Array, Checkpoint, Defaults, Saver};
use crate::{Float, Kernels, Result};
use hetdsl::{Buffer, cluster};
use std::iter::once;

/// A flow, which starts from rest.
pub struct Flow<T: Float> {
    pub(super) case: Case,
    stepper: Stepper<T>,
    ux: Buffer<T>,
    uy: Buffer<T>,
    /// The velocity's largest change between the last two measurements.
    change: T,
    steps: u64,
}

impl<T: Float> Flow<T> {
    /// Refuses whatever cannot run on the current device, at once and without allocating the grid.
    pub(super) fn check(params: &Params, kernels: Kernels, defaults: Defaults) -> Result<Case> {
        let case = Case::new(params, defaults)?;
        let cells = (case.nx as f64 + 32.0) * (case.ny as f64 + 2.0);
        let field = cells * size_of::<T>() as f64;
        let populations = Q as f64 * field;
        let next = if params.streaming == Streaming::InPlace { 0.0 } else { populations };
        let links = if case.has_obstacles() { cells } else { 0.0 };
        let (ranks, has_device) = (cluster::size() as f64, OpenCl::current().is_some());
        // Rank 0's host holds the speed and the stream function for the picture, and the velocity if that is elsewhere.
        let results = match cluster::rank() {
            0 if has_device || ranks > 1.0 => 4.0 * field,
            0 => 2.0 * field,
            _ => 0.0,
        };
        let resumed =
            if has_device && params.checkpoints.resume.is_some() { populations / ranks } else { 0.0 };
        let host = results + resumed + if has_device || ranks > 1.0 { links } else { 0.0 };
        let arrays = [populations, next, field, field, links];
        match kernels {
            Kernels::HandWritten => memory::require(&arrays, host)?,
            _ => memory::require_in_slabs(arrays.iter().sum::<f64>() / ranks, host)?,
        }
        Ok(case)
    }

    /// Also compiles every kernel, so that timing leaves that out.
    pub fn new(params: &Params, kernels: Kernels) -> Result<Self> {
        Self::with_defaults(params, kernels, Defaults::Current)
    }

    pub(super) fn with_defaults(params: &Params, kernels: Kernels, defaults: Defaults) -> Result<Self> {
        let case = Self::check(params, kernels, defaults)?;
        let mut stepper = Stepper::new(&case, params.streaming, kernels)?;
        stepper.advance(3)?;
        stepper.now.fill(T::zero());
        let [mut ux, mut uy] = [(); 2].map(|()| Buffer::filled(T::zero(), case.nx * case.ny));
        lattice::update_velocity(&stepper.now, &mut ux, &mut uy, stepper.grid, stepper.fluid);
        Ok(Self { case, stepper, ux, uy, change: T::one(), steps: 0 })
    }

    /// Takes `steps` steps and waits for them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.stepper.advance(steps)?;
        hetdsl::wait();
        self.steps += steps;
        Ok(())
    }

    /// Brings [`Flow::velocity`] and [`Flow::change`] up to date. Fails if the flow diverged.
    pub fn measure(&mut self) -> Result<()> {
        let Stepper { grid, fluid, ref now, .. } = self.stepper;
        let diverged =
            || resolution::failure(&self.case, &format!("the flow diverged within {} steps", self.steps));
        self.change =
            lattice::update_velocity(now, &mut self.ux, &mut self.uy, grid, fluid).ok_or_else(diverged)?;
        Ok(())
    }

    /// The velocity when it was last measured.
    pub fn velocity(&self) -> Velocity<'_, T> {
        Velocity { nx: self.case.nx, ux: &self.ux, uy: &self.uy }
    }

    /// Lends the velocity as it is now, without counting as a measurement.
    pub(super) fn glance(&self, look: impl FnOnce(Velocity<T>)) {
        let Stepper { grid, fluid, ref now, .. } = self.stepper;
        let [mut ux, mut uy] = [(); 2].map(|()| Buffer::filled(T::zero(), self.ux.len()));
        lattice::update_velocity(now, &mut ux, &mut uy, grid, fluid);
        look(Velocity { nx: grid.nx, ux: &ux, uy: &uy });
    }

    /// The case and the velocity. The populations go, which makes room for the output.
    pub(super) fn end(self) -> (Case, Buffer<T>, Buffer<T>) {
        (self.case, self.ux, self.uy)
    }

    /// The velocity's largest change between the last two measurements.
    pub fn change(&self) -> f64 {
        self.change.into()
    }

    /// The steps taken since the fluid was at rest.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Every rank must call it.
    pub(super) fn save(&self, saver: &mut Saver) {
        let grid @ Grid { nx, ny, .. } = self.stepper.grid;
        let arrays = [
            Array::gathered("f", &[Q, ny, nx], &self.stepper.now, grid.rows(Q)),
            Array::gathered("ux", &[ny, nx], &self.ux, once(0..ny * nx)),
            Array::gathered("uy", &[ny, nx], &self.uy, once(0..ny * nx)),
            Array::new("change", &[], [std::slice::from_ref(&self.change)]),
        ];
        saver.save(self.case.identity(), serde_json::Value::Null, self.steps, &arrays);
    }

    pub(super) fn restore(&mut self, mut checkpoint: Checkpoint<T>) -> Result<()> {
        checkpoint.require_case(&self.case.identity())?;
        if cluster::size() > 1 {
            // This gives each rank its slab, which is all that it then reads.
            self.stepper.advance(2)?;
        }
        let grid @ Grid { nx, ny, .. } = self.stepper.grid;
        checkpoint.read_own("f", &mut self.stepper.now, grid.rows(Q))?;
        checkpoint.read_own("ux", &mut self.ux, once(0..ny * nx))?;
        checkpoint.read_own("uy", &mut self.uy, once(0..ny * nx))?;
        checkpoint.read("change", [std::slice::from_mut(&mut self.change)])?;
        self.steps = checkpoint.steps();
        Ok(())
    }
}
