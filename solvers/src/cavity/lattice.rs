//! The D2Q9 lattice Boltzmann method with BGK collision: populations in, populations one step later out.
//!
//! ```text
//! 6 2 5
//! 3 0 1      the nine directions, with y upwards
//! 7 4 8
//! ```
//!
//! A population is stored as f − w·ρ₀, its departure from the fluid at rest, which keeps the digits of an
//! `f32` for the flow itself.

use super::Grid;
use hetdsl::{Real, offload};

pub const Q: usize = 9;
pub const CX: [isize; Q] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
pub const CY: [isize; Q] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
pub const OPPOSITE: [usize; Q] = [0, 3, 4, 1, 2, 7, 8, 5, 6];
pub const W: [f64; Q] = [4. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 36., 1. / 36., 1. / 36., 1. / 36.];

/// The constants of a flow, in lattice units.
#[derive(Clone, Copy)]
pub struct Fluid<T> {
    /// The rate of relaxation, 1/τ.
    pub omega: T,
    /// The density at rest.
    pub rho0: T,
    /// The lid's speed in +x.
    pub lid: T,
}

/// The density less ρ₀, and the velocity.
#[offload(routine)]
fn moments<T: Real>(f: [T; Q], rho0: T) -> (T, T, T) {
    let excess = f[0] + (f[1] + f[2] + f[3] + f[4]) + (f[5] + f[6] + f[7] + f[8]);
    let ux = ((f[1] + f[5] + f[8]) - (f[3] + f[6] + f[7])) / (rho0 + excess);
    let uy = ((f[2] + f[5] + f[6]) - (f[4] + f[7] + f[8])) / (rho0 + excess);
    (excess, ux, uy)
}

/// Relaxes a cell's populations towards their equilibrium.
#[offload(routine)]
pub fn collide<T: Real>(mut f: [T; Q], omega: T, rho0: T) -> [T; Q] {
    let (excess, ux, uy) = moments(f, rho0);
    let (rho, uu) = (rho0 + excess, ux * ux + uy * uy);
    for q in 0..Q {
        let cu = T::of(CX[q] as f64) * ux + T::of(CY[q] as f64) * uy;
        let expansion = T::of(3.0) * cu + (T::of(4.5) * cu * cu - T::of(1.5) * uu);
        let equilibrium = T::of(W[q]) * (excess + rho * expansion);
        f[q] = f[q] + omega * (equilibrium - f[q]);
    }
    f
}

/// One time step, which reads and writes each population once.
#[offload]
pub fn stream_and_collide<T: Real>(from: &[T], to: &mut [T], grid: Grid, fluid: Fluid<T>) {
    let Grid { nx, ny, pitch, plane } = grid;
    let Fluid { omega, rho0, lid } = fluid;
    for y in 0..ny {
        for x in 0..nx {
            let cell = y * pitch + x;

            // Streaming: each population arrives from the neighbour behind it.
            let mut f = [T::zero(); Q];
            for q in 0..Q {
                f[q] = from[((q * plane + cell) as isize - CY[q] * pitch as isize - CX[q]) as usize];
            }

            // Halfway bounce-back: where that neighbour is a wall, the cell's own population returns.
            // The two corner links belong to the side walls, which is the more accurate choice.
            if x == 0 || x == nx - 1 || y == 0 || y == ny - 1 {
                for q in 1..Q {
                    let side = (CX[q] == 1 && x == 0) || (CX[q] == -1 && x == nx - 1);
                    if side || (CY[q] == 1 && y == 0) {
                        f[q] = from[OPPOSITE[q] * plane + cell];
                    } else if CY[q] == -1 && y == ny - 1 {
                        let push = T::of(6.0 * W[q] * CX[q] as f64) * rho0 * lid;
                        f[q] = from[OPPOSITE[q] * plane + cell] + push;
                    }
                }
            }

            let f = collide(f, omega, rho0);
            for q in 0..Q {
                to[q * plane + cell] = f[q];
            }
        }
    }
}

/// Overwrites `ux` and `uy`, which are ny × nx, with the velocity over the lid's. Returns the largest
/// change in them, or `None` if the flow is anywhere faster than sound or not a number.
#[offload]
pub fn update_velocity<T: Real>(
    populations: &[T],
    ux: &mut [T],
    uy: &mut [T],
    grid: Grid,
    fluid: Fluid<T>,
) -> Option<T> {
    let Grid { nx, ny, pitch, plane } = grid;
    let Fluid { rho0, lid, .. } = fluid;
    let mut change = T::zero();
    let mut subsonic = true;
    for y in 0..ny {
        for x in 0..nx {
            let mut f = [T::zero(); Q];
            for q in 0..Q {
                f[q] = populations[q * plane + y * pitch + x];
            }
            let (_, u, v) = moments(f, rho0);
            let k = y * nx + x;
            subsonic &= u * u + v * v < T::of(1.0 / 3.0);
            change = change.max((u / lid - ux[k]).abs().max((v / lid - uy[k]).abs()));
            ux[k] = u / lid;
            uy[k] = v / lid;
        }
    }
    subsonic.then_some(change)
}
