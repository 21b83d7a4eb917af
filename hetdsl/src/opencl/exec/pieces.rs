//! Runs a very long launch as a series of parts of its box, in serial order, and waits for each.
//!
//! That is for three reasons. A launch that faults at once must end at once, even if its count is absurd. A fault's
//! record tells only so many iterations apart. And the watchdog of a display's GPU ends a kernel after about 2 s.

use super::class::{Classes, machine};
use super::variant::Memory;
use crate::Error;
use crate::opencl::Gpu;
use crate::opencl::fault::Ticket;
use kernels_gen::analysis::range::Ranges;
use kernels_gen::gpu::Launch;
use kernels_gen::low::{self, Kernel, Space, Stmt};
use std::time::Instant;

/// The seconds that a piece should take under a watchdog. What is expected to take twice that is cut.
const PIECE_SECONDS: f64 = 0.1;
/// A low guess at the work that a compute unit does in a second, and how much longer than the range analysis
/// guesses a loop without a count is feared to be.
const UNIT_RATE: f64 = 4e9;
const UNKNOWN_LOOP: f64 = 32.0;
/// The iterations that a compute unit gets through in a moment, even if all of them fault.
const PROMPT: u64 = 1 << 24;
/// The most by which a piece is larger than the one before.
const GROWTH: u64 = 4;

/// What is known of how long a kernel takes.
pub(super) struct Pace {
    /// The work that the device did in a second, when that was last timed.
    measured: Option<f64>,
    has_unknown_loops: bool,
    /// Whether the pieces' bounds would show in a float's last bits, so that they must not depend on timing.
    regroups: bool,
}

impl Pace {
    pub fn new(kernel: &Kernel) -> Self {
        let has_unknown_loops =
            low::any(&kernel.body, &|stmt| matches!(stmt, Stmt::Loop(..) | Stmt::Call { .. }));
        Self {
            measured: None,
            has_unknown_loops,
            regroups: kernel.reductions.iter().any(|reduction| reduction.ty.is_float()),
        }
    }

    /// The work that the device is expected to do in a second.
    fn rate(&self, gpu: &Gpu) -> f64 {
        self.measured.unwrap_or(
            UNIT_RATE * gpu.info.compute_units as f64
                / if self.has_unknown_loops { UNKNOWN_LOOP } else { 1.0 },
        )
    }

    pub fn must_cut(&self, gpu: &Gpu, ranges: &Ranges) -> bool {
        // A ragged level's extent is only a bound, which is huge where the data give its count.
        let counts = || {
            ranges
                .counts
                .iter()
                .take(ranges.extents.len())
                .take_while(|counts| counts.start() == counts.end())
        };
        let iterations = || counts().fold(1, |all, counts| counts.end().saturating_mul(all));
        ranges.may_fault
            && iterations() > (PROMPT * gpu.info.compute_units as u64).min(machine(gpu.info).ranks())
            || gpu.info.has_watchdog && ranges.work as f64 > 2.0 * PIECE_SECONDS * self.rate(gpu)
    }

