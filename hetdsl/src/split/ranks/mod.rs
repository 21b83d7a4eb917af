//! This process's place in an MPI job, and the way to the other ranks.

mod launcher;
#[cfg_attr(feature = "mpi", path = "mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "absent.rs")]
mod network;

pub(super) use network::{Message, World};

use crate::memory::HAS_OTHER_RANKS;
use crate::{Error, profile};
use launcher::Launcher;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// This process's rank, and how many there are.
static PLACE: OnceLock<(usize, usize)> = OnceLock::new();

thread_local! {
    /// Set on the thread that is inside [`join`], if there are other ranks.
    static JOINED: Cell<Option<World>> = const { Cell::new(None) };
}

/// Calls `body` as a rank of the job that a launcher started, if one did.
pub(super) fn join<R>(body: impl FnOnce() -> R) -> Result<R, Error> {
    let Some(launcher) = Launcher::detect().filter(|_| !is_joined()) else { return Ok(body()) };
    network::join(launcher, |world, rank, size| {
        PLACE.get_or_init(|| (rank, size));
        profile::RANK.get_or_init(|| rank);
        HAS_OTHER_RANKS.store(size > 1, Relaxed);
        JOINED.set(world.filter(|_| size > 1));
        scopeguard::defer!(abort_if_panicking());
        let result = body();
        JOINED.set(None);
        result
    })
}

/// Ends the job if this rank is unwinding, since the other ranks would wait for ever.
pub(super) fn abort_if_panicking() {
    if std::thread::panicking() && is_joined() {
        abort("it has panicked, or its device has failed");
    }
}

pub(super) fn rank() -> usize {
    PLACE.get().map_or(0, |place| place.0)
}

pub(super) fn size() -> usize {
    PLACE.get().map_or(1, |place| place.1)
}

pub(super) fn joined() -> Option<World> {
    JOINED.get()
}

/// Whether this thread's kernels are split over ranks.
#[inline]
pub(crate) fn is_joined() -> bool {
    JOINED.get().is_some()
}

/// The way to the other ranks.
pub(super) fn world() -> Result<World, Error> {
    abort_if_panicking();
    let outside = "some elements are on other ranks, which only the thread inside `cluster::run` can reach";
    JOINED.get().ok_or_else(|| Error::new(outside))
}

/// Ends every rank. Does the same to this process alone if it has not joined a job.
pub(crate) fn abort(cause: impl std::fmt::Display) -> ! {
    eprintln!("hetdsl: rank {} ends the job: {cause}", rank());
    JOINED.get().inspect(|world| world.abort(101));
    std::process::exit(101)
}
