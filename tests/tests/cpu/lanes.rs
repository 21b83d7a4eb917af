//! Each kernel takes another path through the lane compiler. Sizes leave a scalar remainder.

use crate::{agree, device, floats, noise};
use hetdsl::{Complex, Real, offload};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, ShapeBuilder};

#[offload]
fn wander(starts: &[u32], steps: &mut [u32]) -> u32 {
    let mut total = 0;
    for (i, out) in steps.iter_mut().enumerate() {
        if i % 7 == 3 {
            continue;
        }
        let mut x = starts[i] + 1;
        'outer: for round in 0..starts[i] % 5 {
            while x != 1 {
                x = if x % 2 == 0 { x / 2 } else { 3 * x + 1 };
                *out += 1;
                if x == 40 + round {
                    continue 'outer;
                } else if x > 2000 {
                    break 'outer;
                }
            }
        }
        total += loop {
            x += starts[x as usize % starts.len()] + 1;
            if x % 3 == 0 {
                break x;
            }
        };
    }
    total
}

#[test]
fn lanes_leave_loops_one_by_one() {
    agree(|| {
        let mut steps = vec![2; 203];
        (wander(&noise(203, 99), &mut steps), steps)
    });
}

const SHIFTS: [(isize, isize); 5] = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)];

#[offload(routine)]
fn rotate(f: &[f32; 5]) -> [f32; 5] {
    [f[1], f[2] - f[0], f[3], f[4] * 0.3, f[0]]
}

#[offload]
fn stream(from: &[f32], solid: &[bool], to: &mut [f32], nx: usize, ny: usize) {
    for y in 0..ny {
        for x in 0..nx {
            let mut f = [0.0; 5];
            for q in 0..5 {
                let (sx, sy) = (x as isize - SHIFTS[q].0, y as isize - SHIFTS[q].1);
                let outside = sx < 0 || sx >= nx as isize || sy < 0 || ny as isize <= sy;
                f[q] = if outside || solid[sy as usize * nx + sx as usize] {
                    -from[y * nx + x]
                } else {
                    from[(q * ny + sy as usize) * nx + sx as usize]
                };
                f[4 - q] += 0.25;
            }
            let f = rotate(&f);
            if !solid[y * nx + x] {
                for q in 0..5 {
                    to[(q * ny + y) * nx + x] = f[q];
                }
            }
        }
    }
}

#[test]
fn local_arrays_and_walls() {
    let (nx, ny) = (101, 4);
    let solid: Vec<_> = noise(nx * ny, 40).iter().map(|&value| value == 0).collect();
    agree(|| {
        let mut to = vec![9.0; 5 * nx * ny];
        stream(&floats(5 * nx * ny), &solid, &mut to, nx, ny);
        to
    });
}

#[offload]
fn wrap(a: &[f32], out: &mut [f32], period: usize) {
    let n = out.len();
    for i in 0..n {
        let at = |shift: usize| a[(i + shift) % period];
        let before = if i == 0 { n - 1 } else { i - 1 };
        let byte = (i + 230) as u8 as usize;
        out[i] += at(1) - at(period - 1) * a[before] + a[i.min(70)] / 3.0 + a[byte] * a[i.saturating_sub(40)];
    }
}

#[test]
fn indices_that_fold_back() {
    for period in [1, 7, 31, 32, 62, 150] {
        agree(|| {
            let mut out = floats(150);
            wrap(&floats(256), &mut out, period);
            out
        });
    }
}

#[offload]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Atom {
    kind: u8,
    at: [f32; 2],
    charge: f64,
}

#[offload]
impl Atom {
    fn position(&self) -> &[f32; 2] {
        &self.at
    }

    fn nudge(&mut self, by: f32) {
        self.at[1] += by;
    }
}

#[offload]
fn pairs(atoms: &[Atom], forces: &mut [[f32; 2]]) -> (u32, f64) {
    let (mut near, mut charge) = (0, 0.0);
    for i in 0..atoms.len() {
        let (mut me, mut force) = (atoms[i], [0.0; 2]);
        for (j, other) in atoms.iter().enumerate() {
            if i == j || me.kind == other.kind {
                continue;
            }
            let (dx, dy) = (me.at[0] - other.at[0], me.at[1] - other.at[1]);
            let r2 = dx * dx + dy * dy + 0.5;
            if r2 < 6.0 {
                force[0] += dx / r2.sqrt();
                force[1] += dy / r2.sqrt();
                me.nudge(0.01);
                near += 1;
                charge -= me.charge * other.charge;
            }
        }
        forces[i][0] += force[0];
        forces[i][1] = force[1];
    }
    (near, charge)
}

