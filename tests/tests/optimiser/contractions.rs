//! Products of every shape, and sums down the columns of a table.

use crate::{agrees, numbers, text_of};
use hetdsl::offload;

#[test]
fn a_lower_triangle_with_two_sums() {
    #[offload]
    fn gram(a: &[f64], dots: &mut [f64], gaps: &mut [f64], n: usize, depth: usize) {
        for i in 0..n {
            for j in 0..=i {
                let (mut dot, mut gap) = (2.0 * dots[i * n + j], 0.0f64);
                for k in 0..depth {
                    dot += a[i * depth + k] * a[j * depth + k];
                    gap = gap.max((a[i * depth + k] - a[j * depth + k]).abs());
                }
                (dots[i * n + j], gaps[i * (n + 1) - j]) = (dot, gap);
            }
        }
    }
    let run = |n: usize, depth: usize| {
        let (mut dots, mut gaps) = (numbers(n * n, 2), vec![9.0; n * n]);
        gram(&numbers(n * depth, 1), &mut dots, &mut gaps, n, depth);
        (dots, gaps)
    };
    agrees(&["boxed; Schedule { mapping: Tiles", "boxed; Schedule { mapping: Items"], || run(77, 21));
}

#[test]
fn a_mirrored_upper_triangle_of_integers() {
    #[offload]
    fn overlaps(sets: &[u32], table: &mut [u32], n: usize, words: usize) -> u32 {
        let mut most = 0;
        for a in 0..n {
            for b in a + 1..n {
                let mut shared = 0u32;
                for k in 0..words {
                    shared = shared.wrapping_add((sets[k * n + a] & sets[k * n + b]).count_ones());
                }
                table[a * n + b] = shared;
                table[b * n + a] = shared;
                most = most.max(shared);
            }
        }
        most
    }
    agrees(&["boxed; Schedule { mapping: Tiles", "boxed; Schedule { mapping: Items"], || {
        let mut table = vec![7; 69 * 69];
        (overlaps(&numbers(69 * 19, 1), &mut table, 69, 19), table)
    });
}

#[test]
fn sums_whose_bounds_depend_on_the_row_and_the_column() {
    #[offload]
    fn triangular(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
        for i in 0..n {
            for j in 0..n {
                let mut sum = b[i * n + j];
                for k in i + 1..n {
                    sum += a[k * n + i] * b[k * n + j];
                }
                for k in 0..i.min(j) {
                    sum -= a[i * n + k] * b[k * n + j];
                }
                c[i * n + j] = sum;
            }
        }
    }
    agrees(&["aligned; Schedule { mapping: Tiles"], || {
        let mut c = vec![0.0; 83 * 83];
        triangular(&numbers(c.len(), 1), &numbers(c.len(), 2), &mut c, 83);
        c
    });
}

#[offload]
fn nearest(points: &[f32], centres: &[f32], labels: &mut [usize], count: usize, d: usize) {
    for i in 0..labels.len() {
        let (mut least, mut label) = (f32::MAX, 0);
        for j in 0..count {
            let mut distance = 0.0;
            for k in 0..d {
                distance +=
                    (points[i * d + k] - centres[j * d + k]) * (points[i * d + k] - centres[j * d + k]);
            }
            if distance < least {
                (least, label) = (distance, j);
            }
        }
        labels[i] = label;
    }
}

#[test]
fn a_search_takes_several_candidates_at_once() {
    agrees(&["batched by 8"], || {
        let mut labels = vec![0; 150];
        nearest(&numbers(150 * 37, 1), &numbers(21 * 37, 2), &mut labels, 21, 37);
        labels
    });
}

#[test]
fn an_item_keeps_its_own_short_row_and_shares_the_others() {
    #[offload]
    fn closest(points: &[f32], centres: &[f32], out: &mut [f32]) {
        for i in 0..out.len() {
            let mut least = f32::MAX;
            for j in 0..centres.len() / 4 {
                let mut distance = 0.0;
                for k in 0..4 {
                    distance += (points[i * 4 + k] - centres[j * 4 + k]).abs();
                }
                least = least.min(distance);
            }
            out[i] = least;
        }
    }
    let run = |n: usize| {
        let mut out = vec![0.0; n];
        closest(&numbers(4 * n, 1), &numbers(4 * 131, 2), &mut out);
        out
    };
    agrees(&["Tiles"], || run(300));
    let text = text_of(|| drop(run(1 << 16)));
    let (before, within) = text.split_once("for (").unwrap();
    assert!(before.contains("&points[") && !within.contains("points["), "{text}");
}

