//! The cavity's rows of the comparison: one time step in `f32`, between two arrays and in place. On two OpenCL
//! devices the twins are the ways to partition the cavity.

use super::in_place::Slots;
use super::lattice::{self, CX, CY, Fluid, OPPOSITE, Q};
use super::stepper::Stepper;
use super::twin::{Halves, Pair, Partition};
use super::{Grid, Params, Streaming, twin};
use crate::compare::case::{Case, Kind, Setup, Versions, Work, difference};
use crate::compare::lines;
use crate::io::checkpoint::Defaults;
use crate::{Kernels, Result};
use hetdsl::Device;
use rayon::prelude::*;
use std::rc::Rc;

const TWINS: [(Streaming, &str); 4] = [
    (Streaming::TwoArrays, "fused"),
    (Streaming::LocalRows, "local rows"),
    (Streaming::LocalTiles, "local tiles"),
    (Streaming::InPlace, "in place"),
];

const PARTITIONS: [(Partition, &str); 3] =
    [(Partition::SubBuffers, "sub-buffers"), (Partition::Copies, "copies"), (Partition::Offsets, "offsets")];

/// Each version has arrays of its own kind, so it makes its state at its first run.
#[derive(Default)]
struct State {
    whole: Option<Stepper<f32>>,
    halves: Option<Halves>,
}

impl State {
    /// The rows of each plane in turn, without their padding.
    fn populations(&self) -> Option<Vec<f32>> {
        let Some(Stepper { grid, now, .. }) = &self.whole else {
            return self.halves.as_ref()?.populations().ok();
        };
        let now = &now[..];
        Some(grid.rows(Q).map(|row| &now[row]).collect::<Vec<_>>().concat())
    }
}

/// A flow that differs from cell to cell, so that a few steps try every link and wall.
fn stirred(case: &super::Case, streaming: Streaming, kernels: Kernels) -> Result<Stepper<f32>> {
    let mut stepper = Stepper::new(case, streaming, kernels)?;
    let grid = stepper.grid;
    stepper.now.par_chunks_mut(grid.plane).enumerate().for_each(|(q, plane)| {
        for (y, row) in plane.chunks_mut(grid.pitch).take(grid.ny).enumerate() {
            (0..grid.nx).for_each(|x| row[x] = 1e-4 * ((7 * x + 13 * y + 5 * q) % 31) as f32);
        }
    });
    Ok(stepper)
}

fn with_rayon(from: &[f32], to: &mut [f32], grid: Grid, fluid: Fluid<f32>) {
    let Grid { nx, ny, pitch, plane } = grid;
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
                    if lattice::from_wall(q, x, y, nx) {
                        f[q] = returned;
                    } else if CY[q] == -1 && y == ny - 1 {
                        f[q] = returned + lattice::push(q, fluid);
                    }
                }
            }
            let f = lattice::collide(f, fluid);
            (0..Q).for_each(|q| rows[q][x] = f[q]);
        }
    });
}

pub fn versions(setup: &Setup) -> Result<Versions> {
    compared(setup, Streaming::TwoArrays, &TWINS)
}

pub fn in_place(setup: &Setup) -> Result<Versions> {
    compared(setup, Streaming::InPlace, &TWINS[3..])
}

