//! Runs one program over the blocks of a launch, and gathers their reductions and faults in serial order.

use super::blocks::{Blocks, Shares};
use super::programs::{Program, inputs};
use super::scratch::{self, Scratch};
use crate::{Error, helper_threads, lock};
use kernels_gen::analysis::range::Ranges;
use kernels_gen::cpu::Header;
use kernels_gen::low::{ArrayId, FaultId, Kernel, ReductionKind, Space, fold};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A check that failed, and the leaves of its values.
pub(crate) struct Fault {
    pub id: FaultId,
    pub values: Vec<u64>,
}

pub(super) struct Job {
    pub kernel: Arc<Kernel>,
    pub ranges: Arc<Ranges>,
    pub program: Arc<Program>,
    pub blocks: Blocks,
}

impl Job {
    /// # Safety
    /// As for `Prepared::run`. The program must be right for these parameters.
    pub unsafe fn run(
        &self,
        params: &[u64],
        array: &dyn Fn(ArrayId) -> *mut u8,
        reductions: &mut [u64],
    ) -> Result<Option<Fault>, Error> {
        // Facts say nothing of code that no iteration reaches, so it must not be started.
        if self.ranges.extents[0] == 0 {
            return Ok(None);
        }
        let (code, first_faulty) = (&self.program.code, AtomicU64::new(u64::MAX));
        let header = code.header();
        let mut own = Scratch::take(&scratch::FRAME, code.frame_bytes())?;
        let words = code.words(&mut own);
        words[Header::FIRST_FAULTY_BLOCK] = first_faulty.as_ptr().expose_provenance() as u64;
        words[header.inputs..]
            .iter_mut()
            .zip(inputs(params, &self.ranges))
            .for_each(|(word, leaf)| *word = leaf);
        for (id, _) in
            self.kernel.arrays.iter().enumerate().filter(|(_, array)| matches!(array.space, Space::Global(_)))
        {
            words[header.arrays + id] = array(ArrayId(id)).expose_provenance() as u64;
        }
        if self.blocks.count() == 1 {
            // SAFETY: passed on to the caller.
            let fault = unsafe { self.run_block(&mut own, 0, reductions) };
            reductions.copy_from_slice(&code.words(&mut own)[header.reductions..header.found]);
            return Ok(fault);
        }

        let (template, width) = (words.to_vec(), header.arrays - header.reductions);
        let results: Vec<_> = (0..self.blocks.count() * width).map(|_| AtomicU64::new(0)).collect();
        let (shares, lowest_fault) = (Shares::new(&self.blocks), Mutex::new(None));
        drop(own);
        helper_threads::together(shares.threads() - 1, &|thread| {
            // The calling thread has its frame already. A helper that gets none leaves its share to the others.
            let Ok(mut frame) = Scratch::take(&scratch::FRAME, code.frame_bytes()) else { return };
            code.words(&mut frame).copy_from_slice(&template);
            for block in shares.blocks(thread).filter(|&block| (block as u64) < first_faulty.load(Relaxed)) {
                // SAFETY: passed on to the caller. No other thread is given this block.
                if let Some(fault) = unsafe { self.run_block(&mut frame, block, reductions) } {
                    let mut lowest = lock(&lowest_fault);
                    if (block as u64) < first_faulty.fetch_min(block as u64, Relaxed) {
                        *lowest = Some(fault);
                    }
                }
                let found = &code.words(&mut frame)[header.reductions..header.arrays];
                results[block * width..]
                    .iter()
                    .zip(found)
                    .for_each(|(result, &leaf)| result.store(leaf, Relaxed));
            }
        });
        assert!(shares.blocks(0).next().is_none(), "there is no memory for a kernel's private arrays");
        for (block, found) in results.chunks(width.max(1)).enumerate() {
            self.combine(reductions, &|n| found[n].load(Relaxed), block == 0);
        }
        Ok(lock(&lowest_fault).take())
    }

    /// # Safety
    /// As for `run`. The frame has the launch's inputs and arrays.
    unsafe fn run_block(&self, frame: &mut Scratch, block: usize, starts: &[u64]) -> Option<Fault> {
        let (code, header) = (&self.program.code, self.program.code.header());
        let words = code.words(frame);
        (words[Header::FAULT], words[Header::FAULTY_LANE], words[Header::BLOCK]) =
            (0, u64::MAX, block as u64);
        self.blocks.write_bounds(block, &mut words[header.bounds..]);
        for (n, (reduction, &start)) in self.kernel.reductions.iter().zip(starts).enumerate() {
            words[header.found + n] = 0;
            words[header.reductions + n] = match reduction.kind {
                ReductionKind::Fold(reducer) if block > 0 => fold::identity(reducer, reduction.ty),
                _ => start,
            };
        }
        // SAFETY: the header is now whole, and the caller vouches for what it says.
        unsafe { code.call(frame) };
        let words = code.words(frame);
        let id = FaultId(words[Header::FAULT].checked_sub(1)? as usize);
        Some(Fault { id, values: words[header.values..][..self.kernel.faults[id.0].values.len()].to_vec() })
    }

    /// Adds a block's results to those of the blocks before it. `word` gives its reductions, and then which it found.
    fn combine(&self, totals: &mut [u64], word: &dyn Fn(usize) -> u64, is_first: bool) {
        let reductions = &self.kernel.reductions;
        for (n, reduction) in reductions.iter().enumerate() {
            match reduction.kind {
                _ if is_first => totals[n] = word(n),
                ReductionKind::Fold(reducer) => {
                    totals[n] = fold::reduce(reducer, reduction.ty, totals[n], word(n))
                }
                ReductionKind::Key(order)
                    if word(reductions.len() + n) != 0
                        && fold::binary(order, reduction.ty, word(n), totals[n]) != 0 =>
                {
                    let is_part = |part: &usize| {
                        *part == n
                            || matches!(reductions[*part].kind, ReductionKind::Payload(key) if key.0 == n)
                    };
                    (0..reductions.len()).filter(is_part).for_each(|part| totals[part] = word(part));
                }
                _ => {}
            }
        }
    }
}
