//! What the check at launch decides for real sizes. Either way the result is the serial one.

use hetdsl::{Device, offload};
use std::sync::Mutex;

/// How many parallel launches a call makes. The decision does not depend on the device. Where the outer loop is
/// refused, each run of an inner one may be a launch, until the host takes such a series over after its fourth.
fn launches(call: impl Fn(&mut [u32])) -> u64 {
    // The count is the whole process's.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let [serial, parallel] = ["seq", "cpu"].map(|spec| {
        let mut data: Vec<u32> = (0..4096u32).map(|k| k.wrapping_mul(2_654_435_761) >> 20).collect();
        let before = hetdsl::stats().launches;
        spec.parse::<Device>().unwrap().run(|| call(&mut data));
        (data, hetdsl::stats().launches - before)
    });
    assert!(serial.0 == parallel.0, "the results differ");
    parallel.1
}

#[test]
fn symbolic_strides() {
    #[offload]
    fn mark(a: &mut [u32], [nx, ny, nz]: [usize; 3], row: usize, plane: usize) {
        for k in 0..nz {
            for j in 0..ny {
                for i in 0..nx {
                    a[k * plane + j * row + i] = 3 * a[k * plane + j * row + i] + j as u32;
                }
            }
        }
    }
    assert_eq!(launches(|a| mark(a, [7, 5, 3], 7, 35)), 1);
    assert_eq!(launches(|a| mark(a, [7, 5, 3], 21, 7)), 1);
    assert_eq!(launches(|a| mark(a, [7, 5, 3], 6, 35)), 1);
    assert_eq!(launches(|a| mark(a, [7, 5, 3], 7, 34)), 0);
    assert_eq!(launches(|a| mark(a, [7, 1, 1], 0, 0)), 1);
}

#[test]
fn mirrored_triangles() {
    #[offload]
    fn mirror(a: &mut [u32], n: usize, pitch: usize) {
        for j in 0..n {
            for i in 0..j {
                a[i * pitch + j] = a[j * pitch + i];
            }
        }
        for j in 0..n {
            for i in j + 1..n {
                a.swap(j * pitch + i, i * pitch + j);
            }
        }
    }
    assert_eq!(launches(|a| mirror(a, 31, 31)), 2);
    assert_eq!(launches(|a| mirror(a, 31, 29)), 0);
}

#[test]
fn pivots() {
    #[offload]
    fn eliminate(a: &mut [u32], n: usize) {
        for k in 0..n {
            for i in k + 1..n {
                a[i * n + k] ^= a[k * n + k];
            }
            for i in k + 1..n {
                for j in k + 1..n {
                    a[i * n + j] ^= a[i * n + k] & a[k * n + j];
                }
            }
        }
    }
    #[offload]
    fn sweep(a: &mut [u32], n: usize, k: usize) {
        for i in 0..n {
            if i == k {
                continue;
            }
            for j in 0..n {
                a[i * n + j] ^= a[k * n + j];
            }
        }
    }
    #[offload]
    fn scale(a: &mut [u32], n: usize, k: usize) {
        for i in 0..n {
            a[i] = a[i] / 2 + a[k];
        }
    }
    assert_eq!(launches(|a| eliminate(a, 20)), 2 * 4);
    assert_eq!(launches(|a| sweep(a, 20, 7)), 1);
    assert_eq!(launches(|a| scale(a, 20, 20)), 1);
    assert_eq!(launches(|a| scale(a, 20, 19)), 0);
}

#[test]
fn ghost_cells() {
    #[offload]
    fn wrap(a: &mut [u32], nx: usize, ny: usize, pitch: usize) {
        for j in 1..=ny {
            a[j * pitch] = a[j * pitch + nx];
            a[j * pitch + nx + 1] = a[j * pitch + 1];
        }
        let top = ny * pitch;
        for i in 0..nx + 2 {
            a[i] = a[top + i];
            a[top + pitch + i] = a[pitch + i];
        }
    }
    assert_eq!(launches(|a| wrap(a, 10, 6, 12)), 2);
    assert_eq!(launches(|a| wrap(a, 10, 6, 11)), 0);
}

