//! `break`, `continue`, `return`, and blocks and loops as values.

use crate::scattered;
use hetdsl::offload;
use hetdsl_tests::agree;

#[test]
fn labelled_jumps_in_rolled_and_unrolled_loops() {
    let run = pointwise!(|x: i32| -> [i32; 3] {
        let mut sums = [0; 3];
        'short: for j in 0..3 {
            for i in 0..3 {
                if (x + i) % 4 == j {
                    continue 'short;
                } else if x % 9 == i + j {
                    break 'short;
                }
                sums[j as usize] += i + 1;
            }
            sums[0] += 10;
        }
        'long: for j in 0..x {
            let mut i = 0;
            while i < j {
                i += 1;
                match (i * j + x) % 17 {
                    0 => continue 'long,
                    1 if j > 20 => break 'long,
                    2 | 3 => continue,
                    4 => break,
                    _ => sums[1] += i,
                }
                sums[2] += 1;
            }
            sums[2] += 100;
        }
        sums
    });
    agree(|| run(&scattered(200, 60)));
}

#[test]
fn blocks_and_loops_have_values() {
    let run = pointwise!(|x: i32| -> (i32, (i32, bool), i32, i32) {
        let class = 'class: {
            if x < 10 {
                break 'class 0;
            }
            for divisor in 2..x {
                if x % divisor == 0 {
                    break 'class divisor;
                }
            }
            -1
        };
        let (mut n, mut steps) = (x + 1, 0);
        let collatz = loop {
            if n == 1 || steps == 30 {
                break (steps, n == 1);
            }
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        };
        let late;
        if x % 3 == 0 {
            n += 1;
            late = n;
        } else {
            late = steps;
            n += late;
        }
        (class, collatz, late, n)
    });
    agree(|| run(&scattered(200, 300)));
}

#[test]
fn constants_do_not_outlive_their_assignments() {
    let run = pointwise!(|x: i32| -> [i32; 5] {
        let (mut a, mut b, mut c, mut d) = (1, 2, 3, 0);
        if x > 5 {
            a = 7;
        }
        for _ in 0..x {
            d += b;
            b = 5;
        }
        'skip: {
            c += 1;
            if x % 2 == 0 {
                break 'skip;
            }
            c = 9;
        }
        let old = a;
        a += x;
        if x == 3 {
            a -= 1;
        }
        [a, b, c, d, old]
    });
    agree(|| run(&scattered(40, 12)));
}

#[offload(routine)]
fn find(row: &[i32], wanted: i32) -> usize {
    if wanted < 0 {
        return 77;
    }
    for (n, item) in row.iter().enumerate() {
        if *item == wanted {
            return n;
        }
    }
    row.len()
}

#[offload]
fn guarded(a: &[i32], out: &mut [usize], divisor: i32) {
    for i in 0..a.len() {
        if a[i] % 5 == 0 || i > 0 && a[i - 1] == 3 {
            continue;
        }
        let mut j = i;
        while j < a.len() && a[j] > 2 {
            j += 1;
        }
        let share = if divisor != 0 { a[i] / divisor } else { 0 };
        out[i] = if i + 2 < a.len() && a[i + 2] > share { find(&a[i..], a[i + 2] - 4) } else { j };
    }
}

#[test]
fn guards_protect_what_follows_them() {
    agree(|| {
        [0, 2].map(|divisor| {
            let mut out = vec![999; 150];
            guarded(&scattered(150, 11), &mut out, divisor);
            out
        })
    });
}
