//! All that a run carries from step to step: the wave, what drives it, and what listens to it.

use super::case::Case;
use super::heating::Exposure;
use super::physics::{Fields, greatest};
use super::sensors::Sensors;
use super::sources::Sources;
use super::wave::Wave;
use crate::{Float, Result};

pub struct State<T> {
    /// How many have been taken.
    pub steps: usize,
    pub wave: Wave<T>,
    pub sensors: Sensors<T>,
    pub exposure: Option<Exposure<T>>,
    sources: Sources<T>,
}

impl<T: Float> State<T> {
    /// From a `wave` at rest. A step that nothing drives compiles the kernels and moves the medium.
    pub fn new(case: &Case, mut wave: Wave<T>) -> Result<Self> {
        let sources = Sources::new(case, &mut wave);
        wave.step()?;
        let sensors = Sensors::new(case, &wave.fields.p);
        let exposure = case.heating.map(|heating| Exposure::new(heating, &wave.fields.p));
        Ok(Self { steps: 0, wave, sensors, exposure, sources })
    }

    /// Takes the first step if that is only the initial pressure, and sends the device what the host has set.
    pub fn begin(&mut self, case: &Case) {
        if let Some(p0) = case.p0.as_ref().filter(|_| self.steps == 0) {
            self.wave.release(case, p0);
            self.listen(case);
        }
        let Fields { p, u, rho, .. } = &self.wave.fields;
        for field in [p, u, rho] {
            greatest(field);
        }
    }

    /// It does not wait for the device.
    pub fn step(&mut self, case: &Case) -> Result<()> {
        self.sources.prepare(case, self.steps, &mut self.wave);
        self.wave.step()?;
        self.listen(case);
        Ok(())
    }

    fn listen(&mut self, case: &Case) {
        self.steps += 1;
        let p = &self.wave.fields.p;
        if let Some(row) = self.steps.checked_sub(case.record.start) {
            self.sensors.listen(row, p);
        }
        if let Some(exposure) = &mut self.exposure {
            exposure.listen(case.dt, case.steps - self.steps, p);
        }
    }
}
