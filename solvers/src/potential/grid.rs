//! The points at which fields are given: a mesh and a resolution in, a regular grid over its bounds out.

use super::Mesh;
use super::plane::{self, Point};
use crate::Result;
use crate::common::{memory, require};

/// Equal cells over the domain's bounds. Fields are given at their centres, with x varying fastest.
pub struct Grid {
    bounds: [Point; 2],
    pub cells: [usize; 2],
}

impl Grid {
    /// With `longer` cells along the longer side.
    pub fn new(mesh: &Mesh, longer: usize) -> Result<Self> {
        require!(longer >= 2, "--grid must be at least 2");
        let bounds @ [low, high] = mesh.bounds();
        let cells =
            [0, 1].map(|k| (longer as f64 * (high[k] - low[k]) / plane::size(bounds)).round().max(2.0));
        let values = size_of::<f64>() as f64 * cells[0] * cells[1];
        memory::require(&[2.0 * values, 3.0 * values], 16.0 * values)?;
        Ok(Self { bounds, cells: cells.map(|cells| cells as usize) })
    }

    pub fn range(&self, axis: usize) -> [f64; 2] {
        self.bounds.map(|corner| corner[axis])
    }

    pub fn spacing(&self) -> [f64; 2] {
        [0, 1].map(|k| (self.bounds[1][k] - self.bounds[0][k]) / self.cells[k] as f64)
    }

    pub fn centre(&self, cell: usize) -> Point {
        let indices = [cell % self.cells[0], cell / self.cells[0]];
        [0, 1].map(|k| self.bounds[0][k] + (indices[k] as f64 + 0.5) * self.spacing()[k])
    }
}
