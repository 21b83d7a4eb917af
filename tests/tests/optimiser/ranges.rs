//! What the range analysis proves, as the text shows it.

use crate::text_of;
use hetdsl::offload;

#[track_caller]
fn assert_proved(run: impl FnOnce()) {
    let text = text_of(run);
    assert!(!text.contains("fault") && !text.contains("ulong"), "{text}");
}

#[test]
fn guards_and_wrap_arounds() {
    #[offload]
    fn neighbours(a: &[f32], out: &mut [f32], n: usize) {
        for j in 0..n {
            for i in 0..n {
                let k = j * n + i;
                let left = if i > 0 { a[k - 1] } else { 0.0 };
                let above = if j + 1 < n { a[k + n] } else { 0.0 };
                let right = if i == n - 1 { 0 } else { i + 1 };
                out[k] = left + above + a[j * n + right] + a[(j + n - 1) % n * n + i];
            }
        }
    }
    assert_proved(|| neighbours(&[0.0; 25], &mut [0.0; 25], 5));
}

#[test]
fn triangles_and_sub_slices() {
    #[offload]
    fn upper_sums(a: &[f32], out: &mut [f32]) {
        let n = out.len();
        for j in 0..n {
            let row = &a[j * n..(j + 1) * n];
            let mut sum = 0.0;
            for i in j + 1..n {
                sum += row[i] * row[i - j - 1];
            }
            out[j] = sum;
        }
    }
    assert_proved(|| upper_sums(&[0.0; 25], &mut [0.0; 5]));
}

#[test]
fn only_what_depends_on_data_stays_checked() {
    #[offload]
    fn gather(a: &[f32], at: &[u32], out: &mut [f32]) {
        for i in 0..out.len() {
            out[i] = a[at[i] as usize];
        }
    }
    let text = text_of(|| gather(&[0.0; 3], &[0; 5], &mut [0.0; 5]));
    assert!(text.contains("< (ulong)a_len") && !text.contains("at_len"), "{text}");
}

#[test]
fn values_past_32_bits_stay_wide() {
    #[offload]
    fn scale(out: &mut [u64], factor: usize) {
        for i in 0..out.len() {
            out[i] = if i * factor < 1 << 50 { (i * factor / 3) as u64 } else { 1 };
        }
    }
    hetdsl_tests::on_every_device(|| {
        for factor in [3, 3 << 29, 3 << 40] {
            let mut out = [0; 5];
            scale(&mut out, factor);
            assert_eq!(out, [0, 1, 2, 3, 4].map(|i| i * factor as u64 / 3));
        }
    });
}
