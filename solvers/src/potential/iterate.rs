//! GMRES and damped Jacobi: a scaled system and a goal in, the best solution found and its true residual out.

use super::algebra::{add, add_rows, norm, product, scale};
use super::matrix::Matrix;
use crate::common::Progress;
use crate::{Float, Result};
use hetdsl::Buffer;

/// GMRES restarts after this many steps. Most problems take fewer.
pub const RESTART: usize = 400;

/// When to stop.
#[derive(Clone, Copy)]
pub struct Goal {
    /// The residual's norm over the right-hand side's.
    pub tolerance: f64,
    pub iterations: usize,
}

/// Where an iteration stopped.
pub struct Iterate<T> {
    pub x: Buffer<T>,
    pub iterations: usize,
    /// Relative, and computed from `x`.
    pub residual: f64,
}

impl Goal {
    fn show(self, progress: &Progress, residual: f64) {
        progress.set(residual.ln() / self.tolerance.ln(), format!("residual {residual:.1e}"));
    }
}

pub fn gmres<T: Float>(a: &Matrix<T>, b: &Buffer<T>, goal: Goal) -> Result<Iterate<T>> {
    let (n, progress) = (b.len(), Progress::new("GMRES"));
    let (mut x, mut v, mut w) = (a.vector(), a.vector(), a.vector());
    let most = RESTART.min(n);
    let (mut basis, mut overlaps) =
        (Buffer::filled(T::zero(), most * n), Buffer::filled(T::zero(), 2 * most));
    // A zero right-hand side has the solution zero, with a relative residual of zero.
    let size = norm(b).into().max(f64::MIN_POSITIVE);
    let (mut iterations, mut before) = (0, f64::INFINITY);
    loop {
        let mut length = a.residual(b, &x, &mut w)?;
        let residual = length / size;
        let improves = residual < 0.9 * before;
        if residual <= goal.tolerance || iterations >= goal.iterations || !improves {
            return Ok(Iterate { x, iterations, residual });
        }
        before = residual;

        // In one cycle, rounding allows no more than this gain.
        let target = (goal.tolerance * size).max(4.0 * T::epsilon().into() * length);
        let mut fit = LeastSquares::new(length);
        for k in 1..=most.min(goal.iterations - iterations) {
            scale(&w, T::of(length.recip()), &mut v);
            scale(&w, T::of(length.recip()), basis.slice_mut((k - 1) * n..k * n));
            a.product(&v, &mut w)?;
            // Classical Gram-Schmidt takes two launches for any k, and done twice is as accurate as any.
            for pass in [0..k, k..2 * k] {
                product(basis.slice(..k * n), &w, overlaps.slice_mut(pass.clone()));
                add_rows(basis.slice(..k * n), overlaps.slice(pass), -T::one(), &mut w);
            }
            length = norm(&w).into();
            let (first, second) = overlaps.slice(..2 * k).split_at(k);
            let estimate =
                fit.push(first.iter().zip(second).map(|(&a, &b)| (a + b).into()).collect(), length);
            iterations += 1;
            goal.show(&progress, estimate / size);
            if estimate <= target || estimate.is_nan() {
                break;
            }
        }
        let weights: Vec<T> = fit.solve().into_iter().map(T::of).collect();
        add_rows(basis.slice(..weights.len() * n), &weights, T::one(), &mut x);
    }
}

/// Minimises |βe₁ − Hy| as the Hessenberg matrix H grows, by Givens rotations.
struct LeastSquares {
    /// The columns of the triangle that the rotations leave.
    columns: Vec<Vec<f64>>,
    rotations: Vec<(f64, f64)>,
    right_side: Vec<f64>,
}

impl LeastSquares {
    fn new(beta: f64) -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), right_side: vec![beta] }
    }

    /// Adds a column and the entry `below` its diagonal, and returns the new minimum.
    fn push(&mut self, mut column: Vec<f64>, below: f64) -> f64 {
        for (k, &(cos, sin)) in self.rotations.iter().enumerate() {
            (column[k], column[k + 1]) =
                (cos * column[k] + sin * column[k + 1], cos * column[k + 1] - sin * column[k]);
        }
        let k = self.columns.len();
        let diagonal = column[k].hypot(below);
        let (cos, sin) = (column[k] / diagonal, below / diagonal);
        column[k] = diagonal;
        self.columns.push(column);
        self.rotations.push((cos, sin));
        self.right_side.push(-sin * self.right_side[k]);
        self.right_side[k] *= cos;
        self.right_side[k + 1].abs()
    }

    fn solve(self) -> Vec<f64> {
        let mut y = self.right_side;
        y.pop();
        for (k, column) in self.columns.iter().enumerate().rev() {
            y[k] /= column[k];
            for i in 0..k {
                y[i] -= column[i] * y[k];
            }
        }
        y
    }
}

/// Plain Jacobi diverges on this matrix, whose eigenvalues reach far past 2. Their real parts are positive, so
/// it converges once each step is divided by the largest.
pub fn jacobi<T: Float>(a: &Matrix<T>, b: &Buffer<T>, goal: Goal) -> Result<Iterate<T>> {
    let progress = Progress::new("Jacobi");
    let (mut x, mut r) = (a.vector(), a.vector());
    let damping = T::of(largest_eigenvalue(a)?.recip());
    let size = norm(b).into().max(f64::MIN_POSITIVE);
    let (mut iterations, mut best, mut best_at) = (0, f64::INFINITY, 0);
    loop {
        let residual = a.residual(b, &x, &mut r)? / size;
        if residual < best {
            (best, best_at) = (residual, iterations);
        }
        // The residual may rise for a while, but not for as long again as it has taken to fall.
        let hopeful = iterations < 2 * best_at + 1000 && residual < 1e6;
        if residual <= goal.tolerance || iterations >= goal.iterations || !hopeful {
            return Ok(Iterate { x, iterations, residual });
        }
        add(&r, damping, &mut x);
        iterations += 1;
        goal.show(&progress, residual);
    }
}

/// Its modulus, by the power method. Damping is stable with any estimate over half of the truth.
fn largest_eigenvalue<T: Float>(a: &Matrix<T>) -> Result<f64> {
    let (mut w, mut random) = (a.vector(), fastrand::Rng::with_seed(1));
    let mut v = Buffer::from((0..w.len()).map(|_| T::of(random.f64())).collect::<Vec<_>>());
    let mut growth = T::one();
    for _ in 0..20 {
        a.product(&v, &mut w)?;
        growth = norm(&w);
        scale(&w, growth.recip(), &mut v);
    }
    Ok(growth.into())
}