#[offload]
fn heights(atoms: &[Atom], out: &mut [f32]) {
    for i in 0..atoms.len() {
        let me = atoms[i];
        let at = me.position();
        let mut sum = 0.0;
        for j in 0..atoms.len() {
            sum += atoms[j].at[0] * at[1];
        }
        out[i] = sum;
    }
}

#[test]
fn structs_in_lanes() {
    let values = floats(3 * 75);
    let atom = |v: &[f32]| Atom { kind: v[0] as u8, at: [v[1], v[2]], charge: v[0].into() };
    let atoms: Vec<_> = values.chunks(3).map(atom).collect();
    agree(|| {
        let (mut forces, mut out) = (vec![[1.0; 2]; 75], vec![0.0; 75]);
        heights(&atoms, &mut out);
        (pairs(&atoms, &mut forces), forces, out)
    });
}

#[offload]
fn products<T: Real>(a: &[T], x: &[T], y: &mut [T], z: &mut [Complex<T>]) {
    let n = x.len();
    for j in 0..y.len() {
        let mut sum = T::one();
        for i in 0..n {
            sum -= a[j * n + i] * x[i];
        }
        y[j] = sum + (0..n).map(|i| a[j * n + i]).sum::<T>();
    }
    for (row, out) in a.chunks_exact(n).zip(z.iter_mut()) {
        let mut sum = Complex::new(T::zero(), T::one());
        for (&a, &x) in row.iter().zip(x.iter()) {
            sum += Complex::new(a, x);
        }
        *out = sum;
    }
}

#[test]
fn long_inner_sums() {
    agree(|| {
        let (mut y, mut z) = (vec![0.0; 5], vec![Complex::default(); 5]);
        products(&floats(5 * 171), &floats(171), &mut y, &mut z);
        (y, z)
    });
}

#[offload]
fn smooth(a: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) -> f32 {
    let (rows, columns) = a.dim();
    let mut peak = f32::MIN;
    for j in 0..rows {
        for i in 1..columns {
            out[[j, i]] += a[[j, i]] - a[(j, i - 1)];
            peak = peak.max(out[[j, i]]);
        }
    }
    peak
}

#[test]
fn ndarrays_in_either_order() {
    for (a_order, out_order) in [(false, false), (false, true), (true, false)] {
        let a = Array2::from_shape_vec((3, 70).set_f(a_order), floats(210)).unwrap();
        agree(|| {
            let mut out = Array2::ones((3, 70).set_f(out_order));
            (smooth(a.view(), out.view_mut()), out)
        });
    }
}

#[offload]
fn by_columns(a: &[f32], out: &mut [f32], nx: usize, ny: usize) {
    for x in 0..nx {
        for y in 1..ny {
            out[y * nx + x] = a[y * nx + x] - a[(y - 1) * nx + x];
        }
    }
}

#[test]
fn the_outer_loop_may_be_the_adjacent_one() {
    agree(|| {
        let mut out = vec![0.0; 77 * 900];
        by_columns(&floats(77 * 900), &mut out, 77, 900);
        out
    });
}

#[offload]
fn functions<T: Real>(x: &[T], out: &mut [[T; 6]]) {
    for i in 0..x.len() {
        let (x, (sin, cos)) = (x[i], x[i].sin_cos());
        let size = x.abs() + T::one();
        let turned = Complex::new(T::zero(), cos).exp();
        out[i] = [(-size).exp(), size.ln(), sin + x.sin(), cos, size.powf(cos), turned.im.atan2(turned.re)];
    }
}

