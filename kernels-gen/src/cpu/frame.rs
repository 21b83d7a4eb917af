//! The words at the start of a frame, through which the runtime and generated code talk. Each holds a leaf or an
//! address. The code keeps its own values in the rest of the frame, and uses next to no stack.

use crate::low::Kernel;

/// The index of the first word of each list.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The values of a failed check, or a function's results.
    pub values: usize,
    /// For each level that is cut, the first iteration to run and the end.
    pub bounds: usize,
    /// For each reduction, its value before and after.
    pub reductions: usize,
    /// For each reduction that is a key, not zero if some iteration has replaced it.
    pub found: usize,
    /// The address of each global array.
    pub arrays: usize,
    /// The parameters, and then the variables of the head.
    pub inputs: usize,
    pub words: usize,
}

impl Header {
    /// Starts as zero, and becomes one more than the index of a fault.
    pub const FAULT: usize = 0;
    /// Starts as all ones, and becomes the place of that fault's iteration among those that ran together.
    pub const FAULTY_LANE: usize = 1;
    /// The address of a word that other threads may lower. The code may give up once that is below [`Header::BLOCK`].
    pub const FIRST_FAULTY_BLOCK: usize = 2;
    pub const BLOCK: usize = 3;

    pub fn new(kernel: &Kernel, inputs: usize, results: usize) -> Header {
        let values = Self::BLOCK + 1;
        let bounds = values + kernel.faults.iter().map(|fault| fault.values.len()).fold(results, usize::max);
        let reductions = bounds + 2 * kernel.depth;
        let found = reductions + kernel.reductions.len();
        let arrays = found + kernel.reductions.len();
        let first_input = arrays + kernel.arrays.len();
        Header { values, bounds, reductions, found, arrays, inputs: first_input, words: first_input + inputs }
    }
}
