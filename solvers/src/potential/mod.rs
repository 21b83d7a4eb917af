//! Laplace's equation in the plane, by boundary elements: potential flow, steady heat, electrostatics.
//!
//! `integrals.rs` and `algebra.rs` hold the numerics, and `twin.cl` the hand-written twins of the product with
//! the matrix, which is where the time goes.

mod algebra;
pub(crate) mod bench;
mod drawing;
mod grid;
mod integrals;
mod iterate;
mod matrix;
mod mesh;
mod outline;
mod output;
mod params;
mod plane;
mod problem;
#[cfg(feature = "serve")]
mod served;
mod solution;
mod spacing;
mod twin;

#[doc(hidden)]
pub use mesh::{Condition, Mesh, Panel};
pub use params::{Method, Params};
#[doc(hidden)]
pub use problem::Problem;
#[doc(hidden)]
pub use solution::Solution;

use crate::common::target::OpenCl;
use crate::common::{in_precision, memory, require, three_digits, warn};
use crate::{Float, Kernels, Precision, Result, Run, Solver};
use iterate::{Goal, Iterate};
use matrix::{Matrix, Storage};
use serde_json::json;
use std::f64::consts::TAU;
use std::time::Instant;
use twin::Twin;

/// A matrix that does not fit is computed for each product instead. Past this many elements that is so slow
/// that it must be asked for.
const LARGEST_UNASKED: usize = 1 << 17;

/// Solves for the unknown u and q on `mesh`, on the current device. `params` gives the method and its limits.
///
/// ```
/// use hetsolve::Kernels;
/// use hetsolve::potential::{Params, Problem, solve};
///
/// let mesh = Problem::default().mesh(100)?;
/// let solution = solve::<f64>(&mesh, &Params::default(), Kernels::SingleSource)?;
/// assert!((solution.fluxes()["right"] - 0.939).abs() < 0.005);
/// let [u, _, _] = solution.at(&[[0.5, 0.8]])[0];
/// assert!((u - 0.5).abs() < 1e-6, "halfway, by symmetry");
/// # Ok::<(), hetsolve::Error>(())
/// ```
#[doc(hidden)]
pub fn solve<'a, T: Float>(mesh: &'a Mesh, params: &Params, kernels: Kernels) -> Result<Solution<'a, T>> {
    let (n, units, goal) = (mesh.panels().len(), mesh.units(), params.goal::<T>()?);
    mesh.require_balance()?;
    let shortest = mesh.panels().iter().map(Panel::length).fold(f64::INFINITY, f64::min) / units.length;
    require!(
        shortest > 16.0 * T::epsilon().into(),
        "an element is {shortest:.1e} of the domain's size, too short to resolve; use fewer --elements or --precision f64"
    );
    let storage = storage::<T>(n, params, kernels)?;
    let twin = (kernels == Kernels::HandWritten).then(|| Twin::best(n)).transpose()?;
    let elements = mesh.elements::<T>();
    let anchor = T::of(if mesh.is_floating() { TAU / 2.0 * units.length / mesh.perimeter() } else { 0.0 });

    let run = |goal| {
        let a = Matrix::assemble(&elements, anchor, storage, twin.as_ref());
        match params.solver {
            Method::Gmres => iterate::gmres(&a, &a.right_side(), goal),
            Method::Jacobi => iterate::jacobi(&a, &a.right_side(), goal),
        }
    };
    // A few steps first, so that the real run is not charged for compiling.
    if OpenCl::current().is_some() {
        run(Goal { iterations: 2, ..goal })?;
    }
    let start = Instant::now();
    let Iterate { x, iterations, residual } = run(goal)?;
    let seconds = start.elapsed().as_secs_f64();
    if residual > goal.tolerance || residual.is_nan() {
        return Err(params.not_converged::<T>(goal, iterations, residual));
    }
    let (u, q) = solution::boundary_values(mesh, units, &x);
    let blocks = if let Storage::Blocks(rows) = storage { n.div_ceil(rows) } else { 0 };
    Ok(Solution { u, q, iterations, residual, seconds, blocks, mesh, elements })
}

fn storage<T: Float>(n: usize, params: &Params, kernels: Kernels) -> Result<Storage> {
    let vectors = ((iterate::RESTART + 16) * n * size_of::<T>()) as f64;
    let single_source = kernels == Kernels::SingleSource;
    require!(
        single_source || !params.matrix_free,
        "the hand-written kernels need a stored matrix; drop --matrix-free"
    );
    if !params.matrix_free {
        match Storage::blocks::<T>(n, vectors) {
            Err(error) if single_source && n <= LARGEST_UNASKED => {
                warn(format!("{error} to store the matrix; going on without it, which is much slower"));
            }
            Err(error) => return Err(crate::Error::Input(format!("{error}, or use --matrix-free"))),
            stored => return stored,
        }
    }
    memory::require(&[vectors], 0.0).map(|()| Storage::Free)
}

impl Solver for Params {
    const NAME: &str = "potential";
    const FILES: &[&str] = &[
        "boundary.csv",
        "potential.npy",
        "ux.npy",
        "uy.npy",
        "cp.npy",
        "potential.vtk",
        "potential.png",
        "cp.png",
    ];
    const PRECISION: Precision = Precision::F64;

    fn solve(&self, precision: Precision, run: &mut Run) -> Result<()> {
        in_precision!(precision, T => self.drive::<T>(run))
    }
}

impl Params {
    fn drive<T: Float>(&self, run: &mut Run) -> Result<()> {
        self.problem.iter().try_for_each(|file| run.folder.spare(file))?;
        let problem = self.load()?;
        let elements = self.elements(&problem);
        let mesh = problem.mesh(elements)?;
        let grid = grid::Grid::new(&mesh, self.grid)?;
        let solution = solve::<T>(&mesh, self, run.kernels)?;

        let (Solution { iterations, residual, seconds, blocks, .. }, fluxes) = (&solution, solution.fluxes());
        let summary = &mut run.summary;
        summary.extend(json!({
            "method": self.solver, "elements": elements, "tolerance": self.goal::<T>()?.tolerance,
            "iterations": iterations, "residual": residual, "seconds": seconds, "matrix_blocks": blocks,
            "fluxes": fluxes, "x_range": grid.range(0), "y_range": grid.range(1),
        }));
        if self.problem.is_none() {
            summary.set("flux", fluxes["right"]);
        }
        summary.say(format!(
            "{elements} elements, {iterations} iterations to a residual of {residual:.1e}, in {seconds:.3} s"
        ));
        summary.rate = format!("{} iterations/s", three_digits(*iterations as f64 / seconds));
        for (name, flux) in fluxes.iter().filter(|&(_, &flux)| flux != 0.0) {
            summary.say(format!("flux through {name}: {}", six_places(*flux)));
        }
        let mut probes = Vec::new();
        for (&[x, y], [u, ux, uy]) in problem.probes.iter().zip(solution.at(&problem.probes)) {
            probes.push(json!({ "x": x, "y": y, "u": u, "ux": ux, "uy": uy }));
            let found = if u.is_nan() {
                "outside the domain".into()
            } else {
                format!("u = {u:.6}, ∇u = ({ux:.6}, {uy:.6})")
            };
            summary.say(format!("at ({x}, {y}): {found}"));
        }
        summary.set("probes", probes);
        output::write(&mut run.folder, &problem, &solution, &grid)
    }
}

/// A figure with six decimals, or with an exponent where those would show too few of its digits.
fn six_places(figure: f64) -> String {
    if figure.abs() < 1e-3 { format!("{figure:.5e}") } else { format!("{figure:.6}") }
}
