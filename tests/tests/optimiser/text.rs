//! The final text of a few kernels, as a large GPU would get it.

use crate::text_of;
use hetdsl::offload;
use insta::assert_snapshot;

#[test]
fn several_elements_an_item() {
    #[offload]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
        for i in 0..y.len() {
            y[i] += a * x[i];
        }
    }
    assert_snapshot!(text_of(|| saxpy(2.0, &vec![0.0; 1 << 19], &mut vec![0.0; 1 << 19])));
}

#[test]
fn a_group_a_row() {
    #[offload]
    fn gemv(a: &[f64], x: &[f64], y: &mut [f64]) {
        for j in 0..y.len() {
            let mut sum = 0.0;
            for i in 0..x.len() {
                sum += a[j * x.len() + i] * x[i];
            }
            y[j] = sum;
        }
    }
    assert_snapshot!(text_of(|| gemv(&vec![0.0; 1 << 16], &[0.0; 1 << 10], &mut [0.0; 1 << 6])));
}

#[test]
fn tiles() {
    #[offload(fast_math)]
    fn matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
        #[offload(tile(32, 32))]
        for j in 0..n {
            for i in 0..n {
                let mut sum = 0.0;
                for k in 0..n {
                    sum += a[j * n + k] * b[k * n + i];
                }
                c[j * n + i] = sum;
            }
        }
    }
    assert_snapshot!(text_of(|| matmul(&[0.0; 9], &[0.0; 9], &mut [0.0; 9], 3)));
}

#[test]
fn structs_casts_reserved_names_and_a_fault() {
    #[offload]
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Sample {
        valid: bool,
        value: f32,
    }
    #[offload]
    fn quantise(samples: &[Sample], global: &[i16], out: &mut [i16], half: f32) {
        for i in 0..out.len() {
            if samples[i].valid {
                let level = (samples[i].value + half) as u8;
                out[i] = global[level as usize].wrapping_mul(3) >> 1;
            }
        }
    }
    assert_snapshot!(text_of(|| quantise(
        &[Sample { valid: true, value: 0.0 }; 2],
        &[0; 4],
        &mut [0; 2],
        0.5
    )));
}
