//! Local `Vec`s, which the macro turns into handles, and arrays that it can only keep on the device.

use hetdsl::offload;
use hetdsl_tests::on_every_device;

#[derive(Debug, PartialEq)]
struct Outcome {
    squares: Vec<u32>,
    rest: Vec<Vec<u32>>,
}

#[offload]
fn locals(mut seed: Vec<u32>, n: usize) -> Outcome {
    let mut squares = vec![0; n];
    let mut other: Vec<u32> = (0..n as u32).collect();
    let mut copy = other.clone();
    for i in 0..n {
        squares[i] = other[i] * other[i] + seed[0];
        copy[i] += 1;
    }
    seed.push(seed.len() as u32);
    squares.truncate(squares.len() - 1);
    std::mem::swap(&mut other, &mut copy);
    copy = seed.to_vec();
    for x in &mut copy {
        *x += 100;
    }
    assert!(copy != other && !copy.is_empty(), "{copy:?}");
    let doubled = other.into_iter().map(|x| 2 * x).collect();
    Outcome { squares, rest: vec![seed, copy, doubled] }
}

#[test]
fn a_local_vec_can_grow_shrink_move_and_be_replaced() {
    on_every_device(|| {
        let rest = vec![vec![7, 1], vec![107, 101], vec![2, 4, 6]];
        assert_eq!(locals(vec![7], 3), Outcome { squares: vec![7, 8], rest });
    });
}

#[offload]
fn consume(values: Vec<i64>, into: &mut Vec<i64>, total: &mut i64) {
    let mut spare = vec![1; into.len()];
    for (i, x) in into.iter().enumerate() {
        spare[i] += x;
    }
    std::mem::swap(into, &mut spare);
    for x in values {
        *total += x;
    }
}

#[test]
fn a_vec_is_iterated_by_value_and_swapped_with_a_plain_one() {
    on_every_device(|| {
        let (mut into, mut total) = (vec![5, 6], 100);
        consume(vec![1, 2, 3], &mut into, &mut total);
        assert_eq!((into, total), (vec![6, 7], 106));
    });
}

struct Rod {
    heat: Vec<f64>,
    flux: Vec<f64>,
    probes: Vec<f64>,
}

impl Rod {
    fn cells(&self) -> usize {
        self.heat.len()
    }

    #[offload]
    fn run(&mut self, steps: usize, watch: bool) {
        for _ in 0..steps {
            for i in 0..self.heat.len() - 1 {
                self.flux[i] = self.heat[i + 1] - self.heat[i];
            }
            for i in 1..self.flux.len() {
                self.heat[i] += 0.25 * (self.flux[i] - self.flux[i - 1]);
            }
        }
        while watch && self.probes.len() < 2 {
            for i in 0..self.cells() {
                self.heat[i] *= 2.0;
            }
            self.probes.push(self.heat[1]);
        }
    }
}

#[test]
fn fields_are_fresh_whenever_the_host_looks() {
    on_every_device(|| {
        let mut rod = Rod { heat: vec![0.0, 16.0, 0.0], flux: vec![0.0; 2], probes: Vec::new() };
        rod.run(3, true);
        assert_eq!((rod.heat, rod.flux, rod.probes), (vec![0.0, 8.0, 0.0], vec![4.0, -4.0], vec![4.0, 8.0]));
    });
}

#[test]
fn a_closure_with_a_kernel_borrows_no_more_than_its_loop_does() {
    trait First {
        fn first_one(&self) -> i32;
    }
    trait Spend: Sized {
        fn spend(self) {}
    }
    impl Spend for Vec<i32> {}
    impl First for [i32] {
        fn first_one(&self) -> i32 {
            self[0]
        }
    }
    #[offload]
    fn repeated(out: &mut [i32], mut rest: &[i32]) -> (i32, usize) {
        let mut counts = vec![1; out.len()];
        let mut add = |step: i32| {
            for count in counts.iter_mut() {
                *count += step;
            }
        };
        add(2);
        add(3);
        let ref all = counts;
        assert_eq!(First::first_one(rest) + all[0], 6);
        (0..out.len()).for_each(|i| {
            out[i] = rest[0];
            rest = &rest[2..];
        });
        let total = |scale: i32| out.iter().zip(&counts).map(|(x, count)| scale * x * count).sum::<i32>();
        let mut spent = vec![0; 9];
        spent.iter_mut().for_each(|x| *x += 1);
        spent.spend();
        (total(1) + total(2), rest.len())
    }
    hetdsl_tests::agree(|| repeated(&mut [0; 20], &Vec::from_iter(0..50)));
}
