//! A plan's last pass, between the plan's own order of the frequencies and the natural one.
//!
//! A real grid's plan keeps about half of the frequencies along its first axis, and the natural order half of those
//! along the last. So a wave goes to its own place, or conjugated to that of its negative, or to both.

use super::butterfly::{zero, zeros};
use super::complex::{load, store};
use super::plan::Plan;
use super::stages::{row_spectrum, set_row_spectrum};
use super::tile::Kind::Row;
use super::tile::{Pass, Spectrum, Strand, lanes};
use crate::{Buffer, Real};
use hetdsl_macros::offload;
use num_complex::Complex;

/// The two orders. Axes of one cell are moved to the front, so that the last pass is along the last axis.
#[offload]
#[derive(Clone, Copy)]
pub struct Orders {
    pass: Pass,
    stored: Spectrum,
    /// The grid's.
    shape: [usize; 3],
    /// How many frequencies the natural order has along the last axis.
    half: usize,
    is_real: bool,
    /// The axis and the length of the first pass.
    leading: (usize, usize),
}

/// Where the natural order has a line of the last pass, and the negatives of its frequencies.
#[offload]
#[derive(Clone, Copy)]
struct Places {
    start: usize,
    mirror: usize,
    /// Along the last axis.
    lowest: usize,
    /// Whether the plan has those negatives as well.
    is_paired: bool,
}

impl Orders {
    /// Also gives the plan's frequencies, in one table. `half` is for a real grid.
    pub fn new<T>(plan: &Plan<T>, shape: &[usize], half: Option<usize>) -> (Self, Buffer<usize>) {
        let mut axes: Vec<_> = shape.iter().copied().zip(plan.frequencies.iter().cloned()).collect();
        axes.resize(3, (1, vec![0]));
        axes.sort_by_key(|&(n, _)| n > 1);
        let (lengths, frequencies): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let orders = Self {
            pass: Pass { interleaves_rows: plan.last.pass.groups > 1, ..plan.last.pass },
            stored: Spectrum::of(&frequencies),
            shape: [lengths[0], lengths[1], lengths[2]],
            half: half.filter(|_| shape.last() != Some(&1)).unwrap_or(lengths[2]),
            is_real: half.is_some(),
            leading: (lengths.iter().position(|&n| n > 1).unwrap_or(0), plan.first.pass.points()),
        };
        (orders, frequencies.concat().into())
    }
}

#[offload]
impl Orders {
    /// The frequency along the last axis of a row's `k`-th point, and its negative.
    fn along_last(self, places: Places, row: Strand, k: usize) -> (usize, usize) {
        let n = self.shape[2];
        let frequency = places.lowest + n / self.pass.points() * row.point(k);
        (frequency, (n - frequency) % n)
    }
}

#[offload(routine)]
fn places(orders: Orders, frequencies: &[usize], row: Strand) -> Places {
    let ([nx, ny, nz], points) = (orders.shape, orders.pass.points());
    let frequency = |axis| frequencies[orders.stored.entry(axis, row.array_line() * points)];
    // Each `min` only shows the places to be in bounds.
    let k = [frequency(0).min(nx - 1), frequency(1).min(ny - 1), frequency(2).min(nz / points - 1)];
    let (axis, length) = orders.leading;
    Places {
        start: (k[0] * ny + k[1]) * orders.half,
        mirror: ((nx - k[0]) % nx * ny + (ny - k[1]) % ny) * orders.half,
        lowest: k[2],
        is_paired: (2 * k[axis]).is_multiple_of(length),
    }
}

/// Ends the forward transform of `spectrum`, into `waves`.
#[offload(fast_math)]
pub fn forward<T: Real, const TILE: usize>(
    waves: &mut [Complex<T>],
    spectrum: &[Complex<T>],
    roots: &[Complex<T>],
    frequencies: &[usize],
    orders: Orders,
) {
    // SAFETY: the plan has each frequency at most once, and a negative is written only if the plan lacks it.
    #[offload(gang, vector_length(lanes(TILE)), constant(orders), unsafe(independent))]
    for block in 0..orders.pass.blocks(orders.stored.size()) {
        let (gang, mut tile) = (orders.pass.gang(block, orders.stored.size()), [zero::<T>(); TILE]);
        load(&mut tile, spectrum, 0, gang, roots);
        #[offload(vector, unsafe(independent))]
        for item in 0..gang.strands(Row) {
            let row = gang.strand(Row, item);
            if row.is_inside() {
                let (y, places) = (row_spectrum(&tile, row), places(orders, frequencies, row));
                for k in 0..row.len {
                    let (own, negative) = orders.along_last(places, row, k);
                    if own < orders.half {
                        waves[places.start + own] = y[k];
                    }
                    if orders.is_real && !places.is_paired && negative < orders.half {
                        waves[places.mirror + negative] = y[k].conj();
                    }
                }
            }
        }
    }
}

/// Begins the inverse transform of `waves` times `scale`, into `spectrum`. Where `waves` has both a frequency of a
/// real grid and its negative, their Hermitian part is taken.
#[offload(fast_math)]
pub fn inverse<T: Real, const TILE: usize>(
    spectrum: &mut [Complex<T>],
    waves: &[Complex<T>],
    roots: &[Complex<T>],
    frequencies: &[usize],
    (orders, scale): (Orders, T),
) {
    // SAFETY: each gang keeps to its own lines.
    #[offload(gang, vector_length(lanes(TILE)), constant(orders), unsafe(independent))]
    for block in 0..orders.pass.blocks(orders.stored.size()) {
        let (gang, mut tile) = (orders.pass.gang(block, orders.stored.size()), [zero::<T>(); TILE]);
        #[offload(vector)]
        for item in 0..gang.strands(Row) {
            let (row, mut y) = (gang.strand(Row, item), zeros::<T>());
            if row.is_inside() {
                let places = places(orders, frequencies, row);
                for k in 0..row.len {
                    let (own, negative) = orders.along_last(places, row, k);
                    let (has_own, has_negative) =
                        (own < orders.half, orders.is_real && negative < orders.half);
                    let a = if own < orders.half { waves[places.start + own] } else { zero::<T>() };
                    let b = if orders.is_real && negative < orders.half {
                        a + waves[places.mirror + negative].conj()
                    } else {
                        a
                    };
                    y[k] = b * if has_own && has_negative { scale * T::of(0.5) } else { scale };
                }
            }
            set_row_spectrum(&mut tile, row, y);
        }
        store(&mut tile, &mut spectrum[..], 0, gang, roots);
    }
}
