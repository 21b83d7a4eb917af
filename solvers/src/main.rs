//! The `hetsolve` command: flags in, one call to the library, text or JSON and an exit status out.

use clap::{Args, Parser, Subcommand};
use hetdsl::cluster;
use hetsolve::{
    Error, Options, Result, Solver, Summary, acoustic, bioheat, cavity, compare, mandelbrot, potential, water,
};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Physics codes written once in Rust, for CPUs and GPUs
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the summary as JSON
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// Run as a job of the service, in this folder
    #[cfg(feature = "serve")]
    #[arg(long, hide = true)]
    report_to: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Flow in a box under a sliding lid, by the lattice Boltzmann method
    Cavity(Solve<cavity::Params>),
    /// The Mandelbrot set, whose pixels take uneven work
    Mandelbrot(Solve<mandelbrot::Params>),
    /// Laplace's equation in the plane, by boundary elements
    Potential(Solve<potential::Params>),
    /// Forces between the atoms of TIP3P water
    Water(Solve<water::Params>),
    /// Heat and thermal dose in tissue, by the k-space pseudospectral method (not for clinical use)
    Bioheat(Solve<bioheat::Params>),
    /// Ultrasound in fluids and tissue, by the k-space pseudospectral method (not for clinical use)
    Acoustic(Solve<acoustic::Params>),
    /// Time single source against serial Rust, plain rayon and hand-written OpenCL
    Compare {
        #[command(flatten)]
        params: compare::Params,
        #[command(flatten)]
        out: Out,
    },
    /// List what --device can name
    Devices,
    /// Run the solvers for a browser and for other programs, over HTTP
    #[cfg(feature = "serve")]
    Serve(hetsolve::serve::Params),
}

impl Command {
    /// Gives `show` what there is to print.
    fn run(self, show: impl FnOnce(Summary) -> Result<()>) -> Result<()> {
        let summary = match self {
            Self::Cavity(solve) => solve.run()?,
            Self::Mandelbrot(solve) => solve.run()?,
            Self::Potential(solve) => solve.run()?,
            Self::Water(solve) => solve.run()?,
            Self::Bioheat(solve) => solve.run()?,
            Self::Acoustic(solve) => solve.run()?,
            Self::Compare { params, out } => compare::run(&params, &out.folder("compare"))?,
            Self::Devices => hetsolve::devices::list(),
            #[cfg(feature = "serve")]
            Self::Serve(params) => {
                return hetsolve::serve::run(&params, &<Cli as clap::CommandFactory>::command(), show);
            }
        };
        show(summary)
    }
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
struct Solve<P: Args> {
    #[command(flatten)]
    params: P,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    out: Out,
}

impl<P: Args + Solver> Solve<P> {
    fn run(self) -> Result<Summary> {
        if self.params.saves_checkpoints() {
            let deaf = |cause| Error::Run(format!("cannot listen for Ctrl-C: {cause}"));
            hetsolve::signals::listen().map_err(deaf)?;
        }
        hetsolve::run(&self.params, &self.options, &self.out.folder(P::NAME))
    }
}

#[derive(Args)]
struct Out {
    /// The folder for the results (default: out/COMMAND)
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
}

impl Out {
    fn folder(self, command: &str) -> PathBuf {
        self.out.unwrap_or_else(|| Path::new("out").join(command))
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    #[cfg(feature = "serve")]
    if let Some(folder) = cli.report_to {
        hetsolve::serve::work(folder, |show| cli.command.run(show));
        return ExitCode::SUCCESS;
    }
    let show = |summary: Summary| match cluster::rank() {
        0 => print(&if cli.json { summary.json() } else { summary.to_string() }),
        _ => Ok(()),
    };
    let job = || {
        let Err(error) = cli.command.run(show) else { return ExitCode::SUCCESS };
        if cluster::size() > 1 {
            leave_job(&error);
        }
        report(&error)
    };
    cluster::run(job).unwrap_or_else(|cause| report(&Error::Input(cause.to_string())))
}

fn report(error: &Error) -> ExitCode {
    eprintln!("error: {error}");
    ExitCode::from(error.exit_code())
}

/// Exiting ends the other ranks too. Most errors are every rank's, so rank 0 gets the time to be the one that tells.
fn leave_job(error: &Error) -> ! {
    if cluster::rank() > 0 {
        std::thread::sleep(Duration::from_secs(5));
    }
    report(error);
    std::process::exit(error.exit_code().into())
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Run(format!("cannot print the summary: {cause}")))
        }
        _ => Ok(()),
    }
}
