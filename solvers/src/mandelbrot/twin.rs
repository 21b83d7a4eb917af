//! Builds and launches `twin.cl`.

use super::escape::Window;
use crate::common::twin::{Kernel, Program, value, write};
use crate::{Float, Result};
use hetdsl::Buffer;
use std::ops::Range;

pub const SOURCE: &str = include_str!("twin.cl");
/// The steps between two tests for escape in the fastest variant.
pub const BLOCK: usize = 32;
/// A warp then covers 8 × 4 pixels, whose counts are closer together than those of 32 in a line.
const GROUP: [usize; 2] = [8, 16];

pub struct Twin<T> {
    kernel: Kernel,
    window: Window<T>,
}

impl<T: Float> Twin<T> {
    /// It tests for escape after every `block` steps.
    pub fn new(window: Window<T>, uniform: bool, block: usize) -> Result<Self> {
        let Window { width, height, samples, .. } = window;
        let constants = [
            ("WIDTH", width),
            ("HEIGHT", height),
            ("SAMPLES", samples),
            ("UNIFORM", uniform.into()),
            ("BLOCK", block),
        ];
        Ok(Self { kernel: Program::build::<T>(SOURCE, &constants)?.kernel("escape_counts")?, window })
    }

    pub fn escape_counts(&self, counts: &mut Buffer<u32>, rows: Range<usize>, limit: u32) -> Result<()> {
        let Window { width, height, center, half_step, .. } = self.window;
        assert!(counts.len() == width * height && rows.end <= height);
        let (first, end) = (rows.start as i32, rows.end as i32);
        let (center, half_step) = (<[T; 2]>::from(center), <[T; 2]>::from(half_step));
        let arguments =
            [write(counts), value(&center), value(&half_step), value(&first), value(&end), value(&limit)];
        // SAFETY: the arguments match the kernel's, and each item inside the window writes its own pixel.
        unsafe { self.kernel.launch([width, rows.len()], GROUP, arguments) }
    }
}
