//! Ultrasound in fluids: first-order acoustics by the k-space pseudospectral method, as in k-Wave's kspaceFirstOrder.
//! This is research software, and not for clinical use.
//!
//! `physics.rs` holds the equations, as plain loops round `hetdsl::fft`, and `twin/` is their hand-written twin.
//!
//! ```
//! use hetsolve::{Options, acoustic};
//!
//! let params = acoustic::Params { shape: vec![64], ..Default::default() };
//! let out = tempfile::tempdir()?;
//! let summary = hetsolve::run(&params, &Options::default(), out.path())?;
//! assert!(summary.keys()["max_heating"].as_f64() > Some(0.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod bench;
mod case;
mod checkpoint;
mod heating;
mod march;
mod multipliers;
mod output;
mod params;
mod physics;
mod room;
mod sensors;
#[cfg(feature = "serve")]
mod served;
mod sources;
mod stability;
mod state;
mod twin;
mod wave;

pub use params::Params;

use crate::common::target::OpenCl;
use crate::common::{in_precision, three_digits, warn};
use crate::io::checkpoint::{Checkpoint, Saver};
use crate::{Float, Precision, Result, Run, Solver, Summary};
use case::Case;
use checkpoint::Identity;
use heating::Heat;
use hetdsl::Device;
use room::{Extras, require_memory};
use state::State;
use std::time::Instant;
use wave::Wave;

/// On a CPU, a loop over fewer cells than this is over before other threads could start on it.
const FEW_CELLS: usize = 4096;
/// The share of the heat that may still be changing in a wave that counts as steady.
const STEADY: f64 = 0.05;

impl Solver for Params {
    const NAME: &str = "acoustic";
    const FILES: &[&str] = &[
        "p.npy",
        "p_max.npy",
        "p_rms.npy",
        "p_final.npy",
        "p_amplitude.npy",
        "Q.npy",
        "result.h5",
        "acoustic.vtk",
        "acoustic.png",
    ];
    // Each transform needs the whole grid, so a step would spend its time on the bus.
    const SPANS_DEVICES: bool = false;

    fn solve(&self, precision: Precision, run: &mut Run) -> Result<()> {
        in_precision!(precision, T => self.prepare::<T>(run))
    }

    fn saves_checkpoints(&self) -> bool {
        self.checkpoints.checkpoint.is_some()
    }
}

impl Params {
    fn prepare<T: Float>(&self, run: &mut Run) -> Result<()> {
        let checkpoints = self.checkpoints.open::<T>(Self::NAME, &run.folder)?;
        let case = self.case::<T>()?;
        self.case.iter().chain(&case.files).try_for_each(|file| run.folder.spare(file))?;
        let is_small = OpenCl::current().is_none() && case.cells() < FEW_CELLS;
        let device = if is_small { "seq".parse()? } else { Device::default() };
        device.try_run(|| self.propagate(case, checkpoints, run))?
    }

    fn propagate<T: Float>(
        &self,
        mut case: Case,
        (resumed, saver): (Option<Checkpoint<T>>, Option<Saver>),
        run: &mut Run,
    ) -> Result<()> {
        let mut wave = Wave::<T>::new(&case, run.kernels)?;
        let shortenings =
            stability::settle(&mut case, &mut wave, resumed.as_ref().map(checkpoint::shortenings))?;
        let case = &case;
        if shortenings > 0 {
            require_memory::<T>(&case.shape, Extras::of(case))?;
        }
        let mut state = State::new(case, wave)?;
        let identity = self.checkpoints.are_used().then(|| Identity::new(case, shortenings));
        if let Some((checkpoint, identity)) = resumed.zip(identity.as_ref()) {
            checkpoint.report(&mut run.summary);
            identity.restore(checkpoint, case, &mut state)?;
        }
        let taken = case.steps - state.steps;
        state.begin(case);

        let (start, before) = (Instant::now(), hetdsl::stats());
        let ms_per_step = march::march(case, &mut state, saver.zip(identity.as_ref()))?;
        let (seconds, after) = (start.elapsed().as_secs_f64(), hetdsl::stats());
        let bus_bytes =
            after.bytes_to_device + after.bytes_to_host - before.bytes_to_device - before.bytes_to_host;

        let (p, summary) = (&state.wave.fields.p, &mut run.summary);
        let max_pressure: f64 = physics::greatest(p).into();
        summary.extend(serde_json::json!({
            "shape": case.shape, "spacing": case.spacing, "pml": case.layers, "steps": case.steps, "dt": case.dt,
            "sensors": case.sensors.len(), "recorded_steps": case.recorded_steps(), "seconds": seconds,
            "ms_per_step": ms_per_step, "bus_bytes": bus_bytes, "max_pressure": max_pressure,
        }));
        summary.rate = format!("{} ms a step", three_digits(ms_per_step));
        summary.say(format!(
            "{} cells, {taken} steps of {:.3e} s in {seconds:.2} s, {ms_per_step:.3} ms a step",
            case.grid().extents(),
            case.dt
        ));
        summary.say(format!("at the end the pressure is at most {max_pressure:.4e} Pa"));
        let heat = state.exposure.as_ref().map(|exposure| exposure.heat(case));
        heat.iter().for_each(|heat| report_heat(heat, summary));
        output::write(&mut run.folder, case, (p, &state.sensors.readings(case)), heat.as_ref())?;
        run.summary.set("files", run.folder.staged());
        Ok(())
    }
}

fn report_heat<T: Float>(heat: &Heat<T>, summary: &mut Summary) {
    let [amplitude, heating] = [&heat.amplitude, &heat.source]
        .map(|field| field.iter().fold(0.0, |most: f64, &value| most.max(value.into())));
    summary.extend(serde_json::json!({
        "max_amplitude": amplitude, "max_heating": heating, "unsteadiness": heat.unsteadiness,
    }));
    summary.say(format!("the amplitude reaches {amplitude:.4e} Pa, and the heating {heating:.4e} W/m³"));
    if heat.unsteadiness > STEADY {
        warn(format!(
            "the wave is not steady: {:.0}% of the heat changed over its last periods, so Q is not to be trusted; take \
             more steps, with a signal that lasts through them and has the frequency that is stated",
            100.0 * heat.unsteadiness.min(1.0)
        ));
    }
}
