//! The twins' OpenCL C, and what it must be told of a case.

use crate::Float;
use crate::cavity::lattice::{Fluid, push};
use crate::cavity::{Grid, Streaming};

pub const FUSED_GROUP: [usize; 2] = [128, 1];

pub fn source(streaming: Streaming) -> String {
    let own = match streaming {
        Streaming::TwoArrays => include_str!("fused.cl"),
        Streaming::LocalRows => include_str!("rows.cl"),
        Streaming::LocalTiles => include_str!("tiles.cl"),
        Streaming::InPlace => include_str!("in_place.cl"),
    };
    [include_str!("shared.cl"), own].concat()
}

/// The arrays begin at the cavity's row `first_row`.
pub fn constants(
    grid: Grid,
    first_row: usize,
    has_obstacles: bool,
    group: [usize; 2],
) -> [(&'static str, usize); 8] {
    [
        ("NX", grid.nx),
        ("NY", grid.ny),
        ("PITCH", grid.pitch),
        ("PLANE", grid.plane),
        ("FIRST_ROW", first_row),
        ("OBSTACLES", has_obstacles.into()),
        ("WIDTH", group[0]),
        ("HEIGHT", group[1]),
    ]
}

/// The last arguments of every kernel.
pub fn fluid_arguments<T: Float>(fluid: Fluid<T>) -> [T; 4] {
    [fluid.omega_even, fluid.omega_odd, fluid.rho0, push(8, fluid)]
}
