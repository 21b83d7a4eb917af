//! Micro-benchmarks: the loop shapes that most numerical codes are made of. Each file begins with the
//! plain loop, and its twin is the `.cl` file beside it. Twins take their extent as the constant `N`.

pub mod divergent;
pub mod dot;
pub mod exp;
pub mod gemv;
pub mod jacobi;
pub mod launch;
pub mod matmul;
pub mod transfer;
pub mod transpose;
pub mod triad;

use super::case::{Case, Setup, Work, difference};
use crate::common::twin::{Kernel, Program, write};
use crate::{Float, Result};
use hetdsl::{Buffer, Real, offload};
use std::rc::Rc;

/// Whole numbers from −2 to 2 in no pattern. Their sums and products are exact in any order, so versions
/// can be required to agree exactly.
#[offload]
fn scramble<T: Real>(values: &mut [T], seed: u32) {
    for i in 0..values.len() {
        let mut bits = (i as u32 ^ seed.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b1);
        bits = (bits ^ (bits >> 15)).wrapping_mul(0x2c1b_3c6d);
        values[i] = T::of(((bits >> 12) % 5) as f64) - T::of(2.0);
    }
}

/// An input that all versions share.
fn input<T: Float>(len: usize, seed: u32) -> Rc<Buffer<T>> {
    let mut values = Buffer::filled(T::zero(), len);
    scramble(&mut values, seed);
    Rc::new(values)
}

/// A case whose result is one array.
fn array_case<'a, T: Float>(setup: &'a Setup, work: Work, len: usize) -> Case<'a, Buffer<T>> {
    Case::new(setup, work, move || Ok(Buffer::filled(T::zero(), len)), |a, b| difference(a, b))
}

/// The part of a twin's source that reduces over a work-group, and the kernel that finishes the job.
const REDUCE: &str = include_str!("reduce.cl");
/// The work-group of a twin that reduces.
const GROUP: usize = 256;

/// The second pass of a twin's reduction, from a value for each work-group to one on the host.
struct Finish {
    kernel: Kernel,
    partial: Buffer<f32>,
    result: Buffer<f32>,
}

impl Finish {
    /// `program` must include [`REDUCE`], with `GROUPS` defined as `groups`.
    fn new(program: &Program, groups: usize) -> Result<Self> {
        let (partial, result) = (Buffer::filled(0.0, groups), Buffer::filled(0.0, 1));
        Ok(Self { kernel: program.kernel("finish")?, partial, result })
    }

    fn result(&mut self) -> Result<f32> {
        // SAFETY: one group takes the `GROUPS` partial values, and its first item writes the result.
        unsafe { self.kernel.launch([GROUP], [GROUP], [write(&mut self.partial), write(&mut self.result)]) }?;
        Ok(self.result[0])
    }
}
