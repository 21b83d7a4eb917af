//! Reads a launch's parameters off its captures, and stores the results of its reductions in them.

use super::Arg;
use super::site::{Instance, Linked};
use crate::memory::{Access, Section, Segment};
use crate::opencl::fault::PendingFaults;
use kernels_gen::low::Source;
use std::cell::Cell;

/// The lists that a launch works with. Each thread reuses one set, so that a launch allocates nothing.
#[derive(Default)]
pub(crate) struct Params {
    /// By `ParamId`.
    pub values: Vec<u64>,
    /// By `ReductionId`: the starting values, and then the results.
    pub reductions: Vec<u64>,
    /// By `CaptureId`: an array's memory on the device, and its elements.
    pub memory: Vec<Option<(Segment, Section)>>,
    /// The faults that the launch's results may carry.
    pub pending: PendingFaults,
    /// The leaves of the captures that are passed by value. `starts` says where each capture's begin.
    leaves: Vec<u64>,
    starts: Vec<usize>,
}

thread_local! {
    static SPARE: Cell<Option<Box<Params>>> = const { Cell::new(None) };
}

impl Params {
    /// Calls `launch` with the parameters of this launch.
    pub fn with<R>(
        instance: &Instance,
        linked: &Linked,
        args: &[Arg],
        launch: impl FnOnce(&mut Params) -> R,
    ) -> R {
        let mut params = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        params.gather(instance, linked, args);
        let result = launch(&mut params);
        params.memory.clear();
        params.pending.clear();
        // A thread that is ending has no use for it.
        let _ = SPARE.try_with(|spare| spare.set(Some(params)));
        result
    }

    fn gather(&mut self, instance: &Instance, linked: &Linked, args: &[Arg]) {
        self.leaves.clear();
        self.starts.clear();
        for (capture, arg) in instance.captures.iter().zip(args) {
            self.starts.push(self.leaves.len());
            if capture.by_value {
                arg.flatten(&mut self.leaves);
            }
        }
        self.values.clear();
        self.values.extend(linked.kernel.params.iter().map(|param| {
            let (capture, layout) = (param.capture.index(), &args[param.capture.index()].layout);
            match param.source {
                Source::Leaf(leaf) => self.leaves[self.starts[capture] + leaf],
                Source::Len(axis) => layout.dim(axis) as u64,
                Source::Stride(axis) => layout.stride(axis) as u64,
                Source::Origin => layout.origin() as u64,
                Source::Window => unreachable!("only a copy of the linked kernel has a window"),
            }
        }));
        self.reductions.clear();
        let reductions = linked.kernel.reductions.iter();
        self.reductions
            .extend(reductions.map(|each| self.leaves[self.starts[each.capture.index()] + each.leaf]));
    }

    /// Stores `reductions` in the captures.
    pub fn store(&mut self, instance: &Instance, linked: &Linked, args: &[Arg]) {
        for (reduction, result) in linked.kernel.reductions.iter().zip(&self.reductions) {
            self.leaves[self.starts[reduction.capture.index()] + reduction.leaf] = *result;
        }
        for ((capture, arg), start) in instance.captures.iter().zip(args).zip(&self.starts) {
            if capture.by_value && arg.access == Access::Write {
                let mut leaves = self.leaves[*start..].iter().copied();
                // SAFETY: each address is that of an element, which is borrowed mutably.
                arg.element_addresses()
                    .for_each(|address| unsafe { (arg.kind.rebuild)(address, &mut leaves) });
            }
        }
    }
}
