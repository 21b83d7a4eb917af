//! Builds and launches `twin.cl`. It indexes in 32 bits, which limits the grid.

use super::stage::{Direction, Numbers};
use crate::bioheat::engine::{Fields, Waves};
use crate::bioheat::fft::chirp::Lines;
use crate::bioheat::fft::{LANES, Pass};
use crate::bioheat::physics::{Spectrum, Terms};
use crate::common::require;
use crate::common::twin::{Argument, Kernel, Program, read, value, write};
use crate::{Float, Result};
use hetdsl::{Buffer, Complex};
use std::f64::consts::TAU;

pub const SOURCE: &str = include_str!("twin.cl");

/// Which kernels a pass has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    First,
    Middle,
    Last,
}

impl Role {
    fn kernels(self) -> &'static [&'static str] {
        match self {
            Self::First => &["flux", "heat"],
            Self::Middle => &["forward", "inverse", "resize", "multiply"],
            Self::Last => &["gradient", "divergence"],
        }
    }
}

/// The kernels of one pass. They must be given the arrays of the plan that the pass belongs to.
pub struct Twin {
    kernels: Vec<(&'static str, Kernel)>,
    pass: Pass,
    spectrum: Spectrum,
    terms: Terms,
    lanes: usize,
}

impl Twin {
    pub fn new<T: Float>(role: Role, pass: Pass, spectrum: Spectrum, terms: Terms) -> Result<Self> {
        // There are at most four spectra, and padding makes one less than four times as long.
        require!(spectrum.size() < 1 << 30, "the grid is too large for the hand-written kernels");
        let (Pass { rows, cols, width, inner, groups }, [nx, ny, nz]) = (pass, spectrum.shape);
        // A larger group is faster if each of its lanes has work in both stages.
        let lanes = if width * rows.min(cols) >= 2 * LANES { 2 * LANES } else { LANES };
        let shape = [("ROWS", rows), ("COLS", cols), ("WIDTH", width), ("INNER", inner), ("GROUPS", groups)];
        let grid = [("NX", nx), ("NY", ny), ("NZ", nz), ("AXES", terms.axes), ("LANES", lanes)];
        let flags = [
            ("LENGTHWISE", pass.is_lengthwise()),
            ("LOSS", terms.loss),
            ("FIRST", role == Role::First),
            ("LAST", role == Role::Last),
        ];
        let constants = [&shape[..], &grid, &flags.map(|(name, set)| (name, set.into()))].concat();
        let roots = |n: usize| -> String {
            let root = |k| Complex::cis(-TAU * k as f64 / n as f64);
            (0..n).map(root).map(|z| format!("(real2)((real){:e}, (real){:e}), ", z.re, z.im)).collect()
        };
        let source = format!(
            "#define ROW_ROOTS {}\n#define COL_ROOTS {}\n#line 1\n{SOURCE}",
            roots(rows),
            roots(cols)
        );
        let program = Program::build::<T>(&source, &constants)?;
        let kernels =
            role.kernels().iter().map(|&name| Ok((name, program.kernel(name)?))).collect::<Result<_>>()?;
        Ok(Self { kernels, pass, spectrum, terms, lanes })
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    unsafe fn launch<'a>(
        &self,
        name: &str,
        groups: usize,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        let (_, kernel) =
            self.kernels.iter().find(|(known, _)| *known == name).expect("the pass has this role");
        // SAFETY: the caller's promises.
        unsafe { kernel.launch([groups * self.lanes], [self.lanes], arguments) }
    }

    fn check<T: Float>(&self, spectra: &Numbers<T>, roots: &Numbers<T>) {
        assert_eq!(spectra.len(), self.terms.fields() * self.spectrum.size());
        assert_eq!(roots.len(), (1 + self.pass.groups) * self.pass.points());
    }

    pub fn transform<T: Float>(
        &self,
        data: &mut Numbers<T>,
        lines: usize,
        roots: &Numbers<T>,
        direction: Direction,
    ) -> Result<()> {
        assert!(lines.is_multiple_of(self.pass.inner) && lines * self.pass.points() <= data.len());
        let name = if direction == Direction::Forward { "forward" } else { "inverse" };
        // SAFETY: the arguments match the kernel's, and each group keeps to its own lines, which `data` holds.
        unsafe {
            self.launch(
                name,
                lines.div_ceil(self.pass.width),
                [write(data), read(roots), value(&(lines as u32))],
            )
        }
    }

