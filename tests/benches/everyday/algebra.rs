//! PolyBench's data mining, BLAS and linear algebra kernels, from their definitions and in their usual loop order.

use crate::Row;
use hetdsl::offload;

const ALPHA: f64 = 1.5;
const BETA: f64 = 1.2;

pub const ROWS: &[Row] = &[
    Row {
        name: "correlation",
        size: 600,
        lens: |n| [n * n, n * n, n, n, 0],
        run: |[a, b, c, d, _], n| correlation(a, b, c, d, n),
    },
    Row {
        name: "covariance",
        size: 600,
        lens: |n| [n * n, n * n, n, 0, 0],
        run: |[a, b, c, ..], n| covariance(a, b, c, n),
    },
    Row {
        name: "gemm",
        size: 800,
        lens: |n| [n * n, n * n, n * n, 0, 0],
        run: |[a, b, c, ..], n| gemm(a, b, c, n),
    },
    Row {
        name: "gemver",
        size: 3000,
        lens: |n| [n * n, 4 * n, n, n, n],
        run: |[a, b, c, d, e], n| gemver(a, b, c, d, e, n),
    },
    Row {
        name: "gesummv",
        size: 3000,
        lens: |n| [n * n, n * n, n, n, n],
        run: |[a, b, c, d, e], n| gesummv(a, b, c, d, e, n),
    },
    Row {
        name: "symm",
        size: 600,
        lens: |n| [n * n, n * n, n * n, 0, 0],
        run: |[a, b, c, ..], n| symm(a, b, c, n),
    },
    Row {
        name: "syr2k",
        size: 600,
        lens: |n| [n * n, n * n, n * n, 0, 0],
        run: |[a, b, c, ..], n| syr2k(a, b, c, n),
    },
    Row { name: "syrk", size: 600, lens: |n| [n * n, n * n, 0, 0, 0], run: |[a, c, ..], n| syrk(a, c, n) },
    Row { name: "trmm", size: 600, lens: |n| [n * n, n * n, 0, 0, 0], run: |[a, b, ..], n| trmm(a, b, n) },
    Row {
        name: "2mm",
        size: 500,
        lens: |n| [n * n; 5],
        run: |[a, b, c, d, e], n| two_products(a, b, c, d, e, n),
    },
    Row {
        name: "3mm",
        size: 500,
        lens: |n| [n * n; 5],
        run: |[a, b, c, d, e], n| three_products(a, b, c, d, e, n),
    },
    Row {
        name: "atax",
        size: 3000,
        lens: |n| [n * n, n, n, n, 0],
        run: |[a, b, c, d, _], n| atax(a, b, c, d, n),
    },
    Row {
        name: "bicg",
        size: 3000,
        lens: |n| [n * n, n, n, n, n],
        run: |[a, b, c, d, e], n| bicg(a, b, c, d, e, n),
    },
    Row {
        name: "doitgen",
        size: 120,
        lens: |n| [n * n * n, n * n, n, 0, 0],
        run: |[a, b, c, ..], n| doitgen(a, b, c, n),
    },
    Row {
        name: "mvt",
        size: 3000,
        lens: |n| [n * n, n, n, n, n],
        run: |[a, b, c, d, e], n| mvt(a, b, c, d, e, n),
    },
];

#[offload]
fn column_means(data: &[f64], mean: &mut [f64], n: usize) {
    for j in 0..n {
        mean[j] = 0.0;
        for i in 0..n {
            mean[j] += data[i * n + j];
        }
        mean[j] /= n as f64;
    }
}

#[offload]
fn correlation(data: &mut [f64], corr: &mut [f64], mean: &mut [f64], spread: &mut [f64], n: usize) {
    column_means(data, mean, n);
    for j in 0..n {
        spread[j] = 0.0;
        for i in 0..n {
            spread[j] += (data[i * n + j] - mean[j]).powi(2);
        }
        spread[j] = (spread[j] / n as f64).sqrt();
        spread[j] = if spread[j] <= 0.1 { 1.0 } else { spread[j] };
    }
    for i in 0..n {
        for j in 0..n {
            data[i * n + j] -= mean[j];
            data[i * n + j] /= (n as f64).sqrt() * spread[j];
        }
    }
    for i in 0..n {
        corr[i * n + i] = 1.0;
        for j in i + 1..n {
            corr[i * n + j] = 0.0;
            for k in 0..n {
                corr[i * n + j] += data[k * n + i] * data[k * n + j];
            }
            corr[j * n + i] = corr[i * n + j];
        }
    }
}

#[offload]
fn covariance(data: &mut [f64], cov: &mut [f64], mean: &mut [f64], n: usize) {
    column_means(data, mean, n);
    for i in 0..n {
        for j in 0..n {
            data[i * n + j] -= mean[j];
        }
    }
    for i in 0..n {
        for j in i..n {
            cov[i * n + j] = 0.0;
            for k in 0..n {
                cov[i * n + j] += data[k * n + i] * data[k * n + j];
            }
            cov[i * n + j] /= n as f64 - 1.0;
            cov[j * n + i] = cov[i * n + j];
        }
    }
}

