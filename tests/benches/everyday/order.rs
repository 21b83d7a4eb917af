//! Loops whose results depend on the order of their iterations.

use crate::Row;
use hetdsl::offload;

pub const ROWS: &[Row] = &[
    Row { name: "scan", size: 1 << 25, lens: |n| [n, n, 0, 0, 0], run: |[a, b, ..], _| scan(a, b) },
    Row { name: "compaction", size: 1 << 25, lens: |n| [n, n, 0, 0, 0], run: |[a, b, ..], _| compact(a, b) },
    Row { name: "sort", size: 1 << 22, lens: |n| [n, 0, 0, 0, 0], run: |[a, ..], _| sort(a) },
    Row { name: "binning", size: 1 << 22, lens: |n| [n, n, 0, 0, 0], run: |[a, b, ..], n| bin(a, b, n / 8) },
];

#[offload]
fn scan(a: &[f64], totals: &mut [f64]) {
    let mut total = 0.0;
    for (out, x) in totals.iter_mut().zip(a) {
        total += x;
        *out = total;
    }
}

#[offload]
fn compact(a: &[f64], kept: &mut [f64]) {
    let mut count = 0;
    for &x in a {
        if x < 0.5 {
            kept[count] = x;
            count += 1;
        }
    }
}

#[offload]
fn sort(a: &mut [f64]) {
    a.sort_by_key(|x| (x * 4e9) as u32);
}

#[offload]
fn bin(places: &[f64], binned: &mut [f64], cells: usize) {
    let cell_of = |x: f64| (x * cells as f64) as usize;
    let mut next = vec![0u32; cells + 1];
    for &x in places {
        next[cell_of(x) + 1] += 1;
    }
    for cell in 1..=cells {
        next[cell] += next[cell - 1];
    }
    for &x in places {
        binned[next[cell_of(x)] as usize] = x;
        next[cell_of(x)] += 1;
    }
}
