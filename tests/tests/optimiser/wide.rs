//! Wide accesses, and items that take a block of a stencil.

use crate::{agrees, numbers, text_of};
use hetdsl::{Buffer, offload};

#[offload]
fn diffuse(a: &[f32], b: &mut [f32], n: usize) {
    for z in 1..b.len() / (n * 6) - 1 {
        for y in 1..5 {
            for x in 1..n - 1 {
                let k = (z * 6 + y) * n + x;
                b[k] += a[k - 1]
                    + 2.0 * a[k + 1]
                    + 3.0 * a[k - n]
                    + 4.0 * a[k + n]
                    + 5.0 * a[k - 6 * n]
                    + a[k + 6 * n];
            }
        }
    }
}

#[test]
fn neighbours_share_wide_accesses_only_where_rows_and_arrays_are_aligned() {
    // The same sizes come first with aligned arrays, and then without.
    for (n, skip) in [(260, 0), (260, 1), (262, 0)] {
        let words: &[_] = if n == 260 {
            &["run: 4", "level: 0, lanes: 1, copies: 8"]
        } else {
            &["level: 1, lanes: 1, copies: 4"]
        };
        agrees(words, || {
            let mut b = Buffer::from(numbers(11 * 6 * n + skip, 2));
            diffuse(&numbers(11 * 6 * n, 1), b.slice_mut(skip..), n);
            b.to_vec()
        });
    }
}

#[test]
fn an_items_own_row_moves_in_wide_accesses() {
    #[offload]
    fn accumulate(rows: &mut [f64], shifts: &[u8]) {
        for i in 0..rows.len() / 4 {
            for k in 1..4 {
                rows[4 * i + k] += rows[4 * i + k - 1] * shifts[4 * i + k] as f64;
            }
            rows[4 * i] = 1.0;
        }
    }
    let run = |n: usize| {
        let mut rows = numbers(4 * n, 1);
        accumulate(&mut rows, &numbers(4 * n, 2));
        rows
    };
    agrees(&["copies: 1", "copies: 2"], || run(1100));
    let text = text_of(|| drop(run(1 << 19)));
    assert!(text.contains("uchar4") && text.contains("double2"), "{text}");
}
