//! Arrays that a kernel makes or updates whole: ndarray's rows, and what it collects.

use super::everyday::offloads;
use super::scattered;
use hetdsl::offload;
use hetdsl_tests::{agree, outcome, panics_alike};
use ndarray::{Array1, Array2, ArrayView1, Axis};
use rayon::prelude::*;

/// Small whole numbers, whose sums are exact in any order.
fn grid(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_vec((rows, columns), scattered(rows * columns, 9)).unwrap().mapv(f64::from)
}

#[test]
fn operators_and_methods_on_rows() {
    #[offload(routine)]
    fn shifted(row: ArrayView1<f64>, by: f64) -> Array1<f64> {
        row.mapv(|x| x + by)
    }
    #[offload]
    fn distances(a: &Array2<f64>, b: &Array2<f64>, out: &mut Array2<f64>) {
        for i in 0..a.nrows() {
            for j in 0..b.nrows() {
                let gap = &a.row(i) - &b.row(j);
                let both = shifted(a.row(i), 1.0) * 2.0 - shifted(b.row(j), j as f64);
                out[[i, j]] =
                    gap.mapv(|x| x * x).sum() + gap.dot(&-both) + (1.0 - gap).abs().pow2().mean().unwrap();
            }
        }
    }
    offloads(1, || {
        let mut out = grid(9, 7);
        distances(&grid(9, 16), &grid(7, 16), &mut out);
        out
    });
}

#[test]
fn rows_are_updated_from_themselves() {
    #[offload]
    fn centre(a: &mut Array2<f64>, means: &Array1<f64>) {
        for mut row in a.rows_mut() {
            row -= means;
            let squares = row.mapv(|x| x * x);
            let total = squares.sum();
            row.assign(&(squares / total));
            row *= 3.0;
        }
    }
    #[offload]
    fn add_up(a: &mut Array2<f64>) -> Array1<f64> {
        let mut totals = Array1::<f64>::zeros(a.ncols());
        for i in 0..a.nrows() {
            let doubled = &a.row(i) * 2.0;
            totals += &doubled;
            a.row_mut(i).assign(&doubled);
        }
        totals
    }
    offloads(2, || {
        let (mut a, mut b) = (grid(20, 13), grid(20, 13));
        centre(&mut a, &grid(1, 13).row(0).to_owned());
        (a, add_up(&mut b), b)
    });
}

/// Each of these would be wrong if an element were worked out only where it is used.
#[test]
fn what_no_kernel_can_do_without_a_heap_is_left_to_the_host() {
    #[offload]
    fn stale(a: &mut Array2<f64>, one: &Array1<f64>) {
        a.rows_mut().into_iter().for_each(|mut row| {
            let before = row.to_owned();
            row[0] = 100.0;
            row[1] = before.sum();
        });
        a.rows_mut().into_iter().for_each(|mut row| {
            let before = row.to_owned();
            for k in 1..row.len() {
                row[k] = before[k - 1];
            }
        });
        a.rows_mut().into_iter().for_each(|mut row| {
            let mut scale = 2.0;
            let scaled = row.mapv(|x| x * scale);
            scale = 3.0;
            row[2] = scaled.sum() + scale;
        });
        a.rows_mut().into_iter().for_each(|mut row| {
            let mut count = 0.0;
            let numbered = row.mapv(|x| (count += 1.0, x + count).1);
            row[3] = numbered[5];
        });
        a.rows_mut().into_iter().for_each(|mut row| {
            let copy = row.to_owned();
            row.assign(&copy.slice(ndarray::s![..;-1]));
        });
        a.rows_mut().into_iter().for_each(|mut row| row += one);
        a.mapv_inplace(|x| x + 1.0);
    }
    hetdsl_tests::agree(|| {
        let mut a = grid(5, 80);
        stale(&mut a, &Array1::ones(1));
        a
    });
}

#[test]
fn an_array_that_is_made_panics_where_rust_does() {
    #[offload]
    fn first(rows: &[Vec<i32>], out: &mut [i32]) {
        for (row, out) in rows.iter().zip(out) {
            let shares: Vec<_> = row.iter().map(|x| 100 / x).collect();
            *out = shares[0];
        }
    }
    assert_eq!(outcome(|| first(&[vec![5, 1]], &mut [0])), Ok(()));
    panics_alike(|| first(&[vec![5, 1], vec![2, 0]], &mut [0; 2]));
}