#[offload]
fn gemm(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] *= BETA;
        }
        for k in 0..n {
            for j in 0..n {
                c[i * n + j] += ALPHA * a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[offload]
fn gemver(a: &mut [f64], vectors: &[f64], w: &mut [f64], x: &mut [f64], y: &[f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            a[i * n + j] += vectors[i] * vectors[n + j] + vectors[2 * n + i] * vectors[3 * n + j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x[i] += BETA * a[j * n + i] * y[j];
        }
    }
    for i in 0..n {
        x[i] += vectors[i];
    }
    for i in 0..n {
        for j in 0..n {
            w[i] += ALPHA * a[i * n + j] * x[j];
        }
    }
}

#[offload]
fn gesummv(a: &[f64], b: &[f64], part: &mut [f64], x: &[f64], y: &mut [f64], n: usize) {
    for i in 0..n {
        part[i] = 0.0;
        y[i] = 0.0;
        for j in 0..n {
            part[i] += a[i * n + j] * x[j];
            y[i] += b[i * n + j] * x[j];
        }
        y[i] = ALPHA * part[i] + BETA * y[i];
    }
}

#[offload]
fn symm(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut below = 0.0;
            for k in 0..i {
                c[k * n + j] += ALPHA * b[i * n + j] * a[i * n + k];
                below += b[k * n + j] * a[i * n + k];
            }
            c[i * n + j] = BETA * c[i * n + j] + ALPHA * b[i * n + j] * a[i * n + i] + ALPHA * below;
        }
    }
}

#[offload]
fn syr2k(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] *= BETA;
        }
        for k in 0..n {
            for j in 0..=i {
                c[i * n + j] += a[j * n + k] * ALPHA * b[i * n + k] + b[j * n + k] * ALPHA * a[i * n + k];
            }
        }
    }
}

#[offload]
fn syrk(a: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] *= BETA;
        }
        for k in 0..n {
            for j in 0..=i {
                c[i * n + j] += ALPHA * a[i * n + k] * a[j * n + k];
            }
        }
    }
}

#[offload]
fn trmm(a: &[f64], b: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            for k in i + 1..n {
                b[i * n + j] += a[k * n + i] * b[k * n + j];
            }
            b[i * n + j] *= ALPHA;
        }
    }
}

/// `c = scale * a b + kept * c`
#[offload]
fn product(a: &[f64], b: &[f64], c: &mut [f64], scale: f64, kept: f64, n: usize) {
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] *= kept;
            for k in 0..n {
                c[i * n + j] += scale * a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[offload]
fn two_products(a: &[f64], b: &[f64], c: &[f64], d: &mut [f64], between: &mut [f64], n: usize) {
    product(a, b, between, ALPHA, 0.0, n);
    product(between, c, d, 1.0, BETA, n);
}

#[offload]
fn three_products(a: &[f64], b: &[f64], left: &mut [f64], right: &mut [f64], out: &mut [f64], n: usize) {
    product(a, b, left, 1.0, 0.0, n);
    product(b, a, right, 1.0, 0.0, n);
    product(left, right, out, 1.0, 0.0, n);
}

#[offload]
fn atax(a: &[f64], x: &[f64], y: &mut [f64], ax: &mut [f64], n: usize) {
    for i in 0..n {
        y[i] = 0.0;
    }
    for i in 0..n {
        ax[i] = 0.0;
        for j in 0..n {
            ax[i] += a[i * n + j] * x[j];
        }
        for j in 0..n {
            y[j] += a[i * n + j] * ax[i];
        }
    }
}

#[offload]
fn bicg(a: &[f64], s: &mut [f64], q: &mut [f64], p: &[f64], r: &[f64], n: usize) {
    for i in 0..n {
        s[i] = 0.0;
    }
    for i in 0..n {
        q[i] = 0.0;
        for j in 0..n {
            s[j] += r[i] * a[i * n + j];
            q[i] += a[i * n + j] * p[j];
        }
    }
}

#[offload]
fn doitgen(a: &mut [f64], c: &[f64], sum: &mut [f64], n: usize) {
    for r in 0..n {
        for q in 0..n {
            for p in 0..n {
                sum[p] = 0.0;
                for s in 0..n {
                    sum[p] += a[(r * n + q) * n + s] * c[s * n + p];
                }
            }
            for p in 0..n {
                a[(r * n + q) * n + p] = sum[p];
            }
        }
    }
}

#[offload]
fn mvt(a: &[f64], x1: &mut [f64], x2: &mut [f64], y1: &[f64], y2: &[f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            x1[i] += a[i * n + j] * y1[j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x2[i] += a[j * n + i] * y2[j];
        }
    }
}
