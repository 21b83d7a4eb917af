//! A grid's shape in; its passes, their tables and the order of the frequencies out.

use super::butterfly::MAX_RADIX;
use super::chirp::Chirp;
use super::middle::{Middle, Step};
use super::tile::{FIRST_TILES, Pass, Spectrum, TILES, Tiled, tile_for};
use crate::fft::Direction;
use crate::fft::lines::Columns;
use crate::{Buffer, Real};
use num_complex::Complex;
use std::f64::consts::TAU;

/// With fewer lines than this in a tile, a gang would read memory in pieces too short to be quick.
const MIN_WIDTH: usize = 8;
const MAX_WIDTH: usize = 256;

type Table = Vec<Complex<f64>>;

/// The transform of a grid.
pub struct Plan<T> {
    /// Along the first axis of more than one cell. For a real grid it fits [`FIRST_TILES`].
    pub first: Tiled<T>,
    /// What follows it.
    pub middle: Middle<T>,
    /// Its lines are contiguous. It fits [`TILES`].
    pub last: Tiled<T>,
    /// Along each axis, from 0 to below its length, in the order in which they end up. Of a real grid's frequencies
    /// `k` and `−k`, at least one is there.
    pub frequencies: Vec<Vec<usize>>,
}

impl<T: Real> Plan<T> {
    /// For a real grid with one to three axes.
    pub fn real(shape: &[usize]) -> Self {
        Self::new(shape, tile_for::<T>(FIRST_TILES), |points| points / 2 + 1)
    }

    pub(in crate::fft) fn complex(shape: &[usize]) -> Self {
        Self::new(shape, tile_for::<T>(TILES), |points| points)
    }

    /// The first pass has tiles of `first_tile` numbers, and of its frequencies so many are `kept`.
    fn new(shape: &[usize], first_tile: usize, kept: fn(usize) -> usize) -> Self {
        let tile = tile_for::<T>(TILES);
        let mut axes: Vec<_> =
            (0..shape.len()).map(|axis| Axis::new(shape[axis..].iter().product())).collect();
        let (axis, leading) = leading(shape, first_tile);
        let first = tiled(axes[axis].pass(leading, kept(leading), first_tile));

        let mut steps = Vec::new();
        for (axis, &n) in axes.iter_mut().zip(shape) {
            // A whole contiguous line is read quickly even if it fills the tile.
            if n > 1 && axis.done == 1 && axis.inner == n && matrix(n, tile).is_some() {
                steps.push(Step::Tiled(tiled(axis.pass(n, n, tile))));
            }
            let (smooth, rough) = split_rough(n / axis.done);
            steps
                .extend(factors(smooth, tile).into_iter().map(|n| Step::Tiled(tiled(axis.pass(n, n, tile)))));
            steps.extend((rough > 1).then(|| Step::Chirped(axis.chirp(rough, tile))));
        }
        let last = match steps.pop() {
            Some(Step::Tiled(last)) => last,
            other => {
                // The spectrum is multiplied or put in order in the last pass, so there must be one, if only of
                // single points.
                steps.extend(other);
                tiled(Axis::new(1).pass(1, 1, tile))
            }
        };
        let frequencies: Vec<_> = axes.into_iter().map(|axis| axis.frequencies).collect();
        Self { first, middle: Middle::new(steps, Spectrum::of(&frequencies).size()), last, frequencies }
    }
}

/// At most how many times as large as its spectrum the padded lines of a grid are.
pub fn padding(shape: &[usize]) -> f64 {
    let rough = shape.iter().map(|&n| split_rough(n).1).filter(|&rough| rough > 1);
    rough.map(|rough| padded_length(rough) as f64 / rough as f64).fold(0.0, f64::max)
}

/// How many numbers the spectrum of a real grid has for each cell: a half at best, and one at worst.
pub fn spectrum_share<T: Real>(shape: &[usize]) -> f64 {
    let (_, leading) = leading(shape, tile_for::<T>(FIRST_TILES));
    (leading / 2 + 1) as f64 / leading as f64
}

/// The axis and the length of the first pass.
fn leading(shape: &[usize], tile: usize) -> (usize, usize) {
    let axis = shape.iter().position(|&n| n > 1).unwrap_or(0);
    (axis, factors(split_rough(shape[axis]).0, tile).first().copied().unwrap_or(1))
}

fn rounded<T: Real>(table: Table) -> Buffer<Complex<T>> {
    table.into_iter().map(|z| Complex::new(T::of(z.re), T::of(z.im))).collect()
}

fn tiled<T: Real>((pass, roots): (Pass, Table)) -> Tiled<T> {
    Tiled { pass, roots: rounded(roots) }
}

/// An axis that is partly transformed.
struct Axis {
    /// The product of the lengths of the passes so far.
    done: usize,
    /// The frequencies that those have told apart, modulo `done`.
    frequencies: Vec<usize>,
    /// The cells that are left for each of them, along this axis and the later ones.
    inner: usize,
}

impl Axis {
    fn new(inner: usize) -> Self {
        Self { done: 1, frequencies: vec![0], inner }
    }

    /// Takes a pass of `points` that keeps the first `kept` of its frequencies. Gives the factors that join its
    /// lines to the earlier passes.
    fn advance(&mut self, points: usize, kept: usize) -> Table {
        let (done, earlier) = (self.done, std::mem::take(&mut self.frequencies));
        self.frequencies.extend(earlier.iter().flat_map(|k| (0..kept).map(move |next| k + done * next)));
        self.done *= points;
        self.inner /= points;
        earlier.iter().flat_map(|k| (0..points).map(move |point| root(k * point, done * points))).collect()
    }

