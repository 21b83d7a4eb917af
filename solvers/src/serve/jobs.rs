//! The jobs that the service knows: those that wait, the one that runs, and a bounded number that have ended.

use super::catalogue::Order;
use super::limits::{MAX_KEPT, MAX_KEPT_BYTES, MAX_QUEUED};
use super::refusal::{Problem, Refusal};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Map, Value};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tempfile::TempDir;
use tokio::sync::{Notify, watch};

/// In a job's folder: its current field, and the folder of its results.
pub const FIELD: &str = "field.json";
pub const RESULTS: &str = "results";

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

/// A job as clients see it. `openapi.toml` describes the fields.
#[derive(Clone, Default, Serialize)]
pub struct Status {
    pub id: String,
    request: Map<String, Value>,
    pub state: State,
    ahead: usize,
    pub progress: f64,
    pub note: String,
    pub seconds: f64,
    pub rate: String,
    pub frames: u64,
    pub warnings: Vec<String>,
    pub report: Vec<String>,
    pub files: Vec<File>,
    #[serde(flatten)]
    pub problem: Option<Problem>,
}

#[derive(Clone, Serialize)]
pub struct File {
    pub name: String,
    pub bytes: u64,
}

impl Status {
    pub fn has_ended(&self) -> bool {
        !matches!(self.state, State::Queued | State::Running)
    }
}

pub struct Job {
    pub order: Order,
    /// It goes when the job is forgotten.
    pub folder: TempDir,
    pub status: watch::Sender<Status>,
    /// Asks the runner to kill it.
    pub stop: Notify,
}

impl Job {
    fn bytes(&self) -> u64 {
        let field = self.folder.path().join(FIELD).metadata().map_or(0, |field| field.len());
        field + self.status.borrow().files.iter().map(|file| file.bytes).sum::<u64>()
    }
}

pub struct Jobs {
    root: PathBuf,
    lists: Mutex<Lists>,
    arrived: Notify,
}

#[derive(Default)]
struct Lists {
    /// In the order of their ends, each with the bytes of its files.
    ended: VecDeque<(Arc<Job>, u64)>,
    running: Option<Arc<Job>>,
    queued: VecDeque<Arc<Job>>,
    closed: bool,
}

impl Jobs {
    /// Their folders will be in `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), lists: Mutex::default(), arrived: Notify::new() }
    }

    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn submit(&self, order: Order) -> Result<Status, Refusal> {
        let mut lists = self.lists();
        if lists.closed {
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the service is stopping"));
        }
        if lists.queued.len() >= MAX_QUEUED {
            let error = format!("the queue is full, with {MAX_QUEUED} jobs; try again later, or cancel one");
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, error));
        }
        let status = Status {
            id: format!("{:016x}", fastrand::u64(..)),
            request: order.request.clone(),
            ahead: lists.running.iter().len() + lists.queued.len(),
            ..Status::default()
        };
        let folder = tempfile::tempdir_in(&self.root).map_err(Refusal::internal)?;
        let job = Job { order, folder, status: watch::Sender::new(status.clone()), stop: Notify::new() };
        lists.queued.push_back(Arc::new(job));
        self.arrived.notify_one();
        Ok(status)
    }

    /// Those that have ended, then the one that runs, then the queue.
    pub fn all(&self) -> Vec<Arc<Job>> {
        let lists = self.lists();
        lists.ended.iter().map(|(job, _)| job).chain(&lists.running).chain(&lists.queued).cloned().collect()
    }

    pub fn find(&self, id: &str) -> Result<Arc<Job>, Refusal> {
        let unknown = || Refusal::new(StatusCode::NOT_FOUND, "there is no such job, or it is no longer kept");
        self.all().into_iter().find(|job| job.status.borrow().id == id).ok_or_else(unknown)
    }

    /// Waits for a job and marks it as running. `None` once the service is stopping.
    pub async fn next(&self) -> Option<Arc<Job>> {
        loop {
            {
                let mut lists = self.lists();
                if lists.closed {
                    return None;
                }
                if let Some(job) = lists.queued.pop_front() {
                    job.status.send_modify(|status| (status.state, status.ahead) = (State::Running, 0));
                    lists.running = Some(job.clone());
                    lists.renumber();
                    return Some(job);
                }
            }
            self.arrived.notified().await;
        }
    }

    /// Ends the job that runs, with what `last` puts in its status.
    pub fn finish(&self, last: impl FnOnce(&mut Status)) {
        let mut lists = self.lists();
        if let Some(job) = lists.running.take() {
            job.status.send_modify(last);
            lists.keep(job);
        }
    }

    /// Returns once the job has ended, in this way or another.
    pub async fn cancel(&self, job: &Arc<Job>) {
        self.lists().cancel(job);
        _ = job.status.subscribe().wait_for(Status::has_ended).await;
    }

    /// Drops a job that has ended, with its files.
    pub fn forget(&self, job: &Arc<Job>) {
        self.lists().ended.retain(|(other, _)| !Arc::ptr_eq(job, other));
    }

    /// Cancels every job, and takes no more.
    pub fn close(&self) {
        self.lists().closed = true;
        self.all().iter().for_each(|job| self.lists().cancel(job));
        self.arrived.notify_one();
    }
}

