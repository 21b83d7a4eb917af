//! A kernel panics as its lowest faulting iteration would, however its iterations were arranged.

use crate::{agree, floats, noise};
use hetdsl::offload;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn message(run: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(run)).expect_err("it faults");
    payload
        .downcast_ref::<String>()
        .cloned()
        .unwrap_or_else(|| payload.downcast_ref::<&str>().unwrap().to_string())
}

#[offload]
fn chase(next: &[u32], at: &mut [u32], limit: &[u32]) {
    for i in 0..at.len() {
        at[i] = next[at[i] as usize];
        for _ in 0..3 {
            assert!(at[i] * 3 + i as u32 * 2 < limit[i] * 5 + 1, "{} at {}", at[i], i);
        }
    }
}

#[offload]
fn halve(values: &mut [u32], limit: &[u32]) {
    for (i, value) in values.iter_mut().enumerate() {
        *value /= 2;
        assert!(*value < 100, "{} is too large", *value);
        assert!(limit[i] > *value, "{} at {}", *value, i);
    }
}

#[test]
fn a_group_of_lanes_is_undone_before_it_runs_again() {
    // Lane 9 fails a check that comes before the one that lane 4 fails.
    let mut limit = vec![1000; 100];
    limit[36] = 0;
    let next: Vec<u32> = (1..50).collect();
    let found = agree(|| message(|| chase(&next, &mut noise(100, 40), &limit[..41])));
    assert!(found.ends_with("at 36"), "{found}");
    let mut values = vec![80; 100];
    values[41] = 300;
    assert_eq!(agree(|| message(|| halve(&mut values.clone(), &limit))), "40 at 36");
}

#[offload]
fn transpose(a: &[u32], out: &mut [u32], n: usize) {
    for j in 0..n {
        for i in 0..n {
            out[j * n + i] = a[i * n + j];
        }
    }
}

#[offload]
fn transpose_checked(a: &[u32], out: &mut [u32], n: usize) {
    for j in 0..n {
        for i in 0..n {
            assert!(a[i * n + j] != 0, "row {}, column {}", j, i);
            out[j * n + i] = a[i * n + j];
        }
    }
}

#[test]
fn tiles_and_threads_keep_the_serial_order() {
    let n = 300;
    let mut a: Vec<u32> = (1..).take(n * n).collect();
    agree(|| {
        let mut out = vec![0; n * n];
        transpose(&a, &mut out, n);
        out
    });
    for (row, column) in [(43, 2), (42, 100), (41, 290), (41, 299), (200, 0)] {
        a[column * n + row] = 0;
    }
    assert_eq!(agree(|| message(|| transpose_checked(&a, &mut vec![0; n * n], n))), "row 41, column 290");
    agree(|| message(|| transpose(&a, &mut vec![0; n * n - 500], n)));
}

#[offload(fast_math)]
fn product(a: &[f32], b: &[f32], c: &mut [f32], rows: usize, depth: usize, n: usize) {
    for j in 0..rows {
        let start = j * depth;
        for i in 0..n {
            let mut sum = 0.5;
            for k in 0..depth {
                sum -= a[start + k] * b[k * n + i];
            }
            assert!(sum < 1e5, "row {}, column {}", j, i);
            c[j * n + i] = 2.0 * sum + 1.0;
        }
    }
}

#[test]
fn bands_of_rows_keep_the_serial_order() {
    let (rows, depth, n) = (11, 5, 105);
    let (mut a, mut b, c) = (floats(rows * depth), floats(depth * n), vec![0.0; rows * n]);
    agree(|| {
        let mut c = c.clone();
        product(&a, &b, &mut c, rows, depth, n);
        c
    });
    // Row 6 faults in an earlier tile than row 5, which is in the same band.
    (a[6 * depth], b[3]) = (-1e3, 1e3);
    (a[5 * depth + 1], b[n + 70]) = (-1e3, 1e3);

    assert_eq!(agree(|| message(|| product(&a, &b, &mut c.clone(), rows, depth, n))), "row 5, column 70");
}
