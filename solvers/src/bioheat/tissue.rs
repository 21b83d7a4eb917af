//! A case's state on the current device, and the steps that advance it.
//!
//! In `f32` a small step's change would be rounded away when added to a temperature or a dose. So from time to time
//! each is *settled*: moved into an array that steps leave alone, after which they add to almost nothing. The
//! equation is linear, so what the settled temperature does to the rest is one more source.

use super::case::{ABSOLUTE_ZERO, Boundary, Case, Phase};
use super::domain::{Domain, Lines};
use super::engine::{Engine, Fields, Sample, Waves};
use super::physics::{self, Decay, Terms, at};
use super::rates::Rates;
use super::room::require_memory;
use super::{cpu, opencl, sawtooth};
use crate::common::target::OpenCl;
use crate::{Kernels, Precision, Result};
use hetdsl::Buffer;
use std::borrow::Cow;
use std::mem::{replace, swap};

/// Sub-steps between two settlings. At most this many roundings add up, which is 6e-5 of what has changed since.
const SETTLING: usize = 1024;
/// The same for a temperature that does not start at the base. A rough one has by then lost its fastest changes.
pub const FIRST_SETTLING: usize = 16;

pub struct Tissue<T: Sample> {
    pub domain: Domain,
    /// Along the domain's axes.
    pub spacing: Vec<f64>,
    pub rates: Rates,
    pub fields: Fields<T>,
    /// The dose that is not in `fields`. Like the settled temperature, it is one zero until it is needed.
    pub settled_dose: Buffer<T>,
    pub until_settling: usize,
    /// A row for each sensor and a column for each step of the case.
    pub record: Buffer<T>,
    pub steps: usize,
    sensors: Buffer<usize>,
    engine: Box<dyn Engine<T>>,
    waves: Waves<T>,
    terms: Terms,
    sources: Vec<Buffer<T>>,
    /// The blood's temperature less the base, unless they are the same.
    arterial: Option<Buffer<T>>,
    sawteeth: Vec<(Lines, f64)>,
    /// The source and the sub-step that κ and the source term were computed for.
    tuning: Option<(Option<usize>, f64)>,
}

impl<T: Sample> Tissue<T> {
    const SETTLES: bool = matches!(T::PRECISION, Precision::F32);

    /// The most arrays of a grid's size that a run has besides the case's own and the spectra.
    pub fn working_fields(makes_trials: bool) -> usize {
        // The temperature, the dose, the peak and the source term; two settled ones and a new source term.
        4 + if Self::SETTLES { 3 } else { 0 } + if makes_trials { 2 } else { 0 }
    }

    /// Checks the memory and prepares the arrays. `substeps` is the number for every step, if that is fixed.
    pub fn new(case: &Case, kernels: Kernels, substeps: Option<usize>) -> Result<Self> {
        let domain = Domain::new(&case.shape, case.boundary);
        let (shape, homogeneous, perfused) =
            (domain.shape(), case.is_homogeneous(), case.perfusion.max() > 0.0);
        let terms = if homogeneous { Terms::LOSS_ONLY } else { Terms { axes: shape.len(), loss: perfused } };
        let conducting = case.boundary == Boundary::Conducting;
        let base = if conducting {
            0.0
        } else if perfused {
            case.arterial.mean()
        } else {
            case.initial.mean()
        };
        let arterial = (perfused && (conducting || !case.arterial.is_uniform())).then_some(&case.arterial);
        let forced = arterial.is_some() || !case.sources.is_empty();
        let spacing: Vec<_> = domain.axes().into_iter().map(|axis| case.spacing[axis]).collect();
        let rates = Rates::new(case, &shape, &spacing);

        let varying =
            [&case.p1, &case.p2, &case.perfusion].iter().filter(|field| !field.is_uniform()).count();
        let working = Self::working_fields(substeps.is_none() && !rates.are_exact());
        let real_fields = working + varying + case.sources.len() + arterial.iter().len();
        require_memory::<T>(&domain, real_fields, terms, case.sensors.len() as f64 * case.steps() as f64, 0)?;

        let engine = match OpenCl::current() {
            Some(_) => opencl::engine(&shape, terms, kernels)?,
            None => cpu::engine(&shape, terms),
        };
        let (cells, zeros) = (shape.iter().product(), |count| Buffer::filled(T::zero(), count));
        let starts_at_base = case.initial.is_uniform() && case.initial.at(0) == base;
        Ok(Self {
            fields: Fields {
                excess: domain.extend(&case.initial, base),
                dose: zeros(cells),
                peak: domain.extend(&case.initial, 0.0),
                settled: zeros(1),
                p1: domain.extend_medium(&case.p1),
                p2: domain.extend_medium(&case.p2),
                perfusion: domain.extend_medium(&case.perfusion),
                source: zeros(if forced { cells } else { 1 }),
                base: T::of(base),
                dt: T::zero(),
                minutes: T::zero(),
            },
            settled_dose: zeros(1),
            until_settling: if starts_at_base { SETTLING } else { FIRST_SETTLING },
            waves: Waves::new(&shape, &spacing, &engine.frequencies()),
            sources: case.sources.iter().map(|source| domain.extend(source, 0.0)).collect(),
            arterial: arterial.map(|arterial| domain.extend(arterial, base)),
            sawteeth: match substeps {
                Some(1) => Vec::new(),
                _ => sawtooth::axes(case, &domain, &spacing, rates.typical.diffusion),
            },
            sensors: Buffer::from(case.sensors.iter().map(|&cell| domain.locate(cell)).collect::<Vec<_>>()),
            record: zeros(case.sensors.len() * case.steps()),
            steps: 0,
            tuning: None,
            domain,
            spacing,
            rates,
            engine,
            terms,
        })
    }