#[test]
fn columns_of_any_length_and_number() {
    #[offload]
    fn moments(table: &[f32], weights: &[f32], sums: &mut [f32], peaks: &mut [f32]) {
        for j in 0..sums.len() {
            let (mut sum, mut peak) = (sums[j], -1.0f32);
            for i in 0..weights.len() {
                sum += table[i * sums.len() + j] * weights[i];
                peak = peak.max(table[i * sums.len() + j] + (i % 11) as f32);
            }
            (sums[j], peaks[j]) = (sum, peak / 2.0);
        }
    }
    let run = |rows: usize, columns: usize| {
        let (mut sums, mut peaks) = (numbers(columns, 3), vec![0.0; columns]);
        moments(&numbers(rows * columns, 1), &numbers(rows, 2), &mut sums, &mut peaks);
        (sums, peaks)
    };
    agrees(&["interleaved: true"], || run(1201, 3));
    agrees(&["interleaved: true", "interleaved: false"], || run(333, 70));
    assert!(text_of(|| drop(run(1 << 18, 3))).contains("sum_parts"));
}

#[test]
fn a_product_is_tiled_however_it_is_spelled() {
    #[offload]
    fn flat(a: &[u32], b: &[u32], c: &mut [u32], n: usize) {
        for (place, c) in c.iter_mut().enumerate() {
            let (i, j) = (place / n, place % n);
            *c = (0..n).fold(0, |all, k| all ^ a[i * n + k] & b[k * n + j]);
        }
    }
    #[offload]
    fn by_chunks(a: &[u32], b: &[u32], c: &mut [u32], n: usize) {
        for (out, row) in c.chunks_mut(n).zip(a.chunks(n)) {
            for (j, out) in out.iter_mut().enumerate() {
                *out = row.iter().zip(b.chunks_exact(n)).fold(0, |all, (a, b)| all ^ a & b[j]);
            }
        }
    }
    #[offload]
    fn by_steps(a: &[u32], b: &[u32], c: &mut [u32], n: usize) {
        for (out, row) in c.chunks_mut(n).zip(a.chunks(n)) {
            for (j, out) in out.iter_mut().enumerate() {
                *out = row.iter().zip(b[j..].iter().step_by(n)).fold(0, |all, (a, b)| all ^ a & b);
            }
        }
    }
    type Product = fn(&[u32], &[u32], &mut [u32], usize);
    let spellings: [Product; 3] = [
        |a, b, c, n| flat(a, b, c, n),
        |a, b, c, n| by_chunks(a, b, c, n),
        |a, b, c, n| by_steps(a, b, c, n),
    ];
    for product in spellings {
        let run = |n: usize, missing: usize| {
            let mut c = vec![7; n * n - missing];
            product(&numbers(n * n, 1), &numbers(n * n, 2), &mut c, n);
            c
        };
        agrees(&["mapping: Tiles"], || run(45, 0));
        hetdsl_tests::agree(|| [run(45, 0), run(45, 3), run(5, 0)]);
    }
}

#[test]
fn chunks_are_summed_down_their_columns_in_one_launch() {
    #[offload]
    fn columns(table: &[u32], sums: &mut [u32], width: usize) {
        for row in table.chunks(width) {
            for (sum, x) in sums.iter_mut().zip(row) {
                *sum ^= x;
            }
        }
    }
    let run = |len: usize| {
        let mut sums = vec![1; 60];
        columns(&numbers(len, 1), &mut sums, 50);
        sums
    };
    let kernels = hetdsl::inspect(|| _ = run(5000));
    assert!(kernels[0].explanation.contains("moved outside"), "{}", kernels[0].explanation);
    hetdsl_tests::agree(|| [run(5000), run(4990)]);
}
