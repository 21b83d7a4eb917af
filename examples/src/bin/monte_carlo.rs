//! A Monte Carlo estimate with its error. Each path has a random stream of its own, so every device draws the same
//! paths.

use hetdsl::{offload, random::Random};

/// The mean time that a Brownian particle takes to leave the unit disc from its centre, and its standard error.
#[offload]
fn exit_time(paths: u64, dt: f32, seed: u64) -> (f64, f64) {
    let (mut sum, mut squares) = (0u64, 0u64);
    for path in 0..paths {
        let mut random = Random::new(seed, path);
        let (mut x, mut y, mut steps) = (0.0f32, 0.0f32, 0u64);
        while x * x + y * y < 1.0 {
            x += dt.sqrt() * random.normal_f32();
            y += dt.sqrt() * random.normal_f32();
            steps += 1;
        }
        sum += steps;
        squares += steps * steps;
    }
    let mean = sum as f64 / paths as f64;
    let variance = squares as f64 / paths as f64 - mean * mean;
    (mean * dt as f64, (variance / paths as f64).sqrt() * dt as f64)
}

fn main() {
    let (time, error) = exit_time(10_000, 1e-3, 2024);
    println!("the particle leaves after {time:.3} ± {error:.3}; as the step shrinks, that tends to 0.5");
}
