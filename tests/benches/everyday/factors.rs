//! PolyBench's solvers and dynamic programs, from their definitions and in their usual loop order.

use crate::Row;
use hetdsl::offload;

pub const ROWS: &[Row] = &[
    Row { name: "cholesky", size: 800, lens: |n| [n * n, 0, 0, 0, 0], run: |[a, ..], n| cholesky(a, n) },
    Row { name: "durbin", size: 4000, lens: |n| [n, n, n, 0, 0], run: |[r, y, z, ..], n| durbin(r, y, z, n) },
    Row {
        name: "gramschmidt",
        size: 600,
        lens: |n| [n * n, n * n, n * n, 0, 0],
        run: |[a, q, r, ..], n| gram_schmidt(a, q, r, n),
    },
    Row { name: "lu", size: 800, lens: |n| [n * n, 0, 0, 0, 0], run: |[a, ..], n| lu(a, n) },
    Row {
        name: "ludcmp",
        size: 800,
        lens: |n| [n * n, n, n, n, 0],
        run: |[a, b, x, y, _], n| solve(a, b, x, y, n),
    },
    Row {
        name: "trisolv",
        size: 3000,
        lens: |n| [n * n, n, n, 0, 0],
        run: |[l, b, x, ..], n| substitute(l, b, x, n),
    },
    Row {
        name: "floyd-warshall",
        size: 600,
        lens: |n| [n * n, 0, 0, 0, 0],
        run: |[path, ..], n| floyd_warshall(path, n),
    },
    Row {
        name: "nussinov",
        size: 700,
        lens: |n| [n, n * n, 0, 0, 0],
        run: |[bases, table, ..], n| nussinov(bases, table, n),
    },
];

#[offload]
fn cholesky(a: &mut [f64], n: usize) {
    #[offload(seq)]
    for i in 0..n {
        #[offload(seq)]
        for j in 0..=i {
            #[offload(seq)]
            for k in 0..j {
                a[i * n + j] -= a[i * n + k] * a[j * n + k];
            }
            a[i * n + j] = if j < i { a[i * n + j] / a[j * n + j] } else { a[i * n + i].sqrt() };
        }
    }
}

#[offload]
fn durbin(r: &[f64], y: &mut [f64], z: &mut [f64], n: usize) {
    // The correlations are scaled down, so that their matrix is positive definite.
    let scale = 0.5 / n as f64;
    let (mut alpha, mut beta) = (-scale * r[0], 1.0);
    y[0] = alpha;
    for k in 1..n {
        beta *= 1.0 - alpha * alpha;
        let mut sum = 0.0;
        for i in 0..k {
            sum += r[k - i - 1] * y[i];
        }
        alpha = -scale * (r[k] + sum) / beta;
        for i in 0..k {
            z[i] = y[i] + alpha * y[k - i - 1];
        }
        for i in 0..k {
            y[i] = z[i];
        }
        y[k] = alpha;
    }
}

#[offload]
fn gram_schmidt(a: &mut [f64], q: &mut [f64], r: &mut [f64], n: usize) {
    for k in 0..n {
        let mut squares = 0.0;
        for i in 0..n {
            squares += a[i * n + k] * a[i * n + k];
        }
        r[k * n + k] = f64::sqrt(squares);
        for i in 0..n {
            q[i * n + k] = a[i * n + k] / r[k * n + k];
        }
        for j in k + 1..n {
            r[k * n + j] = 0.0;
            for i in 0..n {
                r[k * n + j] += q[i * n + k] * a[i * n + j];
            }
            for i in 0..n {
                a[i * n + j] -= q[i * n + k] * r[k * n + j];
            }
        }
    }
}

#[offload]
fn lu(a: &mut [f64], n: usize) {
    for i in 0..n {
        #[offload(seq)]
        for j in 0..i {
            #[offload(seq)]
            for k in 0..j {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] /= a[j * n + j];
        }
        for j in i..n {
            for k in 0..i {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
}

#[offload]
fn solve(a: &mut [f64], b: &[f64], x: &mut [f64], y: &mut [f64], n: usize) {
    lu(a, n);
    for i in 0..n {
        let mut rest = b[i];
        for j in 0..i {
            rest -= a[i * n + j] * y[j];
        }
        y[i] = rest;
    }
    for i in (0..n).rev() {
        let mut rest = y[i];
        for j in i + 1..n {
            rest -= a[i * n + j] * x[j];
        }
        x[i] = rest / a[i * n + i];
    }
}

#[offload]
fn substitute(l: &[f64], b: &[f64], x: &mut [f64], n: usize) {
    for i in 0..n {
        let mut rest = b[i];
        for j in 0..i {
            rest -= l[i * n + j] * x[j];
        }
        x[i] = rest / l[i * n + i];
    }
}

/// Row `k` and column `k` do not change in step `k`, which only the lengths' signs show.
#[offload]
fn floyd_warshall(path: &mut [f64], n: usize) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                if i != k && j != k {
                    path[i * n + j] = path[i * n + j].min(path[i * n + k] + path[k * n + j]);
                }
            }
        }
    }
}

#[offload]
fn nussinov(bases: &[f64], table: &mut [f64], n: usize) {
    #[offload(seq)]
    for i in (0..n).rev() {
        #[offload(seq)]
        for j in i + 1..n {
            let is_pair = i + 1 < j && (4.0 * bases[i]) as u8 + (4.0 * bases[j]) as u8 == 3;
            let mut best = table[(i + 1) * n + j - 1] + f64::from(is_pair);
            #[offload(seq)]
            for k in i..j {
                best = best.max(table[i * n + k] + table[(k + 1) * n + j]);
            }
            table[i * n + j] = best;
        }
    }
}
