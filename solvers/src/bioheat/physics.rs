//! The equations of a step, cell by cell and wave by wave, which both engines share.
//!
//! ```text
//! T += dt·(p1·Σj F⁻¹[gj·F(p2·F⁻¹[gj·F T])] − P·F⁻¹[κ·F T] + q),   gj = i·kj·√κ
//! ```
//!
//! A homogeneous medium needs no gradient: its whole loss is `F⁻¹[(D·|k|² + P)·κ·F T]`. An array of one
//! element stands for a field that is the same everywhere.

use hetdsl::fft::passes::Spectrum;
use hetdsl::{Complex, Real, offload};

/// The transformed fields of a step: a gradient along each of the first `axes`, and then perhaps the loss.
#[offload]
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Zero in a homogeneous medium.
    pub axes: usize,
    pub loss: bool,
}

impl Terms {
    pub const LOSS_ONLY: Self = Self { axes: 0, loss: true };
}

#[offload]
impl Terms {
    pub fn fields(self) -> usize {
        self.axes + self.loss as usize
    }
}

/// ∂T/∂t.
#[offload(routine)]
pub fn rate<T: Real>(terms: Terms, p1: T, divergence: T, perfusion: T, loss: T, source: T) -> T {
    match (terms.axes, terms.loss) {
        (0, _) => source - loss,
        (_, false) => source + p1 * divergence,
        (_, true) => source + p1 * divergence - perfusion * loss,
    }
}

/// The value of a field that may be uniform.
#[offload(routine)]
pub fn at<T: Real>(field: &[T], cell: usize) -> T {
    field[cell.min(field.len() - 1)]
}

/// `i·k·z`: a derivative.
#[offload(routine)]
pub fn differentiated<T: Real>(z: Complex<T>, k: T) -> Complex<T> {
    Complex::new(-k * z.im, k * z.re)
}

/// The equivalent minutes at 43 °C that a minute at `celsius` gives: R^(43 − T), where R is ½ or ¼.
#[offload(routine)]
pub fn dose_rate<T: Real>(celsius: T) -> T {
    let above = celsius - T::of(43.0);
    let doublings = if above >= T::zero() { above } else { above + above };
    if celsius >= T::of(37.0) { doublings.exp2() } else { T::zero() }
}

/// A rate of decay that grows with the wave number, as `diffusion·|k|² + perfusion`.
#[offload]
#[derive(Clone, Copy, Debug)]
pub struct Decay<T> {
    pub diffusion: T,
    pub perfusion: T,
}

/// Sets `gain` to `√(weight·κ)`, where `κ = (1 − e^−z)/z` and `z = dt·reference`.
#[offload]
pub fn tabulate_gain<T: Real>(
    gain: &mut [T],
    squares: &[T],
    spectrum: Spectrum,
    [reference, weight]: [Decay<T>; 2],
    dt: T,
) {
    for wave in 0..gain.len() {
        let k2: T = (0..3).map(|axis| squares[spectrum.entry(axis, wave)]).sum();
        let z = dt * (reference.diffusion * k2 + reference.perfusion);
        let kappa = if z > T::zero() { -(-z).exp_m1() / z } else { T::one() };
        gain[wave] = ((weight.diffusion * k2 + weight.perfusion) * kappa).sqrt();
    }
}

/// Adds a column to `record`, which has a row for each of `cells`.
#[offload]
pub fn sense<T: Real>(record: &mut [T], step: usize, excess: &[T], settled: &[T], base: T, cells: &[usize]) {
    let steps = record.len() / cells.len();
    for sensor in 0..cells.len() {
        record[sensor * steps + step] = base + (at(settled, cells[sensor]) + excess[cells[sensor]]);
    }
}

/// The least and the greatest of `field + sign·other`. Both are infinite if a value is not finite.
#[offload]
pub fn extremes<T: Real>(field: &[T], sign: T, other: &[T]) -> [T; 2] {
    let (mut least, mut greatest) = (T::infinity(), T::neg_infinity());
    for cell in 0..field.len() {
        let value = field[cell] + sign * at(other, cell);
        least = least.min(if value.is_finite() { value } else { T::neg_infinity() });
        greatest = greatest.max(if value.is_finite() { value } else { T::infinity() });
    }
    [least, greatest]
}

/// The least of `settled + excess` in the corner `own` of a grid of shape `whole`. It is infinite if a value is not finite.
#[offload]
pub fn coldest<T: Real>(excess: &[T], settled: &[T], own: [usize; 3], whole: [usize; 3]) -> T {
    let mut least = T::infinity();
    for x in 0..own[0] {
        for y in 0..own[1] {
            for z in 0..own[2] {
                let cell = (x * whole[1] + y) * whole[2] + z;
                let value = at(settled, cell) + excess[cell];
                least = least.min(if value.is_finite() { value } else { T::neg_infinity() });
            }
        }
    }
    least
}

/// Moves `recent` into `total`, except for what rounding would lose there (Knuth's two-sum).
#[offload]
pub fn settle<T: Real>(total: &mut [T], recent: &mut [T]) {
    for cell in 0..total.len() {
        let sum = total[cell] + recent[cell];
        let taken = sum - total[cell];
        recent[cell] = (total[cell] - (sum - taken)) + (recent[cell] - taken);
        total[cell] = sum;
    }
}
