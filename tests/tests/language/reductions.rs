//! Reductions and accumulations. The floats here are small whole numbers, so that any grouping is exact.

use crate::scattered;
use hetdsl::{Complex, offload};
use hetdsl_tests::agree;

#[offload]
fn every_operator(a: &[i32]) -> ([i32; 6], u8, u64, [bool; 2], [f32; 3]) {
    let (mut sum, mut rest, mut and, mut or, mut xor, mut least) = (1000, 7, !8, 256, 5, 30);
    let (mut greatest, mut product, mut all, mut any) = (3u8, 3u64, true, false);
    let (mut total, mut low, mut high) = (-0.0f32, f32::INFINITY, 20.0f32);
    for i in 0..a.len() {
        sum += a[i];
        if a[i] % 3 == 0 {
            rest -= a[i];
            total += a[i] as f32;
        }
        and &= a[i] | 0x7f0;
        or |= a[i];
        xor ^= a[i];
        if a[i] < least {
            least = a[i];
        }
        greatest = greatest.max(a[i] as u8);
        product *= 1 + (i % 100 == 0) as u64;
        all = all && a[i] < 90;
        any |= a[i] == 50;
        low = low.min(a[i] as f32);
        high = f32::max(high, if i == 1 { f32::NAN } else { a[i] as f32 });
    }
    ([sum, rest, and, or, xor, least], greatest, product, [all, any], [total, low, high])
}

#[test]
fn starting_values_and_conditions() {
    agree(|| [0, 1, 2, 3001].map(|len| every_operator(&scattered(len, 97))));
}

#[offload]
fn extremes(a: &[i32]) -> (i32, usize, f32, Option<usize>, (i32, bool)) {
    let (mut least, mut first) = (40, usize::MAX);
    for (i, &x) in a.iter().enumerate() {
        if x < least {
            least = x;
            first = i;
        }
    }
    let (mut greatest, mut last, mut about) = (0.0, None, (0, false));
    for i in 0..a.len() {
        if a[i] as f32 >= greatest {
            greatest = a[i] as f32;
            last = Some(i);
            about = (-a[i], i % 2 == 0);
        }
    }
    (least, first, greatest, last, about)
}

#[test]
fn ties_go_as_in_serial_order() {
    agree(|| [0, 1, 5000].map(|len| extremes(&scattered(len, 97))));
}

#[offload]
fn moments(
    a: &[i32],
    bins: &mut [u32],
    peaks: &mut [i32],
) -> (Complex<f32>, [i64; 3], [[f64; 2]; 2], [u16; 50]) {
    let (mut phasor, mut powers, mut classes, mut counts) =
        (Complex::new(1.0, 2.0), [1, 2, 3], [[0.5; 2]; 2], [1; 50]);
    for &x in a {
        phasor += Complex::new(x as f32, 1.0);
        phasor -= 2.0;
        for k in 0..3 {
            powers[k] += (x as i64).pow(k as u32);
        }
        classes[x as usize % 2][x as usize / 50] -= x as f64;
        counts[x as usize / 2] += 1;
        bins[x as usize % bins.len()] += 2;
        peaks[x as usize % 4] = peaks[x as usize % 4].max(x);
    }
    (phasor, powers, classes, counts)
}

#[test]
fn sums_into_complex_numbers_and_arrays() {
    agree(|| {
        let (mut bins, mut peaks) = (vec![3; 7], vec![0, 0, 500, 0]);
        (moments(&scattered(2000, 97), &mut bins, &mut peaks), bins, peaks)
    });
}

#[test]
fn each_term_of_a_short_circuit_guards_the_next() {
    #[offload]
    fn check(a: &[i32]) -> (bool, bool) {
        let (mut all, mut any) = (true, false);
        for i in 0..a.len() {
            all = i + 1 < a.len() && all && a[i + 1] < 99;
            any = any || i == 0 || a[i - 1] > 0;
        }
        (all, any)
    }
    assert_eq!(agree(|| check(&scattered(70, 9))), (false, true));
}

#[test]
fn tuples_that_are_assigned_whole() {
    #[offload]
    fn moments(a: &[i32]) -> ((i32, usize), (i32, i32)) {
        let (mut best, mut sums) = ((i32::MIN, 0), (1, 2));
        for (i, &x) in a.iter().enumerate() {
            if x > best.0 {
                best = (x, i);
            }
            sums = (sums.0 + x, sums.1 + x * x);
        }
        (best, sums)
    }
    agree(|| moments(&scattered(300, 50)));
}