    fn pass(&mut self, points: usize, kept: usize, tile: usize) -> (Pass, Table) {
        let ([rows, mids, cols], width) = matrix(points, tile).expect("the factors fit a tile");
        let groups = self.frequencies.len();
        let turns = |count: usize, row: usize| (0..count).map(move |at| root(at / row * (at % row), count));
        let mut roots: Table = turns(points, mids * cols).chain(turns(mids * cols, cols)).collect();
        roots.extend(self.advance(points, kept));
        (Pass { rows, mids, cols, width, inner: self.inner, groups, interleaves_rows: false }, roots)
    }

    fn chirp<T: Real>(&mut self, points: usize, tile: usize) -> Chirp<T> {
        let chirp: Table =
            (0..points as u128).map(|n| root((n * n % (2 * points) as u128) as usize, 2 * points)).collect();
        let before =
            self.advance(points, points).iter().zip(chirp.iter().cycle()).map(|(a, b)| a * b).collect();

        let padded = padded_length(points);
        let mut lines = Self::new(padded * self.inner);
        let passes = factors(padded, tile).into_iter().map(|n| tiled(lines.pass(n, n, tile))).collect();
        let wrapped = |n: usize| chirp.get(n.min(padded - n)).map_or(Complex::ZERO, Complex::conj);
        let (mut spectrum, columns): (Table, _) = ((0..padded).map(wrapped).collect(), Columns::new(padded));
        columns.transform(&mut spectrum, &mut columns.scratch(), Direction::Forward);
        let filter = lines.frequencies.iter().map(|&k| spectrum[k] / padded as f64).collect();
        let [before, filter, after] = [before, filter, chirp].map(rounded);
        Chirp { points, inner: self.inner, before, passes, filter, after }
    }
}

/// exp(−2πi·k/n)
fn root(k: usize, n: usize) -> Complex<f64> {
    Complex::cis(-TAU * k as f64 / n as f64)
}

/// `n` as the part that butterflies can transform, times the product of its larger primes.
fn split_rough(n: usize) -> (usize, usize) {
    let mut rough = n;
    for divisor in 2..=MAX_RADIX {
        while rough.is_multiple_of(divisor) {
            rough /= divisor;
        }
    }
    (n / rough, rough)
}

/// The shortest convenient length in which lines of `points` can be convolved without wrapping round.
fn padded_length(points: usize) -> usize {
    let shortest = 2 * points - 1;
    let with_twos = |odd: usize| odd * shortest.div_ceil(odd).next_power_of_two();
    [1, 3, 5, 7, 9, 15, 25].map(with_twos).into_iter().fold(usize::MAX, usize::min)
}

/// The radices for a line of `points`, and how many such lines a tile takes. Two stages are as equal as they can be.
/// Of three, the outer ones are the largest, since then no two lanes want the same bank.
fn matrix(points: usize, tile: usize) -> Option<([usize; 3], usize)> {
    let radices_of = |n: usize| (1..=MAX_RADIX).rev().filter(move |&radix| n.is_multiple_of(radix));
    let squarest = radices_of(points).find(|rows| rows * rows <= points).map(|rows| [rows, 1, points / rows]);
    let triples = radices_of(points)
        .flat_map(|cols| radices_of(points / cols).map(move |rows| [rows, points / cols / rows, cols]));
    let [rows, mids, cols] =
        squarest.into_iter().chain(triples).find(|all| all.iter().all(|&n| n <= MAX_RADIX))?;
    // Only contiguous lines are ever interleaved, which pads them, and the first pass never is.
    let slots = (rows * ((mids * cols) | 1)) | usize::from(TILES.contains(&tile));
    Some(([rows, mids, cols], MAX_WIDTH.min(1 << (tile / slots).checked_ilog2()?)))
}

/// `smooth` as the lengths of the fewest passes of two stages, as equal as they can be, the longest first.
fn factors(smooth: usize, tile: usize) -> Vec<usize> {
    fn search(n: usize, count: u32, lengths: &[usize]) -> Option<Vec<usize>> {
        if count == 0 {
            return (n == 1).then(Vec::new);
        }
        let can_lead =
            |&(_, &length): &(usize, &usize)| n.is_multiple_of(length) && length.saturating_pow(count) >= n;
        lengths.iter().enumerate().filter(can_lead).find_map(|(index, &length)| {
            search(n / length, count - 1, &lengths[..=index]).map(|rest| [vec![length], rest].concat())
        })
    }
    let fits =
        |&n: &usize| matrix(n, tile).is_some_and(|([_, mids, _], width)| mids == 1 && width >= MIN_WIDTH);
    let lengths: Vec<_> = (2..=MAX_RADIX * MAX_RADIX).filter(fits).collect();
    (0..usize::BITS).find_map(|count| search(smooth, count, &lengths)).expect("a tile takes any small prime")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_are_few() {
        let counts = [(&[128, 128][..], 2), (&[4096, 4096], 3), (&[8000, 8000], 4), (&[1, 256, 256], 2)];
        for (shape, count) in counts.into_iter().chain([(&[256, 256, 256][..], 3), (&[1000, 1000, 1], 3)]) {
            assert_eq!(Plan::<f32>::real(shape).middle.steps.len() + 2, count, "{shape:?}");
        }
    }

    #[test]
    fn every_pass_fits_its_tile() {
        for (tile, points) in TILES.into_iter().flat_map(|tile| (1..=tile).map(move |points| (tile, points)))
        {
            let Some(([rows, mids, cols], width)) = matrix(points, tile) else { continue };
            assert_eq!(rows * mids * cols, points);
            for inner in [1, 8] {
                let pass = Pass { rows, mids, cols, width, inner, groups: 1, interleaves_rows: true };
                assert!(pass.slot(width - 1, rows - 1, mids * cols - 1) < tile, "{pass:?}");
            }
        }
    }
}
