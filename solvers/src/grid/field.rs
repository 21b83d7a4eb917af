//! A quantity that is either one number or a number for each cell.

use crate::Float;
use hetdsl::Buffer;
use rayon::prelude::*;
use serde_json::{Value, json};

/// One value, or one for each cell in C order.
#[derive(Clone, Debug)]
pub struct Field(pub Vec<f64>);

impl Field {
    pub fn uniform(value: f64) -> Self {
        Self(vec![value])
    }

    pub fn from_fn(cells: usize, value: impl Fn(usize) -> f64 + Sync) -> Self {
        // Behind `dyn`, rayon's machinery is compiled once for all callers.
        let value: &(dyn Fn(usize) -> f64 + Sync) = &value;
        Self((0..cells).into_par_iter().map(value).collect())
    }

    pub fn is_uniform(&self) -> bool {
        self.0.len() == 1
    }

    pub fn at(&self, cell: usize) -> f64 {
        self.0[if self.is_uniform() { 0 } else { cell }]
    }

    /// Combines two fields cell by cell. The result is uniform if both are.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64 + Sync) -> Self {
        Self::from_fn(self.0.len().max(other.0.len()), |cell| combine(self.at(cell), other.at(cell)))
    }

    pub fn min(&self) -> f64 {
        self.0.par_iter().copied().reduce(|| f64::INFINITY, f64::min)
    }

    pub fn max(&self) -> f64 {
        self.0.par_iter().copied().reduce(|| f64::NEG_INFINITY, f64::max)
    }

    /// Summed in order, so that a run repeats exactly.
    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// What stands for it in a checkpoint.
    pub fn identity(&self) -> Value {
        match &self.0[..] {
            [number] => json!(number),
            values => checksum(values.iter().map(|value| value.to_le_bytes())),
        }
    }
}

/// An array of so many rounded values.
pub fn tabulated<T: Float>(count: usize, value: &(dyn Fn(usize) -> f64 + Sync)) -> Buffer<T> {
    (0..count).into_par_iter().map(|index| T::of(value(index))).collect::<Vec<_>>().into()
}

/// What stands for an array in a checkpoint.
pub fn checksum(pieces: impl Iterator<Item = impl AsRef<[u8]>>) -> Value {
    let mut sum = crc32fast::Hasher::new();
    pieces.for_each(|bytes| sum.update(bytes.as_ref()));
    json!({ "crc32": sum.finalize() })
}
