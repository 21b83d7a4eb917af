//! Structs, operators and routines in kernels, and a `Buffer` that keeps data on the device between calls.

use hetdsl::{Buffer, offload};
use std::ops::{Add, Mul};

#[offload]
#[derive(Clone, Copy)]
struct Vec2(f64, f64);

#[offload]
impl Add for Vec2 {
    type Output = Vec2;

    fn add(self, other: Vec2) -> Vec2 {
        Vec2(self.0 + other.0, self.1 + other.1)
    }
}

#[offload]
impl Mul<f64> for Vec2 {
    type Output = Vec2;

    fn mul(self, factor: f64) -> Vec2 {
        Vec2(self.0 * factor, self.1 * factor)
    }
}

#[offload]
#[derive(Clone, Copy)]
struct Planet {
    at: Vec2,
    velocity: Vec2,
}

#[offload(routine)]
fn length(v: Vec2) -> f64 {
    (v.0 * v.0 + v.1 * v.1).sqrt()
}

/// One leapfrog step round a unit mass at the origin.
#[offload]
fn step(planets: &mut [Planet], dt: f64) {
    for planet in planets {
        let halfway = planet.at + planet.velocity * (0.5 * dt);
        planet.velocity = planet.velocity + halfway * (-dt / length(halfway).powi(3));
        planet.at = halfway + planet.velocity * (0.5 * dt);
    }
}

#[offload]
fn energy(planets: &[Planet]) -> f64 {
    planets.iter().map(|planet| 0.5 * length(planet.velocity).powi(2) - 1.0 / length(planet.at)).sum()
}

fn main() {
    let planet = |k| Planet { at: Vec2(1.0 + 1e-4 * f64::from(k), 0.0), velocity: Vec2(0.0, 0.9) };
    let mut planets = Buffer::from((0..10_000).map(planet).collect::<Vec<_>>());
    let before = energy(&planets);
    for _ in 0..200 {
        step(&mut planets, 0.01);
    }
    println!("the energy went from {before:.2} to {:.2}", energy(&planets));
}
