//! The cavity's files: fields, centre lines and the picture.

use super::reference::WHERE_KNOWN;
use super::{Case, Profile, Velocity};
use crate::common::watch::{self, Curve, Published};
use crate::io::picture::{Contours, Picture, Samples, colorous};
use crate::io::vtk::{self, Field, Geometry};
use crate::io::{Folder, npy};
use crate::{Float, Result};
use std::io::{self, Write};

/// Streamlines, as shares of the main vortex's ψ. The negative ones show the corner eddies, which turn
/// the other way and are weaker by orders of magnitude.
const STREAMLINES: [f64; 15] =
    [0.98, 0.92, 0.82, 0.7, 0.56, 0.42, 0.28, 0.15, 0.06, 0.015, -4e-4, -1.5e-3, -5e-3, -0.011, -0.025];

pub fn write<T: Float>(folder: &mut Folder, case: &Case, velocity: Velocity<T>) -> Result<()> {
    let (Velocity { nx, ux, uy }, ny) = (velocity, velocity.ny());
    let psi = velocity.stream_function();
    folder.write("ux.npy", |out| npy::write(out, &[ny, nx], ux))?;
    folder.write("uy.npy", |out| npy::write(out, &[ny, nx], uy))?;
    folder.write("u_centerline.csv", |out| csv(out, "y,u", &velocity.u_centerline()))?;
    folder.write("v_centerline.csv", |out| csv(out, "x,v", &velocity.v_centerline()))?;
    folder.write("cavity.vtk", |out| {
        let h = 1.0 / nx as f64;
        let grid = Geometry::Grid { points: [nx, ny, 1], origin: [h / 2.0, h / 2.0, 0.0], spacing: [h; 3] };
        vtk::write(out, grid, &[Field::Planar("velocity", ux, uy), Field::Scalar("stream_function", &psi)])
    })?;
    picture(case, velocity, &psi, |picture| {
        watch::show(picture, &centre_lines(case, velocity));
        folder.write("cavity.png", |out| picture.write(out))
    })
}

/// Gives a watcher the flow as it stands.
pub fn show<T: Float>(case: &Case, velocity: Velocity<T>) {
    picture(case, velocity, &velocity.stream_function(), |picture| {
        watch::show(picture, &centre_lines(case, velocity))
    });
}

fn centre_lines<T: Float>(case: &Case, velocity: Velocity<T>) -> [Curve; 2] {
    let reference = case.reference();
    let note = reference.is_none().then_some(WHERE_KNOWN);
    [
        Curve {
            title: "Vertical centre line",
            labels: ["y", "u over the lid's speed"],
            points: velocity.u_centerline().0,
            published: reference.map(|found| Published { authors: found.authors, points: found.u }),
            note,
        },
        Curve {
            title: "Horizontal centre line",
            labels: ["x", "v over the lid's speed"],
            points: velocity.v_centerline().0,
            published: reference.map(|found| Published { authors: found.authors, points: found.v }),
            note,
        },
    ]
}

fn csv(out: &mut dyn Write, heading: &str, line: &Profile) -> io::Result<()> {
    writeln!(out, "{heading}")?;
    line.0.iter().try_for_each(|(position, velocity)| writeln!(out, "{position},{velocity}"))
}

fn picture<T: Float, R>(
    case: &Case,
    velocity: Velocity<T>,
    psi: &[T],
    draw: impl FnOnce(&Picture<T>) -> R,
) -> R {
    let &Case { nx, ny, re, .. } = case;
    let mut speed: Vec<T> = velocity.ux.iter().zip(velocity.uy).map(|(&u, &v)| u.hypot(v)).collect();
    speed.iter_mut().zip(case.solid()).filter(|&(_, solid)| solid).for_each(|(speed, _)| *speed = T::nan());
    let main_vortex: f64 = psi.iter().fold(T::zero(), |lowest, &value| lowest.min(value)).into();
    let levels = STREAMLINES.iter().map(|share| share * main_vortex).collect();
    let picture = Picture {
        title: format!("Lid-driven cavity, Re {re}, {nx} × {ny} cells"),
        labels: ["x", "y", "speed over the lid's"],
        x: 0.0..1.0,
        y: 0.0..ny as f64 / nx as f64,
        field: Samples { values: &speed, nx },
        gradient: colorous::VIRIDIS,
        limits: Some(0.0..1.0),
        contours: Some(Contours { of: Samples { values: psi, nx }, levels }),
        lines: Vec::new(),
    };
    draw(&picture)
}