    /// Computes κ and the source term for sub-steps of `dt`, unless that has been done.
    pub fn tune(&mut self, source: Option<usize>, dt: f64) -> Result<()> {
        if self.tuning.replace((source, dt)) == Some((source, dt)) {
            return Ok(());
        }
        let Self { engine, fields, waves, rates, .. } = self;
        fields.source.fill(T::zero());
        waves.tune(rates.reference, Decay { diffusion: 0.0, perfusion: 1.0 }, dt);
        let heat = source.map(|source| &self.sources[source]);
        for (field, factor) in [(heat, &fields.p1), (self.arterial.as_ref(), &fields.perfusion)] {
            if let Some(field) = field {
                engine.begin(field);
                engine.add_filtered(&mut fields.source, factor, waves);
            }
        }
        if self.terms.axes == 0 {
            waves.tune(rates.reference, rates.bound, dt);
        }
        if Self::SETTLES && fields.settled.len() == fields.excess.len() {
            // A step of length 1 from nothing leaves the rate of change of the field that the engine was given.
            let excess = replace(&mut fields.excess, Buffer::filled(T::zero(), fields.settled.len()));
            (fields.dt, fields.minutes) = (T::one(), T::zero());
            engine.begin(&fields.settled);
            engine.step(fields, waves, self.terms)?;
            fields.source = replace(&mut fields.excess, excess);
        }
        fields.dt = T::of(dt);
        self.refresh();
        Ok(())
    }

    /// Transforms the temperature afresh. The transform that a step leaves behind may be rounded otherwise, so only
    /// after this is the state wholly in what a checkpoint holds.
    pub fn refresh(&mut self) {
        self.engine.begin(&self.fields.excess);
    }

    /// The most that the κ of a sub-step of `dt` would change a temperature by. It overwrites `scratch`.
    pub fn blur(&mut self, dt: f64, scratch: &mut Buffer<T>) -> f64 {
        let Self { engine, fields: Fields { excess, settled, .. }, waves, rates, .. } = self;
        waves.tune(Decay { perfusion: 0.0, ..rates.reference }, Decay { diffusion: 0.0, perfusion: 1.0 }, dt);
        scratch.copy_from_slice(excess);
        for part in [&*excess, settled].into_iter().filter(|part| part.len() == excess.len()) {
            engine.begin(part);
            engine.add_filtered(scratch, &Buffer::from(vec![-T::one()]), waves);
        }
        let [least, greatest] = physics::extremes(&*scratch, T::one(), &*settled);
        self.untune();
        greatest.max(-least).into()
    }

    /// Makes the next step start from `fields`, after they were changed from outside.
    pub fn untune(&mut self) {
        self.tuning = None;
    }

