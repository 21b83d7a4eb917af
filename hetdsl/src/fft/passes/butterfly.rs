//! Transforms of up to sixteen points in registers.
//!
//! The length is a constant when a kernel is compiled, so the loops unroll and the sines fold away.

use crate::Real;
use hetdsl_macros::offload;
use num_complex::Complex;
use std::f64::consts::TAU;

/// The longest transform in registers.
pub const MAX_RADIX: usize = 16;

/// The points of one butterfly, followed by values that mean nothing.
pub type Line<T> = [Complex<T>; MAX_RADIX];

/// 0 + 0i
#[offload(routine)]
pub fn zero<T: Real>() -> Complex<T> {
    Complex::new(T::zero(), T::zero())
}

/// A line of zeros.
#[offload(routine)]
pub fn zeros<T: Real>() -> Line<T> {
    [zero::<T>(); MAX_RADIX]
}

/// exp(−2πi·k/n)
#[offload(routine)]
fn root<T: Real>(k: usize, n: usize) -> Complex<T> {
    let angle = TAU * k as f64 / n as f64;
    Complex::new(T::of(angle.cos()), T::of(-angle.sin()))
}

/// −i·z
#[offload(routine)]
pub fn quarter_turn<T: Real>(z: Complex<T>) -> Complex<T> {
    Complex::new(z.im, -z.re)
}

/// The transform of the first `n` points: splits in two while the length is even, then sums what is left.
#[offload(routine)]
#[inline(never)]
pub fn forward<T: Real>(mut x: Line<T>, n: usize) -> Line<T> {
    let splits = n.trailing_zeros() as usize;
    for split in 0..splits {
        let half = n >> (split + 1);
        for pair in 0..n / 2 {
            let j = pair % half;
            let first = 2 * pair - j;
            let difference = x[first] - x[first + half];
            x[first] += x[first + half];
            x[first + half] = match j {
                0 => difference,
                _ if 2 * j == half => quarter_turn(difference),
                _ => difference * root::<T>(j, 2 * half),
            };
        }
    }

    let odd = n >> splits;
    let mut y = zeros::<T>();
    for part in 0..1usize << splits {
        let first = part * odd;
        // Each split put the even frequencies before the odd ones.
        let lowest = ((part as u32).reverse_bits() as usize) << splits >> 32;
        y[lowest] = x[first];
        for j in 1..=odd / 2 {
            y[lowest] += x[first + j] + x[first + odd - j];
        }
        // Frequencies k and −k share their products.
        for k in 1..=odd / 2 {
            let mut cosines = x[first];
            let mut sines = (x[first + 1] - x[first + odd - 1]) * -root::<T>(k, odd).im;
            for j in 1..=odd / 2 {
                let w = root::<T>(j * k % odd, odd);
                cosines += (x[first + j] + x[first + odd - j]) * w.re;
                if j > 1 {
                    sines -= (x[first + j] - x[first + odd - j]) * w.im;
                }
            }
            y[lowest + (k << splits)] = cosines + quarter_turn(sines);
            y[lowest + ((odd - k) << splits)] = cosines - quarter_turn(sines);
        }
    }
    y
}

/// The inverse, not normalised: the same transform with its frequencies negated.
#[offload(routine)]
pub fn inverse<T: Real>(x: Line<T>, n: usize) -> Line<T> {
    let y = forward(x, n);
    let mut negated = zeros::<T>();
    for k in 0..n {
        negated[k] = y[(n - k) % n];
    }
    negated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_radix_agrees_with_rustfft() {
        let x: Line<f64> = std::array::from_fn(|j| Complex::new((j * j % 7) as f64, 1.0 / (1 + j) as f64));
        for n in 1..=MAX_RADIX {
            let mut expected = x[..n].to_vec();
            rustfft::FftPlanner::new().plan_fft_forward(n).process(&mut expected);
            let y = forward(x, n);
            let back = inverse(y, n);
            for k in 0..n {
                assert!((y[k] - expected[k]).norm() < 1e-13, "frequency {k} of {n}");
                assert!((back[k] / n as f64 - x[k]).norm() < 1e-13, "point {k} of {n}");
            }
        }
    }
}
