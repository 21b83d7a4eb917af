//! Failures of devices, and how they leave an `#[offload]` function, whose signature has no room for them.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A device is missing, or failed: it ran out of memory, say, or could not build a kernel.
///
/// ```
/// let error = "opencl:99".parse::<hetdsl::Device>().unwrap_err();
/// assert!(error.to_string().contains("found"));
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    message: String,
    /// The OpenCL status, if the message says no more than that a call failed.
    pub(crate) status: Option<i32>,
}

thread_local! {
    /// Whether the innermost `run` or `try_run` of this thread is a `try_run`.
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), status: None }
    }

    /// Says where the error arose.
    pub(crate) fn within(self, place: impl fmt::Display) -> Error {
        Error::new(format!("{place}: {self}"))
    }

    /// Unwinds to `try_run` in silence, or else panics. A thread that is already unwinding prints a warning.
    pub(crate) fn raise_or_warn(self) {
        if std::thread::panicking() { warn(self) } else { self.raise() }
    }

    #[cold]
    pub(crate) fn raise(self) -> ! {
        if CATCHING.get() && cfg!(panic = "unwind") {
            resume_unwind(Box::new(self));
        }
        panic!("hetdsl: {self}")
    }
}

/// Runs `body`. With `catching`, an error that it raises is returned; without, it is a panic.
pub(crate) fn scope<R>(catching: bool, body: impl FnOnce() -> R) -> Result<R, Error> {
    let outer = CATCHING.replace(catching);
    let result = catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(outer);
    result.map_err(|payload| *payload.downcast().unwrap_or_else(|other| resume_unwind(other)))
}

pub(crate) fn warn(message: impl fmt::Display) {
    eprintln!("hetdsl: warning: {message}");
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message as it is, so that a driver's log stays readable through `unwrap` and `fn main() -> Result`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ocl::Error> for Error {
    fn from(error: ocl::Error) -> Error {
        let text = error.to_string();
        // `ocl` frames the function and the status with banners and a link.
        let is_frame = |line: &&str| {
            line.is_empty() || ["#", "Please visit", "http"].iter().any(|s| line.starts_with(s))
        };
        let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !is_frame(line)).collect();
        Error::new(lines.join(if error.api_status().is_some() { "; " } else { "\n" }))
    }
}

impl From<ocl::OclCoreError> for Error {
    fn from(error: ocl::OclCoreError) -> Error {
        ocl::Error::from(error).into()
    }
}
