//! The clauses `gang`, `vector`, `vector_length` and `collapse`.

use crate::{agrees, numbers, text_of};
use hetdsl::{Complex, offload};

const N: usize = 64;

/// One stage of a Walsh-Hadamard transform in Stockham's order, in place by way of each lane's registers.
#[offload(routine)]
fn stage(data: &mut [Complex<f32>; N]) {
    let mut held = [[Complex::new(0.0, 0.0); 2]; N / 2];
    #[offload(vector)]
    for t in 0..N / 2 {
        held[t][0] = data[t] + data[t + N / 2];
        held[t][1] = data[t] - data[t + N / 2];
    }
    #[offload(vector)]
    for t in 0..N / 2 {
        data[2 * t] = held[t][0];
        data[2 * t + 1] = held[t][1];
    }
}

#[offload]
fn transform(lines: &mut [Complex<f32>], stages: usize) {
    #[offload(gang, vector_length(32))]
    for line in 0..lines.len() / N {
        let mut data = [Complex::new(0.0, 0.0); N];
        #[offload(vector)]
        for t in 0..N {
            data[t] = lines[line * N + t];
        }
        for _ in 0..stages {
            stage(&mut data);
        }
        #[offload(vector)]
        for t in 0..N {
            lines[line * N + t] = data[t];
        }
    }
}

#[test]
fn vector_loops_in_routines_and_stage_loops() {
    let run = || {
        let mut lines: Vec<_> =
            numbers(3 * N, 1).into_iter().map(|re: f32| Complex::new(re, 1.0 - re)).collect();
        transform(&mut lines, 6);
        lines
    };
    agrees(&["Gang { width: 32"], run);
    let text = text_of(|| drop(run()));
    let is_local = |name| text.lines().any(|line| line.trim().starts_with("local") && line.contains(name));
    assert!(is_local("data") && !is_local("held"), "{text}");
}

#[test]
fn a_lane_keeps_its_parts_of_an_array_in_registers_over_several_rounds() {
    #[offload]
    fn mirror(a: &mut [Complex<f32>]) {
        #[offload(gang, vector_length(32))]
        for block in 0..a.len() / 70 {
            let (mut held, mut shared) = ([[1.0f32; 2]; 80], [[Complex::new(2.0f32, 3.0); 70]; 2]);
            #[offload(vector)]
            for i in 0..70 {
                held[i][0] += a[block * 70 + i].re;
                shared[i % 2][i / 2] = a[block * 70 + i];
            }
            #[offload(vector)]
            for i in 0..70 {
                a[block * 70 + i] = shared[i % 2][69 - i] * held[i][0] + held[i][1];
            }
        }
    }
    let run = || {
        let mut a: Vec<_> =
            numbers(3 * 70, 1).into_iter().map(|re: f32| Complex::new(re, 1.0 - re)).collect();
        mirror(&mut a);
        a
    };
    agrees(&["Gang { width: 32"], run);
    let text = text_of(|| drop(run()));
    assert!(text.contains("    float held[6];") && text.contains("shared[140]"), "{text}");
    assert!(!text.contains("lane == 0u"), "one lane fills the array in {text}");
}

#[offload]
fn normalise(a: &mut [f32], b: &mut [f32], peaks: &mut [f32], width: usize) -> f32 {
    let mut all = 0.0;
    for row in 0..peaks.len() {
        let (mut sum, mut peak) = (a[row * width], peaks[row]);
        for i in 0..width - 37 * row {
            sum += a[row * width + i];
            peak = peak.max(a[row * width + i]);
        }
        peaks[row] = peak + sum;
        for i in 0..width {
            a[row * width + i] -= sum;
            all += peak;
        }
        for i in 0..width {
            b[row * width + i] = a[row * width + width - 1 - i] + peaks[row];
        }
        all += sum;
    }
    all
}

#[test]
fn parts_share_ragged_and_successive_loops() {
    agrees(&["interleaved: true", "interleaved: false"], || {
        let (mut a, mut b, mut peaks) = (numbers(5 * 150, 1), vec![0.0; 5 * 150], numbers(5, 2));
        (normalise(&mut a, &mut b, &mut peaks, 150), a, b, peaks)
    });
}

