//! The frame round every solver: parameters and options in; a device and a precision are chosen, the
//! solver runs, and its files appear together with `summary.json`.

use super::{Kernels, Options, Precision, Result, Summary, require, target, warnings};
use crate::io::Folder;
use hetdsl::schedule::{self, Schedule};
use hetdsl::{Device, cluster};
use serde::Serialize;
use std::path::Path;
use std::sync::Arc;

/// A solver, implemented by its parameters. They are echoed in the summary. Only this crate implements it.
pub trait Solver: Serialize {
    /// Its subcommand.
    #[doc(hidden)]
    const NAME: &str;
    /// The files that it writes, besides `summary.json`.
    #[doc(hidden)]
    const FILES: &[&str];
    /// Its precision unless another is asked for.
    #[doc(hidden)]
    const PRECISION: Precision = Precision::F32;
    /// Whether a group's devices share its loops. If not, the group's leading member runs it.
    #[doc(hidden)]
    const SPANS_DEVICES: bool = true;
    /// Whether it runs over the ranks of an MPI job. Rank 0 alone then stages files.
    #[doc(hidden)]
    const SPANS_RANKS: bool = false;

    /// Checks the parameters, computes on the current device, stages the files, and adds its figures to
    /// the summary, among them `seconds`: the time to compute, without compiling kernels or writing files.
    /// It is not generic over the precision, so that a caller's crate compiles none of the kernels again.
    #[doc(hidden)]
    fn solve(&self, precision: Precision, run: &mut Run) -> Result<()>;

    /// Whether the run saves checkpoints, and so has something to do when it is asked to stop.
    #[doc(hidden)]
    fn saves_checkpoints(&self) -> bool {
        false
    }
}

/// What a solver is given to work with.
pub struct Run {
    /// Which version of the numerics to use.
    pub kernels: Kernels,
    /// Where its files go.
    pub folder: Folder,
    /// Where its figures go.
    pub summary: Summary,
}

/// The device, the precision and the schedule of a run. Every check of the options belongs here, where the service
/// finds it.
pub(crate) fn settle<S: Solver>(options: &Options) -> Result<(Device, Precision, Arc<dyn Schedule>)> {
    if cluster::size() > 1 {
        require!(S::SPANS_RANKS, "`{}` runs as one process; start it without mpirun", S::NAME);
        require!(
            options.kernels == Kernels::SingleSource,
            "--kernels hand-written runs as one process; start it without mpirun"
        );
    }
    let precision = options.precision.unwrap_or(S::PRECISION);
    let device = target::choose(options.device.as_deref(), precision, options.kernels)?;
    let schedule = target::schedule(options.schedule.as_deref(), device)?;
    Ok((if S::SPANS_DEVICES { device } else { target::lead(device) }, precision, schedule))
}

/// Runs a solver and writes its results into the folder `out`.
pub fn run<S: Solver>(solver: &S, options: &Options, out: &Path) -> Result<Summary> {
    let (settled, folder) = (settle::<S>(options)?, Folder::open(out, S::NAME, S::FILES)?);
    let mut run = Run { kernels: options.kernels, folder, summary: Summary::default() };
    run.summary.extend(solver);
    conduct(run, S::NAME, options, settled, &|precision, run| solver.solve(precision, run))
}

fn conduct(
    mut run: Run,
    name: &str,
    options: &Options,
    (device, precision, schedule): (Device, Precision, Arc<dyn Schedule>),
    solve: &dyn Fn(Precision, &mut Run) -> Result<()>,
) -> Result<Summary> {
    run.summary.extend(serde_json::json!({
        "solver": name, "device": device.name(), "device_spec": device.to_string(), "precision": precision,
        "kernels": run.kernels, "schedule": options.schedule, "ranks": cluster::size(),
    }));
    let version = if run.kernels == Kernels::HandWritten { "hand-written" } else { "single-source" };
    let bits = if precision == Precision::F32 { 32 } else { 64 };
    let ranks =
        if cluster::size() > 1 { format!(" in each of {} ranks", cluster::size()) } else { String::new() };
    run.summary.say(format!("{name} on {}{ranks}, {version}, f{bits}", device.name()));
    let (solved, warnings) =
        warnings::collect(|| schedule::with(schedule, || device.try_run(|| solve(precision, &mut run))));
    solved??;
    run.summary.set("warnings", warnings);
    if cluster::rank() == 0 { run.summary.finish(run.folder) } else { Ok(run.summary) }
}
