//! The transform in hand-written OpenCL C, for the twins of the spectral solvers. It follows a plan of
//! `hetdsl::fft::passes`, and indexes in 32 bits, which limits the grid.

mod middle;

pub use middle::MiddleTwin;

use crate::common::require;
use crate::common::twin::{Argument, Kernel, Program};
use crate::{Float, Result};
use hetdsl::Complex;
use hetdsl::fft::passes::{Pass, Spectrum};
use std::f64::consts::TAU;

pub const SOURCE: &str = include_str!("passes.cl");

/// A pass's place in its plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    First,
    Middle,
    Last,
}

/// The kernels of one pass. They must be given the arrays of the plan that the pass belongs to.
pub struct PassTwin<const N: usize> {
    pub pass: Pass,
    kernels: [Kernel; N],
    lanes: usize,
}

impl<const N: usize> PassTwin<N> {
    /// `own` is a solver's kernels, with their constants.
    pub fn new<T: Float>(
        (role, pass, spectrum): (Role, Pass, Spectrum),
        own: (&str, &[(&str, usize)]),
        names: [&str; N],
    ) -> Result<Self> {
        // There are at most four spectra, and padding makes one less than four times as long.
        require!(spectrum.size() < 1 << 30, "the grid is too large for the hand-written kernels");
        // A larger group is faster if each of its lanes has work in every stage.
        let lanes = if pass.width * pass.mids * pass.rows.min(pass.cols) >= 256 { 256 } else { 128 };
        let (source, constants) = text((role, pass, spectrum), own, lanes);
        let program = Program::build::<T>(&source, &constants)?;
        let kernels: Vec<_> = names.iter().map(|name| program.kernel(name)).collect::<Result<_>>()?;
        Ok(Self { pass, kernels: kernels.try_into().ok().expect("there is one for each name"), lanes })
    }

    /// Launches the kernel whose name had this `index`, in so many work-`groups`.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn launch<'a>(
        &self,
        index: usize,
        groups: usize,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        // SAFETY: the caller's promises.
        unsafe { self.kernels[index].launch([groups * self.lanes], [self.lanes], arguments) }
    }
}

fn text<'a>(
    (role, pass, spectrum): (Role, Pass, Spectrum),
    (own_source, own_constants): (&str, &[(&'a str, usize)]),
    lanes: usize,
) -> (String, Vec<(&'a str, usize)>) {
    let (Pass { rows, mids, cols, width, inner, groups, .. }, [nx, ny, nz]) = (pass, spectrum.shape);
    let line = [("ROWS", rows), ("MIDS", mids), ("COLS", cols), ("INNER", inner), ("GROUPS", groups)];
    let sizes = [("NX", nx), ("NY", ny), ("NZ", nz), ("WIDTH", width), ("LANES", lanes)];
    let flags =
        [("LENGTHWISE", pass.is_lengthwise()), ("FIRST", role == Role::First), ("LAST", role == Role::Last)];
    let roots = |(name, n): (&str, usize)| {
        let root = |k| Complex::cis(-TAU * k as f64 / n as f64);
        let list: String =
            (0..n).map(root).map(|z| format!("(real2)((real){:e}, (real){:e}), ", z.re, z.im)).collect();
        format!("#define {name}_ROOTS {list}\n")
    };
    let roots = [("ROW", rows), ("MID", mids), ("COL", cols)].map(roots).concat();
    let constants = [&line[..], &sizes, &flags.map(|(name, set)| (name, set.into())), own_constants].concat();
    (format!("{roots}#line 1\n{SOURCE}\n#line 1\n{own_source}"), constants)
}
