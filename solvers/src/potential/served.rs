//! What the service needs to know of this solver.

use super::grid::Grid;
use super::{Params, Problem, algebra, solve, storage};
use crate::serve::{MAX_ELEMENTS, Served, at_most, grid_fits};
use crate::{Float, Kernels, Result};

impl Served for Params {
    const SIZE: &str = "elements";
    const SOURCES: &[(&str, &str)] = &[
        ("potential/algebra.rs", include_str!("algebra.rs")),
        ("potential/integrals.rs", include_str!("integrals.rs")),
    ];

    fn admit<T: Float>(&self, kernels: Kernels) -> Result<()> {
        let problem = self.load()?;
        let elements = self.elements(&problem);
        at_most("elements", elements, MAX_ELEMENTS)?;
        grid_fits(&[("grid", self.grid); 2])?;
        self.goal::<T>()?;
        Grid::new(&problem.mesh(elements)?, self.grid)?;
        storage::<T>(elements, self, kernels).map(drop)
    }

    fn demonstrate() -> Result<()> {
        // With rows as long as the default case's, since the compiler maps short ones otherwise.
        let n = Self::default().elements(&Problem::default());
        algebra::product::<f64>(&vec![0.0; n * n], &vec![0.0; n], &mut vec![0.0; n]);
        let mesh = Problem::default().mesh(50)?;
        solve::<f64>(&mesh, &Self::default(), Kernels::SingleSource)?.at(&[[0.5, 0.8]; 64]);
        Ok(())
    }
}
