//! The scaled linear system on the device. Elements in; a right-hand side and a product with the matrix out.
//!
//! The matrix is kept in blocks of rows, since a device limits the size of one array, or not kept at all.

use super::algebra;
use super::integrals::{self, Element};
use super::twin::Twin;
use crate::common::memory;
use crate::common::target::OpenCl;
use crate::{Float, Result};
use hetdsl::Buffer;

/// The entries of the largest block. Within it, a GPU can index in 32 bits.
const LARGEST_BLOCK: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Blocks of this many rows.
    Blocks(usize),
    /// Each product computes the entries again.
    Free,
}

impl Storage {
    /// The fewest blocks for `n` rows on the current device, or an error if they do not fit beside the `other` bytes.
    pub fn blocks<T>(n: usize, other: f64) -> Result<Self> {
        let allowed =
            OpenCl::current().map_or(usize::MAX, |device| device.max_allocation as usize / size_of::<T>());
        let count = n.div_ceil((allowed.min(LARGEST_BLOCK) / n).max(1));
        let mut arrays = vec![n as f64 / count as f64 * (n * size_of::<T>()) as f64; count];
        arrays.push(other);
        memory::require(&arrays, 0.0).map(|()| Self::Blocks(n.div_ceil(count)))
    }
}

pub struct Matrix<'a, T> {
    elements: &'a Buffer<Element<T>>,
    scales: Buffer<T>,
    anchor: T,
    blocks: Vec<Buffer<T>>,
    twin: Option<&'a Twin<T>>,
}

impl<'a, T: Float> Matrix<'a, T> {
    /// Starts the assembly. A `twin` does the products with stored blocks.
    pub fn assemble(
        elements: &'a Buffer<Element<T>>,
        anchor: T,
        storage: Storage,
        twin: Option<&'a Twin<T>>,
    ) -> Self {
        let n = elements.len();
        let mut scales = Buffer::filled(T::zero(), n);
        integrals::row_scales(elements, &mut scales, anchor);
        let mut blocks = Vec::new();
        if let Storage::Blocks(rows) = storage {
            for first in (0..n).step_by(rows) {
                let mut block = Buffer::filled(T::zero(), rows.min(n - first) * n);
                integrals::assemble(elements, &scales, &mut block, first, anchor);
                blocks.push(block);
            }
        }
        Self { elements, scales, anchor, blocks, twin }
    }

    /// The stored rows.
    pub fn into_blocks(self) -> Vec<Buffer<T>> {
        self.blocks
    }

    /// A vector of zeros.
    pub fn vector(&self) -> Buffer<T> {
        Buffer::filled(T::zero(), self.elements.len())
    }

    pub fn right_side(&self) -> Buffer<T> {
        let mut b = self.vector();
        integrals::right_side(self.elements, &mut b, self.anchor);
        b
    }

    /// y = Ax
    pub fn product(&self, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()> {
        if self.blocks.is_empty() {
            integrals::product_without_matrix(self.elements, &self.scales, x, y, self.anchor);
        }
        let mut first = 0;
        for block in &self.blocks {
            let end = first + block.len() / x.len();
            match self.twin {
                Some(twin) => twin.product(block, x, y, first)?,
                None => algebra::product(block, x, y.slice_mut(first..end)),
            }
            first = end;
        }
        Ok(())
    }

    /// Sets r = b − Ax, and returns its norm.
    pub fn residual(&self, b: &Buffer<T>, x: &Buffer<T>, r: &mut Buffer<T>) -> Result<f64> {
        self.product(x, r)?;
        Ok(algebra::subtract_from(b, r).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::potential::Problem;

    #[test]
    fn uneven_blocks_give_the_product_of_the_whole() {
        let elements = Problem::default().mesh(31).unwrap().elements::<f64>();
        let product = |storage, twin: Option<&Twin<f64>>| {
            let a = Matrix::assemble(&elements, 0.0, storage, twin);
            let mut y = a.vector();
            a.product(&a.right_side(), &mut y).unwrap();
            y.to_vec()
        };
        let whole = "seq".parse::<hetdsl::Device>().unwrap().run(|| product(Storage::Blocks(31), None));
        let check = |found: Vec<f64>| assert!(found.iter().zip(&whole).all(|(a, b)| (a - b).abs() < 1e-10));
        check(product(Storage::Blocks(7), None));
        match "opencl".parse::<hetdsl::Device>() {
            Ok(device) => device.run(|| {
                let twins = crate::potential::twin::VARIANTS.map(|variant| Twin::new(31, variant).unwrap());
                for twin in twins.iter().map(Some).chain([None]) {
                    check(product(Storage::Blocks(7), twin));
                }
            }),
            Err(why) => {
                assert!(std::env::var_os("CI").is_none(), "CI needs OpenCL: {why}");
                eprintln!("skipped on OpenCL: {why}");
            }
        }
    }
}
