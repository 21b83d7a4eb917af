//! The files of a boundary-element run: the boundary's values, fields on a grid, and pictures.

use super::drawing::Drawing;
use super::grid::Grid;
use super::mesh::Units;
use super::{Problem, Solution};
use crate::io::vtk::{self, Field, Geometry};
use crate::io::{Folder, npy};
use crate::{Float, Result};
use std::io::{self, Write};

pub fn write<T: Float>(
    folder: &mut Folder,
    problem: &Problem,
    solution: &Solution<T>,
    grid: &Grid,
) -> Result<()> {
    let [nx, ny] = grid.cells;
    let field = solution.at(&(0..nx * ny).map(|cell| grid.centre(cell)).collect::<Vec<_>>());
    let [u, ux, uy] = [0, 1, 2].map(|k| field.iter().map(|values| values[k]).collect::<Vec<_>>());
    let cp: Vec<_> = field.iter().map(|&[_, ux, uy]| 1.0 - (ux.hypot(uy) / problem.speed).powi(2)).collect();

    folder.write("boundary.csv", |out| boundary(out, solution))?;
    // Beside a large offset, `f32` would round away the variation that it has just computed.
    let Units { offset, potential, .. } = solution.mesh.units();
    let write_fields = if offset.abs() > 16.0 * potential { fields::<f64> } else { fields::<T> };
    write_fields(folder, grid, [&u, &ux, &uy, &cp])?;

    let drawing = Drawing::new(&problem.title, solution, grid, &u);
    folder.write("potential.png", |out| drawing.potential(out))?;
    folder.write("cp.png", |out| drawing.pressure(out, &cp))
}

fn fields<T: Float>(folder: &mut Folder, grid: &Grid, fields: [&[f64]; 4]) -> Result<()> {
    let [nx, ny] = grid.cells;
    let [u, ux, uy, cp] = fields.map(|field| field.iter().copied().map(T::of).collect::<Vec<_>>());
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
    })
}

fn boundary<T>(out: &mut dyn Write, Solution { mesh, u, q, .. }: &Solution<T>) -> io::Result<()> {
    writeln!(out, "x,y,u,q")?;
    let middles = mesh.panels().iter().map(|panel| panel.middle());
    middles.zip(u.iter().zip(q)).try_for_each(|([x, y], (u, q))| writeln!(out, "{x:?},{y:?},{u:?},{q:?}"))
}
