//! A run's output folder. Files are written under temporary names and renamed together at the end, so
//! a run that fails, or fills the disk, leaves the previous run's results whole.

use crate::{Error, Result};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

pub const SUMMARY: &str = "summary.json";

/// Results on their way into a folder. Dropping it without [`Folder::commit`] discards them.
pub struct Folder {
    path: PathBuf,
    command: &'static str,
    /// All that may be written, besides the summary.
    names: &'static [&'static str],
    staged: Vec<(TempPath, String)>,
}

impl Folder {
    /// Creates the folder for the files `names` of `command`. It checks that the folder takes files and holds no
    /// other command's results, so that a long run is not wasted.
    pub fn open(path: &Path, command: &'static str, names: &'static [&'static str]) -> Result<Self> {
        let folder = Self { path: path.into(), command, names, staged: Vec::new() };
        if let Some(other) = folder.other_owner() {
            let cause = format!("this holds the results of `{other}`; choose another --out, or delete them");
            return Err(Error::in_file(path, cause));
        }
        match fs::create_dir_all(path).and_then(|()| folder.temporary()) {
            Ok(_) => Ok(folder),
            Err(cause) => Err(Error::in_file(path, format!("cannot write results here: {cause}"))),
        }
    }

    /// Refuses to go on if a result would replace `input`, a file that the run reads or keeps.
    pub fn spare(&self, input: &Path) -> Result<()> {
        let place = resolved(input);
        match self.names.iter().chain([&SUMMARY]).find(|name| resolved(&self.path.join(name)) == place) {
            Some(name) => Err(Error::in_file(
                input,
                format!("the result {name} would overwrite this file; choose another --out, or rename it"),
            )),
            None => Ok(()),
        }
    }

    /// Stages the file `name`, with what `contents` writes.
    pub fn write(
        &mut self,
        name: &str,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.stage(name, Box::new(contents))
    }

    fn stage(&mut self, name: &str, contents: Contents) -> Result<()> {
        assert!(
            name == SUMMARY || self.names.contains(&name),
            "{name} is not among {}'s files",
            self.command
        );
        let target = self.path.join(name);
        let staged = self.temporary().and_then(|file| {
            // Found only on renaming, this would leave some files old and some new.
            if target.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let mut writer = BufWriter::new(file.as_file());
            contents(&mut writer)?;
            writer.into_inner()?.sync_data()?;
            Ok(file.into_temp_path())
        });
        self.staged.push((staged.map_err(|cause| unwritable(&target, cause))?, name.into()));
        Ok(())
    }

    /// Gives the staged files their names, in the order written, and returns the folder that they are in. If
    /// another command has filled the folder meanwhile, that is a new one within it, named after this command.
    pub fn commit(mut self) -> Result<PathBuf> {
        // Runs that end together take turns, on systems that can lock a folder.
        let _turn = File::open(&self.path).inspect(|folder| _ = folder.lock());
        while self.other_owner().is_some() {
            self.path.push(self.command);
            fs::create_dir_all(&self.path).map_err(|cause| unwritable(&self.path, cause))?;
        }
        // What an earlier run wrote and this one did not would pass for this one's.
        let earlier = self.summary().unwrap_or_default();
        for &name in self.names.iter().filter(|name| !self.staged().contains(name)) {
            if earlier["files"].as_array().is_some_and(|files| files.contains(&name.into())) {
                fs::remove_file(self.path.join(name)).ok();
            }
        }
        for (temporary, name) in self.staged {
            let target = self.path.join(name);
            temporary.persist(&target).map_err(|failure| unwritable(&target, failure.error))?;
        }
        Ok(self.path)
    }

    /// The names of the staged files. A command that does not always write the same ones lists them as `files` in
    /// its summary.
    pub fn staged(&self) -> Vec<&str> {
        self.staged.iter().map(|(_, name)| name.as_str()).collect()
    }

    /// That of the results which are here.
    fn summary(&self) -> Option<Value> {
        serde_json::from_reader(BufReader::new(File::open(self.path.join(SUMMARY)).ok()?)).ok()
    }

    /// The command whose results are here, unless it is this one.
    fn other_owner(&self) -> Option<String> {
        let summary = self.summary()?;
        let owner = match summary["solver"].as_str() {
            // The first release gave this solver's method here.
            Some("gmres" | "jacobi") => "potential",
            Some(solver) => solver,
            None => summary.get("rows").or(summary.get("schedules")).map(|_| "compare")?,
        };
        (owner != self.command).then(|| owner.into())
    }

    /// Unlike tempfile's default, the file gets the usual permissions, since it becomes a result.
    fn temporary(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new().prefix(".partial-").make_in(&self.path, |path| File::create_new(path))
    }
}

type Contents<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// The path without links or `..`. The file itself need not exist.
fn resolved(path: &Path) -> PathBuf {
    let by_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(by_folder).unwrap_or_else(|| path.into())
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::Run(format!("cannot write {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_results() {
        let dir = tempfile::tempdir().unwrap();
        let mut first = Folder::open(dir.path(), "test", &["a"]).unwrap();
        first.write("a", |w| w.write_all(b"old")).unwrap();
        first.commit().unwrap();

        let mut second = Folder::open(dir.path(), "test", &["a", "b"]).unwrap();
        second.write("a", |w| w.write_all(b"new")).unwrap();
        let error = second.write("b", |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
        drop(second);

        assert_eq!(error.exit_code(), 1);
        assert_eq!(std::fs::read(dir.path().join("a")).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn two_commands_that_run_at_once_keep_their_results_apart() {
        let dir = tempfile::tempdir().unwrap();
        let folders = ["one", "other"].map(|command| Folder::open(dir.path(), command, &[]).unwrap());
        let places = folders.map(|mut folder| {
            let command = folder.command;
            folder.write(SUMMARY, |out| write!(out, r#"{{"solver": "{command}"}}"#)).unwrap();
            folder.commit().unwrap()
        });
        assert_eq!(places, [dir.path().into(), dir.path().join("other")]);
        assert!(places.iter().all(|place| place.join(SUMMARY).is_file()));
    }
}
