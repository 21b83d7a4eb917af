//! Builds and launches `twin.cl`.

use super::escape::{BLOCK, Window};
use crate::common::twin::{Kernel, Program, value, write};
use crate::{Float, Result};
use hetdsl::Buffer;
use std::ops::Range;

pub const SOURCE: &str = include_str!("twin.cl");
/// A warp then covers 8 × 4 pixels, whose counts are closer together than those of 32 in a line.
const GROUP: [usize; 2] = [8, 16];
/// The pixels that an item takes in turn. With one, the GPU cannot start groups as fast as most of them end.
const PIXELS: usize = 4;

pub struct Twin<T> {
    kernel: Kernel,
    window: Window<T>,
}

impl<T: Float> Twin<T> {
    pub fn new(window: Window<T>, uniform: bool) -> Result<Self> {
        let Window { width, height, samples, .. } = window;
        let constants = [
            ("WIDTH", width),
            ("HEIGHT", height),
            ("SAMPLES", samples),
            ("UNIFORM", uniform.into()),
            ("BLOCK", BLOCK as usize),
            ("PIXELS", PIXELS),
        ];
        Ok(Self { kernel: Program::build::<T>(SOURCE, &constants)?.kernel("escape_counts")?, window })
    }

    /// Of `window`, only the place counts. The sizes are those that the twin was built for.
    pub fn escape_counts(
        &self,
        counts: &mut Buffer<u32>,
        window: Window<T>,
        rows: Range<usize>,
        limit: u32,
    ) -> Result<()> {
        let (Window { width, height, .. }, Window { center, half_step, .. }) = (self.window, window);
        assert!(counts.len() == width * height && rows.end <= height);
        let (first, end) = (rows.start as i32, rows.end as i32);
        let (center, half_step) = (<[T; 2]>::from(center), <[T; 2]>::from(half_step));
        let arguments =
            [write(counts), value(&center), value(&half_step), value(&first), value(&end), value(&limit)];
        // SAFETY: the arguments match the kernel's, and each item inside the window writes its own pixels.
        unsafe { self.kernel.launch([width, rows.len().div_ceil(PIXELS)], GROUP, arguments) }
    }
}
