//! Searches for faults in the compiler. Each random program must agree with plain Rust, or be refused.
//!
//! A seed always gives the same program. Programs are built some at a time into one crate, whose binary is then
//! run on the devices.

mod batch;
mod expression;
mod generator;
mod nest;
mod program;
mod sequence;
mod statement;
mod tally;
mod templates;
mod types;

use clap::Parser;
use std::process::ExitCode;

#[derive(Parser)]
struct Options {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many programs to try.
    #[arg(long, default_value_t = 40)]
    count: u64,
    /// How many programs go into one crate.
    #[arg(long, default_value_t = 100)]
    batch: u64,
    /// The devices to compare with plain Rust.
    #[arg(long, num_args = 1.., default_values = ["cpu", "opencl"])]
    devices: Vec<String>,
    /// Build optimised and without overflow checks.
    #[arg(long)]
    release: bool,
    /// Build only the programs so, against the debug build of hetdsl, which takes far less time.
    #[arg(long, conflicts_with = "release")]
    optimised: bool,
    /// Run under `oclgrind --data-races`, and take whatever it reports for a fault.
    #[arg(long)]
    oclgrind: bool,
    /// Copy each batch's binary into this folder, for another machine. It takes `FIRST_SEED DEVICE..`.
    #[arg(long)]
    keep: Option<std::path::PathBuf>,
    /// Make every program a sequence of short loops. Otherwise a third of them are.
    #[arg(long)]
    sequences: bool,
    /// Print the programs and do nothing else.
    #[arg(long)]
    show: bool,
}

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    // The macro recovers from a panic in linking with guessed types. One that escapes it is counted as a fault.
    std::panic::set_hook(Box::new(|_| {}));
    let (mut tally, end) = (tally::Tally::default(), options.first + options.count);
    for first in (options.first..end).step_by(options.batch.max(1) as usize) {
        let seeds = first..end.min(first + options.batch.max(1));
        let generate = |seed| match options.sequences || seed % 3 == 2 {
            true => sequence::generate(seed),
            false => program::generate(seed, !options.release && !options.optimised),
        };
        let programs = seeds.map(|seed| (seed, generate(seed)));
        if options.show {
            programs.for_each(|(seed, text)| println!("// Seed {seed}.\n{text}"));
        } else {
            batch::search(programs.collect(), &options, &mut tally)?;
            println!("{tally}");
        }
    }
    Ok(if tally.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
