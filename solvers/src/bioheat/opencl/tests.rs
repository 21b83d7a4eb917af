//! The passes against rustfft.

use super::*;
use crate::bioheat::case::{cell, indices};

/// The whole spectrum of a real grid, in natural order.
fn with_rustfft(cells: &[f64], shape: &[usize]) -> Vec<Complex<f64>> {
    let mut grid = ndarray::ArrayD::from_shape_vec(shape, cells.to_vec()).unwrap().mapv(Complex::from);
    for (axis, &n) in shape.iter().enumerate() {
        let fft = rustfft::FftPlanner::new().plan_fft_forward(n);
        for mut lane in grid.lanes_mut(ndarray::Axis(axis)) {
            let mut line = lane.to_vec();
            fft.process(&mut line);
            lane.assign(&ndarray::Array::from(line));
        }
    }
    grid.into_iter().collect()
}

/// Checks the spectrum of noise, and that the inverse passes give the noise back.
fn check<const TILE: usize>(shape: &[usize]) {
    let count = shape.iter().product();
    let cells: Vec<_> = (0..count).map(|cell| (cell * cell % 1009) as f64 / 1009.0 - 0.5).collect();
    let mut passes = Passes::<f64, TILE>::new(shape, Terms::LOSS_ONLY, Kernels::SingleSource).unwrap();
    passes.begin(&Buffer::from(cells.clone()));
    let Passes { first, middle, last, spectra, frequencies } = &mut passes;
    let size = spectra.len();
    middle.run(spectra, 1, Direction::Forward).unwrap();
    last.transform(spectra, size, Direction::Forward).unwrap();

    let (expected, stored) = (with_rustfft(&cells, shape), Spectrum::of(frequencies).shape);
    for (wave, found) in spectra.iter().enumerate() {
        let place = indices(wave, &stored);
        let k = std::array::from_fn(|axis| frequencies.get(axis).map_or(0, |along| along[place[axis]]));
        assert!((found - expected[cell(k, shape)]).norm() < 1e-11, "{shape:?} at frequency {k:?}");
    }

    last.transform(spectra, size, Direction::Inverse).unwrap();
    middle.run(spectra, 1, Direction::Inverse).unwrap();
    let mut back = vec![0.0; count];
    cells::accumulate::<f64, TILE>(&mut back, &[1.0 / count as f64], spectra, &first.roots, first.pass);
    assert!(back.iter().zip(cells).all(|(back, cell)| (back - cell).abs() < 1e-13), "{shape:?}");
}

/// The kernels are plain Rust too, so many sizes can be tried without compiling each for a device.
#[test]
fn every_kind_of_size_agrees_with_rustfft() {
    "seq".parse::<hetdsl::Device>().unwrap().run(|| {
        (1..=40).chain([121, 169, 256, 17 * 19, 1009, 8000]).for_each(|n| check::<{ TILES[1] }>(&[n]));
        for shape in [&[256, 3][..], &[34, 19], &[5, 286], &[6, 23, 7], &[17, 2, 9]] {
            check::<{ TILES[0] }>(shape);
        }
    });
}

#[test]
fn passes_are_few_and_fit_their_tile() {
    for (shape, count) in
        [(&[128, 128][..], 2), (&[4096, 4096], 4), (&[8000, 8000], 4), (&[256, 256, 256], 3)]
    {
        let plan = Plan::new(shape, TILES[0]);
        assert_eq!(plan.middle.len() + 2, count, "{shape:?}");
        for pass in [plan.first.pass, plan.last.pass] {
            assert!(pass.slot(pass.width - 1, pass.rows - 1, pass.cols - 1) < TILES[0]);
        }
    }
}