impl Lists {
    fn cancel(&mut self, job: &Arc<Job>) {
        let Some(place) = self.queued.iter().position(|other| Arc::ptr_eq(job, other)) else {
            return job.stop.notify_one();
        };
        self.queued.remove(place);
        job.status.send_modify(|status| (status.state, status.ahead) = (State::Cancelled, 0));
        self.keep(job.clone());
        self.renumber();
    }

    fn keep(&mut self, job: Arc<Job>) {
        let bytes = job.bytes();
        self.ended.push_back((job, bytes));
        if self.ended.len() > MAX_KEPT {
            self.ended.pop_front();
        }
        // A job without results does not push out one that is over the limit by itself.
        let has_results = self.ended.back().is_some_and(|(job, _)| job.status.borrow().state == State::Done);
        while has_results
            && self.ended.len() > 1
            && self.ended.iter().map(|kept| kept.1).sum::<u64>() > MAX_KEPT_BYTES
        {
            self.ended.pop_front();
        }
    }

    fn renumber(&self) {
        for (ahead, job) in (self.running.iter().len()..).zip(&self.queued) {
            job.status.send_if_modified(|status| std::mem::replace(&mut status.ahead, ahead) != ahead);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::serve::catalogue::Catalogue;
    use clap::Command;
    use futures_util::FutureExt;

    #[test]
    fn results_past_the_limit_push_out_the_oldest() {
        let root = tempfile::tempdir().unwrap();
        let solvers = ["cavity", "potential", "mandelbrot", "water", "bioheat", "acoustic"].map(Command::new);
        let (catalogue, jobs) =
            (Catalogue::new(&Command::new("").subcommands(solvers)), Jobs::new(root.path()));
        let kept_after = |state, bytes| {
            let solver = catalogue.entries()[0].clone();
            jobs.submit(Order { solver, request: Map::new(), words: Vec::new() }).unwrap();
            jobs.next().now_or_never().unwrap();
            jobs.finish(|status| {
                (status.state, status.files) = (state, vec![File { name: String::new(), bytes }])
            });
            assert_eq!(std::fs::read_dir(&root).unwrap().count(), jobs.all().len());
            jobs.all().iter().map(|job| job.bytes()).collect::<Vec<_>>()
        };
        let half = MAX_KEPT_BYTES / 2;
        kept_after(State::Done, half - 1);
        assert_eq!(kept_after(State::Done, half), [half - 1, half]);
        assert_eq!(kept_after(State::Done, 2), [half, 2]);
        assert_eq!(kept_after(State::Done, 3 * half), [3 * half]);
        assert_eq!(kept_after(State::Failed, 0), [3 * half, 0]);
    }
}
