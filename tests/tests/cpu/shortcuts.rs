//! Where lanes do less than the source says, or do it twice, the result is the same. Each kernel has a case that
//! allows the shortcut beside one that forbids it.

use crate::{agree, device, floats, noise};
use hetdsl::offload;

#[offload]
fn relax(a: &[f32], b: &mut [f32], c: &mut [f32]) -> (f32, f32) {
    let (mut change, mut total) = (0.0f32, 0.0);
    for k in 1..a.len() - 1 {
        b[k] = a[k - 1] + a[k + 1];
        change = change.max((b[k] - a[k]).abs() + k as f32);
    }
    for k in 1..a.len() - 1 {
        c[k] = a[k - 1];
        total += c[k] * 2.0;
        c[k] += 1.0;
        total -= c[k] + b[k];
    }
    for k in 1..a.len() {
        c[k] += a[k - 1] * b[k];
    }
    (change, total)
}

#[test]
fn groups_overlap_only_if_iterations_may_repeat() {
    for (skew, len) in [(0, 34), (1, 37), (2, 65), (3, 290), (9, 321), (0, 100_003)] {
        agree(|| {
            let (mut b, mut c) = (vec![1.0; skew + len], vec![2.0; skew + len]);
            (relax(&floats(len), &mut b[skew..], &mut c[skew..]), b, c)
        });
    }
}

#[offload]
fn wrapping(table: &[u32], out: &mut [u32]) -> u32 {
    let mut total = 0;
    for i in 0..out.len() {
        out[i] += 3;
        total += table[i as u8 as usize];
        out[i] += table[(i + 7) as u8 as usize];
    }
    for i in 0..out.len() {
        total += table[i];
        for j in 0..2 {
            total += table[(i + 40 * j) as u8 as usize] * 3;
        }
    }
    total
}

#[test]
fn an_abandoned_group_leaves_no_trace() {
    agree(|| {
        let mut out = vec![1; 301];
        (wrapping(&noise(301, 99), &mut out[1..]), out)
    });
}

#[offload]
fn orbits(starts: &[u32], out: &mut [u32]) {
    for i in 0..out.len() {
        let (mut x, mut y, mut carried, mut steps) = (starts[i], starts[i], starts[i], 0);
        if i % 3 == 0 {
            while x > 1 {
                (x, y, steps) = (x / 2, y + 1, steps + 1);
            }
        } else {
            while x < 500 {
                (x, y, steps) = (3 * x + 1, y + 2, steps + 100 / (x + 1));
            }
        }
        for _ in 0..3 {
            while carried % 4 != 0 {
                (carried, steps) = (carried + 1, steps + 1);
            }
            steps += 1;
        }
        out[i] = steps + y;
    }
}

#[offload(routine)]
fn is_small(x: u32) -> bool {
    x < 5000
}

#[offload]
fn strides(out: &mut [u32]) {
    for i in 0..out.len() {
        let (mut x, mut steps) = (out[i], 0);
        while steps < 9 {
            let mut ahead = x;
            for _ in 0..2 {
                ahead = 2 * ahead + 1;
            }
            if !is_small(ahead) {
                break;
            }
            (x, steps) = (ahead, steps + 1);
        }
        out[i] = steps;
    }
}

#[offload]
fn partly_filled(a: &[f32], out: &mut [f32]) {
    for i in 0..out.len() {
        let mut whole = [0.0; 3];
        for q in 0..3 {
            whole[q] = a[i + q];
        }
        let mut part = [5.0; 3];
        for q in 0..3 {
            if a[i + q] > 0.0 {
                continue;
            }
            part[q] = a[i + q];
        }
        let mut running = [1.0; 3];
        for q in 0..3 {
            running[q] = running[2] + a[i + q];
        }
        out[i] = whole[0] * whole[2] + part[1] * part[2] + running[0] * running[2];
    }
}

#[test]
fn only_values_that_nothing_reads_are_dropped() {
    agree(|| {
        let (mut counts, mut out) = (vec![0; 99], vec![0.0; 99]);
        orbits(&noise(99, 900), &mut counts);
        strides(&mut counts);
        partly_filled(&floats(101), &mut out);
        (counts, out)
    });
}

#[offload]
fn edges(a: &[f32], out: &mut [f32], edge: usize) {
    let n = out.len() / 2;
    for i in 0..n {
        let beside = |by: usize| if i < edge || i == edge + 9 { i } else { i + by };
        out[if i >= edge { i + n } else { i }] =
            a[beside(1)] - a[beside(2)] * a[if i != edge { i } else { i + 2 }];
    }
}

#[test]
fn a_choice_of_index_may_fall_anywhere_in_a_group() {
    for edge in [0, 1, 22, 31, 32, 63, 69, 80] {
        agree(|| {
            let mut out = vec![0.0; 140];
            edges(&floats(72), &mut out, edge);
            out
        });
    }
}

#[offload]
fn extremes(values: &[u32], bins: &mut [u32], peaks: &mut [u32]) -> [(u32, usize); 2] {
    let (mut high, mut first, mut low, mut last) = (0, 0, u32::MAX, 0);
    for i in 0..values.len() {
        if values[i] > high {
            high = values[i];
            first = i;
        }
        let value = values[i] / 2;
        if i % 5 == 0 {
            continue;
        }
        if value <= low {
            low = value;
            last = i;
        }
    }
    for i in 0..values.len() {
        let root = (values[i] as f32).sqrt().sqrt() as usize;
        bins[root] += values[i] / 3;
        if values[i] % 2 == 0 {
            peaks[root] = peaks[root].max(i as u32);
        }
    }
    [(high, first), (low, last)]
}

