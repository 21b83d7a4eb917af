//! Iterations that each work through a row: one that the data bound, one that is read several times, or a recurrence.

use crate::{agrees, numbers, text_of};
use hetdsl::offload;
use hetdsl_tests::outcome;

#[offload]
fn sparse(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) -> f32 {
    let mut dot = 0.0;
    for i in 0..y.len() {
        let mut sum = 0.0;
        for k in starts[i] as usize..starts[i + 1] as usize {
            sum += values[k] * x[columns[k] as usize];
        }
        y[i] = sum;
        dot += sum;
    }
    dot
}

/// Mostly short rows, with empty, long and very long ones among them.
fn row_starts() -> Vec<u32> {
    let len = |row: u32| {
        [(17, 700), (18, 0), (90, 9000), (91, 300), (199, 5000)]
            .iter()
            .find(|(at, _)| *at == row)
            .map_or(row % 13, |long| long.1)
    };
    (0..=200).scan(0, |start, row| Some(std::mem::replace(start, *start + len(row)))).collect()
}

#[test]
fn uneven_rows_are_balanced_in_each_launch() {
    let starts = row_starts();
    let (columns, values) = (numbers(starts[200] as usize, 1), numbers(starts[200] as usize, 2));
    agrees(
        &["long rows aside; Schedule { mapping: Gangs", "long rows aside; Schedule { mapping: Items"],
        || {
            // The lists of long rows must start empty each time.
            [200, 150, 200].map(|rows| {
                let mut y = vec![9.0; rows];
                (sparse(&starts, &columns, &values, &numbers(7, 3), &mut y), y)
            })
        },
    );
}

#[test]
fn the_first_fault_is_found_in_rows_of_any_length() {
    let starts = row_starts();
    let at = |row: usize, step: usize| starts[row] as usize + step;
    for spoiled in [
        [at(5, 3), at(5, 4), at(17, 0)],
        [at(17, 511), at(17, 640), at(20, 0)],
        [at(90, 4097), at(90, 8000), at(91, 1)],
    ] {
        agrees(&["long rows aside; Schedule { mapping: Gangs"], || {
            let mut columns = numbers(starts[200] as usize, 1);
            spoiled.into_iter().for_each(|at| columns[at] = 100 + at as u32);
            outcome(|| sparse(&starts, &columns, &numbers(columns.len(), 2), &[0.0; 7], &mut [0.0; 200]))
                .unwrap_err()
        });
    }
}

#[offload]
fn standardise(a: &[f32], scales: &[f32], b: &mut [f32], n: usize) {
    for row in 0..b.len() / n {
        let (mut top, mut sum) = (f32::MIN, 0.0);
        for i in 0..n {
            top = top.max(a[row * n + i] + (row % 3) as f32);
        }
        for i in 0..n {
            b[row * n + i] += top - a[row * n + i];
            sum += b[row * n + i];
        }
        for i in 0..n {
            if scales[i] > 1.0 {
                b[row * n + i] *= scales[i] / sum;
            }
        }
    }
}

#[test]
fn a_row_that_is_read_several_times_is_loaded_once() {
    let run = |rows: usize, n: usize| {
        let mut b = numbers(rows * n, 3);
        standardise(&numbers(rows * n, 1), &numbers(n, 2), &mut b, n);
        b
    };
    agrees(&["keeps_rows: true", "keeps_rows: false"], || run(37, 45));
    agrees(&["keeps_rows: true"], || run(3, 2100));
    let text = text_of(|| drop(run(1024, 1000)));
    assert_eq!([" a[", " b["].map(|access| text.matches(access).count()), [1, 2], "{text}");
}

#[test]
fn tridiagonal_solves_along_rows() {
    #[offload]
    fn solve(diagonal: &[f64], upper: &mut [f64], x: &mut [f64], lines: usize, n: usize) {
        for line in 0..lines {
            let at = line * n;
            upper[at] = 1.0 / (diagonal[at] + 8.0);
            for i in 1..n {
                let pivot = diagonal[at + i] + 8.0 - upper[at + i - 1];
                upper[at + i] = 1.0 / pivot;
                x[at + i] = (x[at + i] - x[at + i - 1]) / pivot;
            }
            for i in (0..n - 1).rev() {
                x[at + i] -= upper[at + i] * x[at + i + 1];
            }
        }
    }
    let run = |lines: usize, n: usize| {
        let (mut upper, mut x) = (vec![0.0; lines * n], numbers(lines * n, 2));
        solve(&numbers(lines * n, 1), &mut upper, &mut x, lines, n);
        (upper, x)
    };
    agrees(&["copiers: 4", "copiers: 1 "], || run(41, 150));
    let text = text_of(|| drop(run(2048, 512)));
    assert!(text.contains("x_tile") && text.contains("upper_earlier"), "{text}");
}

#[test]
fn a_filter_of_the_second_order_down_columns() {
    #[offload]
    fn filter(a: &mut [i32], rows: usize, columns: usize) {
        for j in 0..columns {
            for i in 2..rows {
                let at = i * columns + j;
                a[at] = a[at].wrapping_add(a[at - columns].wrapping_mul(3)) ^ a[at - 2 * columns];
            }
        }
    }
    for rows in [4, 140] {
        agrees(&["copiers: 4", "Items"], || {
            let mut a = numbers(rows * 37, 1);
            filter(&mut a, rows, 37);
            a
        });
    }
}

#[test]
fn lanes_share_a_loop_within_a_loop_over_time() {
    #[offload]
    fn relax(a: &mut [f32], means: &mut [f32], n: usize, steps: usize) {
        for row in 0..means.len() {
            for _ in 0..steps {
                let mut sum = 0.0;
                for i in 0..n {
                    sum += a[row * n + i];
                }
                means[row] = sum % 5.0;
                for i in 0..n {
                    a[row * n + i] += means[row];
                }
            }
        }
    }
    agrees(&["Gangs"], || {
        let (mut a, mut means) = (numbers(3 * 200, 1), [0.0; 3]);
        relax(&mut a, &mut means, 200, 4);
        (a, means)
    });
}
