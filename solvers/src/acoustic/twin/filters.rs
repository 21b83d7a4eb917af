//! Builds `filters.cl` with its tables, and launches a filter's passes.

use crate::acoustic::multipliers::Multipliers;
use crate::common::twin::{read, value, write};
use crate::grid::twin::{MiddleTwin, PassTwin, Role};
use crate::grid::{indices, tabulated};
use crate::{Float, Result};
use hetdsl::fft::Direction::{Forward, Inverse};
use hetdsl::fft::passes::{Plan, Spectrum, zero};
use hetdsl::{Buffer, Complex};

pub const SOURCE: &str = include_str!("filters.cl");

const ANALYSE: usize = 0;
const SYNTHESISE: usize = 1;
/// The first three are for the axes.
const LAST_KERNELS: [&str; 5] = ["along_x", "along_y", "along_z", "gradient", "isotropic"];
const GRADIENT: usize = 3;
const ISOTROPIC: usize = 4;

#[derive(Clone, Copy)]
pub enum Operator {
    Gradient,
    Derivative(usize),
    /// That of absorption, which is 0, or of dispersion.
    Loss(usize),
}

pub struct Filters<T> {
    plan: Plan<T>,
    first: PassTwin<2>,
    middle: MiddleTwin,
    last: PassTwin<5>,
    spectra: Buffer<Complex<T>>,
    kappa: Buffer<T>,
    losses: Vec<Buffer<T>>,
    /// Those of the derivatives half a cell further, and half a cell back.
    factors: [Buffer<Complex<T>>; 2],
}

impl<T: Float> Filters<T> {
    /// With tables for so many `losses`.
    pub fn new(shape: &[usize], multipliers: Multipliers, losses: usize) -> Result<Self> {
        let plan = Plan::real(shape);
        let (spectrum, own) = (Spectrum::of(&plan.frequencies), (SOURCE, &[("AXES", shape.len())][..]));
        let factors = [1.0, -1.0].map(|side| {
            let along = |axis: usize| {
                let factor = move |k| multipliers.derivative(axis, k, side);
                signed(&plan, shape, axis)
                    .into_iter()
                    .map(factor)
                    .map(|z| Complex::new(T::of(z.re), T::of(z.im)))
            };
            (0..3).flat_map(along).collect()
        });
        let loss = |term: usize| gains(&plan, shape, &|k| multipliers.power(k, 2.0 - term as f64));
        Ok(Self {
            first: PassTwin::new::<T>(
                (Role::First, plan.first.pass, spectrum),
                own,
                ["analyse", "synthesise"],
            )?,
            middle: MiddleTwin::new(&plan)?,
            last: PassTwin::new::<T>((Role::Last, plan.last.pass, spectrum), own, LAST_KERNELS)?,
            spectra: Buffer::filled(zero(), shape.len() * spectrum.size()),
            kappa: gains(&plan, shape, &|k| multipliers.kappa(k)),
            losses: (0..losses).map(loss).collect(),
            factors,
            plan,
        })
    }

    pub fn retime(&mut self, shape: &[usize], multipliers: Multipliers) {
        self.kappa = gains(&self.plan, shape, &|k| multipliers.kappa(k));
    }

    /// Each array comes with the index of a field in it.
    pub fn apply(
        &mut self,
        (cells, field): (&Buffer<T>, usize),
        operator: Operator,
        (results, start): (&mut Buffer<T>, usize),
    ) -> Result<()> {
        let Self { plan: Plan { first, middle, last, frequencies }, spectra, .. } = self;
        let (kernel, count, gains, factors) = match operator {
            Operator::Gradient => (GRADIENT, frequencies.len(), &self.kappa, &self.factors[0]),
            Operator::Derivative(axis) => (axis, 1, &self.kappa, &self.factors[1]),
            Operator::Loss(term) => (ISOTROPIC, 1, &self.losses[term], &self.factors[0]),
        };
        let (size, blocks) = (first.pass.points() * first.pass.inner, first.pass.real_blocks());
        assert!((field + 1) * size <= cells.len() && (start + count) * size <= results.len());
        let [field, start] = [field, start].map(|index| index as u32);
        // SAFETY: the arguments match each kernel's, the arrays hold those fields, and each group keeps to its own
        // columns or lines.
        unsafe {
            self.first.launch(
                ANALYSE,
                blocks,
                [write(spectra), read(cells), read(&first.roots), value(&field)],
            )?;
            self.middle.run(middle, spectra, 1, Forward)?;
            let arguments = [write(spectra), read(gains), read(factors), read(&last.roots)];
            self.last.launch(kernel, last.pass.blocks(middle.size), arguments)?;
            self.middle.run(middle, spectra, count, Inverse)?;
            self.first.launch(
                SYNTHESISE,
                count * blocks,
                [write(results), read(spectra), read(&first.roots), value(&start)],
            )
        }
    }
}

/// The frequencies that the plan stores along an axis.
fn signed<T>(plan: &Plan<T>, shape: &[usize], axis: usize) -> Vec<f64> {
    let Some((stored, &n)) = plan.frequencies.get(axis).zip(shape.get(axis)) else { return vec![0.0] };
    stored.iter().map(|&k| k as f64 - if 2 * k > n { n as f64 } else { 0.0 }).collect()
}

/// Normalised, in the plan's order.
fn gains<T: Float>(plan: &Plan<T>, shape: &[usize], gain: &(dyn Fn([f64; 3]) -> f64 + Sync)) -> Buffer<T> {
    let (along, spectrum) =
        ([0, 1, 2].map(|axis| signed(plan, shape, axis)), Spectrum::of(&plan.frequencies));
    let cells = shape.iter().product::<usize>() as f64;
    tabulated(spectrum.size(), &|wave| {
        let place = indices(wave, &spectrum.shape);
        gain([0, 1, 2].map(|axis| along[axis][place[axis]])) / cells
    })
}
