//! Notices heat that crosses the boundary of a case that names none.
//!
//! Such a case is solved as periodic, so what leaves at one end comes in at the other. Where nothing would flow
//! across that seam, an insulating boundary gives the same, and the user need not choose.

use super::case::Case;
use super::domain::Lines;
use super::engine::{Fields, Sample};
use super::physics::at;
use super::tissue::Tissue;
use crate::grid::Field;
use hetdsl::{Real, offload};

/// The shares of the rise by which the seam may change the cells beside it, without a warning and without an error.
/// A focus well inside the grid feels far less of that.
pub const UNNOTICED: f64 = 0.01;
pub const ALLOWED: f64 = 0.03;
/// In kelvin: well above rounding, and below anything that matters.
const NEGLIGIBLE: f64 = 1e-4;

/// By how many kelvin the flow across the seam would change the cells beside it, had it lasted for `seconds`.
pub fn effect<T: Sample>(tissue: &Tissue<T>, seconds: f64) -> f64 {
    let Fields { excess, settled, p1, p2, perfusion, .. } = &tissue.fields;
    let along = |(lines, dx): (Lines, &f64)| {
        across(excess, settled, p1, p2, perfusion, lines, [T::of(seconds), T::of(dx.powi(-2))]).into()
    };
    tissue.domain.lines().into_iter().zip(&tissue.spacing).map(along).fold(0.0, f64::max)
}

#[offload]
fn across<T: Real>(
    excess: &[T],
    settled: &[T],
    p1: &[T],
    p2: &[T],
    perfusion: &[T],
    lines: Lines,
    scales: [T; 2],
) -> T {
    let (Lines { outer, length, inner }, [seconds, per_dx2]) = (lines, scales);
    // The mean of two cells at each end is blind to a sawtooth.
    let (inward, half) = (if length >= 4 { inner } else { 0 }, T::of(length as f64 / 2.0));
    let mut largest = T::zero();
    for line in 0..outer * inner {
        let first = line / inner * length * inner + line % inner;
        let last = first + (length - 1) * inner;
        let value = |cell: usize| at(settled, cell) + excess[cell];
        let drop =
            ((value(first) - value(last)) + (value(first + inward) - value(last - inward))) / T::of(4.0);
        let diffusion = (at(p1, first) * at(p2, first)).min(at(p1, last) * at(p2, last));
        // A flux changes the temperature by its slope times the depth that it reaches, which blood limits.
        let depth_squared = diffusion * per_dx2 * seconds / (T::one() + seconds * at(perfusion, first));
        largest = largest.max(drop.abs() * depth_squared.min(depth_squared.sqrt()).min(half));
    }
    largest
}

/// More than any temperature of the case can change by.
pub fn greatest_rise(case: &Case) -> f64 {
    let rate = |source: &Field| {
        (0..source.0.len().max(case.p1.0.len()))
            .map(|cell| (source.at(cell) * case.p1.at(cell)).abs())
            .fold(0.0, f64::max)
    };
    let rates: Vec<_> = case.sources.iter().map(rate).collect();
    let heating: f64 = case
        .phases
        .iter()
        .filter_map(|phase| Some(rates[phase.source?] * phase.dt * phase.steps as f64))
        .sum();
    let blood = if case.perfusion.max() > 0.0 { &case.arterial } else { &case.initial };
    heating + case.initial.max().max(blood.max()) - case.initial.min().min(blood.min())
}

/// What to tell the user, if an `effect` of the seam is more than `limit`.
pub fn complaint(effect: f64, limit: f64) -> Option<String> {
    (effect > NEGLIGIBLE.max(limit)).then(|| {
        "heat crosses the edge of the grid, and the case names no boundary; under [grid], add boundary = \
         \"insulating\", \"conducting\" (0 °C outside) or \"periodic\" (it comes in at the opposite edge), or enlarge \
         the grid"
            .into()
    })
}
