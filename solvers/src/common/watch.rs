//! What a run tells whoever watches this process: how far it is, and how its field looks. With no watcher,
//! nothing is computed for one.

use crate::Float;
use crate::io::picture::{Picture, Snapshot};
use serde::Serialize;
use std::sync::OnceLock;

/// Set at most once, by a process that runs one job for the service.
pub static WATCHER: OnceLock<Watcher> = OnceLock::new();

type Watcher = Box<dyn Fn(&Event) + Send + Sync>;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Event<'a> {
    Progress {
        done: f64,
        note: &'a str,
    },
    Field {
        #[serde(flatten)]
        snapshot: &'a Snapshot<'a>,
        curves: &'a [Curve],
    },
}

/// A graph to draw beside the field.
#[derive(Serialize)]
pub struct Curve {
    pub title: &'static str,
    /// Of the horizontal axis and the vertical one.
    pub labels: [&'static str; 2],
    pub points: Vec<(f64, f64)>,
    pub published: Option<Published>,
    /// Why there are no published points.
    pub note: Option<&'static str>,
}

/// Points from the literature, on a curve's axes.
#[derive(Serialize)]
pub struct Published {
    pub authors: &'static str,
    pub points: &'static [(f64, f64)],
}

/// Makes this the run's current field.
pub fn show<T: Float>(picture: &Picture<T>, curves: &[Curve]) {
    if let Some(watcher) = WATCHER.get() {
        watcher(&Event::Field { snapshot: &picture.snapshot(), curves });
    }
}