#[test]
fn shifted_copies() {
    #[offload]
    fn shift(a: &mut [u32], n: usize, by: usize) {
        for i in 0..n {
            a[i + by] = a[i] + 1;
        }
    }
    assert_eq!(launches(|a| shift(a, 50, 50)), 1);
    assert_eq!(launches(|a| shift(a, 50, 0)), 1);
    assert_eq!(launches(|a| shift(a, 50, 49)), 0);
}

#[test]
fn red_and_black() {
    #[offload]
    fn stepped(a: &mut [u32], n: usize) {
        for colour in 0..2 {
            for j in 1..n - 1 {
                for i in (1 + (j + colour) % 2..n - 1).step_by(2) {
                    let k = j * n + i;
                    a[k] = (a[k - 1] + a[k + 1] + a[k - n] + a[k + n]) / 4;
                }
            }
        }
    }
    #[offload]
    fn guarded(a: &mut [u32], n: usize, colour: usize, colours: usize) {
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                if (i + j) % colours == colour {
                    a[j * n + i] = (a[j * n + i - 1] + a[(j + 1) * n + i]) / 2;
                }
            }
        }
    }
    for n in [16, 17] {
        assert_eq!(launches(|a| stepped(a, n)), 2);
        assert_eq!(launches(|a| guarded(a, n, 1, 2)), 1);
        assert_eq!(launches(|a| guarded(a, n, 0, 1)), 0);
    }
}

#[test]
fn butterflies() {
    #[offload]
    fn by_division(a: &mut [u32], n: usize) {
        for stage in 0..n.trailing_zeros() {
            let half = 1 << stage;
            for t in 0..n / 2 {
                let i = t / half * 2 * half + t % half;
                (a[i], a[i + half]) = (a[i] ^ a[i + half], a[i]);
            }
        }
    }
    #[offload]
    fn by_masks(a: &mut [u32], n: usize, shift: u32, mask: usize, half: usize) {
        for t in 0..n / 2 {
            let i = (t >> shift << (shift + 1)) | (t & mask);
            a.swap(i, i | half);
        }
    }
    #[offload]
    fn by_blocks(a: &mut [u32], n: usize, len: usize, half: usize) {
        for start in (0..n).step_by(len) {
            for k in 0..half {
                a.swap(start + k, start + k + half);
            }
        }
    }
    #[offload]
    fn bitonic(a: &mut [u32], n: usize, bit: usize) {
        for i in 0..n {
            let partner = i ^ bit;
            if partner > i && a[i] > a[partner] {
                a.swap(i, partner);
            }
        }
    }
    assert_eq!(launches(|a| by_division(a, 1024)), 10);
    assert_eq!(launches(|a| by_masks(a, 1024, 3, 7, 8)), 1);
    assert_eq!(launches(|a| by_masks(a, 1024, 3, 3, 8)), 0);
    assert_eq!(launches(|a| by_blocks(a, 1020, 6, 3)), 1);
    assert_eq!(launches(|a| by_blocks(a, 1020, 5, 3)), 0);
    assert_eq!(launches(|a| bitonic(a, 1024, 16)), 1);
}

#[test]
fn mixed_radices() {
    #[offload]
    fn stockham(a: &mut [u32], n: usize, radix: usize, done: usize, span: usize) {
        for t in 0..n / radix {
            for r in 0..radix {
                a[t / done * span + t % done + r * done] = (t + r) as u32;
            }
        }
    }
    #[offload]
    fn rotate_axes(a: &mut [u32], nx: usize, ny: usize, nz: usize) {
        for k in 0..nx * ny * nz {
            let (x, y, z) = (k % nx, k / nx % ny, k / (nx * ny));
            a[(x * nz + z) * ny + y] = k as u32;
        }
    }
    assert_eq!(launches(|a| stockham(a, 3000, 5, 12, 60)), 1);
    assert_eq!(launches(|a| stockham(a, 3000, 5, 12, 59)), 0);
    assert_eq!(launches(|a| rotate_axes(a, 7, 12, 10)), 1);
}

const CX: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const CY: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const OPPOSITE: [usize; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];

