//! Single source against serial Rust, plain rayon and hand-written OpenCL C, on the solvers and on
//! micro-benchmarks. Versions are checked against each other, then timed warm and interleaved.

pub(crate) mod case;
mod chart;
mod copy;
pub(crate) mod lines;
mod micro;
mod row;
mod schedules;
mod timing;

pub use case::Kind;

use crate::common::target::{self, OpenCl};
use crate::common::{Progress, flag_defaults, require};
use crate::io::Folder;
use crate::{Kernels, Precision, Result, Summary};
use case::{Setup, Versions};
use clap::Args;
use row::Row;
use serde::{Deserialize, Serialize};
use std::path::Path;
use timing::Effort;

struct Benchmark {
    name: &'static str,
    /// For `--quick`, for a CPU and for a GPU.
    sizes: [usize; 3],
    versions: fn(&Setup) -> Result<Versions>,
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "cavity", sizes: [512, 2048, 4096], versions: crate::cavity::bench::versions },
    Benchmark { name: "cavity-in-place", sizes: [512, 2048, 4096], versions: crate::cavity::bench::in_place },
    Benchmark { name: "mandelbrot", sizes: [256, 1024, 8192], versions: crate::mandelbrot::bench::versions },
    Benchmark { name: "potential", sizes: [1024, 4096, 16384], versions: crate::potential::bench::versions },
    Benchmark { name: "water", sizes: [3000, 10_125, 107_811], versions: crate::water::bench::all_pairs },
    Benchmark { name: "water-cells", sizes: [3000, 50_625, 1_000_000], versions: crate::water::bench::cells },
    Benchmark { name: "bioheat", sizes: [128, 1024, 4096], versions: crate::bioheat::bench::versions },
    Benchmark { name: "acoustic", sizes: [64, 1024, 2048], versions: crate::acoustic::bench::square },
    Benchmark { name: "acoustic-cube", sizes: [16, 128, 256], versions: crate::acoustic::bench::cube },
    Benchmark { name: "triad", sizes: [1 << 21, 1 << 25, 1 << 28], versions: micro::triad::versions },
    Benchmark { name: "dot", sizes: [1 << 21, 1 << 25, 1 << 28], versions: micro::dot::versions },
    Benchmark { name: "gemv", sizes: [1024, 4096, 16384], versions: micro::gemv::versions },
    Benchmark { name: "matmul", sizes: [256, 1024, 8192], versions: micro::matmul::versions },
    Benchmark { name: "transpose", sizes: [1024, 4096, 16384], versions: micro::transpose::versions },
    Benchmark { name: "jacobi", sizes: [1024, 4096, 16384], versions: micro::jacobi::versions },
    Benchmark { name: "exp", sizes: [1 << 16, 1 << 19, 1 << 24], versions: micro::exp::versions },
    Benchmark { name: "divergent", sizes: [1 << 15, 1 << 18, 1 << 24], versions: micro::divergent::versions },
    Benchmark { name: "launch", sizes: [256; 3], versions: micro::launch::versions },
    Benchmark { name: "transfer", sizes: [1 << 21, 1 << 25, 1 << 28], versions: micro::transfer::versions },
];

/// What to compare. Each field is also a flag and a JSON key.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// The benchmarks to run (default: all but `schedules`, which shares the Mandelbrot set among devices)
    #[arg(value_name = "NAME", value_parser = clap::builder::PossibleValuesParser::new(names()))]
    pub names: Vec<String>,
    /// auto, seq, cpu, gpu, opencl, opencl:N, all, or a list such as cpu,opencl:0 (default: HETDSL_DEVICE, or auto)
    #[arg(long, value_name = "SPEC")]
    pub device: Option<String>,
    /// How a group shares the benchmarks' loops (default: HETDSL_SCHEDULE, or dynamic)
    #[arg(long, value_name = "S")]
    pub schedule: Option<String>,
    /// Use small sizes and few samples
    #[arg(long)]
    pub quick: bool,
    /// Elements of a vector, or the side of a grid or matrix; each gives a row (default: to suit the device)
    #[arg(long, value_name = "N,..", value_delimiter = ',')]
    pub size: Vec<usize>,
    /// Versions to leave out
    #[arg(long, value_name = "VERSION,..", value_delimiter = ',')]
    pub skip: Vec<Kind>,
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