    pub fn gradient<T: Float>(
        &self,
        spectra: &mut Numbers<T>,
        waves: &Waves<T>,
        roots: &Numbers<T>,
    ) -> Result<()> {
        self.filter("gradient", spectra, waves, roots)
    }

    pub fn divergence<T: Float>(
        &self,
        spectra: &mut Numbers<T>,
        waves: &Waves<T>,
        roots: &Numbers<T>,
    ) -> Result<()> {
        self.filter("divergence", spectra, waves, roots)
    }

    fn filter<T: Float>(
        &self,
        name: &str,
        spectra: &mut Numbers<T>,
        waves: &Waves<T>,
        roots: &Numbers<T>,
    ) -> Result<()> {
        self.check(spectra, roots);
        assert_eq!(waves.spectrum.shape, self.spectrum.shape);
        let groups = (self.spectrum.size() / self.pass.points()).div_ceil(self.pass.width);
        let arguments =
            [write(spectra), read(&waves.slopes), read(&waves.gain), read(roots), value(&waves.scale)];
        // SAFETY: the arguments match both kernels', and each group keeps to its own lines of each spectrum.
        unsafe { self.launch(name, groups, arguments) }
    }

    pub fn flux<T: Float>(&self, spectra: &mut Numbers<T>, p2: &Buffer<T>, roots: &Numbers<T>) -> Result<()> {
        self.check(spectra, roots);
        let last = last_index(p2);
        let arguments = [write(spectra), read(p2), read(roots), value(&last)];
        // SAFETY: the arguments match the kernel's, and each group keeps to its own columns of one spectrum.
        unsafe { self.launch("flux", self.pass.real_blocks() * self.terms.axes, arguments) }
    }

    pub fn heat<T: Float>(
        &self,
        spectra: &mut Numbers<T>,
        fields: &mut Fields<T>,
        roots: &Numbers<T>,
    ) -> Result<()> {
        self.check(spectra, roots);
        let Fields { excess, dose, peak, settled, p1, perfusion, source, base, dt, minutes, .. } = fields;
        assert_eq!([excess.len(), dose.len(), peak.len()], [self.pass.points() * self.pass.inner; 3]);
        let last = [&*p1, perfusion, source, settled].map(last_index);
        let arrays = [
            write(spectra),
            write(excess),
            write(dose),
            write(peak),
            read(p1),
            read(perfusion),
            read(source),
            read(settled),
            read(roots),
        ];
        let values = [value(&last), value(base), value(dt), value(minutes)];
        // SAFETY: the arguments match the kernel's, and each group keeps to its own columns.
        unsafe { self.launch("heat", self.pass.real_blocks(), arrays.into_iter().chain(values)) }
    }

    /// Each array comes with the index at which its lines start.
    pub fn resize<T: Float>(
        &self,
        (target, target_start): (&mut Numbers<T>, usize),
        (source, source_start): (&Numbers<T>, usize),
        weights: &Numbers<T>,
        [from, to]: [usize; 2],
        lines: Lines,
    ) -> Result<()> {
        let (count, sign) = (lines.outer * to * lines.inner, sign::<T>(lines));
        assert!(target_start + count <= target.len() && source_start + count / to * from <= source.len());
        let sizes =
            [count, target_start, source_start, weights.len(), from, to, lines.inner].map(|n| n as u32);
        let arguments =
            [write(target), read(source), read(weights)].into_iter().chain(sizes.iter().map(value));
        // SAFETY: the arguments match the kernel's, both arrays hold the lines, and each item writes one number.
        unsafe { self.launch("resize", count.div_ceil(self.lanes), arguments.chain([value(&sign)])) }
    }

    pub fn multiply<T: Float>(
        &self,
        data: &mut Numbers<T>,
        weights: &Numbers<T>,
        lines: Lines,
    ) -> Result<()> {
        let (count, sign) = (lines.outer * weights.len() * lines.inner, sign::<T>(lines));
        assert!(count <= data.len());
        let sizes = [count, weights.len(), lines.inner].map(|n| n as u32);
        let arguments = [write(data), read(weights)].into_iter().chain(sizes.iter().map(value));
        // SAFETY: the arguments match the kernel's, `data` holds the lines, and each item changes one number.
        unsafe { self.launch("multiply", count.div_ceil(self.lanes), arguments.chain([value(&sign)])) }
    }
}

fn last_index<T: Float>(field: &Buffer<T>) -> u32 {
    field.len().checked_sub(1).expect("a field has a value") as u32
}

/// The factor of the weights' imaginary parts.
fn sign<T: Float>(lines: Lines) -> T {
    if lines.inverse { -T::one() } else { T::one() }
}
