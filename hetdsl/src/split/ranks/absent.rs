//! Stands in for MPI in a build without it, in which there is never another rank.

use super::launcher::Launcher;
use crate::Error;
use std::convert::Infallible;

#[derive(Clone, Copy)]
pub(crate) struct World(Infallible);

pub(crate) struct Message(Infallible);

/// Refuses a job of several ranks, each of which would do all of the work.
pub(super) fn join<R>(
    launcher: Launcher,
    body: impl FnOnce(Option<World>, usize, usize) -> R,
) -> Result<R, Error> {
    if launcher.has_others() {
        return Err(Error::new(format!(
            "{launcher}, but built without MPI; build it with the cargo feature `mpi`"
        )));
    }
    Ok(body(None, 0, 1))
}

impl World {
    pub unsafe fn send(self, _: usize, _: *const u8, _: usize, _: &mut Vec<Message>) {
        match self.0 {}
    }

    pub unsafe fn receive(self, _: usize, _: *mut u8, _: usize, _: &mut Vec<Message>) {
        match self.0 {}
    }

    pub fn collect_finished(self) {
        match self.0 {}
    }

    pub fn all_gather(self, _: &[u64]) -> Vec<u64> {
        match self.0 {}
    }

    pub fn abort(self, _: i32) {
        match self.0 {}
    }
}
