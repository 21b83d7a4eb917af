//! Running totals, compaction, dealing into bins and sorting, which all give the serial loop's order.

use super::everyday::offloads;
use super::scattered;
use hetdsl::offload;
use hetdsl_tests::{agree, panics_alike};

#[test]
fn running_totals_in_each_form() {
    #[offload]
    fn totals(a: &mut [i32], before: &mut [i64], highest: &mut [i32]) -> i64 {
        let (mut total, mut top) = (7, i32::MIN);
        for (out, &x) in before.iter_mut().zip(a.iter()) {
            *out = total;
            total += i64::from(x);
        }
        for i in (0..a.len()).rev() {
            top = top.max(a[i]);
            highest[i] = top;
        }
        for i in 1..a.len() {
            a[i] += a[i - 1];
        }
        total
    }
    for len in [0, 1, 5000] {
        agree(|| {
            let (mut a, mut before, mut highest) = (scattered(len, 999), vec![0; len], vec![0; len]);
            (totals(&mut a, &mut before, &mut highest), a, before, highest)
        });
    }
}

#[test]
fn a_running_total_may_steer_stores_and_feed_another() {
    #[offload]
    fn travel(pushes: &mut [i32], marks: &mut [bool]) -> (i32, i32) {
        let (mut speed, mut place) = (1, 2);
        for i in 0..pushes.len() {
            if speed > 5 {
                marks[i] = true;
            }
            speed += pushes[i] - 4;
            place += speed;
            pushes[i] = place;
        }
        (speed, place)
    }
    offloads(2, || {
        let (mut pushes, mut marks) = (scattered(5000, 9), vec![false; 5000]);
        (travel(&mut pushes, &mut marks), pushes, marks)
    });
    assert!(panics_alike(|| travel(&mut [6; 9], &mut [false; 5])).contains("the index is 5"));
}

#[test]
fn the_best_so_far_keeps_its_bits_and_its_place() {
    #[offload]
    fn peaks(a: &[f32], mut top: f32, out: &mut [(f32, usize)]) -> (f32, Vec<usize>) {
        let (mut place, mut records) = (usize::MAX, Vec::new());
        for i in 0..a.len() {
            if a[i] > top {
                (top, place) = (a[i], i);
                records.push(i);
            }
            out[i] = (top, place);
        }
        (top, records)
    }
    // The values creep up through both zeros, with a NaN now and then.
    let value =
        |(i, x): (usize, i32)| if x == 0 { f32::NAN } else { ((i as i32 + x - 2000) as f32 / 200.0).round() };
    let a = Vec::from_iter(scattered(4000, 50).into_iter().enumerate().map(value));
    let run = |a: &[f32], start| {
        let mut out = vec![(1.0, 1); a.len()];
        (peaks(a, start, &mut out), out)
    };
    offloads(4, || run(&a, f32::MIN));
    agree(|| [run(&a, f32::NAN), run(&a, 0.0), run(&a, 99.0), run(&[], 3.0)]);
}

#[test]
fn only_a_new_minimum_has_the_effects_of_its_payload() {
    #[offload]
    fn lowest(a: &[i32], visits: &mut [u8]) -> (i32, usize) {
        let (mut best, mut place) = (i32::MAX, 0);
        for i in 0..a.len() {
            if a[i] < best {
                best = a[i];
                place = {
                    visits[i] += 1;
                    i
                };
            }
        }
        (best, place)
    }
    let a = Vec::from_iter(scattered(5000, 90).into_iter().zip(0..).map(|(x, i)| x - i / 8));
    offloads(2, || {
        let mut visits = vec![0; a.len()];
        (lowest(&a, &mut visits), visits)
    });
    assert!(panics_alike(|| lowest(&[5, 6, 7, 4], &mut [0; 1])).contains("the index is 3"));
}

#[test]
fn several_counters_fill_one_array_from_either_end() {
    #[offload]
    fn partition(a: &[i32], mut middle: usize, out: &mut [i32]) -> [usize; 3] {
        let (mut front, mut back) = (0, out.len());
        for &x in a {
            if x < 30 {
                out[front] = x;
                front += 1;
            } else if x < 60 {
                out[middle] = x;
                middle += 1;
            } else {
                back -= 1;
                out[back] = x;
            }
        }
        [front, middle, back]
    }
    let a = scattered(5000, 90);
    let run = |middle| {
        let mut out = vec![-1; a.len()];
        (partition(&a, middle, &mut out), out)
    };
    let below = a.iter().filter(|x| **x < 30).count();
    offloads(5, || run(below));
    // The stretches overlap by one element, at one end or the other.
    agree(|| [below - 1, below + 1].map(run));
}

#[test]
fn compaction_keeps_the_order() {
    #[offload]
    fn select(a: &[i32]) -> (Vec<usize>, Vec<i32>) {
        let mut places = vec![usize::MAX];
        for (i, x) in a.iter().enumerate() {
            if x % 3 == 0 {
                places.push(i);
            }
        }
        (places, a.iter().filter_map(|x| (*x > 50).then_some(x - 50)).collect())
    }
    agree(|| [select(&scattered(3000, 99)), select(&[1])]);
}

