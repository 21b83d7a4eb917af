//! Builds and launches `twin.cl`.

use crate::common::target::OpenCl;
use crate::common::twin::{Kernel, Program, read, value, write};
use crate::{Float, Result};
use hetdsl::Buffer;
use std::marker::PhantomData;

pub const SOURCE: &str = include_str!("twin.cl");
const GROUP: usize = 256;
/// The rows that share a tile of x.
const ROWS: usize = 4;

/// How rows are dealt out to work-items.
#[derive(Clone, Copy)]
pub struct Variant {
    pub description: &'static str,
    kernel: &'static str,
    items_a_row: usize,
    group: usize,
}

pub const VARIANTS: [Variant; 3] = [
    Variant { description: "an item a row", kernel: "by_item", items_a_row: 1, group: 32 },
    Variant { description: "a group a row", kernel: "by_group", items_a_row: GROUP, group: GROUP },
    Variant {
        description: "x in local memory",
        kernel: "by_group_with_local_x",
        items_a_row: GROUP / ROWS,
        group: GROUP,
    },
];

pub struct Twin<T> {
    kernel: Kernel,
    variant: Variant,
    n: usize,
    precision: PhantomData<T>,
}

impl<T: Float> Twin<T> {
    /// For rows of `n` entries.
    pub fn new(n: usize, variant: Variant) -> Result<Self> {
        let program = Program::build::<T>(SOURCE, &[("N", n), ("GROUP", GROUP), ("ROWS", ROWS)])?;
        Ok(Self { kernel: program.kernel(variant.kernel)?, variant, n, precision: PhantomData })
    }

    /// The variant that suits the current device.
    pub fn best(n: usize) -> Result<Self> {
        Self::new(n, VARIANTS[usize::from(OpenCl::current().is_some_and(|device| device.is_gpu))])
    }

    /// Multiplies `x` by the rows in `block`, into `y` from `first` on.
    pub fn product(&self, block: &Buffer<T>, x: &Buffer<T>, y: &mut Buffer<T>, first: usize) -> Result<()> {
        let (rows, Variant { items_a_row, group, .. }) = (block.len() / self.n, self.variant);
        assert!(x.len() == self.n && first + rows <= y.len());
        let (first, count) = (first as u32, rows as u32);
        let arguments = [read(block), read(x), write(y), value(&first), value(&count)];
        // SAFETY: the arguments match the kernel's and have the lengths checked above; one item writes each of y.
        unsafe { self.kernel.launch([rows * items_a_row], [group], arguments) }
    }
}
