//! A system and parameters in; atoms, model and cell grid as the kernels want them, and a way to run them, out.

use super::cells::{self, FINER, Grid, REACH};
use super::pairs::{self, Atom, Effect, Model};
use super::system::MAX_ATOMS;
use super::twin::Twin;
use super::{Method, Params, System};
use crate::common::target::OpenCl;
use crate::common::{Progress, memory, require};
use crate::{Float, Result};
use hetdsl::Buffer;
use std::array::from_fn;

/// Smaller cells than this, in Å, would mostly be empty.
const SMALLEST_CELL: f64 = 2.0;
/// Some seconds' work for a small CPU.
const PAIRS_IN_A_BAND: usize = 1 << 34;

pub struct Job<T> {
    pub atoms: Buffer<Atom<T>>,
    pub model: Model<T>,
    grid: Option<Grid<T>>,
    /// The atoms whose sums over all pairs are made at once.
    band: usize,
}

impl<T: Float> Job<T> {
    pub fn new(system: &System, params: &Params) -> Result<Self> {
        let (n, System { positions, charges, .. }) = (system.positions.len(), system);
        require!(n % 3 == 0 && (3..=MAX_ATOMS).contains(&n), "{n} atoms are not whole water molecules");
        require!(charges.len() == n, "there are {n} positions and {} charges", charges.len());
        let model = params.model(system)?;
        Self::require_memory(n, 0)?;

        // Atoms are wrapped and centred in `f64`, which leaves `f32` the most digits for their separations.
        let (edges, [low, high]) = (params.edges(system), system.bounds());
        let extent = edges.unwrap_or_else(|| from_fn(|k| high[k] - low[k]));
        let place =
            |x: f64, k: usize| edges.map_or(x - low[k], |edges| x.rem_euclid(edges[k])) - extent[k] / 2.0;
        let widest = extent.into_iter().fold(0.0, f64::max);
        require!(
            widest * T::epsilon().into() < 2e-3,
            "the system is {widest:.0} Å wide, too wide to resolve a bond; use --precision f64"
        );
        let atoms =
            positions.iter().zip(charges).map(|(&[x, y, z], &q)| [place(x, 0), place(y, 1), place(z, 2), q]);
        let grid = (params.method == Method::Cells).then(|| grid(extent, edges.is_some(), params.cutoff, n));
        let filling = if OpenCl::current().is_some_and(|device| device.is_gpu) { 1 << 20 } else { 1 << 12 };
        let band = (PAIRS_IN_A_BAND / n).max(filling);
        Ok(Self { atoms: atoms.map(|atom| atom.map(T::of)).collect::<Vec<_>>().into(), model, grid, band })
    }

    /// Checks that there is room for the job, and on the host for `besides` more bytes an atom.
    pub fn require_memory(atoms: usize, besides: usize) -> Result<()> {
        let [atom, effect, indices, besides] = [size_of::<Atom<T>>(), size_of::<Effect<T>>(), 12, besides]
            .map(|size| size as f64 * atoms as f64);
        memory::require(&[atom, atom, effect, effect, indices], atom + 2.0 * effect + besides)
    }

    /// Starts the kernels. A twin replaces the sum over pairs; sorting into cells is always single-source.
    pub fn run(&self, twin: Option<&Twin<T>>, effects: &mut Buffer<Effect<T>>) -> Result<()> {
        let Self { atoms, model, grid, .. } = self;
        match (*grid, twin) {
            (None, Some(twin)) => twin.all_pairs(atoms, effects)?,
            (None, None) => self.all_pairs(effects),
            (Some(grid), _) => {
                let (sorted, mut in_cell_order) = (cells::sort(atoms, grid), self.blank());
                match twin {
                    Some(twin) => twin.near_pairs(&sorted, &mut in_cell_order, grid)?,
                    None => cells::near_pairs(&sorted, &mut in_cell_order, grid, *model),
                }
                cells::unsort(&in_cell_order, &sorted.slots, effects);
            }
        }
        Ok(())
    }

    /// A long sum goes in bands of atoms, to show progress. Each has enough of them to fill the device.
    fn all_pairs(&self, effects: &mut Buffer<Effect<T>>) {
        let (Self { atoms, model, band, .. }, n) = (self, self.atoms.len());
        let progress = (*band < n).then(|| Progress::new("water"));
        for first in (0..n).step_by(*band) {
            let band = first..n.min(first + band);
            match model.edges[0].is_finite() {
                true => pairs::all_pairs::<T, true>(atoms, &mut *effects, band.clone(), *model),
                false => pairs::all_pairs::<T, false>(atoms, &mut *effects, band.clone(), *model),
            }
            if let Some(progress) = &progress {
                hetdsl::wait();
                progress.set(band.end as f64 / n as f64, "--method cells is faster".into());
            }
        }
    }

    /// Room for the results.
    pub fn blank(&self) -> Buffer<Effect<T>> {
        Buffer::filled([T::zero(); 5], self.atoms.len())
    }
}

/// Cells for atoms within `extent` of each other round the origin, with no more lists than atoms.
fn grid<T: Float>(extent: [f64; 3], periodic: bool, cutoff: f64, atoms: usize) -> Grid<T> {
    // The margin covers the rounding of an atom's position in the grid.
    let margin = |extent: f64| 4.0 * extent * T::epsilon().into();
    let size = (cutoff / f64::from(REACH)).max(SMALLEST_CELL);
    let least: [f64; 3] = from_fn(|k| size / f64::from(if k == 0 { FINER } else { 1 }) + margin(extent[k]));
    let across: [f64; 3] = from_fn(|k| (extent[k] / least[k]).floor().max(1.0));
    let mut counts = across;
    while counts.iter().product::<f64>() > atoms as f64 {
        let most = counts.iter_mut().max_by(|a, b| a.total_cmp(b)).expect("there are three axes");
        *most = (*most / 2.0).ceil();
    }
    // A box must hold the grid a whole number of times, so that an atom and its image are on one list.
    let cells_per_length =
        from_fn(|k| if periodic { (across[k] - across[k] % counts[k]) / extent[k] } else { 1.0 / least[k] });
    Grid {
        origin: extent.map(|extent| T::of(-extent / 2.0)),
        cells_per_length: cells_per_length.map(T::of),
        counts: counts.map(|count| count as u32),
        radius: T::of(cutoff + margin(cutoff + extent.iter().sum::<f64>())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_give_the_sums_of_the_whole() {
        let params = Params { cutoff: 4.0, ..Params::default() };
        let mut job = Job::<f32>::new(&System::lattice(81).unwrap(), &params).unwrap();
        let [whole, in_bands] = [81, 50].map(|band| {
            let mut effects = job.blank();
            job.band = band;
            job.run(None, &mut effects).unwrap();
            effects
        });
        assert!(whole == in_bands && whole[80][3] != 0.0);
    }
}