    /// Stops after the first piece that faults. Gives the last piece's ticket, and the reductions' leaves.
    pub fn run_in_pieces(
        &mut self,
        kernel: &Kernel,
        classes: &mut Classes,
        class: usize,
        memory: &Memory,
        whole: &Launch,
    ) -> Result<(Option<Ticket>, Vec<u64>), Error> {
        let (gpu, (depth, fewest)) = (memory.gpu, classes.shape(class));
        let work_of_one = whole.ranges.work.max(1) as f64
            / whole.extents[..depth].iter().map(|&extent| extent as f64).product::<f64>();
        let mut leaves = whole.starts.to_vec();
        let (mut first, mut extents, mut ticket) = (vec![0; depth], whole.extents.to_vec(), None);
        let mut size = if whole.ranges.may_fault { PROMPT / 16 } else { u64::MAX };
        for number in 0u64.. {
            if gpu.info.has_watchdog {
                size = size.min(((PIECE_SECONDS * self.rate(gpu) / work_of_one) as u64).max(fewest));
            }
            size = if whole.ranges.may_fault { size.min(machine(gpu.info).ranks()) } else { size };
            let (level, count) = next_piece(&whole.extents[..depth], &first, size, &mut extents);
            let (starts, built) = (leaves.clone(), classes.built());
            let mut run = || {
                let start = gpu.finish().map(|()| Instant::now())?;
                let enqueued = classes.enqueue(
                    class,
                    memory,
                    &Launch { starts: &starts, first: &first, extents: &extents, ..*whole },
                    false,
                )?;
                let results = gpu.finish().and_then(|()| enqueued.read_results(gpu, starts.len()));
                let closed = enqueued.ticket.iter().try_for_each(|ticket| ticket.page.close());
                Ok((
                    start.elapsed(),
                    enqueued.ticket,
                    closed.and(results).unwrap_or_else(|error| error.raise()),
                ))
            };
            // Once a piece has changed the arrays, an error that was returned would have the kernel run again elsewhere.
            let (time, own, results) =
                run().map_err(|error: Error| if number > 0 { error.raise() } else { error })?;
            (ticket, leaves) = (own, results.unwrap_or(starts));
            if !self.regroups && classes.built() == built && count >= size / GROWTH {
                self.measured = Some(
                    (count as f64 * work_of_one / time.as_secs_f64()).min(GROWTH as f64 * self.rate(gpu)),
                );
            }
            let has_faulted = ticket.iter().flat_map(Ticket::faults).flatten().next().is_some();
            if has_faulted || !advance(&whole.extents[..depth], &mut first, level, extents[level]) {
                break;
            }
            size = size.saturating_mul(GROWTH);
        }
        store_residents(kernel, memory, &leaves).unwrap_or_else(|error| error.raise());
        Ok((ticket, leaves))
    }
}

/// Sets `extents` to the largest box of at most `size` iterations that goes on in serial order from `first`. Gives
/// the level along which it was cut, and its iterations.
fn next_piece(whole: &[u64], first: &[u64], size: u64, extents: &mut [u64]) -> (usize, u64) {
    let inner = |level: usize| whole[level + 1..].iter().fold(1, |all, extent| extent.saturating_mul(all));
    let begun = first.iter().rposition(|&at| at > 0).unwrap_or(0);
    let level = (begun..whole.len()).find(|&level| inner(level) <= size).unwrap_or(whole.len() - 1);
    extents[..level].fill(1);
    extents[level] = (size / inner(level)).clamp(1, whole[level] - first[level]);
    extents[level + 1..whole.len()].copy_from_slice(&whole[level + 1..]);
    (level, extents[level] * inner(level))
}

/// Moves `first` on by `steps` along a level. Gives false at the end of the box.
fn advance(whole: &[u64], first: &mut [u64], level: usize, steps: u64) -> bool {
    first[level] += steps;
    if first[level] < whole[level] {
        return true;
    }
    first[level] = 0;
    level > 0 && advance(whole, first, level - 1, 1)
}

/// Stores the leaves of the resident reductions.
pub(super) fn store_residents(kernel: &Kernel, memory: &Memory, leaves: &[u64]) -> Result<(), Error> {
    let mut residents = kernel
        .reductions
        .iter()
        .zip(leaves)
        .filter_map(|(reduction, leaf)| Some((reduction.resident?, leaf)));
    residents.try_for_each(|(resident, leaf)| {
        let array = &kernel.arrays[resident.0];
        let Space::Global(capture) = array.space else {
            unreachable!("a resident result is in a global array")
        };
        let ((buffer, offset, _), size) = ((memory.arrays)(capture), array.element.size());
        let start = offset as usize * size;
        // SAFETY: the element's bytes are the low ones of its leaf.
        unsafe { memory.gpu.fill(std::ptr::from_ref(leaf).cast(), size, buffer, start..start + size) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_sizes_cover_a_box_in_serial_order() {
        let (whole, mut first, mut extents, mut done) = ([3, 4, 5], [0; 3], [0; 3], 0);
        for size in [2, 40, 7, 1, 12, 100].into_iter().cycle() {
            assert_eq!((first[0] * 4 + first[1]) * 5 + first[2], done);
            let (level, count) = next_piece(&whole, &first, size, &mut extents);
            assert!(count <= size && count == extents.iter().product());
            done += count;
            if !advance(&whole, &mut first, level, extents[level]) {
                break;
            }
        }
        assert_eq!(done, 60);
    }
}
