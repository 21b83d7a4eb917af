//! Neighbouring loops are planned together.

use super::scattered;
use hetdsl::{inspect, offload};
use hetdsl_tests::{agree, agree_within, opencl, panics_alike};

fn floats(len: usize) -> Vec<f64> {
    scattered(len, 97).into_iter().map(|x| f64::from(x) / 8.0).collect()
}

fn names(body: impl FnOnce()) -> Vec<String> {
    inspect(body).into_iter().map(|kernel| kernel.name).collect()
}

#[offload]
fn score(a: &[f64], out: &mut [f64]) -> f64 {
    let n = a.len();
    let mut squares = vec![0.0; n];
    for i in 0..n {
        squares[i] = a[i] * a[i];
    }
    for (i, x) in out.iter_mut().enumerate() {
        *x = squares[i] - 3.0 * a[i];
    }
    let total: f64 = out.iter().sum();
    total
}

#[test]
fn maps_and_a_sum_are_one_kernel_without_their_temporary() {
    let run = |len| {
        let mut out = vec![0.0; len];
        (score(&floats(300), &mut out), out)
    };
    for len in [300, 299, 10, 0] {
        agree(|| run(len));
    }
    let [kernel] = &inspect(|| _ = run(300))[..] else { panic!("they are not fused") };
    assert!(
        kernel.explanation.contains("`squares` never reaches memory") && !kernel.opencl.contains("squares[")
    );
    assert!(panics_alike(|| run(301)).contains("the len is 300"));
}

#[offload]
fn conjugate_gradients(b: &[f64], x: &mut [f64], steps: usize) -> f64 {
    let n = b.len();
    let (mut r, mut p, mut q) = (b.to_vec(), b.to_vec(), vec![0.0; n]);
    let mut rr: f64 = b.iter().map(|b| b * b).sum();
    for _ in 0..steps {
        for i in 0..n {
            q[i] = 3.0 * p[i] - if i > 0 { p[i - 1] } else { 0.0 } - if i + 1 < n { p[i + 1] } else { 0.0 };
        }
        let alpha = rr / p.iter().zip(&q).map(|(p, q)| p * q).sum::<f64>();
        let mut next = 0.0;
        for i in 0..n {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        }
        for i in 0..n {
            next += r[i] * r[i];
        }
        let beta = next / rr;
        for i in 0..n {
            p[i] = r[i] + beta * p[i];
        }
        rr = next;
    }
    rr
}

#[test]
fn a_time_loop_keeps_its_scalars_on_the_device() {
    let run = |steps| {
        let mut x = vec![0.0; 500];
        let residual = conjugate_gradients(&floats(500), &mut x, steps);
        [x, vec![residual]].concat()
    };
    for steps in [0, 1, 6] {
        agree_within(1e-9, || run(steps));
    }
    let kernels = inspect(|| _ = run(2));
    assert_eq!(kernels.len(), 5, "the first sum, the start of the time loop, and three for each step");
    assert!(kernels[4].explanation.contains("stay on the device"));
    if let Some(device) = opencl() {
        assert!(device.run(|| run(40))[500] < 1e-20);
    }
}

#[test]
fn ranges_may_differ_at_the_edges_and_in_depth() {
    #[offload]
    fn step(h: &[f64], x: &mut [f64], y: &mut [f64], z: &mut [f64], n: usize) {
        for k in 0..n * n {
            z[k] = h[k] + 1.0;
        }
        for j in 0..n {
            for i in 1..n {
                x[j * n + i] = z[j * n + i] - h[j * n + i - 1];
            }
        }
        for j in 1..n {
            for i in 0..n {
                y[j * n + i] = h[j * n + i] - h[(j - 1) * n + i];
            }
        }
    }
    let run = |n| {
        let [mut x, mut y, mut z] = [(); 3].map(|()| vec![0.0; n * n]);
        step(&floats(n * n), &mut x, &mut y, &mut z, n);
        [x, y, z]
    };
    for n in [20, 1, 2, 33] {
        agree(|| run(n));
    }
    assert_eq!(names(|| _ = run(20)), ["step", "step_2_to_3"]);
}

