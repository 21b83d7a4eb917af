//! A mesh and the solved unknowns in; u and q on the boundary, fluxes, and the field at any point out.

use super::integrals::{self, Element};
use super::mesh::{Condition, Mesh, Units};
use crate::Float;
use hetdsl::Buffer;
use std::collections::BTreeMap;

/// A solved problem, in the user's units.
pub struct Solution<'a, T> {
    /// The potential on each element. Where only q is given, its mean over the boundary is zero.
    pub u: Vec<f64>,
    /// Its outward derivative on each element.
    pub q: Vec<f64>,
    /// The steps that the solver took.
    pub iterations: usize,
    /// |b − Ax| / |b|, with rows divided by their diagonal entries.
    pub residual: f64,
    /// The time to assemble and solve, without compiling kernels.
    pub seconds: f64,
    /// The arrays that held the matrix. It is zero if the matrix was not stored.
    pub blocks: usize,
    pub(super) mesh: &'a Mesh,
    pub(super) elements: Buffer<Element<T>>,
}

/// u and q on each element, from what is given and the `unknowns`.
pub fn boundary_values<T: Float>(mesh: &Mesh, units: Units, unknowns: &[T]) -> (Vec<f64>, Vec<f64>) {
    let both = mesh.panels().iter().zip(unknowns).map(|(panel, &x)| match panel.condition {
        Condition::U(u) => (u, x.into() * units.gradient()),
        Condition::Q(q) => (units.offset + x.into() * units.potential, q),
    });
    let (mut u, q): (Vec<_>, Vec<_>) = both.unzip();
    if mesh.is_floating() {
        let mean =
            mesh.panels().iter().zip(&u).map(|(panel, u)| u * panel.length()).sum::<f64>() / mesh.perimeter();
        u.iter_mut().for_each(|u| *u -= mean);
    }
    (u, q)
}

impl<T: Float> Solution<'_, T> {
    /// The integral of q over each curve, by name. Curves that share a name are summed.
    pub fn fluxes(&self) -> BTreeMap<&str, f64> {
        let mut fluxes = BTreeMap::new();
        for (panel, q) in self.mesh.panels().iter().zip(&self.q) {
            *fluxes.entry(self.mesh.names[panel.curve].as_str()).or_default() += q * panel.length();
        }
        fluxes
    }

    /// u, ∂u/∂x and ∂u/∂y at each point, computed on the current device. Outside the domain they are NaN, and
    /// on the boundary itself they are not defined.
    pub fn at(&self, points: &[[f64; 2]]) -> Vec<[f64; 3]> {
        let (units, slopes) = (self.mesh.units(), self.slopes());
        let (Units { potential, offset, .. }, gradient) = (units, units.gradient());
        let boundary: Vec<_> = (0..slopes.len())
            .map(|j| {
                [(self.u[j] - offset) / potential, self.q[j] / gradient, slopes[j] / gradient].map(T::of)
            })
            .collect();
        let points: Vec<_> = points.iter().map(|&point| units.point(point)).collect();
        let mut field = vec![[T::zero(); 3]; points.len()];
        integrals::interior(&self.elements, &boundary, &points, &mut field);
        field
            .into_iter()
            .map(|[u, x, y]| [offset + u.into() * potential, x.into() * gradient, y.into() * gradient])
            .collect()
    }

    /// ∂u/∂s on each element, from u interpolated to its ends.
    fn slopes(&self) -> Vec<f64> {
        let length = |j: usize| self.mesh.panels()[j].length();
        let between =
            |a: usize, b: usize| (self.u[a] * length(b) + self.u[b] * length(a)) / (length(a) + length(b));
        let of_loop = |range: &std::ops::Range<usize>| {
            let (first, last) = (range.start, range.end - 1);
            range.clone().map(move |j| {
                let (before, after) =
                    (if j == first { last } else { j - 1 }, if j == last { first } else { j + 1 });
                (between(j, after) - between(before, j)) / length(j)
            })
        };
        self.mesh.loops.iter().flat_map(of_loop).collect()
    }
}
