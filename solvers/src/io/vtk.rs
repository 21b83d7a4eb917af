//! Fields as legacy binary VTK files, which ParaView and VisIt open.

use crate::{Float, Precision};
use std::io::{self, Write};

/// Where a file's values are.
pub enum Geometry<'a, T> {
    /// A regular grid, with x varying fastest. An axis that is not used has one point.
    Grid { points: [usize; 3], origin: [f64; 3], spacing: [f64; 3] },
    /// Separate points, as x, y and z for each in turn.
    Points(&'a [T]),
}

/// A named value at every point.
pub enum Field<'a, T> {
    /// One number a point.
    Scalar(&'a str, &'a [T]),
    /// A vector in the plane, as an array for x and one for y.
    Planar(&'a str, &'a [T], &'a [T]),
    /// A vector, as x, y and z for each point in turn.
    Vector(&'a str, &'a [T]),
}

/// Writes one file. Names must have no spaces.
pub fn write<T: Float>(out: &mut dyn Write, geometry: Geometry<T>, fields: &[Field<T>]) -> io::Result<()> {
    let real = T::C_NAME;
    writeln!(out, "# vtk DataFile Version 3.0\nhetsolve\nBINARY")?;
    let count = match geometry {
        Geometry::Grid { points: [nx, ny, nz], origin: [x, y, z], spacing: [dx, dy, dz] } => {
            writeln!(out, "DATASET STRUCTURED_POINTS\nDIMENSIONS {nx} {ny} {nz}")?;
            writeln!(out, "ORIGIN {x} {y} {z}\nSPACING {dx} {dy} {dz}")?;
            nx * ny * nz
        }
        Geometry::Points(coordinates) => {
            let count = coordinates.len() / 3;
            writeln!(out, "DATASET POLYDATA\nPOINTS {count} {real}")?;
            numbers(out, coordinates.iter().copied())?;
            // Points that belong to no cell are not drawn.
            writeln!(out, "VERTICES 1 {}", count + 1)?;
            [count].into_iter().chain(0..count).try_for_each(|n| out.write_all(&(n as u32).to_be_bytes()))?;
            writeln!(out)?;
            count
        }
    };
    writeln!(out, "POINT_DATA {count}")?;
    fields.iter().try_for_each(|field| match *field {
        Field::Scalar(name, values) => {
            writeln!(out, "SCALARS {name} {real} 1\nLOOKUP_TABLE default")?;
            numbers(out, values.iter().copied())
        }
        Field::Planar(name, x, y) => {
            writeln!(out, "VECTORS {name} {real}")?;
            numbers(out, x.iter().zip(y).flat_map(|(&x, &y)| [x, y, T::zero()]))
        }
        Field::Vector(name, values) => {
            writeln!(out, "VECTORS {name} {real}")?;
            numbers(out, values.iter().copied())
        }
    })
}

/// The format is big-endian.
fn numbers<T: Float>(out: &mut dyn Write, mut values: impl Iterator<Item = T>) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    values.try_for_each(|value| match T::PRECISION {
        Precision::F32 => out.write_all(&(value.into() as f32).to_be_bytes()),
        Precision::F64 => out.write_all(&value.into().to_be_bytes()),
    })?;
    writeln!(out)?;
    out.flush()
}
