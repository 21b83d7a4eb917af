//! Types, constants and routines that the generated programs use from another crate.

use hetdsl::offload;
use std::ops::{Add, Mul, Neg};

pub const PRIMES: [u32; 5] = [2, 3, 5, 7, 4_000_000_007];
pub const STEPS: [[i8; 2]; 3] = [[0, 1], [-1, 0], [127, -128]];
pub const WIDTH: usize = 4;

#[offload]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Low,
    Middle = 5,
    High,
}

#[offload]
#[derive(Clone, Copy, Debug)]
pub struct Pair<T> {
    pub left: T,
    pub right: T,
}

/// rustc reorders these fields.
#[offload]
#[derive(Clone, Copy, Debug)]
pub struct Mixed {
    pub flag: bool,
    pub wide: f64,
    pub small: i8,
    pub kind: Kind,
}

#[offload]
impl Mixed {
    pub fn stepped(mut self, by: i8) -> Self {
        self.step(by);
        self
    }

    pub fn step(&mut self, by: i8) {
        if self.flag {
            self.small = self.small.wrapping_add(by);
            return;
        }
        self.wide += by as f64;
        self.flag = true;
    }
}

#[offload]
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub struct Point(pub f32, pub f32);

#[offload]
impl Point {
    pub const UP: Point = Point(0.0, 1.0);

    pub fn dot(&self, other: Point) -> f32 {
        self.0 * other.0 + self.1 * other.1
    }
}

#[offload]
impl Add for Point {
    type Output = Point;

    fn add(self, other: Point) -> Point {
        Point(self.0 + other.0, self.1 + other.1)
    }
}

#[offload]
impl Mul<f32> for Point {
    type Output = Point;

    fn mul(self, scale: f32) -> Point {
        Point(self.0 * scale, self.1 * scale)
    }
}

#[offload]
impl Neg for Point {
    type Output = Point;

    fn neg(self) -> Point {
        Point(-self.0, -self.1)
    }
}

/// Takes away what Rust leaves unspecified in a float's bits.
#[offload(routine)]
pub fn definite<T: hetdsl::Real>(x: T) -> T {
    if x.is_nan() { T::of(1.5) } else { x }
}
