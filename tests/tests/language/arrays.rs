//! Fixed arrays in registers, in private memory and in tables; and the methods of arrays and slices.

use crate::scattered;
use hetdsl::offload;
use hetdsl_tests::agree;

const STEPS: [(i32, [u8; 2]); 5] = [(3, [1, 2]), (-1, [3, 4]), (4, [5, 6]), (-1, [7, 8]), (5, [9, 0])];
static SQUARES: [[i32; 3]; 2] = [[0, 1, 4], [9, 16, 25]];

#[test]
fn indices_that_are_not_constant() {
    let run = pointwise!(|x: i32| -> ([i32; 3], [(i32, bool); 6], i32, i32) {
        let n = x as usize;
        let (mut tiny, mut pairs, mut grid) = ([1, 2, 3], [(0, false); 6], [[x; 20]; 10]);
        let frozen: [i32; 7] = std::array::from_fn(|k| k as i32 * x);
        for k in 0..n {
            tiny[k % 3] += frozen[k % 7];
            pairs[k * k % 6] = (tiny[(k + 1) % 3], k % 2 == 0);
            grid[k % 10][k * 7 % 20] -= k as i32;
        }
        let row = grid[n % 10];
        grid[0] = row;
        let (step, bytes) = STEPS[n % 5];
        let looked_up = step * bytes[n % 2] as i32 + SQUARES[n % 2][n % 3] + [x, -x, 7][n % 3];
        (tiny, pairs, grid.iter().map(|row| row[n % 20] + row[0]).sum(), looked_up)
    });
    agree(|| run(&scattered(50, 40)));
}

#[test]
fn methods_of_fixed_arrays() {
    let run = pointwise!(|x: i32| -> ([i32; 6], [i32; 6], [bool; 6]) {
        let n = x as usize % 6;
        let original = [5, x, 1, x % 4, 9, 2];
        let mut sorted = original;
        for i in 1..sorted.len() {
            let mut j = i;
            while j > 0 && sorted[j - 1] > sorted[j] {
                sorted.swap(j - 1, j);
                j -= 1;
            }
        }
        let mut other = original.map(|item| item * 2);
        other[..n].reverse();
        other[n..].fill(x);
        other[4..=5].copy_from_slice(&sorted[..2]);
        if let Some(item) = other.get_mut(n + 2) {
            *item += 100;
        }
        *other.as_mut_slice().first_mut().unwrap() -= 1;
        let ((start, _), least) = (original.as_slice().split_at(n), &sorted[..n]);
        let ordered = sorted < original;
        (
            sorted,
            other,
            [
                ordered,
                (x, 2) >= (3, n),
                sorted[..n] == original[..n],
                start > least,
                other.contains(&4),
                start.is_empty(),
            ],
        )
    });
    agree(|| run(&scattered(50, 14)));
}

#[offload]
fn rows(source: &[i32], out: &mut [i32], width: usize, weights: [i32; 5], table: &[i32; 200]) {
    for (j, row) in out.chunks_exact_mut(width).enumerate() {
        row.copy_from_slice(&source[j..j + width]);
        row.reverse();
        row.swap(0, j % width);
        let (left, right) = row.split_at_mut(width / 2);
        left[1..].fill(right[0] * weights[j % 5]);
        *right.last_mut().unwrap() += pick(table, j * 9);
    }
}

#[offload(routine)]
fn pick(table: &[i32; 200], n: usize) -> i32 {
    let mut copy = *table;
    copy[n / 2] = 0;
    copy[n] + table[n + 1]
}

#[test]
fn methods_of_slices() {
    let table = std::array::from_fn(|n| n as i32 * 3);
    agree(|| {
        let mut out = vec![0; 7 * 12];
        rows(&scattered(20, 50), &mut out, 7, [2, 3, 5, 7, 11], &table);
        out
    });
}

/// A Walsh-Hadamard transform has the loops of an FFT.
#[offload]
fn butterflies(blocks: &mut [[i32; 16]]) {
    for block in blocks.iter_mut() {
        let mut x = *block;
        let mut half = 1;
        while half < 16 {
            for start in (0..16).step_by(2 * half) {
                for k in start..start + half {
                    (x[k], x[k + half]) = (x[k] + x[k + half], x[k] - x[k + half]);
                }
            }
            half *= 2;
        }
        *block = x;
    }
}

#[test]
fn loops_over_a_small_array_become_straight_code() {
    let run = || {
        let mut blocks: [[i32; 16]; 3] = std::array::from_fn(|j| std::array::from_fn(|i| (i * i + j) as i32));
        butterflies(&mut blocks);
        blocks
    };
    agree(run);
    let code = &hetdsl::inspect(|| _ = run())[0].opencl;
    assert!(!code.contains("x[") && !code.contains("half"), "{code}");
}
