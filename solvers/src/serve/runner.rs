//! Runs the queue's jobs one at a time, since each can fill the machine, and each in a process of its own.

use super::jobs::{File, Job, Jobs, RESULTS, State};
use super::worker::Report;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};

/// The lines kept of a job's standard error, and the characters of each.
const MAX_WARNINGS: usize = 20;
const WARNING_LENGTH: usize = 500;
const TICK: Duration = Duration::from_millis(500);

enum End {
    Done { report: Vec<String>, rate: String, files: Vec<File> },
    Failed(String),
    Cancelled,
}

/// Returns when the service is stopping and no job's process is left.
pub async fn run_all(jobs: Arc<Jobs>, time_limit: Duration) {
    while let Some(job) = jobs.next().await {
        let start = Instant::now();
        let end = run(&job, start, time_limit).await;
        let end = end.unwrap_or_else(|cause| End::Failed(format!("cannot run the job's process: {cause}")));
        if !matches!(end, End::Done { .. }) {
            // A process that was killed may have left parts of files.
            _ = tokio::fs::remove_dir_all(job.folder.path().join(RESULTS)).await;
        }
        jobs.finish(|status| {
            status.seconds = start.elapsed().as_secs_f64();
            match end {
                End::Done { report, rate, files } => {
                    status.rate = rate;
                    (status.state, status.progress, status.report, status.files) =
                        (State::Done, 1.0, report, files);
                    status.note.clear();
                }
                End::Failed(why) => {
                    (status.state, status.problem) = (State::Failed, Some(job.order.problem(&why, None)))
                }
                End::Cancelled => status.state = State::Cancelled,
            }
        });
    }
}

async fn run(job: &Job, start: Instant, time_limit: Duration) -> io::Result<End> {
    let folder = job.folder.path();
    let mut command = Command::new(this_program()?);
    command.arg("--report-to").arg(folder).arg(job.order.solver.name).args(&job.order.words);
    command.arg("--out").arg(folder.join(RESULTS)).env_remove("HETSOLVE_TOKEN").kill_on_drop(true);
    // Ctrl-C is for the service, which then cancels the job.
    #[cfg(unix)]
    command.process_group(0).arg0("hetsolve");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // Waiting for a child closes its input, which would tell it that the service is gone.
    let _lifeline = child.stdin.take();
    let end = tokio::select! {
        end = follow(job, &mut child) => return end,
        () = job.stop.notified() => End::Cancelled,
        () = keep_time(job, start, time_limit) => End::Failed(format!(
            "stopped at the service's time limit of {} s; choose a smaller case", time_limit.as_secs()
        )),
    };
    child.kill().await?;
    Ok(end)
}

/// Returns when the time is up. Until then the job's clock moves, even while it reports nothing.
async fn keep_time(job: &Job, start: Instant, limit: Duration) {
    while start.elapsed() < limit {
        job.status.send_modify(|status| status.seconds = start.elapsed().as_secs_f64());
        tokio::time::sleep(TICK).await;
    }
}

/// On Linux this is still the running program after a newer one has taken its place on the disk.
fn this_program() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.into()) } else { std::env::current_exe() }
}

/// Passes on what the process reports, until it ends.
async fn follow(job: &Job, child: &mut Child) -> io::Result<End> {
    let mut outcome = None;
    let reports = each_line(child.stdout.take(), |line| match serde_json::from_str(line) {
        Ok(Report::Progress { done, note }) => {
            job.status.send_modify(|status| (status.progress, status.note) = (done, note))
        }
        Ok(Report::Field) => job.status.send_modify(|status| status.frames += 1),
        Ok(Report::Done { report, rate }) => outcome = Some(Ok((report, rate))),
        Ok(Report::Failed(why)) => outcome = Some(Err(why)),
        // Drivers print too.
        Err(_) => {}
    });
    let warnings = each_line(child.stderr.take(), |line| {
        if job.status.borrow().warnings.len() < MAX_WARNINGS {
            let line: String = line.trim_start_matches("warning: ").chars().take(WARNING_LENGTH).collect();
            job.status.send_modify(|status| status.warnings.push(job.order.problem(&line, None).error));
        }
    });
    tokio::try_join!(reports, warnings)?;
    let exit = child.wait().await?;
    Ok(match outcome {
        Some(Ok((report, rate))) => {
            End::Done { report, rate, files: list(&job.folder.path().join(RESULTS))? }
        }
        Some(Err(why)) => End::Failed(why),
        None => End::Failed(format!("the solver crashed or was killed ({exit})")),
    })
}

/// Calls `take` with each line that is not blank.
async fn each_line(pipe: Option<impl AsyncRead + Unpin>, mut take: impl FnMut(&str)) -> io::Result<()> {
    let mut lines = BufReader::new(pipe.expect("the stream is piped")).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        if !line.trim_ascii().is_empty() {
            take(&String::from_utf8_lossy(line.trim_ascii()));
        }
    }
    Ok(())
}

fn list(folder: &Path) -> io::Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        files.push(File { name: entry.file_name().to_string_lossy().into(), bytes: entry.metadata()?.len() });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}