#[test]
fn a_loop_that_reads_its_neighbours_results_stays_apart() {
    #[offload]
    fn smooth(a: &mut [f64], b: &mut [f64]) {
        for i in 0..a.len() {
            a[i] *= 2.0;
        }
        for i in 1..a.len() {
            b[i] = a[i - 1] + a[i];
        }
    }
    let run = || {
        let (mut a, mut b) = (floats(99), vec![0.0; 99]);
        smooth(&mut a, &mut b);
        b
    };
    agree(run);
    assert_eq!(names(|| _ = run()), ["smooth", "smooth_2"]);
}

#[test]
fn the_first_loops_panic_comes_first() {
    #[offload]
    fn gather(from: &[i32], to: &[usize], a: &mut [i32], b: &mut [i32]) {
        for i in 0..a.len() {
            a[i] = from[to[i]];
        }
        for i in 0..b.len() {
            b[i] = 7 / from[i];
        }
    }
    let message = panics_alike(|| gather(&[0, 1, 2], &[0, 1, 3], &mut [0; 3], &mut [0; 3]));
    assert!(message.contains("the index is 3"), "{message}");
}

#[test]
fn a_borrow_that_ends_between_two_loops_still_compiles() {
    #[offload]
    fn shift(a: &mut [i32]) -> i32 {
        let tail = &mut a[1..];
        for x in tail.iter_mut() {
            *x ^= 5;
        }
        a.iter().fold(0, |all, x| all ^ x)
    }
    agree(|| shift(&mut scattered(50, 99)));
}

#[test]
fn a_variable_that_several_loops_reduce_keeps_each_ones_part() {
    #[offload]
    fn totals(a: &[u32], b: &[u32]) -> u32 {
        let (mut total, mut top) = (3u32, 0);
        for i in 0..a.len() {
            total = total.max(a[i]);
        }
        for i in 0..a.len() {
            top = top.max(b[i]);
        }
        for i in 0..a.len() {
            total = total.wrapping_add(a[i] ^ top);
        }
        total
    }
    assert_eq!(agree(|| totals(&[1, 8], &[2, 0])), 8 + 3 + 10);
}

#[test]
fn a_stencil_works_out_what_a_cheap_loop_would_give_it() {
    #[offload]
    fn advect(u: &[f64], next: &mut [f64]) {
        let mut flux = vec![0.0; u.len()];
        for i in 0..u.len() {
            flux[i] = 0.5 * u[i] * u[i];
        }
        for i in 1..u.len() {
            next[i] = u[i] - 0.25 * (flux[i] - flux[i - 1]);
        }
    }
    #[offload]
    fn diffuse(a: &[f64], heat: &mut [f64], next: &mut [f64], n: usize) {
        for j in 0..n {
            for i in 0..n {
                heat[j * n + i] = 3.0 * a[j * n + i];
            }
        }
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let k = j * n + i;
                next[k] = heat[k - 1] + heat[k + 1] + heat[k - n] + heat[k + n];
            }
        }
    }
    #[offload]
    fn slope(a: &[f64], next: &mut [f64], n: usize) {
        let mut squares = vec![0.0; n * n];
        for k in 0..n * n {
            squares[k] = a[k] * a[k];
        }
        for j in 1..n {
            for i in 1..n {
                next[j * n + i] = squares[j * n + i - 1] - squares[(j - 1) * n + i];
            }
        }
    }
    let run = |n: usize| {
        let (a, mut results) = (floats(n * n), [(); 4].map(|()| vec![0.0; n * n]));
        let [first, heat, second, third] = &mut results;
        advect(&a, first);
        diffuse(&a, heat, second, n);
        slope(&a, third, n);
        results
    };
    for n in [20, 1, 2, 3, 33] {
        agree(|| run(n));
    }
    let kernels = inspect(|| _ = run(20));
    assert!(kernels.iter().any(|kernel| kernel.name == "diffuse_to_2"), "{:?}", names(|| _ = run(20)));
    for gone in ["flux", "squares"] {
        assert!(
            kernels
                .iter()
                .any(|kernel| kernel.explanation.contains(&format!("`{gone}` never reaches memory")))
        );
    }
}