#[offload]
fn deal(bins: &[i32], next: &mut [u32], out: &mut [usize]) {
    for (item, &bin) in bins.iter().enumerate() {
        if bin % 7 != 3 {
            out[next[bin as usize] as usize] = item;
            next[bin as usize] += 1;
        }
    }
}

#[test]
fn items_are_dealt_into_bins_in_order_even_if_the_bins_overlap() {
    for room in [30, 2] {
        agree(|| {
            let (mut next, mut out) = (Vec::from_iter((0..300).map(|bin| bin * room)), vec![0; 9000]);
            deal(&scattered(3000, 300), &mut next, &mut out);
            (next, out)
        });
    }
    assert!(panics_alike(|| deal(&[0, 1, 1, 5], &mut [0, 1], &mut [0; 2])).contains("the index is 2"));
}

#[offload]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Atom {
    cell: i16,
    id: u64,
}

#[test]
fn sorts_are_stable_for_integer_float_and_tuple_keys() {
    #[offload]
    fn sort(numbers: &mut [i32], pairs: &mut [(usize, f64)], atoms: &mut [Atom]) {
        numbers[3..].sort_unstable();
        pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
        atoms.sort_by_key(|atom| (atom.id % 2 == 0, atom.cell));
        atoms[..99].sort();
    }
    agree(|| {
        let mut numbers = Vec::from_iter(scattered(2500, 999_999).into_iter().map(|x| x - 5000));
        let floats = [-0.0, 0.0, f64::NAN, -3.5, f64::INFINITY];
        let mut pairs =
            Vec::from_iter(scattered(2500, 5).into_iter().map(|n| floats[n as usize]).enumerate());
        let mut atoms = Vec::from_iter(
            numbers.iter().map(|&x| Atom { cell: x as i16 % 9, id: (x as u64) << 30 | x as u64 & 1 }),
        );
        sort(&mut numbers, &mut pairs, &mut atoms);
        (numbers, pairs, atoms)
    });
}

#[test]
fn what_only_rusts_own_sort_can_settle_is_left_to_it() {
    #[offload]
    fn sort(ties: &mut [i32], floats: &mut [f32]) {
        ties.sort_unstable_by_key(|x| x / 100);
        floats.sort_by(|a, b| a.partial_cmp(b).unwrap());
    }
    agree(|| {
        let (mut ties, mut floats) = (scattered(500, 999), [0.0, 1.0, -0.0, -1.0, 0.0]);
        sort(&mut ties, &mut floats);
        (ties, floats)
    });
    assert!(panics_alike(|| sort(&mut [1], &mut [1.0, f32::NAN])).contains("None"));
}

#[test]
fn a_few_elements_are_sorted_and_searched_within_an_iteration() {
    #[offload]
    fn filters(a: &[i32], edges: &[i32], out: &mut [(i32, usize, f32, usize)]) {
        for (out, window) in out.iter_mut().zip(a.windows(9)) {
            let mut near: [i32; 9] = window.try_into().unwrap();
            let mut ranked: [_; 9] = std::array::from_fn(|n| (near[n] % 4, n));
            let mut halves = near.map(|x| x as f32 / 2.0);
            near.sort_unstable();
            ranked.sort_by_key(|pair| std::cmp::Reverse(pair.0));
            halves[2..].sort_by(|x, y| y.partial_cmp(x).unwrap());
            let count = usize::try_from(near[8]).unwrap() % (edges.len() + 1);
            *out = (near[4], ranked[3].1, halves[3], edges[..count].partition_point(|edge| *edge < near[4]));
        }
    }
    let run = |a: &[i32]| {
        let mut out = vec![Default::default(); 200];
        filters(a, &Vec::from_iter((0..19).map(|n| n * n / 3)), &mut out);
        out
    };
    offloads(1, || run(&scattered(208, 100)));
    assert!(panics_alike(|| run(&[-1; 9])).contains("TryFromIntError"));
}

#[test]
fn a_key_may_be_reversed() {
    #[offload]
    fn descending(pairs: &mut [(i32, usize)]) {
        pairs.sort_by_key(|pair| std::cmp::Reverse(pair.0));
    }
    agree(|| {
        let mut pairs = Vec::from_iter(scattered(5000, 40).into_iter().zip(0..));
        descending(&mut pairs);
        pairs
    });
}

#[test]
fn an_array_is_compacted_in_place() {
    #[offload]
    fn keep_odd(a: &mut [(i32, f32)], mut kept: usize) -> usize {
        for i in 2..a.len() - 9 {
            if a[i].0 % 2 == 1 {
                a[kept] = a[i];
                kept += 1;
            }
        }
        kept
    }
    let run = |start| {
        let mut a = Vec::from_iter(scattered(3000, 50).into_iter().map(|x| (x, x as f32)));
        (keep_odd(&mut a, start), a)
    };
    // From 7 on, the stores are ahead of the loads.
    agree(|| [0, 2, 7].map(run));
}
