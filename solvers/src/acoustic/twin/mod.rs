//! Builds `cells.cl`, and launches a step's kernels in the order of the single source.

mod filters;

use super::multipliers::Multipliers;
use super::physics::{Drive, Fields, Medium};
use crate::common::twin::{Argument, Kernel, Program, read, value, write};
use crate::{Float, Result};
use filters::{Filters, Operator};
use hetdsl::Buffer;

pub const SOURCES: [&str; 2] = [include_str!("cells.cl"), filters::SOURCE];

const GROUP: usize = 256;

/// The kernels for one medium.
pub struct Twin<T> {
    filters: Filters<T>,
    accelerate: Kernel,
    push: Kernel,
    compress: Kernel,
    pressure: Kernel,
}

impl<T: Float> Twin<T> {
    pub fn new(shape: &[usize], medium: &Medium<T>, multipliers: Multipliers) -> Result<Self> {
        let [nx, ny, nz] = medium.shape;
        let terms = [("ABSORBS", &medium.tau), ("DISPERSES", &medium.eta), ("NONLINEAR", &medium.b_on_a)];
        let terms = terms.map(|(name, field)| (name, usize::from(!field.is_empty())));
        let sizes = [("NX", nx), ("NY", ny), ("NZ", nz), ("PADDING", medium.padding)];
        let program = Program::build::<T>(SOURCES[0], &[&sizes[..], &terms].concat())?;
        Ok(Self {
            filters: Filters::new(shape, multipliers, terms[0].1 + terms[1].1)?,
            accelerate: program.kernel("accelerate")?,
            push: program.kernel("push")?,
            compress: program.kernel("compress")?,
            pressure: program.kernel("pressure")?,
        })
    }

    pub fn retime(&mut self, shape: &[usize], multipliers: Multipliers) {
        self.filters.retime(shape, multipliers);
    }

    /// The medium must be the one that it was built for.
    pub fn step(&mut self, fields: &mut Fields<T>, medium: &Medium<T>, drives: &[Drive<T>; 4]) -> Result<()> {
        let Fields { p, u, rho, total, work } = fields;
        let (cells, axes, dt) = (medium.c2.len(), 3 - medium.padding, &medium.dt);
        let lengths = [&*p, total, u, rho, work].map(Buffer::len);
        assert_eq!(lengths, [1, 1, axes, axes, axes.max(2)].map(|fields| fields * cells));
        assert!(drives.iter().all(|drive| [0, cells].contains(&drive.pattern.len())));
        let launch = |kernel: &Kernel, arguments: &mut dyn Iterator<Item = Argument>| {
            // SAFETY: below, the arguments match each kernel's and have its sizes. Each item keeps to its own cell.
            unsafe { kernel.launch([cells], [GROUP], arguments) }
        };

        self.filters.apply((p, 0), Operator::Gradient, (work, 0))?;
        let arguments = [write(u), read(work), read(&medium.volume), read(&medium.b), value(dt)];
        launch(&self.accelerate, &mut arguments.into_iter())?;
        for (axis, Drive { pattern, strength }) in drives[1..=axes].iter().enumerate() {
            if !pattern.is_empty() {
                launch(
                    &self.push,
                    &mut [write(u), read(pattern), value(&(axis as u32)), value(strength)].into_iter(),
                )?;
            }
            self.filters.apply((u, axis), Operator::Derivative(axis), (work, axis))?;
        }
        let (Drive { pattern, strength }, is_driven) = (&drives[0], u32::from(!drives[0].pattern.is_empty()));
        let arrays = [
            write(rho),
            write(total),
            write(p),
            read(work),
            read(&medium.rho0),
            or_any(pattern, medium),
            read(&medium.a),
        ];
        launch(
            &self.compress,
            &mut arrays.into_iter().chain([value(&is_driven), value(strength), value(dt)]),
        )?;
        for (term, (field, factor)) in [(&*p, &medium.tau), (total, &medium.eta)].into_iter().enumerate() {
            if !factor.is_empty() {
                self.filters.apply((field, 0), Operator::Loss(term), (work, term))?;
            }
        }
        let material = [&medium.c2, &medium.rho0, &medium.tau, &medium.eta, &medium.b_on_a]
            .map(|field| or_any(field, medium));
        launch(&self.pressure, &mut [write(p), read(total), read(work)].into_iter().chain(material))
    }
}

/// A kernel does not read an absent term, but must be given some array for it.
fn or_any<'a, T: Float>(field: &'a Buffer<T>, medium: &'a Medium<T>) -> Argument<'a> {
    read(if field.is_empty() { &medium.c2 } else { field })
}
