//! A grid's shape in; its passes, their tables and the order of the frequencies out.

use super::{MAX_RADIX, Pass};
use hetdsl::Complex;
use std::f64::consts::TAU;

/// With fewer lines than this in a tile, a gang would read memory in pieces too short to be quick.
const MIN_WIDTH: usize = 8;
const MAX_WIDTH: usize = 256;

pub type Table = Vec<Complex<f64>>;

/// A pass with its `roots`.
pub struct Tiled {
    pub pass: Pass,
    pub roots: Table,
}

/// Bluestein's algorithm for lines of `points`, in place of a pass.
pub struct Chirped {
    pub points: usize,
    pub inner: usize,
    /// The chirp, times the factors that join the lines to the earlier passes.
    pub before: Table,
    /// The passes over the padded lines.
    pub passes: Vec<Tiled>,
    /// The spectrum of what the padded lines are convolved with, normalised.
    pub filter: Table,
    pub after: Table,
}

pub enum Step {
    Tiled(Tiled),
    Chirped(Chirped),
}

/// The transform of a real grid.
pub struct Plan {
    /// From real to complex.
    pub first: Tiled,
    pub middle: Vec<Step>,
    /// Its lines are contiguous.
    pub last: Tiled,
    /// Along each axis, in the order in which they end up.
    pub frequencies: Vec<Vec<usize>>,
}

impl Plan {
    /// For tiles of `capacity` numbers.
    pub fn new(shape: &[usize], capacity: usize) -> Self {
        let mut axes: Vec<_> =
            (0..shape.len()).map(|axis| Axis::new(shape[axis..].iter().product(), capacity)).collect();
        let (smooth, _) = split_rough(shape[0]);
        let leading = factors(smooth, capacity).first().copied().unwrap_or(1);
        let first = axes[0].tiled(leading, leading / 2 + 1);

        let mut middle = Vec::new();
        for (axis, &n) in axes.iter_mut().zip(shape) {
            let (smooth, rough) = split_rough(n / axis.done);
            middle.extend(
                factors(smooth, capacity).into_iter().map(|points| Step::Tiled(axis.tiled(points, points))),
            );
            middle.extend((rough > 1).then(|| Step::Chirped(axis.chirped(rough))));
        }
        let last = match middle.pop() {
            Some(Step::Tiled(last)) => last,
            other => {
                // The spectrum is multiplied in the last pass, so there must be one, if only of single points.
                middle.extend(other);
                Axis::new(1, capacity).tiled(1, 1)
            }
        };
        Self { first, middle, last, frequencies: axes.into_iter().map(|axis| axis.frequencies).collect() }
    }
}

/// At most how many times as large as its spectrum the padded lines of a grid are.
pub fn padding(shape: &[usize]) -> f64 {
    let rough = shape.iter().map(|&n| split_rough(n).1).filter(|&rough| rough > 1);
    rough.map(|rough| padded_length(rough) as f64 / rough as f64).fold(0.0, f64::max)
}

/// About how many numbers the spectrum of a grid has for each cell: a half at best, and one at worst.
pub fn spectrum_share(shape: &[usize], capacity: usize) -> f64 {
    let leading = factors(split_rough(shape[0]).0, capacity).first().copied().unwrap_or(1);
    (leading / 2 + 1) as f64 / leading as f64
}

/// An axis that is partly transformed.
struct Axis {
    /// The product of the lengths of the passes so far.
    done: usize,
    /// The frequencies that those have told apart, modulo `done`.
    frequencies: Vec<usize>,
    /// The cells that are left for each of them, along this axis and the later ones.
    inner: usize,
    capacity: usize,
}

impl Axis {
    fn new(inner: usize, capacity: usize) -> Self {
        Self { done: 1, frequencies: vec![0], inner, capacity }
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

    fn tiled(&mut self, points: usize, kept: usize) -> Tiled {
        let (rows, cols, width) = matrix(points, self.capacity).expect("the factors fit a tile");
        let groups = self.frequencies.len();
        let mut roots: Table = (0..points).map(|at| root(at / cols * (at % cols), points)).collect();
        roots.extend(self.advance(points, kept));
        Tiled { pass: Pass { rows, cols, width, inner: self.inner, groups }, roots }
    }

    fn chirped(&mut self, points: usize) -> Chirped {
        let chirp: Table =
            (0..points as u128).map(|n| root((n * n % (2 * points) as u128) as usize, 2 * points)).collect();
        let before =
            self.advance(points, points).iter().zip(chirp.iter().cycle()).map(|(a, b)| a * b).collect();

        let padded = padded_length(points);
        let mut lines = Self::new(padded * self.inner, self.capacity);
        let passes = factors(padded, self.capacity).into_iter().map(|n| lines.tiled(n, n)).collect();
        let wrapped = |n: usize| chirp.get(n.min(padded - n)).map_or(Complex::ZERO, Complex::conj);
        let mut spectrum: Table = (0..padded).map(wrapped).collect();
        rustfft::FftPlanner::new().plan_fft_forward(padded).process(&mut spectrum);
        let filter = lines.frequencies.iter().map(|&k| spectrum[k] / padded as f64).collect();
        Chirped { points, inner: self.inner, before, passes, filter, after: chirp }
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

/// The squarest rows and columns for a line of `points`, and how many such lines a tile takes.
fn matrix(points: usize, capacity: usize) -> Option<(usize, usize, usize)> {
    let rows = (1..=points.isqrt()).rfind(|&rows| points.is_multiple_of(rows))?;
    let cols = points / rows;
    let lines = capacity / (rows * (cols | 1));
    (cols <= MAX_RADIX && lines >= MIN_WIDTH).then(|| (rows, cols, MAX_WIDTH.min(1 << lines.ilog2())))
}

/// `smooth` as the lengths of the fewest passes, as equal as they can be, the longest first.
fn factors(smooth: usize, capacity: usize) -> Vec<usize> {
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
    let lengths: Vec<_> = (2..=MAX_RADIX * MAX_RADIX).filter(|&n| matrix(n, capacity).is_some()).collect();
    (0..usize::BITS).find_map(|count| search(smooth, count, &lengths)).expect("a tile takes any small prime")
}