#[test]
fn lattice_streaming() {
    #[offload]
    fn in_place(f: &mut [u32], nx: usize, ny: usize, cells: usize) {
        for y in 0..ny {
            for x in 0..nx {
                let neighbour = |q: usize| {
                    let row = (y as isize + CY[q]).rem_euclid(ny as isize) as usize;
                    row * nx + ((x + nx) as isize + CX[q]) as usize % nx
                };
                let arriving: [u32; 9] =
                    std::array::from_fn(|q| f[OPPOSITE[q] * cells + neighbour(OPPOSITE[q])]);
                for q in 0..9 {
                    f[q * cells + neighbour(q)] = arriving[q];
                }
            }
        }
    }
    #[offload]
    fn bounced(f: &mut [u32], nx: usize, ny: usize) {
        for y in 0..ny {
            for x in 0..nx {
                for q in 0..9 {
                    let (tx, ty) = (x as isize + CX[q], y as isize + CY[q]);
                    if tx < 0 || ty < 0 || tx >= nx as isize || ty >= ny as isize {
                        f[(OPPOSITE[q] * ny + y) * nx + x] = 1;
                    } else {
                        f[(q * ny + ty as usize) * nx + tx as usize] = x as u32;
                    }
                }
            }
        }
    }
    #[offload]
    fn branched(f: &mut [u32], nx: usize, ny: usize, last: usize) {
        for y in 0..ny {
            let mut north = y + 1;
            if north == ny {
                north = 0;
            }
            for x in 0..nx {
                let west = if x > 0 { x - 1 } else { last };
                f[north * nx + west] = (x + y) as u32;
            }
        }
    }
    assert_eq!(launches(|f| in_place(f, 13, 11, 143)), 1);
    assert_eq!(launches(|f| in_place(f, 13, 11, 142)), 4);
    assert_eq!(launches(|f| bounced(f, 13, 11)), 1);
    assert_eq!(launches(|f| branched(f, 13, 11, 12)), 1);
    assert_eq!(launches(|f| branched(f, 13, 11, 13)), 0);
}

#[test]
fn wrapping_indices() {
    #[offload]
    fn narrowed(a: &mut [u32], n: usize) {
        for i in 0..n {
            a[i as u8 as usize] = i as u32;
        }
    }
    #[offload]
    fn strided(a: &mut [u32], n: usize, stride: usize) {
        for i in 0..n {
            a[i.wrapping_mul(stride).wrapping_add(100)] = i as u32;
        }
    }
    assert_eq!(launches(|a| narrowed(a, 256)), 1);
    assert_eq!(launches(|a| narrowed(a, 257)), 0);
    assert_eq!(launches(|a| strided(a, 100, usize::MAX)), 1);
    assert_eq!(launches(|a| strided(a, 100, 0)), 0);
}

#[offload(routine)]
fn folded(i: usize, n: usize) -> usize {
    if i >= n {
        return i - n;
    }
    i + n
}

#[test]
fn routines_in_indices() {
    #[offload]
    fn exchange(a: &mut [u32], count: usize, n: usize) {
        for i in 0..count {
            a[folded(i, n)] = i as u32;
        }
    }
    assert_eq!(launches(|a| exchange(a, 100, 50)), 1);
    assert_eq!(launches(|a| exchange(a, 101, 50)), 0);
}

#[test]
fn sub_slices_confine_any_index() {
    #[offload]
    fn shuffle_rows(a: &mut [u32], n: usize) {
        for row in a.chunks_exact_mut(n) {
            let mut i = 1;
            while i < n {
                row.swap(i, row[i] as usize % n);
                i += 1;
            }
        }
    }
    assert_eq!(launches(|a| shuffle_rows(a, 100)), 1);
}

#[test]
fn fields_are_apart() {
    #[offload]
    fn pass_on(cells: &mut [[u32; 2]], from: usize) {
        for i in 1..cells.len() {
            cells[i][0] = cells[i - 1][from];
        }
    }
    assert_eq!(launches(|a| pass_on(a.as_chunks_mut().0, 1)), 1);
    assert_eq!(launches(|a| pass_on(a.as_chunks_mut().0, 0)), 0);
}

