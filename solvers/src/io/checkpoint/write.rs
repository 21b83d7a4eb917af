//! Saves checkpoints. Each is written beside the last and takes its name only once it is on the disk, so there is
//! a whole one whenever the process is stopped.

use super::rows::Rows;
use super::{Defaults, Entry, Header, MAGIC, VERSION, little_endian};
use crate::common::{signals, warn};
use crate::{Error, Float, Result};
use hetdsl::{Buffer, cluster};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Numbers that are converted and summed at a time.
const CHUNK: usize = 1 << 16;
/// Numbers that are brought from the devices and the ranks at a time.
const GATHERED: usize = 1 << 19;

/// Gives an array's numbers in order, piece by piece.
type Source<'a, T> = Box<dyn Fn(&mut dyn FnMut(&[T])) + 'a>;

/// An array in C order, which may lie in memory in pieces.
pub struct Array<'a, T> {
    entry: Entry,
    source: Source<'a, T>,
}

impl<'a, T: Float> Array<'a, T> {
    pub fn new(name: &str, shape: &[usize], pieces: impl IntoIterator<Item = &'a [T]>) -> Self {
        let pieces: Vec<_> = pieces.into_iter().collect();
        let count = pieces.iter().map(|piece| piece.len()).sum();
        Self::of(name, shape, count, Box::new(move |take| pieces.iter().for_each(|piece| take(piece))))
    }

    /// These rows of a buffer, of which no host ever holds more than it did and a small window.
    pub fn gathered(
        name: &str,
        shape: &[usize],
        buffer: &'a Buffer<T>,
        rows: impl Iterator<Item = Range<usize>>,
    ) -> Self {
        let rows = Rows::new(rows);
        let (count, source) = (rows.count(), move |take: &mut dyn FnMut(&[T])| {
            for start in (0..buffer.len()).step_by(GATHERED) {
                let window = start..buffer.len().min(start + GATHERED);
                let mut copy = Buffer::filled(T::zero(), window.len());
                copy.copy_from_slice(buffer.slice(window.clone()));
                if let Some(numbers) = cluster::gather(&copy) {
                    rows.within(window).for_each(|(_, piece)| take(&numbers[piece]));
                }
            }
        });
        Self::of(name, shape, count, Box::new(source))
    }

    fn of(name: &str, shape: &[usize], count: usize, source: Source<'a, T>) -> Self {
        assert_eq!(count, shape.iter().product::<usize>(), "{name}");
        Self { entry: Entry { name: name.into(), shape: shape.to_vec() }, source }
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
    /// the run can still give its results, and the last checkpoint is whole. Every rank must call it.
    pub fn save<T: Float>(&mut self, case: Value, state: Value, steps: u64, arrays: &[Array<T>]) {
        if cluster::rank() > 0 {
            return arrays.iter().for_each(|array| (array.source)(&mut |_| ()));
        }
        let entries = arrays.iter().map(|array| array.entry.clone()).collect();
        let (solver, defaults) = (self.solver.into(), self.defaults);
        let header =
            Header { solver, precision: T::PRECISION, case, steps, arrays: entries, defaults, state };
        let replaced = encode(self.create_partial(), &header, arrays).and_then(|file| {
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

/// It goes through all the arrays even after a failure, since the other ranks are sending them.
fn encode<T: Float>(file: io::Result<File>, header: &Header, arrays: &[Array<T>]) -> io::Result<File> {
    let (mut out, mut sum) = (file.map(BufWriter::new), crc32fast::Hasher::new());
    let mut put = |bytes: &[u8]| {
        sum.update(bytes);
        if let Ok(Err(cause)) = out.as_mut().map(|out| out.write_all(bytes)) {
            out = Err(cause);
        }
    };
    put(format!("{MAGIC}{VERSION}\n{}\n", serde_json::to_string(header)?).as_bytes());
    let mut take = |piece: &[T]| {
        for numbers in piece.chunks(CHUNK) {
            let mut bytes = bytemuck::cast_slice(numbers).to_vec();
            little_endian::<T>(&mut bytes);
            put(&bytes);
        }
    };
    arrays.iter().for_each(|array| (array.source)(&mut take));
    let mut out = out?;
    out.write_all(&sum.finalize().to_le_bytes())?;
    Ok(out.into_inner()?)
}