#[test]
fn float_functions_do_not_depend_on_the_lane() {
    let mut x: Vec<f64> = floats(32).into_iter().map(|x| f64::from(x) * 1.7).collect();
    x[5] = 1e22;
    // The same arguments again, in the remainder.
    x.extend_from_within(..20);
    let [exact, found] = ["seq", "cpu"].map(|name| {
        let mut out = vec![[0.0; 6]; x.len()];
        device(name).run(|| functions(&x, &mut out));
        out
    });
    assert_eq!(found[..20], found[32..]);
    for (exact, found) in exact.as_flattened().iter().zip(found.as_flattened()) {
        assert!((exact - found).abs() <= 1e-13 * exact.abs(), "{found} is not {exact}");
    }
}

#[offload(routine)]
fn escape<T: Real, const SCALE: u32>((re, im): (T, T), limit: u32) -> Option<u32> {
    let (mut x, mut y) = (re, im);
    for n in 0..limit {
        if x * x + y * y > T::of(4.0) {
            return Some(SCALE * digits(n));
        }
        (x, y) = (x * x - y * y + re, T::of(2.0) * x * y + im);
    }
    None
}

#[offload(routine)]
fn digits(mut n: u32) -> u32 {
    let mut count = 0;
    while n > 0 {
        (n, count) = (n / 2, count + 1);
    }
    count
}

#[offload(routine)]
fn decay(x: f32, rates: &[f32; 2]) -> f32 {
    (-x * rates[0]).exp() + wave(x)
}

#[offload(routine)]
fn wave(x: f32) -> f32 {
    x.sin() * x.cos()
}

#[offload]
fn through_routines(counts: &mut [u32], values: &mut [f32]) {
    for (i, count) in counts.iter_mut().enumerate() {
        if i % 5 != 0 {
            *count = escape::<_, 3>((0.03 * i as f32 - 2.0, 0.2), 20 + i as u32).unwrap_or(digits(*count));
        }
    }
    for value in values.iter_mut() {
        *value = decay(*value, &[0.3, 0.0]) + wave(*value + 1.0);
    }
}

#[test]
fn lanes_go_through_routines() {
    let run = || {
        let (mut counts, mut values) = (noise(100, 1000), floats(32).repeat(2)[..50].to_vec());
        through_routines(&mut counts, &mut values);
        (counts, values)
    };
    agree(|| run().0);
    let [exact, found] = ["seq", "cpu"].map(|name| device(name).run(run).1);
    assert_eq!(found[..18], found[32..]);
    assert!(exact.iter().zip(&found).all(|(exact, found)| (exact - found).abs() < 1e-6));
}

#[offload(routine)]
fn halved(mut x: f32, times: u8) -> f32 {
    for _ in 1..times {
        x = 0.5 * x + 1.0;
    }
    for k in 250..=times {
        x += k as f32;
    }
    x
}

#[offload]
fn ragged_counts(times: &[u32], out: &mut [f32]) {
    for i in 0..out.len() {
        let mut x = halved(i as f32, times[i] as u8);
        for _ in 2..times[i] % 7 {
            x -= 0.25;
        }
        for k in -2..=times[i] as i32 % 5 - 3 {
            x += k as f32;
        }
        out[i] = x;
    }
}

#[test]
fn lanes_leave_counted_loops_apart_even_at_the_greatest_count() {
    for times in [noise(100, 20), (200..300).collect()] {
        agree(|| {
            let mut out = vec![0.0; 100];
            ragged_counts(&times, &mut out);
            out
        });
    }
}

#[test]
fn a_transposition_is_tiled_whichever_side_strides() {
    #[offload]
    fn turn(a: &[f32], b: &mut [f32], c: &mut [f32], rows: usize, columns: usize) {
        for j in 0..rows {
            let bias = a[j];
            for i in 0..columns {
                b[i * rows + j] = a[j * columns + i] + bias;
            }
        }
        for plane in 0..3 {
            for j in 0..rows / 3 {
                for i in 0..columns {
                    c[(plane * (rows / 3) + j) * columns + i] -= b[i * rows + plane * (rows / 3) + j];
                }
            }
        }
    }
    for (rows, columns) in [(700, 515), (67, 4099)] {
        agree(|| {
            let [mut b, mut c] = [(); 2].map(|()| vec![1.0; rows * columns]);
            turn(&floats(rows * columns), &mut b, &mut c, rows, columns);
            (b, c)
        });
    }
}
