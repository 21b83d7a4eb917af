//! Takes a batch of programs through the macro, rustc and the devices, and blames each failure on one of them.

use crate::Options;
use crate::program::without_attributes;
use crate::tally::Tally;
use kernels_gen::{Hints, compile_file};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{fs, panic, thread};

const PRELUDE: &str = "use hetdsl::{Buffer, Complex, Real, offload};
use hetdsl_tests::search::*;
use ndarray::Array2;
";

/// A program that is silent for this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(180);

const OPTIMISED: [&str; 3] = ["opt-level=3", "debug-assertions=false", "overflow-checks=false"];

type Programs = BTreeMap<u64, String>;

pub fn search(mut programs: Programs, options: &Options, tally: &mut Tally) -> io::Result<()> {
    programs.retain(|&seed, text| is_accepted(seed, text, tally));
    let binary = build(&mut programs, options, tally)?;
    if let Some((folder, first)) = options.keep.as_ref().zip(programs.keys().next()) {
        fs::create_dir_all(folder)?;
        fs::copy(&binary, folder.join(format!("search-{first}")))?;
    }
    let mut next = Some(0);
    while let Some(first) = next {
        next = run(&binary, first, options, tally)?;
    }
    Ok(())
}

fn is_accepted(seed: u64, text: &str, tally: &mut Tally) -> bool {
    let source = format!("{PRELUDE}{text}");
    match panic::catch_unwind(|| compile_file(&source, &Hints::of_source(&source), false)) {
        Err(_) => tally.fault(seed, "the macro panicked"),
        Ok(Err(error)) => tally.fault(seed, &format!("the generator wrote bad syntax: {error}")),
        Ok(Ok(expansions)) => match expansions.iter().flat_map(|expansion| &expansion.report.refusals).next()
        {
            None => return true,
            Some(refusal) => {
                println!("refused seed {seed}: {}", refusal.reason);
                tally.refused += 1;
            }
        },
    }
    false
}

/// Drops the programs that rustc rejects, until the rest build.
fn build(programs: &mut Programs, options: &Options, tally: &mut Tally) -> io::Result<PathBuf> {
    let executable = std::env::current_exe()?;
    let target = executable.ancestors().nth(2).expect("cargo puts binaries in target/<profile>");
    let root = target.join("search");
    loop {
        lay_out(&root, programs)?;
        let output = Command::new(env!("CARGO"))
            .args(["build", "--quiet", "--offline", "--message-format=short", "--target-dir"])
            .arg(target)
            .args(options.release.then_some("--release"))
            .args(OPTIMISED.iter().filter(|_| options.optimised).flat_map(|setting| {
                ["--config".into(), format!("profile.dev.package.search-batch.{setting}")]
            }))
            .current_dir(&root)
            .output()?;
        if output.status.success() {
            return Ok(target.join(if options.release { "release" } else { "debug" }).join("search-batch"));
        }
        let (errors, before) = (String::from_utf8_lossy(&output.stderr), programs.len());
        for line in errors.lines().filter(|line| line.contains(": error")) {
            let file = line.strip_prefix("src/").and_then(|rest| rest.split_once(".rs:"));
            if let Some(seed) = file.and_then(|(name, _)| name.rsplit('_').next()?.parse().ok()) {
                tally.fault(seed, line);
                programs.remove(&seed);
            }
        }
        if programs.len() == before {
            return Err(io::Error::other(format!("the batch does not build:\n{errors}")));
        }
    }
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

fn lay_out(root: &Path, programs: &Programs) -> io::Result<()> {
    let (tests, sources) = (Path::new(env!("CARGO_MANIFEST_DIR")), root.join("src"));
    remove(&sources)?;
    fs::create_dir_all(&sources)?;
    let manifest = format!(
        r#"[package]
name = "search-batch"
edition = "2024"
[dependencies]
hetdsl.path = {hetdsl:?}
hetdsl-tests.path = {tests:?}
ndarray = "*"
rayon = "*"
[profile.dev]
debug = false
incremental = false
[workspace]
"#,
        hetdsl = tests.join("../hetdsl")
    );
    fs::write(root.join("Cargo.toml"), manifest)?;
    fs::copy(tests.join("../Cargo.lock"), root.join("Cargo.lock"))?;

    let (mut modules, mut entries) = (String::new(), String::new());
    for (seed, text) in programs {
        fs::write(sources.join(format!("offloaded_{seed}.rs")), format!("{PRELUDE}{text}"))?;
        fs::write(
            sources.join(format!("plain_{seed}.rs")),
            format!("{PRELUDE}{}", without_attributes(text)),
        )?;
        modules += &format!("mod offloaded_{seed};\nmod plain_{seed};\n");
        entries += &format!(
            "Program {{ seed: {seed}, plain: plain_{seed}::entry, offloaded: offloaded_{seed}::entry }},\n"
        );
    }
    let main = format!(
        "#![allow(warnings, arithmetic_overflow, unconditional_panic)]
use hetdsl_tests::search::{{self, Program}};
{modules}fn main() -> std::process::ExitCode {{\nsearch::main(&[\n{entries}])\n}}\n"
    );
    fs::write(sources.join("main.rs"), main)
}

/// Runs the programs from `first` on. After a crash or a hang, returns the seed to go on from.
fn run(binary: &Path, first: u64, options: &Options, tally: &mut Tally) -> io::Result<Option<u64>> {
    let (reader, writer) = io::pipe()?;
    // These kernels are of no use to anyone later, and must be built with this run's options.
    let cache = binary.with_extension("cache");
    remove(&cache)?;
    let mut child = {
        let mut command = Command::new(if options.oclgrind { Path::new("oclgrind") } else { binary });
        if options.oclgrind {
            // Its interpreter lacks some of what LLVM's optimiser emits, such as funnel shifts and 2-bit integers.
            command.args(["--data-races", "--build-options", "-cl-opt-disable"]).arg(binary);
        }
        command
            .env("HETDSL_CACHE_DIR", &cache)
            .arg(first.to_string())
            .args(&options.devices)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?
    };
    let (sender, lines) = channel();
    thread::spawn(move || {
        BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });

    let (mut running, mut stray) = (None, String::new());
    loop {
        let line = match lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => break child.kill()?,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        match (line.split_once(' ').unwrap_or_default(), running) {
            (("start", seed), _) => running = seed.parse().ok(),
            (("agree", notes), Some(seed)) if !tally.is_faulty(seed) => {
                tally.agreed += 1;
                tally.parallel += usize::from(notes.contains("parallel"));
                tally.panicked += usize::from(notes.contains("panics"));
            }
            // oclgrind counts its compiler's warnings aloud even under `-w`.
            (("hetdsl:" | "device", _) | (_, "warning generated." | "warnings generated."), _) => {}
            // A difference, or a complaint from oclgrind or from the device's compiler.
            (_, Some(seed)) if !line.is_empty() => tally.fault(seed, &line),
            _ => stray += &line,
        }
        if line.starts_with("agree ") || line.starts_with("differ ") {
            running = None;
        }
    }
    let status = child.wait()?;
    match running {
        Some(seed) => {
            tally.fault(seed, &format!("it hung or crashed ({status})"));
            Ok(Some(seed + 1))
        }
        None if matches!(status.code(), Some(0 | 1)) => Ok(None),
        None => Err(io::Error::other(format!("the batch failed outside any program ({status}): {stray}"))),
    }
}
