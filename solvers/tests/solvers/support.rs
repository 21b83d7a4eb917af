//! Devices to test on, and the command run in a folder of its own.

use hetdsl::Device;
use hetsolve::Kernels;
use hetsolve::io::npy;
use serde_json::Value;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

pub fn device(spec: &str) -> Device {
    spec.parse().unwrap()
}

/// `None`, with a note, where there is no OpenCL. CI must have it.
pub fn opencl() -> Option<Device> {
    let skip = |why: &hetdsl::Error| {
        assert!(std::env::var_os("CI").is_none(), "CI needs OpenCL: {why}");
        eprintln!("skipped on OpenCL: {why}");
    };
    "opencl".parse().inspect_err(skip).ok()
}

/// Every way to run a solver on this machine, apart from the serial one that they are compared with.
pub fn parallel_versions() -> Vec<(Device, Kernels)> {
    let on_opencl =
        opencl().into_iter().flat_map(|cl| [(cl, Kernels::SingleSource), (cl, Kernels::HandWritten)]);
    [(device("cpu"), Kernels::SingleSource)].into_iter().chain(on_opencl).collect()
}

/// A file in `tests/solvers/data`.
pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/solvers/data").join(name)
}

/// A folder of other projects' files, if it lies beside the checkout. Each of their subjects also has a test that holds
/// some of the same program's figures, and needs no file.
pub fn published(name: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(name);
    if !folder.is_dir() {
        // The harness would hide `eprintln!` in a test that passes.
        let note = format!("skipped the published {name} files: there is no {}\n", folder.display());
        std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    folder.is_dir().then_some(folder)
}

/// Runs the command in `folder`, with no further flags.
pub fn hetsolve_in(folder: &Path, words: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hetsolve"));
    command.args(words.split_whitespace()).current_dir(folder).env("HETDSL_DEVICE", "cpu").output().unwrap()
}

/// A finished run of `hetsolve`.
pub struct Finished {
    folder: TempDir,
    pub output: Output,
}

/// Runs the command with these words, and with `--out` a new folder.
pub fn hetsolve(words: &str) -> Finished {
    hetsolve_with(words, &[])
}

/// The same, with each `{}` among the words replaced by the next of `paths`.
pub fn hetsolve_with(words: &str, paths: &[&Path]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hetsolve"));
    let mut paths = paths.iter();
    let arguments = words
        .split_whitespace()
        .map(|word| if word == "{}" { paths.next().unwrap() } else { Path::new(word) });
    command.args(arguments).current_dir(&folder).env("HETDSL_DEVICE", "cpu");
    if !words.starts_with("devices") {
        command.args(["--out", "results"]);
    }
    Finished { output: command.output().unwrap(), folder }
}

impl Finished {
    pub fn stdout(&self) -> &str {
        assert!(self.output.status.success(), "{}", String::from_utf8_lossy(&self.output.stderr));
        std::str::from_utf8(&self.output.stdout).unwrap()
    }

    /// What `--json` printed.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.stdout()).unwrap()
    }

    /// The summary's warnings, which must be all that was printed as one.
    pub fn warnings(&self) -> String {
        self.stdout();
        let summary: Value = serde_json::from_slice(&self.bytes("summary.json")).unwrap();
        let listed = summary["warnings"].as_array().unwrap().iter();
        let warnings: String =
            listed.map(|warning| format!("warning: {}\n", warning.as_str().unwrap())).collect();
        assert_eq!(warnings, String::from_utf8_lossy(&self.output.stderr));
        warnings
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("results").join(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn array(&self, name: &str) -> npy::Array {
        npy::read(&self.path(name)).unwrap()
    }

    /// Checks the exit status, that the message holds `cause`, and that no file was left.
    #[track_caller]
    pub fn assert_fails(&self, status: i32, cause: &str) {
        assert_fails(&self.output, status, cause);
        assert_eq!(std::fs::read_dir(self.path("")).map_or(0, Iterator::count), 0);
    }
}

#[track_caller]
pub fn assert_fails(output: &Output, status: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(message.contains(cause), "`{cause}` is not in: {message}");
}

/// Calls `body` with the path of a file that holds `contents`, and has a space and an accent in its name.
pub fn with_file<R>(extension: &str, contents: &[u8], body: impl FnOnce(&Path) -> R) -> R {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("données 1.{extension}"));
    std::fs::write(&path, contents).unwrap();
    body(&path)
}

/// `text` as editors and other systems leave it.
pub fn as_people_save(text: &str) -> Vec<Vec<u8>> {
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    let endings = ["\n", "\r\n", "\r", " \t\n"].map(|ending| text.replace('\n', ending));
    [format!("\u{feff}{text}"), format!("{text}\n\n  \n"), text.trim_end().into()]
        .into_iter()
        .chain(endings)
        .map(String::into_bytes)
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
        .collect()
}

/// `text` after a few random edits.
pub fn damaged(text: impl AsRef<[u8]>, seed: u64) -> Vec<u8> {
    const INSERTS: [&str; 14] =
        ["\n", "\t", " ", "-", ".", "0", "7", "é", "e308", "nan", "[", "\"", "\0", "18446744073709551615"];
    let (mut bytes, mut random) = (text.as_ref().to_vec(), fastrand::Rng::with_seed(seed));
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let longest = if random.bool() { 1 } else { 80 };
        let range = start..bytes.len().min(start + random.usize(..=longest));
        let replacement = match random.u8(..5) {
            0 => Vec::new(),
            1 => bytes[range.clone()].repeat(2),
            2 => vec![random.u8(..)],
            _ => INSERTS[random.usize(..INSERTS.len())].into(),
        };
        bytes.splice(range, replacement);
    }
    bytes
}
