//! Why a run ended without a result, sorted by what the user must do about it.

use std::fmt::{self, Display};
use std::path::Path;

/// The result of anything that a user's input or the machine can make fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The case cannot be run as given: a bad flag or file, a missing device, too little memory.
    Input(String),
    /// The run began but diverged, did not converge, or could not write its results.
    Run(String),
    /// The signal with this number asked the command to stop, and it did so at a checkpoint.
    Stopped(String, u8),
}

impl Error {
    /// A bad input file.
    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }

    /// The same failure, said of `subject`.
    pub(crate) fn about(mut self, subject: &str) -> Self {
        let (Self::Input(message) | Self::Run(message) | Self::Stopped(message, _)) = &mut self;
        *message = format!("{subject}: {message}");
        self
    }

    /// The status that the command exits with.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Run(_) => 1,
            Self::Stopped(_, signal) => 128 + signal,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Input(message) | Self::Run(message) | Self::Stopped(message, _)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}

impl From<hetdsl::Error> for Error {
    fn from(failure: hetdsl::Error) -> Self {
        Self::Run(failure.to_string())
    }
}

/// Returns [`Error::Input`] with the formatted message unless the condition holds.
///
/// State the condition positively (`x > 0.0`), so that NaN fails it.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Input(format!($($message)+)));
        }
    };
}
pub(crate) use require;
