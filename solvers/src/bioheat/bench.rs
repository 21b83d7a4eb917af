//! The bioheat row of the comparison: one step of the built-in case in `f32`, with perfusion, source and dose.
//!
//! The serial and rayon versions are rustfft on one thread and on all, and so is the single source on a CPU.

use super::case::Case as Treatment;
use super::opencl::twin;
use super::tissue::Tissue;
use crate::compare::case::{Case, Kind, Setup, Versions, Work, difference};
use crate::compare::lines;
use crate::{Kernels, Result};
use hetdsl::Device;

const CPU: [&str; 3] =
    [include_str!("physics.rs"), include_str!("cpu/mod.rs"), include_str!("cpu/weights.rs")];
/// Neither this nor the twin counts the transform, which other solvers share.
const OPENCL: [&str; 3] =
    [include_str!("physics.rs"), include_str!("opencl/cells.rs"), include_str!("opencl/waves.rs")];

/// Each version has an engine of its own, so it makes its state at its first run.
type State = Option<Tissue<f32>>;

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, cells) = (setup.size, (setup.size as f64).powi(2));
    // The case is in f64. A version has eight fields and a table, and three spectra in one array.
    setup.require_memory(
        &[8.0 * cells; Treatment::HEAD_FIELDS],
        &[20.0 * cells, 14.0 * cells, 12.0 * cells],
    )?;
    let treatment = std::rc::Rc::new(Treatment::head(&[n, n], 1));
    let (shape, operations) = (format!("{n}² f32"), 7.0 * 2.5 * cells * cells.log2());
    let work = Work {
        shape,
        amount: (cells, "cell"),
        operations,
        tolerance: 1e-5,
        extra_runs: 1,
        ..Work::default()
    };
    let differ = |a: &State, b: &State| {
        a.iter().zip(b).map(|(a, b)| difference(&a.fields.excess, &b.fields.excess)).sum()
    };
    let mut case = Case::new(setup, work, || Ok(None), differ);

    let count = |sources: &[&str]| sources.iter().copied().map(lines::file).sum();
    let single_source = if setup.opencl.is_some() { &OPENCL[..] } else { &CPU };
    let versions = [
        (Kind::Serial, "rustfft", "seq".parse()?, count(&CPU)),
        (Kind::Rayon, "rustfft", "cpu".parse()?, count(&CPU)),
        (Kind::SingleSource, "", Device::default(), count(single_source)),
        (Kind::HandWritten, "", Device::default(), lines::file(twin::SOURCE)),
    ];
    for (kind, variant, device, lines) in versions {
        let kernels = if kind == Kind::HandWritten { Kernels::HandWritten } else { Kernels::SingleSource };
        let treatment = treatment.clone();
        let step = move |state: &mut State| match state {
            Some(tissue) => tissue.step(treatment.phases[0], 1),
            None => state.insert(Tissue::new(&treatment, kernels, Some(1))?).step(treatment.phases[0], 1),
        };
        case.add(kind, variant, lines, || Ok(move |state: &mut State| Device::run(&device, || step(state))))?;
    }
    Ok(case.finish())
}
