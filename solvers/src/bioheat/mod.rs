//! Heat and thermal dose in tissue: Pennes' equation by the k-space pseudospectral method, as in k-Wave's
//! kWaveDiffusion. This is research software, and not for clinical use.
//!
//! `physics.rs` holds the equations, which are folded into the passes of `hetdsl::fft`: on the CPU by `cpu/`, and on
//! OpenCL by the kernels in `opencl/`, where `twin.cl` is their hand-written twin.
//!
//! ```
//! use hetsolve::{Options, bioheat};
//!
//! let params = bioheat::Params { shape: vec![200], ..Default::default() };
//! let out = tempfile::tempdir()?;
//! let summary = hetsolve::run(&params, &Options::default(), out.path())?;
//! assert!(summary.keys()["lesion_cells"].as_u64() > Some(0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod bench;
mod case;
mod checkpoint;
mod cpu;
mod domain;
mod engine;
mod march;
mod opencl;
mod output;
mod pace;
mod params;
mod physics;
mod rates;
mod room;
mod sawtooth;
mod seam;
#[cfg(feature = "serve")]
mod served;
mod tissue;

pub use params::Params;

use crate::common::target::OpenCl;
use crate::common::{in_precision, three_digits, warn};
use crate::io::checkpoint::{Checkpoint, Defaults, Saver};
use crate::{Error, Precision, Result, Run, Solver};
use case::Case;
use checkpoint::Identity;
use engine::Sample;
use hetdsl::Device;
use march::{Course, March};
use std::time::Instant;
use tissue::{Results, Tissue};

/// The dose that destroys tissue, in equivalent minutes at 43 °C.
const LESION_DOSE: f64 = 240.0;
/// On a CPU, a loop over fewer cells than this is over before other threads could start on it.
const FEW_CELLS: f64 = 4096.0;

impl Solver for Params {
    const NAME: &str = "bioheat";
    const FILES: &[&str] =
        &["T.npy", "T_peak.npy", "cem43.npy", "sensor_data.npy", "result.h5", "bioheat.vtk", "bioheat.png"];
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
    fn prepare<T: Sample>(&self, run: &mut Run) -> Result<()> {
        let (resumed, saver) = self.checkpoints.open::<T>(Self::NAME, &run.folder)?;
        let case = &self.case::<T>(Defaults::of(&resumed))?;
        self.case.iter().chain(&case.files).try_for_each(|file| run.folder.spare(file))?;
        let mut course = resumed.as_ref().map_or_else(|| Ok(Course::default()), checkpoint::course)?;
        course.pace.fixed = self.substeps.or(course.pace.fixed);
        let tissue = Tissue::<T>::new(case, run.kernels, course.pace.fixed)?;
        // The transforms have their threads by now, and this is for the loops between them.
        let is_small = OpenCl::current().is_none() && tissue.domain.cells() < FEW_CELLS;
        let device = if is_small { "seq".parse()? } else { Device::default() };
        device.run(|| self.treat(case, tissue, course, (resumed, saver), run))
    }

    fn treat<T: Sample>(
        &self,
        case: &Case,
        mut tissue: Tissue<T>,
        mut course: Course,
        (resumed, saver): (Option<Checkpoint<T>>, Option<Saver>),
        run: &mut Run,
    ) -> Result<()> {
        let defaults = Defaults::of(&resumed);
        let identity =
            self.checkpoints.are_used().then(|| Identity::new(case, self.case.is_none(), defaults));
        tissue.warm_up(case)?;
        if let Some((checkpoint, identity)) = resumed.zip(identity.as_ref()) {
            checkpoint.report(&mut run.summary);
            identity.restore(checkpoint, &mut tissue)?;
        }
        warn_of_long_steps(
            case,
            &tissue,
            course.pace.fixed,
            self.substeps.is_none() && defaults == Defaults::First,
        );
        // The first release let heat go round, so a run that it began is only warned of that.
        let is_strict = !case.names_boundary && defaults == Defaults::Current;
        let greatest_rise = if is_strict { seam::greatest_rise(case) } else { f64::INFINITY };

        let (taken, start, before) = (case.steps() - tissue.steps, Instant::now(), hetdsl::stats());
        let saver = saver.zip(identity.as_ref());
        let ms_per_step =
            March { case, tissue: &mut tissue, course: &mut course, saver, greatest_rise }.run()?;
        let (seconds, after) = (start.elapsed().as_secs_f64(), hetdsl::stats());

        let results = tissue.results();
        if !case.names_boundary {
            let rise = rise(case, &results);
            if let Some(cause) = seam::complaint(course.crossing, seam::ALLOWED * rise).filter(|_| is_strict)
            {
                return Err(Error::Input(cause));
            }
            seam::complaint(course.crossing, seam::UNNOTICED * rise)
                .into_iter()
                .for_each(|cause| warn(format!("some {cause}")));
        }
        let lesion_cells = results.dose.iter().filter(|&&dose| dose.into() >= LESION_DOSE).count();
        let [hottest, peak] = [&results.temperature, &results.peak]
            .map(|field| field.iter().fold(f64::MIN, |hottest, &celsius| hottest.max(celsius.into())));
        let bus_bytes =
            after.bytes_to_device + after.bytes_to_host - before.bytes_to_device - before.bytes_to_host;
        let (summary, substeps) = (&mut run.summary, course.most_substeps.max(1));
        summary.extend(serde_json::json!({
            "shape": case.shape, "spacing": case.spacing, "boundary": case.boundary, "phases": case.stated_phases,
            "steps": case.steps(), "substeps": substeps, "sensors": case.sensors.len(),
            "stable_dt": tissue.rates.stable_step(), "seconds": seconds, "ms_per_step": ms_per_step,
            "bus_bytes": bus_bytes, "lesion_cells": lesion_cells, "max_temperature": hottest, "peak_temperature": peak,
        }));
        let cut = if substeps > 1 { format!(" of up to {substeps} sub-steps") } else { String::new() };
        summary.rate = format!("{} ms a step", three_digits(ms_per_step));
        summary.say(format!(
            "{} cells, {taken} steps{cut} in {seconds:.2} s, {ms_per_step:.3} ms a step",
            case.grid().extents()
        ));
        summary.say(format!(
            "a peak of {peak:.2} °C, and at most {hottest:.2} °C at the end; {lesion_cells} cells have a lesion \
             (cem43 ≥ {LESION_DOSE})"
        ));
        output::write(&mut run.folder, case, &results)
    }
}

/// `is_inherited` says that the `fixed` sub-steps are the first release's, and not the user's choice.
fn warn_of_long_steps<T: Sample>(case: &Case, tissue: &Tissue<T>, fixed: Option<usize>, is_inherited: bool) {
    let Some(substeps) = fixed else { return };
    let longest = case.phases.iter().map(|phase| phase.dt).fold(0.0, f64::max);
    if is_inherited && tissue.rates.sure_substeps(longest) > substeps {
        warn("this run began without sub-steps, which may put it well off in this medium; start anew".into());
    } else if let Some(limit) = tissue.rates.stable_step().filter(|&limit| longest / substeps as f64 > limit)
    {
        warn(format!("time steps over {limit:.3e} s may be unstable; leave out --substeps"));
    }
}

/// The largest change from the initial temperature, at the peak or at the end.
fn rise<T: Sample>(case: &Case, results: &Results<T>) -> f64 {
    let change = |(cell, &celsius): (usize, &T)| (celsius.into() - case.initial.at(cell)).abs();
    let fields = [&results.peak, &results.temperature];
    fields.into_iter().flat_map(|field| field.iter().enumerate().map(change)).fold(0.0, f64::max)
}
