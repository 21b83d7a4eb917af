//! The same sums as over all pairs, in O(N): atoms are sorted into cells, and each looks only at the cells
//! round its own. The sort is stable, so the sums repeat exactly.

use super::pairs::{Atom, Effect, Model, distance_squared};
use hetdsl::{Buffer, Real, offload};

/// The cut-off spans this many rows of cells along y and along z.
pub const REACH: u32 = 3;
/// A row is cut this much finer, since an atom looks only at the cells in it that the cut-off's sphere meets.
pub const FINER: u32 = 3;

/// Cells that tile all space. Those that are `counts` apart share one list, which makes the grid periodic, and
/// keeps it small where space is mostly empty.
#[offload]
#[derive(Clone, Copy)]
pub struct Grid<T> {
    pub origin: [T; 3],
    pub cells_per_length: [T; 3],
    pub counts: [u32; 3],
    /// The cut-off, with a margin for rounding.
    pub radius: T,
}

#[offload]
impl<T: Real> Grid<T> {
    /// An atom's cell, and how far into it the atom lies, in cells.
    fn locate(self, atom: Atom<T>) -> ([u32; 3], [T; 3]) {
        let (mut cell, mut within) = ([0; 3], [T::zero(); 3]);
        for k in 0..3 {
            let position = (atom[k] - self.origin[k]) * self.cells_per_length[k];
            (cell[k], within[k]) = (position.to_u32().unwrap_or(0) % self.counts[k], position.fract());
        }
        (cell, within)
    }

    fn index(self, cell: [u32; 3]) -> usize {
        ((cell[2] * self.counts[1] + cell[1]) * self.counts[0] + cell[0]) as usize
    }

    /// How many cells along `axis` are within reach, without meeting one twice.
    fn span(self, axis: usize) -> u32 {
        self.counts[axis].min(2 * REACH + 1)
    }

    /// The first of those cells, round `centre`.
    fn first(self, axis: usize, centre: u32) -> u32 {
        (centre + REACH * (self.counts[axis] - 1)) % self.counts[axis]
    }

    /// The least distance along `axis` to the `step`-th of them. On a short axis a list has several places.
    fn gap(self, axis: usize, step: u32, within: T, length: T) -> T {
        let lowest = T::of(f64::from(step as f32 - REACH as f32)) - within;
        if self.counts[axis] > 2 * REACH {
            lowest.max(-T::one() - lowest).max(T::zero()) * length
        } else {
            T::zero()
        }
    }

    /// The cells of a row that lie within `half` of an atom. The last may be up to a whole grid too far along.
    fn chord(self, centre: u32, within: T, half: T) -> (u32, u32) {
        let (cells, width) = (half * self.cells_per_length[0], self.counts[0]);
        let [back, ahead] =
            [cells + T::one() - within, cells + within].map(|far| far.to_u32().unwrap_or(width).min(width));
        let left = self.wrap(0, centre + width - back);
        (left, left + width.min(back + ahead + 1))
    }

    /// A cell that may lie up to a whole grid too far along `axis`.
    fn wrap(self, axis: usize, cell: u32) -> u32 {
        if cell < self.counts[axis] { cell } else { cell - self.counts[axis] }
    }
}

/// Atoms in the order of their cells.
pub struct Sorted<T> {
    pub atoms: Buffer<Atom<T>>,
    /// Where each cell's atoms begin, and at the end their number.
    pub starts: Buffer<u32>,
    /// Each atom's number before sorting.
    pub numbers: Buffer<u32>,
    /// Where each atom went.
    pub slots: Buffer<u32>,
}

#[offload]
pub fn sort<T: Real>(atoms: &[Atom<T>], grid: Grid<T>) -> Sorted<T> {
    let (n, cells) = (atoms.len(), grid.counts.iter().product::<u32>() as usize);
    let mut starts = Buffer::filled(0u32, cells + 1);
    for i in 0..n {
        starts[grid.index(grid.locate(atoms[i]).0)] += 1;
    }
    let (mut next, mut total) = (Buffer::filled(0u32, cells + 1), 0);
    for cell in 0..=cells {
        let count = starts[cell];
        (starts[cell], next[cell]) = (total, total);
        total += count;
    }

    let (mut slots, mut numbers) = (Buffer::filled(0u32, n), Buffer::filled(0u32, n));
    let mut sorted = Buffer::filled([T::zero(); 4], n);
    for i in 0..n {
        let cell = grid.index(grid.locate(atoms[i]).0);
        let slot = next[cell];
        (sorted[slot as usize], numbers[slot as usize], slots[i]) = (atoms[i], i as u32, slot);
        next[cell] += 1;
    }
    Sorted { atoms: sorted, starts, numbers, slots }
}

/// Sums on each atom the effect of those near it, in the sorted order.
#[offload]
pub fn near_pairs<T: Real>(sorted: &Sorted<T>, effects: &mut [Effect<T>], grid: Grid<T>, model: Model<T>) {
    let Sorted { atoms, starts, numbers, .. } = sorted;
    let final_atom = (atoms.len() as u32).saturating_sub(1);
    let lengths = grid.cells_per_length.map(T::recip);
    for i in 0..effects.len() {
        let a = atoms[i];
        let own = numbers[i] - numbers[i] % model.excluded;
        let ([x, y, z], within) = grid.locate(a);
        let (front, bottom, width) = (grid.first(1, y), grid.first(2, z), grid.counts[0]);
        let mut sum = [T::zero(); 5];
        for dz in 0..grid.span(2) {
            for dy in 0..grid.span(1) {
                let (across, up) =
                    (grid.gap(1, dy, within[1], lengths[1]), grid.gap(2, dz, within[2], lengths[2]));
                let rest = grid.radius * grid.radius - across * across - up * up;
                if rest < T::zero() {
                    continue;
                }
                let (left, right) = grid.chord(x, within[0], rest.sqrt());
                let row = grid.index([0, grid.wrap(1, front + dy), grid.wrap(2, bottom + dz)]);
                // The cells of a row hold one run of atoms, which may wrap round from the row's end to its start.
                let start = |cell: u32| starts[row + cell as usize];
                let (end, lap) = (start(width), start(width) - start(0));
                let last = if right > width { start(right - width) + lap } else { start(right) };
                for k in start(left)..last {
                    // The `min` changes nothing, but spares each step a bounds check.
                    let j = if k < end { k } else { k - lap }.min(final_atom) as usize;
                    let b = atoms[j];
                    let r2 = distance_squared::<T, true>(a, b, model.edges);
                    if r2 < model.cutoff_squared && numbers[j].wrapping_sub(own) >= model.excluded {
                        sum = model.add_pair(sum, a, b, r2);
                    }
                }
            }
        }
        effects[i] = sum;
    }
}

/// Puts the effects back in the atoms' first order.
#[offload]
pub fn unsort<T: Real>(sorted: &[Effect<T>], slots: &[u32], effects: &mut [Effect<T>]) {
    for i in 0..effects.len() {
        effects[i] = sorted[slots[i] as usize];
    }
}
