//! Builds and launches `twin.cl`.

use super::cells::{Grid, REACH, Sorted};
use super::pairs::{Atom, COULOMB, Effect, Model};
use crate::common::twin::{Kernel, Program, read, value, write};
use crate::{Float, Precision, Result};
use hetdsl::Buffer;

pub const SOURCE: &str = include_str!("twin.cl");
/// The pairs that share a branch in the fastest variant.
pub const BATCH: usize = 32;
const GROUP: usize = 128;
/// Smaller groups spread a small system's cells more evenly over the device.
const GROUP_IN_CELLS: usize = 64;

pub struct Twin<T> {
    all_pairs: Kernel,
    near_pairs: Kernel,
    atoms: usize,
    /// The kernels' `Model`.
    model: [T; 7],
}

impl<T: Float> Twin<T> {
    pub fn new(atoms: usize, model: Model<T>, batch: usize) -> Result<Self> {
        let Model {
            edges: [x, y, z],
            cutoff_squared,
            inverse_cutoff_squared,
            sigma_squared,
            epsilon,
            excluded,
        } = model;
        let constants = [
            ("N", atoms),
            ("PERIODIC", x.is_finite().into()),
            ("EXCLUDED", excluded as usize),
            ("GROUP", GROUP),
            ("BATCH", batch),
            ("REACH", REACH as usize),
        ];
        let suffix = if T::PRECISION == Precision::F32 { "f" } else { "" };
        let program =
            Program::build::<T>(&format!("#define COULOMB {COULOMB}{suffix}\n{SOURCE}"), &constants)?;
        let model = [x, y, z, cutoff_squared, inverse_cutoff_squared, sigma_squared, epsilon];
        Ok(Self {
            all_pairs: program.kernel("all_pairs")?,
            near_pairs: program.kernel("near_pairs")?,
            atoms,
            model,
        })
    }

    pub fn all_pairs(&self, atoms: &Buffer<Atom<T>>, effects: &mut Buffer<Effect<T>>) -> Result<()> {
        assert_eq!([atoms.len(), effects.len()], [self.atoms; 2]);
        // SAFETY: the arguments match the kernel's, reads are clamped to N, and each item writes its own effect.
        unsafe {
            self.all_pairs.launch([self.atoms], [GROUP], [read(atoms), write(effects), value(&self.model)])
        }
    }

    pub fn near_pairs(
        &self,
        sorted: &Sorted<T>,
        effects: &mut Buffer<Effect<T>>,
        grid: Grid<T>,
    ) -> Result<()> {
        assert_eq!([sorted.atoms.len(), effects.len()], [self.atoms; 2]);
        assert_eq!(sorted.starts.len(), grid.counts.iter().product::<u32>() as usize + 1);
        let [origin, cells_per_length] =
            [grid.origin, grid.cells_per_length].map(|[x, y, z]| [x, y, z, T::one()]);
        let counts = [grid.counts[0], grid.counts[1], grid.counts[2], 1];
        let arguments = [
            read(&sorted.atoms),
            read(&sorted.starts),
            read(&sorted.numbers),
            write(effects),
            value(&origin),
            value(&cells_per_length),
            value(&counts),
            value(&grid.radius),
            value(&self.model),
        ];
        // SAFETY: the arguments match the kernel's, cells are taken modulo the grid, `sort` makes starts that
        // rise to N, and each item writes its own effect.
        unsafe { self.near_pairs.launch([self.atoms], [GROUP_IN_CELLS], arguments) }
    }
}
