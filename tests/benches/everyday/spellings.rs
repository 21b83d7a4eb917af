//! A matrix product and Aᵀx, each in every loop order and in several spellings. All should take the same time.

use crate::Row;
use hetdsl::offload;
use ndarray::{Array2, ArrayView2};

macro_rules! product {
    ($name:literal, $run:expr) => {
        Row {
            name: concat!("product/", $name),
            size: 768,
            lens: |n| [n * n, n * n, n * n, 0, 0],
            run: |[a, b, c, ..], n| $run(a, b, c, n),
        }
    };
}

macro_rules! transposed {
    ($name:literal, $run:expr) => {
        Row {
            name: concat!("atx/", $name),
            size: 4096,
            lens: |n| [n * n, n, n, 0, 0],
            run: |[a, x, y, ..], n| $run(a, x, y, n),
        }
    };
}

pub const ROWS: &[Row] = &[
    product!("local", in_a_local),
    product!("ijk", ijk),
    product!("ikj", ikj),
    product!("jik", jik),
    product!("jki", jki),
    product!("kij", kij),
    product!("kji", kji),
    product!("chains", by_chains),
    product!("rows", by_rows),
    product!("ndarray", by_ndarray),
    transposed!("local", columns_in_a_local),
    transposed!("ji", columns),
    transposed!("ij", rows),
    transposed!("chains", rows_by_chains),
];

macro_rules! in_memory {
    ($($name:ident: [$i:ident $j:ident $k:ident] $outer:ident $middle:ident $inner:ident;)*) => {$(
        #[offload]
        fn $name(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
            for $outer in 0..n {
                for $middle in 0..n {
                    for $inner in 0..n {
                        c[$i * n + $j] += a[$i * n + $k] * b[$k * n + $j];
                    }
                }
            }
        }
    )*};
}

in_memory! {
    ijk: [i j k] i j k;
    ikj: [i j k] i k j;
    jik: [i j k] j i k;
    jki: [i j k] j k i;
    kij: [i j k] k i j;
    kji: [i j k] k j i;
}

#[offload]
fn in_a_local(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] += sum;
        }
    }
}

#[offload]
fn by_chains(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    c.chunks_exact_mut(n).zip(a.chunks_exact(n)).for_each(|(out, row)| {
        for (j, out) in out.iter_mut().enumerate() {
            *out += row.iter().zip(b.chunks_exact(n)).map(|(a, b)| a * b[j]).sum::<f64>();
        }
    });
}

#[offload]
fn by_rows(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for (out, row) in c.chunks_mut(n).zip(a.chunks(n)) {
        for (a, b) in row.iter().zip(b.chunks(n)) {
            for (out, b) in out.iter_mut().zip(b) {
                *out += a * b;
            }
        }
    }
}

/// Its time includes the transfers, since an ndarray is host memory.
fn by_ndarray(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    #[offload]
    fn multiply(a: ArrayView2<f64>, b: ArrayView2<f64>, c: &mut Array2<f64>) {
        for ((i, j), out) in c.indexed_iter_mut() {
            *out += a.row(i).dot(&b.column(j));
        }
    }
    let matrix = |elements| ArrayView2::from_shape((n, n), elements).expect("it is square");
    let mut out = matrix(&*c).to_owned();
    multiply(matrix(a), matrix(b), &mut out);
    c.iter_mut().zip(out).for_each(|(c, out)| *c = out);
}

#[offload]
fn columns_in_a_local(a: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    for j in 0..n {
        y[j] += (0..n).map(|i| a[i * n + j] * x[i]).sum::<f64>();
    }
}

#[offload]
fn columns(a: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    for j in 0..n {
        for i in 0..n {
            y[j] += a[i * n + j] * x[i];
        }
    }
}

#[offload]
fn rows(a: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            y[j] += a[i * n + j] * x[i];
        }
    }
}

#[offload]
fn rows_by_chains(a: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    for (row, x) in a.chunks_exact(n).zip(x) {
        y.iter_mut().zip(row).for_each(|(y, a)| *y += a * x);
    }
}