#[test]
fn running_indices() {
    #[offload]
    fn compact(a: &mut [u32], rows: usize, n: usize, pitch: usize) {
        for row in 0..rows {
            let mut k = row * pitch;
            for i in 0..n {
                if (row + i) % 3 > 0 {
                    a[k] = a[k] * 3 + i as u32;
                    k += 1;
                }
            }
            a[k] ^= 1;
        }
    }
    assert_eq!(launches(|a| compact(a, 9, 7, 8)), 1);
    assert_eq!(launches(|a| compact(a, 9, 7, 7)), 0);

    #[offload]
    fn sweep(a: &mut [u32], starts: usize, stride: usize) {
        for first in 0..starts {
            let mut k = first;
            while k < a.len() {
                a[k] = a[k] * 3 + first as u32;
                k += stride;
            }
        }
    }
    assert_eq!(launches(|a| sweep(a, 7, 7)), 1);
    assert_eq!(launches(|a| sweep(a, 8, 7)), 0);
}

#[test]
fn a_counter_that_runs_down_stays_in_its_row_unless_it_can_wrap() {
    #[offload]
    fn sort(a: &mut [u32], rows: usize, n: u8, step: u8) {
        for row in 0..rows {
            for first in 1..n {
                let at = |j: u8| row * n as usize + j as usize;
                let (x, mut j) = (a[at(first)], first);
                while j > 0 && a[at(j - 1)] > x {
                    a[at(j)] = a[at(j - 1)];
                    j = j.wrapping_sub(step);
                }
                a[at(j)] = x;
            }
        }
    }
    assert_eq!(launches(|a| sort(a, 9, 7, 1)), 1);
    assert_eq!(launches(|a| sort(a, 9, 7, 3)), 0);
}

#[test]
fn tiles_that_are_cut_at_the_edge() {
    #[offload]
    fn mark(a: &mut [u32], n: usize, pitch: usize) {
        for jj in (0..n).step_by(4) {
            for ii in (0..n).step_by(4) {
                for j in jj..(jj + 4).min(n) {
                    for i in ii..n.min(ii + 4) {
                        a[i * pitch + j] = 3 * a[i * pitch + j] + jj as u32;
                    }
                }
            }
        }
    }
    assert_eq!(launches(|a| mark(a, 9, 9)), 1);
    assert_eq!(launches(|a| mark(a, 9, 8)), 0);
}

/// Eliminating these variables one by one makes millions of constraints.
#[test]
fn a_tangled_index_is_given_up_on() {
    #[offload]
    fn mark(a: &mut [u32], n: usize, m: usize) {
        for j in 0..n {
            for i in j % 2..m {
                if (i + j) % 2 == 1 {
                    a[(j * 64) as u8 as usize % (n * m) + i * 2 % m] = j as u32;
                }
            }
        }
    }
    assert_eq!(launches(|a| mark(a, 30, 5)), 30);
}

#[test]
fn sums_into_fewer_elements_run_in_parallel_too() {
    #[offload]
    fn wrap(a: &mut [u32], n: usize, m: usize) {
        for i in 0..n {
            a[i % m] += i as u32;
        }
    }
    assert_eq!([launches(|a| wrap(a, 99, 100)), launches(|a| wrap(a, 99, 7))], [1, 3]);
}

#[test]
fn loops_side_by_side_are_joined_only_if_their_counts_are_equal() {
    #[offload]
    fn fill(a: &mut [u32], rows: usize, n: usize, m: usize) {
        for j in 0..rows {
            for i in 0..n {
                a[j * 64 + i] = 1;
            }
            for k in 0..rows {
                for i in 0..m {
                    a[j * 64 + i] += (k * i) as u32;
                }
            }
        }
    }
    #[offload]
    fn sweep(a: &mut [u32], rows: usize, n: usize, m: usize) {
        for j in 1..rows {
            for i in 0..n {
                a[j * 64 + i] += a[(j - 1) * 64 + i];
            }
            for i in 0..m {
                a[j * 64 + i] ^= a[(j - 1) * 64 + i];
            }
        }
    }
    for (n, m) in [(9, 9), (0, 9), (9, 0), (4, 9), (0, 0)] {
        assert_eq!(launches(|a| fill(a, 7, n, m)), 1);
        assert!(launches(|a| sweep(a, 7, n, m)) > 0 || n + m == 0);
    }
}
