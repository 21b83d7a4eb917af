//! Faults that the random search found, reduced.

use hetdsl::offload;
use hetdsl_tests::agree;
use ndarray::Array2;

#[test]
fn a_constant_count_of_one_block_is_walked_in_strides() {
    #[offload]
    fn tally(marks: &[u64], seen: &mut [u64], bins: &mut [u64]) -> u64 {
        let mut least = u64::MAX;
        for i in 0..6 {
            seen[i] += 1;
            least = least.min(marks[i]);
            bins[marks[i] as usize % bins.len()] ^= marks[i];
        }
        least
    }
    // A forced variant has a GPU's schedule on any device.
    let run = || {
        let (mut seen, mut bins) = ([0; 6], [0; 8]);
        (tally(&[9, 4, 12, 7, 30, 17], &mut seen, &mut bins), seen, bins)
    };
    agree(|| hetdsl::__private::with_variant(0, run).0);
}

#[test]
fn a_mutable_borrow_can_be_matched_in_lanes() {
    #[offload]
    fn refresh(grid: &mut Array2<Option<i32>>, new: &[i32]) -> i32 {
        let mut seen = 0;
        for j in 0..grid.nrows() {
            for i in 0..grid.ncols() {
                for &x in new.iter().take(3) {
                    seen ^= x;
                }
                if let Some(old) = &mut grid[(j, i)] {
                    *old = new[i];
                }
                seen ^= new[j];
            }
        }
        seen
    }
    agree(|| {
        let mut grid = Array2::from_shape_fn((3, 70), |(j, i)| ((i + j) % 3 > 0).then_some(1));
        (refresh(&mut grid, &Vec::from_iter(0..70)), grid.into_iter().collect::<Vec<_>>())
    });
}

#[test]
fn each_call_of_a_closure_has_its_own_loop() {
    #[offload]
    fn twice(out: &mut [u32], n: u32) {
        for (k, out) in out.iter_mut().enumerate() {
            let total = |by: u32| (0..n).map(|i| i % 3 * (by % 5)).sum::<u32>();
            let mut x = total(total(k as u32));
            for step in (0..x % 9).step_by(2).zip(2..6u32) {
                x ^= step.0 + step.1;
            }
            *out = x;
        }
    }
    agree(|| {
        let mut out = vec![0; 40];
        twice(&mut out, 200);
        out
    });
}

/// Only NVIDIA's compiler got this wrong, and only through a `restrict` pointer.
#[test]
fn every_lane_of_a_gang_sees_what_the_first_one_stored() {
    #[offload]
    fn stamp(counts: &mut [u32], rows: &mut [u32], width: usize) {
        #[offload(gang)]
        for j in 0..counts.len() {
            counts[j] = counts[j] * 2 + 1;
            let count = counts[j];
            #[offload(vector)]
            for i in 0..width {
                rows[j * width + i] = count;
            }
        }
    }
    let run = || {
        let (mut counts, mut rows) = (vec![1, 2, 3], vec![0; 300]);
        stamp(&mut counts, &mut rows, 100);
        rows
    };
    agree(run);
    let text = &hetdsl::inspect(|| drop(run()))[0].opencl;
    assert!(text.contains("*counts") && !text.contains("restrict counts"), "{text}");
}

/// Nothing is known about the indices of iterations that do not exist, so none may be started.
#[test]
fn an_empty_launch_touches_nothing() {
    #[offload]
    fn scatter(out: &mut [u32], n: usize, m: usize) {
        for j in (0..n / 2).rev() {
            for i in 0..m {
                out[j * m + (i + 1) % m] = 1;
            }
        }
    }
    let run = || {
        let mut out = vec![0; 4];
        scatter(&mut out, 1, 1);
        out
    };
    for variant in 0..4 {
        assert_eq!(agree(|| hetdsl::__private::with_variant(variant, run).0), [0; 4]);
    }
}

/// A loop that seldom acts was tiled for that alone, although a tiled kernel cannot fault.
#[test]
fn a_kernel_that_can_fault_is_not_tiled() {
    #[offload]
    fn count(out: &mut [u32], from: &[u32]) {
        for k in 0..out.len() {
            let own = from[k];
            let hits = from.iter().take(5).map(|_| own > 3).filter(|&kept| kept).count() as u32;
            out[k] = hits / own;
        }
    }
    let run = || {
        let mut out = vec![0; 40];
        count(&mut out, &Vec::from_iter(1..50));
        out
    };
    agree(|| hetdsl::__private::with_variant(0, run).0);
}

#[test]
fn a_sum_that_reads_itself_through_its_reference_is_no_reduction() {
    #[offload]
    fn grow(values: &mut [f64], rates: &[f64], bins: &mut [u32]) {
        for own in values {
            for rate in rates {
                *own += (*own).ceil() * rate;
            }
            bins[*own as usize % 4] += 1;
        }
    }
    agree(|| {
        let (mut values, mut bins) = ([0.5, 1.5, 4.0], [0; 4]);
        grow(&mut values, &[0.5, 0.25], &mut bins);
        (values, bins)
    });
}

macro_rules! shared_quotients {
    ($($name:ident: $element:ty),*) => {$(
        /// PoCL 3.1 worked out such a row's start only if the first lane of a vector took the branch.
        #[test]
        fn $name() {
            #[offload]
            fn rows(a: &[$element], b: &[$element], out: &mut [$element], j: usize, n: usize, m: usize) {
                for i in 0..m {
                    out[i] = if (i + j) % 3 == 0 { b[j % b.len()] } else { a[(j + 1) % n * m + i] };
                }
                for i in 0..m {
                    if i % 8 != 0 {
                        out[m + i] = a[(j as i32 / n as i32) as usize * m + i];
                    }
                }
                for row in 2..n {
                    for i in 0..m {
                        if i % 4 == 1 {
                            out[(row + j) % (n - 2) * m + 2 * m + i] = a[i];
                        }
                    }
                }
            }
            let (n, m) = (5, 24);
            let a: Vec<_> = (1..=n * m).map(|k| k as $element).collect();
            for j in 0..12 {
                agree(|| {
                    let mut out = vec![-1 as $element; n * m];
                    rows(&a, &a[..3], &mut out, j, n, m);
                    out
                });
            }
        }
    )*};
}

shared_quotients!(a_shared_quotient_under_a_branch_finds_bytes: i8, a_shared_quotient_under_a_branch_finds_floats: f32);

#[test]
fn a_long_body_has_its_types_found() {
    macro_rules! steps {
        ($($k:literal)*) => {
            #[offload]
            fn churn(a: &[f32], b: &mut [f32]) {
                for i in 1..a.len() {
                    let mut x = a[i];
                    $(x = (x * 0.5 + a[i - 1] * $k as f32).abs().min(90.0) - [1.0, 2.0].map(|y| y * x)[i % 2] / 8.0;)*
                    b[i] = x;
                }
            }
        };
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
    agree(|| {
        let mut b = [0.0; 4];
        churn(&[1.0, 2.0, 0.5, 3.0], &mut b);
        b
    });
}
