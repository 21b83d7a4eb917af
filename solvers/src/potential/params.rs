//! What defines a run of the boundary-element solver, and which values make sense.

use super::Problem;
use super::iterate::Goal;
use crate::common::{flag_defaults, require};
use crate::io::flags;
use crate::{Error, Float, Precision, Result};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The problem and how to solve it. Each field is also a flag and a JSON key.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// A problem file (default: flow through a unit box, round a cylinder)
    #[arg(value_name = "PROBLEM.toml")]
    #[serde(serialize_with = "flags::readable")]
    pub problem: Option<PathBuf>,
    /// Boundary elements in all; left out, small features get more (default: the file's, or 1025)
    #[arg(long, value_name = "N", value_parser = flags::whole::<usize>)]
    pub elements: Option<usize>,
    /// The iterative method
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub solver: Method,
    /// The relative residual to reach, after diagonal scaling (default: 1e-10, or 1e-5 in f32)
    #[arg(long)]
    pub tolerance: Option<f64>,
    /// Give up after this many iterations (default: 4000 for GMRES, 1000000 for Jacobi)
    #[arg(long, value_name = "N", value_parser = flags::whole::<usize>)]
    pub max_iterations: Option<usize>,
    /// Compute the matrix again for each product, instead of storing it
    #[arg(long)]
    pub matrix_free: bool,
    /// Points along the longer side of the fields
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = flags::whole::<usize>)]
    pub grid: usize,
}

/// An iterative method for the linear system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// GMRES with diagonal scaling
    #[default]
    Gmres,
    /// Jacobi, damped by the largest eigenvalue
    Jacobi,
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

impl Params {
    /// Reads the problem file, or gives the default problem if there is none.
    #[doc(hidden)]
    pub fn load(&self) -> Result<Problem> {
        self.problem.as_deref().map_or_else(|| Ok(Problem::default()), Problem::read)
    }

    pub(super) fn elements(&self, problem: &Problem) -> usize {
        self.elements.or(problem.elements).unwrap_or_else(|| super::spacing::suitable_elements(problem))
    }

    pub(super) fn goal<T: Float>(&self) -> Result<Goal> {
        let tolerance = self.tolerance.unwrap_or(if T::PRECISION == Precision::F32 { 1e-5 } else { 1e-10 });
        require!(tolerance > 0.0 && tolerance < 1.0, "--tolerance must be between 0 and 1, not {tolerance}");
        let iterations =
            self.max_iterations.unwrap_or(if self.solver == Method::Gmres { 4000 } else { 1_000_000 });
        require!(iterations >= 1, "--max-iterations must be at least 1");
        Ok(Goal { tolerance, iterations })
    }

    /// Says what to change after an iteration stopped short of `goal`.
    pub(super) fn not_converged<T: Float>(&self, goal: Goal, iterations: usize, residual: f64) -> Error {
        let gmres = (self.solver == Method::Jacobi).then_some("use --solver gmres");
        let (what, remedies) = if iterations >= goal.iterations {
            ("did not converge", [Some("raise --max-iterations or --tolerance"), gmres, None])
        } else if residual < 1.0 {
            (
                "stalled",
                [
                    Some("raise --tolerance"),
                    (T::PRECISION == Precision::F32).then_some("use --precision f64"),
                    gmres,
                ],
            )
        } else {
            ("diverged", [gmres, Some("use more --elements where boundaries are close together"), None])
        };
        let remedies = remedies.into_iter().flatten().collect::<Vec<_>>().join(", or ");
        Error::Run(format!(
            "the solver {what}: after {iterations} iterations the residual is {residual:.1e}, not {:e}; {remedies}",
            goal.tolerance
        ))
    }
}
