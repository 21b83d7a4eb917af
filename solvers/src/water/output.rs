//! The files of a force calculation: the forces, the atoms for ParaView, and a picture of a slab of them.

use super::System;
use crate::common::watch;
use crate::io::picture::{Picture, Samples, colorous};
use crate::io::vtk::{self, Field, Geometry};
use crate::io::{Folder, npy};
use crate::{Float, Result};
use std::borrow::Cow;
use std::io::{self, Write};

/// The slab's thickness, and its greatest width, in Å. In a wider one atoms would be too small to see.
const SLAB: (f64, f64) = (5.0, 60.0);
const PIXELS: usize = 640;

/// `file_order` is that of [`Loaded`](super::Loaded).
pub fn write<T: Float>(
    folder: &mut Folder,
    system: &System,
    forces: &[[T; 3]],
    file_order: Option<&[usize]>,
) -> Result<()> {
    let listed = in_order(forces, file_order);
    folder.write("forces.npy", |out| npy::write(out, &[forces.len(), 3], listed.as_flattened()))?;
    folder.write("water.vtk", |out| {
        let rounded = |values: &[f64]| values.iter().copied().map(T::of).collect::<Vec<_>>();
        let fields = [
            Field::Vector("force", listed.as_flattened()),
            Field::Scalar("charge", &rounded(&in_order(&system.charges, file_order))),
        ];
        vtk::write(
            out,
            Geometry::Points(&rounded(in_order(&system.positions, file_order).as_flattened())),
            &fields,
        )
    })?;
    folder.write("water.png", |out| picture(out, system, forces))
}

fn in_order<'a, V: Copy>(values: &'a [V], order: Option<&[usize]>) -> Cow<'a, [V]> {
    order.map_or(values.into(), |order| order.iter().map(|&atom| values[atom]).collect())
}

/// Atoms are balls seen from above, coloured by the force on them.
fn picture<T: Float>(out: &mut dyn Write, system: &System, forces: &[[T; 3]]) -> io::Result<()> {
    let (positions, [low, high]) = (&system.positions, system.bounds());
    let width = ((high[0] - low[0]).max(high[1] - low[1]) + 2.0).min(SLAB.1);
    // The view is round the atom nearest the middle, so it is never empty.
    let off_centre = |p: &[f64; 3]| (0..3).map(|k| (p[k] - (low[k] + high[k]) / 2.0).powi(2)).sum::<f64>();
    let centre =
        positions.iter().min_by(|a, b| off_centre(a).total_cmp(&off_centre(b))).expect("there are atoms");
    let corner =
        [0, 1].map(|k| if width < SLAB.1 { (low[k] + high[k]) / 2.0 } else { centre[k] } - width / 2.0);

    let (mut values, mut heights) =
        (vec![f64::NAN; PIXELS * PIXELS], vec![f64::NEG_INFINITY; PIXELS * PIXELS]);
    let pixel = width / PIXELS as f64;
    for (i, &[x, y, z]) in positions.iter().enumerate() {
        if (positions[i - i % 3][2] - centre[2]).abs() > SLAB.0 / 2.0 {
            continue;
        }
        let radius = if system.charges[i] < 0.0 { 0.7 } else { 0.42 };
        let force = forces[i].iter().map(|&f| f.into().powi(2)).sum::<f64>().sqrt();
        let (x, y) = (x - corner[0], y - corner[1]);
        let covered =
            |at: f64| ((at - radius) / pixel) as usize..(((at + radius) / pixel).ceil() as usize).min(PIXELS);
        for (row, column) in covered(y).flat_map(|row| covered(x).map(move |column| (row, column))) {
            let aside = ((column as f64 + 0.5) * pixel - x).hypot((row as f64 + 0.5) * pixel - y);
            let (k, height) = (row * PIXELS + column, z + (radius * radius - aside * aside).sqrt());
            if aside < radius && height > heights[k] {
                (values[k], heights[k]) = (force, height);
            }
        }
    }
    let picture = Picture {
        title: format!("{} atoms of water: a {} Å slab at z = {:.1} Å", positions.len(), SLAB.0, centre[2]),
        labels: ["x (Å)", "y (Å)", "force (kcal/mol/Å)"],
        x: corner[0]..corner[0] + width,
        y: corner[1]..corner[1] + width,
        field: Samples { values: &values, nx: PIXELS },
        gradient: colorous::PLASMA,
        limits: None,
        contours: None,
        lines: Vec::new(),
    };
    watch::show(&picture, &[]);
    picture.write(out)
}
