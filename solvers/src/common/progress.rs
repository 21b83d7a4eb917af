//! A progress bar on standard error, drawn only on a terminal and only once a run has proved long.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::time::Duration;

const QUIET_START: Duration = Duration::from_millis(500);

/// A bar that clears itself when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// An empty bar.
    pub fn new(label: &'static str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:30} {percent:>3}% {elapsed} {msg}");
        let bar = ProgressBar::with_draw_target(Some(1000), ProgressDrawTarget::hidden());
        let bar = bar.with_style(style.expect("the template is valid")).with_prefix(label);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Shows the share that is done, from 0 to 1, and a note such as the residual.
    pub fn set(&self, done: f64, note: String) {
        if self.0.is_hidden() && self.0.elapsed() > QUIET_START {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.set_message(note);
        self.0.set_position((done.clamp(0.0, 1.0) * 1000.0) as u64);
    }
}
