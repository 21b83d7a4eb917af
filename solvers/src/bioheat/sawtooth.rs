//! Conduction for the shortest wave of an axis, which goes up and down from cell to cell.
//!
//! That wave has no slope at any cell, so in a heterogeneous medium the method never damps it. A source as narrow as
//! a cell would feed it without end, and be 10% too hot. Here it decays on each line of the grid as it would in a
//! uniform medium of the line's mean properties. The wave is measured with the heat capacity as the weight, so no
//! heat is made or lost.

use super::case::{Boundary, Case};
use super::domain::{Domain, Lines};
use super::physics::at;
use hetdsl::{Real, offload};
use rayon::prelude::*;
use std::f64::consts::PI;

/// A sawtooth of less than this share of the rise is not worth a further pass in each step.
const VISIBLE: f64 = 0.003;

/// The axes along which the case's inputs would leave a visible sawtooth, each with that wave's k².
/// `spacing` is the domain's, and `diffusion` a typical diffusivity.
pub fn axes(case: &Case, domain: &Domain, spacing: &[f64], diffusion: f64) -> Vec<(Lines, f64)> {
    // Between conducting walls a field is odd, and so has none.
    if case.is_homogeneous() || case.boundary == Boundary::Conducting {
        return Vec::new();
    }
    let (mean, spread) = (case.initial.mean(), 4.0 * (diffusion * case.duration()).sqrt());
    let is_visible = |lines: Lines, dx: f64| {
        let exceeds =
            |heat: &(dyn Fn(usize) -> f64 + Sync)| share(domain, lines, spread / dx, heat) > VISIBLE;
        let mut sources = case.sources.iter().filter(|source| !source.is_uniform());
        sources.any(|source| exceeds(&|cell| source.at(cell)))
            || !case.initial.is_uniform()
                && exceeds(&|cell| (case.initial.at(cell) - mean) / case.p1.at(cell))
    };
    let even = domain.lines().into_iter().zip(spacing).filter(|(lines, _)| lines.length.is_multiple_of(2));
    even.filter(|&(lines, &dx)| is_visible(lines, dx)).map(|(lines, dx)| (lines, (PI / dx).powi(2))).collect()
}

/// The sawtooth in `heat`, over the greatest value that is left once the rest has spread by `spread` cells.
fn share(domain: &Domain, lines: Lines, spread: f64, heat: &(dyn Fn(usize) -> f64 + Sync)) -> f64 {
    let Lines { outer, length, inner } = lines;
    let of_line = |line: usize| {
        let values =
            (0..length).map(|i| heat(domain.original((line / inner * length + i) * inner + line % inner).0));
        let add = |[sawtooth, total, greatest]: [f64; 3], value: f64| {
            [value - sawtooth, total + value.abs(), greatest.max(value.abs())]
        };
        values.fold([0.0; 3], add).map(f64::abs)
    };
    let larger = |a: [f64; 3], b: [f64; 3]| std::array::from_fn(|k| a[k].max(b[k]));
    let [sawtooth, total, greatest] =
        (0..outer * inner).into_par_iter().map(of_line).reduce(|| [0.0; 3], larger);
    sawtooth / length as f64 * (1.0 / greatest + spread / total)
}

/// Lets the sawtooth in `settled + excess` decay along `lines`. `k2_dt` is its k² times the step.
#[offload]
pub fn damp<T: Real>(excess: &mut [T], settled: &[T], p1: &[T], p2: &[T], lines: Lines, k2_dt: T) {
    let Lines { outer, length, inner } = lines;
    let n = T::of(length as f64);
    for j in 0..outer {
        for k in 0..inner {
            let [mut capacity, mut uneven, mut heat, mut sawtooth, mut resistance] = [T::zero(); 5];
            #[offload(seq)]
            for i in 0..length {
                let cell = (j * length + i) * inner + k;
                let (own, sign) = (T::one() / at(p1, cell), if i % 2 == 0 { T::one() } else { -T::one() });
                let held = own * (at(settled, cell) + excess[cell]);
                capacity += own;
                uneven += sign * own;
                heat += held;
                sawtooth += sign * held;
                resistance += T::one() / at(p2, cell);
            }
            let bias = uneven / capacity;
            let amplitude =
                (sawtooth - bias * heat) / (capacity * (T::one() - bias * bias).max(T::epsilon()));
            let change = amplitude * (-k2_dt * (n / resistance) * (n / capacity)).exp_m1();
            #[offload(seq)]
            for i in 0..length {
                excess[(j * length + i) * inner + k] +=
                    change * (if i % 2 == 0 { T::one() } else { -T::one() } - bias);
            }
        }
    }
}
