//! Orderings, and the iterator methods that pick an item.

use crate::scattered;
use hetdsl::offload;
use hetdsl_tests::{agree, panics_alike};
use std::cmp::Ordering;

#[test]
fn orderings_of_numbers() {
    let values = [0.0, -0.0, 1.5, -2.0, f32::NAN, -f32::NAN, f32::INFINITY];
    agree(|| {
        pointwise!(|(x, y): (f32, f32)| -> (i8, Option<Ordering>, u8) {
            let sign = match (x as i32, y < 0.0).cmp(&(y as i32, true)) {
                Ordering::Less => 1,
                Ordering::Equal | Ordering::Greater => 2,
            };
            (x.total_cmp(&y) as i8, x.partial_cmp(&y), sign)
        })(&crate::pairs(&values))
    });
}

#[test]
fn the_first_of_equals_is_least_and_the_last_is_greatest() {
    #[offload]
    fn pick(a: &[i32], out: &mut [[usize; 6]]) {
        for i in 1..a.len() {
            let seen = &a[..i];
            let key = |j: &usize| (a[*j] > 3, j % 3);
            let mut own = [a[i], a[i - 1], 1];
            if let Some(odd) = own.iter_mut().find(|x| **x % 2 == 1) {
                *odd = 100;
            }
            out[i] = [
                seen.iter().enumerate().min_by(|x, y| x.1.cmp(y.1)).expect("there is one").0,
                seen.iter().enumerate().max_by(|x, y| x.1.cmp(y.1)).unwrap().0,
                (0..i).min_by_key(key).unwrap(),
                (0..i).filter(|j| j % 2 == 1).max_by_key(key).unwrap_or_default(),
                seen.iter().copied().reduce(|all, x| all / 2 + x).unwrap() as usize,
                (own[0] + 2 * own[1]) as usize,
            ];
        }
    }
    agree(|| {
        let mut out = vec![[0; 6]; 70];
        pick(&scattered(70, 7), &mut out);
        out
    });
}

#[test]
fn options_in_messages() {
    let checked = pointwise!(|x: u8| -> u8 {
        assert_eq!((x.checked_add(250), 1), (Some(250 + x % 4), 1));
        x.checked_sub(1).expect("a {positive} number")
    });
    assert!(panics_alike(|| checked(&[1, 5])).contains("(Some(255), 1)"));
    assert!(panics_alike(|| checked(&[1, 9])).contains("(None, 1)"));
    assert_eq!(panics_alike(|| checked(&[1, 0])), "a {positive} number");
}

#[test]
fn comparators_of_items_by_value_and_by_path() {
    let a: Vec<f64> = (0..300).map(|n| f64::from(n * 37 % 211) - 90.0).collect();
    #[offload]
    fn by_closure(a: &[f64]) -> Option<f64> {
        a.iter().map(|x| x * x).max_by(|a, b| a.total_cmp(b))
    }
    #[offload]
    fn by_path(a: &[f64]) -> Option<f64> {
        a.iter().copied().min_by(f64::total_cmp)
    }
    #[offload]
    fn sorted(mut a: Vec<f64>) -> Vec<f64> {
        a.sort_by(f64::total_cmp);
        a
    }
    agree(|| by_closure(&a));
    agree(|| by_path(&a));
    agree(|| sorted(a.clone()));
}
