//! What the blocks of a launch hand back does not depend on the threads that ran them.

use crate::{agree, device, noise};
use hetdsl::{Complex, offload};

const LEN: usize = 100_003;

#[offload]
fn statistics(values: &[u32], bins: &mut [Complex<f32>], sparse: &mut [u8]) -> (u32, usize, usize, u64) {
    let (mut high, mut first, mut sum) = (0, 0, 5);
    let (mut low, mut last) = (u32::MAX, 0);
    for (i, &value) in values.iter().enumerate().rev().step_by(2) {
        if value > high {
            high = value;
            first = i;
        }
        if value <= low {
            low = value;
            last = i;
        }
        sum += u64::from(value);
        bins[value as usize % 10] -= Complex::new(1.0, 2.0);
        sparse[value as usize * 4000] ^= i as u8;
    }
    (high + low, first, last, sum)
}

#[test]
fn ties_and_bins_come_out_as_in_serial_order() {
    agree(|| {
        let (mut bins, mut sparse) = (vec![Complex::new(1.0, 0.0); 10], vec![0; 1000 * 4000]);
        let found = statistics(&noise(LEN, 1000), &mut bins, &mut sparse);
        (found, bins, sparse.into_iter().step_by(1000).collect::<Vec<_>>())
    });
}

#[offload]
fn harmonic(values: &[u32], bins: &mut [f32]) -> f32 {
    let mut sum = 0.0;
    for value in values {
        sum += 1.0 / (value + 1) as f32;
    }
    for i in 0..values.len() {
        bins[i % 3] += 1.0 / (values[i] + 1) as f32;
    }
    sum
}

#[test]
fn float_sums_repeat_with_any_number_of_threads() {
    let values = noise(LEN, 1000);
    let [one, three, eight] = [1, 3, 8].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut bins = [0.0; 3];
        (pool.install(|| device("cpu").run(|| harmonic(&values, &mut bins))), bins)
    });
    assert_eq!([one, one], [three, eight]);
    let exact: f64 = values.iter().map(|&value| 1.0 / f64::from(value + 1)).sum();
    assert!((f64::from(one.0) / exact - 1.0).abs() < 1e-5);
}

#[offload]
fn count_up(values: &mut [u32]) {
    for value in values {
        *value += 1;
    }
}

#[test]
fn launches_share_a_pool_with_its_own_work() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let march = || {
        let mut values = vec![0; 3 * LEN];
        device("cpu").run(|| (0..5).for_each(|_| count_up(&mut values)));
        values.iter().all(|&value| value == 5)
    };
    assert!(pool.install(march));
    assert_eq!(pool.install(|| rayon::join(march, || rayon::join(march, march))), (true, (true, true)));
}

#[test]
fn a_long_scan_runs_in_parts() {
    #[offload]
    fn keep_odd(a: &[u32], kept: &mut [u32], highest: &mut [u32]) -> (usize, u32, u32) {
        let (mut count, mut top, mut bits) = (2, 7, 0);
        for (&x, highest) in a.iter().zip(highest) {
            top = top.max(x);
            *highest = top;
            bits ^= x;
            if x % 2 == 1 {
                kept[count] = x;
                count += 1;
            }
        }
        (count, top, bits)
    }
    let len = 300_001;
    agree(|| {
        let (mut kept, mut highest) = (vec![0; len], vec![0; len]);
        (keep_odd(&noise(len, u32::MAX), &mut kept, &mut highest), kept, highest)
    });
}
