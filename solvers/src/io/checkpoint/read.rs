//! Opens a checkpoint. Nothing in it but the version is believed until its checksum holds, and nothing is allocated
//! on its word: the arrays are read into those of the case at hand.

use super::rows::Rows;
use super::{Defaults, Header, MAGIC, VERSION, little_endian};
use crate::{Error, Float, Precision, Result, Summary};
use hetdsl::{Buffer, cluster};
use serde_json::Value;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};

const LONGEST_HEADER: u64 = 1 << 26;
const DAMAGED: &str = "the checkpoint is damaged or cut short";

/// A sound checkpoint in precision `T`, whose arrays are read in order.
pub struct Checkpoint<T> {
    path: PathBuf,
    file: BufReader<File>,
    header: Header,
    precision: PhantomData<T>,
}

impl<T: Float> Checkpoint<T> {
    pub(super) fn open(path: &Path, solver: &str) -> Result<Self> {
        let (file, header) = verify(path).map_err(|cause| Error::in_file(path, cause))?;
        if header.solver != solver {
            return Err(Error::in_file(
                path,
                format!("this checkpoint is of `{}`, not `{solver}`", header.solver),
            ));
        }
        if header.precision != T::PRECISION {
            let name = if header.precision == Precision::F32 { "f32" } else { "f64" };
            return Err(Error::in_file(
                path,
                format!("this checkpoint is in {name}; use --precision {name}"),
            ));
        }
        Ok(Self { path: path.into(), file, header, precision: PhantomData })
    }

    /// The steps that had been taken.
    pub fn steps(&self) -> u64 {
        self.header.steps
    }

    pub fn defaults(&self) -> Defaults {
        self.header.defaults
    }

    /// What the solver kept besides arrays, or null.
    pub fn state(&self) -> &Value {
        &self.header.state
    }

    /// Whether an array of this name is still to be read.
    pub fn has(&self, name: &str) -> bool {
        self.header.arrays.iter().any(|entry| entry.name == name)
    }

    pub fn report(&self, summary: &mut Summary) {
        summary.set("resumed_at", self.steps());
        summary.say(format!("resumed at step {} from {}", self.steps(), self.path.display()));
    }

    /// Checks that it was saved with each key of `case`.
    pub fn require_case(&self, case: &Value) -> Result<()> {
        // Reading JSON may round a number's last bit, so both sides go through it.
        let case: serde_json::Map<String, Value> =
            serde_json::from_str(&case.to_string()).expect("a case is an object");
        let differences: Vec<_> = case
            .iter()
            .filter(|&(key, here)| self.header.case[key] != *here)
            .map(|(key, here)| format!("`{key}` is {} in it and {here} here", self.header.case[key]))
            .collect();
        match differences.is_empty() {
            true => Ok(()),
            false => {
                Err(self.error(format!("this checkpoint is of another case: {}", differences.join("; "))))
            }
        }
    }

    /// Fills `pieces` with the next array, which must be `name` and of their size.
    pub fn read<'a>(&mut self, name: &str, pieces: impl IntoIterator<Item = &'a mut [T]>) -> Result<()> {
        let pieces: Vec<_> = pieces.into_iter().collect();
        self.begin(name, pieces.iter().map(|piece| piece.len()).sum())?;
        pieces.into_iter().try_for_each(|piece| self.skip_and_read(0, piece))
    }

    /// Likewise for these rows of a buffer, of which each rank reads only what it has. Every rank must call it.
    pub fn read_own(
        &mut self,
        name: &str,
        buffer: &mut Buffer<T>,
        rows: impl Iterator<Item = Range<usize>>,
    ) -> Result<()> {
        let (rows, mut position) = (Rows::new(rows), 0);
        let mut outcome = self.begin(name, rows.count());
        cluster::edit_parts(buffer, |first, part| {
            part.fill(T::zero());
            for (place, piece) in rows.within(first..first + part.len()) {
                let skipped = place - std::mem::replace(&mut position, place + piece.len());
                if outcome.is_ok() {
                    outcome = self.skip_and_read(skipped, &mut part[piece]);
                }
            }
        });
        outcome.and_then(|()| self.skip_and_read(rows.count() - position, &mut []))
    }

    /// Checks that the next array is `name`, of `wanted` numbers.
    fn begin(&mut self, name: &str, wanted: usize) -> Result<()> {
        let next = (!self.header.arrays.is_empty()).then(|| self.header.arrays.remove(0));
        if next.is_none_or(|entry| entry.name != name || count(&entry.shape) != wanted as f64) {
            return Err(self.error(format!("{DAMAGED}: it lacks an array `{name}` of {wanted} numbers")));
        }
        Ok(())
    }

    fn skip_and_read(&mut self, skipped: usize, numbers: &mut [T]) -> Result<()> {
        let bytes = bytemuck::cast_slice_mut(numbers);
        let read = self
            .file
            .seek_relative((skipped * size_of::<T>()) as i64)
            .and_then(|()| self.file.read_exact(bytes));
        little_endian::<T>(bytes);
        read.map_err(|cause| self.error(cause.to_string()))
    }

    pub fn error(&self, cause: String) -> Error {
        Error::in_file(&self.path, cause)
    }
}

fn count(shape: &[usize]) -> f64 {
    shape.iter().map(|&n| n as f64).product()
}

/// Leaves the file at its first array.
fn verify(path: &Path) -> std::result::Result<(BufReader<File>, Header), Box<dyn std::error::Error>> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let first = line(&mut file, 64)?;
    let version = first.strip_prefix(MAGIC.as_bytes()).ok_or("this is not a hetsolve checkpoint")?;
    match String::from_utf8_lossy(version).trim_end().parse::<u64>() {
        Ok(VERSION) => {}
        Ok(newer) if newer > VERSION => {
            let cause =
                format!("this checkpoint has version {newer} of the format, which needs a newer hetsolve");
            return Err(cause.into());
        }
        _ => return Err(DAMAGED.into()),
    }
    let summed = file.seek(SeekFrom::End(-4))?;
    let mut stated = [0; 4];
    file.read_exact(&mut stated)?;
    file.rewind()?;
    if checksum(file.by_ref().take(summed))? != u32::from_le_bytes(stated) {
        return Err(format!("{DAMAGED}: its checksum does not match").into());
    }
    file.seek(SeekFrom::Start(first.len() as u64))?;
    let header: Header = serde_json::from_slice(&line(&mut file, LONGEST_HEADER)?)
        .map_err(|cause| format!("{DAMAGED}: {cause}"))?;
    let width = if header.precision == Precision::F32 { 4.0 } else { 8.0 };
    let bytes: f64 = header.arrays.iter().map(|entry| width * count(&entry.shape)).sum();
    if file.stream_position()? as f64 + bytes != summed as f64 {
        return Err(format!("{DAMAGED}: its arrays do not have the sizes that it states").into());
    }
    Ok((file, header))
}

fn line(file: &mut impl BufRead, longest: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    file.take(longest).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn checksum(mut bytes: impl BufRead) -> io::Result<u32> {
    let mut sum = crc32fast::Hasher::new();
    while let block @ [_, ..] = bytes.fill_buf()? {
        sum.update(block);
        let length = block.len();
        bytes.consume(length);
    }
    Ok(sum.finalize())
}
