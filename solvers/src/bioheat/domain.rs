//! The periodic grid that a case is solved on.
//!
//! A cosine transform is the Fourier transform of a field and its mirror image, and a sine transform that of a
//! field and its negated mirror image. So the other boundaries need no transforms of their own, at the price of
//! twice the cells along each axis.

use super::case::{Boundary, cell, indices};
use crate::Float;
use rayon::prelude::*;
use std::borrow::Cow;

pub struct Domain {
    /// The case's shape.
    inner: Vec<usize>,
    /// That with the mirror images.
    outer: Vec<usize>,
    boundary: Boundary,
}

impl Domain {
    pub fn new(shape: &[usize], boundary: Boundary) -> Self {
        let period = |&n: &usize| match boundary {
            Boundary::Periodic => n,
            Boundary::Insulating => (n - 1).saturating_mul(2).max(1),
            Boundary::Conducting => n.saturating_add(1).saturating_mul(2),
        };
        Self { inner: shape.to_vec(), outer: shape.iter().map(period).collect(), boundary }
    }

    /// A float, so that an absurd shape still gives a number to refuse.
    pub fn cells(&self) -> f64 {
        self.outer.iter().map(|&n| n as f64).product()
    }

    /// The axes that are transformed. Nothing varies along an axis of one cell, but one axis always remains.
    pub fn axes(&self) -> Vec<usize> {
        let long: Vec<_> = (0..self.outer.len()).filter(|&axis| self.outer[axis] > 1).collect();
        if long.is_empty() { vec![0] } else { long }
    }

    /// The lengths of those axes.
    pub fn shape(&self) -> Vec<usize> {
        self.axes().into_iter().map(|axis| self.outer[axis]).collect()
    }

    /// Where one of the case's cells is. Its fields come first along each axis.
    pub fn locate(&self, inner: usize) -> usize {
        cell(indices(inner, &self.inner), &self.outer)
    }

    /// A field over the whole domain, from its `value` in each of the case's cells.
    pub fn extend<T: Float>(&self, value: impl Fn(usize) -> f64 + Sync) -> Vec<T> {
        let extended = |outer: usize| {
            let (mut indices, mut sign) = (indices(outer, &self.outer), 1.0);
            for ((index, &n), period) in indices.iter_mut().zip(&self.inner).zip(&self.outer) {
                match self.boundary {
                    _ if *index < n => {}
                    Boundary::Conducting if *index == n || *index == period - 1 => return 0.0,
                    Boundary::Conducting => (*index, sign) = (2 * n - *index, -sign),
                    _ => *index = period - *index,
                }
            }
            sign * value(cell(indices, &self.inner))
        };
        let same = self.inner == self.outer;
        let cells = (0..self.outer.iter().product()).into_par_iter();
        cells.map(|cell| T::of(if same { value(cell) } else { extended(cell) })).collect()
    }

    /// The case's part of a field.
    pub fn crop<'a, T: Float>(&self, field: &'a [T]) -> Cow<'a, [T]> {
        if self.inner == self.outer {
            return field.into();
        }
        (0..self.inner.iter().product()).map(|cell| field[self.locate(cell)]).collect()
    }
}
