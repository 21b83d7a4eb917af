//! The forms of a kernel that run a block, and the blocks that have been analysed.

use super::Block;
use crate::lock;
use crate::opencl::exec::Executor;
use kernels_gen::analysis::range::Ranges;
use kernels_gen::low::{self, Kernel, Parts};
use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

/// Enough for a few kinds of launch.
const CACHED_BLOCKS: usize = 256;

/// By the address of a launch's ranges, which the entry keeps from being reused, and by iterations.
type Blocks = HashMap<(usize, Range<u64>), (Arc<Ranges>, Arc<Block>)>;

pub(crate) struct Windowed {
    /// The kernel with two more parameters, a window of the outermost loop: its first iteration and its length.
    /// It gives the host all of its reductions.
    pub kernel: Arc<Kernel>,
    pub executor: Executor,
    /// How many [`low::sites`] it has.
    pub(super) sites: usize,
    parted: Mutex<HashMap<Parts, &'static Executor>>,
    blocks: Mutex<Blocks>,
    /// What `split` keeps from one launch of the kernel to the next.
    pub split_state: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Windowed {
    pub fn new(kernel: &Kernel) -> Windowed {
        let mut kernel = low::windowed(kernel);
        kernel.reductions.iter_mut().for_each(|reduction| reduction.resident = None);
        let (sites, kernel, (parted, blocks, split_state)) =
            (low::sites(&kernel).len(), Arc::new(kernel), Default::default());
        Windowed { executor: Executor::new(kernel.clone()), kernel, sites, parted, blocks, split_state }
    }

    /// What runs the kernel with its arrays in [`low::parted`]'s parts.
    pub(super) fn parted(&self, parts: Parts) -> &'static Executor {
        lock(&self.parted).entry(parts).or_insert_with_key(|parts| {
            Box::leak(Box::new(Executor::new(low::parted(&self.kernel, parts).into())))
        })
    }

    /// The block of these iterations in the launch whose ranges are `whole`.
    pub(super) fn block(
        &self,
        whole: &Arc<Ranges>,
        iterations: Range<u64>,
        make: impl FnOnce() -> Block,
    ) -> Arc<Block> {
        let key = (Arc::as_ptr(whole).addr(), iterations);
        if let Some((_, block)) = lock(&self.blocks).get(&key) {
            return block.clone();
        }
        let (block, mut blocks) = (Arc::new(make()), lock(&self.blocks));
        if blocks.len() >= CACHED_BLOCKS {
            blocks.clear();
        }
        blocks.insert(key, (whole.clone(), block.clone()));
        block
    }
}