    /// Compiles the kernels and moves the arrays, by steps of no length.
    pub fn warm_up(&mut self, case: &Case) -> Result<()> {
        (0..self.sources.len()).try_for_each(|source| self.tune(Some(source), 0.0))?;
        let rehearse = |tissue: &mut Self| {
            tissue.tune(None, 0.0)?;
            tissue.advance(0.0)?;
            tissue.sense();
            tissue.is_sound();
            physics::extremes(&tissue.fields.excess, T::one(), &tissue.fields.settled);
            Result::Ok(())
        };
        rehearse(self)?;
        if Self::SETTLES && case.steps() > self.until_settling {
            let (settled, count) = (self.fields.settled.len(), self.until_settling);
            self.settle();
            rehearse(self)?;
            // Nothing had been settled before, so all of the temperature has moved, and exactly.
            swap(&mut self.fields.excess, &mut self.fields.settled);
            [self.fields.settled, self.settled_dose] = [(); 2].map(|()| Buffer::filled(T::zero(), settled));
            self.until_settling = count;
        }
        self.untune();
        Ok(())
    }

    /// Takes a sub-step of the tuned length, which counts for `minutes` of dose. It does not wait for the device.
    pub fn advance(&mut self, minutes: f64) -> Result<()> {
        self.fields.minutes = T::of(minutes);
        self.engine.step(&mut self.fields, &self.waves, self.terms)?;
        let Fields { excess, settled, p1, p2, dt, .. } = &mut self.fields;
        for &(lines, k2) in &self.sawteeth {
            sawtooth::damp(&mut *excess, &*settled, &*p1, &*p2, lines, T::of(k2) * *dt);
        }
        if !self.sawteeth.is_empty() {
            self.refresh();
        }
        Ok(())
    }

    /// Takes a step of `phase`. The dose, the peak and the sensors see only its end, so that they do not depend on
    /// the number of sub-steps.
    pub fn step(&mut self, phase: Phase, substeps: usize) -> Result<()> {
        for left in (0..substeps).rev() {
            if Self::SETTLES {
                if self.until_settling == 0 {
                    self.settle();
                }
                self.until_settling -= 1;
            }
            self.tune(phase.source, phase.dt / substeps as f64)?;
            self.advance(if left == 0 { phase.dt / 60.0 } else { 0.0 })?;
        }
        self.sense();
        self.steps += 1;
        Ok(())
    }

    fn settle(&mut self) {
        let Fields { excess, dose, settled, .. } = &mut self.fields;
        for (total, recent) in [(settled, excess), (&mut self.settled_dose, dose)] {
            if total.len() < recent.len() {
                *total = Buffer::filled(T::zero(), recent.len());
            }
            physics::settle(total, recent);
        }
        self.until_settling = SETTLING;
        self.untune();
    }

    fn sense(&mut self) {
        let Fields { excess, settled, base, .. } = &self.fields;
        if !self.sensors.is_empty() {
            physics::sense(&mut self.record, self.steps, excess, settled, *base, &self.sensors);
        }
    }

    /// False once the run has diverged. An instability swings both ways, so it soon passes absolute zero. The mirror
    /// images do not count, since beyond a conducting wall they are as cold as the case is hot.
    pub fn is_sound(&self) -> bool {
        let [own, whole] = self.domain.boxes();
        let least = physics::coldest(&self.fields.excess, &self.fields.settled, own, whole);
        (self.fields.base + least).into() > ABSOLUTE_ZERO
    }

    /// The temperature less the base, and the dose, over the whole domain.
    pub fn totals(&self) -> [Cow<'_, [T]>; 2] {
        let Fields { excess, dose, settled, .. } = &self.fields;
        [(excess, settled), (dose, &self.settled_dose)].map(|(recent, settled)| match **settled {
            [zero] if zero == T::zero() => Cow::Borrowed(&**recent),
            ref settled => {
                recent.iter().enumerate().map(|(cell, &recent)| at(settled, cell) + recent).collect()
            }
        })
    }

    pub fn results(&self) -> Results<'_, T> {
        let [excess, dose] = self.totals();
        let temperature: Vec<_> =
            self.domain.crop(&excess).iter().map(|&excess| self.fields.base + excess).collect();
        let peak = self
            .domain
            .crop(&self.fields.peak)
            .iter()
            .zip(&temperature)
            .map(|(&peak, &now)| peak.max(now))
            .collect();
        Results { temperature, peak, dose: self.domain.crop(&dose).into_owned(), record: &self.record }
    }
}

/// The fields on the case's own grid.
pub struct Results<'a, T: Sample> {
    pub temperature: Vec<T>,
    /// The highest temperature at the start or after any step.
    pub peak: Vec<T>,
    /// In equivalent minutes at 43 °C.
    pub dose: Vec<T>,
    /// A row for each sensor and a column for each step.
    pub record: &'a [T],
}