fn compared(setup: &Setup, streaming: Streaming, twins: &[(Streaming, &str)]) -> Result<Versions> {
    let (n, cells) = (setup.size, (setup.size as f64).powi(2));
    let populations = (Q * size_of::<f32>()) as f64 * cells;
    setup.require_memory(&[], &[populations; 3])?;
    let params = Params { nx: Some(n), re: n as f64, ..Params::default() };
    let cavity = Rc::new(super::Case::new(&params, Defaults::Current)?);
    let moving = Work::streaming(format!("{n}² f32"), 2.0 * populations);
    // Results are compared after an even number of steps, when they lie alike.
    let work = Work { amount: (cells, "LUP"), extra_runs: 3, ..moving };
    let differ = |a: &State, b: &State| match (a.populations(), b.populations()) {
        (Some(a), Some(b)) if a == b => 0.0,
        (Some(a), Some(b)) => difference(&a, &b),
        _ => f64::INFINITY,
    };
    let mut case = Case::new(setup, work, || Ok(State::default()), differ);

    let numerics = |names| lines::functions(include_str!("lattice.rs"), names);
    let cell = numerics(&["moments", "collide", "from_wall", "push"]);
    let single_source = match streaming {
        Streaming::InPlace => cell + numerics(&["from_obstacle"]) + lines::file(include_str!("in_place.rs")),
        _ => cell + numerics(&["from_obstacle", "stream_and_collide"]),
    };
    let seq: Device = "seq".parse()?;
    let mut versions =
        [Kind::Serial, Kind::SingleSource].map(|kind| (kind, "", streaming, single_source)).to_vec();
    if streaming == Streaming::TwoArrays {
        versions.extend([(TWINS[1], "by_rows"), (TWINS[2], "by_tiles")].map(
            |((streaming, name), function)| {
                let own = lines::functions(include_str!("local.rs"), &["behind", "finish", function]);
                (Kind::SingleSource, name, streaming, cell + numerics(&["from_obstacle"]) + own)
            },
        ));
    }
    versions.extend(twins.iter().map(|&(streaming, name)| {
        (Kind::HandWritten, name, streaming, lines::file(&twin::source(streaming)))
    }));
    for (kind, variant, streaming, lines) in versions {
        let kernels = if kind == Kind::HandWritten { Kernels::HandWritten } else { Kernels::SingleSource };
        let (cavity, mut slots) = (cavity.clone(), [Slots::Near, Slots::Far]);
        let step = move |state: &mut State| {
            slots.reverse();
            let mut step = || match &mut state.whole {
                Some(stepper) => stepper.step(slots[0]),
                None => state.whole.insert(stirred(&cavity, streaming, kernels)?).step(slots[0]),
            };
            if kind == Kind::Serial { seq.run(step) } else { step() }
        };
        case.add(kind, variant, lines, || Ok(step))?;
    }
    if streaming == Streaming::TwoArrays {
        case.add(
            Kind::Rayon,
            "",
            cell + lines::functions(include_str!("bench.rs"), &["with_rayon"]),
            || {
                let mut start = Some(stirred(&cavity, streaming, Kernels::SingleSource)?);
                Ok(move |state: &mut State| {
                    let stepper =
                        state.whole.get_or_insert_with(|| start.take().expect("there is one first run"));
                    let next = stepper.next.as_mut().expect("there are two arrays");
                    with_rayon(&stepper.now, next, stepper.grid, stepper.fluid);
                    std::mem::swap(&mut stepper.now, next);
                    Ok(())
                })
            },
        )?;
        Pair::current().map_or(Ok(()), |pair| add_partitions(&mut case, &pair, &cavity))?;
    }
    Ok(case.finish())
}

fn add_partitions(case: &mut Case<State>, pair: &Pair, cavity: &Rc<super::Case>) -> Result<()> {
    let lines =
        lines::file(&twin::source(Streaming::TwoArrays)) + lines::file(include_str!("twin/halves.rs"));
    for (has_one_context, contexts) in [(true, "1 context"), (false, "2 contexts")] {
        for (partition, name) in
            PARTITIONS.into_iter().filter(|_| !has_one_context || pair.shares_a_platform())
        {
            let (pair, cavity) = (pair.clone(), cavity.clone());
            let step = move |state: &mut State| match &mut state.halves {
                Some(halves) => halves.step(),
                None => {
                    let Stepper { now, grid, fluid, .. } =
                        stirred(&cavity, Streaming::TwoArrays, Kernels::SingleSource)?;
                    state
                        .halves
                        .insert(Halves::new(&pair, (partition, has_one_context), &now, grid, fluid)?)
                        .step()
                }
            };
            case.hand_split(&format!("{name}, {contexts}"), lines, step)?;
        }
    }
    Ok(())
}
