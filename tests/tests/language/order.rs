//! Evaluation order, and groupings that a printer could lose.

use crate::{pairs, scattered};
use hetdsl::offload;
use hetdsl_tests::agree;

#[offload(routine)]
fn next(counter: &mut i32) -> i32 {
    *counter += 1;
    *counter
}

#[test]
fn operands_are_evaluated_from_left_to_right() {
    let run = pointwise!(|start: i32| -> ([i32; 8], [i32; 4]) {
        let mut x = start;
        let mut slots = [0; 4];
        let sum = x * 100 + next(&mut x) * 10 + x;
        let larger = x.max(next(&mut x) - 5);
        slots[next(&mut x) as usize % 4] = next(&mut x);
        slots[next(&mut x) as usize % 4] += next(&mut x);
        let (first, second) = (x, next(&mut x));
        let lazy = start > 3 && next(&mut x) > 12 || next(&mut x) % 2 == 0;
        x += next(&mut x);
        let (mut a, mut b) = (start, x);
        for _ in 0..start {
            (a, b) = (b, a + b);
        }
        ([sum, larger, first, second, lazy as i32, x, a, b], slots)
    });
    agree(|| run(&scattered(30, 9)));
}

#[test]
fn parentheses_survive() {
    let run = pointwise!(|(x, y): (i32, i32)| -> ([i32; 8], [bool; 3], [f32; 5]) {
        let (a, b, negative) = (x as f32 * 0.1, y as f32 * 1e7, -y);
        let integers = [
            x - (y - 3),
            x * (y / 3),
            (x + y) % 7 * 2,
            (x & 6) + (y | 1),
            (x + 1) << (y & 3),
            x - negative - -negative,
            -(x + y) * !(x - y),
            (if x > y { x } else { y + 1 }) * 2,
        ];
        let flags = [x & 1 == y & 1, (x < y) == (y < 2), (x > 0 || y > 0) && x != y];
        (integers, flags, [a + (b + 0.3), (a + b) + 0.3, a * (b * 0.3), a / (b / 0.3), a - (b - a)])
    });
    agree(|| run(&pairs(&[-8, -1, 1, 2, 5, 13])));
}

#[offload]
fn reread(a: &mut [i32], picks: &[i32]) {
    for (row, &pick) in a.chunks_exact_mut(4).zip(picks) {
        let before = row[1];
        row[pick as usize] += 5;
        let after = row[1];
        for i in 0..pick as usize {
            row[i] += row[1];
        }
        if after > 50 {
            row[1] = 0;
        }
        row[3] = before + after + row[1];
    }
}

#[test]
fn a_load_sees_every_store_before_it() {
    agree(|| {
        let mut a = scattered(200, 100);
        reread(&mut a, &scattered(50, 4));
        a
    });
}
