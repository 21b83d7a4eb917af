//! Rust as people write it: their own array types, rayon, ndarray's loops, and generic code.

use super::scattered;
use hetdsl::{inspect, offload};
use hetdsl_tests::agree;
use ndarray::{Array2, Axis, Zip};
use rayon::prelude::*;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

/// Like [`agree`], where the loops make so many kernels.
#[track_caller]
pub fn offloads<R: std::fmt::Debug>(loops: usize, body: impl Fn() -> R) {
    let kernels = inspect(&body);
    assert!(
        kernels.len() == loops && kernels.iter().all(|kernel| !kernel.opencl.contains("No OpenCL C")),
        "{:#?}",
        Vec::from_iter(kernels.iter().map(|kernel| (&kernel.name, &kernel.explanation)))
    );
    agree(body);
}

#[offload]
#[derive(Debug)]
struct Grid {
    name: String,
    width: usize,
    cells: Vec<i32>,
}

#[offload]
impl Grid {
    fn new(width: usize) -> Self {
        Grid { name: format!("{width} wide"), width, cells: scattered(width * width, 99) }
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut i32> {
        self.cells.iter_mut()
    }

    /// This is not what `iter_mut` runs over.
    fn elements(&self) -> &[i32] {
        self.row(0)
    }

    fn row(&self, j: usize) -> &[i32] {
        &self.cells[j * self.width..][..self.width]
    }
}

#[offload]
impl Index<(usize, usize)> for Grid {
    type Output = i32;

    fn index(&self, (j, i): (usize, usize)) -> &i32 {
        &self.row(j)[i]
    }
}

#[offload]
impl IndexMut<(usize, usize)> for Grid {
    fn index_mut(&mut self, (j, i): (usize, usize)) -> &mut i32 {
        &mut self.cells[j * self.width + i]
    }
}

#[test]
fn a_users_own_grid() {
    #[offload]
    fn transpose(from: &Grid, to: &mut Grid, rows: &[Vec<i32>]) {
        let mut held;
        for j in 0..from.width {
            for i in 0..from.width {
                held = from[(i, j)] + from.row(j)[0];
                to[(j, i)] = held + rows[j % 2].iter().sum::<i32>();
            }
        }
    }
    offloads(1, || {
        let mut to = Grid::new(20);
        transpose(&Grid::new(20), &mut to, &[vec![1], vec![2, 3]]);
        (to.name, to.cells)
    });
}

#[test]
fn rayon_and_a_chain_in_a_variable() {
    #[offload]
    fn count(a: &mut [i32], words: &[&str]) -> (usize, usize) {
        let rows = a.par_chunks_mut(7).enumerate();
        rows.for_each(|(j, row)| row.iter_mut().for_each(|x| *x += j as i32));
        #[offload(seq)]
        let letters = words.iter().map(|word| word.len()).sum();
        (a.par_iter().filter(|x| **x > 40).count(), letters)
    }
    offloads(2, || count(&mut scattered(200, 50), &["one", "three"]));
}

#[test]
fn ndarrays_loops() {
    #[offload]
    fn mix(a: &Array2<i32>, b: &mut Array2<i32>) -> Vec<i32> {
        Zip::indexed(&mut *b).and(a.t()).for_each(|(j, _), b, &a| *b += a * j as i32);
        b.sum_axis(Axis(0)).to_vec()
    }
    let grid = |shape| Array2::from_shape_vec(shape, scattered(120, 9)).unwrap();
    offloads(2, || mix(&grid((10, 12)), &mut grid((12, 10))));
}

#[offload]
#[derive(Clone, Copy)]
enum Shape {
    Point,
    Circle(f32),
    Box { width: f32, height: u8 },
}

#[offload]
fn map<T: Copy, U>(from: &[T], to: &mut [U], change: impl Fn(T) -> U) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = change(*from);
    }
}

#[test]
fn a_closure_as_a_parameter_and_an_enum_with_data() {
    #[offload]
    fn areas(shapes: &[Shape], out: &mut [f32], scale: f32) {
        map(shapes, out, |shape| match shape {
            Shape::Point => 0.0,
            Shape::Circle(radius) => 3.0 * radius * radius * scale,
            Shape::Box { width, height } => width * f32::from(height),
        });
    }
    offloads(1, || {
        let mut out = [9.0; 3];
        areas(&[Shape::Circle(2.0), Shape::Point, Shape::Box { width: 1.5, height: 4 }], &mut out, 0.5);
        out
    });
}

