//! A job's own process. It runs an ordinary command line, and reports on standard output, a line of JSON at a time.

use super::jobs::FIELD;
use crate::common::warn;
use crate::common::watch::{Event, WATCHER};
use crate::{Result, Summary};
use serde::{Deserialize, Serialize};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

#[derive(Deserialize, Serialize)]
pub enum Report {
    Progress {
        done: f64,
        note: String,
    },
    /// The job's folder has a new field.
    Field,
    /// What the command would have printed, and the solver's speed.
    Done {
        report: Vec<String>,
        rate: String,
    },
    Failed(String),
}

/// Runs `job` for the service that started this process, and keeps its current field in `folder`. The job is given
/// what to call with its summary.
pub fn work(folder: PathBuf, job: impl FnOnce(fn(Summary) -> Result<()>) -> Result<()>) {
    // The service holds standard input open, so its end means that the service is gone, however that came about.
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    WATCHER.get_or_init(|| {
        Box::new(move |event| match *event {
            Event::Progress { done, note } => send(&Report::Progress { done, note: note.into() }),
            Event::Field { .. } => match replace_field(&folder, event) {
                Ok(()) => send(&Report::Field),
                Err(cause) => warn(format!("cannot keep the current field: {cause}")),
            },
        })
    });
    if let Err(error) = job(done) {
        send(&Report::Failed(error.to_string()));
    }
}

fn done(summary: Summary) -> Result<()> {
    let mut lines: Vec<_> = summary.to_string().lines().map(String::from).collect();
    // The last says where the files are, which is no business of a client's.
    lines.pop();
    send(&Report::Done { report: lines, rate: summary.rate });
    Ok(())
}

fn send(report: &Report) {
    // A driver may have left half a line of its own.
    _ = writeln!(io::stdout(), "\n{}", serde_json::json!(report));
}

/// A reader gets the old field or the new one, never a part.
fn replace_field(folder: &Path, field: &Event) -> io::Result<()> {
    let draft = folder.join("draft");
    let mut out = BufWriter::new(std::fs::File::create(&draft)?);
    serde_json::to_writer(&mut out, field)?;
    out.into_inner()?;
    std::fs::rename(draft, folder.join(FIELD))
}