#[test]
fn lanes_take_turns_at_extremes_and_bins() {
    for len in [45, 1003, 70_001] {
        agree(|| {
            let (mut bins, mut peaks) = ([0; 3], [0; 3]);
            (extremes(&noise(len, 20), &mut bins, &mut peaks), bins, peaks)
        });
    }
}

#[test]
fn contractions_by_panels_take_any_shape() {
    #[offload]
    fn product(a: &[u32], b: &[u32], c: &mut [u32], [rows, columns, steps]: [usize; 3]) {
        for i in 0..rows {
            for j in 0..columns {
                let mut least = u32::MAX;
                for k in 0..steps {
                    least = least.min(a[i * steps + k] ^ b[j * steps + k] ^ b[k * columns + j] >> 1);
                }
                c[i * columns + j] = least;
            }
        }
    }
    for shape @ [rows, columns, steps] in [[7, 11, 5], [0, 9, 4], [3, 1, 0], [50, 131, 129]] {
        agree(|| {
            let (b, mut c) = (noise(rows.min(1) * columns * steps, 999), vec![0; rows * columns]);
            product(&noise(rows * steps, 777), &b, &mut c, shape);
            c
        });
    }
}

#[test]
fn a_sum_that_is_marked_seq_keeps_its_order() {
    #[offload]
    fn sums(a: &[f32], totals: &mut [f32], n: usize) {
        for j in 0..totals.len() {
            let mut total = 0.0;
            #[offload(seq)]
            for i in 0..n {
                total += 1.0 / (a[j * n + i] + 4.3);
            }
            totals[j] = total;
        }
    }
    agree(|| {
        let mut totals = [0.0; 3];
        sums(&floats(90_000), &mut totals, 30_000);
        totals
    });
}

#[test]
fn the_columns_of_a_tall_table_are_summed_in_parts() {
    #[offload]
    fn columns(table: &[f32], sums: &mut [f32], tops: &mut [f32]) {
        let width = sums.len();
        for row in table.chunks_exact(width) {
            for j in 0..width {
                sums[j] += row[j];
                tops[j] = tops[j].max(row[j] * j as f32);
            }
        }
    }
    for [rows, width] in [[100_003, 5], [40_000, 12], [17, 3], [0, 4]] {
        agree(|| {
            let (mut sums, mut tops) = (floats(width), vec![1.0; width]);
            columns(&floats(rows * width), &mut sums, &mut tops);
            (sums, tops)
        });
    }
}

#[test]
fn the_columns_of_a_wide_table_are_walked_in_bands() {
    #[offload]
    fn sum(table: &[f32], sums: &mut [f32]) {
        for row in table.chunks_exact(sums.len()) {
            for j in 0..sums.len() {
                sums[j] += row[j];
            }
        }
    }
    #[offload]
    fn smooth(table: &mut [f32], peaks: &mut [(usize, bool)]) {
        let (width, rows) = (peaks.len(), table.len() / peaks.len());
        for j in 0..width {
            let (gain, mirror) = (1.0 / (2 + j % 5) as f32, width - 1 - j);
            let (mut level, mut top, mut at, mut rises) = (0.1, f32::MIN, 0, false);
            for i in 0..rows {
                rises = table[i * width + mirror] > level;
                level += gain * (table[i * width + mirror] - level);
                if level > top {
                    (top, at) = (level, i);
                }
            }
            let span = top - level;
            for i in (0..rows).rev() {
                level = 0.5 * level + table[i * width + mirror];
                table[i * width + mirror] = level * span;
            }
            peaks[j] = (at, rises);
        }
    }
    for [rows, width] in [[1003, 1301], [70, 20_001], [21, 40], [0, 4]] {
        agree(|| {
            let (mut table, mut sums, mut peaks) =
                (floats(rows * width), floats(width), vec![(9, true); width]);
            sum(&table, &mut sums);
            smooth(&mut table, &mut peaks);
            (table, sums, peaks)
        });
    }
}

#[test]
fn loops_that_leap_through_memory_are_reordered() {
    #[offload]
    fn scale(a: &[f32], gains: &[f32], out: &mut [f32], [nx, ny, nz]: [usize; 3]) -> f32 {
        let mut total = 0.0;
        for x in 0..nx {
            let gain = gains[x];
            for y in 0..ny {
                for z in 0..nz {
                    let cell = (z * ny + y) * nx + x;
                    out[cell] = gain * a[cell] + z as f32;
                    total += a[cell];
                }
            }
        }
        total
    }
    #[offload]
    fn multiply(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
        for j in 0..n {
            for k in 0..n {
                for i in 0..n {
                    c[i * n + j] += a[i * n + k] * b[k * n + j];
                }
            }
        }
    }
    for shape @ [nx, ny, nz] in [[131, 17, 40], [3, 50, 70], [40, 0, 2]] {
        agree(|| {
            let (mut out, mut c) = (vec![9.0; nx * ny * nz], floats(nx * nx));
            multiply(&floats(nx * nx), &floats(nx * nx + 1)[1..], &mut c, nx);
            (scale(&floats(nx * ny * nz), &floats(nx), &mut out, shape), out, c)
        });
    }
}

#[test]
fn two_threads_leave_a_sparse_scatter_to_one() {
    #[offload]
    fn count(keys: &[u32], counts: &mut [u32]) {
        for &key in keys {
            counts[key as usize] += 1;
        }
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let counted = || {
        let mut counts = vec![0; 1 << 22];
        count(&noise(200_000, 1 << 22), &mut counts);
        counts
    };
    assert!(pool.install(|| device("cpu").run(counted) == device("seq").run(counted)));
}
