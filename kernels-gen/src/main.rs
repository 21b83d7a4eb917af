//! `kernels-gen FILE.rs [--explain]`: shows what the compiler makes of a file, without building it.

use kernels_gen::{Hints, compile_file, translation_unit};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USAGE: &str = "\
Prints the OpenCL C of each kernel in a Rust file, for a large launch, as one translation unit.
What only rustc knows appears as a declaration or an argument, with a comment.

Usage: kernels-gen [--explain] FILE.rs

  --explain  Say for each loop what was decided and why, in place of the kernels
  --help     Print this
  --version  Print the version

The exit status is 1 if something is refused, and 2 if the file cannot be read.";

fn main() -> ExitCode {
    // The compiler recovers from a panic in linking with guessed types, so none is for the user to see.
    std::panic::set_hook(Box::new(|_| {}));
    let (mut explain, mut files) = (false, Vec::new());
    for argument in std::env::args_os().skip(1) {
        match argument.to_str() {
            Some("--explain") => explain = true,
            Some("--help" | "-h") => return print(&format!("{USAGE}\n")),
            Some("--version" | "-V") => {
                return print(&format!("kernels-gen {}\n", env!("CARGO_PKG_VERSION")));
            }
            Some(flag) if flag.starts_with('-') => {
                return fail(&format!("unknown option `{flag}`\n\n{USAGE}"));
            }
            _ => files.push(PathBuf::from(argument)),
        }
    }
    match &files[..] {
        [file] => show(file, explain).unwrap_or_else(|cause| fail(&cause)),
        _ => fail(&format!("name one file\n\n{USAGE}")),
    }
}

fn show(file: &Path, explain: bool) -> Result<ExitCode, String> {
    let name = file.display();
    let source = std::fs::read_to_string(file).map_err(|error| format!("cannot read {name}: {error}"))?;
    let expansions = compile_file(&source, &Hints::of_file(file), !explain).map_err(|error| {
        let start = error.span().start();
        format!("{name}:{}:{}: not valid Rust: {error}", start.line, start.column + 1)
    })?;
    if expansions.is_empty() {
        eprintln!("{name} has no `#[offload]` item");
    }
    let (mut text, mut status) = (translation_unit(&expansions), ExitCode::SUCCESS);
    for expansion in expansions {
        if explain {
            text.extend(
                expansion.decisions.iter().map(|found| format!("{name}:{}: {}\n", found.line, found.text)),
            );
        }
        for refusal in &expansion.report.refusals {
            let start = refusal.extent.0.start();
            eprintln!("{name}:{}:{}: error: {refusal}", start.line, start.column + 1);
            status = ExitCode::FAILURE;
        }
    }
    print(&text);
    Ok(status)
}

/// A reader that closes the pipe early has all that it wants.
fn print(text: &str) -> ExitCode {
    let _ = std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes());
    ExitCode::SUCCESS
}

fn fail(cause: &str) -> ExitCode {
    eprintln!("error: {cause}");
    ExitCode::from(2)
}