#[test]
fn a_few_long_iterations_are_split() {
    #[offload]
    fn totals(a: &[u32], ends: &[usize], out: &mut [u32]) {
        for row in 0..out.len() {
            let mut sum = 0u32;
            for k in ends[row]..ends[row + 1] {
                sum = sum.wrapping_add(a[k]);
            }
            out[row] = sum;
        }
    }
    let is_split = |len: usize| {
        let (a, ends) = (vec![0; 2 * len], [0, 5, 2 * len]);
        let texts = [
            text_of(|| totals(&a, &ends, &mut [0; 2])),
            text_of(|| _ = normalise(&mut vec![0.0; 2 * len], &mut vec![0.0; 2 * len], &mut [0.0; 2], len)),
        ];
        texts.map(|text| text.contains("sum_parts"))
    };
    assert_eq!([is_split(1 << 10), is_split(1 << 18)], [[false; 2], [true; 2]]);
}

#[test]
fn sums_effects_and_conditions_between_vector_loops() {
    #[offload]
    fn centre(a: &mut [f32], means: &mut [f32], width: usize) -> f32 {
        let mut all = 0.0;
        #[offload(gang, vector_length(24))]
        for row in 0..means.len() {
            let mut sum = 1.0;
            #[offload(vector)]
            for i in 0..width {
                sum += a[row * width + i];
            }
            means[row] += sum;
            all += sum;
            if row % 2 == 0 {
                let first = a[row * width];
                #[offload(vector)]
                for i in 0..width {
                    a[row * width + i] -= first + means[row];
                }
                a[row * width + 1] += a[row * width + width - 1];
            }
        }
        all
    }
    agrees(&["Gang { width: 24"], || {
        let (mut a, mut means) = (numbers(21 * 50, 1), numbers(21, 2));
        (centre(&mut a, &mut means, 50), a, means)
    });
}

#[test]
fn collapsed_loops_and_an_array_too_large_for_local_memory() {
    const SIDE: usize = 120;
    #[offload]
    fn flip(a: &mut [f32]) {
        #[offload(gang)]
        for block in 0..a.len() / (SIDE * SIDE) {
            let mut copy = [[0.0f32; SIDE]; SIDE];
            #[offload(vector, collapse(2))]
            for j in 0..SIDE {
                for i in 0..SIDE {
                    copy[j][i] = a[(block * SIDE + j) * SIDE + i];
                }
            }
            #[offload(vector, collapse(2))]
            for j in 0..SIDE {
                for i in 0..SIDE {
                    a[(block * SIDE + j) * SIDE + i] = copy[i][j];
                }
            }
        }
    }
    let run = || {
        let mut a = numbers(3 * SIDE * SIDE, 1);
        flip(&mut a);
        a
    };
    agrees(&["Gangs"], run);
    let text = text_of(|| drop(run()));
    assert!(text.contains("global float *copy") && text.contains("< 14400u"), "{text}");
}

#[test]
fn a_vector_loop_that_is_not_independent_runs_in_order() {
    #[offload]
    fn scan(a: &mut [u32], totals: &mut [u32], width: usize) {
        #[offload(gang)]
        for row in 0..totals.len() {
            #[offload(vector)]
            for i in 1..width {
                a[row * width + i] += a[row * width + i - 1];
            }
            let mut hash = 0u32;
            #[offload(vector)]
            for i in 0..width {
                hash = hash.wrapping_mul(31) ^ a[row * width + i];
            }
            totals[row] = hash;
        }
    }
    agrees(&["whole"], || {
        let (mut a, mut totals) = (numbers(3 * 70, 1), vec![0; 3]);
        scan(&mut a, &mut totals, 70);
        (a, totals)
    });
}

#[test]
fn no_gang_runs_for_an_empty_loop() {
    hetdsl_tests::on_every_device(|| {
        let mut lines = hetdsl::Buffer::from(vec![Complex::new(1.0, 2.0); N]);
        transform(&mut lines, 0);
        transform(lines.slice_mut(..N - 1), 1);
        transform(&mut lines, 1);
        assert_eq!(lines[0], Complex::new(2.0, 4.0));
    });
}

#[test]
fn a_sort_of_several_blocks_is_stable_at_every_width_of_key() {
    #[offload]
    fn sort(pairs: &mut [(u64, u32)], shift: u32) {
        pairs.sort_by_key(|pair| pair.0 >> shift);
    }
    let key = |k: u32| {
        u64::from(k % 4000).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            | u64::from(k.is_multiple_of(7)).wrapping_neg()
    };
    let run = || {
        [0, 61, 40].map(|shift| {
            let mut pairs: Vec<_> = (0..10_000).map(|k| (key(k), k)).collect();
            sort(&mut pairs, shift);
            pairs
        })
    };
    hetdsl_tests::agree(run);
    agrees(&[""], run);
}
