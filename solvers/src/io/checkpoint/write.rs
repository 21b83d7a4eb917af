//! Saves checkpoints. Each is written beside the last and takes its name only once it is on the disk, so there is
//! a whole one whenever the process is stopped.

use super::{Defaults, Entry, Header, MAGIC, VERSION, little_endian};
use crate::common::{signals, warn};
use crate::{Error, Float, Result};
use hetdsl::cluster;
use serde_json::Value;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Numbers that are converted and summed at a time.
const CHUNK: usize = 1 << 16;

/// An array in C order, which may lie in memory in pieces.
pub struct Array<'a, T> {
    entry: Entry,
    pieces: Vec<&'a [T]>,
}

impl<'a, T> Array<'a, T> {
    pub fn new(name: &str, shape: &[usize], pieces: impl IntoIterator<Item = &'a [T]>) -> Self {
        let pieces: Vec<_> = pieces.into_iter().collect();
        assert_eq!(
            pieces.iter().map(|piece| piece.len()).sum::<usize>(),
            shape.iter().product::<usize>(),
            "{name}"
        );
        Self { entry: Entry { name: name.into(), shape: shape.to_vec() }, pieces }
    }
}

pub struct Saver {
    path: PathBuf,
    /// Always the same name, so that runs that are killed leave no pile of them.
    partial: PathBuf,
    solver: &'static str,
    defaults: Defaults,
    interval: Duration,
    last: Instant,
    last_failed: bool,
}

impl Saver {
    /// The only file that it will replace is the one that is `resumed`.
    pub(super) fn new(
        path: &Path,
        resumed: Option<&Path>,
        interval: Duration,
        solver: &'static str,
        defaults: Defaults,
    ) -> Result<Self> {
        let existing = fs::canonicalize(path).ok();
        let target = existing.clone().unwrap_or_else(|| path.into());
        let (partial, last) = (PathBuf::from(with_suffix(&target, ".partial")), Instant::now());
        let saver = Self { path: target, partial, solver, defaults, interval, last, last_failed: false };
        // Rank 0 alone writes the file.
        if cluster::rank() > 0 {
            return Ok(saver);
        }
        let resumed = resumed.and_then(|path| fs::canonicalize(path).ok());
        if existing.is_some() && existing != resumed {
            let cause = "this exists, and would be lost; give it to --resume as well, delete it, or choose another \
                         name for --checkpoint";
            return Err(Error::in_file(path, cause));
        }
        let is_resumed = resumed.is_some() && fs::canonicalize(&saver.partial).ok() == resumed;
        if is_resumed || is_foreign(&saver.partial) {
            let cause = "each checkpoint is first written here, so this file would be lost; rename it";
            return Err(Error::in_file(&saver.partial, cause));
        }
        let probe = || {
            if path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
                return Err(io::Error::other("name a file, not a folder"));
            }
            fs::create_dir_all(saver.folder())?;
            saver.create_partial()?;
            fs::remove_file(&saver.partial)
        };
        probe().map_err(|cause| Error::in_file(path, format!("cannot save a checkpoint here: {cause}")))?;
        Ok(saver)
    }

    /// A point from which the run could go on, after `steps`. It calls `save` if a checkpoint is due, and ends the
    /// run if a signal has asked for that.
    pub fn pause(&mut self, steps: u64, save: impl FnOnce(&mut Self)) -> Result<()> {
        let (is_due, signal) =
            cluster::broadcast((self.last.elapsed() >= self.interval, signals::received()));
        if is_due || signal != 0 {
            save(self);
        }
        if signal == 0 {
            return Ok(());
        }
        // A rank that left before the file was written would end rank 0 too.
        let message = match cluster::broadcast(self.last_failed) {
            true => format!("stopped at step {steps}, which could not be saved"),
            false => format!("stopped at step {steps}; to go on, add --resume {}", self.path.display()),
        };
        Err(Error::Stopped(message, signal as u8))
    }

    /// `case` is what a run must have in common with this one to go on from it. A failure is only a warning, since
    /// the run can still give its results, and the last checkpoint is whole.
    pub fn save<T: Float>(&mut self, case: Value, state: Value, steps: u64, arrays: &[Array<T>]) {
        let entries = arrays.iter().map(|array| array.entry.clone()).collect();
        let (solver, defaults) = (self.solver.into(), self.defaults);
        let header =
            Header { solver, precision: T::PRECISION, case, steps, arrays: entries, defaults, state };
        let replaced = self.create_partial().and_then(|file| {
            encode(&file, &header, arrays)?;
            file.sync_data()?;
            fs::rename(&self.partial, &self.path)
        });
        (self.last, self.last_failed) = (Instant::now(), replaced.is_err());
        if let Err(cause) = replaced {
            fs::remove_file(&self.partial).ok();
            warn(format!("cannot save the checkpoint {}: {cause}", self.path.display()));
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn create_partial(&self) -> io::Result<File> {
        fs::remove_file(&self.partial).ok();
        File::create_new(&self.partial)
    }
}

fn with_suffix(path: &Path, suffix: &str) -> std::ffi::OsString {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name
}

/// Whether there is a file at `path` that is no beginning of a checkpoint. A crash may leave one as zeros.
fn is_foreign(path: &Path) -> bool {
    let mut start = Vec::new();
    _ = File::open(path).and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start));
    !MAGIC.as_bytes().starts_with(&start) && start.iter().any(|&byte| byte != 0)
}

fn encode<T: Float>(file: &File, header: &Header, arrays: &[Array<T>]) -> io::Result<()> {
    let (mut out, mut sum) = (BufWriter::new(file), crc32fast::Hasher::new());
    let mut put = |bytes: &[u8]| {
        sum.update(bytes);
        out.write_all(bytes)
    };
    put(format!("{MAGIC}{VERSION}\n{}\n", serde_json::to_string(header)?).as_bytes())?;
    for numbers in arrays.iter().flat_map(|array| &array.pieces).flat_map(|piece| piece.chunks(CHUNK)) {
        let mut bytes = bytemuck::cast_slice(numbers).to_vec();
        little_endian::<T>(&mut bytes);
        put(&bytes)?;
    }
    out.write_all(&sum.finalize().to_le_bytes())?;
    out.flush()
}
