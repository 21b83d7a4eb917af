//! Counts, arrays and tables beyond what a device takes as they are.

use crate::{agrees, numbers, text_of};
use hetdsl::offload;
use hetdsl_tests::outcome;

#[test]
fn an_absurd_count_ends_at_its_first_fault() {
    #[offload]
    fn differences(a: &[f32], d: &mut [f32], rows: usize, columns: usize) {
        for j in 0..rows {
            for i in 0..columns {
                d[i] = a[i] + j as f32;
            }
        }
    }
    #[offload]
    fn count_until(limit: u64, rows: u64, columns: u64) -> u64 {
        let mut odd = 0u64;
        for j in 0..rows {
            for i in 0..columns {
                assert!(j == 0 || i < limit, "row {j} is too long at {i}");
                odd = odd.wrapping_add(i & 1);
            }
        }
        odd
    }
    let Some(device) = hetdsl_tests::opencl() else { return };
    let message = device.run(|| outcome(|| differences(&[0.0; 5], &mut [0.0; 9], 1, usize::MAX)));
    assert_eq!(message.unwrap_err(), "index out of bounds: the len is 5 but the index is 5");
    let message = device.run(|| outcome(|| count_until(2_999_000, u64::MAX, 3_000_000)));
    assert_eq!(message.unwrap_err(), "row 1 is too long at 2999000");
}

#[test]
fn large_private_arrays_live_in_global_memory() {
    #[offload]
    fn shuffle<const N: usize>(a: &mut [u32]) {
        for i in 0..a.len() {
            let (mut large, mut small) = ([0u32; N], [1u32; 40]);
            for k in 0..N {
                large[(k * 7 + i) % N] = (k + i) as u32;
                small[k % 40] ^= k as u32;
            }
            a[i] = large[(a[i] as usize + i * 13) % N] ^ small[i % 40];
        }
    }
    agrees(&["Items"], || {
        let mut a = numbers(300, 1);
        shuffle::<1500>(&mut a);
        a
    });
    let run = || {
        let mut a = [1; 5];
        shuffle::<100_000>(&mut a);
        a
    };
    let Some(device) = hetdsl_tests::opencl() else { return };
    assert_eq!(device.run(run), "seq".parse::<hetdsl::Device>().unwrap().run(run));
}

#[test]
fn a_table_may_hold_any_float() {
    const LEVELS: [f32; 4] = [1.0, f32::from_bits(0x7fc0_1234), f32::NEG_INFINITY, -2.5];
    #[offload]
    fn look_up(keys: &[usize], out: &mut [[u32; 2]]) {
        for i in 0..out.len() {
            out[i] = [LEVELS[keys[i]].to_bits(), if keys[i] > 1 { f32::NAN } else { 0.0 }.to_bits()];
        }
    }
    hetdsl_tests::agree(|| {
        let mut out = [[0; 2]; 5];
        look_up(&[3, 1, 0, 2, 1], &mut out);
        out
    });
}

#[test]
fn an_unused_double_is_declared_as_its_bits() {
    #[offload]
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Sample {
        time: f64,
        value: f32,
    }
    #[offload]
    fn double(samples: &mut [Sample]) {
        for i in 0..samples.len() {
            samples[i].value *= 2.0;
        }
    }
    let run = || {
        let mut samples = [Sample { time: 0.1, value: 3.0 }; 3];
        double(&mut samples);
        samples
    };
    agrees(&["Items"], run);
    let text = text_of(|| _ = run());
    assert!(text.contains("ulong time") && !text.contains("fp64"), "{text}");
}
