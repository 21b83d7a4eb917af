//! Runs a test's body on devices, or in a process of its own.

use hetdsl::Device;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

/// `stats` counts for the whole process, so tests that launch kernels take turns.
static TURN: Mutex<()> = Mutex::new(());

pub fn device(name: &str) -> Device {
    name.parse().unwrap()
}

pub fn has_opencl() -> bool {
    hetdsl_tests::opencl().is_some()
}

/// Whether there are OpenCL devices, and all are PoCL's.
#[cfg(target_os = "linux")]
pub fn is_on_pocl() -> bool {
    let is_pocls =
        |device: &Device| ["pthread-", "cpu-"].iter().any(|start| device.name().starts_with(start));
    has_opencl() && hetdsl::devices()[1..].iter().all(is_pocls)
}

pub fn on(name: &str, body: impl FnOnce()) {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    device(name).run(body);
}

pub fn on_opencl(body: impl FnOnce()) {
    if has_opencl() {
        on("opencl", body);
    }
}

pub fn on_every_device(body: impl Fn()) {
    on("cpu", || hetdsl_tests::on_every_device(body));
}

/// The bytes that `body` moves to the device and to the host.
pub fn moved<R>(body: impl FnOnce() -> R) -> (usize, usize) {
    let before = hetdsl::stats();
    body();
    let after = hetdsl::stats();
    let to_device = after.bytes_to_device - before.bytes_to_device;
    (to_device as usize, (after.bytes_to_host - before.bytes_to_host) as usize)
}

pub fn panic_of<R>(body: impl FnOnce() -> R) -> Box<dyn Any + Send> {
    catch_unwind(AssertUnwindSafe(body)).err().expect("it panics")
}

/// The message of a panic whose payload is a `String`.
pub fn message_of<R>(body: impl FnOnce() -> R) -> String {
    *panic_of(body).downcast().expect("the payload is a String")
}

/// A body that runs in a new process, for what is read once from the environment or is printed.
pub struct Process {
    test: String,
}

impl Process {
    /// `body` must be a closure in the test function itself. In the new process that test runs again as far as
    /// this call, which then runs `body` and exits.
    pub fn of<F: FnOnce()>(body: F) -> Process {
        if env::var_os("HETDSL_TEST_CHILD").is_some() {
            body();
            std::process::exit(0);
        }
        let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
        Process { test: path.split_once("::").unwrap().1.into() }
    }

    /// Gives whether it succeeded, and its standard error.
    pub fn try_run(&self, variables: &[(&str, &str)]) -> (bool, String) {
        let mut command = Command::new(env::current_exe().unwrap());
        for name in ["HETDSL_DEVICE", "HETDSL_PROFILE", "HETDSL_VERIFY", "RUST_BACKTRACE"] {
            command.env_remove(name);
        }
        command.args(["--exact", &self.test, "--nocapture"]).env("HETDSL_TEST_CHILD", "1");
        let output = command.envs(variables.iter().copied()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"), "no test {}", self.test);
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
    }

    /// Gives the standard error of a run that must succeed.
    pub fn run(&self, variables: &[(&str, &str)]) -> String {
        let (succeeded, printed) = self.try_run(variables);
        assert!(succeeded, "{printed}");
        printed
    }
}

/// An empty folder under `target`.
pub fn folder(name: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("runtime").join(name);
    if path.exists() {
        fs::remove_dir_all(&path).unwrap();
    }
    fs::create_dir_all(&path).unwrap();
    path
}

/// The path of `flawed.c` as a library.
#[cfg(target_os = "linux")]
pub static FLAWED: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
    let library = folder("flawed").join("flawed.so").into_os_string().into_string().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime/flawed.c");
    let flags = ["-shared", "-fPIC", "-o", &library, source, "-Wl,--no-as-needed", "-l:libOpenCL.so.1"];
    assert!(Command::new("cc").args(flags).status().unwrap().success());
    library
});
