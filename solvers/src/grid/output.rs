//! A grid's fields on their way out: as `.npy`, HDF5 and VTK files, and as a picture of one plane.

use super::cells::{cell, indices};
use crate::io::picture::{Contours, Gradient, Picture, Samples};
use crate::io::vtk::{self, Field, Geometry};
use crate::io::{Folder, hdf5, npy};
use crate::{Float, Result};
use rayon::prelude::*;

/// A result's name, its units, its shape, and its values in C order.
pub type Dataset<'a, T> = (&'a str, &'a str, &'a [usize], &'a [T]);

/// Axis 0 is x, and varies slowest in the fields.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub shape: &'a [usize],
    /// In metres.
    pub spacing: &'a [f64],
}

impl<'a> Grid<'a> {
    /// The shape in words.
    pub fn extents(self) -> String {
        self.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ")
    }

    fn points(self) -> [usize; 3] {
        std::array::from_fn(|axis| self.shape.get(axis).copied().unwrap_or(1))
    }

    /// Writes each of `arrays` as a `.npy` file, and all of them into `result.h5`. That also gets the positions of the
    /// `sensors`, and whatever `annotate` adds.
    pub fn write_arrays<T: Float>(
        self,
        folder: &mut Folder,
        arrays: &[Dataset<T>],
        sensors: &[usize],
        annotate: &dyn Fn(&mut hdf5::Writer),
    ) -> Result<()> {
        for &(name, _, shape, values) in arrays {
            folder.write(&format!("{name}.npy"), |out| npy::write(out, shape, values))?;
        }
        folder.write("result.h5", |out| {
            let mut file = hdf5::Writer::new(self.spacing);
            arrays.iter().for_each(|&(name, units, shape, values)| file.add(name, units, shape, values));
            annotate(&mut file);
            let position = |&cell| {
                indices(cell, self.shape).into_iter().zip(self.spacing).map(|(index, dx)| index as f64 * dx)
            };
            let positions: Vec<_> = sensors.iter().flat_map(position).collect();
            file.add("sensor_positions", "m", &[sensors.len(), self.shape.len()], &positions);
            file.finish(out)
        })
    }

    pub fn write_vtk<T: Float>(self, folder: &mut Folder, name: &str, fields: &[(&str, &[T])]) -> Result<()> {
        let points = self.points();
        let spacing = std::array::from_fn(|axis| *self.spacing.get(axis).unwrap_or(&self.spacing[0]));
        let turned: Vec<_> = fields.iter().map(|(_, field)| self.x_fastest(field)).collect();
        let fields: Vec<_> =
            fields.iter().zip(&turned).map(|((name, _), values)| Field::Scalar(name, values)).collect();
        folder
            .write(name, |out| vtk::write(out, Geometry::Grid { points, origin: [0.0; 3], spacing }, &fields))
    }

    /// The plane of constant z through the cell in which `field` has its greatest `measure`.
    pub fn plane_through<T: Float>(self, field: &[T], measure: fn(T) -> T) -> Plane<'a> {
        let value = |cell: &usize| -> f64 { measure(field[*cell]).into() };
        let greatest = (0..field.len()).max_by(|a, b| value(a).total_cmp(&value(b))).unwrap_or(0);
        Plane { grid: self, z: indices(greatest, self.shape)[2] }
    }

    fn x_fastest<T: Float>(self, field: &[T]) -> Vec<T> {
        let [nx, ny, nz] = self.points();
        let value = |position| {
            let [z, y, x] = indices(position, &[nz, ny, nx]);
            field[cell([x, y, z], &[nx, ny, nz])]
        };
        (0..field.len()).into_par_iter().map(value).collect()
    }
}

pub struct Plane<'a> {
    grid: Grid<'a>,
    z: usize,
}

impl Plane<'_> {
    /// Its cells, with x varying fastest.
    pub fn cells(&self) -> impl Iterator<Item = usize> {
        let (points @ [nx, ny, _], z) = (self.grid.points(), self.z);
        (0..nx * ny).map(move |position| cell([position % nx, position / nx, z], &points))
    }

    /// The `values` and the field that is `outlined` at a level are for those cells. `moment` says when the picture was
    /// taken, and `note` ends its title.
    pub fn picture<'a, T: Float>(
        &self,
        [moment, note]: [&str; 2],
        (label, gradient): (&'a str, Gradient),
        values: &'a [T],
        outlined: Option<(&'a [T], f64)>,
    ) -> Picture<'a, T> {
        let (Grid { shape, spacing }, [nx, _, nz]) = (self.grid, self.grid.points());
        let millimetres = |axis: usize, cells: f64| 1e3 * spacing[axis] * cells;
        let edges = |axis: usize| millimetres(axis, -0.5)..millimetres(axis, shape[axis] as f64 - 0.5);
        let place =
            if nz > 1 { format!(", z = {:.1} mm", millimetres(2, self.z as f64)) } else { String::new() };
        let is_line = shape.len() == 1;
        Picture {
            title: format!("{} cells after {moment}{place}{note}", self.grid.extents()),
            labels: ["x (mm)", if is_line { "" } else { "y (mm)" }, label],
            x: edges(0),
            y: if is_line { 0.0..millimetres(0, nx as f64 / 4.0) } else { edges(1) },
            field: Samples { values, nx },
            gradient,
            limits: None,
            contours: outlined
                .map(|(values, level)| Contours { of: Samples { values, nx }, levels: vec![level] }),
            lines: Vec::new(),
        }
    }
}
