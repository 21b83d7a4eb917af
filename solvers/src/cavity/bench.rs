//! The cavity's row of the comparison: one time step in `f32`.

use super::lattice::{self, CX, CY, Fluid, OPPOSITE, Q, W};
use super::twin::{self, Twin};
use super::{Grid, Params};
use crate::Result;
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::Buffer;
use rayon::prelude::*;

/// The present populations and room for the next.
struct State([Buffer<f32>; 2]);

impl State {
    /// A flow that differs from cell to cell, so that a few steps try every link and wall.
    fn stirred(grid: Grid) -> Self {
        let mut now = vec![0.0; Q * grid.plane];
        now.par_chunks_mut(grid.plane).enumerate().for_each(|(q, plane)| {
            for (y, row) in plane.chunks_mut(grid.pitch).take(grid.ny).enumerate() {
                (0..grid.nx).for_each(|x| row[x] = 1e-4 * ((7 * x + 13 * y + 5 * q) % 31) as f32);
            }
        });
        Self([Buffer::from(now), Buffer::filled(0.0, Q * grid.plane)])
    }

    fn step<R>(&mut self, step: impl FnOnce(&Buffer<f32>, &mut Buffer<f32>) -> R) -> R {
        let [now, next] = &mut self.0;
        let outcome = step(now, next);
        self.0.swap(0, 1);
        outcome
    }
}

fn with_rayon(from: &[f32], to: &mut [f32], grid: Grid, fluid: Fluid<f32>) {
    let (Grid { nx, ny, pitch, plane }, Fluid { omega, rho0, lid }) = (grid, fluid);
    let mut planes: Vec<_> = to.chunks_mut(plane).map(|plane| plane.chunks_mut(pitch)).collect();
    let mut next_row = |q: usize| planes[q].next().expect("a plane has ny rows");
    let rows: Vec<[&mut [f32]; Q]> = (0..ny).map(|_| std::array::from_fn(&mut next_row)).collect();
    rows.into_par_iter().enumerate().for_each(|(y, rows)| {
        let upstream: [&[f32]; Q] = std::array::from_fn(|q| {
            &from[(q * plane + y * pitch).wrapping_add_signed(-CY[q] * pitch as isize - CX[q])..][..nx]
        });
        for x in 0..nx {
            let mut f: [f32; Q] = std::array::from_fn(|q| upstream[q][x]);
            if x == 0 || x == nx - 1 || y == 0 || y == ny - 1 {
                for q in 1..Q {
                    let returned = from[OPPOSITE[q] * plane + y * pitch + x];
                    if (CX[q] == 1 && x == 0) || (CX[q] == -1 && x == nx - 1) || (CY[q] == 1 && y == 0) {
                        f[q] = returned;
                    } else if CY[q] == -1 && y == ny - 1 {
                        f[q] = returned + (6.0 * W[q] * CX[q] as f64) as f32 * rho0 * lid;
                    }
                }
            }
            let f = lattice::collide(f, omega, rho0);
            (0..Q).for_each(|q| rows[q][x] = f[q]);
        }
    });
}

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, cells) = (setup.size, (setup.size as f64).powi(2));
    let populations = (Q * size_of::<f32>()) as f64 * cells;
    setup.require_memory(&[], &[populations; 2])?;
    let (grid, fluid) = (Grid::new(n, n), Fluid::new(&Params { nx: n, re: n as f64, ..Params::default() }));
    let streaming = Work::streaming(format!("{n}² f32"), 2.0 * populations);
    let work = Work { amount: (cells, "LUP"), extra_runs: 2, ..streaming };
    let mut case = Case::new(setup, work, || Ok(State::stirred(grid)), |a, b| difference(&a.0[0], &b.0[0]));

    let numerics = |names| lines::functions(include_str!("lattice.rs"), names);
    case.offloaded(numerics(&["moments", "collide", "stream_and_collide"]), move |state| {
        state.step(|now, next| lattice::stream_and_collide(now, next, grid, fluid));
    })?;
    let lines =
        numerics(&["moments", "collide"]) + lines::functions(include_str!("bench.rs"), &["with_rayon"]);
    case.rayon(lines, move |state| state.step(|now, next| with_rayon(now, next, grid, fluid)))?;
    case.hand_written("fused", lines::file(twin::SOURCE), || {
        let twin = Twin::new(grid, fluid)?;
        Ok(move |state: &mut State| state.step(|now, next| twin.stream_and_collide(now, next)))
    })?;
    Ok(case.finish())
}
