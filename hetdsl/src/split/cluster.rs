//! One program over the ranks of an MPI job.
//!
//! Every rank runs the same code on the same values. Inside [`run`], each kernel's outermost loop is cut into
//! one slab for each rank. What a rank writes stays there, it is sent what its slab reads of the others', and
//! reductions give every rank the same result.
//!
//! ```
//! use hetdsl::{Buffer, cluster, offload};
//!
//! #[offload]
//! fn squares(x: &mut [u64]) {
//!     for i in 0..x.len() {
//!         x[i] = (i * i) as u64;
//!     }
//! }
//!
//! cluster::run(|| {
//!     let mut x = Buffer::filled(0, 1000);
//!     squares(&mut x);
//!     if let Some(all) = cluster::gather(&x) {
//!         assert_eq!(all[999], 998_001);
//!     }
//! })?;
//! # Ok::<(), hetdsl::Error>(())
//! ```
//!
//! More than one rank needs the cargo feature `mpi`.

use super::ranks;
use crate::probe::{DeviceType, leaves};
use crate::{Buffer, Error};

/// Joins the job that `mpirun` or `srun` started, and calls `body` with this thread's kernels split over its ranks. A
/// process that was started alone only calls `body`.
///
/// All ranks must launch the same kernels, and look at the same elements of what those wrote, in the same order:
/// a look brings the elements to every rank. A rank that panics ends the job. One that has to give up alone
/// should call [`std::process::exit`], since returning waits for the others.
///
/// # Errors
/// If MPI cannot be started, has been started before, does not see the other ranks that were started, or was
/// left out of the build.
pub fn run<R>(body: impl FnOnce() -> R) -> Result<R, Error> {
    ranks::join(body)
}

/// This process's rank, from 0. It is 0 until [`run`] has joined a job.
pub fn rank() -> usize {
    ranks::rank()
}

/// The number of ranks. It is 1 until [`run`] has joined a job.
pub fn size() -> usize {
    ranks::size()
}

/// Brings a buffer's elements to rank 0 alone, and gives them there. Every rank must call it.
#[track_caller]
pub fn gather<T>(buffer: &Buffer<T>) -> Option<&[T]> {
    let first = buffer.whole().section().gather()?;
    // SAFETY: the host holds every element, and will while the buffer is borrowed.
    Some(unsafe { std::slice::from_raw_parts(first.cast(), buffer.len()) })
}

/// Calls `edit` with each stretch of a buffer that this rank has, and the index of its first element. That reads a
/// file into a buffer which no rank could hold.
///
/// A rank has the elements that its kernels were the last to write. All ranks have those that no kernel has written,
/// or that have been looked at, and must give them the same values. Every rank must call it.
///
/// ```
/// let mut x = hetdsl::Buffer::filled(0, 4);
/// hetdsl::cluster::edit_parts(&mut x, |first, part| part.iter_mut().zip(first..).for_each(|(x, i)| *x = i));
/// assert_eq!(x, [0, 1, 2, 3]);
/// ```
#[track_caller]
pub fn edit_parts<T>(buffer: &mut Buffer<T>, mut edit: impl FnMut(usize, &mut [T])) {
    let section = buffer.whole_mut().section();
    for run in section.take_own().runs() {
        let first = section.address(size_of::<T>()).cast::<T>().wrapping_add(run.start);
        // SAFETY: the host alone holds the run, and will while the buffer is borrowed.
        edit(run.start, unsafe { std::slice::from_raw_parts_mut(first, run.len()) });
    }
}

/// Gives every rank the value that rank 0 passed, for a decision that rests on a clock or a file. Every rank
/// must call it.
pub fn broadcast<T: DeviceType + Copy>(value: T) -> T {
    let Some(world) = ranks::joined() else { return value };
    let (ty, mut value, mut own) = (T::ty(), value, Vec::new());
    if let Some(obstacle) = ty.obstacle() {
        Error::new(format!("`broadcast` cannot send {obstacle}")).raise();
    }
    // SAFETY: the leaves are those of a `T`, here and on rank 0, and none is an address.
    unsafe {
        leaves::read(&ty, (&raw const value).cast(), &mut own);
        leaves::write(
            &ty,
            (&raw mut value).cast(),
            &mut world.all_gather(&own).into_iter(),
            &|_| unreachable!(),
        );
    }
    value
}
