//! The escape-time iteration z ← z² + c: a window of the complex plane in, a count for each pixel out.

use hetdsl::{Real, offload};
use std::ops::Range;

/// A grid of `samples` × `samples` points in each pixel. The middle of the grid is at `center`.
#[derive(Clone, Copy)]
pub struct Window<T> {
    pub width: usize,
    pub height: usize,
    pub samples: usize,
    pub center: (T, T),
    /// Half the distance between neighbouring points.
    pub half_step: (T, T),
}

/// The coordinate of point `k` of `count`. Counting half steps from the middle keeps a mirror image exact.
#[offload(routine)]
pub fn coordinate<T: Real>(k: usize, count: usize, center: T, half_step: T) -> T {
    center + T::of((2 * k as i32 + 1 - count as i32) as f64) * half_step
}

/// For each pixel in `rows`, sums its points' iterations until |z| > 2, or `limit`. If `uniform`, every
/// point runs all `limit` iterations, for the same result.
#[offload]
pub fn escape_counts<T: Real>(
    counts: &mut [u32],
    window: Window<T>,
    rows: Range<usize>,
    limit: u32,
    uniform: bool,
) {
    let Window { width, height, samples, center, half_step } = window;
    for row in rows.start..rows.end {
        for column in 0..width {
            let mut total = 0;
            for j in 0..samples {
                for i in 0..samples {
                    let re = coordinate(column * samples + i, width * samples, center.0, half_step.0);
                    let im = coordinate(row * samples + j, height * samples, center.1, half_step.1);
                    let (mut x, mut y, mut n) = (T::zero(), T::zero(), 0);
                    if uniform {
                        let mut inside = true;
                        for _ in 0..limit {
                            inside &= x * x + y * y <= T::of(4.0);
                            (x, y) = (x * x - y * y + re, T::of(2.0) * (x * y) + im);
                            n += inside as u32;
                        }
                    } else {
                        while n < limit && x * x + y * y <= T::of(4.0) {
                            (x, y) = (x * x - y * y + re, T::of(2.0) * (x * y) + im);
                            n += 1;
                        }
                    }
                    total += n;
                }
            }
            counts[row * width + column] = total;
        }
    }
}
