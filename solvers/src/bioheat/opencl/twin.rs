//! Builds `twin.cl`, and launches a step's passes in the order of the single source.

use crate::bioheat::engine::{Fields, Waves};
use crate::bioheat::physics::Terms;
use crate::common::twin::{read, value, write};
use crate::grid::twin::{MiddleTwin, PassTwin, Role};
use crate::{Float, Result};
use hetdsl::fft::Direction::{Forward, Inverse};
use hetdsl::fft::passes::{Plan, Spectrum, Tiled};
use hetdsl::{Buffer, Complex};

pub const SOURCE: &str = include_str!("twin.cl");

const GRADIENT: usize = 0;
const DIVERGENCE: usize = 1;
const FLUX: usize = 0;
const HEAT: usize = 1;

type Numbers<T> = Buffer<Complex<T>>;

/// The kernels for one plan and its terms.
pub struct Twin {
    first: PassTwin<2>,
    middle: MiddleTwin,
    last: PassTwin<2>,
    terms: Terms,
}

impl Twin {
    pub fn new<T: Float>(plan: &Plan<T>, terms: Terms) -> Result<Self> {
        let spectrum = Spectrum::of(&plan.frequencies);
        let own = (SOURCE, &[("AXES", terms.axes), ("LOSS", terms.loss.into())][..]);
        Ok(Self {
            first: PassTwin::new::<T>((Role::First, plan.first.pass, spectrum), own, ["flux", "heat"])?,
            middle: MiddleTwin::new(plan)?,
            last: PassTwin::new::<T>(
                (Role::Last, plan.last.pass, spectrum),
                own,
                ["gradient", "divergence"],
            )?,
            terms,
        })
    }

    pub fn step<T: Float>(
        &self,
        Plan { first, middle, last, .. }: &mut Plan<T>,
        spectra: &mut Numbers<T>,
        fields: &mut Fields<T>,
        waves: &Waves<T>,
    ) -> Result<()> {
        let terms = self.terms;
        assert_eq!([first.pass, last.pass], [self.first.pass, self.last.pass]);
        assert_eq!([spectra.len(), waves.gain.len()], [terms.fields() * middle.size, middle.size]);
        self.middle.run(middle, spectra, 1, Forward)?;
        self.filter(GRADIENT, last, spectra, waves)?;
        self.middle.run(middle, spectra, terms.fields(), Inverse)?;
        if terms.axes > 0 {
            let last_cell = last_index(&fields.p2);
            let arguments = [write(spectra), read(&fields.p2), read(&first.roots), value(&last_cell)];
            // SAFETY: the arguments match the kernel's, and each group keeps to its own columns of one spectrum.
            unsafe { self.first.launch(FLUX, first.pass.real_blocks() * terms.axes, arguments) }?;
            self.middle.run(middle, spectra, terms.axes, Forward)?;
            self.filter(DIVERGENCE, last, spectra, waves)?;
            self.middle.run(middle, spectra, 1, Inverse)?;
        }
        self.heat(first, spectra, fields)
    }

    fn filter<T: Float>(
        &self,
        kernel: usize,
        last: &Tiled<T>,
        spectra: &mut Numbers<T>,
        waves: &Waves<T>,
    ) -> Result<()> {
        let arguments =
            [write(spectra), read(&waves.slopes), read(&waves.gain), read(&last.roots), value(&waves.scale)];
        // SAFETY: the arguments match both kernels', and each group keeps to its own lines of each spectrum.
        unsafe { self.last.launch(kernel, last.pass.blocks(waves.spectrum.size()), arguments) }
    }

    fn heat<T: Float>(
        &self,
        first: &Tiled<T>,
        spectra: &mut Numbers<T>,
        fields: &mut Fields<T>,
    ) -> Result<()> {
        let Fields { excess, dose, peak, settled, p1, perfusion, source, base, dt, minutes, .. } = fields;
        assert_eq!([excess.len(), dose.len(), peak.len()], [first.pass.points() * first.pass.inner; 3]);
        let last = [&*p1, perfusion, source, settled].map(last_index);
        let written = [write(spectra), write(excess), write(dose), write(peak)];
        let others = [read(p1), read(perfusion), read(source), read(settled), read(&first.roots)];
        let values = [value(&last), value(base), value(dt), value(minutes)];
        // SAFETY: the arguments match the kernel's, and each group keeps to its own columns.
        unsafe {
            self.first.launch(HEAT, first.pass.real_blocks(), written.into_iter().chain(others).chain(values))
        }
    }
}

fn last_index<T: Float>(field: &Buffer<T>) -> u32 {
    field.len().checked_sub(1).expect("a field has a value") as u32
}
