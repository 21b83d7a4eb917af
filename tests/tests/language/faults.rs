//! Panics: Rust's own message, for the lowest iteration that has one.

use crate::pairs;
use hetdsl::offload;
use hetdsl_tests::{agree, outcome, panics_alike};
use ndarray::Array2;

/// Runs each case on each input by itself, since a launch reports only one panic.
fn each<T: Copy, R>(cases: u8, inputs: &[T], run: impl Fn(&[(u8, T)]) -> R) -> Vec<Result<R, String>> {
    let run = &run;
    (0..cases).flat_map(|case| inputs.iter().map(move |&input| outcome(|| run(&[(case, input)])))).collect()
}

#[test]
fn arithmetic() {
    let run = pointwise!(|(case, (x, y)): (u8, (i8, i8))| -> i8 {
        let (a, b) = (x as u8, y as u8);
        match case {
            0 => x + y,
            1 => x - y,
            2 => x * y,
            3 => x / y,
            4 => x % y,
            5 => -x,
            6 => x << y,
            7 => x >> b,
            8 => x.abs(),
            9 => x.pow(b.into()),
            10 => x.rem_euclid(y),
            11 => x.div_euclid(y),
            12 => x.wrapping_rem(y),
            13 => 5.clamp(x, y),
            14 => 5f32.clamp(x.into(), y.into()) as i8,
            15 => x.ilog2() as i8,
            16 => x.isqrt(),
            17 => [x, y].iter().sum(),
            18 => a.div_ceil(b) as i8,
            19 => a.next_power_of_two() as i8,
            20 => a.next_multiple_of(b) as i8,
            _ => x.checked_add(y).unwrap(),
        }
    });
    agree(|| each(22, &pairs(&[i8::MIN, -1, 0, 3, 100]), run));
}

#[test]
fn slices() {
    let run = pointwise!(|(case, (x, y)): (u8, (usize, usize))| -> usize {
        let mut a = [1, 2, 3, 4];
        match case {
            0 => a[x] + a[y],
            1 => a[x..y].len(),
            2 => a[x..=y].len(),
            3 => a[x..].len() + a[..y].len(),
            4 => a[1..][x],
            5 => a.split_at(x).1.len(),
            6 => a.chunks(x).count() + a.windows(y.min(9)).count(),
            7 => (0..9).step_by(x).count(),
            8 => {
                a.swap(x, y);
                a[0]
            }
            _ => {
                a[..x.min(4)].copy_from_slice(&[7, 8, 9][..y.min(3)]);
                a[0]
            }
        }
    });
    agree(|| each(10, &pairs(&[0, 1, 3, 4, 6, usize::MAX]), run));
}

#[test]
fn assertions() {
    let run = pointwise!(|(case, x): (u8, i32)| -> i32 {
        let half = x as f32 / 2.0;
        match case {
            0 => assert!(x < 2),
            1 => assert!(x < 2, "{x} is {{over}} {half:.2}, {:?}", x > 3),
            2 => assert_eq!(x % 2, 0),
            3 => assert_ne!((x, [half, 1.0]), (3, [1.5, 1.0]), "at {}", x + 1),
            4 if x > 2 => unreachable!(),
            5 if x > 2 => panic!("no"),
            _ => debug_assert!(x != 3),
        }
        x
    });
    agree(|| each(7, &[0, 3], run));
}

#[offload]
fn gather(a: &[i32], at: &[usize], out: &mut [i32], columns: usize) {
    for j in 0..at.len() / columns {
        for i in 0..columns {
            let k = j * columns + i;
            out[k] = 100 / a[at[k]];
        }
    }
}

#[test]
fn the_lowest_iteration_is_reported() {
    let run = |faults: &[(usize, usize)]| {
        let mut at = vec![0; 6000];
        faults.iter().for_each(|&(k, index)| at[k] = index);
        panics_alike(|| gather(&[1, 0], &at, &mut vec![0; 6000], 60))
    };
    assert_eq!(run(&[(5999, 1), (659, 7), (660, 8)]), "index out of bounds: the len is 2 but the index is 7");
    assert_eq!(run(&[(59, 1), (60, 9)]), "attempt to divide by zero");
}

#[offload]
fn diagonal(a: &Array2<i32>, out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = a[[i, i]];
    }
}

#[test]
fn ndarray_indices() {
    assert!(panics_alike(|| diagonal(&Array2::zeros((5, 3)), &mut [0; 5])).starts_with("ndarray: index"));
}

#[test]
fn an_assertion_of_a_loaded_flag_is_checked() {
    #[offload]
    fn count(flags: &[bool]) -> usize {
        let mut count = 0;
        for &flag in flags {
            assert!(flag);
            count += 1;
        }
        count
    }
    assert_eq!(panics_alike(|| count(&[true, false, true])), "assertion failed: flag");
}
