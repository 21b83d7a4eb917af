//! Values that move between lanes: the fields of records, and running totals.

use crate::{agree, device, noise};
use hetdsl::__private::with_cpu_variant;
use hetdsl::offload;
use std::fmt::Debug;

#[track_caller]
fn agree_in_every_variant<T: PartialEq + Debug>(run: impl Fn() -> T) {
    let (expected, mut index, mut count) = (agree(&run), 0, 1);
    while index < count {
        let (got, variants) = with_cpu_variant(index, || device("cpu").run(&run));
        assert!(variants.count > 1, "no kernel was launched");
        assert_eq!(got, expected, "{:?}", variants.picked);
        (index, count) = (index + 1, variants.count);
    }
}

macro_rules! records_of {
    ($($name:ident: $ty:ty),*) => {$(
        #[test]
        fn $name() {
            #[offload]
            fn update(a: &[$ty], pairs: &mut [$ty], triples: &mut [[$ty; 3]], sevens: &mut [$ty]) {
                for i in 0..a.len() {
                    // Whole records in another order, with a field that is stored twice and then read.
                    pairs[2 * i + 1] = a[i];
                    pairs[2 * i] = pairs[2 * i].max(a[i]);
                    pairs[2 * i + 1] += pairs[2 * i];
                    triples[i] = [pairs[2 * i + 1], triples[i][0], 7 as $ty];
                    // Parts of records, of which the last ends at the end of the array.
                    sevens[7 * i + 4] = sevens[7 * i + 1];
                    sevens[7 * i + 1] = sevens[7 * i + 2];
                    if a[i] > 20 as $ty {
                        sevens[7 * i + 4] = a[i];
                    }
                    sevens[7 * i] = sevens[7 * i + 4];
                }
            }
            let numbers = |len| noise(len, 50).into_iter().map(|number| number as $ty).collect::<Vec<_>>();
            for len in [64, 75] {
                agree_in_every_variant(|| {
                    let (mut pairs, mut sevens) = (numbers(2 * len), numbers(7 * len - 2));
                    let mut triples: Vec<_> = numbers(len).into_iter().map(|number| [number; 3]).collect();
                    update(&numbers(len + 9)[9..], &mut pairs, &mut triples, &mut sevens);
                    (pairs, triples, sevens)
                });
            }
        }
    )*};
}

records_of!(records_of_bytes: u8, records_of_halves: i16, records_of_floats: f32, records_of_doubles: f64);

#[offload]
fn running(x: &[u32], highs: &mut [f64], marks: &mut [u8], kept: &mut [u32]) -> (f64, u8, usize) {
    let (mut high, mut mark, mut count) = (3.5f64, 200u8, 1);
    for i in 0..x.len() {
        marks[i] = mark;
        mark = mark.wrapping_add(x[i] as u8);
        if x[i] % 5 == 0 {
            continue;
        }
        high = high.max(if x[i] % 7 == 0 { f64::NAN } else { f64::from(x[i]) + i as f64 });
        highs[i] = high;
        if x[i] % 2 == 0 {
            kept[count] = x[i];
            count += 1;
        }
    }
    (high, mark, count)
}

#[test]
fn totals_run_across_lanes_and_parts() {
    let run = |len| {
        let (mut highs, mut marks, mut kept) = (vec![0.0; len], vec![0; len], vec![0; len]);
        (running(&noise(len, 1000), &mut highs, &mut marks, &mut kept), highs, marks, kept)
    };
    agree_in_every_variant(|| run(203));
    agree(|| run(300_007));
}
