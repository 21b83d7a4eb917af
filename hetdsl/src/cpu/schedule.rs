//! Runs a launch's blocks on rayon's threads, and gives back their results and faults in serial order.

use super::blocks::Pieces;
use super::fault::{self, Fault};
use super::{Blocks, Nest, Piece, Plan, helper_threads, isa};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Runs a kernel. Each block gets a state from `start` and passes it through `body` for each of its pieces;
/// `merge` then receives the states in serial order.
///
/// `body` should be `#[inline(always)]`, so that it is compiled for each instruction set. AVX-512 is among them
/// only if `VECTORISES`, since each takes as long to build.
///
/// # Panics
/// With the panic of the lowest iteration that has one.
#[track_caller]
pub fn run<S: Send, const VECTORISES: bool>(
    plan: Plan,
    nest: Nest,
    start: impl Fn(&Blocks) -> S + Sync,
    body: impl Fn(&Piece, S) -> S + Sync,
    mut merge: impl FnMut(S),
) {
    let blocks = Blocks::new(plan, &nest);
    let walk = |pieces: &mut Pieces| {
        isa::widest::<_, VECTORISES>(
            #[inline(always)]
            || {
                let mut state = start(&blocks);
                while let Some(piece) = pieces.next() {
                    state = body(&piece, state);
                }
                state
            },
        )
    };
    if blocks.count() == 1 {
        let mut state = None;
        let outcome = run_block(&blocks, 0, &mut |pieces| state = Some(walk(pieces)));
        return match outcome {
            Ok(()) => merge(state.expect("the block finished")),
            Err(fault) => report(fault, &plan),
        };
    }
    let states: Vec<_> = (0..blocks.count()).map(|_| Mutex::new(None)).collect();
    let keep = |block: usize, pieces: &mut Pieces| {
        let state = walk(pieces);
        *states[block].lock().expect(UNPOISONED) = Some(state);
    };
    if let Err(fault) = run_blocks(&blocks, &keep) {
        return report(fault, &plan);
    }
    for state in states {
        merge(state.into_inner().expect(UNPOISONED).expect("every block finished"));
    }
}

/// Another device may find a lower fault than a window's.
#[track_caller]
fn report(fault: Fault, plan: &Plan) {
    if plan.window.is_some() { fault.hold() } else { fault.raise() }
}

const UNPOISONED: &str = "no kernel code runs under the lock";

/// The blocks of one thread that nobody has taken, as two halves of a word, in a cache line of their own.
#[repr(align(128))]
struct Share(AtomicU64);

impl Share {
    fn new(blocks: Range<usize>) -> Self {
        Self(AtomicU64::new(Self::pack(blocks)))
    }

    fn pack(blocks: Range<usize>) -> u64 {
        (blocks.end as u64) << 32 | blocks.start as u64
    }

    /// Its owner takes from the front and others from the back, so that its owner's blocks stay adjacent.
    fn take(&self, is_owner: bool) -> Option<usize> {
        let mut block = None;
        let shorten = |word: u64| {
            let mut blocks = word as u32 as usize..(word >> 32) as usize;
            block = if is_owner { blocks.next() } else { blocks.next_back() };
            block.map(|_| Self::pack(blocks))
        };
        let _ = self.0.fetch_update(Relaxed, Relaxed, shorten);
        block
    }
}

/// Each thread starts on its own share of the blocks, which is still in its cache from the last launch, and then
/// steals from the others' shares.
fn run_blocks(blocks: &Blocks, walk: &(dyn Fn(usize, &mut Pieces) + Sync)) -> Result<(), Fault> {
    let count = blocks.count();
    let threads = rayon::current_num_threads().min(count).min(blocks.threads());
    let boundary = |share: usize| share * count / threads;
    let shares: Vec<_> = (0..threads).map(|share| Share::new(boundary(share)..boundary(share + 1))).collect();
    let first_faulty = AtomicUsize::new(usize::MAX);
    let lowest_fault = Mutex::new(None);
    helper_threads::together(threads - 1, &|thread| {
        for share in (thread..thread + threads).map(|share| share % threads) {
            while let Some(block) = shares[share].take(share == thread) {
                if block > first_faulty.load(Relaxed) {
                    continue;
                }
                if let Err(fault) = run_block(blocks, block, &mut |pieces| walk(block, pieces)) {
                    let mut lowest = lowest_fault.lock().expect(UNPOISONED);
                    if block < first_faulty.fetch_min(block, Relaxed) {
                        *lowest = Some(fault);
                    }
                }
            }
        }
    });
    lowest_fault.into_inner().expect(UNPOISONED).map_or(Ok(()), Err)
}

/// Tiles are not walked in serial order, so a fault is the lowest only once all earlier pieces have run.
fn run_block(blocks: &Blocks, block: usize, walk: &mut dyn FnMut(&mut Pieces)) -> Result<(), Fault> {
    let mut pieces = blocks.pieces(block);
    let mut outcome = Ok(());
    while let Err(fault) = fault::catch(&mut || walk(&mut pieces)) {
        outcome = Err(fault);
        pieces.keep_earlier();
    }
    outcome
}
