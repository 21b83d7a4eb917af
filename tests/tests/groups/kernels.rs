//! Loops of the shapes that splitting treats differently.

use hetdsl::offload;

pub fn noise(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i * 7919 % 1013) as f32).collect()
}

/// Reads its neighbours' rows, and reduces.
#[offload]
pub fn sweep(from: &[f32], to: &mut [f32], nx: usize, ny: usize) -> f32 {
    let mut change = 0.0f32;
    for j in 1..ny - 1 {
        for i in 1..nx - 1 {
            let k = j * nx + i;
            to[k] = 0.25 * (from[k - 1] + from[k + 1] + from[k - nx] + from[k + nx]);
            change = change.max((to[k] - from[k]).abs());
        }
    }
    change
}

/// Two kernels, and a copy, that must agree on where the slabs are.
#[offload]
pub fn relax(a: &mut [f32], b: &mut [f32], nx: usize, ny: usize, steps: usize) {
    for _ in 0..steps {
        sweep(a, b, nx, ny);
        for k in 0..nx * ny {
            b[k] *= 0.5;
        }
        a.copy_from_slice(b);
    }
}

/// Changes its array in place, with a wrap-around.
#[offload]
pub fn add_neighbours(x: &mut [u32], y: &[u32]) {
    let n = x.len();
    for i in 0..n {
        x[i] = x[i].wrapping_mul(3).wrapping_add(y[(i + n - 1) % n] ^ y[(i + 1) % n]);
    }
}

/// Uneven work that reads nothing.
#[offload]
pub fn collatz(steps: &mut [u32]) {
    for i in 0..steps.len() {
        let (mut n, mut count) = (i as u64 + 1, 0u32);
        while n != 1 {
            n = if n & 1 == 0 { n / 2 } else { n.wrapping_mul(3).wrapping_add(1) };
            count = count.wrapping_add(1);
        }
        steps[i] = count;
    }
}

#[offload]
pub fn histogram(x: &[f32], bins: &mut [u32]) {
    for i in 0..x.len() {
        bins[x[i] as usize % 8] += 1;
    }
}
