//! Forces between the atoms of TIP3P water, over all pairs or through cells.
//!
//! `pairs.rs` and `cells.rs` hold the numerics, and `twin.cl` their hand-written twin.

pub(crate) mod bench;
mod cells;
mod job;
mod output;
mod pairs;
mod params;
mod read;
#[cfg(feature = "serve")]
mod served;
mod system;
mod twin;

pub use params::{Method, Params};
#[doc(hidden)]
pub use read::{Loaded, read};
#[doc(hidden)]
pub use system::System;

use crate::common::target::OpenCl;
use crate::common::{in_precision, require, three_digits, warn};
use crate::{Error, Float, Kernels, Precision, Result, Run, Solver};
use job::Job;
use std::time::Instant;
use twin::Twin;

/// The forces and energies of a system, in kcal/mol and Å.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Forces<T> {
    /// The force on each atom, in the system's order.
    pub forces: Vec<[T; 3]>,
    /// The shifted Coulomb energy.
    pub coulomb_energy: f64,
    /// The Lennard-Jones energy.
    pub lj_energy: f64,
    /// The time to compute them, with sorting into cells, but without compiling kernels or moving the data.
    pub seconds: f64,
}

/// Computes the forces in `system` on the current device. `params` gives the model and the method.
///
/// ```
/// use hetsolve::Kernels;
/// use hetsolve::water::{Params, System, forces};
///
/// let params = Params { cutoff: 4.5, ..Params::default() };
/// let result = forces::<f64>(&System::lattice(81)?, &params, Kernels::SingleSource)?;
/// let net: f64 = result.forces.iter().map(|force| force[0]).sum();
/// assert!(net.abs() < 1e-10, "Newton's third law");
/// # Ok::<(), hetsolve::Error>(())
/// ```
#[doc(hidden)]
pub fn forces<T: Float>(system: &System, params: &Params, kernels: Kernels) -> Result<Forces<T>> {
    let job = Job::<T>::new(system, params)?;
    let twin = (kernels == Kernels::HandWritten)
        .then(|| Twin::new(job.atoms.len(), job.model, twin::BATCH))
        .transpose()?;
    let mut effects = job.blank();
    let mut timed = || -> Result<f64> {
        let start = Instant::now();
        job.run(twin.as_ref(), &mut effects)?;
        hetdsl::wait();
        Ok(start.elapsed().as_secs_f64())
    };
    // The first run links the kernels, and OpenCL compiles them. If that was short, compiling may have been most of it.
    let first = timed()?;
    let is_compiling = first < 0.5 || OpenCl::current().is_some_and(|device| device.is_gpu || first < 30.0);
    let seconds = if is_compiling { timed()? } else { first };

    if let Some(atom) = effects.iter().position(|effect| effect.iter().any(|value| !value.is_finite())) {
        return Err(overlap(system, params, atom));
    }
    // Both atoms of a pair have counted its energy.
    let energy = |k: usize| effects.iter().map(|effect| effect[k].into()).sum::<f64>() / 2.0;
    let forces = effects.iter().map(|&[x, y, z, ..]| [x, y, z]).collect();
    Ok(Forces { forces, coulomb_energy: energy(3), lj_energy: energy(4), seconds })
}

fn overlap(system: &System, params: &Params, atom: usize) -> Error {
    let distance = |other: &usize| system.distance(atom, *other, params.edges(system));
    let others = (0..system.positions.len()).filter(|&other| other != atom);
    let other =
        others.min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("a molecule has three atoms");
    let cause = format!(
        "water atoms {} and {} are {:.4} Å apart, so the force on them is not finite; remove one molecule",
        atom + 1,
        other + 1,
        distance(&other)
    );
    params.file.as_ref().map_or_else(|| Error::Input(cause.clone()), |path| Error::in_file(path, &cause))
}

impl Params {
    /// Reads the file, or builds a box if there is none.
    pub fn load(&self) -> Result<Loaded> {
        if let Some(path) = &self.file {
            return read(path, self);
        }
        require!(self.box_edges.is_empty(), "--box is for a file; a built box takes its size from --atoms");
        let system = System::lattice(self.atoms)?;
        let built = system.positions.len();
        let rounded =
            (built != self.atoms).then(|| format!("a molecule has 3 atoms, so the box holds {built}"));
        Ok(Loaded { system, file_order: None, warnings: rounded.into_iter().collect() })
    }
}

impl Solver for Params {
    const NAME: &str = "water";
    const FILES: &[&str] = &["forces.npy", "water.vtk", "water.png"];

    fn solve(&self, precision: Precision, run: &mut Run) -> Result<()> {
        in_precision!(precision, T => self.drive::<T>(run))
    }
}

impl Params {
    fn drive<T: Float>(&self, run: &mut Run) -> Result<()> {
        self.file.iter().try_for_each(|file| run.folder.spare(file))?;
        if self.file.is_none() {
            // Building a box that cannot be used might take minutes.
            Job::<T>::require_memory(self.atoms, system::BYTES_AN_ATOM)?;
        }
        let Loaded { system, file_order, warnings } = self.load()?;
        warnings.into_iter().for_each(warn);
        let Forces { forces, coulomb_energy, lj_energy, seconds } = forces::<T>(&system, self, run.kernels)?;
        let (atoms, edges, summary) = (forces.len(), self.edges(&system), &mut run.summary);
        summary.extend(serde_json::json!({
            "atoms": atoms, "box": edges, "coulomb_energy": coulomb_energy, "lj_energy": lj_energy,
            "seconds": seconds,
        }));
        let space = edges
            .map_or("no box".into(), |[x, y, z]| format!("a periodic box of {x:.2} × {y:.2} × {z:.2} Å"));
        summary.say(format!("{atoms} atoms in {space}, forces in {:.2} ms", 1e3 * seconds));
        summary.say(format!("Coulomb {coulomb_energy:.4} kcal/mol, Lennard-Jones {lj_energy:.4} kcal/mol"));
        summary.rate = format!("{} atoms/ms", three_digits(atoms as f64 / seconds / 1e3));
        output::write(&mut run.folder, &system, &forces, file_order.as_deref())
    }
}