#[test]
fn rayons_fold_before_a_sum_or_a_reduction() {
    #[offload]
    fn squares(a: &[u32]) -> u32 {
        a.par_iter().fold(|| 0, |sum, x| sum + x * x).sum::<u32>()
    }
    #[offload]
    fn range(a: &[u32]) -> (u32, u32) {
        a.par_iter()
            .fold(|| (u32::MAX, 0), |(low, high), &x| (low.min(x), high.max(x)))
            .reduce(|| (u32::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
    assert_eq!(agree(|| squares(&[3, 9, 2])), 94);
    assert_eq!(agree(|| range(&[3, 9, 2])), (2, 9));
}

#[test]
fn a_loop_that_only_builds_a_vec_may_stay_on_the_host() {
    #[offload]
    fn table(rows: usize) -> Vec<Vec<usize>> {
        let mut table = Vec::new();
        for _ in 0..rows {
            table.push(vec![0; 2]);
        }
        for row in 0..rows {
            table[row][1] = row;
        }
        table
    }
    assert_eq!(agree(|| table(2)), [[0, 0], [0, 1]]);
}

#[offload]
#[derive(Clone, Copy, Debug)]
struct Triple([i32; 3]);

#[offload]
impl Deref for Triple {
    type Target = [i32; 3];

    fn deref(&self) -> &[i32; 3] {
        &self.0
    }
}

#[offload]
impl DerefMut for Triple {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[offload]
impl<'a> std::iter::Sum<&'a Triple> for Triple {
    fn sum<I: Iterator<Item = &'a Triple>>(items: I) -> Triple {
        items.fold(Triple([0, 0, 5]), |a, b| Triple([a[0] + b[0], a[1] - b[1], a[2].max(b[2])]))
    }
}

#[test]
fn a_users_own_deref_sum_and_iterator() {
    #[offload]
    fn mix(triples: &mut [Triple], grid: &mut Grid) -> Triple {
        for triple in triples.iter_mut() {
            triple[1] += triple.iter().sum::<i32>() + (**triple)[2] + grid.elements()[1];
            triple.swap(0, 2);
        }
        for (cell, triple) in grid.iter_mut().zip(triples.iter().cycle()) {
            *cell += triple[1];
        }
        triples.iter().sum()
    }
    offloads(3, || {
        let mut triples: Vec<_> = scattered(30, 9).into_iter().map(|k| Triple([k, 2, -k])).collect();
        let mut grid = Grid::new(9);
        (mix(&mut triples, &mut grid), triples, grid.cells)
    });
}

#[test]
fn vecs_in_a_tuple_and_ranges_in_a_vec() {
    #[offload(routine)]
    fn dot((a, b, bias): &(Vec<i32>, Vec<i32>, i32), span: Range<usize>) -> i32 {
        span.map(|n| a[n] * b[n] + bias).sum()
    }
    #[offload]
    fn parts(both: &(Vec<i32>, Vec<i32>, i32), spans: &[Range<usize>]) -> (Vec<i32>, Vec<usize>) {
        spans.iter().map(|span| (dot(both, span.clone()), span.len())).unzip()
    }
    offloads(1, || parts(&(scattered(50, 9), scattered(50, 5), 2), &[0..9, 4..4, 20..50]));
}

#[test]
fn closures_whose_types_only_the_callee_tells() {
    #[offload(routine)]
    fn twice(change: impl Fn(&[i32]) -> i32, of: &[i32]) -> i32 {
        2 * change(of)
    }
    #[offload]
    fn each(a: &mut [i32], change: impl Fn(&i32) -> i32) {
        a.iter_mut().for_each(|x| *x = change(x) + twice(|pair| pair[1].abs(), &[0, *x]));
    }
    #[offload]
    fn run(a: &mut [i32], sorted: &[i32]) -> usize {
        each(a, |x| x.pow(2) - 9);
        a.iter().filter(|x| sorted.binary_search_by(|other| other.cmp(x)).is_ok()).count()
    }
    agree(|| {
        let mut a = scattered(50, 9);
        (run(&mut a, &[-9, -1, 15]), a)
    });
}

#[test]
fn memory_that_is_not_initialised() {
    #[offload]
    fn squares(out: &mut [std::mem::MaybeUninit<f32>]) {
        for n in 0..out.len() {
            out[n].write((n * n) as f32);
        }
    }
    offloads(1, || {
        let mut all = Vec::with_capacity(40);
        squares(&mut all.spare_capacity_mut()[..40]);
        // SAFETY: all have been written.
        unsafe { all.set_len(40) };
        all
    });
}

#[test]
fn a_gradient_adds_up_its_rows() {
    #[offload]
    fn gradient(table: &[i32], weights: &[f64], slope: &mut [f64]) {
        for row in table.chunks_exact(weights.len()) {
            let error: f64 = row.iter().zip(weights).map(|(&x, w)| f64::from(x) * w).sum();
            for j in 0..slope.len() {
                slope[j] += error * f64::from(row[j]);
            }
        }
    }
    offloads(2, || {
        let mut slope = [1.0; 40];
        gradient(&scattered(12_000, 9), &[0.5; 40], &mut slope);
        slope
    });
}

#[test]
fn iterations_may_all_store_one_mark_and_index_their_scratch_by_data() {
    #[offload]
    fn commonest(keys: &[i32], seen: &mut [u8], most: &mut [f32], mark: u8) {
        for &key in keys {
            seen[key as usize] = mark;
        }
        let mut counts = vec![0.0f32; seen.len()];
        for (row, most) in keys.chunks(10).zip(most) {
            counts.fill(0.0);
            for &key in row {
                counts[key as usize] += 1.0;
            }
            *most = counts.iter().copied().fold(0.0, f32::max);
        }
    }
    offloads(2, || {
        let (mut seen, mut most) = ([1; 30], vec![0.0; 50]);
        commonest(&scattered(500, 23), &mut seen, &mut most, 7);
        (seen, most)
    });
}

#[test]
fn a_sum_of_zeros_has_the_sign_that_its_library_gives() {
    #[offload]
    fn sums(a: ndarray::ArrayView1<f32>) -> [f32; 2] {
        [a.sum(), a.iter().sum()]
    }
    offloads(2, || sums(ndarray::ArrayView1::from(&[-0.0; 50])));
}

#[test]
fn ndarray_chooses_the_order_of_its_own_loops() {
    use ndarray::{ArrayView2, ShapeBuilder, s};
    #[offload]
    fn visit(a: ArrayView2<i32>, listed: &mut [i32], hashes: &mut [i32]) -> (i32, i32, Array2<i32>) {
        let (mut next, mut last) = (0, 0);
        Zip::from(a).for_each(|&x| {
            listed[next] = x;
            next += 1;
        });
        a.for_each(|&x| last = if x % 7 == 0 { x } else { last });
        for (row, hash) in a.rows().into_iter().zip(hashes) {
            *hash = row.fold(0, |hash, x| (3 * hash + x) % 1009);
        }
        (last, a.fold(0, |all, x| all + x), Array2::from_shape_fn(a.dim().f(), |(j, i)| a[[j, i]]))
    }
    let a = Array2::from_shape_vec((9, 14), scattered(126, 500)).unwrap();
    for view in [a.view(), a.t(), a.slice(s![.., ..;-1])] {
        agree(|| {
            let (mut listed, mut hashes) = ([0; 126], [0; 14]);
            (visit(view, &mut listed, &mut hashes), listed, hashes)
        });
    }
}

#[test]
fn the_loop_over_sources_may_be_the_outer_one() {
    #[offload]
    fn density(samples: &[i32], grid: &mut [f32]) {
        for &sample in samples {
            for (i, height) in grid.iter_mut().enumerate() {
                *height = 0.99 * *height + 1.0 / (1.0 + (i as f32 - sample as f32).abs());
            }
        }
    }
    let run = || {
        let mut grid = vec![0.0; 70];
        density(&scattered(300, 70), &mut grid);
        grid
    };
    offloads(1, run);
    assert!(inspect(run)[0].explanation.contains("moved outside"));
}

#[test]
fn blocks_by_hand_are_joined_if_that_keeps_the_order() {
    #[offload]
    fn product(a: &[f32], c: &mut [f32], n: usize, size: usize) {
        for ii in (0..n).step_by(size) {
            for kk in (1..n).step_by(size) {
                for jj in (0..n - 2).step_by(size) {
                    for i in ii..n.min(ii + size) {
                        for k in kk..(kk + size).min(n) {
                            let factor = a[i * n + k];
                            for j in jj..(jj + size).min(n) {
                                c[i * n + j] = 0.5 * c[i * n + j] + factor * a[k * n + j];
                            }
                        }
                    }
                }
            }
        }
    }
    #[offload]
    fn two_sums(a: &[f32], c: &mut [f32], n: usize) {
        for i in 0..n {
            for jj in (0..n).step_by(4) {
                for kk in (0..n).step_by(4) {
                    for j in jj..n.min(jj + 4) {
                        for k in kk..n.min(kk + 4) {
                            c[i] = 0.5 * c[i] + a[j * n + k];
                        }
                    }
                }
            }
        }
    }
    let run = |n: usize, size| {
        let (a, mut c) =
            (Vec::from_iter(scattered(n * n, 9).into_iter().map(|x| x as f32)), vec![1.0; n * n]);
        product(&a, &mut c, n, size);
        two_sums(&a, &mut c, n);
        c
    };
    for (n, size) in [(21, 8), (18, 8), (16, 4), (5, 9)] {
        agree(|| run(n, size));
    }
    let joined = inspect(|| run(21, 8))
        .into_iter()
        .map(|kernel| kernel.explanation.contains("blocks have been joined"));
    assert_eq!(Vec::from_iter(joined), [true, false]);
}
