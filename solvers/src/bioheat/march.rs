//! Takes a treatment's steps in batches, and between them checks, reports and saves it.

use super::case::{Case, Phase};
use super::checkpoint::Identity;
use super::engine::Sample;
use super::pace::Pace;
use super::tissue::Tissue;
use super::{output, seam};
use crate::common::Progress;
use crate::io::checkpoint::Saver;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::time::Instant;

/// Cell updates between two looks at the temperature: a second or so on a small CPU.
const BATCH: usize = 1 << 25;

/// What a treatment carries from step to step, besides the tissue.
#[derive(Default, Deserialize, Serialize)]
pub struct Course {
    pub pace: Pace,
    /// The most sub-steps that a step has taken.
    pub most_substeps: usize,
    /// The largest [`seam::effect`] so far, if the case names no boundary.
    pub crossing: f64,
}

pub struct March<'a, T: Sample> {
    pub case: &'a Case,
    pub tissue: &'a mut Tissue<T>,
    pub course: &'a mut Course,
    pub saver: Option<(Saver, &'a Identity<'a>)>,
    /// Heat that crosses the boundary ends the run as soon as it would matter beside this rise.
    pub greatest_rise: f64,
}

impl<T: Sample> March<'_, T> {
    /// Takes the steps that are left, and returns the milliseconds for each, without trials.
    pub fn run(&mut self) -> Result<f64> {
        let (case, first, progress) = (self.case, self.tissue.steps, Progress::new("bioheat"));
        let (total, mut clock, mut stepping, mut ms_per_step) = (case.steps(), 0.0, 0.0, 0.0);
        for (phase, span) in case.spans() {
            while self.tissue.steps < span.end {
                let Some((end, substeps)) = self.course.pace.next(self.tissue, phase, &span)? else {
                    self.pause()?;
                    continue;
                };
                self.course.most_substeps = self.course.most_substeps.max(substeps);
                self.tissue.tune(phase.source, phase.dt / substeps as f64)?;
                hetdsl::wait();

                // Powers of two, so that the pauses come at the same steps however often the progress is reported.
                let cells: usize = case.shape.iter().product();
                let steps_for = |work: usize| ((work / cells).clamp(16, 512) / substeps).next_power_of_two();
                let (age, batch) = (self.tissue.steps - span.start, steps_for(Progress::batch(BATCH)));
                // Early in a phase the temperature changes fastest, and is looked at most often.
                let count = (batch - age % batch)
                    .min((age + 1).next_power_of_two() - age)
                    .min(end - self.tissue.steps);
                let start = Instant::now();
                (0..count).try_for_each(|_| self.tissue.step(phase, substeps))?;
                let (steps, age) = (self.tissue.steps, age + count);
                let pauses = steps == end || age.is_multiple_of(steps_for(BATCH));
                if pauses {
                    self.tissue.refresh();
                }
                hetdsl::wait();
                stepping += start.elapsed().as_secs_f64();

                self.require_sound(phase, substeps)?;
                if pauses || age.is_power_of_two() {
                    self.watch_seam(clock + phase.dt * age as f64)?;
                }
                if pauses && steps < total {
                    self.pause()?;
                }
                ms_per_step = 1e3 * stepping / (steps - first) as f64;
                progress
                    .set(steps as f64 / total as f64, format!("step {steps}, {ms_per_step:.3} ms a step"));
                progress.show(|| output::show(case, &self.tissue.results(), steps));
            }
            clock += phase.dt * phase.steps as f64;
        }
        if let Some((saver, identity)) = &mut self.saver {
            identity.save(saver, self.tissue, self.course);
        }
        Ok(ms_per_step)
    }

    /// A run can go on from any point at which this is called.
    fn pause(&mut self) -> Result<()> {
        let Some((saver, identity)) = &mut self.saver else { return Ok(()) };
        saver.pause(self.tissue.steps as u64, |saver| identity.save(saver, self.tissue, self.course))
    }

    fn require_sound(&self, phase: Phase, substeps: usize) -> Result<()> {
        if self.tissue.is_sound() {
            return Ok(());
        }
        let advice = match (self.course.pace.fixed, self.tissue.rates.sure_substeps(phase.dt)) {
            (_, sure) if substeps >= sure => "check the units and the sign of Q".into(),
            (Some(_), _) => "start anew without --substeps".into(),
            (None, sure) => format!("check Q, or give --substeps {sure}"),
        };
        Err(Error::Run(format!(
            "the temperature diverged or passed absolute zero within {} steps, at dt = {} s; {advice}",
            self.tissue.steps, phase.dt
        )))
    }

    fn watch_seam(&mut self, seconds: f64) -> Result<()> {
        if self.case.names_boundary {
            return Ok(());
        }
        self.course.crossing = self.course.crossing.max(seam::effect(self.tissue, seconds));
        seam::complaint(self.course.crossing, seam::ALLOWED * self.greatest_rise)
            .map_or(Ok(()), |cause| Err(Error::Input(cause)))
    }
}
