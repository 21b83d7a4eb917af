//! Short loops inside a serial one are left to the host.

use crate::support::Process;
use hetdsl::{Buffer, offload};
use hetdsl_tests::devices;

#[offload]
fn substitute(lower: &[f64], x: &mut [f64]) {
    let n = x.len();
    for i in 0..n {
        let mut rest = x[i];
        for j in 0..i {
            rest -= lower[i * n + j] * x[j];
        }
        x[i] = rest / 3.0;
    }
}

#[offload]
fn pascal(table: &mut [u32], width: usize) {
    for row in 1..table.len() / width {
        for i in 1..width {
            table[row * width + i] =
                table[(row - 1) * width + i].wrapping_add(table[(row - 1) * width + i - 1]);
        }
    }
}

#[offload]
fn drift(x: &mut [u32], steps: u32) {
    for step in 0..steps {
        for x in x.iter_mut() {
            *x ^= step;
        }
    }
}

fn launches(body: impl FnOnce()) -> u64 {
    let before = hetdsl::stats().launches;
    body();
    hetdsl::stats().launches - before
}

#[test]
fn a_triangle_and_a_table_take_few_launches_and_a_time_loop_keeps_its_own() {
    let process = Process::of(|| {
        let lower: Vec<_> = (0..300 * 300).map(|k| f64::from(k % 17) / 3e3).collect();
        let solve = || {
            let mut x = Buffer::filled(1.0, 300);
            (launches(|| substitute(&lower, &mut x)), Vec::from(x))
        };
        let fill = || {
            let mut table = vec![1; 20 * 500];
            (launches(|| pascal(&mut table, 20)), table)
        };
        let (expected, table) = devices()[0].run(|| (solve().1, fill().1));
        for device in &devices()[1..] {
            device.run(|| {
                let [first, second] = [solve(), solve()];
                assert!(
                    (1..10).contains(&first.0) && first == second,
                    "{} launches, and then {}",
                    first.0,
                    second.0
                );
                assert!(first.1.iter().zip(&expected).all(|(x, expected)| (x - expected).abs() < 1e-12));
                assert!(matches!(fill(), (1..10, found) if found == table));
                assert_eq!(launches(|| drift(&mut [0; 9], 40)), 40);
            });
        }
    });
    assert_eq!(process.run(&[]), "");
}

#[test]
fn short_rows_are_not_each_sorted_by_kernels() {
    #[offload]
    fn sort_rows(table: &mut [u32], width: usize) {
        for row in table.chunks_mut(width) {
            row.sort();
        }
    }
    let process = Process::of(|| {
        let run = || {
            let mut table: Vec<_> = (0..100_000u32).map(|k| k.wrapping_mul(2_654_435_761) % 200).collect();
            (launches(|| sort_rows(&mut table, 50)), table)
        };
        for device in devices() {
            let (launches, table) = device.run(run);
            assert!(
                launches < 500 && table.chunks(50).all(<[_]>::is_sorted),
                "{launches} launches on {device}"
            );
        }
    });
    process.run(&[]);
}
