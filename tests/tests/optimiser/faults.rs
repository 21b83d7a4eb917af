//! Under every schedule, the fault that is raised is the first in serial order.

use crate::agrees;
use hetdsl::offload;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn message(run: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(run)).expect_err("it faults").downcast().expect("with a formatted message")
}

#[test]
fn among_items_whose_memory_order_differs() {
    #[offload]
    fn gather(a: &[f32], at: &[usize], out: &mut [f32], rows: usize, columns: usize) {
        for column in 0..columns {
            for row in 0..rows {
                let k = row * columns + column;
                out[k] = a[at[k]] + a[1000 / (at[k] % 100)];
            }
        }
    }
    agrees(&["copies: 2"], || {
        let mut at = vec![50; 40 * 70];
        (at[33 * 70 + 4], at[70 + 5], at[39 * 70 + 4]) = (1 << 40, 0, 77_777);
        message(|| gather(&[0.0; 60], &at, &mut vec![0.0; at.len()], 40, 70))
    });
}

#[test]
fn among_the_parts_and_stages_of_split_loops() {
    #[offload]
    fn totals(a: &[u32], at: &[usize], ends: &[usize], out: &mut [u32]) {
        for row in 0..out.len() {
            let mut sum = 0u32;
            for k in ends[row]..ends[row + 1] {
                sum = sum.wrapping_add(a[at[k]]);
            }
            let scale = a[sum as usize];
            for k in ends[row]..ends[row + 1] {
                sum = sum.wrapping_add(scale + a[at[k] + 1]);
            }
            out[row] = sum;
        }
    }
    // Each spoils a later loop or row too. In the last, only a whole sum is out of bounds.
    for spoiled in
        [[(130, 70), (290, 80), (10, 9)], [(290, 80), (250, 9), (260, 90)], [(101, 1), (299, 1), (320, 77)]]
    {
        agrees(&["Split"], || {
            let (mut a, mut at) = ([0; 10], vec![0; 400]);
            a[1] = 6;
            spoiled.into_iter().for_each(|(k, index)| at[k] = index);
            message(|| totals(&a, &at, &[0, 100, 300, 400], &mut [0; 3]))
        });
    }
}

#[test]
fn a_loop_stops_at_its_fault() {
    #[offload]
    fn chase(next: &[usize], out: &mut [usize]) {
        for i in 0..out.len() {
            let mut at = i;
            while at != 0 {
                at = next[at];
                if at % 2 == 1 {
                    continue;
                }
                out[i] += next[at / 2];
            }
        }
    }
    agrees(&["Items"], || message(|| chase(&[0, 0, 1, 99, 3, 1 << 40], &mut [0; 6])));
}

#[test]
fn among_the_lanes_and_loops_of_gangs() {
    #[offload]
    fn permute(at: &[usize], out: &mut [u32], rounds: usize) {
        #[offload(gang, vector_length(32))]
        for block in 0..out.len() / 100 {
            let (mut old, mut new) = ([1u32; 100], [0u32; 100]);
            for round in 0..rounds {
                #[offload(vector)]
                for i in 0..100 {
                    new[i] = old[at[(block * rounds + round) * 100 + i]];
                }
                #[offload(vector)]
                for i in 0..100 {
                    old[i] = new[i] ^ i as u32;
                }
            }
            #[offload(vector)]
            for i in 0..100 {
                out[block * 100 + i] = old[i];
            }
        }
    }
    agrees(&["Gangs"], || {
        let mut at = vec![7; 3 * 3 * 100];
        (at[431], at[433], at[464], at[500], at[600]) = (101, 102, 103, 104, 105);
        message(|| permute(&at, &mut [0; 300], 3))
    });
}
