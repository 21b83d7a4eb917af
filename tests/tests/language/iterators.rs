//! Iterator chains, as kernels and inside them.

use crate::scattered;
use hetdsl::offload;
use hetdsl_tests::agree;

#[offload]
fn consume(a: &[i32], out: &mut [([i32; 10], [Option<i32>; 3], [bool; 2])]) {
    for i in 0..out.len() {
        let row = &a[i..2 * i];
        let mix = |hash: i32, item: i32| (hash * 7 + item) % 10_007;
        let mut visited = 0;
        row.iter().rev().for_each(|item| visited = mix(visited, *item));
        let numbers = [
            row.iter().sum(),
            row.iter().take(4).map(|x| x % 5 + 1).product(),
            row.iter().filter(|x| **x > 20).count() as i32,
            row.iter().copied().skip(2).step_by(2).rev().fold(0, mix),
            row.iter().zip(a.iter().rev()).enumerate().map(|(n, (x, y))| n as i32 * x - y).sum(),
            row.windows(3).map(|w| w[0] * w[2]).fold(0, mix),
            row.chunks(3).rev().map(|chunk| chunk.len() as i32 * chunk[chunk.len() - 1]).fold(0, mix),
            row.chunks_exact(2).map(|pair| pair[0] - pair[1]).filter(|gap| *gap > 0).sum(),
            [1, 2, 3].into_iter().zip(row).fold(0, |sum, (x, y)| sum + x * y),
            visited,
        ];
        let found = row.iter().position(|&x| x % 7 == 0).map(|n| n as i32);
        let extremes = [row.iter().min().copied(), row.iter().map(|x| x % 9).filter(|x| *x < 5).max(), found];
        out[i] = (numbers, extremes, [row.iter().any(|x| *x > 45), row.iter().all(|x| *x > 3)]);
    }
}

#[test]
fn chains_inside_a_kernel() {
    agree(|| {
        let mut out = [Default::default(); 14];
        consume(&scattered(28, 50), &mut out);
        out
    });
}

#[test]
fn positions_after_a_filter_count_what_is_left() {
    let run = pointwise!(|n: i32| -> ([i32; 5], Option<usize>) {
        let mix = |hash: i32, item: i32| (hash * 7 + item) % 10_007;
        let wanted = |x: &i32| x * x % 7 < 2;
        let hashes = [
            (0..n).filter(wanted).skip(1).step_by(2).take(3).fold(0, mix),
            (0..9).filter(|x| *x != n).enumerate().map(|(k, x)| k as i32 * x).fold(0, mix),
            (0..n).rev().filter(wanted).zip(5..9).map(|(x, y)| x - y).fold(0, mix),
            (5..9).zip((0..n).filter(wanted)).map(|(x, y)| x - y).fold(0, mix),
            (0..n).filter(|x| 60 / (20 - x) > 0).take(4).sum(),
        ];
        (hashes, (0..n).filter(wanted).position(|x| x > 9))
    });
    agree(|| run(&[0, 1, 5, 8, 30]));
}

#[test]
fn an_empty_float_sum_is_negative_zero() {
    let run = pointwise!(|n: u32| -> [f32; 2] {
        [(0..n).map(|k| k as f32 * -0.1).sum(), (0..n).map(|k| k as f32).fold(f32::MIN, f32::max)]
    });
    assert!(agree(|| run(&[0, 1, 9]))[0][0].is_sign_negative());
}

#[offload]
fn heads(a: &[i32], b: &mut [i32]) -> i32 {
    for (out, window) in b.iter_mut().zip(a.windows(3)) {
        *out = window[0] - window[2];
    }
    for (n, chunk) in b.chunks_exact_mut(4).enumerate() {
        for item in chunk {
            *item += n as i32;
        }
    }
    for (n, item) in b.iter_mut().rev().skip(2).step_by(3).enumerate() {
        *item *= n as i32;
    }
    a.iter().zip(b.iter()).map(|(x, y)| x * y).sum()
}

#[test]
fn chains_as_the_heads_of_kernels() {
    agree(|| {
        [(0, 5), (2, 0), (40, 23), (9, 30)].map(|(a, b)| {
            let mut b = vec![1; b];
            (heads(&scattered(a, 50), &mut b), b)
        })
    });
}

#[test]
fn single_items_and_the_ends_of_rows() {
    #[offload]
    #[expect(clippy::skip_while_next, reason = "`next` is under test")]
    fn look(a: &[i32], out: &mut [[Option<i32>; 6]]) {
        for (i, out) in out.iter_mut().enumerate() {
            let span = i..i + i % 7;
            let row = &a[span.clone()];
            *out = [
                row.iter().copied().filter(|x| x % 3 == 0).nth(1),
                span.map(|j| a[j]).inspect(|x| assert!(*x < 100)).skip_while(|x| *x < 50).next(),
                row.iter().rposition(|x| *x > 60).map(|at| at as i32),
                row.iter().copied().rfind(|x| *x > 60),
                row.split_first().map(|(first, rest)| first - rest.iter().sum::<i32>()),
                row.split_last().map(|(last, rest)| last * rest.len() as i32),
            ];
        }
    }
    crate::everyday::offloads(1, || {
        let mut out = vec![[None; 6]; 90];
        look(&scattered(100, 100), &mut out);
        out
    });
}

#[test]
fn a_borrowed_range_is_used_up() {
    #[offload(routine)]
    fn until_large(a: &[i32], range: &mut std::ops::Range<usize>) {
        for j in range {
            if a[j] > 80 {
                break;
            }
        }
    }
    #[offload]
    fn left(a: &[i32], out: &mut [usize]) -> usize {
        for i in 0..out.len() {
            let mut range = i..a.len();
            until_large(a, &mut range);
            out[i] = range.start;
        }
        let mut all = 0..out.len();
        for i in &mut all {
            out[i] += 1;
        }
        out.iter_mut().for_each(|start| *start *= 2);
        let mut rest = 0..a.len();
        let first = rest.find(|&j| a[j] > 80).unwrap();
        all.len() + 100 * first + 10_000 * rest.find(|&j| a[j] > 80).unwrap()
    }
    agree(|| {
        let mut out = vec![0; 50];
        (left(&scattered(100, 100), &mut out), out)
    });
}

#[test]
#[expect(clippy::redundant_closure, reason = "the closure is used again")]
fn closures_run_for_the_items_that_rust_makes() {
    #[offload]
    fn calls(a: &[i32], out: &mut [[i32; 6]]) {
        for (i, out) in out.iter_mut().enumerate() {
            let (row, mut calls) = (&a[i..i + 9], 0);
            let mut note = |x: &i32| {
                calls = (calls * 3 + x) % 1009;
                calls
            };
            out[0] = row.iter().map(|x| note(x)).len() as i32;
            out[1] = row.iter().map(|x| note(x)).zip(&a[..i % 12]).rev().map(|(x, y)| x ^ y).sum();
            out[2] = row.iter().map(|x| note(x)).take(i % 12).rev().sum();
            out[3] = row.iter().map(|x| note(x)).skip(i % 12).rev().sum();
            out[4] = row.iter().map(|x| note(x)).skip(2).rposition(|x| x % 5 == 0).unwrap_or(99) as i32;
            out[5] = calls;
        }
    }
    agree(|| {
        let mut out = vec![[0; 6]; 40];
        calls(&scattered(50, 100), &mut out);
        out
    });
}
