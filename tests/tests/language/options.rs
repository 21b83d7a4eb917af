//! `Option` and its methods.

use crate::{pairs, scattered};
use hetdsl::offload;
use hetdsl_tests::agree;

#[offload(routine)]
fn ratio(x: Option<i32>, y: Option<i32>) -> Option<i32> {
    let quotient = x?.checked_div(y?)?;
    Some(quotient + 1)
}

#[test]
fn methods() {
    let run = pointwise!(|(x, y): (Option<i32>, Option<i32>)| -> ([Option<i32>; 16], [i32; 5], [bool; 7]) {
        let (mut taken, mut replaced, mut changed) = (x, x, y);
        if let Some(inside) = changed.as_mut() {
            *inside += 1;
        }
        let nested = x.map(|_| y);
        let options = [
            ratio(x, y),
            x.and(y),
            x.or(y),
            x.xor(y),
            x.or_else(|| y.map(|y| y * 2)),
            x.filter(|x| *x != 0).and_then(|x| y.map(|y| y / x)),
            x.zip(y).map(|(x, y)| x - y),
            nested.flatten(),
            x.is_some().then(|| x.unwrap() + 1),
            x.as_ref().copied().max(y),
            taken.take(),
            taken,
            replaced.replace(4),
            replaced,
            changed,
            x.min(y),
        ];
        let fallback = || y.unwrap_or(-1);
        let (mapped, lazy) = (x.map_or(7, |x| x * x), x.map_or_else(fallback, |x| -x));
        let values = [x.unwrap_or(3), x.unwrap_or_default(), x.unwrap_or_else(fallback), mapped, lazy];
        let tests = [x.is_some_and(|x| x > 0), x.is_none_or(|x| x > 0)];
        (options, values, [x.is_none(), x == y, x != y, x < y, x >= y, tests[0], tests[1]])
    });
    agree(|| run(&pairs(&[None, Some(0), Some(-4), Some(9)])));
}

#[offload]
fn nearest(a: &[i32], out: &mut [(Option<usize>, i32)]) {
    for i in 0..a.len() {
        let mut best: Option<(usize, i32)> = None;
        for j in 0..i {
            let gap = (a[i] - a[j]).abs();
            if best.is_none_or(|(_, least)| gap < least) {
                best = Some((j, gap));
            }
        }
        let mut largest = a[..i].first();
        for item in &a[..i] {
            if largest.is_none_or(|largest| item > largest) {
                largest = Some(item);
            }
        }
        let around = largest.unwrap_or(&7) + a.get(i + 3).unwrap_or(&-1) + a[..i].last().map_or(0, |x| x * 2);
        out[i] = (best.map(|(j, _)| j), around + a[i + 1..].first().cloned().unwrap_or(5));
    }
}

#[test]
fn options_carried_round_a_loop_and_of_references() {
    agree(|| {
        let mut out = [(None, 0); 30];
        nearest(&scattered(30, 90), &mut out);
        out
    });
}
