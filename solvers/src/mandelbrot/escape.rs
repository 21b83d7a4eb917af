//! The escape-time iteration z ← z² + c: a window of the complex plane in, a count for each pixel out.

use hetdsl::{Real, offload};
use std::ops::Range;

/// The steps that are taken one by one before the first block.
const FIRST_STEPS: u32 = 8;
/// The steps between two tests for escape.
pub const BLOCK: u32 = 32;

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

/// z² + c. Doubling is exact, so `mul_add` rounds just as a product and a sum would.
#[offload(routine)]
fn step<T: Real>((x, y): (T, T), (re, im): (T, T)) -> (T, T) {
    (x * x - y * y + re, T::of(2.0).mul_add(x * y, im))
}

#[offload(routine)]
fn is_inside<T: Real>((x, y): (T, T)) -> bool {
    x * x + y * y <= T::of(4.0)
}

/// The iterations until |z| > 2, or `limit`.
#[offload(routine)]
pub fn escape_time<T: Real>(c: (T, T), limit: u32) -> u32 {
    let (mut z, mut n) = ((T::zero(), T::zero()), 0);
    // Most points leave at once, and are spared a whole block.
    for _ in 0..FIRST_STEPS {
        if n == limit || !is_inside(z) {
            return n;
        }
        (z, n) = (step(z, c), n + 1);
    }
    // With |c| safely below 2 an orbit that has left cannot return, so a block of steps needs one test.
    if is_inside(z) && c.0 * c.0 + c.1 * c.1 < T::of(3.9) {
        while limit - n >= BLOCK {
            let mut ahead = z;
            for _ in 0..BLOCK {
                ahead = step(ahead, c);
            }
            if !is_inside(ahead) {
                break;
            }
            (z, n) = (ahead, n + BLOCK);
        }
    }
    while n < limit && is_inside(z) {
        (z, n) = (step(z, c), n + 1);
    }
    n
}

/// The same number, after all `limit` iterations.
#[offload(routine)]
fn uniform_escape_time<T: Real>(c: (T, T), limit: u32) -> u32 {
    let (mut z, mut n, mut inside) = ((T::zero(), T::zero()), 0, true);
    for _ in 0..limit {
        inside &= is_inside(z);
        (z, n) = (step(z, c), n + inside as u32);
    }
    n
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
    #[offload(constant(samples, uniform))]
    for row in rows.start..rows.end {
        for column in 0..width {
            let mut total = 0;
            for j in 0..samples {
                for i in 0..samples {
                    let re = coordinate(column * samples + i, width * samples, center.0, half_step.0);
                    let im = coordinate(row * samples + j, height * samples, center.1, half_step.1);
                    total += if uniform {
                        uniform_escape_time((re, im), limit)
                    } else {
                        escape_time((re, im), limit)
                    };
                }
            }
            counts[row * width + column] = total;
        }
    }
}
