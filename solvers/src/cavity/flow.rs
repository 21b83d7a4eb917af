//! A cavity's state: its populations, its velocity when last measured, and their way into a checkpoint and back.

use super::lattice::{self, Q};
use super::stepper::Stepper;
use super::{Case, Grid, Params, Streaming, Velocity, resolution};
use crate::common::target::OpenCl;
use crate::common::{memory, require};
use crate::io::checkpoint::{Array, Checkpoint, Defaults, Saver};
use crate::{Float, Kernels, Result};
use hetdsl::{Buffer, cluster};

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
        require!(
            kernels == Kernels::HandWritten
                || matches!(params.streaming, Streaming::TwoArrays | Streaming::InPlace),
            "--streaming through local memory needs --kernels hand-written"
        );
        let cells = (case.nx as f64 + 32.0) * (case.ny as f64 + 2.0);
        let field = cells * size_of::<T>() as f64;
        let populations = Q as f64 * field;
        let next = if params.streaming == Streaming::InPlace { 0.0 } else { populations };
        let links = if case.has_obstacles() { cells } else { 0.0 };
        // The host holds the speed and the stream function for the picture, and copies of what it fetches.
        let fetched =
            2.0 * field + links + if params.checkpoints.are_used() { populations + next } else { 0.0 };
        let host = 2.0 * field + if OpenCl::current().is_some() { fetched } else { 0.0 };
        // A rank touches only its slab, though an OpenCL device has to reserve nearly all of each array.
        let ranks = if OpenCl::current().is_some() { 1.0 } else { cluster::size() as f64 };
        let host = match cluster::rank() {
            _ if cluster::size() == 1 => host,
            1.. if params.checkpoints.resume.is_none() => links,
            _ => 2.0 * field + fetched,
        };
        memory::require(&[populations, next, field, field, links].map(|bytes| bytes / ranks), host)?;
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

    pub(super) fn save(&self, saver: &mut Saver) {
        let grid @ Grid { nx, ny, .. } = self.stepper.grid;
        let [Some(now), Some(ux), Some(uy)] = [&self.stepper.now, &self.ux, &self.uy].map(cluster::gather)
        else {
            return;
        };
        let arrays = [
            Array::new("f", &[Q, ny, nx], grid.rows(now)),
            Array::new("ux", &[ny, nx], [ux]),
            Array::new("uy", &[ny, nx], [uy]),
            Array::new("change", &[], [std::slice::from_ref(&self.change)]),
        ];
        saver.save(self.case.identity(), serde_json::Value::Null, self.steps, &arrays);
    }

    pub(super) fn restore(&mut self, mut checkpoint: Checkpoint<T>) -> Result<()> {
        checkpoint.require_case(&self.case.identity())?;
        checkpoint.read("f", self.stepper.grid.rows_mut(&mut self.stepper.now))?;
        checkpoint.read("ux", [&mut *self.ux])?;
        checkpoint.read("uy", [&mut *self.uy])?;
        checkpoint.read("change", [std::slice::from_mut(&mut self.change)])?;
        self.steps = checkpoint.steps();
        Ok(())
    }
}
