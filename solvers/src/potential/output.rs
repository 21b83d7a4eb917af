//! The files of a boundary-element run: the boundary's values, fields on a grid, and pictures.

use super::plane::{self, Point};
use super::{Mesh, Problem, Solution};
use crate::common::{memory, require};
use crate::io::picture::{Contours, Line, Picture, Samples, colorous};
use crate::io::vtk::{self, Field, Geometry};
use crate::io::{Folder, npy};
use crate::{Float, Result};
use std::io::{self, Write};

const EQUIPOTENTIALS: usize = 30;

/// Equal cells over the domain's bounds. Fields are given at their centres, with x varying fastest.
pub struct Grid {
    bounds: [Point; 2],
    cells: [usize; 2],
}

impl Grid {
    /// With `longer` cells along the longer side.
    pub fn new(mesh: &Mesh, longer: usize) -> Result<Self> {
        require!(longer >= 2, "--grid must be at least 2");
        let bounds @ [low, high] = mesh.bounds();
        let cells =
            [0, 1].map(|k| (longer as f64 * (high[k] - low[k]) / plane::size(bounds)).round().max(2.0));
        let values = size_of::<f64>() as f64 * cells[0] * cells[1];
        memory::require(&[2.0 * values, 3.0 * values], 12.0 * values)?;
        Ok(Self { bounds, cells: cells.map(|cells| cells as usize) })
    }

    pub fn range(&self, axis: usize) -> [f64; 2] {
        self.bounds.map(|corner| corner[axis])
    }

    fn spacing(&self) -> [f64; 2] {
        [0, 1].map(|k| (self.bounds[1][k] - self.bounds[0][k]) / self.cells[k] as f64)
    }

    fn centre(&self, cell: usize) -> Point {
        let indices = [cell % self.cells[0], cell / self.cells[0]];
        [0, 1].map(|k| self.bounds[0][k] + (indices[k] as f64 + 0.5) * self.spacing()[k])
    }
}

pub fn write<T: Float>(
    folder: &mut Folder,
    problem: &Problem,
    solution: &Solution<T>,
    grid: &Grid,
) -> Result<()> {
    let [nx, ny] = grid.cells;
    let field = solution.at(&(0..nx * ny).map(|cell| grid.centre(cell)).collect::<Vec<_>>());
    let [u, ux, uy] = [0, 1, 2].map(|k| field.iter().map(|values| T::of(values[k])).collect::<Vec<_>>());
    let bernoulli = |&[_, ux, uy]: &[f64; 3]| T::of(1.0 - (ux.hypot(uy) / problem.speed).powi(2));
    let cp: Vec<T> = field.iter().map(bernoulli).collect();

    folder.write("boundary.csv", |out| boundary(out, solution))?;
    for (name, values) in [("potential.npy", &u), ("ux.npy", &ux), ("uy.npy", &uy), ("cp.npy", &cp)] {
        folder.write(name, |out| npy::write(out, &[ny, nx], values))?;
    }
    folder.write("potential.vtk", |out| {
        let ([x, y], [dx, dy]) = (grid.centre(0), grid.spacing());
        let geometry = Geometry::Grid { points: [nx, ny, 1], origin: [x, y, 0.0], spacing: [dx, dy, dx] };
        vtk::write(
            out,
            geometry,
            &[Field::Scalar("potential", &u), Field::Planar("velocity", &ux, &uy), Field::Scalar("cp", &cp)],
        )
    })?;

    let [low, high] = [f64::min, f64::max].map(|pick| solution.u.iter().copied().reduce(pick).unwrap_or(0.0));
    // Level lines of a constant would only trace its rounding errors.
    let count = if high - low > 1e-4 * high.abs() { EQUIPOTENTIALS } else { 0 };
    let levels: Vec<_> = (0..count).map(|k| low + (high - low) * (k as f64 + 0.5) / count as f64).collect();
    let pictures = [
        ("potential.png", "potential", &u, colorous::VIRIDIS, None),
        ("cp.png", "pressure coefficient", &cp, colorous::MAGMA, without_corners(&cp)),
    ];
    pictures.into_iter().try_for_each(|(name, label, values, gradient, limits)| {
        let [x, y] = [0, 1].map(|axis| grid.range(axis)).map(|[low, high]| low..high);
        let picture = Picture {
            title: format!("{}, {} elements", problem.title, solution.u.len()),
            labels: ["x", "y", label],
            x,
            y,
            field: Samples { values, nx },
            gradient,
            limits,
            contours: Some(Contours { of: Samples { values: &u, nx }, levels: levels.clone() }),
            lines: outlines(solution.mesh),
        };
        folder.write(name, |out| picture.write(out))
    })
}

fn boundary<T>(out: &mut dyn Write, Solution { mesh, u, q, .. }: &Solution<T>) -> io::Result<()> {
    writeln!(out, "x,y,u,q")?;
    let middles = mesh.panels().iter().map(|panel| panel.middle());
    middles.zip(u.iter().zip(q)).try_for_each(|([x, y], (u, q))| writeln!(out, "{x:?},{y:?},{u:?},{q:?}"))
}

/// The speed is infinite at a sharp corner, so the lowest few pressures are left off the colour bar.
fn without_corners<T: Float>(cp: &[T]) -> Option<std::ops::Range<f64>> {
    let mut finite: Vec<f64> =
        cp.iter().map(|&value| value.into()).filter(|value: &f64| value.is_finite()).collect();
    finite.sort_by(f64::total_cmp);
    finite.get(finite.len() / 500).map(|&lowest| lowest..1.0).filter(|range| range.end - range.start > 1e-9)
}

fn outlines(mesh: &Mesh) -> Vec<Line> {
    let outline = |panels: &[super::Panel]| {
        let corners = panels.iter().chain(&panels[..1]).map(|panel| panel.ends()[0].into());
        Line { colour: [0; 3], points: corners.collect() }
    };
    mesh.loops.iter().map(|range| outline(&mesh.panels()[range.clone()])).collect()
}