/// The names of all the benchmarks.
pub fn names() -> Vec<&'static str> {
    BENCHMARKS.iter().map(|benchmark| benchmark.name).chain([schedules::NAME]).collect()
}

/// Runs the comparison, and writes `summary.json` and `compare.png` into the folder `out`.
pub fn run(params: &Params, out: &Path) -> Result<Summary> {
    for name in &params.names {
        require!(
            names().contains(&name.as_str()),
            "no benchmark is named `{name}`; there are {}",
            names().join(", ")
        );
    }
    require!(params.size.iter().all(|&size| size >= 3), "--size must be at least 3");
    let device = target::choose(params.device.as_deref(), Precision::F32, Kernels::SingleSource)?;
    require!(hetdsl::cluster::size() == 1, "`compare` runs as one process; start it without mpirun");
    let is_named = params.device.as_deref().is_some_and(|spec| spec != "auto") || device.members().len() > 1;
    let wants_schedules = params.names.iter().any(|name| name == schedules::NAME);
    let group = wants_schedules.then(|| schedules::group(device, is_named)).transpose()?;
    let schedule = target::schedule(params.schedule.as_deref(), device)?;
    let mut folder = Folder::open(out, "compare", &["compare.png"])?;
    let rows = hetdsl::schedule::with(schedule, || device.try_run(|| measure_all(params)))??;

    let mut summary = Summary::default();
    summary.extend(params);
    summary.set("device", device.name());
    summary.set("device_spec", device.to_string());
    summary.set("rows", rows.iter().map(Row::json).collect::<Vec<_>>());
    summary.say(format!(
        "{}, and {} threads on the host",
        group.unwrap_or(device).name(),
        rayon::current_num_threads()
    ));
    if !rows.is_empty() {
        summary.say(Row::heading());
        rows.iter().flat_map(Row::table).for_each(|line| summary.say(line));
        folder.write("compare.png", |out| chart::write(out, device.name(), &rows))?;
    }
    if let Some(group) = group {
        schedules::measure(group, &params.size, params.quick, &mut summary)?;
    }
    summary.finish(folder)
}

fn measure_all(params: &Params) -> Result<Vec<Row>> {
    let opencl = OpenCl::current();
    let scale = if params.quick { 0 } else { 1 + usize::from(opencl.is_some_and(|device| device.is_gpu)) };
    let effort = if params.quick { Effort::QUICK } else { Effort::FULL };
    let named = |benchmark: &&Benchmark| {
        params.names.is_empty() || params.names.iter().any(|name| name == benchmark.name)
    };
    let chosen: Vec<_> = BENCHMARKS.iter().filter(named).collect();
    let progress = Progress::new("compare");
    let mut rows = Vec::new();
    for (done, benchmark) in chosen.iter().enumerate() {
        progress.set(done as f64 / chosen.len() as f64, benchmark.name.into());
        for &size in if params.size.is_empty() { &benchmark.sizes[scale..=scale] } else { &params.size } {
            let row = benchmark.measure(&Setup { size, opencl, skip: &params.skip }, effort);
            rows.push(row.map_err(|error| error.about(benchmark.name))?);
        }
    }
    Ok(rows)
}

impl Benchmark {
    fn measure(&self, setup: &Setup, effort: Effort) -> Result<Row> {
        let mut versions = (self.versions)(setup)?;
        if let Some(bytes) = versions.work.bytes.filter(|_| setup.wants(Kind::Copy)) {
            versions.list.push(copy::version(setup, bytes)?);
        }
        let timings = timing::measure(&mut versions, effort)?;
        Ok(Row::new(self.name, setup.size, versions, timings, setup.opencl.is_some()))
    }
}
