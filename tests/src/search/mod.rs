//! What the programs that the `search` binary generates are built against: their inputs, the items that they
//! share, and the `main` that compares each with its plain copy.

mod input;
mod items;

pub use input::{Input, Sample};
pub use items::*;

use hetdsl::__private::{with_cpu_variant, with_variant};
use hetdsl::Device;
use std::panic::catch_unwind;
use std::process::ExitCode;

/// Runs a program on an input, and prints its result and the arrays that it may have written.
pub type Entry = fn(&mut Input) -> String;

pub struct Program {
    pub seed: u64,
    pub plain: Entry,
    pub offloaded: Entry,
}

/// The arguments are the first seed to run, and the devices. For each program it prints `start SEED`, and then
/// `agree SEED [parallel] [panics]` or `differ SEED ..`, so that a crash or a hang can be blamed.
pub fn main(programs: &[Program]) -> ExitCode {
    let mut args = std::env::args().skip(1);
    let first: u64 = args.next().and_then(|seed| seed.parse().ok()).expect("usage: FIRST_SEED DEVICE..");
    let parse = |spec: &str| spec.parse::<Device>().unwrap_or_else(|error| panic!("{error}"));
    let devices: Vec<_> = args.map(|spec| (spec.clone(), parse(&spec))).collect();
    for (_, device) in &devices {
        println!("device {}", device.name());
    }
    std::panic::set_hook(Box::new(|_| {}));
    let mut code = ExitCode::SUCCESS;
    for program in programs.iter().filter(|program| program.seed >= first) {
        println!("start {}", program.seed);
        match compare(program, &devices) {
            Ok(notes) => println!("agree {}{notes}", program.seed),
            Err(difference) => {
                println!("differ {} {}", program.seed, difference.replace('\n', " "));
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}

/// An OpenCL device may compile a kernel anew for each size, which is too slow anywhere but on a GPU. Small inputs
/// would all get one schedule, so half of the programs are given another by force.
fn compare(program: &Program, devices: &[(String, Device)]) -> Result<String, String> {
    let (mut parallel, mut panics) = (true, false);
    for round in 0..Input::ROUNDS {
        let run = |entry: Entry| entry(&mut Input::new(program.seed, round));
        let expected = outcome(|| run(program.plain));
        panics |= round == 0 && expected.is_err();
        let is_wanted = |spec: &str| {
            ["cpu", "gpu"].contains(&spec) || round == 0 || round == 1 && program.seed.is_multiple_of(5)
        };
        for (_, device) in devices.iter().filter(|(spec, _)| is_wanted(spec)) {
            let launches = hetdsl::stats().launches;
            let offloaded = || outcome(|| device.run(|| run(program.offloaded)));
            let (found, schedule) = match program.seed % 2 {
                0 => (offloaded(), None),
                _ => {
                    let on_opencl = || with_variant((program.seed / 2) as usize, offloaded);
                    let ((found, schedule), on_cpu) =
                        with_cpu_variant(program.seed as usize / 2 + 13 * round as usize, on_opencl);
                    (found, schedule.or(Some(on_cpu.picked.join("; "))))
                }
            };
            parallel &= round > 0 || hetdsl::stats().launches > launches;
            if found != expected {
                let Input { n, m, .. } = Input::new(program.seed, round);
                return Err(format!(
                    "on {device} {} with n = {n}, m = {m}: {}",
                    schedule.unwrap_or_default(),
                    contrast(found, expected)
                ));
            }
        }
    }
    Ok([if parallel { " parallel" } else { "" }, if panics { " panics" } else { "" }].concat())
}

fn outcome(run: impl FnOnce() -> String) -> Result<String, String> {
    catch_unwind(std::panic::AssertUnwindSafe(run)).map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().copied().unwrap_or_default().to_owned(),
    })
}

fn contrast(found: Result<String, String>, expected: Result<String, String>) -> String {
    let (Ok(found), Ok(expected)) = (&found, &expected) else {
        let [found, expected] = [found, expected]
            .map(|side| side.map_or_else(|panic| format!("panic: {panic}"), |_| "a result".into()));
        return format!("{found:.600}; plain Rust gives {expected}");
    };
    let same = found.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
    let start = same.saturating_sub(40);
    let name = found[..same].rsplit('\n').next().and_then(|line| line.split(' ').next()).unwrap_or_default();
    format!("in `{name}`, ..{:.100}; plain Rust gives ..{:.100}", &found[start..], &expected[start..])
}
