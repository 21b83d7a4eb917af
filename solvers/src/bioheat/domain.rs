//! The periodic grid that a case is solved on.
//!
//! A cosine transform is the Fourier transform of a field and its mirror image, and a sine transform that of a
//! field and its negated mirror image. So the other boundaries need no transforms of their own, at the price of
//! twice the cells along each axis.

use super::case::Boundary;
use crate::Float;
use crate::grid::{Field, cell, indices, tabulated};
use hetdsl::Buffer;
use std::borrow::Cow;

/// The lines of a grid along one axis. Point i of line (j, k) is cell `(j * length + i) * inner + k`.
#[derive(Clone, Copy)]
pub struct Lines {
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
}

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

    /// The case's shape and the domain's, with axes of one cell in front.
    pub fn boxes(&self) -> [[usize; 3]; 2] {
        let padded = |shape: &Vec<usize>| {
            std::array::from_fn(|axis| (axis + shape.len()).checked_sub(3).map_or(1, |own| shape[own]))
        };
        [&self.inner, &self.outer].map(padded)
    }

    /// Where one of the case's cells is. Its fields come first along each axis.
    pub fn locate(&self, inner: usize) -> usize {
        cell(indices(inner, &self.inner), &self.outer)
    }

    /// The lines along each of those axes.
    pub fn lines(&self) -> Vec<Lines> {
        let shape = self.shape();
        let product = |lengths: &[usize]| lengths.iter().product();
        let along = |axis: usize| Lines {
            outer: product(&shape[..axis]),
            length: shape[axis],
            inner: product(&shape[axis + 1..]),
        };
        (0..shape.len()).map(along).collect()
    }

    /// The case's cell that a cell of the domain is an image of, and the sign of a temperature there. A cell in a
    /// conducting wall has the sign 0, and the medium of the cell beside it.
    pub fn original(&self, outer: usize) -> (usize, f64) {
        if self.inner == self.outer {
            return (outer, 1.0);
        }
        let (mut indices, mut sign) = (indices(outer, &self.outer), 1.0);
        for ((index, &n), period) in indices.iter_mut().zip(&self.inner).zip(&self.outer) {
            match self.boundary {
                _ if *index < n => {}
                Boundary::Conducting if *index == n => (*index, sign) = (n - 1, 0.0),
                Boundary::Conducting if *index == period - 1 => (*index, sign) = (0, 0.0),
                Boundary::Conducting => (*index, sign) = (2 * n - *index, -sign),
                _ => *index = period - *index,
            }
        }
        (cell(indices, &self.inner), sign)
    }

    /// A temperature or a source over the whole domain, less a constant.
    pub fn extend<T: Float>(&self, field: &Field, less: f64) -> Buffer<T> {
        self.fill(&|(cell, sign)| sign * (field.at(cell) - less))
    }

    /// A property of the medium, whose mirror images keep their sign. A uniform one stays one number.
    pub fn extend_medium<T: Float>(&self, field: &Field) -> Buffer<T> {
        if field.is_uniform() {
            vec![T::of(field.at(0))].into()
        } else {
            self.fill(&|(cell, _)| field.at(cell))
        }
    }

    fn fill<T: Float>(&self, value: &(dyn Fn((usize, f64)) -> f64 + Sync)) -> Buffer<T> {
        tabulated(self.outer.iter().product(), &|cell| value(self.original(cell)))
    }

    /// The case's part of a field.
    pub fn crop<'a, T: Float>(&self, field: &'a [T]) -> Cow<'a, [T]> {
        if self.inner == self.outer {
            return field.into();
        }
        (0..self.inner.iter().product()).map(|cell| field[self.locate(cell)]).collect()
    }
}
