//! Hands the columns of matrices to rustfft, a block at a time.

use super::threads::Threads;
use crate::Real;
use crate::fft::Direction;
use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis};
use num_complex::Complex;
use rustfft::{FftNum, FftPlanner};
use std::any::Any;

/// The columns that are copied together: whole cache lines of each row. A small grid takes half as many, to
/// have work for more threads.
const BLOCK: usize = 16;
/// The rows that are copied together. They fill a cache line of each column at once, which matters because
/// the columns' lines may all share a cache set.
const BAND: usize = 8;
/// A block of short columns is widened to about this many numbers.
const SMALLEST_BLOCK: usize = 1 << 9;

type Transform<T> = Box<dyn Fn(&mut [Complex<T>], &mut [Complex<T>]) + Send + Sync>;

/// Transforms complex lines of one length.
pub struct Columns<T> {
    height: usize,
    scratch: usize,
    /// Forward and inverse.
    transforms: [Transform<T>; 2],
}

/// Not generic, so that rustfft is compiled once, in this crate.
fn plan(height: usize, is_single: bool) -> Box<dyn Any> {
    fn columns<T: FftNum>(height: usize) -> Box<dyn Any> {
        let mut planner = FftPlanner::<T>::new();
        let ffts = [planner.plan_fft_forward(height), planner.plan_fft_inverse(height)];
        let scratch = ffts[0].get_inplace_scratch_len().max(ffts[1].get_inplace_scratch_len());
        let transforms = ffts.map(|fft| -> Transform<T> {
            Box::new(move |lines, scratch| fft.process_with_scratch(lines, scratch))
        });
        Box::new(Columns { height, scratch, transforms })
    }
    if is_single { columns::<f32>(height) } else { columns::<f64>(height) }
}

impl<T: Real> Columns<T> {
    /// For lines of `height` numbers.
    pub fn new(height: usize) -> Self {
        *plan(height, size_of::<T>() == size_of::<f32>()).downcast().expect("a real is f32 or f64")
    }

    /// The numbers in a line.
    pub fn height(&self) -> usize {
        self.height
    }

    /// New working space for [`transform`](Columns::transform).
    pub fn scratch(&self) -> Vec<Complex<T>> {
        vec![T::zero().into(); self.scratch]
    }

    /// Transforms `lines` that follow one another.
    pub fn transform(&self, lines: &mut [Complex<T>], scratch: &mut [Complex<T>], direction: Direction) {
        if self.height > 1 {
            self.transforms[direction as usize](lines, scratch);
        }
    }

    /// Transforms the columns of each of `matrices`, whose rows have `inner` numbers.
    pub fn transform_all(
        &self,
        threads: Threads,
        matrices: &mut [Complex<T>],
        inner: usize,
        direction: Direction,
    ) {
        if self.height > 1 {
            let width = self.width(threads, inner, matrices.len() / self.height);
            let blocks = matrices.chunks_mut(self.height * inner).flat_map(|one| self.cut(one, inner, width));
            self.share(threads, blocks.collect(), width, &|block, _, [copy, _], scratch| {
                transposed(block.index_axis_mut(Axis(0), 0), copy, |from, to| *to = *from);
                self.transform(copy, scratch, direction);
                transposed(block.index_axis_mut(Axis(0), 0), copy, |to, from| *to = *from);
            });
        }
    }

    /// Cuts `matrices`, whose rows have `inner` numbers, into blocks of columns. `work` gets a block of all the
    /// matrices, the index of its first column, room for two copies of one matrix's part, and scratch space.
    pub fn each_block(
        &self,
        threads: Threads,
        matrices: &mut [Complex<T>],
        inner: usize,
        work: impl Fn(&mut ArrayViewMut3<Complex<T>>, usize, [&mut [Complex<T>]; 2], &mut [Complex<T>]) + Sync,
    ) {
        let width = self.width(threads, inner, inner);
        self.share(threads, self.cut(matrices, inner, width).collect(), width, &work);
    }

    /// The width of a block, where all the blocks have so many `columns`.
    fn width(&self, threads: Threads, inner: usize, columns: usize) -> usize {
        let block = if columns < BLOCK * threads.count() { BLOCK / 2 } else { BLOCK };
        block.max((SMALLEST_BLOCK / self.height).next_multiple_of(block)).min(inner)
    }

    /// Each block comes with the index of its first column.
    fn cut<'a>(
        &self,
        matrices: &'a mut [Complex<T>],
        inner: usize,
        width: usize,
    ) -> impl Iterator<Item = Block<'a, T>> + use<'a, T> {
        let shape = (matrices.len() / self.height / inner, self.height, inner);
        let mut rest = Some(ArrayViewMut3::from_shape(shape, matrices).expect("the matrices are whole"));
        (0..inner).step_by(width).filter_map(move |first| {
            let (block, others) = rest.take()?.split_at(Axis(2), width.min(inner - first));
            rest = Some(others);
            Some((first, block))
        })
    }

    fn share(&self, threads: Threads, blocks: Vec<Block<T>>, width: usize, work: &Work<T>) {
        threads.share(
            blocks.into_iter(),
            || (vec![T::zero().into(); 2 * self.height * width], self.scratch()),
            |(copies, scratch), (first, mut block)| {
                let count = self.height * block.len_of(Axis(2));
                let (a, b) = copies[..2 * count].split_at_mut(count);
                work(&mut block, first, [a, b], scratch);
            },
        );
    }
}

type Block<'a, T> = (usize, ArrayViewMut3<'a, Complex<T>>);
type Work<'a, T> =
    dyn Fn(&mut ArrayViewMut3<Complex<T>>, usize, [&mut [Complex<T>]; 2], &mut [Complex<T>]) + Sync + 'a;

/// Visits each number of `block` together with its place in `columns`, where each column is contiguous.
pub fn transposed<T: Real>(
    mut block: ArrayViewMut2<Complex<T>>,
    columns: &mut [Complex<T>],
    visit: impl Fn(&mut Complex<T>, &mut Complex<T>),
) {
    let height = block.nrows();
    let mut rows = block.rows_mut().into_iter().map(|row| row.into_slice().expect("rows are contiguous"));
    for top in (0..height - height % BAND).step_by(BAND) {
        let mut band: [_; BAND] = std::array::from_fn(|_| rows.next().expect("the band is whole"));
        for (x, column) in columns.chunks_exact_mut(height).enumerate() {
            band.iter_mut().zip(&mut column[top..top + BAND]).for_each(|(row, z)| visit(&mut row[x], z));
        }
    }
    for (y, row) in (height - height % BAND..).zip(rows) {
        row.iter_mut().zip(columns.chunks_exact_mut(height)).for_each(|(z, column)| visit(z, &mut column[y]));
    }
}
