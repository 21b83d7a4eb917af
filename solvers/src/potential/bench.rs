//! The boundary elements' row of the comparison: one product with the default problem's matrix in `f64`.

use super::matrix::{Matrix, Storage};
use super::twin::{self, Twin};
use super::{Problem, algebra};
use crate::Result;
use crate::compare::case::{Case, Setup, Versions, Work, difference};
use crate::compare::lines;
use hetdsl::Buffer;
use rayon::prelude::*;
use std::rc::Rc;

fn with_rayon(a: &[f64], x: &[f64], y: &mut [f64]) {
    y.par_iter_mut().zip(a.par_chunks(x.len())).for_each(|(y, row)| {
        *y = row.iter().zip(x).map(|(a, x)| a * x).sum();
    });
}

pub fn versions(setup: &Setup) -> Result<Versions> {
    let (n, bytes) = (setup.size, 8.0 * (setup.size as f64).powi(2));
    setup.require_memory(&[bytes], &[])?;
    let elements = Problem::default().mesh(n)?.elements();
    let matrix = Matrix::assemble(&elements, 0.0, Storage::Blocks(n), None);
    let (x, a) = (Rc::new(matrix.right_side()), Rc::new(matrix.into_blocks().remove(0)));

    let work =
        Work { tolerance: 1e-12, ..Work::streaming(format!("{n} elements f64"), bytes + 16.0 * n as f64) };
    let mut case = Case::new(setup, work, || Ok(Buffer::filled(0.0, n)), |a, b| difference(a, b));
    let inputs = || (a.clone(), x.clone());
    let (a, x) = inputs();
    case.offloaded(lines::functions(include_str!("algebra.rs"), &["product"]), move |y| {
        algebra::product(&a, &x, y)
    })?;
    let (a, x) = inputs();
    case.rayon(lines::functions(include_str!("bench.rs"), &["with_rayon"]), move |y| with_rayon(&a, &x, y))?;
    for variant in twin::VARIANTS {
        case.hand_written(variant.description, lines::file(twin::SOURCE), || {
            let ((a, x), twin) = (inputs(), Twin::new(n, variant)?);
            Ok(move |y: &mut Buffer<f64>| twin.product(&a, &x, y, 0))
        })?;
    }
    Ok(case.finish())
}
