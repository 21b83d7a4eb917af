//! How many sub-steps each step takes.
//!
//! A step is exact only for the reference medium, so a little steel or air, which raises the reference, slows all
//! the rest. How much that matters depends on the temperature itself, and is measured: at the start of a phase the
//! whole of it is tried in a few long sub-steps, and then in twice as many, until two trials nearly agree. Its first
//! quarter, sixteenth and so on are tried too, since a sudden change needs shorter sub-steps than what follows.

use super::case::Phase;
use super::engine::Sample;
use super::physics::extremes;
use super::tissue::Tissue;
use crate::Result;
use crate::common::signals;
use hetdsl::Buffer;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The error that is aimed at, as a share of the rise. Most errors come to under half of it, by [`ERROR_OVER_GAP`].
const TOLERANCE: f64 = 0.008;
/// Beside an interface the error falls only as the root of the sub-step. It is then this many times the gap to a
/// trial with half as many: 1/(√2 − 1).
const ERROR_OVER_GAP: f64 = 2.4;
/// A sub-step blurs what lies within √(Dref·dt). Once that is the whole of a hot spot, longer ones all settle to the
/// same wrong temperature. So two trials count as agreeing only if the blur is under this share of the rise.
const BLUR: f64 = 0.08;
/// The most sub-steps in a trial of several steps. A phase that needs more is tried a stretch at a time, again
/// whenever it has doubled in age, so that trials stay a small part of a long run.
const LONGEST_TRIAL: usize = 2048;
/// In °C. Gaps within the rounding of such a temperature mean nothing.
const ROUNDED: f64 = 256.0;

/// It is all in a checkpoint, so that a resumed run decides as an unbroken one would.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Pace {
    /// The sub-steps of every step, if the user chose them.
    pub fixed: Option<usize>,
    /// Each stretch's last step and its sub-steps, with the next stretch at the end.
    plan: Vec<(usize, usize)>,
    /// The largest change that a trial has seen.
    rise: f64,
    /// How often the sub-steps have been chosen.
    reviews: usize,
}

impl Pace {
    /// The step up to which the tissue may go on, and the sub-steps of each. `None` if a signal came meanwhile.
    /// `span` has the steps of `phase`.
    pub fn next<T: Sample>(
        &mut self,
        tissue: &mut Tissue<T>,
        phase: Phase,
        span: &Range<usize>,
    ) -> Result<Option<(usize, usize)>> {
        let sure = tissue.rates.sure_substeps(phase.dt);
        if let Some(substeps) = self.fixed.or((sure == 1).then_some(1)) {
            return Ok(Some((span.end, substeps)));
        }
        self.plan.retain(|&(end, _)| end > tissue.steps);
        if self.plan.is_empty() {
            let mut trials = Trials::new(tissue, phase, sure);
            let reviewed = self.reviewed(&mut trials, span);
            trials.go_back();
            let Some(reviewed) = reviewed? else { return Ok(None) };
            *self = reviewed;
        }
        Ok(self.plan.last().copied())
    }

    fn reviewed<T: Sample>(&self, trials: &mut Trials<T>, span: &Range<usize>) -> Result<Option<Self>> {
        let (now, reviews) = (trials.tissue.steps, self.reviews + 1);
        // The errors of many short phases add up, so each gets only its share of an earlier rise.
        trials.scale = self.rise / reviews as f64;
        let Some((mut steps, substeps)) = trials.search(span.end - now)? else { return Ok(None) };
        let mut plan = vec![(now.saturating_add(steps.max(now - span.start)).min(span.end), substeps)];
        while now == span.start && steps > 1 {
            let Some((shorter, substeps)) = trials.search(steps.div_ceil(4))? else { return Ok(None) };
            steps = shorter;
            if plan.iter().all(|&(_, later)| later < substeps) {
                plan.push((now + steps, substeps));
            }
        }
        Ok(Some(Self { fixed: None, plan, rise: self.rise.max(trials.scale), reviews }))
    }
}

/// Runs of the temperature alone, each from the state that the tissue is in.
struct Trials<'a, T: Sample> {
    tissue: &'a mut Tissue<T>,
    phase: Phase,
    /// Sub-steps for each step that are known to be enough.
    sure: usize,
    start: Buffer<T>,
    /// The end of the trial before this one.
    previous: Buffer<T>,
    /// The change in temperature that errors are a share of.
    scale: f64,
}

impl<'a, T: Sample> Trials<'a, T> {
    fn new(tissue: &'a mut Tissue<T>, phase: Phase, sure: usize) -> Self {
        let [mut start, previous] = [(); 2].map(|()| Buffer::filled(T::zero(), tissue.fields.excess.len()));
        start.copy_from_slice(&tissue.fields.excess);
        Self { tissue, phase, sure, start, previous, scale: 0.0 }
    }

    fn go_back(&mut self) {
        self.tissue.fields.excess.copy_from_slice(&self.start);
        self.tissue.untune();
    }

    /// The steps that were tried, which are `steps` unless that takes too long, and the sub-steps that each needs.
    fn search(&mut self, mut steps: usize) -> Result<Option<(usize, usize)>> {
        // With far fewer sub-steps than the contrast, two trials could agree only in that nothing happens.
        let mut count = ((self.tissue.rates.contrast() / 8.0) as usize).clamp(1, LONGEST_TRIAL / 4);
        let mut has_previous = false;
        while count < self.sure.saturating_mul(steps) {
            if count > LONGEST_TRIAL && steps > 1 {
                (steps, count, has_previous) = (steps.div_ceil(4), count / 8, false);
            }
            let is_sound = self.run(steps, count)?;
            if signals::received() != 0 {
                return Ok(None);
            }
            if is_sound && has_previous {
                let scale = self.gap(&self.start).max(self.scale);
                let allowed = TOLERANCE * scale + ROUNDED * T::epsilon().into();
                let excess = ERROR_OVER_GAP * self.gap(&self.previous) / allowed;
                // The coarser trial was stable, but perhaps barely, so the run keeps a tenth clear of it.
                let needed = count as f64 * excess.powi(2).max(0.55);
                let agree = excess <= 2.0 || excess <= 10.0 && needed <= steps as f64;
                let dt = self.phase.dt * steps as f64 / count as f64;
                if agree && self.tissue.blur(dt, &mut self.previous) <= BLUR / TOLERANCE * allowed {
                    self.scale = scale;
                    return Ok(Some((steps, self.sure.min((needed / steps as f64).ceil() as usize))));
                }
            }
            std::mem::swap(&mut self.previous, &mut self.tissue.fields.excess);
            (count, has_previous) = (count.saturating_mul(2), is_sound);
        }
        Ok(Some((steps, self.sure)))
    }

    /// Covers `steps` in `count` sub-steps. False if that is unstable, or was stopped.
    fn run(&mut self, steps: usize, count: usize) -> Result<bool> {
        self.go_back();
        self.tissue.tune(self.phase.source, self.phase.dt * steps as f64 / count as f64)?;
        for taken in 1..=count {
            self.tissue.advance(0.0)?;
            if (taken % 32 == 0 || taken == count) && (!self.tissue.is_sound() || signals::received() != 0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The largest difference between the temperature and `other`.
    fn gap(&self, other: &Buffer<T>) -> f64 {
        let [least, greatest] = extremes(&self.tissue.fields.excess, -T::one(), other);
        greatest.max(-least).into()
    }
}