#[test]
fn each_pair_adds_to_both_of_its_ends() {
    #[offload]
    fn forces(x: &[i32], force: &mut [f32], near: &mut [u32], n: usize) {
        for i in 0..n {
            for j in i + 1..x.len() {
                let gap = x[i] as f32 - x[j] as f32;
                force[i] += gap;
                force[j] -= gap;
                if gap.abs() < 3.0 {
                    near[i] += 1;
                    near[j] += 1;
                }
            }
        }
    }
    // Beyond the last, an iteration has no pair and so needs no element.
    for [len, n] in [[200, 200], [37, 50], [1, 4]] {
        hetdsl_tests::agree(|| {
            let (mut force, mut near) = (vec![-0.0; len], vec![0; len]);
            forces(&super::scattered(len, 40), &mut force, &mut near, n);
            (force.into_iter().map(f32::to_bits).collect::<Vec<_>>(), near)
        });
    }
}

#[test]
fn reduce_takes_the_first_item_as_it_is() {
    #[offload]
    fn plain(a: &[f32]) -> [Option<(usize, f32)>; 3] {
        [
            a.iter().map(|&x| (1, x)).reduce(|all, x| (all.0 + x.0, all.1.max(x.1))),
            a.iter().copied().enumerate().filter(|x| x.1 > 3.0).reduce(|all, x| (all.0 ^ x.0, all.1 + x.1)),
            a.iter().copied().enumerate().reduce(|best, x| if x.1 > best.1 { x } else { best }),
        ]
    }
    #[offload]
    fn lopsided(a: &[f32]) -> ([Option<f32>; 3], Option<(f32, f32)>, f32) {
        let totals = [
            a.iter().copied().reduce(|all, x| all - x),
            a.iter().copied().reduce(|all, x| all + x * x),
            a.iter().copied().reduce(|all, x| if x > 20.0 { all + x } else { all }),
        ];
        (totals, a.iter().map(|&x| (x, x)).reduce(|all, x| (all.0, all.1 + x.1)), a.iter().sum())
    }
    let mut a = Vec::from_iter(super::scattered(300, 40).into_iter().map(|x| x as f32 + 2.0));
    super::everyday::offloads(3, || plain(&a));
    hetdsl_tests::agree(|| lopsided(&a));
    a[0] = f32::NAN;
    hetdsl_tests::agree(|| plain(&a));
}

#[test]
fn a_search_may_keep_only_the_best_position() {
    #[offload]
    fn pivot(a: &[f32], n: usize, column: usize, mut best: usize) -> usize {
        for row in column..a.len() / n {
            if a[row * n + column].abs() > a[best * n + column].abs() {
                best = row;
            }
        }
        best
    }
    #[offload]
    fn extremes(a: &[f32], among: &[usize]) -> [usize; 3] {
        let (mut first, mut last, mut listed) = (0, 0, 0);
        for (i, x) in a.iter().enumerate() {
            if *x < a[first] {
                first = i;
            }
            if a[last] <= *x {
                last = i;
            }
        }
        for &start in among {
            for i in start..start + 30 {
                if a[i] > a[listed] {
                    listed = i;
                }
            }
        }
        [first, last, listed]
    }
    let mut a = Vec::from_iter(super::scattered(900, 40).into_iter().map(|x| x as f32 - 22.0));
    super::everyday::offloads(1, || pivot(&a, 3, 2, 2));
    super::everyday::offloads(2, || extremes(&a, &[5, 800, 31, 7, 640]));
    // Without an iteration nothing is read, so the position may be any.
    hetdsl_tests::on_every_device(|| {
        assert_eq!(pivot(&a[..6], 3, 2, 7), 7);
        assert!(std::panic::catch_unwind(|| pivot(&a, 3, 2, 300)).is_err());
    });
    #[offload]
    fn reduced(a: &[f32]) -> (Option<usize>, f32) {
        ((5..a.len()).reduce(|best, i| if a[i] > a[best] { i } else { best }), a.iter().sum())
    }
    a[0] = 99.0;
    hetdsl_tests::agree(|| reduced(&a));
    a[0] = f32::NAN;
    a[11] = f32::NAN;
    hetdsl_tests::agree(|| (pivot(&a, 3, 2, 2), extremes(&a, &[11, 3])));
}
