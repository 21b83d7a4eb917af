//! Only what is needed crosses the bus, by the count of bytes.

use crate::support::{moved, on, on_opencl};
use hetdsl::{Buffer, offload};
use hetdsl_unchecked::{add, bump, ramp, total};

const N: usize = 10_000;
const BYTES: usize = 4 * N;

#[test]
fn inputs_go_up_and_outputs_come_down() {
    on_opencl(|| {
        let (a, b, mut sum) = (ramp(N), ramp(N), vec![7; N]);
        assert_eq!(moved(|| add(&a, &b, &mut sum)), (2 * BYTES, BYTES));
        assert_eq!(moved(|| add(&a, &b, &mut sum[..10])), (80, 40));
        assert_eq!(moved(|| total(&sum)), (BYTES, 0));
        assert_eq!(total(&sum), 2 * total(&a));
    });
}

#[test]
fn a_buffer_moves_once_each_way() {
    on_opencl(|| {
        let mut a = Buffer::from(vec![0; N]);
        assert_eq!(moved(|| (0..20).for_each(|_| bump(&mut a))), (BYTES, 0));
        assert_eq!(moved(|| (a.len(), a.slice(5..).len())), (0, 0));
        assert_eq!(moved(|| assert_eq!(a, vec![20; N])), (0, BYTES));
        assert_eq!(moved(|| (a.to_vec(), total(&a))), (0, 0));
    });
}

#[test]
fn touching_one_element_moves_one_element() {
    on_opencl(|| {
        let mut a = Buffer::filled(0, N);
        for step in 1..30 {
            assert_eq!(moved(|| bump(&mut a)), (if step == 1 { 0 } else { 4 }, 0));
            assert_eq!(moved(|| assert_eq!(a[70], step)), (0, 4));
            assert_eq!(moved(|| a[9] += 100), (0, 4));
        }
        assert_eq!(a[8..11], [29, 29 * 101, 29]);
    });
}

#[test]
fn a_part_of_a_buffer_moves_alone() {
    on_opencl(|| {
        let mut a = Buffer::from(ramp(N));
        assert_eq!(moved(|| bump(a.slice_mut(100..).slice_mut(..50))), (200, 0));
        assert_eq!(moved(|| bump(a.slice_mut(125..175))), (100, 0));
        let expected = (0..N as u32)
            .map(|i| i + u32::from((100..150).contains(&i)) + u32::from((125..175).contains(&i)));
        assert_eq!(moved(|| assert!(a.iter().copied().eq(expected))), (0, 300));
    });
}

#[test]
fn fills_and_copies_happen_on_the_device() {
    on_opencl(|| {
        let (mut a, mut b) = (Buffer::filled(3, N), Buffer::filled(9, N));
        let traffic = moved(|| {
            bump(&mut a);
            a.slice_mut(..N / 2).fill(1);
            a.slice_mut(..N / 4).fill(0);
            b.slice_mut(1..).copy_from_slice(a.slice(..N - 1));
            assert_eq!(total(&b) as usize, 9 + N / 4 + 4 * (N / 2 - 1));
        });
        assert_eq!(traffic, (0, 0));
    });
}

#[test]
fn parameters_and_locals_stay_through_loops_swaps_and_calls() {
    #[offload]
    fn fibonacci(out: &mut [u32], steps: usize) {
        let (n, half) = (out.len(), out.len() / 2);
        let mut a = vec![0u32; n];
        let mut b = vec![1u32; n];
        for _ in 0..steps {
            add(&a, &b, out);
            std::mem::swap(&mut a, &mut b);
            b.copy_from_slice(out);
        }
        bump(&mut out[half..]);
    }
    on_opencl(|| {
        let mut out = vec![0; N];
        assert_eq!(moved(|| fibonacci(&mut out, 9)), (0, BYTES));
        assert_eq!((out[0], out[N - 1]), (55, 56));
    });
}

#[test]
fn fields_stay_through_a_time_loop() {
    struct Cells {
        values: Vec<u32>,
    }
    impl Cells {
        #[offload]
        fn advance(&mut self, steps: usize) {
            let n = self.values.len();
            for _ in 0..steps {
                for i in 0..n {
                    self.values[i] += 1;
                }
            }
        }
    }
    on_opencl(|| {
        let mut cells = Cells { values: vec![0; N] };
        assert_eq!(moved(|| cells.advance(10)), (BYTES, BYTES));
        assert_eq!(cells.values, vec![10; N]);
    });
}

#[test]
fn a_borrowed_array_stays_until_its_loop_is_left() {
    #[offload]
    fn count_to(fields: &mut (Vec<u32>, u32)) {
        let (values, steps) = fields;
        loop {
            for i in 0..1000 {
                values[i] += 1;
            }
            *steps -= 1;
            if *steps == 0 {
                break;
            }
        }
    }
    on_opencl(|| assert_eq!(moved(|| count_to(&mut (vec![0; 1000], 5))), (4000, 4000)));
}

#[test]
fn the_cpu_moves_nothing_and_counts_its_launches() {
    on("cpu", || {
        let before = hetdsl::stats().launches;
        assert_eq!(moved(|| bump(&mut Buffer::filled(0, N))), (0, 0));
        assert_eq!(hetdsl::stats().launches, before + 1);
    });
}

#[test]
fn auto_leaves_a_one_off_sum_of_host_slices_on_the_cpu() {
    on("auto", || {
        let (a, mut sum) = (ramp(1 << 18), vec![0; 1 << 18]);
        assert_eq!(moved(|| add(&a, &a, &mut sum)), (0, 0));
        assert_eq!(sum[1000], 2000);
    });
}
