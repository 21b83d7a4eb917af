//! PolyBench's stencils and its image filter, from their definitions and in their usual loop order.

use crate::Row;
use hetdsl::offload;

const STEPS: usize = 20;

pub const ROWS: &[Row] = &[
    Row {
        name: "deriche",
        size: 3000,
        lens: |n| [n * n, n * n, n * n, 0, 0],
        run: |[a, b, c, ..], n| deriche(a, b, c, n),
    },
    Row {
        name: "adi",
        size: 700,
        lens: |n| [n * n, n * n, n * n, n * n, 0],
        run: |[u, v, p, q, _], n| adi(u, v, p, q, n),
    },
    Row {
        name: "fdtd-2d",
        size: 1500,
        lens: |n| [n * n, n * n, n * n, 0, 0],
        run: |[x, y, z, ..], n| fdtd(x, y, z, n),
    },
    Row {
        name: "heat-3d",
        size: 120,
        lens: |n| [n * n * n, n * n * n, 0, 0, 0],
        run: |[a, b, ..], n| heat(a, b, n),
    },
    Row {
        name: "jacobi-1d",
        size: 2_000_000,
        lens: |n| [n, n, 0, 0, 0],
        run: |[a, b, ..], n| jacobi_1d(a, b, n),
    },
    Row {
        name: "jacobi-2d",
        size: 1500,
        lens: |n| [n * n, n * n, 0, 0, 0],
        run: |[a, b, ..], n| jacobi_2d(a, b, n),
    },
    Row { name: "seidel-2d", size: 700, lens: |n| [n * n, 0, 0, 0, 0], run: |[a, ..], n| seidel(a, n) },
];

/// A recursive filter each way along the rows, and then along the columns.
#[offload]
fn deriche(image: &mut [f64], forward: &mut [f64], backward: &mut [f64], n: usize) {
    const WEIGHTS: [f64; 6] = [0.11, -0.08, 0.14, -0.07, 0.84, -0.61];
    let [a1, a2, a3, a4, b1, b2] = WEIGHTS;
    for (across, along) in [(n, 1), (1, n)] {
        for i in 0..n {
            let (mut x1, mut y1, mut y2) = (0.0, 0.0, 0.0);
            for j in 0..n {
                let k = i * across + j * along;
                forward[k] = a1 * image[k] + a2 * x1 + b1 * y1 + b2 * y2;
                (x1, y2, y1) = (image[k], y1, forward[k]);
            }
        }
        for i in 0..n {
            let (mut x1, mut x2, mut y1, mut y2) = (0.0, 0.0, 0.0, 0.0);
            for j in (0..n).rev() {
                let k = i * across + j * along;
                backward[k] = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;
                (x2, x1, y2, y1) = (x1, image[k], y1, backward[k]);
            }
        }
        for i in 0..n {
            for j in 0..n {
                image[i * n + j] = forward[i * n + j] + backward[i * n + j];
            }
        }
    }
}

/// Solves a tridiagonal system along each inner line of `to`, from the lines of `from` round it.
#[offload]
fn sweep(
    from: &[f64],
    to: &mut [f64],
    p: &mut [f64],
    q: &mut [f64],
    (across, along): (usize, usize),
    n: usize,
) {
    let (side, middle) = (-0.25, 1.5);
    for i in 1..n - 1 {
        to[i * across] = 1.0;
        p[i * n] = 0.0;
        q[i * n] = 1.0;
        for j in 1..n - 1 {
            let (k, pivot) = (i * across + j * along, side * p[i * n + j - 1] + middle);
            p[i * n + j] = -side / pivot;
            q[i * n + j] =
                (0.5 * from[k] - side * (from[k - across] + from[k + across] + q[i * n + j - 1])) / pivot;
        }
        to[i * across + (n - 1) * along] = 1.0;
        for j in (1..n - 1).rev() {
            to[i * across + j * along] = p[i * n + j] * to[i * across + (j + 1) * along] + q[i * n + j];
        }
    }
}

#[offload]
fn adi(u: &mut [f64], v: &mut [f64], p: &mut [f64], q: &mut [f64], n: usize) {
    for _ in 0..STEPS {
        sweep(u, v, p, q, (1, n), n);
        sweep(v, u, p, q, (n, 1), n);
    }
}

#[offload]
fn fdtd(ex: &mut [f64], ey: &mut [f64], hz: &mut [f64], n: usize) {
    for step in 0..STEPS {
        for j in 0..n {
            ey[j] = step as f64;
        }
        for i in 1..n {
            for j in 0..n {
                ey[i * n + j] -= 0.5 * (hz[i * n + j] - hz[(i - 1) * n + j]);
            }
        }
        for i in 0..n {
            for j in 1..n {
                ex[i * n + j] -= 0.5 * (hz[i * n + j] - hz[i * n + j - 1]);
            }
        }
        for i in 0..n - 1 {
            for j in 0..n - 1 {
                hz[i * n + j] -=
                    0.7 * (ex[i * n + j + 1] - ex[i * n + j] + ey[(i + 1) * n + j] - ey[i * n + j]);
            }
        }
    }
}

#[offload]
fn diffuse(from: &[f64], to: &mut [f64], n: usize) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            for k in 1..n - 1 {
                let at = (i * n + j) * n + k;
                let curve = |step: usize| 0.125 * (from[at + step] - 2.0 * from[at] + from[at - step]);
                to[at] = curve(n * n) + curve(n) + curve(1) + from[at];
            }
        }
    }
}

#[offload]
fn heat(a: &mut [f64], b: &mut [f64], n: usize) {
    for _ in 0..STEPS {
        diffuse(a, b, n);
        diffuse(b, a, n);
    }
}

#[offload]
fn jacobi_1d(a: &mut [f64], b: &mut [f64], n: usize) {
    for _ in 0..STEPS {
        for i in 1..n - 1 {
            b[i] = 0.33333 * (a[i - 1] + a[i] + a[i + 1]);
        }
        for i in 1..n - 1 {
            a[i] = 0.33333 * (b[i - 1] + b[i] + b[i + 1]);
        }
    }
}

#[offload]
fn jacobi_2d(a: &mut [f64], b: &mut [f64], n: usize) {
    for _ in 0..STEPS {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let k = i * n + j;
                b[k] = 0.2 * (a[k] + a[k - 1] + a[k + 1] + a[k + n] + a[k - n]);
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let k = i * n + j;
                a[k] = 0.2 * (b[k] + b[k - 1] + b[k + 1] + b[k + n] + b[k - n]);
            }
        }
    }
}

#[offload]
fn seidel(a: &mut [f64], n: usize) {
    #[offload(seq)]
    for _ in 0..STEPS {
        #[offload(seq)]
        for i in 1..n - 1 {
            #[offload(seq)]
            for j in 1..n - 1 {
                let row = |k: usize| a[k - 1] + a[k] + a[k + 1];
                a[i * n + j] = (row((i - 1) * n + j) + row(i * n + j) + row((i + 1) * n + j)) / 9.0;
            }
        }
    }
}
