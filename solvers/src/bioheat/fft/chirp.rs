//! The pointwise steps of Bluestein's algorithm, which turns a transform of any length into a convolution of a
//! convenient one. With `c(n) = exp(−πi·n²/N)`,
//!
//! ```text
//! X(k) = c(k)·Σn x(n)·c(n)·conj(c(k − n))
//! ```
//!
//! The inverse is the same with every weight conjugated.

use hetdsl::{Complex, Real, offload};

/// Lines along the middle axis of arrays of shape `[outer, any, inner]`.
#[offload]
#[derive(Clone, Copy)]
pub struct Lines {
    pub outer: usize,
    pub inner: usize,
    /// Whether the weights are conjugated.
    pub inverse: bool,
}

/// Copies lines of `from` points into lines of `to` points, cut or padded with zeros. The points that are
/// copied take the `weights` in turn.
#[offload(fast_math)]
pub fn resize<T: Real>(
    target: &mut [Complex<T>],
    source: &[Complex<T>],
    weights: &[Complex<T>],
    [from, to]: [usize; 2],
    Lines { outer, inner, inverse }: Lines,
) {
    for at in 0..outer * to * inner {
        let (group, point, column) = (at / inner / to, at / inner % to, at % inner);
        target[at] = if point < from {
            let w = weights[(group * from.min(to) + point) % weights.len()];
            source[(group * from + point) * inner + column] * if inverse { w.conj() } else { w }
        } else {
            Complex::new(T::zero(), T::zero())
        };
    }
}

/// Multiplies each line by `weights`.
#[offload(fast_math)]
pub fn multiply<T: Real>(
    data: &mut [Complex<T>],
    weights: &[Complex<T>],
    Lines { outer, inner, inverse }: Lines,
) {
    for at in 0..outer * weights.len() * inner {
        let w = weights[at / inner % weights.len()];
        data[at] *= if inverse { w.conj() } else { w };
    }
}
