//! The few calls of MPI that a cluster needs. Its default error handler ends the job, so none returns a failure.

use super::launcher::Launcher;
use crate::threads::CORES;
use crate::{Error, lock};
use mpi::Threading;
use mpi::request::{Request, StaticScope, WaitGuard};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Mutex;

/// MPI counts in an `int`.
const MOST_BYTES: usize = 1 << 30;
/// A message of up to this size is sent from a copy, and not waited for. Its sender may then be a step ahead of
/// its receiver, so that one rank's hiccup does not hold up all.
const MOST_COPIED: usize = 1 << 20;

/// The copies that are being sent.
static POSTED: Mutex<Vec<Posted>> = Mutex::new(Vec::new());

/// A request, and the vector in whose spare room its bytes are.
struct Posted(Request<'static, [u8]>, Vec<u8>);

// SAFETY: as for `Message`.
unsafe impl Send for Posted {}

/// All ranks, through a communicator of hetdsl's own, so that its messages and the program's never meet.
#[derive(Clone, Copy)]
pub(crate) struct World(&'static SimpleCommunicator);

/// A message under way. Dropping it waits. Two ranks' messages arrive in the order in which they were started.
pub(crate) struct Message(#[expect(dead_code, reason = "it is kept for its drop")] WaitGuard<'static, [u8]>);

// SAFETY: MPI was started for calls from any one thread at a time, and a launch's messages are behind one lock.
unsafe impl Send for Message {}

pub(super) fn join<R>(
    launcher: Launcher,
    body: impl FnOnce(Option<World>, usize, usize) -> R,
) -> Result<R, Error> {
    let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized).ok_or_else(|| {
        Error::new("MPI has been started before; a process can call `cluster::run` only once")
    })?;
    if threading < Threading::Serialized {
        return Err(Error::new("this MPI library does not allow calls from several threads in turn"));
    }
    let world = &*Box::leak(Box::new(universe.world().duplicate()));
    if world.size() == 1 && launcher.has_others() {
        let remedy = "start it with this MPI library's own `mpirun`, or with `srun --mpi=pmix`";
        return Err(Error::new(format!("{launcher}, but MPI sees no other; {remedy}")));
    }
    share_cores(world);
    let result = body(Some(World(world)), world.rank() as usize, world.size() as usize);
    lock(&POSTED).drain(..).for_each(|Posted(request, _copy)| request.wait_without_status());
    Ok(result)
}

/// Ranks that may run on the same cores each take a share of them, unless the program has chosen for itself.
fn share_cores(world: &SimpleCommunicator) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mut hasher = DefaultHasher::new();
    status.lines().find(|line| line.starts_with("Cpus_allowed:")).hash(&mut hasher);
    let (own, node) = (hasher.finish(), world.split_shared(0));
    let mut masks = vec![0; node.size() as usize];
    node.all_gather_into(&own, &mut masks[..]);
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        let threads = (*CORES / masks.iter().filter(|mask| **mask == own).count()).max(1);
        // This fails only if the program has started rayon already.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    }
}

/// The offset and the length of each message that `bytes` take.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..bytes).step_by(MOST_BYTES).map(move |start| (start, MOST_BYTES.min(bytes - start)))
}

impl World {
    /// # Safety
    /// The bytes must stay readable until the messages are dropped.
    pub unsafe fn send(self, peer: usize, from: *const u8, bytes: usize, messages: &mut Vec<Message>) {
        let World(world) = self;
        if (1..=MOST_COPIED).contains(&bytes) {
            let mut copy = Vec::<u8>::with_capacity(bytes);
            // SAFETY: by the caller's promise, and the copy stays where it is until its request is complete.
            let piece = unsafe {
                from.copy_to_nonoverlapping(copy.as_mut_ptr(), bytes);
                from_raw_parts(copy.as_ptr(), bytes)
            };
            let request = world.process_at_rank(peer as i32).immediate_send(StaticScope, piece);
            return lock(&POSTED).push(Posted(request, copy));
        }
        for (start, len) in pieces(bytes) {
            // SAFETY: by the caller's promise.
            let piece = unsafe { from_raw_parts(from.add(start), len) };
            messages
                .push(Message(world.process_at_rank(peer as i32).immediate_send(StaticScope, piece).into()));
        }
    }

    /// # Safety
    /// The bytes must stay writable, and unused, until the messages are dropped.
    pub unsafe fn receive(self, peer: usize, to: *mut u8, bytes: usize, messages: &mut Vec<Message>) {
        let World(world) = self;
        for (start, len) in pieces(bytes) {
            // SAFETY: by the caller's promise.
            let piece = unsafe { from_raw_parts_mut(to.add(start), len) };
            let request = world.process_at_rank(peer as i32).immediate_receive_into(StaticScope, piece);
            messages.push(Message(request.into()));
        }
    }

    /// Frees the copies that have been received.
    pub fn collect_finished(self) {
        let posted = &mut *lock(&POSTED);
        let unsent = |Posted(request, copy)| Some(Posted(request.test().err()?, copy));
        *posted = posted.drain(..).filter_map(unsent).collect();
    }

    /// Every rank's values, which are equally many, in the order of the ranks.
    pub fn all_gather(self, own: &[u64]) -> Vec<u64> {
        let World(world) = self;
        let mut all = vec![0; own.len() * world.size() as usize];
        world.all_gather_into(own, &mut all[..]);
        all
    }

    pub fn abort(self, status: i32) {
        self.0.abort(status)
    }
}
