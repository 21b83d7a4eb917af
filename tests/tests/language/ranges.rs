//! Empty, reversed, inclusive and stepped ranges, as kernels and inside them.

use crate::pairs;
use hetdsl::offload;
use hetdsl_tests::agree;

#[test]
fn inner_ranges_at_the_limits_of_a_narrow_type() {
    let run = pointwise!(|(low, high): (i8, i8)| -> [i32; 6] {
        let mix = |hash: i32, item: i8| hash.wrapping_mul(31).wrapping_add(item as i32 + 200);
        [
            (low..high).fold(0, mix),
            (low..=high).fold(0, mix),
            (low..=high).rev().fold(0, mix),
            (low..high).step_by(7).rev().fold(0, mix),
            (low..=high).rev().step_by(100).fold(0, mix),
            (low..=high).skip(3).take(200).step_by(usize::MAX).fold(0, mix),
        ]
    });
    agree(|| run(&pairs(&[i8::MIN, -127, -1, 0, 6, 7, 126, i8::MAX])));
}

#[test]
fn inner_ranges_at_the_limits_of_a_wide_type() {
    let run = pointwise!(|(low, high): (i64, i64)| -> [i64; 3] {
        let mut last = [0; 3];
        for (n, item) in (low..high).step_by(3).enumerate() {
            last[0] = item;
            if n == 4 {
                break;
            }
        }
        let mut seen = 0;
        for item in low..=high {
            (last[1], seen) = (item, seen + 1);
            if seen == 4 {
                break;
            }
        }
        for item in (low as u64..high as u64).rev().take(3) {
            last[2] = item as i64;
        }
        last
    });
    agree(|| run(&pairs(&[i64::MIN, i64::MIN + 2, -1, 0, 5, i64::MAX - 1, i64::MAX])));
}

#[offload]
fn sums(low: i32, high: i32, step: usize) -> [i64; 3] {
    let (mut pairs, mut inclusive, mut stepped) = (0, 0, 0);
    for j in low..high {
        for i in j..high {
            pairs += i as i64 - j as i64 + 1;
        }
    }
    for i in low..=high {
        inclusive += i as i64;
    }
    for (n, i) in (low..high).rev().step_by(step).enumerate() {
        stepped += n as i64 * i as i64;
    }
    [pairs, inclusive, stepped]
}

#[test]
fn kernels_over_signed_ranges() {
    let ranges =
        [(5, 2), (3, 3), (-9, 40), (i32::MAX - 6, i32::MAX), (i32::MIN, i32::MIN + 5), (i32::MAX, i32::MIN)];
    agree(|| ranges.map(|(low, high)| [1, 4, 100].map(|step| sums(low, high, step))));
}

#[offload]
fn mark(marks: &mut [u64], from: usize) {
    for i in (from..marks.len()).step_by(3).rev() {
        marks[i] = i as u64;
    }
    for i in u64::MAX - 3..=u64::MAX {
        marks[(u64::MAX - i) as usize] += i / 2;
    }
}

#[test]
fn kernels_write_only_the_items_of_their_range() {
    agree(|| {
        [0, 4, 19, 25].map(|from| {
            let mut marks = [7; 20];
            mark(&mut marks, from);
            marks
        })
    });
}

#[test]
fn a_range_without_an_end_wraps_or_panics() {
    #[offload]
    fn number(out: &mut [u8], first: u8) {
        for (out, n) in out.iter_mut().zip(first..) {
            *out = n;
        }
    }
    let run = |len| {
        let mut out = vec![0; len];
        number(&mut out, 200);
        out
    };
    agree(|| run(55));
    _ = agree(|| [56, 600].map(|len| hetdsl_tests::outcome(|| run(len))));
}
