//! Reductions and atomics.

use crate::{agrees, numbers, text_of};
use hetdsl::offload;

#[test]
fn several_reductions_and_the_first_and_last_of_equal_keys() {
    #[offload]
    fn summary(a: &[f32], rows: usize, columns: usize) -> (f32, u8, bool, usize, usize) {
        let (mut sum, mut bits, mut small) = (0.5, 0u8, true);
        let (mut first, mut most, mut last, mut least) = (0, 0.0, 0, 9.0);
        // Memory order is not serial order here.
        for column in 0..columns {
            for row in 0..rows {
                let value = a[row * columns + column];
                sum += value.min(3.0);
                bits ^= row as u8;
                small &= value != 8.0;
                if value > most {
                    most = value;
                    first = row * columns + column;
                }
                if value <= least {
                    least = value;
                    last = row * columns + column;
                }
            }
        }
        (sum, bits, small, first, last)
    }
    agrees(&["Strided"], || {
        let mut a = numbers(137 * 261, 1);
        a[0] = f32::NAN;
        summary(&a, 137, 261)
    });
}

#[test]
fn a_float_sum_repeats_exactly() {
    #[offload]
    fn total(a: &[f32]) -> f32 {
        let mut sum = 0.0;
        for x in a {
            sum += x;
        }
        sum
    }
    let Some(device) = hetdsl_tests::opencl() else { return };
    let a: Vec<_> = (1..70_000).map(|i| 1.0 / i as f32).collect();
    let first = device.run(|| total(&a));
    assert!((first - 11.7335).abs() < 1e-3, "{first}");
    // Enough launches for the tuner to begin, with other sizes between them.
    for len in 69_970..69_999 {
        assert_eq!(device.run(|| (total(&a[..len]), total(&a))).1, first);
    }
}

#[test]
fn a_group_shares_a_row() {
    #[offload]
    fn normalise(a: &[f64], out: &mut [f64], rows: usize, columns: usize) {
        for j in 0..rows {
            let (mut sum, mut most) = (1.0, 0.0f64);
            for i in 0..columns {
                sum += a[j * columns + i];
                most = most.max(a[j * columns + i]);
            }
            for i in 0..columns {
                out[j * columns + i] = a[j * columns + i] / sum + most;
            }
        }
    }
    let text = text_of(|| normalise(&vec![1.0; 1 << 16], &mut vec![0.0; 1 << 16], 16, 1 << 12));
    assert!(text.contains("exchange") && text.contains("+ lane"), "{text}");
    agrees(&["Gangs"], || {
        let mut out = vec![0.0; 3 * 301];
        normalise(&numbers(out.len(), 1), &mut out, 3, 301);
        out
    });
}

#[test]
fn atomics_of_every_width() {
    #[offload]
    fn tally(
        at: &[u8],
        bytes: &mut [u8],
        shorts: &mut [i16],
        words: &mut [u32],
        longs: &mut [i64],
        floats: &mut [f32],
        doubles: &mut [f64],
    ) {
        for i in 0..at.len() {
            let bin = at[i] as usize % 5;
            bytes[bin] ^= i as u8;
            shorts[bin] = shorts[bin].min(-(i as i16));
            words[bin] += 2;
            longs[bin] = longs[bin].max((i as i64) << 33);
            floats[bin] += 0.5;
            doubles[bin] -= 0.25;
        }
    }
    agrees(&["privatised: [("], || {
        let mut bins = (vec![1; 6], vec![2; 5], vec![3; 5], vec![4; 5], vec![5.0; 5], vec![6.0; 5]);
        tally(
            &numbers(701, 1),
            &mut bins.0[1..],
            &mut bins.1,
            &mut bins.2,
            &mut bins.3,
            &mut bins.4,
            &mut bins.5,
        );
        bins
    });
}

#[test]
fn float_atomics_keep_subnormals_and_the_signs_of_zeros() {
    #[offload]
    fn deposit(bins: &[u32], values: &[f32], sums: &mut [f32]) {
        for i in 0..bins.len() {
            sums[bins[i] as usize] += values[i];
        }
    }
    let (tiny, least) = (f32::from_bits(3), f32::MIN_POSITIVE);
    let starts = [0.0, tiny, 1.5 * least, -0.0, -0.0, tiny, 1.0];
    let values = [tiny, tiny, -least, 0.0, -0.0, 1.0, -1.0];
    // The longer array is too large for a copy in local memory.
    for len in [7, 9000] {
        agrees(&["Items"], || {
            let mut sums = [&starts[..], &vec![0.0; len - 7]].concat();
            deposit(&[0, 1, 2, 3, 4, 5, 6], &values, &mut sums);
            sums.into_iter().map(f32::to_bits).collect::<Vec<_>>()
        });
    }
}
