//! Offloaded items for the tests to use from another crate.

use hetdsl::{Real, offload};
use std::ops::Add;

#[offload]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point<T> {
    pub x: T,
    pub y: T,
}

#[offload]
impl<T: Real> Point<T> {
    pub fn splat(value: T) -> Self {
        Point { x: value, y: value }
    }

    pub fn len(&self) -> T {
        (self.x * self.x + self.y * self.y).sqrt()
    }
}

#[offload]
impl<T: Real> Add for Point<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

/// Mirrors a point in the line y = x.
#[offload(routine)]
pub fn reflect<T: Real>(Point { x, y }: Point<T>) -> Point<T> {
    Point { x: y, y: x }
}
