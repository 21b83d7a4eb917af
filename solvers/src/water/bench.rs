//! Water's rows of the comparison: the forces in a built box in `f32`, over all pairs and through cells.

use super::job::Job;
use super::pairs::{Atom, Effect, Model};
use super::twin::{self, Twin};
use super::{Method, Params, System};
use crate::Result;
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::Buffer;
use rayon::prelude::*;
use std::rc::Rc;

type Effects = Buffer<Effect<f32>>;

/// A scalar loop is faster with a comparison than with `min`, which must allow for NaN.
#[inline(always)]
fn distance_squared(a: Atom<f32>, b: Atom<f32>, edges: [f32; 3]) -> f32 {
    let mut r2 = 0.0;
    for k in 0..3 {
        let direct = (a[k] - b[k]).abs();
        let nearest = if direct < edges[k] - direct { direct } else { edges[k] - direct };
        r2 += nearest * nearest;
    }
    r2
}

/// Each pair is computed once, by Newton's third law, as a serial program would.
fn serial(atoms: &[Atom<f32>], effects: &mut [Effect<f32>], model: Model<f32>) {
    effects.fill([0.0; 5]);
    for (i, &a) in atoms.iter().enumerate() {
        for (j, &b) in atoms.iter().enumerate().skip(i - i % 3 + 3) {
            let r2 = distance_squared(a, b, model.edges);
            if r2 < model.cutoff_squared {
                for (k, part) in model.add_pair([0.0; 5], a, b, r2).into_iter().enumerate() {
                    effects[i][k] += part;
                    effects[j][k] += if k < 3 { -part } else { part };
                }
            }
        }
    }
}

fn with_rayon(atoms: &[Atom<f32>], effects: &mut [Effect<f32>], model: Model<f32>) {
    effects.par_iter_mut().zip(atoms).enumerate().for_each(|(i, (effect, &a))| {
        let mut sum = [0.0; 5];
        for (j, &b) in atoms.iter().enumerate() {
            let r2 = distance_squared(a, b, model.edges);
            if r2 < model.cutoff_squared && i / 3 != j / 3 {
                sum = model.add_pair(sum, a, b, r2);
            }
        }
        *effect = sum;
    });
}

/// A box of `setup.size` atoms, and a case that has no versions yet.
fn prepare<'a>(setup: &'a Setup, method: Method) -> Result<(Rc<Job<f32>>, Case<'a, Effects>)> {
    let system = System::lattice(setup.size)?;
    let defaults = Params::default();
    let cutoff = system.edges.map_or(defaults.cutoff, |edges| defaults.cutoff.min(edges[0] / 2.0));
    let job = Rc::new(Job::new(&system, &Params { method, cutoff, ..defaults })?);
    let n = job.atoms.len() as f64;
    setup.require_memory(&[16.0 * n], &[20.0 * n])?;
    let (amount, operations) = match method {
        Method::AllPairs => ((n * n, "pair"), 8.0 * n * n),
        Method::Cells => ((n, "atom"), 4e4 * n),
    };
    let work =
        Work { shape: format!("{n} atoms f32"), amount, operations, tolerance: 1e-4, ..Work::default() };
    let blank = {
        let job = job.clone();
        move || Ok(job.blank())
    };
    Ok((job, Case::new(setup, work, blank, |a, b| difference(a.as_flattened(), b.as_flattened()))))
}

fn single_source(job: &Rc<Job<f32>>) -> impl FnMut(&mut Effects) + Clone + use<> {
    let job = job.clone();
    move |effects| job.run(None, effects).expect("only a twin returns errors")
}

fn hand_written(case: &mut Case<Effects>, job: &Rc<Job<f32>>, variant: &str, batch: usize) -> Result<()> {
    case.hand_written(variant, lines::file(twin::SOURCE), || {
        let (job, twin) = (job.clone(), Twin::new(job.atoms.len(), job.model, batch)?);
        Ok(move |effects: &mut Effects| job.run(Some(&twin), effects))
    })
}

const PAIRS: &str = include_str!("pairs.rs");

/// The lines of the model, which all Rust versions share.
fn model_lines() -> usize {
    lines::file(PAIRS) - lines::functions(PAIRS, &["all_pairs"])
}

pub fn all_pairs(setup: &Setup) -> Result<Versions> {
    let (job, mut case) = prepare(setup, Method::AllPairs)?;
    let lines = |name| model_lines() + lines::functions(include_str!("bench.rs"), &[name]);
    let (one, other) = (job.clone(), job.clone());
    case.serial(lines("serial"), move |effects| serial(&one.atoms, effects, one.model))?;
    case.single_source(lines::file(PAIRS), single_source(&job))?;
    case.rayon(lines("with_rayon"), move |effects| with_rayon(&other.atoms, effects, other.model))?;
    for batch in [1, twin::BATCH] {
        hand_written(&mut case, &job, &format!("tiled, a branch in {batch}"), batch)?;
    }
    Ok(case.finish())
}

/// There is no serial version: one without Newton's third law would flatter the others.
pub fn cells(setup: &Setup) -> Result<Versions> {
    let (job, mut case) = prepare(setup, Method::Cells)?;
    case.single_source(model_lines() + lines::file(include_str!("cells.rs")), single_source(&job))?;
    hand_written(&mut case, &job, "after the same sort", twin::BATCH)?;
    Ok(case.finish())
}