#[test]
fn a_temporary_is_spared_only_while_its_rows_keep_apart() {
    #[offload]
    fn pass_on(a: &[f64], out: &mut [f64], n: usize, pitch: usize) {
        let mut between = vec![0.0; n * n];
        for j in 0..n {
            for i in 0..n {
                between[j * pitch + i] = a[j * n + i];
            }
        }
        for j in 0..n {
            for i in 0..n {
                out[j * n + i] = between[j * pitch + i];
            }
        }
    }
    for pitch in [9, 4, 0, 9] {
        agree(|| {
            let mut out = vec![0.0; 81];
            pass_on(&floats(81), &mut out, 9, pitch);
            out
        });
    }
}

#[test]
fn a_total_may_be_exchanged_before_a_later_loop() {
    #[offload]
    fn total(a: &[u32], b: &mut [u32]) -> (u32, u32) {
        let (mut sum, mut other) = (1u32, 5);
        for i in 0..a.len() {
            sum = sum.wrapping_add(a[i]);
        }
        (sum, other) = (other, sum);
        for i in 0..b.len() {
            b[i] = a[i] ^ 1;
        }
        (sum, other)
    }
    assert_eq!(agree(|| total(&[2, 4], &mut [0; 2])), (5, 7));
}

#[offload]
fn collected_maps(a: &[f64], b: &[f64], n: usize) -> Vec<f64> {
    let products: Vec<f64> = a.iter().zip(b).map(|(a, b)| a * b + 1.0).collect();
    let roots = (0..n).map(|i| products[i].sqrt() - a[i]).collect::<Vec<_>>();
    let ratios: Vec<_> = roots.iter().zip(&products).map(|(root, product)| root / product).collect();
    ratios
}

#[test]
fn collected_maps_are_one_kernel() {
    let run = |n| collected_maps(&floats(300), &floats(290), n);
    for n in [290, 289, 3, 0] {
        agree(|| run(n));
    }
    assert_eq!(names(|| _ = run(290)).len(), 1);
    assert!(panics_alike(|| run(291)).contains("the len is 290"));
}

#[test]
fn a_collected_map_panics_where_no_item_is_used() {
    #[offload]
    fn first_few(a: &[f64], out: &mut [f64], n: usize) {
        let doubles: Vec<f64> = (0..n).map(|i| 2.0 * a[i]).collect();
        for i in 0..out.len() {
            out[i] = doubles[i];
        }
    }
    let run = |n| {
        let mut out = vec![0.0; 50];
        first_few(&floats(100), &mut out, n);
        out
    };
    agree(|| run(100));
    assert_eq!(names(|| _ = run(100)).len(), 1);
    assert!(panics_alike(|| run(101)).contains("the len is 100"));
    assert!(panics_alike(|| run(49)).contains("the len is 49"));
}

#[test]
fn a_collected_table_is_made_once_and_stays_on_the_device() {
    #[offload]
    fn look_up(keys: &[i32], x: &mut [f64]) {
        let table: Vec<f64> = x.iter().map(|x| x.sqrt()).collect();
        for (x, &key) in x.iter_mut().zip(keys) {
            *x = table[key as usize];
        }
    }
    let run = || {
        let mut x = floats(20_000);
        look_up(&scattered(20_000, 20_000), &mut x);
        x
    };
    agree(run);
    assert_eq!(names(|| _ = run()).len(), 2);
    let Some(device) = opencl() else { return };
    device.run(|| {
        let before = hetdsl::stats();
        run();
        assert_eq!(hetdsl::stats().bytes_to_host - before.bytes_to_host, 20_000 * 8);
    });
}

#[test]
fn a_count_may_come_from_the_loop_before() {
    #[offload]
    fn mark_as_many(a: &[i32], out: &mut [f64]) {
        let count = a.iter().filter(|x| **x > 9).count();
        for i in 0..count {
            out[i] += 1.0;
        }
        let mut end = out.len();
        for _ in 0..3 {
            for i in 0..end {
                out[i] *= 2.0;
            }
            end /= 2;
            for i in 0..end {
                out[i] += 1.0;
            }
        }
    }
    agree(|| {
        let mut out = floats(100);
        mark_as_many(&scattered(100, 40), &mut out);
        out
    });
}