#[test]
fn rows_are_collected() {
    #[offload]
    fn product(a: &[Vec<i32>], n: usize) -> Vec<Vec<i32>> {
        a.par_iter()
            .map(|row| (0..n).map(|j| row.iter().zip(a).map(|(x, other)| x * other[j]).sum()).collect())
            .collect()
    }
    #[offload]
    fn triangle(rows: &mut Vec<Vec<usize>>, n: usize) {
        for i in 0..n {
            rows.push((0..i).map(|j| i * j).collect());
        }
    }
    let a: Vec<_> = scattered(144, 9).chunks(12).map(Vec::from).collect();
    // Rows of different lengths are counted first.
    offloads(3, || {
        let mut rows = vec![vec![7]];
        triangle(&mut rows, 9);
        (product(&a, 12), rows)
    });
    hetdsl_tests::agree(|| product(&a, 0));
}

#[test]
fn types_that_only_later_code_tells() {
    #[offload]
    fn tables(n: usize) -> (Vec<Vec<usize>>, Vec<usize>, Vec<String>) {
        let table = (0..n).map(|i| (0..n).map(|j| i * j).collect()).collect();
        let sums = (0..n).map(|i| (0..i).sum()).collect();
        let mut lines = Vec::new();
        for i in 0..n {
            lines.push((0..i).map(|_| 'x').collect());
        }
        (table, sums, lines)
    }
    hetdsl_tests::agree(|| tables(7));
}

#[test]
fn an_axis_that_is_known_only_at_run_time() {
    #[offload]
    fn along(a: Array2<f64>, axis: Axis) -> (Array1<f64>, Array2<f64>) {
        let mut a = a.mapv_into(|x| x + 1.0);
        for mut lane in a.lanes_mut(axis) {
            let first = lane[0];
            lane -= first;
        }
        (a.sum_axis(Axis(1 - axis.index())), a)
    }
    for axis in [0, 1] {
        offloads(3, || along(grid(9, 14), Axis(axis)));
    }
}

#[test]
fn the_least_and_the_greatest_of_a_column() {
    #[offload]
    fn extremes(column: ArrayView1<f64>) -> (f64, f64) {
        let least = *column.iter().min_by(|a, b| a.total_cmp(b)).unwrap();
        (least, column.iter().copied().max_by(|a, b| a.total_cmp(b)).unwrap())
    }
    let a = Array2::from_shape_fn((200, 3), |(j, i)| ((j * 37 + i * 11 + 5) % 211) as f64);
    hetdsl_tests::agree(|| extremes(a.column(1)));
}

#[test]
fn a_sparse_matrix_times_a_dense_one_has_a_level_for_its_columns_and_panics_in_order() {
    #[offload]
    fn product(starts: &[usize], columns: &[i32], x: &[u32], y: &mut [u32], width: usize) {
        for i in 0..starts.len() - 1 {
            for k in starts[i]..starts[i + 1] {
                let j = columns[k] as usize;
                for t in 0..width {
                    y[i * width + t] ^= x[j.wrapping_mul(width).wrapping_add(t)];
                }
            }
        }
    }
    let run = |columns: &[i32], len: u32| {
        let mut y = vec![0; 30 * 12];
        product(&Vec::from_iter((0..=30).map(|i| i * i / 9)), columns, &Vec::from_iter(0..len), &mut y, 12);
        y
    };
    let mut columns = super::scattered(100, 20);
    agree(|| run(&columns, 240));
    assert!(hetdsl::inspect(|| run(&columns, 240))[0].explanation.contains("interchanged"));
    // Row 21 runs over the end at one step, and starts beyond it at the next.
    (columns[50], columns[51]) = (20, 25);
    assert!(hetdsl_tests::panics_alike(|| run(&columns, 245)).ends_with("the index is 245"));
    assert!(hetdsl_tests::panics_alike(|| run(&columns[..50], 245)).ends_with("the index is 50"));
}

#[test]
fn chunks_are_whole_or_not_at_each_launch() {
    #[offload]
    fn product(a: &[i32], b: &[i32], c: &mut [f32], [steps, width]: [usize; 2]) {
        for (row, out) in a.chunks(steps).zip(c.chunks_mut(width)) {
            out.fill(1.0);
            for (a, b) in row.iter().zip(b.chunks(width)) {
                for (out, b) in out.iter_mut().zip(b) {
                    *out += (a ^ b) as f32;
                }
            }
        }
    }
    for [a, b, c] in [[350, 84, 600], [349, 84, 600], [350, 80, 600], [350, 84, 595], [350, 84, 600]] {
        agree(|| {
            let mut out = vec![0.0; c];
            product(&super::scattered(a, 9), &super::scattered(b, 9), &mut out, [7, 12]);
            out
        });
    }
}
